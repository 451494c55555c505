// The controls, the tooltip and the keyboard. Text from the profile enters the page only as text nodes.

const TOOLTIP_LINES = 4;
const KIND_NAMES = { kernel: "kernel", jit: "JIT code", unknown: "no symbol", command: "command" };

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const profile = new Profile(data);
const graph = new Graph($("graph"), $("sheet"), $("canvas"));
const view = { column: data.Column, bottomUp: false, root: null, selected: null };

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function amount(value) {
  const steps = data.Columns?.[view.column].Steps;
  if (!steps || value === 0) return "0";
  const step = steps.findLast((s) => value >= s.Size) ?? steps[0];
  const digits = step === steps[0] ? {} : { minimumSignificantDigits: 3, maximumSignificantDigits: 3 };
  return `${(value / step.Size).toLocaleString("en", digits)} ${step.Suffix}`.trim();
}

function share(value) {
  const percent = (100 * value) / (view.root.total || 1);
  return percent > 0 && percent < 0.01 ? "<0.01%" : `${percent.toFixed(percent < 1 ? 2 : 1)}%`;
}

function show(column, bottomUp) {
  if (column !== view.column || !view.root) profile.weigh(column);
  Object.assign(view, { column, bottomUp, root: Box.root(profile, bottomUp) });
  $("top-down").ariaPressed = !bottomUp;
  $("bottom-up").ariaPressed = bottomUp;
  $("total").textContent = `${amount(view.root.total)} ${data.Columns?.[column].Measure ?? "samples"}`;
  $("empty").hidden = view.root.total > 0;
  $("graph").scrollTop = 0;
  showMatched();
  zoom(view.root);
}

function zoom(box) {
  graph.zoomed = box;
  graph.layOut();
  $("reset").disabled = box === view.root;
  select(null);
}

function search() {
  graph.setMatches($("search").value ? profile.matching($("search").value) : null);
  showMatched();
  graph.paint();
}

function showMatched() {
  $("matched").textContent = graph.matches ? `${share(profile.weightOf(graph.matches))} matched` : "";
}

// select outlines a box and describes it beside a point. Without a box, it clears both.
function select(box, x, y) {
  const changed = box !== view.selected;
  view.selected = box;
  $("outline").hidden = $("tooltip").hidden = !box;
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
  const { fn } = box;
  const row = (className, value, what) => element("tr", className, ...[share(value), amount(value), what].map((text) => element("td", "", text)));
  const rows = [row("", box.total, box.bottomUp && box.depth > 1 ? "through this caller" : box.bottomUp && box.parent ? "self" : "total")];
  if (!box.bottomUp && box.parent) rows.push(row("", box.self(), "self"));
  for (const [{ file, line }, weight] of box.lines().slice(0, TOOLTIP_LINES)) rows.push(row("line", weight, line ? `${file}:${line}` : file));
  const about = box.parent ? [fn.inline && "inlined", KIND_NAMES[fn.kind], fn.binary.startsWith("[") ? "" : fn.binary] : [];
  return [element("div", "name", fn.name), element("div", "about", about.filter(Boolean).join(" · ")), element("table", "", ...rows)];
}

// moveTo selects a box for someone who uses the keyboard.
function moveTo(box) {
  if (!box || box.total === 0) return;
  const scroller = $("graph");
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, (box.depth + 2) * ROW - scroller.clientHeight), box.depth * ROW);
  const sheet = $("sheet").getBoundingClientRect();
  select(box, sheet.left + graph.extent(box)[0], sheet.top + (box.depth + 0.5) * ROW);
  $("spoken").textContent = `${box.fn.name}, ${share(box.total)}`;
}

function zoomAndMoveTo(box) {
  zoom(box);
  moveTo(box);
}

function moveDown(box) {
  const [child] = box.depth < graph.zoomed.depth ? graph.rows[box.depth + 1] : box.children();
  moveOrZoom(child);
}

function moveSideways(box, step) {
  const row = graph.rows[box.depth];
  const siblings = box.parent?.children() ?? [];
  const sibling = siblings[siblings.indexOf(box) + step];
  if (box.depth > graph.zoomed.depth) moveOrZoom(sibling ?? row[row.indexOf(box) + step]);
  else if (sibling) zoomAndMoveTo(sibling);
}

// moveOrZoom reaches even a box that is too narrow to draw.
function moveOrZoom(box) {
  if (box && !graph.rows[box.depth]?.includes(box)) zoomAndMoveTo(box);
  else moveTo(box);
}

// nextMatch steps through the matching boxes in sight, heaviest first.
function nextMatch(step) {
  const boxes = graph.rows.flat().filter((box) => graph.matches?.has(box.fn)).sort((a, b) => b.total - a.total);
  const at = boxes.indexOf(view.selected);
  moveTo(boxes.at(at < 0 ? 0 : (at + step) % boxes.length));
}

function clearSearch() {
  $("search").value = "";
  search();
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  graph.setTheme(theme);
  const entries = [["native", "native"], ["native", "inlined", true], ["kernel", "kernel"], ["jit", "JIT"], ["unknown", "unknown"]];
  $("legend").replaceChildren(...entries.map(([kind, name, inline]) => {
    const swatch = element("i");
    swatch.style.background = colourOf({ name: "legend", kind, inline }, theme);
    return element("li", "", swatch, inline ? element("em", "", name) : name);
  }));
  if (view.root) graph.paint();
}

function listenToPointer() {
  const boxAt = (event) => {
    const sheet = $("sheet").getBoundingClientRect();
    return graph.boxAt(event.clientX - sheet.left, event.clientY - sheet.top);
  };
  const point = (event) => {
    select(boxAt(event), event.clientX, event.clientY);
    $("canvas").style.cursor = view.selected ? "pointer" : "";
  };
  $("canvas").addEventListener("mousemove", point);
  $("canvas").addEventListener("mouseleave", () => select(null));
  $("canvas").addEventListener("click", (event) => {
    zoom(boxAt(event) ?? graph.zoomed);
    point(event);
  });
  $("graph").addEventListener("wheel", () => select(null), { passive: true });
  $("graph").addEventListener("scroll", () => graph.paint());
}

function listenToKeys() {
  const on = (target, actions) =>
    target.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
      event.preventDefault();
      event.stopPropagation();
      actions[event.key](view.selected ?? graph.zoomed, event);
    });
  on($("graph"), {
    ArrowUp: (box) => moveTo(box.parent ?? box),
    ArrowDown: moveDown,
    ArrowLeft: (box) => moveSideways(box, -1),
    ArrowRight: (box) => moveSideways(box, 1),
    Enter: zoomAndMoveTo,
    Backspace: () => zoomAndMoveTo(graph.zoomed.parent ?? view.root),
    Escape: () => (graph.zoomed === view.root ? clearSearch() : zoom(view.root)),
    n: () => nextMatch(1),
    N: () => nextMatch(-1),
  });
  on($("search"), {
    Enter: () => {
      $("graph").focus();
      nextMatch(1);
    },
    Escape: () => {
      clearSearch();
      $("graph").focus();
    },
  });
  for (const area of [$("graph"), ...document.querySelectorAll("button, details")]) {
    on(area, { "/": () => $("search").focus(), b: () => show(view.column, !view.bottomUp) });
  }
  $("graph").addEventListener("keyup", (event) => event.key === "Tab" && moveTo(graph.zoomed));
  $("graph").addEventListener("blur", () => select(null));
}

function start() {
  $("title").textContent = data.Title || "Profile";
  document.title = `${$("title").textContent} · flame graph`;
  $("column").append(...(data.Columns ?? []).map((c, i) => new Option(c.Unit && c.Unit !== "count" ? `${c.Name} (${c.Unit})` : c.Name, i)));
  $("column").value = view.column;
  $("column").hidden = $("column").length < 2;
  if (data.Coverage?.length) {
    const [summary, details] = $("coverage").children;
    summary.textContent = data.Coverage[0];
    details.textContent = data.Coverage.slice(1).join("\n");
    $("coverage").classList.toggle("short", data.Coverage.length === 1);
    $("coverage").open = data.Coverage.length <= 4;
    $("coverage").hidden = false;
  }

  const dark = matchMedia("(prefers-color-scheme: dark)");
  const followSystem = () => setTheme(dark.matches ? "dark" : "light");
  dark.addEventListener("change", followSystem);
  followSystem();
  show(view.column, false);

  $("theme").addEventListener("click", () => setTheme(graph.theme === "dark" ? "light" : "dark"));
  $("column").addEventListener("change", () => show(Number($("column").value), view.bottomUp));
  $("top-down").addEventListener("click", () => show(view.column, false));
  $("bottom-up").addEventListener("click", () => show(view.column, true));
  $("reset").addEventListener("click", () => {
    zoom(view.root);
    $("graph").focus();
  });
  $("search").addEventListener("input", search);
  listenToPointer();
  listenToKeys();
  new ResizeObserver(() => {
    if (graph.width !== $("sheet").clientWidth) select(null);
    graph.layOut();
  }).observe($("graph"));
  $("graph").focus();
}

start();
