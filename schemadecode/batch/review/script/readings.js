// What a text means as a value. A passage has the readings that the job found, and typed text follows the same conventions.
// A reading is a list of spellings, the best first.

const AMOUNT = /^(-?)\s*(?:\p{Lu}{0,3}\p{Sc}|\p{Lu}{3}|R[ps]\.?)?\s*(-?)([\d.,' ]*\d)\.?\s*(?:\p{Sc}|%|\p{Lu}{3}|kr\.?)?$/u;
const CLOCK = /(?:^|(?<=\d)T|\s)(\d\d?):(\d\d)(:\d\d(?:\.\d+)?)?\s*(?:([ap])\.?m\.?)?\s*(Z|UTC|[-+]\d\d:?\d\d)?$/i;
const plainly = (text) => text.normalize("NFKC").replace(/[−–]/g, "-").replaceAll("’", "'").trim();
const twoDigits = (digits) => String(digits).padStart(2, "0");
const shortened = (digits) => (digits.includes(".") ? digits.replace(/\.?0+$/, "") : digits);

function typedNumbers(text, isPointDecimal) {
  if (/^-?(0|[1-9]\d*)(\.\d+)?e[-+]?\d\d?$/i.test(text)) return [[text]];
  const [, before, after, digits] = text.replace(/^\+/, "").match(AMOUNT) ?? [];
  const found = [".", ","].map((mark) => {
    const [whole, part, more] = digits?.split(mark) ?? [];
    const isWhole = /^(\d*|[1-9]\d{0,2}(\D)(?:(?:\d{3}\2)*|(?:\d\d\2)+)\d{3})$/.test(whole);
    if (!digits || !isWhole || more !== undefined || /\D/.test(part ?? "")) return null;
    return `${before || after}${whole.replace(/\D/g, "").replace(/^0+/, "") || 0}${part ? `.${part}` : ""}`;
  });
  const settled = found.every(Boolean) && isPointDecimal !== undefined ? [found[isPointDecimal ? 0 : 1]] : found;
  return [...new Set(settled.filter(Boolean))].map((each) => [each, shortened(each)]);
}

function typedDays(text, isDayFirst) {
  const parts = text.toLowerCase().replace(/(?<=\d)(st|nd|rd|th)\b|\b(of|de)\b/g, "").match(/\d+|[\p{L}\p{M}]+/gu) ?? [];
  const name = parts.find((part) => Object.hasOwn(months, part));
  const [first, second, third] = parts.filter((part) => part !== name);
  if (parts.length !== 3) return [];
  let ways = [[third, second, first], [third, first, second]];
  if (name) ways = [first.length === 4 ? [first, months[name], second] : [second, months[name], first]];
  else if (first.length === 4) ways = [[first, second, third]];
  const days = ways.map((way) => way.map(twoDigits).join("-"));
  const real = days.filter((day) => /^\d{4}-/.test(day) && new Date(day).toJSON()?.startsWith(day));
  return [...new Set(real.length > 1 && isDayFirst !== undefined ? [real[isDayFirst ? 0 : 1]] : real)];
}

function typedMoments(text, isDayFirst) {
  const clock = text.match(CLOCK);
  if (!clock) return typedDays(text, isDayFirst).map((day) => [day]);
  const [, hours, minutes, seconds = ":00", period, zone] = clock;
  const hour = period ? (Number(hours) % 12) + (/p/i.test(period) ? 12 : 0) : hours;
  const time = `${twoDigits(hour)}:${minutes}${seconds}${zone?.replace(/^[zu].*/i, "Z").replace(/(?<=\d\d):?(?=\d\d)/, ":") ?? ""}`;
  const rest = text.slice(0, clock.index).trim();
  return rest ? typedDays(rest, isDayFirst).map((day) => [`${day}T${time}`]) : [[time]];
}

// Of the passages that leave no digit of the span out, the widest first. A percentage is the number that is shown.
function passageReadings(row, passages, [start, end]) {
  const inside = passages.slice(firstThat(passages, ([from]) => from >= start), firstThat(passages, ([from]) => from >= end));
  const fitting = inside.filter(([, to]) => to <= end).sort((first, second) => second[1] - second[0] - (first[1] - first[0]));
  const text = row.text.slice(start, end);
  if (!fitting.length || /\p{Nd}/u.test(row.text.slice(start, fitting[0][0]) + row.text.slice(fitting[0][1], end))) return [];
  const groups = fitting.map(([, , ...readings]) => readings);
  if (passages === row.dates) return groups;
  const bare = fitting.findLast(([from]) => from === fitting[0][0]).slice(2);
  // Which side of an account is negative depends on whose it is.
  return text.includes("%") ? [bare, groups[0]] : /[CD]R$/i.test(text) ? [[...bare, ...groups[0]]] : [groups[0]];
}

// Groups of readings. A later group counts only if none of an earlier one fits.
function readingsOf(row, isNumber, text, span) {
  const passages = (isNumber ? row.numbers : row.dates) ?? [];
  const typed = isNumber ? typedNumbers(plainly(text), row.isPointDecimal) : typedMoments(plainly(text), row.isDayFirst);
  const place = span ?? (typed.length ? null : passages.find(([start, end]) => row.text.slice(start, end) === text.trim()));
  const own = place ? passageReadings(row, passages, place) : [];
  return own.length ? own : [typed];
}

// The values that a text may mean at a line, as JSON. With none, `refusal` says why.
function meaningsOf(row, record, line, text, span) {
  const { types, format, takesNumber, choices } = shapeAt(line.path, line.node);
  const refusal = (json) => refusalOf(row, replaced(record, line.path, fromJson(json)), line.pointer);
  const named = choices.find((each) => String(each).toLowerCase() === text.trim().toLowerCase());
  const literal = JSON.stringify(choices.includes(text) ? text : (named ?? text));
  const prefersText = types.has("string") && format !== "decimal" && (isString(line.node) || !takesNumber);
  if ((prefersText || named !== undefined) && !refusal(literal)) return { values: [literal] };
  const isWhole = takesNumber && !types.has("number") && format !== "decimal";
  const formsOf = (spellings) => [
    ...(!takesNumber ? spellings : format === "decimal" ? spellings.slice(0, 1) : []).map((each) => JSON.stringify(each)),
    ...(takesNumber ? [spellings.at(-1)] : []),
  ];
  const groups = takesNumber || /^(date|time)/.test(format) ? readingsOf(row, takesNumber, text, span) : [];
  for (const group of groups) {
    const whole = isWhole ? group.filter(([best]) => !best.includes(".")) : []; // 60.000 is not sixty
    const values = (whole.length ? whole : group).flatMap((each) => formsOf(each).find((json) => !refusal(json)) ?? []);
    if (values.length) return { values: [...new Set(values)] };
  }
  const [nearest] = groups.flat();
  if (!nearest && !refusal(literal)) return { values: [literal] };
  const isUnread = takesNumber && !nearest && !types.has("string");
  return { values: [], refusal: isUnread ? `“${text.slice(0, 40)}” cannot be read as one number.` : refusal(nearest ? formsOf(nearest)[0] : literal) };
}

// As it would have to be typed in this document.
function asTyped(row, { node, path }) {
  if (isEmpty(node)) return "";
  const { takesNumber, format } = shapeAt(path, node);
  const hasComma = row.isPointDecimal === false && takesNumber && (format === "decimal" || !isString(node));
  return hasComma && !/e/i.test(node.value) ? textOf(node).replace(".", ",") : textOf(node);
}
