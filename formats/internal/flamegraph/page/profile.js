// The profile, and the sums that are read from it. Nothing here touches the page.

const CLASSES = ["native", "kernel", "jit", "unknown", "command"]; // in the order of view.Class

// A Weight adds up stacks. In a difference of profiles, size counts both sides and value is the change;
// otherwise the two are equal.
class Weight {
  size = 0;
  value = 0;

  add(weights, entry) {
    this.size += weights.size[entry];
    this.value += weights.value[entry];
  }
}

// A Profile is a tree of source lines in flat arrays, each entry before those that it calls.
// Entry 0 is the root.
class Profile {
  constructor(data) {
    const strings = data.Strings ?? [];
    this.functions = (data.Functions ?? []).map(([name, binary, kind], id) => ({
      id, name: strings[name], binary: strings[binary], kind: CLASSES[kind], called: false,
    }));
    this.frames = (data.Frames ?? []).map(([fn, place, shortPlace, line, inline]) => {
      const suffix = line ? `:${line}` : "";
      return { fn: this.functions[fn], place: strings[place] + suffix, shortPlace: strings[shortPlace] + suffix, inline: inline === 1 };
    });
    for (const frame of this.frames) frame.fn.called ||= !frame.inline;
    this.columns = data.Columns?.length ?? 0;
    this.difference = data.Difference;
    this.readPaths(data.Paths ?? []);
  }

  readPaths(numbers) {
    this.numbers = numbers;
    this.leaves = []; // the last entry of each path
    this.valuesAt = []; // where its values are in numbers
    this.frame = new Int32Array(numbers.length + 1);
    this.parent = new Int32Array(numbers.length + 1);
    this.size = 1;
    const stack = [0];
    for (let at = 0; at < numbers.length; at += this.columns * (this.difference ? 2 : 1)) {
      stack.length = numbers[at++] + 1;
      for (let further = numbers[at++]; further > 0; further--) {
        this.frame[this.size] = numbers[at++];
        this.parent[this.size] = stack[stack.length - 1];
        stack.push(this.size++);
      }
      this.leaves.push(stack[stack.length - 1]);
      this.valuesAt.push(at);
    }
    this.span = this.sumUp(new Int32Array(this.size).fill(1)); // an entry and all below it
  }

  // sumUp adds each entry's number to those of all its callers.
  sumUp(numbers) {
    for (let entry = this.size - 1; entry > 0; entry--) numbers[this.parent[entry]] += numbers[entry];
    return numbers;
  }

  // weigh sets self and total, which hold a size and a value for each entry, from a column.
  weigh(column) {
    const size = new Float64Array(this.size);
    const value = new Float64Array(this.size);
    this.leaves.forEach((leaf, path) => {
      const at = this.valuesAt[path] + column;
      const lost = this.difference ? this.numbers[at + this.columns] : 0;
      size[leaf] = this.numbers[at] + lost;
      value[leaf] = this.numbers[at] - lost;
    });
    this.self = { size, value };
    this.total = { size: this.sumUp(size.slice()), value: this.sumUp(value.slice()) };
  }

  frameOf(entry) {
    return this.frames[this.frame[entry]];
  }

  functionOf(entry) {
    return entry > 0 ? this.frameOf(entry).fn : null;
  }

  // totalsBy adds up the stacks that hold each key, counting a recursive stack once.
  // keyOf returns an entry's key, or a false value to pass over the entry.
  totalsBy(keyOf) {
    const totals = new Map();
    const countedUntil = new Map();
    for (let entry = 1; entry < this.size; entry++) {
      const key = this.total.size[entry] > 0 && keyOf(entry);
      if (!key || entry < countedUntil.get(key)) continue;
      countedUntil.set(key, entry + this.span[entry]);
      weightAt(totals, key).add(this.total, entry);
    }
    return totals;
  }

  // selvesBy adds up the stacks that end in each key.
  selvesBy(keyOf) {
    const selves = new Map();
    for (const leaf of this.leaves) {
      const key = this.self.size[leaf] > 0 && keyOf(leaf);
      if (key) weightAt(selves, key).add(this.self, leaf);
    }
    return selves;
  }

  // neighbours returns a function's callers and callees, wherever it appears, with the weight of each call.
  neighbours(fn) {
    const caller = (entry) => this.functionOf(this.parent[entry]);
    return {
      callers: this.totalsBy((entry) => this.functionOf(entry) === fn && caller(entry) !== fn && caller(entry)),
      callees: this.totalsBy((entry) => caller(entry) === fn && this.functionOf(entry) !== fn && this.functionOf(entry)),
    };
  }

  // coverage returns the fractions of the stacks' addresses that have a name and a line.
  coverage() {
    const sums = { all: 0, named: 0, withLines: 0 };
    for (let entry = 1; entry < this.size; entry++) {
      const { fn, place, inline } = this.frameOf(entry);
      if (inline || fn.kind === "command") continue;
      const size = this.total.size[entry];
      sums.all += size;
      if (fn.kind !== "unknown") sums.named += size;
      if (fn.kind !== "unknown" && place) sums.withLines += size;
    }
    return { named: sums.named / sums.all, withLines: sums.withLines / sums.all };
  }
}

function weightAt(weights, key) {
  if (!weights.has(key)) weights.set(key, new Weight());
  return weights.get(key);
}
