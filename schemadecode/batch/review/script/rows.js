// The list of rows, and the open row's record.

const ITEM_HEIGHT = 56; // as in the style
const MEANINGS = {
  "forced ending": "The token budget ran out, so this was cut short or filled in. The row's status is then closed.",
  overruled: "The schema did not allow what the model meant to write.",
  disagreement: "Pieces of a long document gave different values.",
  loop: "The model began to repeat itself, and was stopped.",
  ungrounded: "The document does not have this value.",
  ambiguous: "The document can be read in another way here. The row's status is then flagged.",
  "needs review": "Its confidence is too low for max_error's promise.",
  "items missed": "Some lines look like this list's items, and no item covers them.",
  unread: "The file has a part that the model did not see.",
  truncated: "Only the start of the document was read.",
  "repeated id": "An earlier row has the same id.",
};

let shown = rows;
let position = 0; // of the open row, in `shown`
let openLines = [];
let active = null; // the chosen value's pointer

const tag = (word) => Object.assign(element("span", `tag ${word.replace(" ", "-")}`, word), { title: MEANINGS[word] ?? "" });
const verdictOf = (each) => (each.right === undefined ? [] : [each.right ? "right" : "wrong"]);
const reviewOf = (row) => (!edits.has(row.key) ? [] : [unfinished.has(row.key) ? "unfinished" : isChanged(row) ? "corrected" : "accepted"]);

function applyFilters(row = shown[position], isNewPlace = true) {
  shown = filteredRows();
  for (const id of CONTROLS) byId(id).classList.toggle("set", Boolean(byId(id).value));
  byId("clear").disabled = !isFiltered();
  byId("items").style.height = `${shown.length * ITEM_HEIGHT}px`;
  byId("count").textContent = `${number(shown.length)} of ${number(rows.length)} rows`;
  countOptions();
  openRow(shown.indexOf(row), isNewPlace);
}

function clearFilters() {
  if (!isFiltered()) return;
  for (const id of FILTERS) byId(id).value = "";
  applyFilters();
}

// The list holds only the rows in sight.
function drawList() {
  const list = byId("list");
  const first = Math.max(0, Math.floor(list.scrollTop / ITEM_HEIGHT) - 5);
  const inSight = shown.slice(first, first + Math.ceil(list.clientHeight / ITEM_HEIGHT) + 10);
  byId("items").replaceChildren(...inSight.map((row, offset) => listItem(row, first + offset)));
}

function listItem(row, index) {
  const tags = [...reviewOf(row), ...(row.status === "error" ? ["error"] : verdictOf(row))].map(tag);
  if (row.flags.length) tags.unshift(Object.assign(tag("!"), { title: row.flags.join(", ") }));
  const start = row.text || row.error || modelLines(row).map(({ node }) => textOf(node)).join(" ");
  const top = element("div", "top", Object.assign(element("strong", "", row.id), { title: row.id }), ...tags);
  const item = element("div", "item", top, element("div", "start", start.slice(0, 200)));
  item.style.top = `${index * ITEM_HEIGHT}px`;
  item.setAttribute("role", "option");
  item.setAttribute("aria-selected", index === position);
  item.onclick = () => openRow(index);
  return item;
}

function openRow(index, isNewPlace = false) {
  position = Math.max(0, Math.min(index, shown.length - 1));
  selection = null;
  const list = byId("list");
  const top = position * ITEM_HEIGHT;
  list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ITEM_HEIGHT - list.clientHeight));
  redraw(null);
  for (const pane of document.querySelectorAll(".scrolls")) pane.scrollTop = 0;
  reveal(byId("document").querySelector(".found"));
  writeAddress(shown[position], isNewPlace);
}

function redraw(pointer) {
  const row = shown[position];
  const words = row ? [row.status, ...verdictOf(row), ...reviewOf(row), ...row.flags] : [];
  openLines = row ? linesToShow(row) : [];
  drawList();
  byId("heading").replaceChildren(element("strong", "", row?.id ?? ""), row?.place ?? "", ...words.map(tag));
  drawDocument(row);
  drawRecord(row);
  choose(pointer);
  say("");
  byId("progress").textContent = progressText();
}

// With a line for each key that the schema or the label has and the record lacks.
function linesToShow(row) {
  const record = job ? editedRecord(row) : row.record;
  if (!record) return [];
  function lacking({ node, path, pointer }) {
    const below = (row.missed ?? []).filter(([field]) => field.startsWith(`${pointer}/`));
    const keys = below.map(([field]) => field.slice(pointer.length + 1).split("/")[0].replaceAll("~1", "/").replaceAll("~0", "~"));
    return node.members ? [...shapeAt(path, node).keys, ...keys] : keys;
  }
  const lines = [...linesOf(record, lacking)];
  // The root needs a line only if there is something to say of it, or to do with it.
  const hasRoot = !(record.members && lines.length > 1) || record.flags;
  return lines.slice(hasRoot ? 0 : 1).map((line) => ({ ...line, depth: line.path.length - (hasRoot ? 0 : 1) }));
}

function drawRecord(row) {
  const lines = document.createDocumentFragment();
  if (row?.error) lines.append(element("p", "failure", row.error));
  for (const line of openLines) lines.append(recordLine(line, row));
  byId("record").replaceChildren(lines);
  const notes = byId("notes");
  notes.replaceChildren(...(row?.flags ?? []).map((flag) => element("p", "meaning", `${flag}: ${MEANINGS[flag]}`)));
  if (row?.kept) {
    const kept = row.kept.map(([name, value]) => valueLine({ name, node: { value }, depth: 0 }));
    notes.append(element("h3", "", "Kept from the input"), ...kept);
  }
  if (row?.reasoning) notes.append(element("h3", "", "Reasoning"), element("p", "", row.reasoning));
}

function valueLine({ name, node, depth }, expected = []) {
  // Beside the label, a string keeps its quotation marks, since those may be all that differs.
  const plain = node.right === false ? node.value : textOf(node) || node.value;
  const text = node.absent ? "absent" : (plain ?? (isEmpty(node) ? toJson(node) : ""));
  const style = isEmpty(node) ? "empty" : isString(node) ? "" : "literal";
  const content = element("div", "", element("span", `value ${style}`, text));
  content.append(...[...verdictOf(node), ...(node.flags ?? []), ...(node.isEdited ? ["edited"] : [])].map(tag));
  if (node.others) content.append(element("div", "detail", `also read as ${node.others.join(", ")}`));
  for (const json of expected) content.append(element("div", "detail expected", `expected ${json}`));
  const facts = ["confidence" in node && `${Math.round(node.confidence * 100)}% confidence`, node.page && `page ${node.page}`];
  if (facts.some(Boolean)) content.append(element("div", "detail", facts.filter(Boolean).join(" · ")));
  const made = element("div", "node", element("div", "name", name), content);
  made.style.setProperty("--depth", depth);
  return made;
}

function recordLine(line, row) {
  const made = valueLine(line, (row.missed ?? []).filter(([field]) => field === line.pointer).map(([, json]) => json));
  made.dataset.pointer = line.pointer;
  made.tabIndex = 0;
  made.classList.toggle("other", !isInField(line.field, byId("field").value));
  made.classList.toggle("marked", Boolean(line.node.span));
  if (line.node.span) made.style.setProperty("--hue", hueOf(line.field));
  made.onclick = () => active !== line.pointer && choose(line.pointer);
  made.onkeyup = (event) => event.key === "Tab" && made.onclick();
  if (job) made.ondblclick = (event) => !event.target.closest(".editor") && edit();
  return made;
}

function choose(pointer) {
  active = pointer;
  for (const mark of byId("document").querySelectorAll("mark")) {
    mark.classList.toggle("active", JSON.parse(mark.dataset.pointers).includes(pointer));
  }
  for (const line of byId("record").children) line.classList.toggle("active", line.dataset.pointer === pointer);
  byId("record").querySelector(".editor")?.remove();
  if (job && chosenLine()) chosenElement().append(actionsFor(chosenLine()));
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

function stepAmong(lines, by) {
  const pointers = lines.map((line) => line.pointer);
  const index = pointers.indexOf(active);
  if (pointers.length) choose(pointers.at((index < 0 && by < 0 ? by : index + by) % pointers.length));
}
