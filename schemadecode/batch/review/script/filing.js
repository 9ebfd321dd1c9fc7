// The actions that take work to a file, and bring it from a file or from another tab.

function download(name, lines) {
  const link = Object.assign(document.createElement("a"), { download: name });
  link.href = URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" }));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

const idsOf = (edits) => `${edits.length === 1 ? "row" : "rows"} ${listed(edits.map((edit) => edit.row.id))}`;
const differsFromMine = (edit) => editOf(edit.row) && toJson(editOf(edit.row).record) !== toJson(edit.record);

// The same value, in a record whose items may have moved.
function followed(line, sheet) {
  const anchor = enclosing(line, (each) => each.node.first || isItem(each));
  const found = !anchor ? sheet.root : sheet.lines.find(({ node }) => anchor.node.first && node.first === anchor.node.first) ?? (anchor.parent ? null : sheet.root);
  return found && sheet.byPointer.get(found.pointer + line.pointer.slice(anchor?.pointer.length ?? 0));
}

actions("taken", {
  // A page is not told whether a download arrived, so it says only that it asked.
  save() {
    for (const key of rowsByKey.keys()) run("follow", key);
    const edits = [...rowsByKey.values()].flatMap((row) => editOf(row) ?? []);
    const saved = new Set(edits.filter(savedLine));
    const name = `${title.replace(/\.jsonl$/, "")}.corrections.jsonl`;
    const words = [saved.size ? `The browser was asked to download ${counted(saved.size, "row")} as ${name}.` : "There is no finished row to save."];
    if (!saved.size && state.filed.size) words.push("Your last file has work that you have since taken back.");
    const [partial, lacking] = [true, false].map((isSaved) => edits.filter((edit) => isUnfinished(edit) && saved.has(edit) === isSaved));
    if (partial.length) words.push(`It lacks the unfinished items of ${idsOf(partial)}.`);
    if (lacking.length) words.push(`Unfinished, and left out: ${idsOf(lacking)}.`);
    state.message = words.join(" ");
    if (!saved.size) return;
    download(name, [...saved].map(savedLine));
    for (const row of rowsByKey.values()) {
      const edit = editOf(row);
      if (edit || state.filed.has(row.key)) keep(row, edit, saved.has(edit) ? { stamp: isUnfinished(edit) ? 0 : stampOf(edit) } : null);
    }
  },
  // All of a file is read, or none. Where it differs from the work here, the person decides.
  openFile(text) {
    const edits = [];
    for (const [index, line] of text.split("\n").entries()) {
      try {
        if (line.trim()) edits.push(parsedLine(line));
      } catch (error) {
        state.message = `Nothing was opened. Line ${index + 1}: ${error instanceof SyntaxError ? "it is not JSON in UTF-8" : error.message}`;
        return;
      }
    }
    state.opening = { edits, differing: edits.filter(differsFromMine) };
    if (!state.opening.differing.length) run("answer", "theirs");
  },
  answer(choice) {
    const { edits, differing } = state.opening;
    state.opening = null;
    if (choice === "cancel") return (state.message = "Nothing was opened.");
    const taken = edits.filter((edit) => choice === "theirs" || !differing.includes(edit));
    const before = taken.map(({ row }) => [row, editOf(row)]);
    for (const edit of taken) {
      // With the same record, what was accepted or checked here since then stays so.
      const mine = !differsFromMine(edit) && editOf(edit.row);
      const both = mine && { ...mine, isAccepted: mine.isAccepted || edit.isAccepted, checked: [...new Set([...edit.checked, ...mine.checked])] };
      keep(edit.row, both || edit, { stamp: stampOf(edit), isSure: true });
    }
    if (before.length) state.undoable.push({ edits: before, chosen: null });
    relist(state.row);
    choose(null);
    const broken = taken.filter(isUnfinished);
    state.message = `Opened ${counted(taken.length, "row")}.`;
    if (taken.length < edits.length) state.message += ` Your own work stays in ${idsOf(differing)}.`;
    if (broken.length) state.message += ` The schema refuses a value in ${idsOf(broken)}: see the status “unfinished”.`;
  },
});

actions("left", {
  // Gives whether another tab has changed the open record.
  follow(key) {
    const row = rowsByKey.get(key);
    const [line, before, wasShown] = [chosenLine(), row && editOf(row), state.standings.get(row)?.isShown];
    if (!row || !restore(row)) return false;
    if (wasShown !== state.standings.get(row).isShown) relist(state.row);
    if (!state.row) open(state.shown[0]);
    if ((before && stampOf(before)) === (editOf(row) && stampOf(editOf(row)))) return false;
    state.undoable = state.undoable.filter(({ edits }) => edits.every(([each]) => each.key !== key));
    if (key !== state.row?.key) return false;
    const same = line && followed(line, sheetOf(state.row));
    state.message = "Another tab has changed this row.";
    if (state.editor && (!same || !isLeaf(same.node))) {
      state.message += ` The value that you were typing has gone from it: “${state.editor.text}” was not set.`;
      state.editor = null;
    }
    if (state.editor) state.editor.isOfNewItem = false;
    Object.assign(state, { chosen: same?.pointer ?? null, offer: null });
    return true;
  },
});
