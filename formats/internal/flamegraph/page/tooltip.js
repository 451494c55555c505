// The selected box's outline and description. Text from the profile enters the page only as text nodes.

const TOOLTIP_LINES = 4;
const KIND_NAMES = { kernel: "kernel", jit: "JIT code", unknown: "no symbol", command: "thread" };

const $ = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function aboutFunction(fn, inlining) {
  return [inlining, KIND_NAMES[fn.kind], fn.binary.startsWith("[") ? "" : fn.binary].filter(Boolean).join(" · ");
}

// select outlines a box and describes it beside a point. Without a box, it clears both.
function select(box, x, y) {
  const changed = box !== shown.selected;
  shown.selected = box;
  $("outline").hidden = !box;
  $("tooltip").hidden = !box;
  if (!box) return;
  const [left, width] = graph.extent(box);
  Object.assign($("outline").style, { left: `${left}px`, top: `${box.depth * ROW}px`, width: `${Math.max(width - 1, 1)}px`, height: `${ROW - 1}px` });
  if (changed) $("tooltip").replaceChildren(...describe(box));
  const { offsetWidth, offsetHeight } = $("tooltip");
  const below = y + 18 + offsetHeight < innerHeight;
  const tipX = Math.max(4, Math.min(x + 12, innerWidth - offsetWidth - 8));
  const tipY = Math.max(4, below ? y + 18 : y - 18 - offsetHeight);
  $("tooltip").style.translate = `${Math.round(tipX)}px ${Math.round(tipY)}px`;
}

function describe(box) {
  const { numbers } = shown;
  const row = (className, { value }, what) =>
    element("tr", className, ...[numbers.share(value), numbers.amount(value), what].map((text) => element("td", "", text)));
  const bothSides = ({ size, value }) => (numbers.column.Base > 0 ? `, ${numbers.size((size - value) / 2)} → ${numbers.size((size + value) / 2)}` : "");
  const sum = (weight, what) => row("", weight, what + bothSides(weight));
  const rows = [];
  if (!box.parent) rows.push(sum(box, "total"));
  else if (box.tree.bottomUp) rows.push(sum(box, box.depth > 1 ? "through this caller" : "self"));
  else rows.push(sum(box, "total"), sum(box.self(), "self"));
  for (const [place, weight] of box.lines().slice(0, TOOLTIP_LINES)) rows.push(row("line", weight, place));
  const inlining = box.inline ? "inlined" : box.inlined > 0 && "partly inlined";
  const about = box.parent ? aboutFunction(box.fn, inlining) : "";
  return [element("div", "name", box.fn.name), element("div", "about", about), element("table", "", ...rows)];
}
