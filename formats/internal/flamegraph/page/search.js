// Finds functions by name, and the boxes that show them. Nothing here touches the page.

const EXPRESSION_TIME = 2000; // milliseconds

// A Finder matches names. An expression can backtrack for years, so it runs in a worker, which can be ended.
class Finder {
  constructor(functions) {
    this.functions = functions;
    this.worker = null;
    this.timer = null; // set while the worker is busy
  }

  // find calls done with { found }, a list of functions, or { problem }, unless another search begins first.
  find(text, isExpression, done) {
    if (this.timer) this.endWorker();
    if (!text) return done({});
    if (!isExpression) {
      const lower = text.toLowerCase();
      return done({ found: this.functions.filter((fn) => fn.name.toLowerCase().includes(lower)) });
    }
    let pattern;
    try {
      pattern = new RegExp(text, "i");
    } catch (error) {
      return done({ problem: "bad expression", detail: error.message });
    }
    this.worker ??= this.startWorker();
    const giveUp = (problem, detail) => {
      this.endWorker();
      done({ problem, detail });
    };
    this.timer = setTimeout(giveUp, EXPRESSION_TIME, "too slow", "The expression was stopped. Avoid nested repetitions such as (a+)+.");
    this.worker.onerror = () => giveUp("failed", "The browser could not run the expression.");
    this.worker.onmessage = ({ data: ids }) => {
      clearTimeout(this.timer);
      this.timer = null;
      done({ found: ids.map((id) => this.functions[id]) });
    };
    this.worker.postMessage(pattern);
  }

  startWorker() {
    const run = () => {
      let names;
      onmessage = ({ data }) => {
        if (Array.isArray(data)) names = data;
        else postMessage([...names.keys()].filter((id) => data.test(names[id])));
      };
    };
    this.source ??= URL.createObjectURL(new Blob([`(${run})()`], { type: "text/javascript" }));
    const worker = new Worker(this.source);
    worker.postMessage(this.functions.map((fn) => fn.name));
    return worker;
  }

  endWorker() {
    clearTimeout(this.timer);
    this.timer = null;
    this.worker.onmessage = null;
    this.worker.terminate();
    this.worker = null;
  }
}

// Matches are the functions that a search found, in one tree of boxes.
class Matches {
  constructor(root, found) {
    const { profile, bottomUp, mergeThreads } = root.tree;
    this.functions = new Set(found.filter((fn) => !mergeThreads || fn.kind !== "command"));
    const isMatch = (entry) => this.functions.has(profile.functionOf(entry));
    this.weight = profile.totalsBy(isMatch).get(true) ?? new Weight();

    // For each entry: is it a match, or is there one further on in the direction of the tree?
    this.leadsToMatch = new Int32Array(profile.size);
    for (let entry = 1; entry < profile.size; entry++) {
      const found = isMatch(entry) && profile.total.size[entry] > 0;
      this.leadsToMatch[entry] = found || (bottomUp && this.leadsToMatch[profile.parent[entry]]);
    }
    if (!bottomUp) profile.sumUp(this.leadsToMatch);

    this.boxes = []; // those found so far, widest first
    this.pending = [root]; // widest last
    this.at = -1;
  }

  has(fn) {
    return this.functions.has(fn);
  }

  within(box) {
    return box.entries.some((entry) => this.leadsToMatch[entry]);
  }

  // step returns the next or the previous matching box, drawn or not.
  step(direction) {
    const wanted = Math.max(this.at + direction, 0);
    while (this.boxes.length <= wanted && this.pending.length > 0) this.explore();
    this.at = wanted < this.boxes.length ? wanted : 0;
    return this.boxes[this.at];
  }

  // explore visits the widest box not yet seen. None below it is wider, so matches turn up in order.
  explore() {
    const box = this.pending.pop();
    if (this.has(box.fn) && box.fn !== box.parent.fn) this.boxes.push(box);
    for (const child of box.children().filter((child) => this.within(child)).reverse()) {
      const at = this.pending.findLastIndex((other) => other.size <= child.size) + 1;
      this.pending.splice(at, 0, child);
    }
  }
}
