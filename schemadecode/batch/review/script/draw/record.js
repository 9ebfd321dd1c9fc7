// The open record, as lines and tables, and what the row says is amiss.

const CELL_HEIGHT = 28; // as in the style
const MOST_PASSAGES = 3; // shown at once
const DOUBTFUL = ["ambiguous", "needs review"];

const shownValue = (node) => (node.absent ? "absent" : isLeaf(node) ? textOf(node) || node.value : isEmpty(node) ? toJson(node) : "");
const valueStyle = (node) => (isEmpty(node) ? "empty" : isString(node) ? "" : "literal");

function tagsOf({ row }, { node }) {
  const isRight = node.right ?? node.inner;
  const isSettled = (flag) => (DOUBTFUL.includes(flag) ? !isOpen(row, node.at) : flag === "items missed" && !openPassages(row).length);
  const flags = (node.flags ?? []).filter((flag) => !isSettled(flag));
  return [...(isRight === undefined ? [] : [isRight ? "right" : "wrong"]), ...flags, ...(node.isEdited ? ["edited"] : [])];
}

function choosing(line) {
  function onClick(event) {
    if (event.detail > 1) return;
    pressed.pointer = line.pointer;
    if (line.pointer !== state.chosen) act("choose", line.pointer, "record");
  }
  return { "data-pointer": line.pointer, onMouseDown: press, onClick };
}

function detailsOf(sheet, { node, pointer }) {
  const facts = ["confidence" in node && `${percent(node.confidence)} confidence`, node.page && `page ${node.page}`, node.others && `also read as ${node.others.join(", ")}`];
  if (node.isEdited && node.first) facts.push(`the model had ${toJson(node.first).slice(0, 80)}`);
  return [
    facts.some(Boolean) && html`<div class="detail">${facts.filter(Boolean).join(" · ")}</div>`,
    (sheet.row.missed ?? []).filter(([field]) => field === pointer).slice(0, 20).map(([, json]) => html`<div class="detail expected">expected ${json}</div>`),
    sheet.faults.has(pointer) && html`<div class="detail fault">${sheet.faults.get(pointer)}</div>`,
  ];
}

function drawLine(sheet, line, depth) {
  const { node } = line;
  const style = classes({ node: true, active: line.pointer === state.chosen, other: !isInField(line.field, state.filters.field), marked: node.span });
  // Beside the label, a string keeps its quotation marks, since those may be all that differs.
  const text = node.items?.length ? counted(node.items.length, "item") : node.right === false && isLeaf(node) ? node.value : shownValue(node);
  return html`<div class=${style} key=${line.pointer} style=${{ "--depth": depth, ...(node.span && hueOf(line)) }} ...${choosing(line)}>
    <div class="name">${line.name}</div>
    <div><span class=${node.items?.length ? "count" : `value ${valueStyle(node)}`}>${text}</span>${tagsOf(sheet, line).map(tag)}${detailsOf(sheet, line)}</div>
  </div>`;
}

function drawTree(sheet, line, depth) {
  const hasLine = line.parent || sheet.lines[0] === line;
  const inner = isTable(line) ? drawTable(sheet, line, depth + 1) : line.children.flatMap((child) => drawTree(sheet, child, hasLine ? depth + 1 : depth));
  return hasLine ? [drawLine(sheet, line, depth), ...inner] : inner;
}

// In characters, by the first items.
const widthsOf = once((list) =>
  columnsOf(list).map((column) => {
    const lengths = list.children.slice(0, 50).map((item) => shownValue(cellAt(item, column).node).length);
    return Math.min(Math.max(column ? Math.min(column.length, 6) : String(list.children.length).length, ...lengths), 28) + 2;
  }),
);

function drawTable(sheet, list, depth) {
  const [columns, sort, chosen] = [columnsOf(list), state.sorts.get(list.field), cellOf(chosenLine(), list)];
  const isPlain = columns.length === 1;
  function heading(column) {
    const by = sort?.column === column ? sort.by : 0;
    const name = stepsOf(column).join(" ").replaceAll("_", " ") || (isPlain ? "value" : "#");
    const label = `${["↓ ", "", "↑ "][by + 1]}${name}`;
    return html`<div role="columnheader" aria-sort=${["descending", "none", "ascending"][by + 1]}>${button(label, () => act("sort", list.field, column), { title: `Sort by ${name}. Key: o` })}</div>`;
  }
  function cell(item, column, index) {
    const line = cellAt(item, column);
    const { node } = line;
    const [tags, isChosen] = [tagsOf(sheet, line), chosen?.item === item && chosen.column === index];
    const isAmiss = tags.some((each) => each in MEANINGS);
    const kinds = { cell: true, active: isChosen, edited: node.isEdited, flagged: isAmiss, wrong: tags.includes("wrong") || sheet.faults.has(line.pointer) };
    const text = !column && !isPlain ? item.name : node.items ? counted(node.items.length, "item") : shownValue(node);
    return html`<div role="gridcell" aria-selected=${isChosen} class="${classes(kinds)} ${valueStyle(node)}" title=${[text, ...tags].join(" · ")} ...${choosing(line)}>${text}</div>`;
  }
  const drawRow = (item, index) => html`<div role="row" aria-rowindex=${index + 2} key=${item.pointer}>${columns.map((column, at) => cell(item, column, at))}</div>`;
  const widths = widthsOf(list);
  const style = { "--columns": widths.map((width, at) => (at || isPlain ? `minmax(${width}ch, ${width}fr)` : `${width}ch`)).join(" "), "--least": `${widths.reduce((sum, each) => sum + each)}ch` };
  const table = html`<div class="table" role="grid" key=${`table ${list.pointer}`} aria-label=${list.name} aria-rowcount=${list.children.length + 1} style=${style} ...${scrolling(list.pointer)}>
    <div role="row" class="head">${columns.map(heading)}</div>
    ${inSight(list.pointer, sortedOf(list).items, CELL_HEIGHT, drawRow)}
  </div>`;
  // A list in a cell has its lines below the table.
  const inner = chosen && cellAt(chosen.item, columns[chosen.column]);
  return [table, ...(inner?.node.items?.length ? inner.children.length < LEAST_TABLE ? inner.children.flatMap((child) => drawTree(sheet, child, depth)) : drawTable(sheet, inner, depth) : [])];
}

function drawAmiss(row) {
  const passages = openPassages(row);
  const unread = (row.unread ?? []).map((each, index) => ({ ...each, doubt: `unread ${index}` })).filter(({ doubt }) => isOpen(row, doubt));
  const settle = (label, doubt) => job && button(label, () => act("settle", doubt), { once: true });
  const pageOf = (part) => Number(row.pages && part.match(/^page (\d+)$/)?.[1]);
  return [
    row.error && html`<p class="failure">${row.error}</p>`,
    unread.map(({ part, why, doubt }) => html`<div class="amiss unread">
      <p>${tag("unread")} The model did not see <bdi>${part}</bdi>, as ${why}. Look at it yourself, and put in what it adds.</p>
      ${pageOf(part) > 0 && button("Show", () => act("turnTo", pageOf(part)))}${settle("I have looked", doubt)}
    </div>`),
    passages.slice(0, MOST_PASSAGES).map((passage) => html`<div class="amiss passage">
      <p>${tag("items missed")} <bdi>${row.text?.slice(...passage.span).slice(0, 120)}</bdi></p>
      ${button("Show", () => act("showPassage", passage.span))}
      ${job && button("Make it an item", () => act("takePassage", passage), { key: "m", once: true })}${settle("It is no item", passage.doubt)}
    </div>`),
    passages.length > MOST_PASSAGES && html`<p class="amiss">${counted(passages.length - MOST_PASSAGES, "more passage")} will follow.</p>`,
  ];
}

function drawRecord({ row }) {
  if (!row) return html`<div id="record" />`;
  const sheet = sheetOf(row);
  const kept = row.kept?.map(([name, value]) => html`<div class="node"><div class="name">${name}</div><span class="value ${valueStyle({ value })}">${shownValue({ value })}</span></div>`);
  const texts = [["What the model had written", row.written], ["Reasoning", row.reasoning]].filter(([, text]) => text);
  return html`<div id="record">${drawAmiss(row)}${sheet.root && drawTree(sheet, sheet.root, 0)}</div>
    <div id="notes">
      ${row.flags.map((flag) => html`<p class="meaning">${flag}: ${MEANINGS[flag]}</p>`)}
      ${kept && html`<h3>Kept from the input</h3>${kept}`}
      ${texts.map(([heading, text]) => html`<h3>${heading}</h3><p>${text}</p>`)}
    </div>`;
}
