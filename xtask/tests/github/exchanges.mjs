// Holds the tool's requests, and the loopback GitHub's replies, to GitHub's OpenAPI description.
//
// exchanges.mjs DESCRIPTION EXCHANGES_FILE

import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { fullFormats } from "ajv-formats/dist/formats.js";

const [descriptionFile, exchangesFile] = process.argv.slice(2);
const description = JSON.parse(readFileSync(descriptionFile, "utf8"), (_, value) => {
  // OpenAPI lets any schema be nullable, and Ajv only one that has a type.
  if (value?.nullable === true && !value.type) return { anyOf: [{ ...value, nullable: undefined }, { type: "null" }] };
  return value;
});
// The text about uploads names this state, and the schema omits it.
description.components.schemas["release-asset"].properties.state.enum.push("starter");
// The description leaves these statuses out of most operations, although GitHub's docs give them.
const COMMON_ERRORS = { 401: "requires_authentication", 404: "not_found", 422: "validation_failed" };

const ajv = new Ajv({ strict: false, logger: false, validateSchema: false, inlineRefs: false, formats: fullFormats });
ajv.addSchema({ components: { schemas: description.components.schemas } }, "github");
const validators = new Map();

function mismatch(schema, value) {
  if (!validators.has(schema)) {
    validators.set(schema, ajv.compile(JSON.parse(JSON.stringify(schema).replaceAll('"#/', '"github#/'))));
  }
  const validate = validators.get(schema);
  return validate(value) ? [] : [ajv.errorsText(validate.errors)];
}

const follow = (item) => item?.$ref?.split("/").slice(1).reduce((parent, key) => parent[key], description) ?? item;

// `latest` would also pass for a release's id, so the paths with the fewest parameters come first.
const paths = Object.keys(description.paths)
  .sort((one, other) => one.split("{").length - other.split("{").length)
  .map((path) => ({ path, pattern: new RegExp(`^${path.replace("git/ref/{ref}", "git/ref/.+").replace(/{\w+}/g, "[^/]+")}$`) }));

function requestFaults(operation, url, { type, body }) {
  const faults = [];
  const parameters = (operation.parameters ?? []).map(follow).filter((parameter) => parameter.in === "query");
  for (const [name, text] of url.searchParams) {
    const parameter = parameters.find((parameter) => parameter.name === name);
    const value = parameter?.schema.type === "integer" ? Number(text) : text;
    faults.push(...(parameter ? mismatch(parameter.schema, value) : [`has the unknown parameter ${name}`]));
  }
  const absent = parameters.filter(({ name, required }) => required && !url.searchParams.has(name));
  faults.push(...absent.map(({ name }) => `lacks the parameter ${name}`));
  const content = operation.requestBody?.content;
  if (!content) return body === null ? faults : [...faults, "has a body, and should have none"];
  if (!content[type]) return [...faults, `has the type ${type}`];
  if (type !== "application/json") return faults;
  const { schema } = content[type];
  const unknown = Object.keys(body).filter((name) => !schema.properties[name]);
  return [...faults, ...mismatch(schema, body), ...unknown.map((name) => `has the unknown field ${name}`)];
}

function replyFaults(operation, { status, reply }) {
  const response = follow(operation.responses[status]) ?? description.components.responses[COMMON_ERRORS[status]];
  if (!response) return [`has the status ${status}`];
  const schema = response.content?.["application/json"]?.schema;
  return schema ? mismatch(schema, reply) : [];
}

const lines = readFileSync(exchangesFile, "utf8").trim().split("\n");
const operations = new Set();
const faults = new Set();
for (const exchange of lines.map((line) => JSON.parse(line))) {
  const url = new URL(exchange.url);
  const path = paths.find(({ pattern }) => pattern.test(url.pathname))?.path;
  const operation = description.paths[path]?.[exchange.method.toLowerCase()];
  const title = `${exchange.method} ${path ?? url.pathname}`;
  operations.add(title);
  if (!operation) {
    faults.add(`${title} does not exist`);
    continue;
  }
  requestFaults(operation, url, exchange).forEach((fault) => faults.add(`${title}: the request ${fault}`));
  if (exchange.status) replyFaults(operation, exchange).forEach((fault) => faults.add(`${title}: the reply ${fault}`));
}
faults.forEach((fault) => console.error(fault));
console.log(`${lines.length} exchanges of ${operations.size} operations, ${faults.size} faults`);
process.exitCode = faults.size ? 1 : 0;
