// Makes an item of a passage that was missed. Its neighbour shows which cell each field is in.

const CELL = /[^|\t\n]+?(?=\s*(?:[|\t\n]|$)| {2})/g;
const RUN = /(?<!\S)\S{0,3}\d\S*|(?:\S+(?: (?!\S{0,3}\d))?)+/g; // a figure, or the words between two

// The spans of a line's cells, blank ones too. Where nothing parts them, figures do.
function cellsIn(text, [start, end]) {
  const line = text.slice(start, end);
  const pattern = line.includes("|") ? /(?<=\|)[^|\n]*(?=\|)/g : /\t| {2}/.test(line.trim()) ? CELL : RUN;
  return [...line.matchAll(pattern)].map(({ 0: cell, index }) => {
    const from = start + index + cell.length - cell.trimStart().length;
    return [from, from + cell.trim().length];
  });
}

function lineAround(text, [start, end]) {
  const stop = text.indexOf("\n", end);
  return [text.lastIndexOf("\n", start) + 1, stop < 0 ? text.length : stop];
}

const leavesOf = (line) => (line.children.length ? line.children.flatMap(leavesOf) : [line]);
// A heading's value stands above the item, so its last span says where the item is.
const placeOf = (item) => leavesOf(item).reduce((last, { node }) => (node.span && node.span[0] > (last?.[0] ?? -1) ? node.span : last), null);

// Of a list of groups, the inner list of the group that the passage stands in.
function listFor(list, start) {
  const group = list.children.findLast((item) => leavesOf(item).some(({ node }) => node.span?.[0] <= start));
  const inner = group?.children.find((each) => each.node.items?.some((item) => item.members));
  return inner ? listFor(inner, start) : list;
}

// Gives the record with the new item, and that one's path. What cannot be read is left for the person.
function withPassage(row, record, outer, span) {
  const list = listFor(outer, span[0]);
  const index = list.children.findLastIndex((item) => placeOf(item)?.[0] < span[0]) + 1;
  const like = [list.children[index - 1], ...list.children.slice(index)].find((item) => item && placeOf(item));
  const path = [...list.path, index];
  record = replaced(record, list.path, withItem(list.node, index, blankAt(path, like?.node)));
  const around = like && lineAround(row.text, placeOf(like));
  const [theirs, ours] = like ? [around, lineAround(row.text, span)].map((each) => cellsIn(row.text, each)) : [];
  for (const leaf of like ? leavesOf(like) : []) {
    const inner = leaf.path.slice(path.length);
    const own = { path: [...path, ...inner], node: leaf.node, pointer: [...path, ...inner].map(step).join("") };
    if (!leaf.node.span || inner.some((key) => typeof key === "number")) continue;
    const [start, end] = leaf.node.span;
    const column = theirs.findIndex(([from, to]) => from <= start && end <= to);
    const cell = theirs.length === ours.length && ours[column];
    const isAbove = start < around[0] && like.path.at(-1) < index;
    const { values = [] } = cell && cell[0] < cell[1] ? meaningsOf(row, record, own, row.text.slice(...cell), cell) : {};
    const node = isAbove ? { value: leaf.node.value, span: leaf.node.span } : values.length === 1 && { value: values[0], span: cell };
    if (node) record = replaced(record, own.path, inPlaceOf(null, node));
  }
  return [record, path];
}
