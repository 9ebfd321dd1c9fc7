// The whole page: the filters, the list of rows, and the frames of the document and the record.

const ITEM_HEIGHT = 56; // as in the style
const ANY = { field: "Any field", status: "Any status", flag: "Any flag", verdict: "Right or wrong", doubt: "Any confidence", order: "Input order" };
const ORDERS = { doubt: "Least sure first", random: "Random order" };
const KEYS_SHOWN = [["j k", "rows"], ["← →", "marks or cells"], [", .", "all values"], ["/", "search"], ["Esc", "clear"]];
const KEYS_TO_CORRECT = [["a", "accept"], ["e", "edit"], ["s", "selection"], ["n", "null"], ["1", "alternative"], ["r", "reset"], ["+ -", "item"], ["u", "undo"], ["w", "save"]];

function drawMenu(name, { filters, counts }) {
  function label(value) {
    const words = name === "doubt" ? `Under ${percent(value)}` : name === "order" ? ORDERS[value] : value.replace(/^\//, "");
    return MENUS.includes(name) ? `${words} (${number(counts.get(`${name} ${value}`) ?? 0)})` : words;
  }
  const hint = name === "order" ? "Only rows that you review in a random order, with no filter, can support a promised error rate." : undefined;
  const isIdle = !OPTIONS[name].length;
  return html`<select id=${name} aria-label=${ANY[name]} title=${hint} class=${classes({ set: filters[name] })} disabled=${isIdle} hidden=${isIdle && name !== "flag"}
    value=${filters[name]} onChange=${({ target }) => act("filter", name, target.value)}>
    <option value="">${ANY[name]}</option>${OPTIONS[name].map((value) => html`<option value=${value}>${label(value)}</option>`)}
  </select>`;
}

// These two never change.
const drawTotals = lately(() => {
  const groups = Map.groupBy(rows.flatMap((row) => [row.status, ...("right" in row ? [row.right ? "right" : "wrong"] : [])]), (word) => word);
  const totals = [...groups].map(([word, own]) => `${number(own.length)} ${word}`);
  if (rows.length < total) totals.push(`${number(total - rows.length)} more rows are not in this page`);
  const bare = rows.filter((row) => row.leftOut);
  const notices = [...lacks, ...(bare.length ? [`Images were left out for ${counted(bare.length, "document")}, as ${bare[0].leftOut}`] : [])];
  return [html`<div class="titles"><h1 id="title">${title}</h1><p id="totals">${totals.join(" · ")}</p></div>`, notices.map((text) => html`<p class="notice">${text}.</p>`)];
});

const drawScores = lately(() => {
  const lines = [...Map.groupBy(rows.flatMap(scoresOf), ([field]) => field)].map(([field, own]) => [named(field), ...VERDICTS.map((word) => number(own.filter(([, each]) => each === word).length))]);
  const line = (cell, texts) => html`<tr>${texts.map((text) => html`<${cell}>${text}<//>`)}</tr>`;
  return OPTIONS.verdict.length > 0 && html`<details id="scored"><summary>Scores by field</summary><table id="scores">${line("th", ["Values", ...VERDICTS])}${lines.map((texts) => line("td", texts))}</table></details>`;
});

function progressText({ edits, tallies: { unsaved, unsure, unfinished }, editor, isKept }) {
  const isTyping = editor && editor.text !== editor.first;
  const saved = unsure.size ? "all sent to your downloads" : edits.size && "all saved";
  const parts = [`${number(edits.size)} reviewed`, unsaved.size ? `${number(unsaved.size)} not yet saved to a file` : !isTyping && saved];
  return [...parts, isTyping && "a value is being typed", unfinished.size && `${number(unfinished.size)} unfinished`, !isKept && "this browser will not keep your work"].filter(Boolean).join(" · ");
}

async function onFile({ target }) {
  const text = await target.files[0].text();
  target.value = "";
  act("openFile", text);
}

function drawHeader(state) {
  const [titles, notices] = drawTotals();
  return html`<header>
    ${titles}
    <div id="filters" role="search">
      <input id="search" type="search" placeholder="Search" aria-label="Search documents, values and ids" autocomplete="off" value=${state.filters.search} onInput=${({ target }) => act("search", target.value)} />
      ${Object.keys(ANY).map((name) => drawMenu(name, state))}
      ${button("Clear", () => act("clear"), { id: "clear", key: "Esc", disabled: !isFiltered(state.filters) })}
    </div>
    ${job && html`<div id="work">
      ${button("Save to a file", () => act("save"), { id: "save", key: "w", once: true })}${button("Open a file", () => byId("file").click(), { id: "open", once: true })}
      <input id="file" type="file" accept=".jsonl" hidden onChange=${onFile} />
      <span id="progress">${progressText(state)}</span>
    </div>`}
    ${drawScores()}${notices}
  </header>`;
}

// With a field chosen, they are that field's.
const marksOf = once((row) =>
  lately((field) => {
    const verdicts = verdictsOf(row, field);
    return { flags: flagsOf(row, field), verdicts: ["wrong", "missed", "right"].filter((word) => verdicts.includes(word)) };
  }),
);

function rowTags(row) {
  const { field, verdict } = state.filters;
  const { verdicts } = marksOf(row)(field);
  return [...reviewOf(editOf(row)), ...(verdicts.includes(verdict) ? [verdict] : verdicts.slice(0, 1))];
}

function drawItem(row, index) {
  const { flags } = marksOf(row)(state.filters.field);
  const start = row.text || row.error || modelLines(row).slice(0, 50).map(({ node }) => textOf(node)).join(" ");
  return html`<div class="item" role="option" key=${index} aria-selected=${row === state.row} onClick=${() => act("openRow", row)}>
    <div class="top">
      <strong title=${row.id}>${row.id}</strong>${flags.length > 0 && html`<span class="tag" title=${flags.join(", ")}>!</span>`}
      ${[...rowTags(row), ...(row.status === "error" ? ["error"] : [])].map(tag)}
    </div>
    <div class="start">${start.slice(0, 200)}</div>
  </div>`;
}

function drawDocument(state) {
  const { row, sides, filters } = state;
  const words = row ? [row.status, ...rowTags(row), ...marksOf(row)(filters.field).flags] : [];
  return html`<section>
    <h2 id="heading"><strong>${row?.id}</strong><span class="place">${row?.place}</span>${words.map(tag)}</h2>
    ${row?.pages && drawPager(state)}
    <div class="sides" key=${row?.key}>
      ${row?.pages && sides !== "text" && html`<div class="scrolls picture">${drawPicture(state)}</div>`}
      ${(!row?.pages || sides !== "page") && html`<div class="scrolls text">${drawText(state)}</div>`}
    </div>
  </section>`;
}

function drawQuestion({ differing }) {
  const answer = (label, choice) => button(label, () => act("answer", choice), { id: `answer-${choice}` });
  return html`<dialog id="question" aria-labelledby="asked" onCancel=${() => act("answer", "cancel")}>
    <p id="asked">This file differs from your work here in ${counted(differing.length, "row")}. It may be older.</p>
    <ul>${differing.map(({ row }) => html`<li>${row.id}</li>`)}</ul>
    ${answer("Keep my work", "mine")}${answer("Take the file's", "theirs")}${answer("Cancel", "cancel")}
  </dialog>`;
}

const hasTables = once((sheet) => sheet.lines.some(isTable));

function drawPage(state) {
  const { row, shown, position } = state;
  const moves = (label, by, key) => button(label, () => act("moveRow", by), { key, class: "narrow", "aria-label": by > 0 ? "Next row" : "Previous row", disabled: !shown[position + by] });
  return html`${drawHeader(state)}
    <main class=${classes({ wide: row && (row.pages || hasTables(sheetOfRecord(row))), tabular: row && hasTables(sheetOfRecord(row)), single: rows.length === 1 })}>
      <nav>
        <h2 id="count" aria-live="polite">${number(shown.length)} of ${counted(rows.length, "row")}</h2>
        <div id="list" tabindex="0" role="listbox" aria-label="Rows" ...${scrolling("rows")}>${inSight("rows", shown, ITEM_HEIGHT, drawItem)}</div>
      </nav>
      <div id="desk">
        ${drawDocument(state)}
        <aside>
          <h2>
            <span class="grows">Record</span>${moves("↑", -1, "k")}${moves("↓", 1, "j")}
            ${job && [does("Reset row", "resetRow", "R", editOf(row), { id: "resetRow", once: true }), does("Undo", "undo", "u", state.undoable.length, { id: "undo" }), does("Accept", "accept", "a", row, { id: "accept", once: true })]}
          </h2>
          <div class="scrolls" id="values" key=${row?.key}>${drawRecord(state)}</div>
          ${drawBar(state)}
        </aside>
      </div>
    </main>
    <footer>${[...KEYS_SHOWN, ...(job ? KEYS_TO_CORRECT : [])].map(([keys, words]) => html`<span>${keys.split(" ").map((key) => html`<kbd>${key}</kbd>`)} ${words}</span>`)}</footer>
    <p id="message" role="status">${state.message}</p>
    ${state.opening && drawQuestion(state.opening)}`;
}
