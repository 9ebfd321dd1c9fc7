// The actions that change a record.

const orderNow = () => (isFiltered(state.filters) ? "filtered" : state.filters.order || "input");
const enclosing = (line, holds) => line && (holds(line) ? line : enclosing(line.parent, holds));
const isList = ({ path, node }) => Boolean(node.items) || (isEmpty(node) && shapeAt(path, node).types.has("array"));
const isItem = ({ parent }) => Boolean(parent?.node.items);
const refuse = (refusal) => !Object.assign(state, { refusal, sight: { from: "document" } });

// A row that has been met in a random order stays part of that sample.
function review(changes) {
  const { row } = state;
  const before = editOf(row);
  const order = before?.order === "random" ? "random" : orderNow();
  const edit = changes && { row, record: sheetOf(row).record, isAccepted: false, checked: [], ...before, order, ...changes };
  const isIdle = !edit || (edit.record === row.record && !edit.isAccepted && !edit.checked.length);
  state.undoable.push({ edits: [[row, before]], chosen: state.chosen });
  keep(row, isIdle ? undefined : edit);
  Object.assign(state, { editor: null, offer: null });
}

const withChecked = (doubt) => [...new Set([...(editOf(state.row)?.checked ?? []), doubt])];

// Gives whether the change was made. What it breaks elsewhere leaves the row unfinished.
function change(line, node, more = {}) {
  const record = replaced(sheetOf(state.row).record, line.path, node);
  const refusal = refusalOf(state.row, record, line.pointer);
  if (refusal && (isLeaf(node) || refusal !== sheetOf(state.row).faults.get(line.pointer))) return refuse(refusal);
  review({ record, ...more });
  choose(state.chosen, "document");
  return true;
}

// To give the model's own value again is to have checked it.
function setValue(json, span) {
  const line = chosenLine();
  const { first } = line.node;
  if (first && toJson(first) === json && (!span || String(span) === String(first.span))) return change(line, first, { checked: withChecked(first.at) });
  return change(line, inPlaceOf(line.node, { ...fromJson(json), span }));
}

function setText(text, span) {
  const { values, refusal } = meaningsOf(state.row, sheetOf(state.row).record, chosenLine(), text, span);
  if (values.length === 1) return setValue(values[0], span);
  state.offer = values.length ? { values, span, text } : null;
  return refuse(refusal ?? `It may mean ${values.join(" or ")}. Choose one${state.editor ? ", or press Enter for the first" : ""}.`);
}

// Where the schema has no null, a key that may be left out is.
function setNothing() {
  const line = chosenLine();
  const [gone, { record }] = [inPlaceOf(line.node, ABSENT), sheetOf(state.row)];
  const mayGo = line.parent?.node.members && !faultsOf(state.row, replaced(record, line.path, gone)).some(({ pointer }) => pointer === line.pointer);
  return mayGo && refusalOf(state.row, replaced(record, line.path, { value: "null" }), line.pointer) ? change(line, gone) : setValue("null");
}

function openEditor(text, isOfNewItem = false) {
  const line = chosenLine();
  const isMenu = shapeAt(line.path, line.node).choices.length > 0;
  const first = isMenu && !isEmpty(line.node) ? line.node.value : asTyped(state.row, line);
  state.editor = { first, text: isMenu ? first : (text ?? first), isMenu, isOfNewItem, isLong: /[\n\r]/.test(text ?? first) || first.length > 60 };
}

function undo() {
  const { edits, chosen } = state.undoable.pop();
  for (const [row, before] of edits) keep(row, before);
  if (edits.length > 1) relist(state.row);
  open(edits[0][0], chosen);
}

// The model's own value and its runners-up stay on offer after an edit.
function alternativesOf({ node }) {
  if (state.offer) return state.offer.values.map((json) => [json]);
  const own = [...(node.first?.others ?? []).map((json) => [json]), ...(node.first?.alternatives ?? [])];
  return own.filter(([json], at) => json !== node.value && own.findIndex(([other]) => other === json) === at).slice(0, 9);
}

// A new item is chosen at its first value that is still wanted.
function chooseInItem(path) {
  const { byPointer, faults } = sheetOf(state.row);
  const leaves = leavesOf(byPointer.get(path.map(step).join("")));
  choose((leaves.find((leaf) => faults.has(leaf.pointer)) ?? leaves[0]).pointer);
}

// Only where a value is chosen.
const onValue = (group) => Object.fromEntries(Object.entries(group).map(([name, own]) => [name, (...given) => (chosenLine() ? own(chosenLine(), ...given) : refuse("Choose a value first."))]));

actions("left", {
  type: (text) => state.editor && Object.assign(state, { editor: Object.assign(state.editor, { text }), offer: null, refusal: "" }),
  // Gives whether the editor is closed.
  set(isInsisted = false) {
    if (!state.editor) return true;
    const { text, first, isMenu, isOfNewItem } = state.editor;
    if (text === first) {
      state.editor = null;
      if (isOfNewItem) undo();
      return true;
    }
    if (isInsisted && state.offer) return setValue(state.offer.values[0]);
    const isSet = !text.trim() ? setNothing() || (!isMenu && setText(text)) : isMenu ? setValue(text) : setText(text);
    if (isSet) state.refusal = "";
    return isSet;
  },
});

actions("dropped", {
  cancel() {
    run("set");
    state.offer = null;
  },
  undo() {
    if (state.editor) return run("cancel");
    if (state.undoable.length) undo();
    else state.message = "There is nothing to undo.";
  },
  resetRow() {
    run("set");
    if (!editOf(state.row)) return;
    review(null);
    choose(chosenLine() ? state.chosen : null);
    state.message = "The row is the model's again, and not reviewed. Undo brings your work back.";
  },
  ...onValue({
    setNull: setNothing,
    takeAlternative(line, index) {
      const [json] = alternativesOf(line)[index] ?? [];
      if (json) setValue(json, state.offer?.span ?? (line.node.first?.flags?.includes("ambiguous") ? line.node.first.span : undefined));
    },
    useSelection(line, selection) {
      if (!selection) return refuse("Select some words in the document first.");
      if (!isLeaf(line.node)) return refuse("Choose a single value for these words.");
      Object.assign(state, { editor: null, picked: null });
      if (setText(selection.text, selection.span) || state.offer || shapeAt(line.path, line.node).choices.length) return;
      // It is offered for mending, and is not the person's own until they type.
      openEditor(selection.text);
      state.editor.first = selection.text;
    },
    reset(line) {
      const own = enclosing(line, (each) => each.node.first || !isItem(each));
      if (!own.node.first && enclosing(own, (each) => isItem(each) && !each.node.first)) return refuse("The model has no such item. Remove it instead.");
      const checked = (editOf(state.row)?.checked ?? []).filter((doubt) => !own.node.first || !isWithin(doubt, own.node.at));
      if (editOf(state.row)) review({ record: replaced(sheetOf(state.row).record, own.path, own.node.first ?? ABSENT), checked });
      state.editor = null;
      choose(own.pointer);
    },
    removeItem(line) {
      const item = enclosing(line, isItem);
      if (!item) return;
      const list = item.parent;
      const [column, order] = [line.pointer.slice(item.pointer.length), sortedOf(list)];
      const neighbour = [1, -1].map((by) => order.items[order.places.get(item) + by]).find(Boolean)?.path.at(-1);
      if (!change(list, holding(list.node, childrenOf(list.node).toSpliced(item.path.at(-1), 1)))) return;
      const next = `${list.pointer}/${neighbour - (neighbour > item.path.at(-1))}${column}`;
      choose(isTable(list) && sheetOf(state.row).byPointer.has(next) ? next : list.pointer);
    },
  }),
});

actions("taken", {
  edit(pointer) {
    const first = state.row && sheetOf(state.row).lines.find((line) => isLeaf(line.node));
    if (pointer !== undefined || !chosenLine()) choose(pointer ?? first?.pointer ?? null, pointer && "record");
    const line = chosenLine();
    if (!line || !isLeaf(line.node)) return;
    const blank = isEmpty(line.node) ? blankAt(line.path, line.node) : ABSENT;
    if (blank.items) run("addItem");
    else if (!blank.members) openEditor();
    else if (change(line, inPlaceOf(line.node, blank))) chooseInItem(line.path);
  },
  editNext(by) {
    const leaves = sheetOf(state.row).lines.filter((line) => isLeaf(line.node));
    stepAmong(leaves, by);
    if (chosenLine() && blankAt(chosenLine().path, chosenLine().node).absent) openEditor();
  },
  accept() {
    if (!state.row) return;
    const [fault] = faultsOf(state.row, sheetOf(state.row).record);
    if (fault) {
      choose(fault.pointer);
      return refuse(fault.message);
    }
    review({ isAccepted: true });
    if (state.position === state.shown.length - 1) state.message = "That was the last row.";
    run("moveRow", 1);
  },
  settle: (doubt) => review({ checked: withChecked(doubt) }),
  takePassage(passage = state.row && openPassages(state.row)[0]) {
    const sheet = passage && sheetOf(state.row);
    const list = sheet?.byPointer.get(passage.pointer.replace(/\/\*.*/, ""));
    if (!list || !state.row.text) return refuse(passage ? "Add the item by hand: its list is not in the record." : "No passage is missed here.");
    const [record, path] = withPassage(state.row, sheet.record, list, passage.span);
    const refusal = refusalOf(state.row, record, path.slice(0, -1).map(step).join(""));
    if (refusal) return refuse(refusal);
    review({ record, checked: withChecked(passage.doubt) });
    chooseInItem(path);
  },
  ...onValue({
    confirm: (line) => line.node.first && line.node.first === line.node && review({ checked: withChecked(line.node.at) }),
    addItem(line) {
      const list = enclosing(line, isList);
      if (!list) return;
      const items = childrenOf(list.node);
      const index = enclosing(line, (each) => each.parent === list && isTable(list))?.path.at(-1) + 1 || items.length;
      const path = [...list.path, index];
      const blank = blankAt(path, items[0]?.[1]);
      // An item that is absent is no part of the list's JSON, so a stand-in shows whether there is room.
      const withOne = (item) => replaced(sheetOf(state.row).record, list.path, withItem(list.node, index, item));
      const refusal = refusalOf(state.row, withOne({ value: '{"": 0}' }), list.pointer);
      if (refusal?.includes("at most")) return refuse(refusal);
      review({ record: withOne(blank) });
      chooseInItem(path);
      if (isLeaf(chosenLine().node) && blankAt(chosenLine().path, chosenLine().node).absent) openEditor(undefined, true);
    },
  }),
});
