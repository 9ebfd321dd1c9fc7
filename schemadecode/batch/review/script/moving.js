// The actions that change what is shown.

const LEAST_TABLE = 10; // items
const PAGE_OF_CELLS = 10;
const isTable = (line) => line.node.items?.length >= LEAST_TABLE;
const cellsOf = (line) => (line.node.members && line.children.length ? line.children.flatMap(cellsOf) : [line]);

// Each column is the end of its cells' pointers. The first is the item itself.
const columnsOf = once((list) => {
  const ends = [...new Set(list.children.flatMap((item) => cellsOf(item).map((cell) => cell.pointer.slice(item.pointer.length))))];
  return ["", ...ends.filter((end) => end && !ends.some((other) => other.startsWith(`${end}/`)))];
});

// An object that is null stands for its members.
const cellAt = (item, column) => stepsOf(column).reduce((line, key) => line.children.find((child) => child.path.at(-1) === key) ?? line, item);

const collator = new Intl.Collator(undefined, { numeric: true });
const orderOf = once((list) =>
  lately((sort) => {
    const keyOf = ({ node }) => (isEmpty(node) ? null : (node.items?.length ?? (/^"?-?\d+(\.\d+)?"?$/.test(node.value) ? Number(textOf(node)) : textOf(node))));
    const keyed = list.children.map((item, index) => [sort?.column || (sort && isLeaf(item.node)) ? keyOf(cellAt(item, sort.column)) : index, item]);
    const compare = (first, second) => (typeof first === "number" && typeof second === "number" ? first - second : collator.compare(first, second));
    keyed.sort(([first], [second]) => (first === null) - (second === null) || (sort?.by ?? 1) * compare(first, second));
    return { items: keyed.map(([, item]) => item), places: new Map(keyed.map(([, item], index) => [item, index])) };
  }),
);
const sortedOf = (list) => orderOf(list)(state.sorts.get(list.field));

// The innermost table that has a line, with the item and the column.
function cellOf(line, list = null) {
  for (let item = line; item?.parent; item = item.parent) {
    if (list ? item.parent !== list : !isTable(item.parent)) continue;
    const end = line.pointer.slice(item.pointer.length);
    return { list: item.parent, item, column: Math.max(columnsOf(item.parent).findLastIndex((each) => isWithin(end, each)), 0) };
  }
}

// A box is a page, and its left, top, right and bottom as fractions. Words that stand together share one.
function boxesAt(row, [start, end]) {
  const words = row.words ?? [];
  const boxes = [];
  for (const [, , page, ...sides] of words.slice(firstThat(words, ([, to]) => to > start), firstThat(words, ([from]) => from >= end))) {
    const [box, last] = [[page, ...sides.map((side) => side / 10_000)], boxes.at(-1)];
    const area = ([, left, top, right, bottom]) => (right - left) * (bottom - top);
    const both = last && [page, ...[Math.min, Math.min, Math.max, Math.max].map((pick, at) => pick(last[at + 1], box[at + 1]))];
    if (last?.[0] === page && area(both) <= 1.5 * (area(last) + area(box))) boxes[boxes.length - 1] = both;
    else boxes.push(box);
  }
  return boxes;
}
const boxesOf = (row, node) => node.boxes ?? (node.span ? boxesAt(row, node.span) : []);
const spannedLine = (line) => line && (line.node.span || line.node.items ? line : leavesOf(line).findLast(({ node }) => node.span));

function choose(pointer, from) {
  Object.assign(state, { chosen: pointer, offer: null, sight: { from } });
  const line = spannedLine(chosenLine());
  const pages = line ? boxesOf(state.row, line.node).map(([page]) => page) : [];
  if (from !== "page" && !pages.includes(state.page) && !state.picked) state.page = pages[0] ?? line?.node.page ?? state.page;
}

function open(row, pointer) {
  const left = state.row;
  if (row !== left) {
    Object.assign(state, { row, page: 1, picked: null });
    for (const name of state.scrolls.keys()) if (name !== "rows") state.scrolls.delete(name);
    if (editOf(left) && isUnfinished(editOf(left))) state.message = `Row ${left.id} is unfinished.`;
  }
  if (row !== left && left && !state.standings.get(left).isShown && state.shown[state.position] === left) state.shown = state.shown.toSpliced(state.position, 1);
  const near = [0, 1, -1].map((by) => state.position + by).find((at) => state.shown[at] === row);
  state.position = near ?? state.shown.indexOf(row);
  if (state.position < 0) relist(row);
  choose(pointer ?? (row && lineOfInterest(sheetOf(row).lines, state.filters)?.pointer) ?? null);
}

function filter(changes, wanted = state) {
  Object.assign(state, { filters: { ...state.filters, ...changes }, standings: new Map(), counts: new Map() });
  rows.forEach(recount);
  relist();
  const stays = state.standings.get(wanted.row)?.isShown;
  // A filter that is set says which value matters. One that is cleared keeps the place.
  const keepsValue = stays && Object.entries(changes).every(([name, value]) => name === "search" || !value);
  open(stays ? wanted.row : state.shown[0], keepsValue ? wanted.chosen : null);
}

function stepAmong(lines, by) {
  const own = chosenLine()?.index ?? (by > 0 ? -1 : Infinity);
  const next = by > 0 ? firstThat(lines, (line) => line.index > own) : firstThat(lines, (line) => line.index >= own) - 1;
  if (lines.length) choose(lines.at(next % lines.length).pointer);
}

const within = (index, items) => items[Math.max(0, Math.min(index, items.length - 1))];

actions("taken", {
  choose: (pointer, from) => choose(pointer, from),
  openRow(row) {
    state.beforeSearch = null;
    if (row !== state.row) open(row);
  },
  moveRow: (by) => run("openRow", within(state.position + by, state.shown)),
  moveValue: (by) => state.row && stepAmong(sheetOf(state.row).lines, by),
  moveMark: (by) => state.row && stepAmong(markedLines(sheetOf(state.row), state.filters.field), by),
  // Among a table's cells, and elsewhere among rows and marks.
  move(down, across = 0) {
    const cell = cellOf(chosenLine());
    if (!cell) return across ? run("moveMark", across) : run("moveRow", down);
    const { items, places } = sortedOf(cell.list);
    choose(cellAt(within(places.get(cell.item) + down, items), within(cell.column + across, columnsOf(cell.list))).pointer);
  },
  // Upwards, downwards, and then as in the record.
  sort(field, column) {
    const cell = cellOf(chosenLine());
    if (field === undefined && !cell) return;
    [field, column] = field === undefined ? [cell.list.field, columnsOf(cell.list)[cell.column]] : [field, column];
    const by = state.sorts.get(field)?.column === column ? state.sorts.get(field).by - 2 : 1;
    state.sorts.set(field, by < -1 ? undefined : { column, by });
    state.sight = { from: "document" };
  },
  filter(name, value) {
    // A new order begins at its top.
    filter({ [name]: value }, name === "order" ? {} : state);
    state.beforeSearch = null;
  },
  search(search) {
    const place = state.beforeSearch ?? { row: state.row, chosen: state.chosen };
    filter({ search }, place);
    state.beforeSearch = search ? place : null;
  },
  endSearch: () => state.row && (state.beforeSearch = null),
  clear() {
    if (!isFiltered(state.filters)) return choose(null);
    filter(NO_FILTERS, state.row && state.chosen !== null ? state : (state.beforeSearch ?? state));
    state.beforeSearch = null;
  },
  goTo(filters, key, chosen) {
    const row = rowsByKey.get(key);
    filter(filters, { row });
    if (row) open(row, sheetOf(row).byPointer.has(chosen) ? chosen : null);
  },
  showPassage(span) {
    choose(null);
    Object.assign(state, { sight: { span }, page: boxesAt(state.row, span)[0]?.[0] ?? state.page });
  },
});

actions("left", {
  scrolled: (name, top, height) => state.scrolls.set(name, { top, height }),
  turnTo: (page) => (state.page = Math.max(1, Math.min(page, state.row?.pages?.length ?? 1))),
  turn: (by) => run("turnTo", state.page + by),
  zoom: () => Object.assign(state, { zoom: (state.zoom % 3) + 1, sight: { from: "record" } }),
  showSides: (sides) => Object.assign(state, { sides, sight: { from: "record" } }),
  pick: (words) => (state.picked = words?.length ? words : null),
  // A double click's first half has chosen a value that was not meant.
  chooseAgain: (pointer) => (state.chosen = pointer),
});
