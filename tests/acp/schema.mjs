// Validates ACP traffic against the published schema of protocol 1.
import assert from "node:assert/strict";
import schema from "@agentclientprotocol/sdk/schema/v1/schema.json" with { type: "json" };
import Ajv from "ajv/dist/2020.js";

const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(schema, "acp");

function check(value, method, isResponse) {
  const isWanted = ([name, type]) => type["x-method"] === method && name.endsWith("Response") === isResponse;
  const [name] = Object.entries(schema.$defs).find(isWanted);
  assert(ajv.validate(`acp#/$defs/${name}`, value), `${name}: ${ajv.errorsText()} in ${JSON.stringify(value)}`);
}

/** Checks each message of `sent`. Its responses answer the requests among `received`. */
export function checkTraffic(sent, received) {
  assert.notEqual(sent.length, 0);
  for (const message of sent) {
    assert.equal(message.jsonrpc, "2.0");
    if (message.method) check(message.params, message.method, false);
    else if (message.error) assert(ajv.validate("acp#/$defs/Error", message.error), ajv.errorsText());
    else check(message.result, received.find(({ id, method }) => method && id === message.id).method, true);
  }
}
