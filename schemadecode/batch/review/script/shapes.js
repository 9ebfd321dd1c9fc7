// What the schema expects at a place: its types, its keys and its choices.

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const typeOf = (value) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
const referred = (own) => schema.definitions[own.$ref?.split("/").at(-1)];

// Unicode mode refuses an escape that is not needed, and some other forms that schemas have.
function SchemaPattern(pattern) {
  const strict = pattern.replace(/\\([^])/g, (escape, sign) => (/[ -#%&',:->@_`~-]/.test(sign) ? `\\x${sign.charCodeAt(0).toString(16)}` : escape));
  for (const given of [[strict, "u"], [pattern]]) {
    try {
      return new RegExp(...given);
    } catch {}
  }
  return /(?:)/;
}

function schemasInside(own, key) {
  if (typeof key === "number") {
    const first = own.prefixItems ?? (Array.isArray(own.items) ? own.items : []);
    return [first[key] ?? (Array.isArray(own.items) ? own.additionalItems : own.items)];
  }
  const patterned = Object.entries(own.patternProperties ?? {}).filter(([pattern]) => SchemaPattern(pattern).test(key));
  const found = [...(Object.hasOwn(own.properties ?? {}, key) ? [own.properties[key]] : []), ...patterned.map(([, each]) => each)];
  return found.length ? found : [own.additionalProperties];
}

// All the schemas that may apply at a path.
function schemasAt(path) {
  function applying(start) {
    const found = new Set(start.filter(isObject));
    for (const own of found) {
      for (const each of [referred(own), own.then, own.else, own.allOf, own.anyOf, own.oneOf].flat().filter(isObject)) found.add(each);
    }
    return [...found];
  }
  return path.reduce((outer, key) => applying(outer.flatMap((each) => schemasInside(each, key))), applying([schema]));
}

// With no schema, it goes by the value that is there.
function shapeAt(path, node) {
  const all = schemasAt(path);
  const named = all.flatMap((each) => each.enum ?? ("const" in each ? [each.const] : []));
  const types = new Set([...all.flatMap((each) => each.type ?? []), ...named.map(typeOf)]);
  const keys = [...new Set(all.flatMap((each) => Object.keys(each.properties ?? {})))];
  if (keys.length) types.add("object");
  if (!types.size) types.add(isEmpty(node) && !node.items ? "string" : typeOf(JSON.parse(toJson(node)))).add("null");
  const isOpen = all.some((each) => !each.enum && !("const" in each) && [each.type ?? []].flat().some((type) => !["null", "boolean"].includes(type)));
  const choices = new Set([...named, ...(types.has("boolean") && !named.length ? [true, false] : [])].filter((each) => each !== null));
  const format = all.find((each) => each.format)?.format;
  return { types, keys, choices: isOpen ? [] : [...choices], format, takesNumber: types.has("number") || types.has("integer") || format === "decimal" };
}

// A new object has null where it may, and waits for the rest.
function blankAt(path, like = ABSENT) {
  const { types, keys } = shapeAt(path, like);
  if (!types.has("object")) return types.has("array") ? { items: [] } : ABSENT;
  const names = keys.length ? keys : (like.members ?? []).map(([key]) => key);
  const member = (key) => (shapeAt([...path, key], ABSENT).types.has("null") ? { value: "null" } : ABSENT);
  return { members: names.map((key) => [key, member(key)]) };
}
