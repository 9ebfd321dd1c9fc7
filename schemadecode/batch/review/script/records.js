// The page's data, which views.py makes, and records as trees.
// A leaf holds JSON text, so no long number is rounded. A tree is never changed, and an edit shares most of it.
// A node's `first` is the model's own node that it stems from, and `at` is that one's pointer.

const byId = (id) => document.getElementById(id);
const { title, total, job, lacks = [], schema, draft, formats = {}, months = {}, rows } = JSON.parse(byId("data").textContent);
const rowsByKey = new Map(rows.map((row) => [row.key, row]));

function once(make) {
  const known = new WeakMap();
  return (key) => (known.has(key) ? known : known.set(key, make(key))).get(key);
}

// It remembers only its last answer.
function lately(make) {
  let given, answer;
  return (...now) => {
    if (!given || now.some((each, at) => each !== given[at])) [given, answer] = [now, make(...now)];
    return answer;
  };
}

// The index of the first item that has come so far, in a sorted list.
function firstThat(items, hasCome) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (hasCome(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

const number = (count) => count.toLocaleString("en");
const counted = (count, word) => `${number(count)} ${word}${count === 1 ? "" : "s"}`;
const listed = (words, most = 8) => words.slice(0, most).join(", ") + (words.length > most ? ` and ${number(words.length - most)} more` : "");
const hashOf = (text) => text.split("").reduce((hash, unit) => Math.imul(hash ^ (hash >>> 15) ^ unit.charCodeAt(0), 0x9e3779b1), 1);

const ABSENT = { absent: true };
const isString = (node) => Boolean(node.value?.startsWith('"'));
const isLeaf = (node) => !node.members && !node.items;
const textOf = (node) => (isString(node) ? JSON.parse(node.value) : (node.value ?? ""));
const childrenOf = (node) => node.members ?? node.items?.map((item, index) => [index, item]) ?? [];
const isEmpty = (node) => (node.value ?? "null") === "null" && !childrenOf(node).length;
const step = (key) => `/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`;
const stepsOf = (pointer) => pointer.split("/").slice(1).map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
const isWithin = (pointer, outer) => pointer === outer || pointer.startsWith(`${outer}/`);

const toJson = once((node) => {
  const present = childrenOf(node).filter(([, child]) => !child.absent);
  if (node.members) return `{${present.map(([key, child]) => `${JSON.stringify(key)}: ${toJson(child)}`).join(", ")}}`;
  return node.items ? `[${present.map(([, child]) => toJson(child)).join(", ")}]` : (node.value ?? "null");
});

function fromJson(text) {
  JSON.parse(text); // which throws if it is broken
  const tokens = text.match(/"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s,:[\]{}]+/g).reverse();
  function read() {
    const token = tokens.pop();
    if (token !== "[" && token !== "{") return { value: token.startsWith('"') ? JSON.stringify(JSON.parse(token)) : token };
    const children = [];
    while (!["]", "}"].includes(tokens.at(-1))) children.push(token === "[" ? read() : [JSON.parse(tokens.pop()), read()]);
    tokens.pop();
    return token === "[" ? { items: children } : { members: children };
  }
  return read();
}

// A container with other children. It is the model's own node again once they all are.
function holding(node, children) {
  const own = children.filter(([, child]) => node.items || child.first || !child.absent);
  const earlier = childrenOf(node.first ?? ABSENT);
  const isFirst = node.first && !isLeaf(node.first) && own.length === earlier.length && own.every(([, child], at) => child === earlier[at][1]);
  if (isFirst) return node.first;
  const content = node.items ? { items: children.map(([, child]) => child) } : { members: children };
  return { ...node, ...content, absent: undefined, value: undefined, right: undefined };
}

function replaced(node, [key, ...rest], change) {
  if (key === undefined) return change;
  const children = new Map(childrenOf(node));
  return holding(node, [...children.set(key, replaced(children.get(key) ?? ABSENT, rest, change))]);
}

const withItem = (list, index, item) => holding({ ...list, items: [] }, childrenOf(list).toSpliced(index, 0, [index, item]));
const inPlaceOf = (old, node) => ({ ...node, first: old?.first, at: old?.at, isEdited: true });

// A line for each value, from the top. `more` gives the keys that an object lacks and that need one too.
function linesOf(record, more = () => []) {
  const lines = [];
  function visit(node, path, pointer, field, parent) {
    const last = path.at(-1);
    const name = typeof last === "number" ? String(last + 1) : (last ?? "value");
    const line = { node, path, pointer, field, name, parent, index: lines.length };
    lines.push(line);
    const children = new Map(childrenOf(node));
    for (const key of node.items ? [] : more(line)) if (!children.has(key)) children.set(key, ABSENT);
    line.children = [...children].map(([key, child]) => visit(child, [...path, key], pointer + step(key), field + (node.items ? "/*" : step(key)), line));
    return line;
  }
  visit(record, [], "", "");
  return lines;
}

const modelLines = once((row) => {
  const lines = row.record ? linesOf(row.record) : [];
  for (const { node, pointer } of lines) Object.assign(node, { first: node, at: pointer });
  return lines;
});
