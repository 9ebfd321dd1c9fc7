// Which rows are shown, and in what order. All of that is in the address, so that reload and Back keep the place.

const FILTERS = ["search", "field", "status", "flag", "verdict", "doubt"];
const CONTROLS = [...FILTERS, "order"];
const VERDICTS = ["right", "wrong", "missed"];

// The root's pointer is empty, and so is the choice of no field.
const named = (field) => field || "(whole value)";
const isInField = (field, chosen) => !chosen || named(field) === chosen || field.startsWith(`${chosen}/`);
const modelLines = (row) => (row.lines ??= row.record ? [...linesOf(row.record)] : []);
const isFiltered = () => FILTERS.some((id) => byId(id).value);

// A field and a verdict for each value that is counted. A list's item counts under its list.
function scoresOf(row) {
  const given = modelLines(row).filter(({ node }) => "right" in node);
  row.scores ??= [
    ...given.map(({ field, node, path }) => [typeof path.at(-1) === "number" ? field.slice(0, -2) : field, node.right ? "right" : "wrong"]),
    ...(row.missed ?? []).map(([field]) => [field, "missed"]),
  ];
  return row.scores;
}

// It finds words across a line break, and an accent in either of Unicode's forms.
function searchPattern(flags) {
  const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const either = (letter) => (letter === letter.normalize("NFD") ? escaped(letter) : `(?:${letter}|${letter.normalize("NFD")})`);
  const words = byId("search").value.normalize("NFC").split(/\s+/).filter(Boolean);
  return words.length ? new RegExp(words.map((word) => [...word].map(either).join("")).join("\\s+"), flags) : null;
}

function searchedText(row) {
  const record = recordOf(row);
  const nodes = [...(edits.has(row.key) ? linesOf(record) : modelLines(row))].map(({ node }) => node);
  const values = [...nodes, ...(row.kept ?? []).map(([, value]) => ({ value }))].filter((node) => !isEmpty(node));
  return [row.id, row.text, row.error, ...values.map(textOf)].join("\0");
}

function doubtOf(row, field) {
  const lines = modelLines(row).filter((line) => isInField(line.field, field));
  return row.record ? lines.reduce((least, { node }) => Math.min(least, node.confidence ?? (node.flags ? 0.5 : 1)), 1) : 0;
}

// With a field chosen, these are that field's.
function flagsOf(row, field) {
  if (!field) return row.flags;
  const flagged = (lines) => lines.flatMap(({ node }) => node.flags ?? []);
  const placed = flagged(modelLines(row));
  return [...flagged(modelLines(row).filter((line) => isInField(line.field, field))), ...row.flags.filter((flag) => !placed.includes(flag))];
}

function verdictsOf(row, field) {
  const found = scoresOf(row).filter(([own]) => isInField(own, field) || field.startsWith(`${own}/`));
  const verdicts = found.map(([, verdict]) => verdict);
  if (field || !("right" in row)) return verdicts;
  return [row.right ? "right" : "wrong", ...verdicts.filter((each) => each === "missed")];
}

const statusesOf = (row) => [row.status, ...(job ? [edits.has(row.key) ? "reviewed" : "not reviewed"] : [])];

function passes(row, { field, status, flag, verdict, doubt, pattern }) {
  if (status && !statusesOf(row).includes(status)) return false;
  if (flag && !flagsOf(row, field).includes(flag)) return false;
  if (verdict && !verdictsOf(row, field).includes(verdict)) return false;
  if (doubt && doubtOf(row, field) >= Number(doubt)) return false;
  if (pattern && !pattern.test(searchedText(row))) return false;
  return !field || flag || verdict || doubt || modelLines(row).some((line) => isInField(line.field, field) && !isEmpty(line.node));
}

// A row's key is a hash of its document, so this order is the same at each visit, and owes nothing to the model.
const luckOf = (row) => [...`${job}${row.key}`].reduce((hash, letter) => Math.imul(hash ^ (hash >>> 15) ^ letter.codePointAt(0), 0x9e3779b1), 1);

function filteredRows() {
  const chosen = Object.fromEntries(CONTROLS.map((id) => [id, byId(id).value]));
  chosen.pattern = searchPattern("iu");
  const found = rows.filter((row) => passes(row, chosen));
  const rank = { doubt: (row) => doubtOf(row, chosen.field), random: luckOf }[chosen.order];
  const ranked = found.map((row) => [rank?.(row) ?? 0, row]).sort((first, second) => first[0] - second[0]);
  return ranked.map(([, row]) => row);
}

// Each option has the number of rows that it would show, for the chosen field.
function countOptions() {
  const field = byId("field").value;
  const menus = { status: statusesOf, flag: (row) => flagsOf(row, field), verdict: (row) => verdictsOf(row, field) };
  for (const [id, valuesOf] of Object.entries(menus)) {
    const counts = new Map();
    for (const value of rows.flatMap((row) => [...new Set(valuesOf(row))])) counts.set(value, (counts.get(value) ?? 0) + 1);
    for (const option of [...byId(id).options].slice(1)) option.text = `${option.value} (${number(counts.get(option.value) ?? 0)})`;
  }
}

function fillSelect(id, values) {
  for (const value of new Set(values)) byId(id).append(new Option(value.replace(/^\//, ""), value));
  byId(id).disabled = byId(id).options.length === 1;
}

function drawScores() {
  const counts = new Map();
  for (const [field, verdict] of rows.flatMap(scoresOf)) {
    if (!counts.has(field)) counts.set(field, [0, 0, 0]);
    counts.get(field)[VERDICTS.indexOf(verdict)]++;
  }
  const line = (cell, texts) => element("tr", "", ...texts.map((text) => element(cell, "", text)));
  const lines = [...counts].map(([field, own]) => line("td", [named(field), ...own.map(number)]));
  byId("scores").replaceChildren(line("th", ["Values", ...VERDICTS]), ...lines);
  byId("scored").hidden = byId("verdict").hidden = !rows.some((row) => "right" in row);
}

function writeAddress(row, isNewPlace) {
  const pairs = [...CONTROLS.map((id) => [id, byId(id).value]), ["row", row?.key]].filter(([, value]) => value);
  try {
    if (job) history[isNewPlace ? "pushState" : "replaceState"](null, "", `#${new URLSearchParams(pairs)}`);
  } catch {} // some browsers allow only so many in a second
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const id of CONTROLS) {
    byId(id).value = given.get(id) ?? "";
    if (byId(id).selectedIndex < 0) byId(id).value = "";
  }
  return rowsByKey.get(given.get("row"));
}
