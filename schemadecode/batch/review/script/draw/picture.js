// One page's image, with the values' boxes on it. A word is its span, its page, and its box in ten-thousandths.

const LEAST_DRAG = 4; // pixels
const placed = ([, left, top, right, bottom]) => ({ left: `${left * 100}%`, top: `${top * 100}%`, width: `${(right - left) * 100}%`, height: `${(bottom - top) * 100}%` });
const wordsByPage = once((row) => Map.groupBy(row.words ?? [], ([, , page]) => page));
const sourceOf = lately((image) => `data:image/webp;base64,${image}`);

const boxesByPage = lately((sheet, field) => {
  const values = markedLines(sheet, field).flatMap((line) => boxesOf(sheet.row, line.node).map((box) => ({ line, box })));
  const missed = openPassages(sheet.row).flatMap(({ span }) => boxesAt(sheet.row, span).map((box) => ({ box })));
  return Map.groupBy([...missed, ...values], ({ box }) => box[0]);
});
const drawBoxes = once((boxes) => unchanging(html`<div>${boxes.map(({ line, box }) => html`<div class=${line ? "box" : "box missed"} style=${{ ...placed(box), ...(line && hueOf(line)) }} />`)}</div>`));

// Words that the text has side by side keep what stands between them. Others are joined by a space.
function selectionOf(row, words) {
  const gaps = words.slice(1).map(([start], at) => row.text.slice(words[at][1], start));
  const text = words.map(([start, end], at) => (at ? gaps[at - 1].replace(/[^]*[\S\n][^]*/, " ") : "") + row.text.slice(start, end)).join("");
  return { text, span: gaps.some((gap) => gap.trim()) ? undefined : [words[0][0], words.at(-1)[1]] };
}

function wordsBetween(from, to) {
  const [left, right, top, bottom] = [0, 1].flatMap((axis) => [Math.min(from[axis], to[axis]), Math.max(from[axis], to[axis])]);
  // A neighbour that is only grazed is not meant.
  const meets = (low, high, first, last) => Math.min(high, last) - Math.max(low, first) >= Math.min(0.3 * (last - first), 0.5 * (high - low));
  return (wordsByPage(state.row).get(state.page) ?? []).filter(([, , , ...box]) => meets(left, right, box[0], box[2]) && meets(top, bottom, box[1], box[3]));
}

function pointOf(event) {
  const { left, top, width, height } = event.currentTarget.getBoundingClientRect();
  return [((event.clientX - left) / width) * 10_000, ((event.clientY - top) / height) * 10_000];
}

// A drag makes its words the value. A finger's drag scrolls, so there a second tap selects up to its word.
let drag = null;
const PICTURE_EVENTS = {
  onPointerDown(event) {
    drag = event.button || !job ? null : { from: pointOf(event), x: event.clientX, y: event.clientY, isTouch: event.pointerType === "touch" };
    if (drag && !drag.isTouch) event.currentTarget.setPointerCapture(event.pointerId);
  },
  onPointerMove(event) {
    if (!drag || drag.isTouch || !event.buttons) return;
    drag.hasMoved ||= Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > LEAST_DRAG;
    if (drag.hasMoved) act("pick", wordsBetween(drag.from, pointOf(event)));
  },
  onMouseDown(event) {
    press(event);
    onDocumentPress(event);
    getSelection().removeAllRanges();
  },
  onClick(event) {
    if (drag?.hasMoved) return state.picked && act("useSelection", selectionOf(state.row, state.picked));
    const point = pointOf(event);
    const holds = ({ line, box: [, left, top, right, bottom] }) => line && [[left, right], [top, bottom]].every(([low, high], axis) => low - 0.002 <= point[axis] / 10_000 && point[axis] / 10_000 <= high + 0.002);
    const lines = (boxesByPage(sheetOf(state.row), state.filters.field).get(state.page) ?? []).filter(holds).map(({ line }) => line);
    const goesOn = state.picked && (event.shiftKey || drag?.isTouch) && event.detail < 2;
    const from = goesOn ? [0, 1].map((axis) => (state.picked[0][axis + 3] + state.picked[0][axis + 5]) / 2) : point;
    const choosesValue = lines.length && event.detail < 2 && !goesOn;
    act("pick", choosesValue || !job ? null : wordsBetween(from, point));
    if (choosesValue) chooseAmong(lines, event, "page");
  },
};

function drawPicture({ row, page, zoom, picked, filters }) {
  const image = row.pages[page - 1];
  if (!image) return html`<p class="none">This page's image was left out, as ${row.leftOut}.</p>`;
  const boxes = boxesByPage(sheetOf(row), filters.field).get(page);
  const chosen = spannedLine(chosenLine());
  const drawOwn = (kind, own, style) => own.filter(([each]) => each === page).map((box) => html`<div class="box ${kind}" style=${{ ...placed(box), ...style }} />`);
  return html`<div id="picture" style=${{ width: `${zoom * 100}%` }} ...${PICTURE_EVENTS}>
    <img src=${sourceOf(image)} alt="Page ${page}" draggable=${false} decoding="async" onLoad=${revealInPicture} />
    ${boxes && drawBoxes(boxes)}
    ${chosen && drawOwn("active", boxesOf(row, chosen.node), hueOf(chosen))}
    ${drawOwn("picked", (picked ?? []).flatMap((word) => boxesAt(row, word)))}
  </div>`;
}

function drawPager({ row, page, zoom, sides }) {
  const side = (name, label) => button(label, () => act("showSides", name), { "aria-pressed": sides === name });
  return html`<div class="pager">
    ${row.pages.length > 1 && [
      button("‹", () => act("turn", -1), { key: "[", "aria-label": "Previous page", disabled: page === 1 }),
      html`<span id="page-number">${page} / ${row.pages.length}</span>`,
      button("›", () => act("turn", 1), { key: "]", "aria-label": "Next page", disabled: page === row.pages.length }),
    ]}
    ${button(`Zoom ${zoom}×`, () => act("zoom"), { key: "z", id: "zoom" })}
    <span class="grows" />${side("page", "Page")}${side("text", "Text")}${side("both", "Both")}
  </div>`;
}

// Unlike scrollIntoView, this never moves a notebook around the page.
function reveal(target, pane = target?.closest(".scrolls")) {
  if (!target) return;
  const [own, frame] = [target.getBoundingClientRect(), pane.getBoundingClientRect()];
  const [top, left] = [own.top - frame.top, own.left - frame.left];
  if (top < 0 || top + Math.min(own.height, pane.clientHeight / 2) > pane.clientHeight) pane.scrollTop += top - Math.max(pane.clientHeight - own.height, 0) / 2;
  if (left < 0 || left + Math.min(own.width, pane.clientWidth / 2) > pane.clientWidth) pane.scrollLeft += left - Math.max(pane.clientWidth - own.width, 0) / 2;
}

// An image has its size only once it is loaded.
function revealInPicture() {
  reveal(document.querySelector(state.sight?.span ? ".box.missed" : ".box.active"));
}
