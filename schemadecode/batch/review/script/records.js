// Rows are made by views.py. Their text only ever goes into text nodes.
// A record is a tree whose leaves hold JSON text, so no long number is rounded. Trees are never changed.
"use strict";

const byId = (id) => document.getElementById(id);
const { title, total, job, schemas, rows } = JSON.parse(byId("data").textContent);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const number = (count) => count.toLocaleString("en");
const isString = (node) => Boolean(node.value?.startsWith('"'));
const textOf = (node) => (isString(node) ? JSON.parse(node.value) : (node.value ?? ""));
const childrenOf = (node) => node.members ?? node.items?.map((item, index) => [index, item]) ?? [];
const isEmpty = (node) => (node.value ?? "null") === "null" && !childrenOf(node).length;
const step = (key) => `/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`;
const ABSENT = { absent: true };

function toJson(node) {
  const present = childrenOf(node).filter(([, child]) => !child.absent);
  if (node.members) return `{${present.map(([key, child]) => `${JSON.stringify(key)}: ${toJson(child)}`).join(", ")}}`;
  return node.items ? `[${present.map(([, child]) => toJson(child)).join(", ")}]` : (node.value ?? "null");
}

function fromJson(text) {
  JSON.parse(text); // which throws if it is broken
  const tokens = text.match(/"(?:[^"\\]+|\\.)*"|[[\]{}]|[^\s,:[\]{}]+/g).reverse();
  function read() {
    const token = tokens.pop();
    if (token !== "[" && token !== "{") return { value: token };
    const children = [];
    while (!["]", "}"].includes(tokens.at(-1))) children.push(token === "[" ? read() : [JSON.parse(tokens.pop()), read()]);
    tokens.pop();
    return token === "[" ? { items: children } : { members: children };
  }
  return read();
}

// With no `change`, the item at the path is taken out.
function replaced(node, [key, ...rest], change) {
  if (key === undefined) return change;
  if (node.items) {
    const inner = replaced(node.items[key] ?? ABSENT, rest, change);
    return { ...node, right: undefined, items: node.items.toSpliced(key, 1, ...(inner ? [inner] : [])) };
  }
  const members = new Map(node.members);
  members.set(key, replaced(members.get(key) ?? ABSENT, rest, change));
  return { ...node, right: undefined, members: [...members] };
}

// Each value from the top. `more` gives the keys that an object lacks and that need a line too.
function* linesOf(node, more = () => [], path = []) {
  const pointer = path.map(step).join("");
  const field = path.map((key) => (typeof key === "number" ? "/*" : step(key))).join("");
  const last = path.at(-1);
  const line = { node, path, pointer, field, name: typeof last === "number" ? String(last + 1) : (last ?? "value") };
  yield line;
  const children = new Map(childrenOf(node));
  for (const key of node.items ? [] : more(line)) if (!children.has(key)) children.set(key, ABSENT);
  for (const [key, child] of children) yield* linesOf(child, more, [...path, key]);
}
