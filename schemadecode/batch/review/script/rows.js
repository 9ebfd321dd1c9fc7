// Rows are made by views.py. Their text only ever goes into text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const { title, total, rows } = JSON.parse(byId("data").textContent);
const ITEM_HEIGHT = 56; // as in the style
const HUES = [45, 205, 140, 320, 20, 265, 175, 85, 350, 230];
const FILTERS = ["search", "field", "status", "flag", "verdict"];

const hues = new Map(); // by field
let shown = rows;
let position = 0; // of the open row, in `shown`
let active = null; // the chosen value's pointer

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const tag = (word) => element("span", `tag ${word.replace(" ", "-")}`, word);
const number = (count) => count.toLocaleString("en");
const verdictOf = (each) => (each.right === undefined ? [] : [each.right ? "right" : "wrong"]);
const isString = (node) => node.value?.startsWith('"');
const textOf = (node) => (isString(node) ? JSON.parse(node.value) : (node.value ?? ""));
const isEmpty = (node) => node.absent || ["null", "[]", "{}"].includes(node.value);

// Filters

// The root's pointer is empty, and so is the choice of no field.
const fieldOf = (node) => node.field || "(whole value)";

function isInField(node, field) {
  return !field || fieldOf(node) === field || node.field.startsWith(`${field}/`);
}

function searchPattern(flags) {
  const words = byId("search").value.trim();
  return words ? new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags) : null;
}

function searchedText(row) {
  const kept = (row.kept ?? []).map(([, value]) => textOf({ value }));
  row.searched ??= [row.id, row.text, row.error, ...row.nodes.map(textOf), ...kept].join("\n");
  return row.searched;
}

function passes(row, { field, status, flag, verdict, pattern }) {
  if (status && row.status !== status) return false;
  if (pattern && !pattern.test(searchedText(row))) return false;
  if (!field) return (!flag || row.flags.includes(flag)) && (!verdict || verdictOf(row)[0] === verdict);

  // With a field chosen, the flag and the verdict are that field's.
  const nodes = row.nodes.filter((node) => isInField(node, field));
  if (!flag && !verdict) return nodes.some((node) => !isEmpty(node));
  const isRowFlag = row.flags.includes(flag) && !row.nodes.some((node) => node.flags?.includes(flag));
  if (flag && !isRowFlag && !nodes.some((node) => node.flags?.includes(flag))) return false;
  // A list has one verdict for all its items.
  const judged = row.nodes.filter((node) => "right" in node && (nodes.includes(node) || field.startsWith(`${node.field}/`)));
  return !verdict || (judged.length > 0 && judged.every((node) => node.right) === (verdict === "right"));
}

function applyFilters() {
  const chosen = Object.fromEntries(FILTERS.map((id) => [id, byId(id).value]));
  chosen.pattern = searchPattern("iu");
  const current = shown[position];
  shown = rows.filter((row) => passes(row, chosen));
  for (const id of FILTERS) byId(id).classList.toggle("set", Boolean(chosen[id]));
  byId("clear").disabled = !FILTERS.some((id) => chosen[id]);
  byId("items").style.height = `${shown.length * ITEM_HEIGHT}px`;
  byId("count").textContent = `${number(shown.length)} of ${number(rows.length)} rows`;
  openRow(shown.indexOf(current));
}

function clearFilters() {
  for (const id of FILTERS) byId(id).value = "";
  applyFilters();
}

// Each option has its number of rows.
function fillSelect(id, valuesOf) {
  const counts = new Map();
  for (const row of rows) {
    for (const value of new Set(valuesOf(row))) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  for (const [value, count] of counts) {
    byId(id).append(new Option(id === "field" ? value.replace(/^\//, "") : `${value} (${number(count)})`, value));
  }
  byId(id).disabled = counts.size === 0;
  return counts;
}

// The list holds only the rows in sight.

function drawList() {
  const list = byId("list");
  const first = Math.max(0, Math.floor(list.scrollTop / ITEM_HEIGHT) - 5);
  const inSight = shown.slice(first, first + Math.ceil(list.clientHeight / ITEM_HEIGHT) + 10);
  byId("items").replaceChildren(...inSight.map((row, offset) => listItem(row, first + offset)));
}

function listItem(row, index) {
  const tags = (row.status === "error" ? ["error"] : verdictOf(row)).map(tag);
  if (row.flags.length) tags.unshift(Object.assign(tag("!"), { title: row.flags.join(", ") }));
  const start = row.text || row.error || row.nodes.map(textOf).join(" ");
  const top = element("div", "top", element("strong", "", row.id), ...tags);
  const item = element("div", "item", top, element("div", "start", start.slice(0, 200)));
  item.style.top = `${index * ITEM_HEIGHT}px`;
  item.setAttribute("role", "option");
  item.setAttribute("aria-selected", index === position);
  item.onclick = () => openRow(index);
  return item;
}

// The open row

function openRow(index) {
  position = Math.max(0, Math.min(index, shown.length - 1));
  active = null;
  const list = byId("list");
  const top = position * ITEM_HEIGHT;
  list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ITEM_HEIGHT - list.clientHeight));
  drawList();
  const row = shown[position];
  const words = row ? [row.status, ...verdictOf(row), ...row.flags] : [];
  byId("heading").replaceChildren(element("strong", "", row?.id ?? ""), row?.place ?? "", ...words.map(tag));
  drawDocument(row);
  drawRecord(row);
  for (const pane of document.querySelectorAll(".scrolls")) pane.scrollTop = 0;
  reveal(byId("document").querySelector(".found"));
}

const markedNodes = (row) => row.nodes.filter((node) => node.span && isInField(node, byId("field").value));

function drawDocument(row) {
  const target = byId("document");
  target.classList.toggle("none", !row?.text);
  if (!row?.text) {
    target.textContent = row ? "This row's document is not in the page." : "No row passes these filters.";
    return;
  }
  const pieces = document.createDocumentFragment();
  for (const { text, ranges } of cut(row.text, rangesOf(row))) {
    const nodes = ranges.flatMap((range) => range.node ?? []);
    const piece = nodes.length ? markOf(text, nodes) : element("span", "", text);
    piece.classList.toggle("found", nodes.length < ranges.length);
    pieces.append(piece);
  }
  target.replaceChildren(pieces);
}

// Spans count code points, and a string here counts an emoji as two.
function rangesOf(row) {
  const offsets = [0];
  for (const character of row.text) offsets.push(offsets.at(-1) + character.length);
  const ranges = markedNodes(row).map((node) => ({ node, start: offsets[node.span[0]], end: offsets[node.span[1]] }));
  const pattern = searchPattern("giu");
  const matches = pattern ? [...row.text.matchAll(pattern)].slice(0, 500) : [];
  return ranges.concat(matches.map((match) => ({ start: match.index, end: match.index + match[0].length })));
}

// Ranges may overlap, so the text is cut at every edge, and each piece has all the ranges that cover it.
function* cut(text, ranges) {
  const edges = [...new Set([0, text.length, ...ranges.flatMap((range) => [range.start, range.end])])];
  edges.sort((first, second) => first - second);
  const waiting = [...ranges].sort((first, second) => second.start - first.start);
  let covering = [];
  for (let index = 1; index < edges.length; index++) {
    const start = edges[index - 1];
    covering = covering.filter((range) => range.end > start);
    while (waiting.at(-1)?.start === start) covering.push(waiting.pop());
    yield { text: text.slice(start, edges[index]), ranges: covering };
  }
}

function markOf(text, nodes) {
  // The shortest span gives the colour, so that one inside another shows.
  nodes.sort((first, second) => first.span[1] - first.span[0] - (second.span[1] - second.span[0]));
  const pointers = nodes.map((node) => node.pointer);
  const mark = element("mark", nodes.length > 1 ? "overlap" : "", text);
  mark.style.setProperty("--hue", hues.get(fieldOf(nodes[0])));
  mark.title = pointers.join("\n");
  mark.dataset.pointers = JSON.stringify(pointers);
  mark.onclick = () => choose(pointers[(pointers.indexOf(active) + 1) % pointers.length]);
  return mark;
}

function drawRecord(row) {
  const lines = document.createDocumentFragment();
  if (row?.error) lines.append(element("p", "failure", row.error));
  for (const node of row?.nodes ?? []) lines.append(recordLine(node));
  byId("record").replaceChildren(lines);
  const notes = byId("notes");
  notes.replaceChildren();
  if (row?.kept) {
    const kept = row.kept.map(([name, value]) => nodeLine({ name, value, depth: 0 }));
    notes.append(element("h3", "", "Kept from the input"), ...kept);
  }
  if (row?.reasoning) notes.append(element("h3", "", "Reasoning"), element("p", "", row.reasoning));
}

function nodeLine(node) {
  const text = node.absent ? "absent" : textOf(node) || (node.value ?? "");
  const style = isString(node) ? "" : "literal";
  const content = element("div", "", element("span", `value ${isEmpty(node) ? "empty" : style}`, text));
  content.append(...[...verdictOf(node), ...(node.flags ?? [])].map(tag));
  if (node.expected) content.append(element("div", "detail expected", `expected ${node.expected}`));
  if (node.others) content.append(element("div", "detail", `also read as ${node.others.join(", ")}`));
  if ("confidence" in node) content.append(element("div", "detail", `${Math.round(node.confidence * 100)}% confidence`));
  const line = element("div", "node", element("div", "name", node.name), content);
  line.style.setProperty("--depth", node.depth);
  return line;
}

function recordLine(node) {
  const line = nodeLine(node);
  line.dataset.pointer = node.pointer;
  line.classList.toggle("other", !isInField(node, byId("field").value));
  if (node.span) {
    line.classList.add("marked");
    line.style.setProperty("--hue", hues.get(fieldOf(node)));
    line.onclick = () => choose(node.pointer);
  }
  return line;
}

function choose(pointer) {
  active = pointer;
  for (const mark of byId("document").querySelectorAll("mark")) {
    mark.classList.toggle("active", JSON.parse(mark.dataset.pointers).includes(pointer));
  }
  for (const line of byId("record").children) line.classList.toggle("active", line.dataset.pointer === pointer);
  reveal(byId("document").querySelector(".active"));
  reveal(byId("record").querySelector(".active"));
}

// Unlike scrollIntoView, this never moves the notebook around the page.
function reveal(target) {
  if (!target) return;
  const pane = target.closest(".scrolls");
  const top = target.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  if (top < 0 || top > pane.clientHeight - 40) pane.scrollTop += top - pane.clientHeight / 3;
}

function stepValue(step) {
  const pointers = shown.length ? markedNodes(shown[position]).map((node) => node.pointer) : [];
  const index = active === null && step < 0 ? 0 : pointers.indexOf(active);
  if (pointers.length) choose(pointers.at((index + step) % pointers.length));
}

// Keys

const KEYS = {
  ArrowDown: () => openRow(position + 1),
  ArrowUp: () => openRow(position - 1),
  ArrowRight: () => stepValue(1),
  ArrowLeft: () => stepValue(-1),
  Home: () => openRow(0),
  End: () => openRow(shown.length - 1),
  Escape: clearFilters,
  "/": () => byId("search").select(),
};
Object.assign(KEYS, { j: KEYS.ArrowDown, k: KEYS.ArrowUp, l: KEYS.ArrowRight, h: KEYS.ArrowLeft });

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const isTyping = event.target === byId("search");
  if (isTyping && ["Enter", "Escape", "ArrowDown"].includes(event.key)) byId("list").focus();
  if (isTyping && event.key !== "Escape") return;
  if (event.target.tagName === "SELECT" && !["j", "k", "l", "h", "/", "Escape"].includes(event.key)) return;
  if (!Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key]();
}

function start() {
  document.title = `Review of ${title}`;
  byId("title").textContent = title;
  const marked = rows.flatMap((row) => row.nodes.filter((node) => node.span).map(fieldOf));
  for (const field of new Set(marked)) hues.set(field, HUES[hues.size % HUES.length]);
  // A list stands for its plain items.
  fillSelect("field", (row) => row.nodes.map(fieldOf).filter((field) => !/.\/\*$/.test(field)));
  fillSelect("flag", (row) => row.flags);
  const statuses = fillSelect("status", (row) => [row.status]);
  const verdicts = fillSelect("verdict", verdictOf);
  byId("verdict").hidden = verdicts.size === 0;
  const totals = [...statuses, ...verdicts].map(([word, count]) => `${number(count)} ${word}`);
  if (rows.length < total) totals.push(`${number(total - rows.length)} more rows are not in this page`);
  byId("totals").textContent = totals.join(" · ");

  byId("search").oninput = applyFilters;
  for (const select of document.querySelectorAll("select")) select.onchange = applyFilters;
  byId("clear").onclick = clearFilters;
  byId("list").onscroll = drawList;
  new ResizeObserver(drawList).observe(byId("list"));
  document.onkeydown = onKey;
  applyFilters();
}

start();
