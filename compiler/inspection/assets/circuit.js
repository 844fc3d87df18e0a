// The state of the circuit's page, and its wiring.

const state = {
  variable: null, position: null, head: null, part: null, filter: "",
  first: run ? Math.max(0, run.tokens.length - WINDOW) : 0,
  open: new Set(named.length <= LISTED ? data.mechanisms : []),
};
let lit;

function highlights() {
  const found = {
    reads: new Set(), ancestors: new Set(), writers: new Set(), mechanisms: null,
    cells: new Map(), fetched: new Set(), attended: new Set(), trace: null,
  };
  const variable = variables.get(state.variable), { position } = state;
  if (variable) {
    const own = data.variables.filter((v) => v === variable || v.serves === variable.name);
    found.reads = new Set(namedReads(variable));
    found.ancestors = ancestors(variable);
    found.writers = writers(variable);
    found.mechanisms = new Set(own.map((v) => v.mechanism));
    for (const name of found.reads) found.cells.set(name, new Set());
  }
  if (position === null) return found;
  found.attended = new Set(data.heads.map((head) => attended(head.name, position))
    .filter((positions) => positions.length === 1).flat());
  if (state.head) found.fetched = new Set(attended(state.head, position));
  if (values.has(state.variable)) {
    found.trace = traceValue(variable, position);
    found.fetched = found.trace.fetched;
    found.writers = found.writers.union(found.trace.through);
    found.cells.clear();
    for (const [name, positions] of Object.values(found.trace.sources).flatMap((byName) => [...byName])) {
      found.cells.set(name, positions.union(found.cells.get(name) ?? new Set()));
    }
  }
  return found;
}

const panels = Object.fromEntries(["map", "program", "attention"].map((id) => [id, el("section.card", { id })]));
const strip = el("div"), table = el("div");
const aside = el("aside.card", { id: "detail", "aria-live": "polite" });
const redrawWires = () => wireProgram(panels.program.querySelector(".graph"));

function choose(change) {
  Object.assign(state, change);
  lit = highlights();
  const scrollers = () => [...document.querySelectorAll(".scroll, .strip")];
  const offsets = scrollers().map((node) => [node.scrollLeft, node.scrollTop]);
  const inDetail = aside.contains(document.activeElement);
  refill(panels.map, layerMap());
  refill(panels.program, programView());
  refill(aside, detail());
  if (run) {
    refill(strip, tokenStrip());
    refill(table, valueTable());
    refill(panels.attention, attentionView());
  }
  if (inDetail && !aside.contains(document.activeElement)) aside.querySelector("button")?.focus();
  scrollers().forEach((node, i) => node.scrollTo(...(offsets[i] ?? [0, 0])));
  redrawWires();
}

function valuePanel() {
  const filter = el("input.plain", {
    type: "search", placeholder: "Filter by name", "aria-label": "Filter variables by name",
    oninput: () => choose({ filter: filter.value }),
  });
  const shift = (label, by) => el("button.plain", {
    onclick: () => choose({ first: Math.max(0, Math.min(state.first + by, run.tokens.length - WINDOW)) }),
  }, label);
  const paging = run.tokens.length > WINDOW && [shift("← Earlier", -WINDOW), shift("Later →", WINDOW)];
  return el("section.card", { id: "values" }, section("Variables by position",
    "Decoded from the residual stream. Underlined tokens are those that a head fetches to the chosen one.",
    strip, el(".flow.tools", filter, paging), table));
}

const { sizes } = data;
document.body.append(
  pageHeader(data.title, [plural(sizes.layers, "layer"), plural(sizes.heads, "head"),
    plural(sizes["ReLU units"], "ReLU unit"), `width ${sizes.width.toLocaleString("en")}`].join(" · ")),
  el(".columns", el("main", panels.map, panels.program, run && [valuePanel(), data.heads.length > 0 && panels.attention]), aside),
);
choose({});
addEventListener("resize", redrawWires);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") choose({ variable: null, position: null, head: null, part: null });
});
