// Lays out boxes and paints them. The canvas is only as large as the window and shows the rows scrolled to.

const ROW = 20;
const NARROWEST = 1.5; // pixels; narrower boxes are painted together as one sliver
const PADDING = 4;

// Hue, spread of hue, saturation and lightness. All are light enough for dark text in either theme.
const COLOURS = {
  native: [14, 26, 92, 67],
  kernel: [198, 18, 80, 70],
  jit: [118, 34, 46, 64],
  unknown: [225, 0, 5, 74],
  command: [228, 0, 24, 86],
  match: [262, 10, 92, 78],
};
const BOX_INK = "#17181c";

// colourOf gives a function the same shade wherever it appears. Inlined functions are paler.
function colourOf(fn, theme, kind = fn.kind) {
  let hash = 0;
  for (let i = 0; i < Math.min(fn.name.length, 200); i++) hash = Math.imul(hash ^ fn.name.charCodeAt(i), 0x9e3779b1);
  let [hue, spread, saturation, lightness] = COLOURS[kind];
  if (fn.inline) lightness += (100 - lightness) * 0.55;
  if (theme === "dark") [saturation, lightness] = [saturation * 0.75, lightness * 0.9];
  return `hsl(${hue + (spread * (hash >>> 24)) / 255} ${saturation}% ${lightness}%)`;
}

class Graph {
  constructor(scroller, sheet, canvas) {
    this.scroller = scroller;
    this.sheet = sheet;
    this.canvas = canvas;
    this.zoomed = null; // the box that fills the width
    this.matches = null; // the functions to stress, during a search
    this.rows = []; // the boxes wide enough to draw, by depth
    this.slivers = []; // by depth, the [parent function, left, width] of each run of the others
  }

  setTheme(theme) {
    this.theme = theme;
    this.colours = new Map();
  }

  setMatches(matches) {
    this.matches = matches;
    this.colours = new Map();
  }

  colour(fn) {
    if (!this.colours.has(fn)) this.colours.set(fn, colourOf(fn, this.theme, this.matches?.has(fn) ? "match" : fn.kind));
    return this.colours.get(fn);
  }

  layOut() {
    this.width = this.sheet.clientWidth;
    this.scale = this.width / this.zoomed.total;
    this.rows = [];
    this.slivers = [];
    for (let box = this.zoomed.parent; box; box = box.parent) this.rows[box.depth] = [box];
    for (let row = this.zoomed.total > 0 ? [this.zoomed] : []; row.length > 0; ) {
      const next = [];
      const slivers = (this.slivers[row[0].depth + 1] = []);
      this.rows[row[0].depth] = row;
      for (const box of row) {
        const children = box.children();
        let wide = 0;
        while (wide < children.length && children[wide].total * this.scale >= NARROWEST) next.push(children[wide++]);
        if (wide < children.length) {
          const left = this.extent(children[wide])[0];
          const [lastLeft, lastWidth] = this.extent(children[children.length - 1]);
          slivers.push([box.fn, left, lastLeft + lastWidth - left]);
        }
      }
      row = next;
    }
    this.sheet.style.height = `${(this.rows.length + 1) * ROW}px`;
    this.paint();
  }

  // extent returns a box's left edge and width in pixels.
  extent(box) {
    if (box.depth < this.zoomed.depth) return [0, this.width];
    return [(box.start - this.zoomed.start) * this.scale, box.total * this.scale];
  }

  boxAt(x, y) {
    return this.rows[Math.floor(y / ROW)]?.find((box) => {
      const [left, width] = this.extent(box);
      return x >= left && x < left + width;
    });
  }

  paint() {
    const height = Math.min(this.scroller.clientHeight, this.sheet.clientHeight);
    const pen = this.freshPen(height);
    const top = this.scroller.scrollTop;
    const style = getComputedStyle(this.canvas);
    const look = { ink: style.color, upright: `12px ${style.fontFamily}`, italic: `italic 12px ${style.fontFamily}` };
    for (let depth = Math.floor(top / ROW); depth * ROW < top + height; depth++) {
      const y = Math.round(depth * ROW - top);
      pen.globalAlpha = this.matches ? 0.15 : 0.4;
      for (const [fn, left, width] of this.slivers[depth] ?? []) {
        pen.fillStyle = this.colour(fn);
        pen.fillRect(left, y, Math.max(width - 1, width / 2), ROW - 1);
      }
      for (const box of this.rows[depth] ?? []) this.paintBox(pen, box, y, look);
    }
  }

  freshPen(height) {
    const { canvas } = this;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.width = `${this.width}px`;
    canvas.style.height = `${height}px`;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";
    return pen;
  }

  paintBox(pen, box, y, look) {
    const { fn } = box;
    const snap = (x) => Math.round(x * devicePixelRatio) / devicePixelRatio;
    const [exactLeft, exactWidth] = this.extent(box);
    const left = snap(exactLeft);
    const width = Math.max(snap(exactLeft + exactWidth) - left - 1, 1);
    const matched = this.matches?.has(fn);
    const faded = !matched && (this.matches !== null || box.depth < this.zoomed.depth);
    pen.globalAlpha = faded ? 0.32 : 1;
    pen.fillStyle = this.colour(fn);
    if (width < 6 * PADDING) {
      pen.fillRect(left, y, width, ROW - 1);
      return;
    }
    pen.beginPath();
    pen.roundRect(left, y, width, ROW - 1, 2);
    pen.fill();
    pen.globalAlpha = faded ? 0.85 : 1;
    pen.fillStyle = faded ? look.ink : BOX_INK;
    pen.font = fn.inline ? look.italic : look.upright;
    pen.fillText(fitName(pen, fn.name, width - 2 * PADDING), left + PADDING, y + ROW / 2);
  }
}

// fitName shortens a name to a width: first by its packages and namespaces, then from its end.
function fitName(pen, name, width) {
  const fits = (text) => text.length * 2 < width && pen.measureText(text).width <= width;
  for (let rest = name; ; ) {
    if (fits(rest)) return rest;
    const scope = /^(?:[\w.-]+\/|\w+::|\(anonymous namespace\)::|\(\*\w+\)\.|\w+\.(?=\(|[A-Za-z_]\w{5}))(?=.)/.exec(rest);
    if (!scope) {
      name = rest;
      break;
    }
    rest = rest.slice(scope[0].length);
  }
  let [fitting, tooLong] = [0, Math.min(name.length, Math.ceil(width / 2))];
  while (tooLong - fitting > 1) {
    const middle = (fitting + tooLong) >> 1;
    if (fits(`${name.slice(0, middle)}…`)) fitting = middle;
    else tooLong = middle;
  }
  return fitting < 2 ? "" : `${name.slice(0, fitting)}…`;
}
