// The open row's document, with its values marked.

const HUES = [45, 205, 140, 320, 20, 265, 175, 85, 350, 230];
const hues = new Map(); // by field
let selection = null; // the text last selected in the document, with its span

const markedLines = () => openLines.filter((line) => line.node.span && isInField(line.field, byId("field").value));

function hueOf(field) {
  if (!hues.has(field)) hues.set(field, HUES[hues.size % HUES.length]);
  return hues.get(field);
}

function drawDocument(row) {
  const target = byId("document");
  target.classList.toggle("none", !row?.text);
  if (!row?.text) {
    target.textContent = row ? "This row's document is not in the page." : "No row passes these filters.";
    return;
  }
  const pieces = document.createDocumentFragment();
  for (const { text, ranges } of cut(row.text, rangesOf(row))) {
    const lines = ranges.flatMap((range) => range.line ?? []);
    const piece = lines.length ? markOf(text, lines) : element("span", "", text);
    piece.classList.toggle("found", lines.length < ranges.length);
    pieces.append(piece);
  }
  target.replaceChildren(pieces);
}

// Spans count code points, and a string here counts an emoji as two.
function rangesOf(row) {
  const offsets = [0];
  for (const character of row.text) offsets.push(offsets.at(-1) + character.length);
  const ranges = markedLines().map((line) => ({ line, start: offsets[line.node.span[0]], end: offsets[line.node.span[1]] }));
  const pattern = searchPattern("giu");
  const matches = pattern ? [...row.text.matchAll(pattern)].slice(0, 500) : [];
  return ranges.concat(matches.map((match) => ({ start: match.index, end: match.index + match[0].length })));
}

// Ranges may overlap, so the text is cut at every edge, and each piece has all the ranges that cover it.
function* cut(text, ranges) {
  const edges = [...new Set([0, text.length, ...ranges.flatMap((range) => [range.start, range.end])])];
  edges.sort((first, second) => first - second);
  const waiting = [...ranges].sort((first, second) => second.start - first.start);
  let covering = [];
  for (let index = 1; index < edges.length; index++) {
    const start = edges[index - 1];
    covering = covering.filter((range) => range.end > start);
    while (waiting.at(-1)?.start === start) covering.push(waiting.pop());
    yield { text: text.slice(start, edges[index]), ranges: covering };
  }
}

function markOf(text, lines) {
  // The shortest span gives the colour, so that one inside another shows.
  const length = ({ node }) => node.span[1] - node.span[0];
  lines.sort((first, second) => length(first) - length(second));
  const pointers = lines.map((line) => line.pointer);
  const mark = element("mark", lines.length > 1 ? "overlap" : "", text);
  mark.style.setProperty("--hue", hueOf(lines[0].field));
  mark.title = pointers.join("\n");
  mark.dataset.pointers = JSON.stringify(pointers);
  mark.onclick = () => getSelection().isCollapsed && choose(pointers[(pointers.indexOf(active) + 1) % pointers.length]);
  return mark;
}

// It is remembered, since a click on a value clears it.
function noteSelection() {
  const range = getSelection().rangeCount ? getSelection().getRangeAt(0) : null;
  if (!range || !byId("document").contains(range.commonAncestorContainer) || !range.toString().trim()) return;
  const before = new Range();
  before.setStart(byId("document"), 0);
  before.setEnd(range.startContainer, range.startOffset);
  const text = range.toString().trim();
  const start = [...before.toString()].length + range.toString().indexOf(text);
  selection = { text, span: [start, start + [...text].length] };
}
