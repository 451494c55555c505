// Turns the pointer, the keys and the controls into changes of the state.

const READABLE = 60; // pixels; a match is shown at least so wide

function zoomTo(box, isStep = true) {
  change({ zoom: box.path().join(".") }, isStep);
}

// moveTo selects a box for someone who uses the keyboard.
function moveTo(box) {
  if (!box || box.size === 0) return;
  graph.reveal(box);
  const sheet = $("sheet").getBoundingClientRect();
  select(box, sheet.left + graph.extent(box)[0], sheet.top + (box.depth + 0.5) * ROW);
  $("spoken").textContent = `${box.fn.name}, ${shown.numbers.share(box.value)}`;
}

function zoomAndMoveTo(box) {
  zoomTo(box);
  moveTo(box);
}

// moveOrZoom reaches even a box that is too narrow to draw.
function moveOrZoom(box) {
  if (box && !graph.isDrawn(box)) zoomAndMoveTo(box);
  else moveTo(box);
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

// goToMatch steps through all matches, widest first. For one that is too thin or outside the zoom,
// it zooms to the outermost caller in which the match can be read.
function goToMatch(direction) {
  const box = graph.matches?.step(direction);
  if (!box) return;
  if (!graph.isDrawn(box) || graph.extent(box)[1] < READABLE) {
    let around = box;
    while (around.parent && (box.size / around.parent.size) * graph.width >= READABLE) around = around.parent;
    zoomTo(around, graph.matches.at === 0);
  }
  moveTo(box);
}

function goToGraph(direction) {
  change({ view: "graph", direction, zoom: direction === state.direction ? state.zoom : "" });
}

// goToTable chooses the function of a box.
function goToTable(box) {
  if (state.view === "functions") return;
  change({ view: "functions", function: box.fn.kind === "command" ? state.function : String(box.fn.id) });
}

function toggleThreads() {
  change({ threads: state.threads === "merged" ? "apart" : "merged" });
}

function back() {
  if (state.view === "functions" && state.function) change({ function: "" });
  else if (state.view !== "functions" && state.zoom) change({ zoom: "" });
  else change({ search: "" }, false);
}

function focusView() {
  $(state.view === "functions" ? "list-pane" : "graph").focus({ preventScroll: true });
}

// moveInTable puts the focus on another function of the table that has it, or of the list.
function moveInTable(step) {
  const table = document.activeElement.closest("tbody") ?? $("list").tBodies[0];
  const buttons = [...table.querySelectorAll("button")];
  buttons[Math.max(0, buttons.indexOf(document.activeElement) + step)]?.focus();
}

const PAGE_KEYS = {
  "/": () => $("search").select(),
  b: () => goToGraph(state.direction === "bottom-up" ? "top-down" : "bottom-up"),
  f: (box) => (state.view === "functions" ? goToGraph(state.direction) : goToTable(box)),
  t: () => $("threads").hidden || toggleThreads(),
  Escape: back,
};
const GRAPH_KEYS = {
  ...PAGE_KEYS,
  ArrowUp: (box) => moveTo(box.parent ?? box),
  ArrowDown: moveDown,
  ArrowLeft: (box) => moveSideways(box, -1),
  ArrowRight: (box) => moveSideways(box, 1),
  Enter: zoomAndMoveTo,
  Backspace: () => zoomAndMoveTo(graph.zoomed.parent ?? graph.zoomed),
  n: () => goToMatch(1),
  N: () => goToMatch(-1),
};
const TABLE_KEYS = { ...PAGE_KEYS, ArrowUp: () => moveInTable(-1), ArrowDown: () => moveInTable(1) };
const SEARCH_KEYS = {
  Enter: () => (state.view === "functions" ? moveInTable(1) : goToMatch(1)),
  Escape: () => change({ search: "" }, false),
};

// Keys work wherever the focus is, except those that the control with the focus needs itself.
function keysFor({ target, key }) {
  if (target === $("search")) return SEARCH_KEYS;
  if (key === "Enter" && target.matches("button, summary, select")) return {};
  if ((key === "ArrowUp" || key === "ArrowDown") && target.matches("select, pre")) return {};
  return state.view === "functions" ? TABLE_KEYS : GRAPH_KEYS;
}

function onKey(event) {
  const keys = keysFor(event);
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  if (!event.target.closest("tbody")) focusView();
  keys[event.key](shown.selected ?? graph.zoomed);
}

function listenToGraph() {
  const boxAt = (event) => {
    const sheet = $("sheet").getBoundingClientRect();
    return graph.boxAt(event.clientX - sheet.left, event.clientY - sheet.top);
  };
  const point = (event) => {
    select(boxAt(event), event.clientX, event.clientY);
    $("canvas").style.cursor = shown.selected ? "pointer" : "";
  };
  $("canvas").addEventListener("mousemove", point);
  $("canvas").addEventListener("mouseleave", () => select(null));
  $("canvas").addEventListener("click", (event) => {
    zoomTo(boxAt(event) ?? graph.zoomed);
    point(event);
  });
  $("graph").addEventListener("wheel", () => select(null), { passive: true });
  $("graph").addEventListener("scroll", () => graph.paint());
  $("graph").addEventListener("keyup", (event) => event.key === "Tab" && moveTo(graph.zoomed));
  $("graph").addEventListener("blur", () => select(null));
  new ResizeObserver(() => {
    if (graph.width !== $("sheet").clientWidth) select(null);
    graph.layOut();
    graph.paint();
  }).observe($("graph"));
}

function listenToTables() {
  $("tables").addEventListener("click", ({ target }) => {
    const { sort, function: id } = target.closest("[data-sort], [data-function]")?.dataset ?? {};
    if (sort) change({ sort: state.sort === sort ? `-${sort}` : sort }, false);
    if (id) change({ function: id });
  });
  $("close").addEventListener("click", () => change({ function: "" }));
}

function listenToControls() {
  const onClick = (id, action) =>
    $(id).addEventListener("click", (event) => {
      action();
      if (event.detail > 0) focusView(); // after a click, Enter is to zoom and not to press the button again
    });
  for (const direction of ["top-down", "bottom-up"]) onClick(direction, () => goToGraph(direction));
  onClick("functions", () => goToTable(graph.zoomed));
  onClick("threads", toggleThreads);
  onClick("reset", () => change({ zoom: "" }));
  onClick("theme", () => setTheme(graph.theme === "dark" ? "light" : "dark"));
  onClick("next", () => goToMatch(1));
  $("expression").addEventListener("click", () => {
    change({ match: state.match === "expression" ? "text" : "expression" }, false);
    $("search").focus();
  });
  $("search").addEventListener("input", () => change({ search: $("search").value }, false));

  let byPointer = false;
  $("column").addEventListener("pointerdown", () => (byPointer = true));
  $("column").addEventListener("keydown", () => (byPointer = false));
  $("column").addEventListener("change", () => {
    change({ type: $("column").value });
    if (byPointer) focusView();
  });
  document.addEventListener("keydown", onKey);
}
