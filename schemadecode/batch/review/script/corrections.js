// An edit is one row's correction: its `record`, the `order` that it was met in, whether it `isAccepted`,
// and the doubts that were `checked`. Here it becomes a line of the file or an entry in the browser, and comes back.

const FORMAT = { format: "schemadecode-corrections", version: 2 };
const firstJson = once((row) => row.record && toJson(fromJson(toJson(row.record)))); // with the script's own escapes
const isAsFirst = (row, record) => record === row.record || toJson(record) === firstJson(row);

// Without the new items that are not whole yet. Null if it still breaks the schema.
function finishedPart(row, record) {
  const faults = faultsOf(row, record);
  function pruned(line) {
    const isBroken = ({ node, pointer }) => line.node.items && !node.first && faults.some((fault) => isWithin(fault.pointer, pointer));
    const kept = line.children.filter((child) => !isBroken(child));
    return line.children.length ? holding(line.node, kept.map((child) => [child.path.at(-1), pruned(child)])) : line.node;
  }
  const part = faults.length ? pruned(linesOf(record)[0]) : record;
  return faultsOf(row, part).length ? null : part;
}

// For each list whose items have moved, their indices in the model's.
function originsOf(record) {
  const lists = linesOf(record).filter(({ node }) => node.items && node.first !== node);
  const indices = (node) => node.items.filter((item) => !item.absent).map((item) => (item.first ? Number(stepsOf(item.at).at(-1)) : null));
  const found = lists.map(({ pointer, node }) => [pointer, indices(node)]);
  return Object.fromEntries(found.filter(([, own]) => own.some((first, index) => first !== index)));
}

// The first version has no origins. Items are in their places, or else known by being equal.
function guessedOrigins(items, earlier) {
  const left = earlier.map((item) => toJson(fromJson(toJson(item))));
  return items.map((item, index) => {
    const found = items.length === earlier.length ? index : left.indexOf(toJson(item));
    left[found] = null;
    return found;
  });
}

// A plain tree, with each value tied to the model's that it stems from.
function adopted(node, first, note, pointer = "") {
  const span = note.spans?.[pointer];
  if (isLeaf(node) || !first || Boolean(node.items) !== Boolean(first.items) || isLeaf(first)) {
    if (first && isLeaf(node) && isLeaf(first) && !span && fromJson(first.value).value === node.value) return first;
    const children = childrenOf(node).map(([key, child]) => [key, adopted(child, null, note, pointer + step(key))]);
    return inPlaceOf(first, isLeaf(node) ? { ...node, span } : holding(node, children));
  }
  const earlier = new Map(childrenOf(first));
  const origins = node.items && (note.origins ? note.origins[pointer] : guessedOrigins(node.items, first.items));
  const children = childrenOf(node).map(([key, child]) => [key, adopted(child, earlier.get(origins ? origins[key] : key), note, pointer + step(key))]);
  const gone = (first.members ?? []).filter(([key]) => !children.some(([own]) => own === key));
  return holding(first, [...children, ...gone.map(([key, child]) => [key, inPlaceOf(child, ABSENT)])]);
}

function noteOf(row, { order, isAccepted, checked }, record) {
  const changed = !isAsFirst(row, record);
  return { ...FORMAT, job, row: row.key, order, changed, accepted: isAccepted, checked, origins: originsOf(record) };
}

function editFrom(row, tree, note) {
  modelLines(row);
  const record = adopted(tree, row.record, note);
  const isAccepted = note.version < 2 ? isAsFirst(row, record) : Boolean(note.accepted);
  return { row, record, order: note.order, isAccepted, checked: Array.isArray(note.checked) ? note.checked : [] };
}

// Null if no file can have it yet.
const savedLine = once((edit) => {
  const { row } = edit;
  const record = finishedPart(row, edit.record);
  if (!record) return null;
  const members = new Map([["id", row.numbered ? row.id : JSON.stringify(row.id)]]);
  if (row.text) members.set("text", JSON.stringify(row.text));
  for (const [name, value] of row.fields ?? []) members.set(name, value);
  members.set("expected", toJson(record));
  members.set("correction", JSON.stringify(noteOf(row, { ...edit, isAccepted: edit.isAccepted && record === edit.record }, record)));
  return `${toJson({ members: [...members].map(([name, value]) => [name, { value }]) })}\n`;
});

// What a file must have for this edit to count as saved. A row's number may change, and its text does not.
const stampOf = once(({ row, record, ...edit }) => hashOf(toJson(record) + JSON.stringify(noteOf(row, edit, record))));

function parsedLine(line) {
  const { correction: note, text } = JSON.parse(line) ?? {};
  const tree = new Map(fromJson(line).members).get("expected");
  if (note?.format !== FORMAT.format || !tree) throw new Error("this page did not save it");
  if (note.version > FORMAT.version) throw new Error("a later version saved it");
  if (note.job !== job) throw new Error("it was made for another job");
  // An early release gave a row another key when rows were put before it.
  const row = rowsByKey.get(note.row) ?? rows.find((each) => text && each.text === text);
  if (!row) throw new Error("its document is not in this page");
  return editFrom(row, tree, note);
}

// The browser keeps each row by itself, so an edit costs the same in any job. `filed` is what the last file has of it.
const storageKey = (key) => `schemadecode ${job} ${key}`;

function toEntry(edit, filed) {
  if (!edit) return filed ? JSON.stringify({ ...FORMAT, filed }) : null;
  const chosen = linesOf(edit.record).filter(({ node }) => node.isEdited && node.span);
  const spans = Object.fromEntries(chosen.map(({ pointer, node }) => [pointer, node.span]));
  return JSON.stringify({ ...noteOf(edit.row, edit, edit.record), json: toJson(edit.record), spans, filed });
}

function fromEntry(row, text) {
  const entry = JSON.parse(text) ?? {};
  const json = entry.record ? toJson(entry.record) : entry.json; // the first version kept a tree
  const edit = json && editFrom(row, fromJson(json), entry);
  return [edit, entry.isSaved ? { stamp: stampOf(edit) } : entry.filed];
}
