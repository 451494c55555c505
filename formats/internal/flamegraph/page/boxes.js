// The trees of functions that are drawn from a profile. Nothing here touches the page.

const ROOT_FUNCTION = { name: "all", binary: "", kind: "command" };

// A Box is one function at one place in the graph, inlined or not. It stands for entries of the profile.
// Its children are worked out when first needed, so the cost follows what is on the screen.
class Box extends Weight {
  constructor(tree, fn, parent) {
    super();
    this.tree = tree;
    this.fn = fn;
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : 0;
    this.entries = [];
    this.weighedBy = []; // for each entry, the one whose weight it has: itself, or bottom up the leaf
    this.inlined = 0; // how many of the entries are
    this.start = 0; // the size to its left
    this.below = null;
  }

  static root(profile, bottomUp, mergeThreads) {
    const weights = bottomUp ? profile.self : profile.total;
    const root = new Box({ profile, bottomUp, mergeThreads, weights }, ROOT_FUNCTION, null);
    root.entries.push(0);
    root.add(profile.total, 0);
    return root;
  }

  get inline() {
    return this.inlined === this.entries.length;
  }

  // children returns the callees, or in the bottom-up view the callers, widest first.
  children() {
    if (this.below) return this.below;
    const { profile, weights } = this.tree;
    const boxes = new Map();
    this.eachNext((entry, weighedBy) => {
      if (weights.size[weighedBy] === 0) return;
      const { fn, inline } = profile.frameOf(entry);
      if (!boxes.has(fn)) boxes.set(fn, new Box(this.tree, fn, this));
      const box = boxes.get(fn);
      box.entries.push(entry);
      box.weighedBy.push(weighedBy);
      box.add(weights, weighedBy);
      if (inline) box.inlined++;
    });
    this.below = [...boxes.values()].sort((a, b) => b.size - a.size);
    let start = this.start;
    for (const box of this.below) {
      box.start = start;
      start += box.size;
    }
    return this.below;
  }

  eachNext(visit) {
    const { profile, bottomUp, mergeThreads } = this.tree;
    const { leaves, parent, span } = profile;
    const hidden = (entry) => mergeThreads && profile.functionOf(entry).kind === "command";
    const eachCallee = (entry) => {
      for (let next = entry + 1; next < entry + span[entry]; next += span[next]) {
        if (hidden(next)) eachCallee(next);
        else visit(next, next);
      }
    };
    if (!bottomUp) {
      this.entries.forEach(eachCallee);
    } else if (!this.parent) {
      for (const leaf of leaves) visit(leaf, leaf);
    } else {
      this.entries.forEach((entry, i) => {
        if (parent[entry] > 0 && !hidden(parent[entry])) visit(parent[entry], this.weighedBy[i]);
      });
    }
  }

  // path returns the IDs of the functions that lead from the root to the box.
  path() {
    const ids = [];
    for (let box = this; box.parent; box = box.parent) ids.push(box.fn.id);
    return ids.reverse();
  }

  // follow returns the box at the end of a path, or the last one on the way that this tree has.
  follow(path) {
    let box = this;
    for (const id of path) {
      if (this.tree.mergeThreads && this.tree.profile.functions[id]?.kind === "command") continue;
      const next = box.children().find((child) => child.fn.id === id);
      if (!next) break;
      box = next;
    }
    return box;
  }

  // self returns the weight of the stacks that end in a box of the top-down view.
  self() {
    const weight = new Weight();
    for (const entry of this.entries) weight.add(this.tree.profile.self, entry);
    return weight;
  }

  // lines returns [place, weight] for each source line or address of the box, heaviest first.
  lines() {
    const weights = new Map();
    this.weighedBy.forEach((weighedBy, i) => {
      const { place } = this.tree.profile.frameOf(this.entries[i]);
      if (place) weightAt(weights, place).add(this.tree.weights, weighedBy);
    });
    return heaviestFirst(weights);
  }
}

function heaviestFirst(weights) {
  return [...weights].sort((a, b) => Math.abs(b[1].value) - Math.abs(a[1].value));
}
