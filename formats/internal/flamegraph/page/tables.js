// The table of functions, and beside it the chosen function's callers, callees and lines.

const PAGE_OF_ROWS = 200;

const ORDERS = {
  self: (a, b) => Math.abs(b.self) - Math.abs(a.self) || Math.abs(b.total) - Math.abs(a.total),
  total: (a, b) => Math.abs(b.total) - Math.abs(a.total) || Math.abs(b.self) - Math.abs(a.self),
  name: (a, b) => compareText(a.fn.name, b.fn.name),
  binary: (a, b) => compareText(a.fn.binary, b.fn.binary) || ORDERS.self(a, b),
};
const compareText = new Intl.Collator("en", { numeric: true }).compare;

// functionRows returns the self and total value of each function that has samples.
function functionRows() {
  const functionOf = (entry) => profile.functionOf(entry);
  const selves = profile.selvesBy(functionOf);
  const rows = [...profile.totalsBy(functionOf)].map(([fn, total]) => ({ fn, total: total.value, self: selves.get(fn)?.value ?? 0 }));
  return rows.filter(({ fn }) => fn.kind !== "command");
}

function showFunctions() {
  const reversed = state.sort.startsWith("-");
  const asked = state.sort.replace(/^-/, "");
  const key = Object.hasOwn(ORDERS, asked) ? asked : "self";
  shown.functionRows ??= functionRows();
  const rows = shown.functionRows.filter(({ fn }) => graph.matches?.has(fn) ?? true);
  rows.sort(reversed ? (a, b) => ORDERS[key](b, a) : ORDERS[key]);
  const isText = key === "name" || key === "binary";
  for (const head of $("list").tHead.rows[0].cells) {
    head.ariaSort = head.dataset.sort !== key ? null : isText === reversed ? "descending" : "ascending";
  }
  fillTable($("list").tBodies[0], rows, ({ fn, self, total }) =>
    functionRow(fn, valueCell(self), valueCell(total), nameCell(fn), element("td", "binary", fn.binary)));
}

// fillTable makes rows a page at a time, since a large program has more functions than a browser lays out quickly.
function fillTable(body, items, rowOf) {
  const addPage = (from) => {
    body.append(...items.slice(from, from + PAGE_OF_ROWS).map(rowOf));
    const left = items.length - from - PAGE_OF_ROWS;
    if (left <= 0) return;
    const button = element("button", "", `Show more (${left.toLocaleString("en")} left)`);
    const row = wideRow(button);
    button.addEventListener("click", () => {
      row.remove();
      addPage(from + PAGE_OF_ROWS);
    });
    body.append(row);
  };
  body.replaceChildren();
  if (items.length === 0) body.append(wideRow("None"));
  addPage(0);
}

function wideRow(content) {
  const cell = element("td", "wide", content);
  cell.colSpan = 4;
  return element("tr", "", cell);
}

function functionRow(fn, ...cells) {
  const row = element("tr", "", ...cells);
  row.dataset.function = fn.id;
  return row;
}

function nameCell(fn) {
  const swatch = element("i", "swatch");
  swatch.style.background = colourOfKind(fn.kind, fn.name, !fn.called, graph.theme);
  const button = element("button", fn.called ? "" : "inlined", fn.name);
  button.title = fn.name;
  return element("td", "function", element("div", "", swatch, button));
}

// valueCell shows a value and its share over a bar, which is full at the given fraction of the profile.
function valueCell(value, full = 1) {
  const { numbers } = shown;
  const cell = element("td", "value", element("div", "", element("span", "", numbers.amount(value)), " ", element("b", "", numbers.share(value))));
  if (numbers.column.Signed) cell.classList.add(value < 0 ? "fell" : "grew");
  cell.style.setProperty("--bar", `${Math.min(100, (100 * numbers.fraction(value)) / (full || 1))}%`);
  return cell;
}

function showChosen() {
  const row = shown.functionRows.find(({ fn }) => String(fn.id) === state.function);
  for (const other of $("list").tBodies[0].rows) other.ariaCurrent = other.dataset.function === state.function ? "true" : null;
  $("chosen").hidden = !row;
  $("choose").hidden = Boolean(row);
  if (!row) return;
  const { fn, self, total } = row;
  const { numbers } = shown;
  const full = numbers.column.Signed ? 1 : numbers.fraction(total);
  $("chosen-name").textContent = fn.name;
  $("chosen-about").textContent = [
    `${numbers.share(total)} total`, `${numbers.share(self)} self`, aboutFunction(fn, !fn.called && "inlined"),
  ].filter(Boolean).join(" · ");
  const calls = ([other, { value }]) => functionRow(other, valueCell(value, full), nameCell(other));
  const { callers, callees } = profile.neighbours(fn);
  fillTable($("callers"), heaviestFirst(callers).filter(([caller]) => caller.kind !== "command"), calls);
  fillTable($("callees"), heaviestFirst(callees), calls);
  const lines = profile.totalsBy((entry) => profile.functionOf(entry) === fn && profile.frameOf(entry).shortPlace);
  fillTable($("lines"), heaviestFirst(lines), ([place, { value }]) => element("tr", "", valueCell(value, full), element("td", "place", place)));
}
