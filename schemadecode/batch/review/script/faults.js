// Where a record breaks the schema, in plain words. The judge is the vendored validator.

const withPlainHost = (text) => text.replace(/[^@]*$/, (host) => (/[\s/:?#%\\_]|--|(^|\.)-|-(\.|$)/.test(host) ? host : (URL.parse(`http://${host}`)?.hostname.replaceAll("xn--", "") ?? host)));
const IN_ASCII = { "idn-hostname": withPlainHost, "idn-email": (text) => withPlainHost(text).replace(/(?![\0-~])\p{L}/gu, "a") };

// `convert` and `fit` must take all that the page does, so a format is the engine's own. The validator adds rare forms.
const ownFormats = Object.entries(formats).map(([name, { narrow, wide = "(?!)" }]) => {
  const [surely, possibly, isValid] = [SchemaPattern(narrow), SchemaPattern(wide), jsonSchema.format[name]];
  const takesRare = ["email", "date", "time", "date-time", "duration"].includes(name);
  return [name, (text) => surely.test(IN_ASCII[name]?.(text) ?? text) || (takesRare && possibly.test(text) && !/["[]|--/.test(text) && isValid(text))];
});
for (const name of Object.keys(jsonSchema.format)) delete jsonSchema.format[name];
Object.assign(jsonSchema.format, Object.fromEntries(ownFormats));
const validator = new jsonSchema.Validator(schema ?? true, { 4: "4", 6: "7", 7: "7", 2019: "2019-09" }[draft] ?? "2020-12", false);

const TYPES = { string: "text", integer: "a whole number", number: "a number", boolean: "true or false", array: "a list", object: "a record", null: "null" };
const KINDS = { date: "a date, such as 2025-03-31", time: "a time with its zone, such as 14:30:00Z", email: "an email address in plain letters", decimal: "a number" };
Object.assign(KINDS, { "date-time": "a date and a time with its zone, such as 2025-03-31T14:30:00Z", "time-local": "a time, such as 14:30" });
Object.assign(KINDS, { "date-time-local": "a date and a time, such as 2025-03-31 14:30", uri: "an address, such as https://example.org" });
const oneOfThese = (_, { choices }) => `It must be one of ${listed(choices.map((each) => JSON.stringify(each)))}.`;
// By keyword, from the schema that has it and the value's shape.
const WORDS = {
  type: (_, { types }) => `It must be ${[...types].map((type) => TYPES[type]).join(" or ")}.`,
  enum: (own, shape) => oneOfThese(own, shape.choices.length ? shape : { choices: own.enum }),
  const: (own, shape) => oneOfThese(own, shape.choices.length ? shape : { choices: [own.const] }),
  minimum: (own) => `It must be ${own.exclusiveMinimum === true ? "over" : "at least"} ${own.minimum}.`,
  maximum: (own) => `It must be ${own.exclusiveMaximum === true ? "under" : "at most"} ${own.maximum}.`,
  exclusiveMinimum: (own) => `It must be over ${own.exclusiveMinimum}.`,
  exclusiveMaximum: (own) => `It must be under ${own.exclusiveMaximum}.`,
  multipleOf: (own) => `It must be a multiple of ${own.multipleOf}.`,
  minLength: (own) => `It must have at least ${counted(own.minLength, "character")}.`,
  maxLength: (own) => `It may have ${counted(own.maxLength, "character")} at most.`,
  format: (own) => `It must be ${KINDS[own.format] ?? `a valid ${own.format}`}.`,
  pattern: (own) => (KINDS[own.format] ? WORDS.format(own) : `It must match the pattern ${own.pattern.slice(0, 80)}`),
  minItems: (own) => `The list must have at least ${counted(own.minItems, "item")}.`,
  maxItems: (own) => `The list may have ${counted(own.maxItems, "item")} at most.`,
  uniqueItems: () => "The list may not have one item twice.",
  false: () => "Nothing may stand here.",
  not: () => "The schema rules this out.",
  oneOf: () => "It fits more than one of the schema's alternatives.",
};
// These only say that a schema inside them has failed.
const OUTER = /^(\$ref|allOf|anyOf|if|(pattern|additional|unevaluated)?[pP]roperties|(prefix|additional|unevaluated)?[iI]tems|dependentSchemas|propertyNames)$/;
const pointerOf = (error) => decodeURI(error.instanceLocation.slice(1));

// Of the alternatives that all fail, the one that got furthest says most.
function ofLikeliest(errors, choice) {
  const prefix = `${choice.keywordLocation}/`;
  const ways = new Map();
  let way;
  for (const error of errors.slice(errors.indexOf(choice) + 1)) {
    if (!isWithin(error.instanceLocation, choice.instanceLocation)) break;
    if (error.keywordLocation.startsWith(prefix)) way = parseInt(error.keywordLocation.slice(prefix.length));
    else if (error.keyword !== "false") break;
    ways.set(way, [...(ways.get(way) ?? []), error]);
  }
  const weight = ({ keyword, instanceLocation }) =>
    OUTER.test(keyword) ? 0 : keyword === "type" && instanceLocation === choice.instanceLocation ? 100 : /const|enum/.test(keyword) ? 10 : 1;
  const distance = (own) => own.reduce((sum, error) => sum + weight(error), 0);
  const others = new Set([choice, ...[...ways.values()].sort((first, second) => distance(first) - distance(second)).slice(1).flat()]);
  return errors.filter((error) => !others.has(error));
}

// A fault that `lacks` something may be mended by the next edit.
function faultOf(error, record) {
  const pointer = pointerOf(error);
  const lacking = /^(required|dependen)/.test(error.keyword) && error.error.match(/(?:property|not have) "(.*)"\.$/s);
  if (lacking) return { pointer: pointer + step(lacking[1]), message: "It needs a value.", lacks: true };
  let node = record;
  const path = stepsOf(pointer).map((name) => {
    const key = node.items ? Number(name) : name;
    node = new Map(childrenOf(node)).get(key) ?? ABSENT;
    return key;
  });
  const places = stepsOf(decodeURI(error.keywordLocation)).slice(0, -1);
  const own = places.reduce((outer, key) => (key === "$ref" ? referred(outer) : outer?.[key]), schema);
  return { pointer, message: WORDS[error.keyword]?.(own, shapeAt(path, node)) ?? error.error };
}

const faultsIn = once((record) => {
  let { errors } = validator.validate(JSON.parse(toJson(record)));
  const choices = errors.filter(({ keyword, error }) => keyword === "anyOf" || (keyword === "oneOf" && error.includes("(0 ")));
  for (const choice of choices.reverse()) errors = ofLikeliest(errors, choice);
  return errors.filter((error) => !OUTER.test(error.keyword)).map((error) => faultOf(error, record));
});

// What the model wrote has passed the engine's own judge.
function faultsOf(row, record) {
  if (record.absent) return [{ pointer: "", message: "It needs a value.", lacks: true }];
  const faults = faultsIn(record);
  const nodes = new Map(faults.length ? linesOf(record).map((line) => [line.pointer, line.node]) : []);
  const isOwn = ({ pointer, message }) => {
    const node = nodes.get(pointer);
    return node?.first === node && node?.value && faultsIn(row.record).some((each) => each.pointer === node.at && each.message === message);
  };
  return faults.filter((fault) => !isOwn(fault));
}

// Why a value cannot stand at a line, whatever the others are.
const refusalOf = (row, record, pointer) => faultsOf(row, record).find((fault) => fault.pointer === pointer && !fault.lacks)?.message;
