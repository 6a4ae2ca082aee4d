// Memory over time, as stacked areas. Time is cut into equal slices, each of which shows its fullest moment.

const plotMargin = { left: 62, right: 10, top: 22, bottom: 24 };
const plotHeight = 320;

/** Multiples of 1, 2 or 5 times a power of ten, about `count` of them, and the distance between them. */
function roundTicks(from, to, count) {
  const rough = (to - from) / Math.max(count, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const distance = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(from / distance);
  const length = Math.floor(to / distance) - first + 1;
  return [Array.from({ length }, (_, index) => (first + index) * distance), distance];
}

function sizeTicks(most) {
  const unit = Math.floor(Math.log2(most) / 10);
  const [ticks] = roundTicks(0, most / 1024 ** unit, 6);
  return ticks.map((tick) => [tick * 1024 ** unit, tick === 0 ? "0" : `${+tick.toFixed(2)} ${sizeUnits[unit]}`]);
}

function timeTicks(from, to, count) {
  const [unit, scale] = timeUnit(to);
  const [ticks, distance] = roundTicks(from * scale, to * scale, count);
  const digits = clamp(Math.ceil(-Math.log10(distance) - 1e-9), 0, 12);
  return ticks.map((tick) => [tick / scale, `${tick.toFixed(digits)} ${unit}`]);
}

/** A layer is stored as its changes from slice to slice. */
function levelsOf(changes) {
  let level = 0;
  return changes.map((change) => (level += change));
}

/** A heap's layers for one way of stacking, from the bottom. */
function layersOf(heap, stacking) {
  return heap.stackings[stacking].map(({ name, source, changes, is_rest: isRest }, rank) => {
    const layer = { name, source, colour: seriesColour(rank), bytes: levelsOf(changes) };
    if (isRest) return { ...layer, name: `other ${stacking}s`, colour: "var(--others)" };
    if (stacking === "category") return { ...layer, name: categoryName(name), colour: categoryColour(name) };
    if (stacking === "line") return { ...layer, name: withoutFolders(name) || "unknown line" };
    if (stacking === "label") return { ...layer, name: name || "(no label)" };
    return name === "cached" ? { ...layer, colour: "var(--cached)" } : layer;
  });
}

/** What is off the device, as bands that lie on each other from the top of what the device holds. */
function bandsOf(heap, reserved) {
  const bands = heap.off_device.map(({ name, changes }) => ({ name, bytes: levelsOf(changes) }));
  const ofReserved = bands.filter((band) => band.name !== "offloaded");
  let top = reserved.map((bytes, slice) => Math.max(bytes - sum(ofReserved.map((band) => band.bytes[slice])), 0));
  return bands.map((band) => {
    const bottom = top;
    top = bottom.map((height, slice) => height + band.bytes[slice]);
    return { ...band, colour: `var(--${band.name})`, bottom, top };
  });
}

class Timeline {
  constructor(data) {
    this.data = data;
    this.whole = [data.from_seconds, Math.max(data.to_seconds, data.from_seconds + 1e-9)];
    this.view = this.whole;
    this.plot = html("div", { class: "plot", style: { height: `${plotHeight}px` } });
    this.legend = html("div");
    this.stackingChoices = html("span");
    this.resetButton = html("button", { onclick: () => this.zoom(this.whole) }, "Show all");

    const heaps = menu(
      "Heap",
      data.heaps.map((heap) => heap.name),
      (index) => this.showHeap(data.heaps[index]),
    );
    const remark = `${data.heaps.length === 1 ? `${data.heaps[0].name}; ` : ""}drag to zoom`;
    this.element = section(
      "timeline",
      "Timeline",
      remark,
      [heaps, this.stackingChoices, this.resetButton],
      this.plot,
      this.legend,
    );
    this.showHeap(data.heaps[0]);
    new ResizeObserver(() => this.plot.clientWidth !== this.width && this.draw()).observe(this.plot);
  }

  showHeap(heap) {
    const stackings = Object.keys(heap.stackings);
    const states = layersOf(heap, "state");
    this.heap = heap;
    this.reserved = Array.from({ length: heap.slices }, (_, slice) => sum(states.map((state) => state.bytes[slice])));
    this.stackingChoices.replaceChildren(choices(stackings, stackings[0], (stacking) => this.stackBy(stacking)));
    this.stackBy(stackings[0]);
  }

  /** Clicking a layer in the legend hides it. */
  stackBy(stacking) {
    this.layers = layersOf(this.heap, stacking).filter((layer) => layer.bytes.some(Boolean));
    this.outline = { name: "reserved", colour: "linear-gradient(transparent 4px, var(--muted) 0 6px, transparent 0)" };
    this.bands = bandsOf(this.heap, this.reserved);
    const entries = [...this.layers, this.outline, ...this.bands].map((layer) => {
      const onclick = (event) => {
        layer.hidden = !layer.hidden;
        event.currentTarget.setAttribute("aria-pressed", !layer.hidden);
        this.draw();
      };
      const source = layer.source && [" ", html("code", { class: "muted" }, layer.source)];
      return html("button", { "aria-pressed": true, onclick }, swatch(layer.colour), layer.name, source);
    });
    fill(this.legend, { class: this.layers.some((layer) => layer.source) ? "legend lines" : "legend row" }, entries);
    this.draw();
  }

  /** No nearer than a few slices. */
  zoom([from, to]) {
    const span = Math.max(to - from, (8 * (this.whole[1] - this.whole[0])) / this.heap.slices);
    const start = clamp((from + to - span) / 2, this.whole[0], this.whole[1] - span);
    this.view = span >= this.whole[1] - this.whole[0] ? this.whole : [start, start + span];
    this.draw();
  }

  x(seconds) {
    const share = clamp((seconds - this.view[0]) / (this.view[1] - this.view[0]), 0, 1);
    return plotMargin.left + share * (this.width - plotMargin.left - plotMargin.right);
  }

  y(bytes) {
    return plotHeight - plotMargin.bottom - (bytes / this.most) * (plotHeight - plotMargin.top - plotMargin.bottom);
  }

  timeUnder(event) {
    const offset = event.clientX - this.plot.getBoundingClientRect().left - plotMargin.left;
    const share = clamp(offset / (this.width - plotMargin.left - plotMargin.right), 0, 1);
    return this.view[0] + share * (this.view[1] - this.view[0]);
  }

  sliceAt(seconds) {
    const share = (seconds - this.whole[0]) / (this.whole[1] - this.whole[0]);
    return clamp(Math.floor(share * this.heap.slices), 0, this.heap.slices - 1);
  }

  isInView(seconds) {
    return seconds >= this.view[0] && seconds <= this.view[1];
  }

  /** The path along the top of the slices in view. */
  edge(heights) {
    const sliceSeconds = (this.whole[1] - this.whole[0]) / this.heap.slices;
    const [first, last] = this.view.map((seconds) => this.sliceAt(seconds));
    let path = `M${this.x(this.view[0])},${this.y(heights[first])}`;
    for (let slice = first + 1; slice <= last; ++slice) {
      if (heights[slice] === heights[slice - 1]) continue;
      path += `H${this.x(this.whole[0] + slice * sliceSeconds).toFixed(1)}V${this.y(heights[slice]).toFixed(1)}`;
    }
    return `${path}H${this.x(this.view[1])}`;
  }

  upright(seconds, attributes = {}) {
    return svg("line", { x1: this.x(seconds), x2: this.x(seconds), y1: plotMargin.top, y2: this.y(0), ...attributes });
  }

  band(from, to) {
    const [left, right] = [this.x(Math.min(from, to)), this.x(Math.max(from, to))];
    return { x: left, width: Math.max(right - left, 0.1), y: plotMargin.top, height: this.y(0) - plotMargin.top };
  }

  axes() {
    const [left, right] = this.view.map((seconds) => this.x(seconds));
    const sizes = sizeTicks(this.most).map(([bytes, name]) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: this.y(bytes), y2: this.y(bytes) }),
      svg("text", { x: left - 8, y: this.y(bytes) + 4, "text-anchor": "end" }, name),
    ]);
    const times = timeTicks(...this.view, this.width / 110).map(([seconds, name]) => {
      const anchor = this.x(seconds) > right - 24 ? "end" : "middle";
      return svg("text", { x: this.x(seconds), y: plotHeight - 6, "text-anchor": anchor }, name);
    });
    return [sizes, times];
  }

  marks() {
    const mark = (seconds, name, y, tone) => {
      const [offset, anchor] = this.x(seconds) > this.width / 2 ? [-4, "end"] : [4, "start"];
      const words = svg("text", { x: this.x(seconds) + offset, y, "text-anchor": anchor }, name);
      return (
        this.isInView(seconds) && svg("g", { class: `mark ${tone}` }, this.upright(seconds, { y1: y - 10 }), words)
      );
    };
    const { peak_bytes: peakBytes, peak_seconds: peakSeconds, oom_seconds: ooms } = this.heap;
    const steps = this.data.step_ends.filter(([seconds]) => this.isInView(seconds));
    const gaps = this.data.gaps.filter(([from, to]) => to >= this.view[0] && from <= this.view[1]);
    return [
      steps.length <= this.width / 10 && steps.map(([seconds]) => this.upright(seconds, { class: "step" })),
      gaps.map((gap) => svg("rect", { class: "gap", ...this.band(...gap) })),
      peakBytes > 0 && mark(peakSeconds, `heap's peak ${formatSize(peakBytes)}`, plotMargin.top - 8, ""),
      ooms.map((seconds) => mark(seconds, "OOM", plotMargin.top + 12, "error")),
    ];
  }

  draw() {
    this.width = this.plot.clientWidth;
    this.resetButton.disabled = this.view === this.whole;
    if (this.width <= plotMargin.left + plotMargin.right) return;

    let top = this.reserved.map(() => 0);
    const shown = this.layers.filter((layer) => !layer.hidden);
    const tops = shown.map((layer) => (top = top.map((height, slice) => height + layer.bytes[slice])));
    const bands = this.bands.filter((band) => !band.hidden);
    const highest = [this.outline.hidden ? top : this.reserved, ...bands.map((band) => band.top)].flatMap((heights) =>
      heights.slice(this.sliceAt(this.view[0]), this.sliceAt(this.view[1]) + 1),
    );
    this.most = 1.04 * Math.max(1024, ...highest);

    // Each area reaches down to the axis, and the lower ones are painted over it, which leaves no seams.
    const floor = `V${this.y(0)}H${plotMargin.left}Z`;
    const areas = shown.map((layer, rank) =>
      svg("path", { class: "area", d: this.edge(tops[rank]) + floor, style: { fill: layer.colour } }),
    );
    // The two areas cancel out where they overlap, which leaves the band between them.
    const veils = bands.map(({ top, bottom, colour }) =>
      svg("path", { class: "band", d: this.edge(top) + floor + this.edge(bottom) + floor, style: { fill: colour } }),
    );
    const outline = !this.outline.hidden && svg("path", { class: "reserved", d: this.edge(this.reserved) });
    const cursor = svg("rect", { class: "selection" });
    const attributes = {
      width: this.width,
      height: plotHeight,
      role: "img",
      "aria-label": `Memory over time in ${this.heap.name}`,
    };
    this.plot.replaceChildren(
      svg(
        "svg",
        { ...attributes, ...this.listeners(cursor) },
        this.axes(),
        areas.reverse(),
        veils,
        outline,
        this.marks(),
        cursor,
      ),
    );
  }

  listeners(cursor) {
    let dragStart = null;
    const leave = () => {
      dragStart = null;
      cursor.setAttribute("width", 0);
      hideTooltip();
    };
    return {
      onpointerdown: (event) => {
        if (event.button !== 0) return;
        dragStart = this.timeUnder(event);
        event.currentTarget.setPointerCapture(event.pointerId);
      },
      onpointermove: (event) => {
        const seconds = this.timeUnder(event);
        fill(cursor, this.band(dragStart ?? seconds, seconds), []);
        showTooltip(event, this.explain(seconds));
      },
      onpointerup: (event) => {
        const ends = [dragStart ?? this.timeUnder(event), this.timeUnder(event)].sort((one, other) => one - other);
        leave();
        if (this.x(ends[1]) - this.x(ends[0]) > 4) this.zoom(ends);
      },
      onpointerleave: leave,
      ondblclick: () => this.zoom(this.whole),
    };
  }

  explain(seconds) {
    const slice = this.sliceAt(seconds);
    const row = (name, bytes) =>
      html("tr", {}, html("td", {}, name), html("td", { class: "figure" }, formatSize(bytes)));
    const rows = (layers) =>
      layers
        .filter((layer) => layer.bytes[slice] > 0)
        .map((layer) => row([swatch(layer.colour), layer.name], layer.bytes[slice]))
        .reverse();
    const offDevice = rows(this.bands);
    const step = this.data.step_ends.find(([end]) => end >= seconds);
    const inGap = this.data.gaps.some(([from, to]) => seconds >= from && seconds <= to);
    return [
      html("strong", {}, `At ${formatDuration(seconds)}`, step && `, in step ${formatCount(step[1])}`),
      inGap && html("p", {}, "Events are missing here."),
      html(
        "table",
        {},
        rows(this.layers),
        row(muted("reserved"), this.reserved[slice]),
        offDevice,
        offDevice.length > 0 && row(muted("on the device"), this.bands[0].bottom[slice]),
      ),
    ];
  }
}
