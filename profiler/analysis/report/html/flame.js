// A peak's memory by stack, from the root down. Clicking a node gives it the whole width.

const flameRowHeight = 24;

class FlameGraph {
  /** `trees` has a list of nodes for each way of showing library frames. A node comes after its parent. */
  constructor(trees) {
    const names = Object.keys(trees);
    const choose = (name) => this.show(trees[name]);
    this.element = html("div", { class: "flame", onpointerleave: hideTooltip });
    this.controls = names.length > 1 && [muted("Library frames"), choices(names, names[0], choose)];
    choose(names[0]);
  }

  show(nodes) {
    this.nodes = nodes.map((node) => ({ ...node, children: [] }));
    this.labels = [...new Set(nodes.filter((node) => node.kind === "label").map((node) => node.name))];
    for (const node of this.nodes.slice(1)) this.nodes[node.parent].children.push(node);
    this.focus(this.nodes[0]);
  }

  /** Its ancestors across the whole width, and what lies under it, down to the nodes that are too thin to see. */
  focus(focused) {
    const placed = [];
    for (let node = focused; node; node = this.nodes[node.parent]) placed.unshift({ node, left: 0, width: 1 });
    placed.forEach((one, depth) => (one.depth = depth));
    for (let index = placed.length - 1; index < placed.length; ++index) {
      let { left } = placed[index];
      for (const node of placed[index].node.children) {
        const width = node.bytes / focused.bytes;
        if (!(width >= 0.002)) break;
        placed.push({ node, left, width, depth: placed[index].depth + 1 });
        left += width;
      }
    }
    fill(
      this.element,
      { style: { height: `${(placed.at(-1).depth + 1) * flameRowHeight}px` } },
      placed.map((one) => this.bar(one)),
    );
  }

  bar({ node, left, width, depth }) {
    const style = { left: `${100 * left}%`, width: `${100 * width}%`, top: `${depth * flameRowHeight}px` };
    if (node.kind === "category") style.background = categoryColour(node.name);
    if (node.kind === "label") style.background = seriesColour(this.labels.indexOf(node.name));
    const attributes = {
      class: style.background ? "leaf" : node.kind,
      style,
      "aria-label": node.name,
      onclick: () => this.focus(node),
      onpointermove: (event) => showTooltip(event, this.explain(node)),
    };
    const words = [node.name, ` \u00b7 ${formatSize(node.bytes)}`, node.source && html("code", {}, node.source)];
    return html("button", attributes, width > 0.03 && words);
  }

  explain(node) {
    const share = formatShare(node.bytes / this.nodes[0].bytes);
    return [
      html("strong", {}, node.name),
      html("p", {}, `${formatSize(node.bytes)} in ${counted(node.blocks, "block")}, ${share} of the peak`),
      node.path && html("code", { class: "place" }, node.path),
      node.source && html("pre", {}, node.source),
    ];
  }
}
