// Lays out the document of `tidemark report --json`. Every verdict and sentence about the program comes with the data.

function stackOf(row) {
  const lines = row.stack.map(({ function: name, file, line, source }) =>
    [name, file && `  ${file}:${line}`, source && `\n    ${source}`].filter(Boolean).join(""),
  );
  return html("pre", {}, lines.join("\n"));
}

const siteColumns = [
  { title: "Line", cell: (row) => place(row) || muted("unknown line") },
  {
    title: "Source",
    cell: (row) => {
      const words = row.source ? html("code", {}, row.source) : row.function;
      return row.stack ? disclosure(words || muted("stack"), stackOf(row)) : words;
    },
  },
  { title: "Label", cell: (row) => row.label },
  { title: "Scopes", cell: (row) => row.scopes },
];

function sizeColumn(title, field) {
  return { title, figure: true, cell: (row) => row[field] !== null && formatSize(row[field]) };
}

function countColumn(title, field) {
  return { title, figure: true, cell: (row) => formatCount(row[field]) };
}

function titled(title, content) {
  return content && [html("h3", {}, title), content];
}

function header({ report, words, job }) {
  const { machine, rank } = report.process;
  const facts = job
    ? [counted(job.process_count, "recording")]
    : [
        machine,
        rank !== null && `rank ${rank}`,
        formatDuration(report.seconds),
        report.steps > 0 && counted(report.steps, "step"),
        withoutFolders(report.recording),
      ];
  return html(
    "header",
    {},
    muted("Tidemark report"),
    html("h1", {}, words.title),
    muted(facts.filter(Boolean).join(" \u00b7 ")),
  );
}

function peakSection(peak, report) {
  const leaked = ["leaked", sum(Object.values(peak.leaked))];
  const kept = Object.entries(peak.categories).map(([name, bytes]) => [name, bytes - peak.leaked[name]]);
  const portions = [leaked, ...kept].filter(([, bytes]) => bytes > 0).sort((one, other) => other[1] - one[1]);
  const bars = portions.map(([name, bytes]) =>
    html("div", {
      title: categoryName(name),
      style: { flex: bytes / peak.recorded_bytes, background: categoryColour(name) },
    }),
  );
  const legend = portions.map(([name, bytes]) =>
    html("span", {}, swatch(categoryColour(name)), `${categoryName(name)} `, html("strong", {}, formatSize(bytes))),
  );

  const device = report.devices.find((one) => one.device === peak.device);
  const where = [peak.device, device?.model, device?.total_bytes && `of ${formatSize(device.total_bytes)}`]
    .filter(Boolean)
    .join(", ");
  const when = `at ${formatDuration(peak.at_seconds)}${peak.step === null ? "" : `, in step ${formatCount(peak.step)}`}`;
  const isRecorded = peak.bytes === peak.recorded_bytes;
  return section(
    `peak-${report.peaks.indexOf(peak)}`,
    `Peak ${formatSize(peak.bytes)}`,
    `${isRecorded ? `${when}, ` : ""}on ${where}`,
    null,
    !isRecorded &&
      html(
        "p",
        {},
        `The recording lacks that moment. The fullest that it has is ${formatSize(peak.recorded_bytes)}, ${when}.`,
      ),
    portions.some(([name]) => name !== "other") && [
      html("div", { class: "portions" }, bars),
      html("div", { class: "legend row" }, legend),
    ],
  );
}

function findingCard(finding, titles) {
  const who = [finding.label, finding.scopes].filter(Boolean).join(" in ");
  return html(
    "article",
    { class: `finding ${finding.severity}` },
    html(
      "div",
      { class: "row" },
      html("span", { class: "verdict" }, titles[finding.kind]),
      html("strong", { class: "what" }, finding.what),
      place(finding),
      who && muted(who),
      finding.processes && html("span", { class: "controls" }, finding.processes),
    ),
    finding.source && html("pre", {}, finding.source),
    finding.held_by && html("p", {}, "Held by ", html("code", {}, finding.held_by)),
    html("p", { class: "muted" }, finding.detail),
    finding.advice.length > 0 &&
      html(
        "ul",
        {},
        finding.advice.map((sentence) => html("li", {}, sentence)),
      ),
    finding.chain && disclosure("The chain of references", html("pre", {}, finding.chain.join("\n"))),
    finding.omitted > 0 && html("p", { class: "muted" }, `And ${formatCount(finding.omitted)} more of this kind.`),
  );
}

function findingsSection({ report, words, job }) {
  const { findings } = job ?? report;
  const caveats = job?.caveats ?? words.caveats;
  const none =
    caveats.length > 0
      ? muted("None for certain.")
      : html("span", { class: "verdict good" }, "Nothing needs attention.");
  return section(
    "findings",
    "Findings",
    findings.length > 1 && "the most serious first",
    null,
    findings.length === 0 && none,
    caveats.map((caveat) => html("p", { class: "verdict warning" }, caveat)),
    findings.map((finding) => findingCard(finding, words.titles)),
  );
}

function ranksSection(job) {
  const highest = Math.max(...job.processes.map((row) => row.peak_live_bytes));
  const colour = (row) => (row.recording === job.outlier?.recording ? "var(--series-1)" : "");
  const processes = table(
    [
      { title: "Process", cell: (row) => row.name },
      sizeColumn("Peak", "peak_live_bytes"),
      { title: "", figure: true, cell: (row) => shareBar(row.peak_live_bytes / highest, colour(row)) },
      {
        title: "Against the median",
        figure: true,
        cell: (row) => row.device && formatSizeChange(row.peak_live_bytes - job.median_peak_bytes),
      },
      countColumn("Findings", "finding_count"),
      { title: "Device", cell: (row) => row.device },
      { title: "Machine", cell: (row) => row.machine },
      { title: "Recording", cell: (row) => withoutFolders(row.recording) },
    ],
    job.processes,
    8,
  );
  const change = { title: "Difference", figure: true, cell: (row) => formatSizeChange(row.bytes) };
  return section(
    "ranks",
    "Ranks",
    "the highest peak first",
    null,
    html("p", { class: job.outlier ? "verdict warning" : "" }, job.verdict),
    job.outlier &&
      titled(
        `What ${job.outlier.name} has at its peak, against ${job.outlier.compared_with}`,
        table([change, ...siteColumns], job.outlier.lines, 5),
      ),
    titled("Peaks", processes),
  );
}

function ownersOf(peak) {
  const size = [
    sizeColumn("Live", "bytes"),
    { title: "", figure: true, cell: (row) => shareBar(row.bytes / peak.recorded_bytes) },
  ];
  const unlisted = peak.recorded_bytes - sum(peak.owners.map((owner) => owner.bytes));
  const categories = Object.keys(peak.categories).map((name) => ({
    title: categoryName(name),
    figure: true,
    cell: (row) => row.categories[name] > 0 && formatSize(row.categories[name]),
  }));
  return [
    table([...size, countColumn("Blocks", "blocks"), ...siteColumns], peak.owners),
    unlisted > 0 && html("p", { class: "muted" }, `Smaller owners have another ${formatSize(unlisted)}.`),
    titled(
      "By module",
      table(
        [...size, { title: "Module", cell: (row) => html("code", {}, row.module) }, ...categories],
        peak.modules,
        5,
      ),
    ),
  ];
}

/** The flame graph and the owners, for the device that is chosen. */
function holdingsSections({ report, flames }) {
  const peaks = report.peaks.slice(0, flames.length);
  const holder = html("div");
  const show = (index) => {
    const flame = new FlameGraph(flames[index]);
    const devices = menu(
      "Device",
      peaks.map((peak) => peak.device),
      show,
    );
    if (devices) devices.selectedIndex = index;
    holder.replaceChildren(
      section("flame", "Stacks at the peak", "click to zoom", [devices, flame.controls], flame.element),
      section("owners", "Owners at the peak", peaks[index].device, null, ownersOf(peaks[index])),
    );
  };
  if (peaks.length > 0) show(0);
  return holder;
}

function leftoversSection({ report, words }) {
  const columns = [
    sizeColumn("Size", "bytes"),
    countColumn("Blocks", "blocks"),
    ...siteColumns,
    { title: "Held by", cell: (row) => row.growth?.held_by },
    { title: "Doubt", cell: (row) => row.growth?.doubt },
    { title: "Heap", figure: true, cell: (row) => report.heaps.length > 1 && muted(row.heap) },
  ];
  return section(
    "leaks",
    words.leaks_title,
    words.leaks,
    null,
    table(columns, report.leaks, 5),
    titled("Growing across repeated work", table(columns, report.growing, 5)),
    titled("Grew steadily, but the recording cannot tell whether it leaks", table(columns, report.unclear, 5)),
    titled("Held at exit", table(columns, report.held, 5)),
  );
}

function heapsSection({ report }) {
  const heaps = table(
    [
      { title: "Heap", cell: (row) => [row.heap, row.sampled && muted(", sampled")] },
      { title: "Has its memory from", cell: (row) => row.parent },
      sizeColumn("Peak live", "peak_live_bytes"),
      sizeColumn("Peak reserved", "peak_reserved_bytes"),
      sizeColumn("Limit", "limit_bytes"),
      countColumn("Allocations", "allocations"),
    ],
    report.heaps,
  );
  const libraries = table(
    [
      { title: "Library", cell: (row) => row.library },
      { title: "Memory", cell: (row) => `${row.device} ${row.kind}` },
      sizeColumn("Peak", "peak_bytes"),
      countColumn("Allocations", "allocations"),
    ],
    report.libraries,
    5,
  );
  const caches = table(
    [
      { title: "Cache", cell: (row) => row.cache },
      { title: "Device", cell: (row) => row.device },
      countColumn("Hits", "hits"),
      countColumn("Misses", "misses"),
      { title: "Hit rate", figure: true, cell: (row) => formatShare(row.hit_rate) },
    ],
    report.caches,
    5,
  );
  return (
    heaps &&
    section("heaps", "Heaps", null, null, heaps, titled("Taken from the driver", libraries), titled("Caches", caches))
  );
}

function showPage(data) {
  const { report, words, job, timeline } = data;
  const peaks = report.peaks.map((peak) => peakSection(peak, report));
  const noPeak = peaks.length === 0 && section("peak-0", "Peak", "no device memory is on record");
  document.title = `${words.title} \u2013 Tidemark`;
  fill(document.querySelector("main"), {}, [
    header(data),
    job
      ? [
          ranksSection(job),
          findingsSection(data),
          html("h1", { style: { marginTop: "28px" } }, `In detail: ${job.detail_of}`),
          peaks,
          noPeak,
        ]
      : [peaks, noPeak, findingsSection(data)],
    timeline.heaps.length > 0 && new Timeline(timeline).element,
    holdingsSections(data),
    leftoversSection(data),
    heapsSection(data),
    html(
      "footer",
      { class: "muted" },
      `Made by Tidemark ${words.version}. Long lists and texts are cut here, and are whole in `,
      html("code", {}, "tidemark report --json"),
      ".",
    ),
  ]);
}

showPage(JSON.parse(document.getElementById("data").textContent));
