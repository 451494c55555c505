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

function hsl(hue, saturation, lightness, theme) {
  return theme === "dark" ? `hsl(${hue} ${saturation * 0.75}% ${lightness * 0.9}%)` : `hsl(${hue} ${saturation}% ${lightness}%)`;
}

// colourOfKind gives a name the same shade wherever it appears. Inlined functions are paler.
function colourOfKind(kind, name, inline, theme) {
  let hash = 0;
  for (let i = 0; i < Math.min(name.length, 200); i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
  const [hue, spread, saturation, lightness] = COLOURS[kind];
  return hsl(hue + (spread * (hash >>> 24)) / 255, saturation, inline ? lightness + (100 - lightness) * 0.55 : lightness, theme);
}

// colourOfChange is red for growth and blue for a fall, and strongest for what is new or gone.
// What stayed the same is close to the background, so the text on it is the page's.
function colourOfChange({ size, value }, theme) {
  const largerSide = (size + Math.abs(value)) / 2;
  const strength = Math.abs(value) / largerSide;
  const lightness = theme === "dark" ? 27 + 21 * strength : 89 - 24 * strength;
  return hsl(value > 0 ? 6 : 212, 92 * Math.sqrt(strength), lightness, theme);
}

class Graph {
  constructor(scroller, sheet, canvas) {
    this.scroller = scroller;
    this.sheet = sheet;
    this.canvas = canvas;
    this.theme = "light";
    this.showsChanges = false;
    this.numbers = null;
    this.zoomed = null; // the box that fills the width
    this.matches = null; // during a search
    this.rows = []; // the boxes wide enough to draw, by depth
    this.slivers = []; // by depth, each run of the others
  }

  colour(box) {
    if (this.matches?.has(box.fn) && !this.showsChanges) return colourOfKind("match", box.fn.name, box.inline, this.theme);
    return this.showsChanges ? colourOfChange(box, this.theme) : colourOfKind(box.fn.kind, box.fn.name, box.inline, this.theme);
  }

  layOut() {
    this.width = this.sheet.clientWidth;
    this.scale = this.width / this.zoomed.size;
    this.rows = [];
    this.slivers = [];
    for (let box = this.zoomed.parent; box; box = box.parent) this.rows[box.depth] = [box];
    for (let row = this.zoomed.size > 0 ? [this.zoomed] : []; row.length > 0; ) {
      const next = [];
      const slivers = [];
      this.rows[row[0].depth] = row;
      this.slivers[row[0].depth + 1] = slivers;
      for (const box of row) {
        const children = box.children();
        let wide = 0;
        while (wide < children.length && children[wide].size * this.scale >= NARROWEST) next.push(children[wide++]);
        if (wide < children.length) slivers.push(children.slice(wide));
      }
      row = next;
    }
    this.sheet.style.height = `${(this.rows.length + 1) * ROW}px`;
  }

  // extent returns a box's left edge and width in pixels.
  extent(box) {
    if (box.depth < this.zoomed.depth) return [0, this.width];
    return [(box.start - this.zoomed.start) * this.scale, box.size * this.scale];
  }

  isDrawn(box) {
    return this.rows[box.depth]?.includes(box) ?? false;
  }

  boxAt(x, y) {
    return this.rows[Math.floor(y / ROW)]?.find((box) => {
      const [left, width] = this.extent(box);
      return x >= left && x < left + width;
    });
  }

  // reveal scrolls as little as it takes to show a box and the row below it.
  reveal(box) {
    const { scroller } = this;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, (box.depth + 2) * ROW - scroller.clientHeight), box.depth * ROW);
  }

  paint() {
    const height = Math.min(this.scroller.clientHeight, this.sheet.clientHeight);
    const pen = this.freshPen(height);
    const top = this.scroller.scrollTop;
    const style = getComputedStyle(this.canvas);
    const look = {
      ink: style.color, accent: style.getPropertyValue("--accent"),
      upright: `12px ${style.fontFamily}`, italic: `italic 12px ${style.fontFamily}`,
    };
    for (let depth = Math.floor(top / ROW); depth * ROW < top + height; depth++) {
      const y = Math.round(depth * ROW - top);
      for (const boxes of this.slivers[depth] ?? []) this.paintSliver(pen, boxes, y, look);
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

  // paintSliver paints a run of narrow boxes as one faint strip, with a mark for each that leads to a match.
  paintSliver(pen, boxes, y, look) {
    const [left] = this.extent(boxes[0]);
    const [lastLeft, lastWidth] = this.extent(boxes.at(-1));
    const width = lastLeft + lastWidth - left;
    pen.globalAlpha = this.matches ? 0.15 : 0.4;
    pen.fillStyle = this.colour(boxes[0].parent);
    pen.fillRect(left, y, Math.max(width - 1, width / 2), ROW - 1);
    if (!this.matches) return;
    pen.globalAlpha = 1;
    pen.fillStyle = look.accent;
    for (const box of boxes) {
      if (this.matches.within(box)) pen.fillRect(Math.min(Math.floor(this.extent(box)[0]), this.width - 1), y, 1, ROW - 1);
    }
  }

  paintBox(pen, box, y, look) {
    const snap = (x) => Math.round(x * devicePixelRatio) / devicePixelRatio;
    const [exactLeft, exactWidth] = this.extent(box);
    const left = snap(exactLeft);
    const width = Math.max(snap(exactLeft + exactWidth) - left - 1, 1);
    const matched = this.matches?.has(box.fn);
    const faded = !matched && (this.matches !== null || box.depth < this.zoomed.depth);
    pen.globalAlpha = faded ? 0.32 : 1;
    pen.fillStyle = this.colour(box);
    pen.beginPath();
    pen.roundRect(left, y, width, ROW - 1, width < 6 * PADDING ? 0 : 2);
    pen.fill();
    if (matched && this.showsChanges) { // the colour is taken
      pen.fillStyle = look.accent;
      pen.fillRect(left, y + ROW - 3, width, 2);
    }
    if (width < 6 * PADDING) return;
    pen.globalAlpha = faded ? 0.85 : 1;
    pen.fillStyle = faded || this.showsChanges ? look.ink : BOX_INK;
    pen.font = box.inline ? look.italic : look.upright;
    const name = fitName(pen, box.fn.name, width - 2 * PADDING);
    pen.fillText(name, left + PADDING, y + ROW / 2);
    if (!this.showsChanges || box.value === 0) return;
    const room = width - 4 * PADDING - pen.measureText(name).width;
    const change = this.numbers.share(box.value);
    pen.font = look.upright;
    const changeWidth = pen.measureText(change).width;
    if (changeWidth <= room) pen.fillText(change, left + width - PADDING - changeWidth, y + ROW / 2);
  }
}

// A package, namespace or receiver. What a compiler appends to a clone's name follows none.
const SCOPE = /^(?:[\w.-]+\/|\w+::|\(anonymous namespace\)::|\(\*\w+\)\.|\w+\.(?=\(|[A-Za-z_]\w{5})(?!constprop|lto_priv|localalias|specialized|__uniq|__part))(?=.)/;

// fitName shortens a name to a width: first by its packages and namespaces, then by leading underscores and from its end.
function fitName(pen, fullName, width) {
  const fits = (text) => text.length * 2 < width && pen.measureText(text).width <= width;
  let name = fullName;
  while (!fits(name) && SCOPE.test(name)) name = name.replace(SCOPE, "");
  if (fits(name)) return name;
  name = name.replace(/^_+/, "");
  let fitting = 0;
  let tooLong = Math.min(name.length, Math.ceil(width / 2));
  while (tooLong - fitting > 1) {
    const middle = (fitting + tooLong) >> 1;
    if (fits(`${name.slice(0, middle)}…`)) fitting = middle;
    else tooLong = middle;
  }
  return fitting < 2 ? "" : `${name.slice(0, fitting)}…`;
}
