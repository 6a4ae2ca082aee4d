// The parts that the sections are made of. A program's text only ever becomes a text node or a title, and the page's
// policy refuses any string that is assigned as markup.

/** Attributes that begin with "on" are listeners. Children that are false, null or empty are left out. */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else node.setAttribute(name, value);
  }
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function muted(...children) {
  return html("span", { class: "muted" }, children);
}

function section(id, title, remark, controls, ...body) {
  const tools = html("div", { class: "row controls" }, controls);
  return html("section", { id }, html("div", { class: "row" }, html("h2", {}, title), muted(remark), tools), body);
}

function disclosure(title, ...body) {
  return html("details", {}, html("summary", {}, title), body);
}

/** A button for each name, of which one is pressed. */
function choices(names, current, choose) {
  const buttons = names.map((name) =>
    html("button", { "aria-pressed": name === current, onclick: () => press(name) }, name),
  );
  function press(chosen) {
    names.forEach((name, index) => buttons[index].setAttribute("aria-pressed", name === chosen));
    choose(chosen);
  }
  return html("span", { class: "choices" }, buttons);
}

/** Nothing if there is no choice to make. `choose` gets an index. */
function menu(label, names, choose) {
  const onchange = (event) => choose(event.target.selectedIndex);
  const options = names.map((name) => html("option", {}, name));
  return names.length > 1 && html("select", { "aria-label": label, onchange }, options);
}

/**
 * A column has a `title`, a `cell` function of a row, and `figure` if it is set to the right. One with nothing in it is
 * left out. Rows beyond the first few wait behind a button.
 */
function table(columns, rows, shownAtFirst = 10) {
  if (rows.length === 0) return null;
  const used = columns.filter((column) => rows.some(column.cell));
  const style = (column) => ({ class: column.figure ? "figure" : "" });
  const lines = rows.map((row) =>
    html(
      "tr",
      {},
      used.map((column) => html("td", style(column), column.cell(row))),
    ),
  );
  const head = html(
    "tr",
    {},
    used.map((column) => html("th", style(column), column.title)),
  );
  const body = html("tbody", {}, lines.slice(0, shownAtFirst));
  const onclick = (event) => {
    body.append(...lines.slice(shownAtFirst));
    event.target.remove();
  };
  const more = rows.length > shownAtFirst && html("button", { onclick }, `Show ${rows.length - shownAtFirst} more`);
  return html("div", { class: "scroller" }, html("table", {}, html("thead", {}, head), body), more);
}

function shareBar(share, colour = "") {
  return html(
    "div",
    { class: "share" },
    html("div", { style: { width: `${100 * clamp(share, 0, 1)}%`, background: colour } }),
  );
}

function swatch(colour) {
  return html("span", { class: "swatch", style: { background: colour } });
}

function seriesColour(rank) {
  return `var(--series-${rank % 7})`;
}

/** A category has the same colour in every report, and in the viewer. */
function categoryColour(name) {
  const rank = ["parameters", "gradients", "optimizer", "activations", "workspaces", "graph_pools"].indexOf(name);
  return rank >= 0 ? seriesColour(rank) : name === "leaked" ? "var(--leaked)" : "var(--others)";
}

function categoryName(name) {
  return name.replace("_", " ");
}

/** "train.py:38", with the whole path as its title. Nothing if the line is not known. */
function place({ file, line }) {
  return file && html("code", { class: "place", title: `${file}:${line}` }, `${withoutFolders(file)}:${line}`);
}

const tooltip = document.getElementById("tooltip");

/** Beside the pointer, on whichever side it fits. */
function showTooltip(event, ...content) {
  fill(tooltip, { style: { left: 0, top: 0 } }, content).hidden = false;
  const beside = (at, size, room) => `${Math.max(at + 14 + size < room ? at + 14 : at - 14 - size, 0)}px`;
  const { clientWidth, clientHeight } = document.documentElement;
  const left = beside(event.clientX, tooltip.offsetWidth, clientWidth);
  Object.assign(tooltip.style, { left, top: beside(event.clientY, tooltip.offsetHeight, clientHeight) });
}

function hideTooltip() {
  tooltip.hidden = true;
}
