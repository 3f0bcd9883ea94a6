// Runs GitHub's own validator on workflows and actions. A warning fails too.
//
// workflows.mjs REPOSITORY FILE...    A called workflow is read from REPOSITORY, whoever owns it.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { registerLogger, validate } from "@actions/languageservice";
import { TextDocument } from "vscode-languageserver-textdocument";

const [repository, ...files] = process.argv.slice(2);

function fail(message) {
  console.error(message);
  process.exitCode = 1;
}

// The validator only logs its own failures, and then finds nothing.
registerLogger({ error: fail, warn: fail, info() {}, log() {} });

const fileProvider = {
  getFileContent: async ({ path }) => ({ name: path, content: readFileSync(join(repository, path), "utf8") }),
};
for (const file of files) {
  const document = TextDocument.create(pathToFileURL(file).href, "yaml", 0, readFileSync(file, "utf8"));
  for (const { range, message } of await validate(document, { fileProvider })) {
    fail(`${file}:${range.start.line + 1}: ${message}`);
  }
}
console.log(`${files.length} files validated`);
