// Writes src/protocol.ts from protocol/openrpc.json. With --check, it fails instead if that file is stale.

import { readFileSync, writeFileSync } from "node:fs";

const SOURCE = new URL("../../../protocol/openrpc.json", import.meta.url);
const TARGET = new URL("../src/protocol.ts", import.meta.url);
const SCALARS = { string: "string", integer: "number", number: "number", boolean: "boolean", null: "null" };

const document = JSON.parse(readFileSync(SOURCE, "utf8"));
const { schemas, errors } = document.components;

const nameOf = (reference) => reference.split("/").at(-1);
const key = (name) => (/^[a-z]\w*$/i.test(name) ? name : JSON.stringify(name));
const comment = (text) => (text ? `/** ${text.replaceAll("*/", "*\\/").replaceAll("\n", " ")} */\n` : "");
const block = (members) => `{\n${members.join("\n").replace(/^/gm, "  ")}\n}`;
const union = (types) => (types.length > 1 ? `(${types.join(" | ")})` : types[0]);
const bare = (type) => (/^\([^()]*\)$/.test(type) ? type.slice(1, -1) : type);

function typeOf(schema) {
  if (typeof schema === "boolean") return schema ? "unknown" : "never";
  if (schema.$ref) return nameOf(schema.$ref);
  if ("const" in schema) return JSON.stringify(schema.const);
  if (schema.enum) return union(schema.enum.map((value) => JSON.stringify(value)));

  const own = schema.type && union([schema.type].flat().map((type) => shapeOf(type, schema)));
  const choices = [schema.oneOf, schema.anyOf].filter(Boolean).map((each) => union(each.map(typeOf).map(bare)));
  const others = [...(schema.allOf ?? []).map(typeOf), ...choices];
  const parts = own && !(own === "object" && others.length > 0) ? [own, ...others] : others;
  return parts.length > 1 ? `(${parts.join(" & ")})` : (parts[0] ?? "unknown");
}

function shapeOf(type, schema) {
  if (type === "array") return `Array<${bare(typeOf(schema.items ?? true))}>`;
  if (type in SCALARS) return SCALARS[type];
  if (type !== "object") throw new Error(`unknown schema type ${type}`);

  const members = Object.entries(schema.properties ?? {}).map(([name, member]) => {
    const mark = schema.required?.includes(name) ? "" : "?";
    return `${comment(member.description)}${key(name)}${mark}: ${bare(typeOf(member))};`;
  });
  if (members.length > 0) return block(members);
  return "additionalProperties" in schema ? `Record<string, ${typeOf(schema.additionalProperties)}>` : "object";
}

function signatureOf({ name, summary }, params, result) {
  const shape = shapeOf("object", {
    properties: Object.fromEntries(params.map((param) => [param.name, param.schema])),
    required: params.filter((param) => param.required).map((param) => param.name),
    additionalProperties: false,
  });
  return `${comment(summary)}${key(name)}: ${block([`params: ${shape};`, `result: ${typeOf(result)};`])};`;
}

/** A method with `x-result-by-param` has two results: the first without that param, and the second with it. */
function methodOf(method) {
  const decider = method["x-result-by-param"];
  if (!decider) return signatureOf(method, method.params, method.result.schema);
  const params = method.params.map((param) => (param.name === decider ? { ...param, schema: false } : param));
  return signatureOf(method, params, method.result.schema.anyOf[0]);
}

function overloadsOf(method) {
  const decider = method["x-result-by-param"];
  if (!decider) return [];
  const params = method.params.map((param) => (param.name === decider ? { ...param, required: true } : param));
  return [signatureOf(method, params, method.result.schema.anyOf[1])];
}

/** A paged method has items if its result always holds exactly one list. */
function itemsOf({ name, params, result }) {
  if (!params.some((param) => param.name === "cursor")) return [];
  const page = schemas[nameOf(result.schema.$ref)];
  const lists = (page.required ?? []).filter((field) => page.properties[field].type === "array");
  return lists.length === 1 ? [`${key(name)}: ${JSON.stringify(lists[0])},`] : [];
}

const notifications = document["x-notifications"].map(({ name, params }) => `${key(name)}: ${typeOf(params)};`);
const details = Object.entries(errors).map(([kind, error]) => `${key(kind)}: ${typeOf(error["x-data"])};`);
const repeatable = document.methods.filter((method) => method["x-repeatable"]).map(({ name }) => `  "${name}",\n`);
const text = `${[
  "// Generated from protocol/openrpc.json by `npm run generate`. Do not edit.",
  `export const PROTOCOL_VERSION = ${Number(document.info.version)};`,
  ...Object.entries(schemas).map(
    ([name, schema]) => `${comment(schema.description)}export type ${name} = ${bare(typeOf(schema))};`,
  ),
  `export interface Methods ${block(document.methods.map(methodOf))}`,
  "/** The methods that give another result when they get a certain param. */\n" +
    `export interface Overloads ${block(document.methods.flatMap(overloadsOf))}`,
  `export interface Notifications ${block(notifications)}`,
  `/** What an error of each kind holds. */\nexport interface ErrorDataByKind ${block(details)}`,
  `/** The field that holds a page's items. */\nexport const ITEMS = ${block(document.methods.flatMap(itemsOf))} as const;`,
  "/** The methods that may be sent again, whatever their params. */\n" +
    `export const REPEATABLE: ReadonlySet<string> = new Set([\n${repeatable.join("")}]);`,
].join("\n\n")}\n`;

if (!process.argv.includes("--check")) {
  writeFileSync(TARGET, text);
} else if (readFileSync(TARGET, "utf8") !== text) {
  process.stderr.write("src/protocol.ts is stale; run `node clients/typescript/scripts/generate.js`\n");
  process.exitCode = 1;
}
