// The controls by which a person changes the chosen value.

const chosenLine = () => openLines.find((line) => line.pointer === active);
const chosenElement = () => [...byId("record").children].find((each) => each.dataset.pointer === active);
const orderNow = () => (isFiltered() ? "filtered" : byId("order").value || "input");
const editedRecord = (row) => recordOf(row) ?? blankAt([]);

function say(message) {
  byId("message").textContent = message;
}

function refuse(message) {
  const place = chosenElement()?.querySelector(".refusal");
  if (place) place.textContent = message;
  else say(message);
}

// Gives whether the change was made. Another value that is still missing does not stand in its way.
function change(path, node, next = active) {
  const row = shown[position];
  const before = editedRecord(row);
  const after = replaced(before, path, node);
  const known = new Set(recordFaults(before).map((fault) => fault.pointer + fault.message));
  const pointer = path.map(step).join("");
  const fault = recordFaults(after).find((each) => !each.lacks && (each.pointer === pointer || !known.has(each.pointer + each.message)));
  if (fault) {
    refuse(fault.pointer === pointer ? fault.message : `${named(fault.pointer)}: ${fault.message}`);
    return false;
  }
  review(row, after, orderNow());
  redraw(next);
  return true;
}

function setValue(json, span) {
  const line = chosenLine();
  return Boolean(line) && change(line.path, { ...fromJson(json), span, isEdited: true });
}

// As a person types or a document writes it. Where a mark may mean two things, it is left for them to say.
function asNumber(text, isWhole) {
  let digits = text.replace(/[\s'’\p{Sc}]/gu, "").replace("−", "-");
  if (isWhole && /^-?[1-9]\d{0,2}([.,]\d{3})+$/.test(digits)) digits = digits.replace(/[.,]/g, "");
  if (/^-?\d{1,3}(,\d{3})+\.\d+$/.test(digits)) digits = digits.replaceAll(",", "");
  if (/^-?(\d{1,3}(\.\d{3})+,\d+|\d+,\d\d?)$/.test(digits)) digits = digits.replaceAll(".", "").replace(",", ".");
  return /^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$/i.test(digits) ? digits : null;
}

function setText(text, span) {
  const { path, node } = chosenLine();
  const { types, format } = shapeAt(path, node);
  const takesNumber = types.has("number") || types.has("integer");
  const prefersText = types.has("string") && format !== "decimal" && (isString(node) || !takesNumber);
  const digits = takesNumber && !prefersText ? asNumber(text, !types.has("number")) : null;
  return setValue(digits ?? JSON.stringify(text), span);
}

function useSelection() {
  noteSelection();
  if (!chosenLine() || !selection) return say("Choose a value, and select some text in the document.");
  if (!setText(selection.text, selection.span)) edit(selection.text);
}

function controlFor({ path, node }, text) {
  const { types, choices, format } = shapeAt(path, node);
  if (choices.length) {
    const options = choices.map((each) => JSON.stringify(each));
    return element("select", "", ...options.map((json) => new Option(textOf({ value: json }), json, false, json === node.value)));
  }
  const value = text ?? (isEmpty(node) ? "" : textOf(node));
  const control = element(value.length > 60 || /[\n\r]/.test(value) ? "textarea" : "input", "");
  if (format === "date" && text === undefined && control.tagName === "INPUT") control.type = "date";
  if (types.has("number") || types.has("integer")) control.inputMode = "decimal";
  return Object.assign(control, { value, dir: "auto" });
}

function edit(text) {
  const line = chosenLine();
  if (!line || line.node.members || line.node.items) return;
  const blank = blankAt(line.path, line.node);
  if (!blank.absent && isEmpty(line.node)) return blank.items ? addItem() : change(line.path, blank);
  const control = controlFor(line, text);
  control.ariaLabel = line.name;
  const set = () => (control.tagName === "SELECT" ? setValue(control.value) : setText(control.value));
  control.onkeydown = (event) => {
    if (event.isComposing || event.shiftKey || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.key === "Enter") set();
    else redraw(active);
  };
  chosenElement().querySelector(".actions").replaceChildren(control, button("Set", set), button("Cancel", () => redraw(active)));
  control.focus();
  control.select?.();
}

const isList = ({ path, node }) => Boolean(node.items) || (isEmpty(node) && shapeAt(path, node).types.has("array"));
const enclosing = (line, holds) => openLines.findLast((each) => `${line.pointer}/`.startsWith(`${each.pointer}/`) && holds(each));
const isItem = ({ path }) => typeof path.at(-1) === "number";

function addItem() {
  const list = chosenLine() && enclosing(chosenLine(), isList);
  if (!list) return;
  const items = (list.node.items ?? []).filter((item) => !item.absent);
  const path = [...list.path, items.length];
  const blank = blankAt(path, items[0]);
  const first = blank.members?.length ? [...path, blank.members[0][0]] : path;
  if (change(list.path, { items: [...items, blank] }, first.map(step).join(""))) edit();
}

function removeItem() {
  const item = chosenLine() && enclosing(chosenLine(), isItem);
  if (item) change(item.path, undefined, item.path.slice(0, -1).map(step).join(""));
}

// Where the schema has no null, a key that may be left out is.
function setNull() {
  const line = chosenLine();
  if (!line) return;
  const lacking = replaced(editedRecord(shown[position]), line.path, ABSENT);
  const mayGo = typeof line.path.at(-1) === "string" && !recordFaults(lacking).some((fault) => fault.pointer === line.pointer);
  if (mayGo && !shapeAt(line.path, line.node).types.has("null")) change(line.path, ABSENT);
  else setValue("null");
}

// The model's own value and its runners-up stay on offer after an edit.
function alternativesOf(line) {
  const first = line.pointer === line.field ? modelLines(shown[position]).find((each) => each.pointer === line.pointer)?.node : line.node;
  const listed = [...(first?.alternatives ?? []), ...(first?.others ?? []).map((json) => [json])];
  return listed.filter(([json]) => json !== line.node.value).slice(0, 9);
}

function takeAlternative(index) {
  const [json] = (chosenLine() && alternativesOf(chosenLine())[index]) ?? [];
  if (json) setValue(json);
}

function accept() {
  const row = shown[position];
  if (!row) return;
  const record = editedRecord(row);
  const [fault] = record.absent ? [{ pointer: "", message: "It needs a value." }] : recordFaults(record);
  if (fault) {
    choose(fault.pointer);
    return refuse(fault.message);
  }
  review(row, record, orderNow());
  openRow(position + 1);
}

function undoLast() {
  const row = undo();
  if (!row) return say("There is nothing to undo.");
  if (row !== shown[position] && !shown.includes(row)) clearFilters();
  if (row === shown[position]) redraw(active);
  else openRow(shown.indexOf(row));
}

function button(label, act) {
  const made = element("button", "", label);
  made.type = "button";
  made.onclick = (event) => {
    event.stopPropagation();
    act();
  };
  return made;
}

function actionsFor(line) {
  const buttons = line.node.members || line.node.items ? [] : [button("Edit", () => edit()), button("Use selection", useSelection)];
  buttons.push(button("Null", setNull));
  if (enclosing(line, isList)) buttons.push(button("Add item", addItem));
  if (enclosing(line, isItem)) buttons.push(button("Remove item", removeItem));
  for (const [index, [json, chance]] of alternativesOf(line).entries()) {
    const label = `${index + 1}: ${json}${chance === undefined ? "" : ` (${Math.round(chance * 100)}%)`}`;
    buttons.push(button(label, () => takeAlternative(index)));
  }
  const refusal = element("div", "refusal");
  refusal.role = "alert";
  return element("div", "editor", element("div", "actions", ...buttons), refusal);
}
