// The one state. Only the named actions change it, through `act`, and the page is drawn from it alone.

const state = {
  edits: new Map(), // by a row's key
  filed: new Map(), // what the last file has of a row: its `stamp`, and whether the page `isSure`, having opened that file
  entries: new Map(), // each row's entry in the browser, as this tab last saw it
  tallies: { unsaved: new Set(), unsure: new Set(), unfinished: new Set() },
  isKept: true, // whether the browser keeps the work
  undoable: [],
  filters: { ...NO_FILTERS, order: "" },
  shown: rows,
  standings: new Map(), // by row
  counts: new Map(), // by a menu's option
  row: rows[0],
  position: 0, // of that row, in `shown`
  chosen: null, // a pointer
  beforeSearch: null, // the place to go back to
  sight: null, // a new one brings what is chosen into view, but for the side that it came `from`
  editor: null, // the `text` as typed, and as it was at `first`
  offer: null, // the `values` that a text may mean, with its `span`
  refusal: "",
  message: "",
  opening: null, // a file's edits, while the person is asked about them
  sorts: new Map(), // by a list's field
  scrolls: new Map(), // by a scrolling list: its `top` and its `height`
  sides: "both", // of a document with images: its "page", its "text" or both
  page: 1,
  zoom: 1,
  picked: null, // the words that are selected in the image
};

const editOf = (row) => row && state.edits.get(row.key);

// A record's lines, with one for each key that the schema or the label has and the record lacks.
const sheetOfRecord = once((own) => {
  const row = own.row ?? own;
  const record = own.record ?? (job ? blankAt([]) : null);
  const keys = new Map();
  function lacking({ node, path, pointer, field }) {
    const below = (row.missed ?? []).filter(([each]) => each.startsWith(`${pointer}/`)).map(([each]) => stepsOf(each)[path.length]);
    if (node.members && !keys.has(field)) keys.set(field, shapeAt(path, node).keys);
    return node.members ? [...keys.get(field), ...below] : below;
  }
  const all = record ? linesOf(record, lacking) : [];
  const faults = new Map(own.row ? faultsOf(row, record).map((fault) => [fault.pointer, fault.message]).reverse() : []);
  // The root needs a line only if there is something to say of it, or to do with it.
  const lines = record?.members && all.length > 1 && !record.flags && !faults.has("") ? all.slice(1) : all;
  return { row, record, root: all[0], lines, faults, byPointer: new Map(all.map((line) => [line.pointer, line])) };
});
const sheetOf = (row) => sheetOfRecord(editOf(row) ?? row);
const chosenLine = () => state.row && sheetOf(state.row).byPointer.get(state.chosen);
const markedLines = lately((sheet, field) => sheet.lines.filter((line) => line.node.span && isInField(line.field, field)));
const isOpen = (row, doubt) => !editOf(row)?.isAccepted && !editOf(row)?.checked.includes(doubt);
const openPassages = (row) => (row.passages ?? []).map(([pointer, ...span], index) => ({ pointer, span, doubt: `missed ${index}` })).filter(({ doubt }) => isOpen(row, doubt));

function recount(row) {
  const count = (options, by) => options.forEach((option) => state.counts.set(option, (state.counts.get(option) ?? 0) + by));
  const now = standing(row, editOf(row), state.filters);
  count(state.standings.get(row)?.options ?? [], -1);
  count(now.options, 1);
  state.standings.set(row, now);
}

// The open row stays in the list until it is left, even if it no longer passes.
function relist(staying) {
  state.shown = inOrder(rows.filter((row) => row === staying || state.standings.get(row).isShown), state.filters);
  state.position = Math.max(state.shown.indexOf(state.row), 0);
}

const twins = Map.groupBy(rows, (row) => row.key); // rows with one id and one text

function hold(row, edit, filed) {
  const { key } = row;
  for (const [map, value] of [[state.edits, edit], [state.filed, filed]]) value ? map.set(key, value) : map.delete(key);
  const isFiled = (edit ? stampOf(edit) : undefined) === filed?.stamp;
  const facts = { unsaved: !isFiled, unsure: filed && !filed.isSure, unfinished: edit && isUnfinished(edit) };
  for (const [name, holds] of Object.entries(facts)) state.tallies[name][holds ? "add" : "delete"](key);
  for (const each of state.standings.size ? twins.get(key) : []) recount(each);
}

function keep(row, edit, filed = state.filed.get(row.key)) {
  hold(row, edit, filed);
  const entry = toEntry(edit, filed);
  try {
    if (entry) localStorage.setItem(storageKey(row.key), entry);
    else localStorage.removeItem(storageKey(row.key));
    state.entries.set(row.key, entry);
  } catch {
    state.isKept = false;
  }
}

// Takes a row from the browser, where another tab may have changed it. Gives whether it had.
function restore(row) {
  try {
    const entry = localStorage.getItem(storageKey(row.key));
    if (entry === (state.entries.get(row.key) ?? null)) return false;
    state.entries.set(row.key, entry);
    hold(row, ...fromEntry(row, entry));
    return true;
  } catch {
    state.isKept = false;
  }
}

// Each group says what becomes of a value that is being typed: it is `taken` first, `dropped`, or `left` as it is.
const ACTIONS = new Map();
const actions = (typed, group) => Object.entries(group).forEach(([name, run]) => ACTIONS.set(name, { typed, run }));
const run = (name, ...given) => ACTIONS.get(name).run(...given);
let afterAction = () => {};

function act(name, ...given) {
  const { typed } = ACTIONS.get(name);
  if (typed !== "left") Object.assign(state, { message: "", refusal: "" });
  // The other tab's event may not have come yet, and an action must not work on what the person has not seen.
  const isStale = job && typed !== "left" && state.row && run("follow", state.row.key) && !state.editor;
  if (typed === "dropped" && state.editor) state.editor.text = state.editor.first;
  if (!isStale && (typed !== "taken" || !state.editor || run("set"))) run(name, ...given);
  afterAction(name);
}
