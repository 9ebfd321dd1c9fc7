// The keys, and the page's first drawing.

function save() {
  const message = saveFile();
  redraw(active);
  say(message);
}

const KEYS = {
  ArrowDown: () => openRow(position + 1),
  ArrowUp: () => openRow(position - 1),
  ArrowRight: () => stepAmong(markedLines(), 1),
  ArrowLeft: () => stepAmong(markedLines(), -1),
  ".": () => stepAmong(openLines, 1),
  ",": () => stepAmong(openLines, -1),
  Home: () => openRow(0),
  End: () => openRow(shown.length - 1),
  Escape: clearFilters,
  "/": () => byId("search").select(),
};
Object.assign(KEYS, { j: KEYS.ArrowDown, k: KEYS.ArrowUp, l: KEYS.ArrowRight, h: KEYS.ArrowLeft });
if (job) {
  Object.assign(KEYS, { a: accept, e: () => edit(), s: useSelection, n: setNull, "+": addItem, "-": removeItem, u: undoLast, w: save });
  for (let digit = 1; digit <= 9; digit++) KEYS[digit] = () => takeAlternative(digit - 1);
  KEYS.Enter = KEYS.e;
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const { target, key } = event;
  if (target.matches(".editor :is(input, select, textarea)") || (key === "Enter" && target.matches("button, summary, select"))) return;
  const isTyping = target === byId("search");
  if (isTyping && ["Enter", "Escape", "ArrowDown"].includes(key)) byId("list").focus();
  if ((isTyping && key !== "Escape") || !Object.hasOwn(KEYS, key)) return;
  event.preventDefault(); // or an arrow would change the menu that still has the focus
  KEYS[key]();
}

function startCorrections() {
  for (const key of rowsByKey.keys()) restore(key);
  byId("accept").onclick = accept;
  byId("undo").onclick = undoLast;
  byId("save").onclick = save;
  byId("open").onclick = () => byId("file").click();
  byId("file").onchange = async ({ target }) => {
    const message = openFile(await target.files[0].text());
    target.value = "";
    applyFilters(shown[position], false);
    say(message);
  };
  document.onselectionchange = noteSelection;
  window.onbeforeunload = (event) => !isKept && unsaved.size ? event.preventDefault() : undefined;
  // Another tab may have the same page open.
  window.onstorage = ({ key }) => {
    if (key?.startsWith(storageKey(""))) restore(key.slice(storageKey("").length));
    byId("progress").textContent = progressText();
  };
  window.onpopstate = () => applyFilters(readAddress(), false);
}

function start() {
  document.title = `Review of ${title}`;
  byId("title").textContent = title;
  for (const each of document.querySelectorAll(".correcting")) each.hidden = !job;
  if (job) startCorrections();
  const lines = rows.flatMap(modelLines);
  for (const line of lines) if (line.node.span) hueOf(line.field);
  // A list stands for its plain items.
  const fields = [...lines.filter((line) => line.field || !line.node.members).map((line) => line.field), ...rows.flatMap(scoresOf).map(([field]) => field)];
  fillSelect("field", fields.map(named).filter((field) => !/.\/\*$/.test(field)));
  fillSelect("flag", rows.flatMap((row) => row.flags));
  fillSelect("status", [...rows.map((row) => row.status), ...(job ? ["reviewed", "not reviewed"] : [])]);
  fillSelect("verdict", VERDICTS);
  byId("doubt").hidden = !lines.some(({ node }) => "confidence" in node);
  drawScores();
  const counts = new Map();
  for (const word of rows.flatMap((row) => [row.status, ...verdictOf(row)])) counts.set(word, (counts.get(word) ?? 0) + 1);
  const totals = [...counts].map(([word, count]) => `${number(count)} ${word}`);
  if (rows.length < total) totals.push(`${number(total - rows.length)} more rows are not in this page`);
  byId("totals").textContent = totals.join(" · ");

  byId("search").oninput = () => applyFilters(shown[position], false);
  // A new order begins at its top.
  for (const id of CONTROLS.slice(1)) byId(id).onchange = () => applyFilters(id === "order" ? null : shown[position]);
  byId("clear").onclick = clearFilters;
  byId("list").onscroll = drawList;
  new ResizeObserver(drawList).observe(byId("list"));
  document.onkeydown = onKey;
  applyFilters(readAddress(), false);
}

start();
