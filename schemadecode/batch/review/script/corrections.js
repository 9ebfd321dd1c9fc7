// What a person has accepted or changed. The browser keeps each row by itself, so an edit costs the same in any job.

const FORMAT = { format: "schemadecode-corrections", version: 1 };
const rowsByKey = new Map(rows.map((row) => [row.key, row]));
const edits = new Map(); // by a row's key: its record, the order that it was met in, and whether a file has it
const unsaved = new Set();
const unfinished = new Set();
const undoable = [];
let isKept = true; // whether the browser keeps the work

const storageKey = (key) => `schemadecode ${job} ${key}`;
const recordOf = (row) => edits.get(row.key)?.record ?? row.record;
const isChanged = (row) => edits.has(row.key) && (!row.record || toJson(recordOf(row)) !== toJson(row.record));

function note(key, edit) {
  if (edit) edits.set(key, edit);
  else edits.delete(key);
  unsaved[edit && !edit.isSaved ? "add" : "delete"](key);
  unfinished[edit && (edit.record.absent || recordFaults(edit.record).length) ? "add" : "delete"](key);
}

function keep(key, edit) {
  note(key, edit);
  try {
    if (edit) localStorage.setItem(storageKey(key), JSON.stringify({ ...FORMAT, ...edit }));
    else localStorage.removeItem(storageKey(key));
  } catch {
    isKept = false;
  }
}

function restore(key) {
  try {
    note(key, JSON.parse(localStorage.getItem(storageKey(key))));
  } catch {
    isKept = false;
  }
}

// A row that has been met in a random order stays part of that sample.
function review(row, record, order) {
  const before = edits.get(row.key);
  undoable.push([row, before]);
  keep(row.key, { record, order: before?.order === "random" ? "random" : order });
}

function undo() {
  const [row, before] = undoable.pop() ?? [];
  if (row) keep(row.key, before && { ...before, isSaved: false });
  return row;
}

function savedLine(row) {
  const { record, order } = edits.get(row.key);
  const members = new Map([["id", row.numbered ? row.id : JSON.stringify(row.id)]]);
  if (row.text !== undefined) members.set("text", JSON.stringify(row.text));
  for (const [name, value] of row.fields ?? []) members.set(name, value);
  members.set("expected", toJson(record));
  members.set("correction", JSON.stringify({ ...FORMAT, job, row: row.key, order, changed: isChanged(row) }));
  return `${toJson({ members: [...members].map(([name, value]) => [name, { value }]) })}\n`;
}

function saveFile() {
  const finished = [...rowsByKey.values()].filter((row) => edits.has(row.key) && !unfinished.has(row.key));
  if (!finished.length) return "There is no finished row to save yet.";
  const link = element("a", "");
  link.href = URL.createObjectURL(new Blob(finished.map(savedLine), { type: "application/x-ndjson" }));
  link.download = `${title.replace(/\.jsonl$/, "")}.corrections.jsonl`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  for (const row of finished) keep(row.key, { ...edits.get(row.key), isSaved: true });
  return `Saved ${number(finished.length)} rows as ${link.download}.`;
}

function parsedLine(line) {
  const { correction } = JSON.parse(line);
  const record = new Map(fromJson(line).members).get("expected");
  if (correction?.format !== FORMAT.format || !record) throw new Error("this page did not save it");
  if (correction.version > FORMAT.version) throw new Error("a later version saved it");
  if (correction.job !== job) throw new Error("it was made for another job");
  if (!rowsByKey.has(correction.row)) throw new Error("its document is not in this page");
  const [fault] = recordFaults(record);
  if (fault) throw new Error(`${fault.pointer} breaks the schema. ${fault.message}`);
  return [rowsByKey.get(correction.row), record, correction.order];
}

// All of a file is taken, or none. It never replaces work that no file has.
function openFile(text) {
  const found = [];
  for (const [index, line] of text.split("\n").entries()) {
    try {
      if (line.trim()) found.push(parsedLine(line));
    } catch (error) {
      return `Nothing was opened. Line ${index + 1}: ${error.message}`;
    }
  }
  let differing = 0;
  for (const [row, record, order] of found) {
    const mine = recordOf(row);
    const isSame = mine && toJson(mine) === toJson(record);
    if (!isSame && unsaved.has(row.key)) differing++;
    else {
      if (!isSame) undoable.push([row, edits.get(row.key)]);
      keep(row.key, { record: isSame ? mine : record, order, isSaved: true });
    }
  }
  const kept = differing ? ` For ${number(differing)} more, your unsaved work differs, and stays.` : "";
  return `Opened ${number(found.length - differing)} rows.${kept}`;
}

function progressText() {
  const parts = [`${number(edits.size)} reviewed`];
  parts.push(unsaved.size ? `${number(unsaved.size)} not yet saved to a file` : edits.size ? "all saved" : "");
  parts.push(unfinished.size ? `${number(unfinished.size)} unfinished` : "");
  parts.push(isKept ? "" : "this browser will not keep your work");
  return parts.filter(Boolean).join(" · ");
}
