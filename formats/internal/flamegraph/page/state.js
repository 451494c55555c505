// What the page shows is one value, which its address holds after the "#". A reload, Back and a
// link that is passed on therefore give the same view.

const FIRST_STATE = {
  type: "", // the sample type's name; empty for the profile's own
  view: "graph", // or functions
  direction: "top-down", // or bottom-up
  threads: "apart", // or merged
  zoom: "", // the IDs of the functions from the root, joined by dots
  search: "",
  match: "text", // or expression
  function: "", // the ID of the one whose callers and callees are shown
  sort: "self", // a key of the table's columns; after a "-" the other way round
};

function stateOfAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(Object.entries(FIRST_STATE).map(([key, first]) => [key, given.get(key) ?? first]));
}

// storeState writes the address. Back returns to what was before a step, but skips other changes.
function storeState(state, isStep) {
  const changed = Object.entries(state).filter(([key, value]) => value !== FIRST_STATE[key]);
  const query = String(new URLSearchParams(changed));
  if (query === location.hash.slice(1)) return;
  try {
    history[isStep ? "pushState" : "replaceState"](null, "", `#${query}`);
  } catch {
    // Previews of attachments have no history, and Safari limits how often it changes.
  }
}
