// Validates JSON against docs/schema.json with Ajv, and prints each violation on a line.
//
//   node validate.js CASES.json
//
// CASES.json is an array of [command line, what it printed].

import { readFileSync } from "node:fs";

import Ajv from "ajv/dist/2020.js";

const read = (path) => JSON.parse(readFileSync(path, "utf8"));
const ajv = new Ajv({ allErrors: true, allowUnionTypes: true });
ajv.addSchema(read(new URL("../../../docs/schema.json", import.meta.url)), "twinprof");

for (const [line, output] of read(process.argv[2])) {
  const [command] = line.split(" ");
  if (!ajv.validate(`twinprof#/$defs/${command}`, output)) {
    console.log(`${line}: ${ajv.errorsText()}`);
  }
}
