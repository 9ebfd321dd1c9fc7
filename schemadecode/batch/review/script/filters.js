// Which rows pass the filters, and in what order. Flags, verdicts and confidence are those of the model's record.

const MENUS = ["status", "flag", "verdict", "doubt"];
const NO_FILTERS = { search: "", field: "", status: "", flag: "", verdict: "", doubt: "" };
const VERDICTS = ["right", "wrong", "missed"];
const DOUBTS = ["0.5", "0.8", "0.95"];

// The root's pointer is empty, and so is the choice of no field.
const named = (field) => field || "(whole value)";
const isInField = (field, chosen) => !chosen || named(field) === chosen || field.startsWith(`${chosen}/`);
const isFiltered = (filters) => Object.keys(NO_FILTERS).some((name) => filters[name]);
const linesIn = (row, field) => modelLines(row).filter((line) => isInField(line.field, field));

// A field and a verdict for each value that `score` counts. A list's item counts under its list.
const scoresOf = once((row) => [
  ...modelLines(row)
    .filter(({ node }) => "right" in node)
    .map(({ field, node, path }) => [typeof path.at(-1) === "number" ? field.slice(0, -2) : field, node.right ? "right" : "wrong"]),
  ...(row.missed ?? []).map(([field]) => [field, "missed"]),
]);

function verdictsOf(row, field) {
  if (field.includes("/*/")) {
    const given = linesIn(row, field).flatMap(({ node }) => ("inner" in node ? [node.inner ? "right" : "wrong"] : []));
    return [...given, ...(row.lacking?.some((own) => isInField(own, field)) ? ["missed"] : [])];
  }
  const verdicts = scoresOf(row).filter(([own]) => isInField(own, field)).map(([, verdict]) => verdict);
  return field || !("right" in row) ? verdicts : [row.right ? "right" : "wrong", ...verdicts.filter((each) => each === "missed")];
}

// Those of the whole row count for every field.
function flagsOf(row, field) {
  if (!field) return row.flags;
  const flagged = (lines) => lines.flatMap(({ node }) => node.flags ?? []);
  const placed = new Set(flagged(modelLines(row)));
  return [...new Set([...flagged(linesIn(row, field)), ...row.flags.filter((flag) => !placed.has(flag))])];
}

const sureness = (node) => node.confidence ?? (node.flags ? 0.5 : 1);
const doubtOf = (row, field) => (row.record ? linesIn(row, field).reduce((least, { node }) => Math.min(least, sureness(node)), 1) : 0);

// Without case, accents or typography, and of the same length.
const ALIKE = { "’": "'", "‘": "'", "“": '"', "”": '"', "–": "-", "—": "-", "‑": "-", ø: "o", ł: "l", đ: "d", ı: "i" };
const folded = (text) =>
  text.replace(/[^\0-@[-\x7f]/g, (unit) => {
    const [base, ...marks] = unit.toLowerCase().normalize("NFD");
    return ALIKE[base] ?? (marks.every((mark) => /\p{M}/u.test(mark)) ? base : unit);
  });

// For folded text. It finds words across a line break.
const searchPattern = lately((search) => {
  const words = folded(search.normalize("NFC")).split(/\s+/).filter(Boolean);
  const letters = (word) => [...word].map((letter) => `${letter.replace(/[\\^$.*+?()[\]{}|]/, "\\$&")}\\p{M}*`).join("");
  return words.length ? new RegExp(words.map(letters).join("\\s+"), "gu") : null;
});

const foldedText = once((row) => folded(row.text ?? ""));
const searchedValues = once((own) => {
  const row = own.row ?? own;
  const nodes = [...(own.row ? linesOf(own.record) : modelLines(row)).map(({ node }) => node), ...(row.kept ?? []).map(([, value]) => ({ value }))];
  return folded([row.id, row.error, ...nodes.filter((node) => !isEmpty(node)).map(textOf)].join("\0"));
});

const isUnfinished = once((edit) => faultsOf(edit.row, edit.record).length > 0);
const reviewOf = (edit) => (!edit ? [] : [isUnfinished(edit) ? "unfinished" : !isAsFirst(edit.row, edit.record) ? "corrected" : edit.isAccepted ? "accepted" : "checked"]);

// Whether a row is shown, and the menus' options that would show it with the other filters as they are.
function standing(row, edit, filters) {
  const { field, search, order } = filters;
  const pattern = searchPattern(search);
  if (pattern && [foldedText(row), searchedValues(edit ?? row)].every((text) => text.search(pattern) < 0)) return { options: [] };
  const reviewed = !job ? [] : !edit ? ["not reviewed"] : isUnfinished(edit) ? ["reviewed", "unfinished"] : ["reviewed"];
  const doubt = doubtOf(row, field);
  const own = { status: [row.status, ...reviewed], flag: flagsOf(row, field), verdict: verdictsOf(row, field), doubt: DOUBTS.filter((each) => doubt < each) };
  // A field by itself asks for the rows that have it. A null may be the very value that is wrong or unsure.
  const hasField = !field || order === "doubt" || linesIn(row, field).some(({ node }) => !isEmpty(node));
  const passes = (chosen) => MENUS.every((menu) => !chosen[menu] || own[menu].includes(chosen[menu])) && (hasField || MENUS.slice(1).some((menu) => chosen[menu]));
  const options = MENUS.flatMap((menu) => [...new Set(own[menu])].filter((value) => passes({ ...filters, [menu]: value })).map((value) => `${menu} ${value}`));
  return { isShown: passes(filters), options };
}

// A row's key is a hash of its document, so the random order is the same at each visit, and owes nothing to the model.
function inOrder(found, { order, field }) {
  const rank = { doubt: (row) => doubtOf(row, field), random: (row) => hashOf(`${job}${row.key}`) }[order];
  return rank ? found.map((row) => [rank(row), row]).sort((first, second) => first[0] - second[0]).map(([, row]) => row) : found;
}

// The value for which the filters show a row, if they are about one.
function lineOfInterest(lines, { field, flag, verdict, doubt, order }) {
  if (!(field || flag || doubt || order === "doubt")) return null;
  const own = lines.filter((line) => isInField(line.field, field) && (!flag || line.node.flags?.includes(flag)));
  const judged = verdict ? own.filter(({ node }) => (node.inner ?? node.right) === (verdict === "right")) : [];
  const found = judged.length ? judged : own;
  if (!doubt && order !== "doubt") return found[0];
  return found.reduce((least, line) => (sureness(line.node) < sureness(least.node) ? line : least), found[0]);
}

const FIELDS = new Set();
for (const row of rows) {
  for (const line of modelLines(row)) if (line.field || !line.node.members) FIELDS.add(named(line.field));
  for (const [field] of scoresOf(row)) FIELDS.add(named(field));
}
const OPTIONS = {
  field: [...FIELDS].filter((field) => !/.\/\*$/.test(field)), // a list stands for its plain items
  status: [...new Set(rows.map((row) => row.status)), ...(job ? ["reviewed", "not reviewed", "unfinished"] : [])],
  flag: [...new Set(rows.flatMap((row) => row.flags))],
  verdict: rows.some((row) => "right" in row) ? VERDICTS : [],
  doubt: rows.some((row) => modelLines(row).some(({ node }) => "confidence" in node)) ? DOUBTS : [],
  order: ["doubt", "random"],
};
