// The controls for the chosen value. They have a place of their own, so no click moves them or the record.

function useSelection() {
  act("useSelection", selectedText() ?? (state.picked && selectionOf(state.row, state.picked)));
  if (!state.refusal) getSelection().removeAllRanges();
}

function onEditorKey(event) {
  const { key, shiftKey } = event;
  if (event.isComposing) return;
  if (key === "Enter" && !shiftKey) act("set", true);
  else if (key === "Escape") act("cancel");
  else if (key === "Tab" && !state.refusal) act("editNext", shiftKey ? -1 : 1);
  else return;
  event.preventDefault();
  event.stopPropagation();
}

function drawEditor(line, { text, isMenu, isLong }) {
  const { choices, takesNumber } = shapeAt(line.path, line.node);
  const type = ({ target }) => act("type", target.value);
  const shared = { id: "editor", value: text, "aria-label": line.name, onInput: type, onKeyDown: onEditorKey };
  const options = choices.map((each) => JSON.stringify(each)).map((json) => html`<option value=${json}>${textOf({ value: json })}</option>`);
  if (isMenu) return html`<select ...${shared} onChange=${type}><option value="" />${options}</select>`;
  return html`<${isLong ? "textarea" : "input"} ...${shared} dir="auto" autocomplete="off" autocapitalize="off" spellcheck=${!takesNumber} />`;
}

function drawControls(line, editor) {
  if (editor) return [drawEditor(line, editor), button("Set", () => act("set", true), { key: "Enter" }), does("Cancel", "cancel", "Esc", true)];
  const { node } = line ?? {};
  return [
    does("Edit", "edit", "e", node && isLeaf(node)),
    button("Use selection", useSelection, { key: "s", disabled: !(node && isLeaf(node)) }),
    does("Null", "setNull", "n", node),
    does("Reset", "reset", "r", node && node.first !== node && (node.first || !node.absent)),
    does("Add item", "addItem", "+", enclosing(line, isList)),
    does("Remove", "removeItem", "-", enclosing(line, isItem), { once: true }),
  ];
}

function drawBar({ row, editor, refusal, offer }) {
  const line = chosenLine();
  const sheet = line && sheetOf(row);
  const offered = (line ? alternativesOf(line) : []).map(([json, chance], index) =>
    button(`${index + 1}: ${json}${chance === undefined ? "" : ` (${percent(chance)})`}`, () => act("takeAlternative", index), { key: index + 1, class: "alternative", once: true }),
  );
  const isDoubted = line && !offer && tagsOf(sheet, line).some((each) => DOUBTFUL.includes(each));
  const name = line && (line.path.map((key) => (typeof key === "number" ? key + 1 : key)).join(" › ") || "value");
  return html`<div id="bar" class="editor">
    <div class="about">${line ? [html`<strong>${name}</strong>`, cellOf(line) && [tagsOf(sheet, line).map(tag), detailsOf(sheet, line)]] : "Choose a value to correct it."}</div>
    ${job && html`<div class="actions">${drawControls(line, editor)}</div>
      <div class="actions offers">
        <div class="refusal" role="alert">${refusal}</div>
        ${offered}${isDoubted && button("Keep this one", () => act("confirm"), { key: "c" })}
      </div>`}
  </div>`;
}
