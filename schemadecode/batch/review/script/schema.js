// Checks a correction against the job's schema, in which each $ref is an index. `convert` and `fit` check it again in full.

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const typeOf = (value) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
const same = (first, second) =>
  typeof first === "object" && first && typeOf(first) === typeOf(second)
    ? Object.keys(first).length === Object.keys(second).length && Object.keys(first).every((key) => same(first[key], second[key]))
    : first === second;
const own = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : undefined);

const CLOCK = /^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(z|[-+]\d\d:\d\d)$/i;
const isDate = (text) => /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text);
const FORMATS = {
  date: isDate,
  time: (text) => CLOCK.test(text),
  "date-time": (text) => isDate(text.slice(0, 10)) && /t/i.test(text[10]) && CLOCK.test(text.slice(11)),
  email: (text) => /^[^\s@]+@[^\s@]+$/.test(text),
  uuid: (text) => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text),
  uri: (text) => URL.canParse(text),
};

function matches(pattern, text) {
  for (const flags of ["u", ""]) {
    try {
      return new RegExp(pattern, flags).test(text);
    } catch {} // a pattern may be valid only without Unicode's strict escapes
  }
  return true;
}

const isMultiple = (value, unit) => Math.abs(value / unit - Math.round(value / unit)) < 1e-9;
const size = (value) => (typeof value === "string" ? [...value].length : Object.keys(value).length);
// By keyword: the type that it is for, whether a value keeps it, and what to say if not.
const RULES = {
  minimum: ["number", (value, least, all) => (all.exclusiveMinimum === true ? value > least : value >= least), "at least"],
  maximum: ["number", (value, most, all) => (all.exclusiveMaximum === true ? value < most : value <= most), "at most"],
  exclusiveMinimum: ["number", (value, bound) => typeof bound !== "number" || value > bound, "over"],
  exclusiveMaximum: ["number", (value, bound) => typeof bound !== "number" || value < bound, "under"],
  multipleOf: ["number", isMultiple, "a multiple of"],
  minLength: ["string", (value, least) => size(value) >= least, "no fewer characters than"],
  maxLength: ["string", (value, most) => size(value) <= most, "no more characters than"],
  pattern: ["string", (value, pattern) => matches(pattern, value), "a match for"],
  format: ["string", (value, format) => !own(FORMATS, format) || FORMATS[format](value), "of the format"],
  minItems: ["array", (value, least) => size(value) >= least, "no fewer items than"],
  maxItems: ["array", (value, most) => size(value) <= most, "no more items than"],
  uniqueItems: ["array", (value, is) => !is || value.every((item, at) => value.findIndex((one) => same(one, item)) === at), "unique:"],
  minProperties: ["object", (value, least) => size(value) >= least, "no fewer keys than"],
  maxProperties: ["object", (value, most) => size(value) <= most, "no more keys than"],
  type: ["", (value, types) => [types].flat().some((type) => type === typeOf(value) || (type === "integer" && Number.isInteger(value))), "of the type"],
  enum: ["", (value, listed) => listed.some((each) => same(each, value)), "one of"],
  const: ["", same, "just"],
};

function schemasInside(schema, key) {
  if (typeof key === "number") {
    const first = schema.prefixItems ?? (Array.isArray(schema.items) ? schema.items : []);
    return [first[key] ?? (Array.isArray(schema.items) ? schema.additionalItems : schema.items) ?? true];
  }
  const patterned = Object.entries(schema.patternProperties ?? {}).filter(([pattern]) => matches(pattern, key));
  const found = [own(schema.properties, key) ?? [], patterned.map(([, each]) => each)].flat();
  return found.length ? found : [schema.additionalProperties ?? true];
}

// Each fault has a pointer and a message. One that `lacks` something may be mended by the next edit.
function faultsOf(value, schema, pointer = "") {
  if (!isObject(schema)) return schema === false ? [{ pointer, message: "Nothing may stand here." }] : [];
  const within = (other) => faultsOf(value, other, pointer);
  const faults = "$ref" in schema ? within(schemas[schema.$ref]) : [];
  for (const [keyword, [type, holds, words]] of Object.entries(RULES)) {
    if (keyword in schema && (!type || type === typeOf(value)) && !holds(value, schema[keyword], schema)) {
      faults.push({ pointer, message: `It must be ${words} ${JSON.stringify(schema[keyword]).slice(0, 200)}.` });
    }
  }
  for (const key of isObject(value) && Array.isArray(schema.required) ? schema.required : []) {
    if (!Object.hasOwn(value, key)) faults.push({ pointer: pointer + step(key), message: "It needs a value.", lacks: true });
  }
  for (const [key, item] of Array.isArray(value) ? value.entries() : isObject(value) ? Object.entries(value) : []) {
    faults.push(...schemasInside(schema, key).flatMap((inner) => faultsOf(item, inner, pointer + step(key))));
  }
  faults.push(...(schema.allOf ?? []).flatMap(within));
  for (const keyword of ["anyOf", "oneOf"].filter((each) => each in schema)) {
    const ways = schema[keyword].map(within);
    const fitting = ways.filter((way) => !way.length).length;
    if (fitting > 1 && keyword === "oneOf") faults.push({ pointer, message: "It fits more than one alternative." });
    // The alternative that got furthest says most.
    const distance = (way) => way.filter((fault) => !fault.lacks).reduce((sum, fault) => sum + (fault.pointer === pointer ? 100 : 1), 0);
    if (!fitting) faults.push(...ways.reduce((best, way) => (distance(way) < distance(best) ? way : best)));
  }
  if ("not" in schema && !within(schema.not).length) faults.push({ pointer, message: "The schema rules it out." });
  if ("if" in schema) faults.push(...within(within(schema.if).length ? schema.else : schema.then));
  return faults;
}

const recordFaults = (record) => faultsOf(JSON.parse(toJson(record)), schemas[0]);

// All the schemas that may apply at a path.
function schemasAt(path) {
  function applying(start) {
    const found = new Set(start.filter(isObject));
    for (const schema of found) {
      const more = [schemas[schema.$ref], schema.then, schema.else, schema.allOf, schema.anyOf, schema.oneOf];
      for (const each of more.flat().filter(isObject)) found.add(each);
    }
    return [...found];
  }
  return path.reduce((outer, key) => applying(outer.flatMap((each) => schemasInside(each, key))), applying(schemas.slice(0, 1)));
}

// What a control needs to know. With no schema, it goes by the value that is there.
function shapeAt(path, node) {
  const all = schemasAt(path);
  const listed = all.flatMap((each) => each.enum ?? ("const" in each ? [each.const] : []));
  const types = new Set([...all.flatMap((each) => each.type ?? []), ...listed.map(typeOf)]);
  const keys = [...new Set(all.flatMap((each) => Object.keys(each.properties ?? {})))];
  if (keys.length) types.add("object");
  if (!types.size) types.add(isEmpty(node) && !node.items ? "string" : typeOf(JSON.parse(toJson(node)))).add("null");
  const isOpen = all.some((each) => !each.enum && !("const" in each) && [each.type ?? []].flat().some((type) => !["null", "boolean"].includes(type)));
  const choices = [...listed, ...(types.has("boolean") && !listed.length ? [true, false] : [])].filter((each) => each !== null);
  return { types, keys, choices: isOpen ? [] : choices, format: all.find((each) => each.format)?.format };
}

// A new object has null where it may, and waits for the rest.
function blankAt(path, like = ABSENT) {
  const { types, keys } = shapeAt(path, like);
  if (!types.has("object")) return types.has("array") ? { items: [] } : ABSENT;
  const names = keys.length ? keys : (like.members ?? []).map(([key]) => key);
  const member = (key) => (shapeAt([...path, key], ABSENT).types.has("null") ? { value: "null" } : ABSENT);
  return { members: names.map((key) => [key, member(key)]) };
}
