// Joins the page to the browser: keys, the address, the focus and what is in view.

const KEYS = {
  ArrowDown: ["move", 1], ArrowUp: ["move", -1], ArrowRight: ["move", 0, 1], ArrowLeft: ["move", 0, -1],
  PageDown: ["move", PAGE_OF_CELLS], PageUp: ["move", -PAGE_OF_CELLS], End: ["move", Infinity], Home: ["move", -Infinity],
  j: ["moveRow", 1], k: ["moveRow", -1], l: ["moveMark", 1], h: ["moveMark", -1], ".": ["moveValue", 1], ",": ["moveValue", -1],
  "]": ["turn", 1], "[": ["turn", -1], z: ["zoom"], o: ["sort"], Escape: ["clear"],
};
const CORRECTING_KEYS = {
  a: ["accept"], e: ["edit"], Enter: ["edit"], n: ["setNull"], c: ["confirm"], r: ["reset"], R: ["resetRow"],
  "+": ["addItem"], "-": ["removeItem"], m: ["takePassage"], u: ["undo"], w: ["save"],
  ...Object.fromEntries([..."123456789"].map((digit, index) => [digit, ["takeAlternative", index]])),
};

function onKey(event) {
  const { target, key } = event;
  // AltGr, which some keyboards need for a bracket, comes as both.
  if (event.metaKey || event.ctrlKey !== event.altKey || event.isComposing || state.opening) return;
  if (target.matches("input, select, textarea")) {
    const isSearch = target.id === "search";
    if (target.id === "editor" || !(key === "Escape" || (isSearch && ["Enter", "ArrowDown"].includes(key)))) return;
    byId("list").focus({ preventScroll: true });
    target.blur();
    if (isSearch) act(...(key === "Escape" ? ["search", ""] : ["endSearch"]));
  } else if (key === "Enter" && target.matches("button, summary")) return;
  else if (key === "/") byId("search").select();
  else if (key === "Escape" && (state.editor || state.offer)) act("cancel");
  else if (Object.hasOwn(KEYS, key)) act(...KEYS[key]);
  else if (!job || !(key === "s" || Object.hasOwn(CORRECTING_KEYS, key))) return;
  else if (key === "s") useSelection();
  else if (!event.repeat || key === "u") act(...CORRECTING_KEYS[key]); // a key that is held must not accept rows unseen
  event.preventDefault();
}

// The address has the filters and the place, so that a reload and Back keep them.
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const known = (name) => (name === "search" || OPTIONS[name].includes(given.get(name)) ? (given.get(name) ?? "") : "");
  act("goTo", Object.fromEntries(Object.keys(state.filters).map((name) => [name, known(name)])), given.get("row"));
}

const writeAddress = (isNewPlace) => {
  const hash = `#${new URLSearchParams([...Object.entries(state.filters), ["row", state.row?.key]].filter(([, value]) => value))}`;
  try {
    if (job && hash !== location.hash) history[isNewPlace ? "pushState" : "replaceState"](null, "", hash);
  } catch {} // some browsers allow only so many in a second
};

function scrollToLine(pane, index, height, above = 0) {
  pane.scrollTop = Math.min(index * height, Math.max(pane.scrollTop, (index + 1) * height + above - pane.clientHeight));
  noteScroll(pane);
}

// The side that was clicked stays as it is, or a second click would hit something else.
function bringIntoView({ from, span }) {
  const line = chosenLine();
  scrollToLine(byId("list"), state.position, ITEM_HEIGHT);
  for (const pane of document.querySelectorAll(".table")) {
    const cell = cellOf(line, sheetOf(state.row).byPointer.get(pane.dataset.scrolls));
    if (cell && from !== "record") scrollToLine(pane, sortedOf(cell.list).places.get(cell.item), CELL_HEIGHT, CELL_HEIGHT);
    if (from !== "record") reveal(pane.querySelector(".active"), pane);
  }
  if (from !== "record") reveal([...document.querySelectorAll("#record .active")].at(-1), byId("values"));
  if (from !== "page" && from !== "document") revealInPicture();
  const mark = span ? `[data-start="${span[0]}"]` : line ? "mark.active" : ".found";
  if (from !== "text" && from !== "document") reveal(byId("document")?.querySelector(mark));
  // On a phone the page itself scrolls.
  const { top } = byId("desk").getBoundingClientRect();
  if ((line || span) && !document.activeElement.closest("header") && byId("desk").offsetHeight >= innerHeight - 1) scrollBy(0, top);
}

const drawn = {};
afterAction = (name) => {
  preact.render(drawPage(state), byId("page"));
  const before = { ...drawn };
  Object.assign(drawn, { sight: state.sight, editor: state.editor, row: state.row });
  if (state.opening && !byId("question").open) byId("question").showModal();
  if (state.row !== before.row && !document.activeElement.matches("input")) getSelection().removeAllRanges();
  if (state.editor && (state.editor !== before.editor || (state.refusal && state.sight !== before.sight))) byId("editor").focus({ preventScroll: true });
  if (state.editor && state.editor !== before.editor) byId("editor").select?.();
  if (state.sight === before.sight) return;
  bringIntoView(state.sight);
  writeAddress(name === "filter" || name === "clear");
};

function onLeaving(event) {
  const isSet = !state.editor || (act("set"), !state.editor);
  if (!isSet || (!state.isKept && state.tallies.unsaved.size + state.tallies.unsure.size)) event.preventDefault();
}

document.title = `Review of ${title}`;
document.addEventListener("keydown", onKey);
document.addEventListener("mousedown", (event) => event.detail < 2 && Object.assign(pressed, { button: null, pointer: null }), true);
addEventListener("resize", () => document.querySelectorAll("[data-scrolls]").forEach(noteScroll));
if (job) {
  for (const row of rowsByKey.values()) restore(row);
  document.addEventListener("dblclick", () => pressed.pointer !== null && act("edit", pressed.pointer));
  addEventListener("storage", ({ key }) => key?.startsWith(storageKey("")) && act("follow", key.slice(storageKey("").length)));
  addEventListener("beforeunload", onLeaving);
  addEventListener("pagehide", onLeaving);
  addEventListener("popstate", readAddress);
}
readAddress();
