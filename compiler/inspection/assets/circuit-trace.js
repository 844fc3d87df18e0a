// Where things come from: in the program for a variable, and in the weights for one of its values.

const OUTPUT = "(output)";
const run = data.run;
const variables = new Map(data.variables.map((v) => [v.name, v]));
const heads = new Map(data.heads.map((head) => [head.name, head]));
const named = data.variables.filter((v) => v.named);
const values = new Map(run ? run.values.map(([name, ...packed]) => [name, packed]) : []);

const outputOwners = data.outputs.map((d) => data.dimensions[d].variable).filter((n) => variables.has(n));
variables.set(OUTPUT, {
  name: OUTPUT, family: OUTPUT, named: true, mechanism: "read-out", source: "", kind: "output",
  reads: [...new Set(outputOwners)], owns: [], readFrom: data.outputs,
});
if (run) values.set(OUTPUT, run.output);

function valueAt(name, position) {
  if (name === "tokens") return run.tokens[position];
  if (name === "indices") return String(position);
  const [distinct, codes] = values.get(name);
  return distinct[codes[position]];
}

/** The nearest named variables that the program computes this one from. */
function namedReads(variable) {
  if (!variable.namedReads) {
    const seen = new Set(variable.reads);
    for (const name of seen) {
      const read = variables.get(name);
      if (read && !read.named) read.reads.forEach((further) => seen.add(further));
    }
    variable.namedReads = [...seen].filter((name) => variables.get(name)?.named);
  }
  return variable.namedReads;
}

function ancestors(variable) {
  const seen = new Set(namedReads(variable));
  for (const name of seen) namedReads(variables.get(name)).forEach((read) => seen.add(read));
  return seen;
}

function attended(head, position) {
  const spans = run.attention[head][position], positions = [];
  for (let i = 0; i < spans.length; i += 2) {
    for (let p = spans[i]; p < spans[i + 1]; p++) positions.push(p);
  }
  return positions;
}

/**
 * Follows the weights back from one value, as far as the nearest named variables.
 * Gives their positions by role, and the tokens from which heads fetched the value itself.
 */
function traceValue(variable, position) {
  const own = new Set(variable.name === OUTPUT ? variable.reads : [variable.name]);
  const sources = { value: new Map(), query: new Map(), key: new Map() };
  const fetched = new Set(), through = new Set(), seen = new Set();
  const pending = variable.readFrom.map((place) => [place, position, "value"]);
  const note = (role, name, at) => {
    if (name !== variable.name) sources[role].set(name, (sources[role].get(name) ?? new Set()).add(at));
  };
  while (pending.length) {
    const step = pending.pop(), [place, at, role] = step;
    const dimension = data.dimensions[place], owner = variables.get(dimension.variable);
    if (!owner || seen.has(String(step))) continue;
    seen.add(String(step));
    const follow = (reads, to, as) => reads.forEach((read) => pending.push([read, to, as]));
    if (owner.named && owner.kind && !own.has(owner.name)) note(role, owner.name, at);
    else if (dimension.layer === null) note(role, dimension.writer, at);
    else if (dimension.reads.mlp) follow(dimension.reads.mlp, at, role);
    else {
      through.add(dimension.writer);
      follow(dimension.reads.query, at, role === "value" ? "query" : role);
      for (const key of attended(dimension.writer, at)) {
        follow(dimension.reads.key, key, role === "value" ? "key" : role);
        follow(dimension.reads.value, key, role);
        if (role === "value") fetched.add(key);
      }
    }
  }
  return { sources, fetched, through };
}

/** The heads and MLPs that write a variable, or the unnamed ones that serve it. */
function writers(variable) {
  const own = data.variables.filter((v) => v === variable || v.serves === variable.name);
  const written = own.flatMap((v) => v.owns).map((d) => data.dimensions[d]).filter((d) => d.layer !== null);
  return new Set(written.sort((a, b) => a.layer - b.layer).map((d) => d.writer));
}

/** The named variables with each family as one node, and how deep each lies in the program. */
function programGraph() {
  const nodes = new Map();
  for (const [name, members] of Map.groupBy(named, (v) => v.family)) {
    const reads = new Set(members.flatMap(namedReads).map((read) => variables.get(read).family));
    reads.delete(name);
    nodes.set(name, { name, members, reads, mechanism: members[0].mechanism });
  }
  const depth = (node) => {
    if (node.depth === undefined) {
      node.depth = 0; // Two families may read each other.
      node.depth = Math.max(-1, ...[...node.reads].map((read) => depth(nodes.get(read)))) + 1;
    }
    return node.depth;
  };
  nodes.forEach(depth);
  return nodes;
}
