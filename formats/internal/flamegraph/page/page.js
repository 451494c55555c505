// Makes the page show the state. Every change goes through change, and from there one way to the screen.

const data = JSON.parse($("data").textContent);
const columns = data.Columns ?? [];
const profile = new Profile(data);
const finder = new Finder(profile.functions);
const graph = new Graph($("graph"), $("sheet"), $("canvas"));
let state = {};

// What has been worked out from the state.
const shown = { numbers: null, column: 0, root: null, result: {}, functionRows: null, selected: null };

function change(changes, isStep = true) {
  show({ ...state, ...changes });
  storeState(state, isStep);
}

// show redoes what depends on the parts of the state that differ.
function show(next) {
  const previous = state;
  state = next;
  const differs = (...keys) => keys.some((key) => previous[key] !== state[key]);
  const newTree = differs("type", "threads", "direction");

  if (differs("type")) showSampleType();
  if (newTree) shown.root = Box.root(profile, state.direction === "bottom-up", state.threads === "merged");
  showControls();
  if (differs("type", "view")) showLegend();
  if (newTree || differs("zoom", "view")) showZoom();
  if (differs("search", "match")) {
    $("matched").ariaBusy = "true";
    finder.find(state.search, state.match === "expression", showResult);
  } else if (newTree) {
    showResult(shown.result);
  } else if (differs("view", "sort")) {
    showContent();
  } else if (state.view === "functions") {
    showChosen();
  } else {
    graph.paint();
  }
  if (differs("view", "function")) $("list").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  if (differs("view") && !document.activeElement.matches("header *")) focusView();
}

// typeKey names a sample type in the address. Two may have the same name.
function typeKey(column, index) {
  return columns.findIndex((other) => other.Name === column.Name) === index && column.Name ? column.Name : `${column.Name}.${index}`;
}

function showSampleType() {
  const named = [...$("column").options].findIndex((option) => option.value === state.type);
  shown.column = named < 0 ? data.Column : named;
  profile.weigh(shown.column);
  shown.numbers = new Numbers(columns[shown.column]);
  shown.functionRows = null;
  graph.showsChanges = shown.numbers.column.Signed;
  graph.numbers = shown.numbers;
  const heading = shown.numbers.heading(profile.total.value[0]);
  const isEmpty = profile.total.size[0] === 0;
  $("total").textContent = heading;
  $("total").title = heading;
  $("empty").hidden = !isEmpty;

  const { named: withNames, withLines } = profile.coverage();
  const percent = (fraction) => (fraction === 1 ? "100%" : `${Math.min(100 * fraction, 99.9).toFixed(1)}%`);
  const coverage = `${percent(withNames)} of frames have names and ${percent(withLines)} have lines, weighted by ${columns[shown.column]?.Name}`;
  $("summary").textContent = isEmpty ? "No samples" : coverage;
}

function showControls() {
  const inTable = state.view === "functions";
  $("top-down").ariaPressed = !inTable && state.direction !== "bottom-up";
  $("bottom-up").ariaPressed = !inTable && state.direction === "bottom-up";
  $("functions").ariaPressed = inTable;
  $("threads").ariaPressed = state.threads === "merged";
  $("threads").disabled = inTable;
  $("expression").ariaPressed = state.match === "expression";
  $("reset").disabled = inTable || !state.zoom;
  $("column").selectedIndex = shown.column;
  if ($("search").value !== state.search) $("search").value = state.search;
  $("graph").hidden = inTable;
  $("tables").hidden = !inTable;
  document.body.classList.toggle("in-table", inTable);
}

function showZoom() {
  graph.zoomed = shown.root.follow(state.zoom.split(".").filter(Boolean).map(Number));
  graph.layOut();
  graph.reveal(graph.zoomed);
  select(null);
}

function showResult(result) {
  shown.result = result;
  graph.matches = result.found ? new Matches(shown.root, result.found) : null;
  const weight = graph.matches?.weight;
  let words = result.problem ?? "";
  if (weight) words = weight.size > 0 ? `${shown.numbers.share(weight.value)} matched` : "no match";
  $("matched").textContent = words;
  $("matched").title = result.detail ?? "";
  $("matched").className = weight?.size > 0 ? "found" : "";
  $("matched").ariaBusy = Boolean(finder.timer);
  $("search").ariaInvalid = Boolean(result.problem);
  $("next").hidden = !(weight?.size > 0);
  showContent();
}

function showContent() {
  if (state.view !== "functions") return graph.paint();
  showFunctions();
  showChosen();
}

function showLegend() {
  const kind = (name, kind, inline) => [name, colourOfKind(kind, "legend", inline, graph.theme)];
  const changed = (name, value) => [name, colourOfChange({ size: 1, value }, graph.theme)];
  const ofChanges = graph.showsChanges && state.view !== "functions"; // the table's swatches are always of kinds
  const entries = ofChanges
    ? [changed("gone", -1), changed("less", -0.25), changed("same", 0), changed("more", 0.25), changed("new", 1)]
    : [kind("native", "native"), kind("inlined", "native", true), kind("kernel", "kernel"), kind("JIT", "jit"), kind("unknown", "unknown")];
  $("legend").replaceChildren(...entries.map(([name, colour]) => {
    const swatch = element("i", "swatch");
    swatch.style.background = colour;
    return element("li", name === "inlined" ? "inlined" : "", swatch, name);
  }));
  if (ofChanges && shown.numbers.column.Base > 0) $("legend").append(element("li", "", "Widths add up both profiles."));
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  graph.theme = theme;
  showLegend();
  if (shown.root) showContent();
}

function start() {
  $("title").textContent = data.Title || "Profile";
  document.title = `${$("title").textContent} · flame graph`;
  for (const [index, c] of columns.entries()) {
    $("column").add(new Option(c.Unit && c.Unit !== "count" ? `${c.Name} (${c.Unit})` : c.Name, typeKey(c, index)));
  }
  $("column").hidden = columns.length < 2;
  $("threads").hidden = profile.functions.filter((fn) => fn.kind === "command").length < 2;
  $("report").textContent = (data.Coverage ?? []).join("\n");
  $("coverage").classList.toggle("short", !data.Coverage?.length);
  $("left-out").textContent = (data.LeftOut ?? []).map((note) => `Note: ${note}.`).join(" ");
  $("left-out").title = $("left-out").textContent;

  const dark = matchMedia("(prefers-color-scheme: dark)");
  const followSystem = () => setTheme(dark.matches ? "dark" : "light");
  dark.addEventListener("change", followSystem);
  followSystem();

  const followAddress = () => show(stateOfAddress());
  addEventListener("popstate", followAddress);
  addEventListener("pageshow", showControls); // a browser may put back what the controls last held
  followAddress();
  listenToGraph();
  listenToTables();
  listenToControls();
}

start();
