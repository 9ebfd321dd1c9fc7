// Small parts of the drawing. Text only ever goes into text nodes and attributes.

const html = preact.htm.bind(preact.h);
// Preact passes over a component that it is given again, but compares every element.
const Kept = ({ children }) => children;
const unchanging = (drawing) => preact.h(Kept, null, drawing);
const classes = (named) => Object.keys(named).filter((name) => named[name]).join(" ");
const percent = (share) => `${Math.round(share * 100)}%`;

const MEANINGS = {
  "forced ending": "The token budget ran out, so this was cut short or filled in. The row's status is then closed.",
  overruled: "The schema did not allow what the model meant to write.",
  disagreement: "Pieces of a long document gave different values.",
  loop: "The model began to repeat itself, and was stopped.",
  ungrounded: "The document does not have this value.",
  ambiguous: "The document can be read in another way here. Take the other reading, or keep this one.",
  "needs review": "Its confidence is too low for max_error's promise.",
  "items missed": "Some lines look like this list's items, and no item covers them.",
  unread: "The file has a part that the model did not see.",
  draft: "The type's own validator refused this record. The page cannot run that again, so mend what it names.",
  truncated: "Only the start of the document was read.",
  "repeated id": "An earlier row has the same id.",
};
const tag = (word) => html`<span class="tag ${word.replace(" ", "-")}" title=${MEANINGS[word]}>${word}</span>`;

const HUES = [45, 205, 140, 320, 20, 265, 175, 85, 350, 230];
const hues = new Map();
const hueOf = ({ field }) => ({ "--hue": (hues.has(field) ? hues : hues.set(field, HUES[hues.size % HUES.length])).get(field) });

// A press leaves the focus off what was pressed, so that Enter does not press it again, and keeps the selected words.
function press(event) {
  event.preventDefault();
  if (!document.activeElement.closest(".editor")) document.activeElement.blur();
}

// The first half of a double click may have changed what is under its second.
const pressed = { button: null, pointer: null };

function button(label, click, { key, once: isOnce, ...more } = {}) {
  function onClick(event) {
    const isStray = event.detail > 1 && (isOnce || pressed.button !== event.currentTarget);
    pressed.button = event.currentTarget;
    if (!isStray) click();
  }
  return html`<button type="button" title=${key && `Key: ${key}`} ...${more} onMouseDown=${press} onClick=${onClick}>${label}</button>`;
}

const does = (label, name, key, isUseful, more) => button(label, () => act(name), { key, disabled: !isUseful, ...more });

// Of a long list, only the lines in sight.
function inSight(name, items, height, draw) {
  const scroll = state.scrolls.get(name) ?? { top: 0, height: innerHeight };
  const first = Math.max(0, Math.min(Math.floor(scroll.top / height), items.length - Math.ceil(scroll.height / height)) - 3);
  const lines = items.slice(first, first + Math.ceil(scroll.height / height) + 6);
  const style = { height: `${items.length * height}px`, paddingTop: `${first * height}px` };
  return html`<div class="lines" role="presentation" style=${style}>${lines.map((item, at) => draw(item, first + at))}</div>`;
}

function noteScroll({ dataset, scrollTop, clientHeight }) {
  const known = state.scrolls.get(dataset.scrolls);
  if (known?.top !== scrollTop || known.height !== clientHeight) act("scrolled", dataset.scrolls, scrollTop, clientHeight);
}
const scrolling = (name) => ({ "data-scrolls": name, onScroll: (event) => noteScroll(event.currentTarget) });

// A click on the document chooses a value. If it turns out to be half of a double click, words are being selected.
let beforeClick = null;
function chooseAmong(lines, event, from) {
  if (event.detail > 1) return;
  beforeClick = state.chosen;
  act("choose", lines[(lines.findIndex((line) => line.pointer === state.chosen) + 1) % lines.length].pointer, from);
}

function onDocumentPress(event) {
  if (event.detail > 1 && beforeClick !== null) act("chooseAgain", beforeClick);
  beforeClick = null;
}
