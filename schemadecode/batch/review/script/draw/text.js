// The document's text, with its values marked. It is drawn in blocks, of which a move changes two at most.

const BLOCK = 300; // characters, and then to the end of the line
const GROUP = 10; // blocks
const [NEAR, MOST_EXACT] = [1, 6]; // groups
const MOST_FOUND = 500;

const blocksOf = lately((sheet, field, pattern) => {
  const { row } = sheet;
  const found = pattern ? [...foldedText(row).matchAll(pattern)].slice(0, MOST_FOUND) : [];
  const ranges = [
    ...markedLines(sheet, field).map((line) => ({ line, span: line.node.span })),
    ...openPassages(row).map(({ span }) => ({ kind: "missed", span })),
    ...found.map(({ 0: text, index }) => ({ kind: "found", span: [index, index + text.length] })),
  ];
  const blocks = [];
  for (let start = 0; start < row.text.length; start = blocks.at(-1).end) {
    blocks.push({ start, end: row.text.indexOf("\n", start + BLOCK) + 1 || row.text.length, ranges: [] });
  }
  for (const range of ranges) for (const block of blocksAt(blocks, range.span)) block.ranges.push(range);
  return blocks.map((block) => ({ ...block, plain: unchanging(drawBlock(row, block)) }));
});

const drawGroup = (drawn, isFar) => unchanging(preact.h("div", { class: isFar ? "far" : "" }, drawn));
const groupsOf = once((blocks) =>
  [...Map.groupBy(blocks, (_, index) => Math.floor(index / GROUP)).values()].map((own) => {
    const [near, far] = [false, true].map((isFar) => drawGroup(own.map((block) => block.plain), isFar));
    return { own, near, far };
  }),
);

const blocksAt = (blocks, [start, end]) => blocks.slice(firstThat(blocks, (block) => block.end > start), firstThat(blocks, (block) => block.start >= end));

// Ranges may overlap, so the text is cut at every edge, and each piece has all the ranges that cover it.
function drawBlock(row, { start, end, ranges }, chosen) {
  const edges = [...new Set([start, end, ...ranges.flatMap(({ span }) => span).filter((at) => start < at && at < end)])].sort((first, second) => first - second);
  const waiting = ranges.toSorted((first, second) => second.span[0] - first.span[0]);
  let covering = [];
  const pieces = edges.slice(1).map((to, index) => {
    const from = edges[index];
    while (waiting.at(-1)?.span[0] <= from) covering.push(waiting.pop());
    covering = covering.filter(({ span }) => span[1] > from);
    return drawPiece(row.text.slice(from, to), from, covering, chosen);
  });
  return html`<div>${pieces}</div>`;
}

function drawPiece(text, start, ranges, chosen) {
  if (!ranges.length) return text;
  // The shortest span gives the colour, so that one inside another shows.
  const length = ({ node }) => node.span[1] - node.span[0];
  const lines = ranges.flatMap(({ line }) => line ?? []).sort((first, second) => length(first) - length(second));
  const kinds = Object.fromEntries(ranges.flatMap(({ kind }) => (kind ? [[kind, true]] : [])));
  if (!lines.length) return html`<span class=${classes(kinds)} data-start=${start}>${text}</span>`;
  const style = classes({ ...kinds, overlap: lines.length > 1, active: lines.includes(chosen) });
  const onClick = (event) => getSelection().isCollapsed && chooseAmong(lines, event, "text");
  return html`<mark class=${style} style=${hueOf(lines[0])} title=${lines.map((line) => line.pointer).join("\n")} data-start=${start} onClick=${onClick}>${text}</mark>`;
}

function drawText({ row, filters, sight }) {
  if (!row?.text) return html`<div id="document" class="none">${row ? "This row has no text in the page." : "No row passes these filters."}</div>`;
  const blocks = blocksOf(sheetOf(row), filters.field, searchPattern(filters.search));
  const chosen = spannedLine(chosenLine());
  const touched = chosen?.node.span ? blocksAt(blocks, chosen.node.span) : [];
  // Far groups are not laid out, and their heights are guesses. Those around what comes into view must be exact.
  const [start] = sight?.span ?? chosen?.node.span ?? blocks.find((block) => block.ranges.some(({ kind }) => kind === "found"))?.ranges[0].span ?? [0];
  const groups = groupsOf(blocks);
  const middle = firstThat(groups, ({ own }) => own.at(-1).end > start);
  function drawOwn({ own, near, far }, index) {
    if (own.some((block) => touched.includes(block))) return drawGroup(own.map((block) => (touched.includes(block) ? unchanging(drawBlock(row, block, chosen)) : block.plain)));
    return groups.length > MOST_EXACT && Math.abs(index - middle) > NEAR ? far : near;
  }
  function onMouseDown(event) {
    onDocumentPress(event);
    if (state.picked) act("pick", null);
  }
  return html`<div id="document" dir="auto" onMouseDown=${onMouseDown}>${groups.map(drawOwn)}</div>`;
}

// The part of the document's text that is selected just now.
function selectedText() {
  const [pane, range] = [byId("document"), getSelection().rangeCount && getSelection().getRangeAt(0)];
  if (!range || !state.row?.text || !pane || !range.intersectsNode(pane)) return null;
  function offsetOf(node, offset) {
    const before = new Range();
    before.selectNodeContents(pane);
    const side = before.comparePoint(node, offset);
    if (side === 0) before.setEnd(node, offset);
    return side < 0 ? 0 : before.toString().length;
  }
  const from = offsetOf(range.startContainer, range.startOffset);
  const whole = state.row.text.slice(from, offsetOf(range.endContainer, range.endOffset));
  const [text, start] = [whole.trim(), from + whole.length - whole.trimStart().length];
  return text ? { text, span: [start, start + text.length] } : null;
}
