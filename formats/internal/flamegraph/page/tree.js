// The profile, and the trees of functions that are drawn from it. Nothing here touches the page.

const CLASSES = ["native", "kernel", "jit", "unknown", "command"]; // in the order of model.Class
const ROOT_FUNCTION = { name: "all", binary: "", kind: "command", inline: false };

// A Profile is a tree of source lines in flat arrays, each entry before those that it calls.
// Entry 0 is the root.
class Profile {
  constructor(data) {
    this.readFrames(data.Strings ?? [], data.Frames ?? []);
    this.readPaths(data.Paths ?? [], data.Columns?.length ?? 0);
  }

  readFrames(strings, frames) {
    const functions = new Map();
    this.frames = [];
    for (const [name, binary, file, line, kind, inline] of frames) {
      const key = `${name} ${binary} ${kind} ${inline}`;
      if (!functions.has(key)) {
        functions.set(key, { name: strings[name], binary: strings[binary], kind: CLASSES[kind], inline: inline === 1 });
      }
      this.frames.push({ fn: functions.get(key), file: strings[file], line });
    }
    this.functions = [...functions.values()];
  }

  readPaths(numbers, columns) {
    this.numbers = numbers;
    this.leaves = []; // the last entry of each path
    this.valuesAt = []; // where its values are in numbers
    this.frame = new Int32Array(numbers.length + 1);
    this.parent = new Int32Array(numbers.length + 1);
    this.size = 1;
    const stack = [0];
    for (let at = 0; at < numbers.length; at += columns) {
      stack.length = numbers[at++] + 1;
      for (let further = numbers[at++]; further > 0; further--) {
        this.frame[this.size] = numbers[at++];
        this.parent[this.size] = stack[stack.length - 1];
        stack.push(this.size++);
      }
      this.leaves.push(stack[stack.length - 1]);
      this.valuesAt.push(at);
    }
    this.span = new Int32Array(this.size).fill(1); // an entry and all below it
    for (let entry = this.size - 1; entry > 0; entry--) this.span[this.parent[entry]] += this.span[entry];
  }

  // weigh sets self and total from a column.
  weigh(column) {
    this.self = new Float64Array(this.size);
    this.leaves.forEach((leaf, i) => (this.self[leaf] = Math.max(0, this.numbers[this.valuesAt[i] + column])));
    this.total = this.self.slice();
    for (let entry = this.size - 1; entry > 0; entry--) this.total[this.parent[entry]] += this.total[entry];
  }

  frameOf(entry) {
    return this.frames[this.frame[entry]];
  }

  // matching returns the functions whose names hold the text or match it as a regular expression.
  matching(text) {
    let pattern = null;
    try {
      pattern = new RegExp(text, "i");
    } catch {
      // "operator[" is no expression, but a fine thing to look for.
    }
    const lower = text.toLowerCase();
    return new Set(this.functions.filter((fn) => fn.name.toLowerCase().includes(lower) || pattern?.test(fn.name)));
  }

  // weightOf returns the weight of the stacks that hold any of the functions, counting each once.
  weightOf(functions) {
    const wanted = this.frames.map((frame) => functions.has(frame.fn));
    let weight = 0;
    for (let entry = 1; entry < this.size; ) {
      const hit = wanted[this.frame[entry]];
      if (hit) weight += this.total[entry];
      entry += hit ? this.span[entry] : 1;
    }
    return weight;
  }
}

// A Box is one function at one place in the graph: entries of the profile, each with a weight.
// Its children are worked out when first needed, so the cost follows what is on the screen.
class Box {
  constructor(profile, bottomUp, fn, parent) {
    this.profile = profile;
    this.bottomUp = bottomUp;
    this.fn = fn;
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : 0;
    this.entries = [];
    this.weights = [];
    this.start = 0; // the weight to its left
    this.total = 0;
    this.below = null;
  }

  static root(profile, bottomUp) {
    const root = new Box(profile, bottomUp, ROOT_FUNCTION, null);
    root.add(0, profile.total[0]);
    return root;
  }

  add(entry, weight) {
    this.entries.push(entry);
    this.weights.push(weight);
    this.total += weight;
  }

  // children returns the callees, or in the bottom-up view the callers, heaviest first.
  children() {
    if (this.below) return this.below;
    const boxes = new Map();
    this.eachNext((entry, weight) => {
      if (weight === 0) return;
      const { fn } = this.profile.frameOf(entry);
      let box = boxes.get(fn);
      if (!box) boxes.set(fn, (box = new Box(this.profile, this.bottomUp, fn, this)));
      box.add(entry, weight);
    });
    this.below = [...boxes.values()].sort((a, b) => b.total - a.total);
    let start = this.start;
    for (const box of this.below) {
      box.start = start;
      start += box.total;
    }
    return this.below;
  }

  eachNext(visit) {
    const { leaves, parent, span, self, total } = this.profile;
    if (!this.bottomUp) {
      for (const entry of this.entries) {
        for (let next = entry + 1; next < entry + span[entry]; next += span[next]) visit(next, total[next]);
      }
    } else if (!this.parent) {
      for (const leaf of leaves) visit(leaf, self[leaf]);
    } else {
      this.entries.forEach((entry, i) => parent[entry] > 0 && visit(parent[entry], this.weights[i]));
    }
  }

  // self returns the weight of the stacks that end in the box.
  self() {
    if (this.bottomUp) return this.depth === 1 ? this.total : 0;
    return this.entries.reduce((sum, entry) => sum + this.profile.self[entry], 0);
  }

  // lines returns [frame, weight] for each source line of the box, heaviest first.
  lines() {
    if (!this.parent) return [];
    const weights = new Map();
    this.entries.forEach((entry, i) => {
      const frame = this.profile.frameOf(entry);
      if (frame.file) weights.set(frame, (weights.get(frame) ?? 0) + this.weights[i]);
    });
    return [...weights].sort((a, b) => b[1] - a[1]);
  }
}
