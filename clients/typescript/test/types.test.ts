// What the compiler knows of results and errors. Each test also runs, to show that the types are true.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  type Entry,
  type ErrorData,
  type FieldProblem,
  type FormattedSwitchResult,
  isThreadkeepError,
  type Method,
  type Params,
  type Result,
  type SwitchResult,
  ThreadkeepError,
} from "../src/index.js";
import { CONFIG, create, prompt, start } from "./support.js";

type IsSame<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

/** Passes a value on, and compiles only if its type is exactly `Expected`. */
function typed<Expected>() {
  return <Actual>(value: Actual, ..._mismatch: IsSame<Actual, Expected> extends true ? [] : [never]) => value;
}

const failure = (call: Promise<unknown>) => call.catch((error: unknown) => error);

test("a switch's result follows its `format`", async (t) => {
  const client = await start(t);
  const sessionId = await create(client, "a");
  await client.call("session/append", { sessionId, entries: [prompt("Hi")] });

  const plain = typed<SwitchResult>()(await client.call("session/switch", { sessionId }));
  assert.equal(typed<Entry[]>()(plain.window.entries).length, 1);
  const { window } = typed<FormattedSwitchResult>()(
    await client.call("session/switch", { sessionId, format: "openai-chat" }),
  );
  assert.deepEqual(window.messages, [{ role: "user", content: [{ type: "text", text: "Hi" }] }]);
  // @ts-expect-error: there are no entries.
  assert.throws(() => window.entries.length, TypeError);
});

test("an error's kind narrows its details", async (t) => {
  const client = await start(t);
  const sessionId = await create(client, "a");
  const { head: expectedHead } = await client.call("session/append", { sessionId, entries: [prompt("one")] });
  const { head } = await client.call("session/append", { sessionId, entries: [prompt("two")] });

  const conflict = await failure(client.call("session/switch", { sessionId, expectedHead }));
  assert.ok(isThreadkeepError(conflict, "conflict"));
  assert.equal(typed<string | undefined>()(conflict.details.head), head);
  // @ts-expect-error: a conflict has no problems.
  assert.equal(conflict.details.problems, undefined);

  const invalid = await failure(client.call("session/create", { config: { ...CONFIG, model: " " } }));
  assert.ok(isThreadkeepError(invalid) && invalid.kind === "invalidConfig");
  assert.deepEqual(typed<FieldProblem[]>()(invalid.details.problems), invalid.problems);

  await client.close();
  const closed = await failure(client.call("session/list"));
  assert.ok(closed instanceof ThreadkeepError && closed.details.kind === "closed");
  assert.deepEqual(typed<{ kind: "closed" }>()(closed.details), { kind: "closed" });
});

test("a program for version 0.1.0 compiles and runs", async (t) => {
  const client = await start(t);
  const params: Params<"session/switch"> = { sessionId: await create(client, "a") };
  const switched: Result<"session/switch"> = await client.call("session/switch", params);
  assert.deepEqual(typed<Entry[]>()(switched.window.entries), []);

  const methods = ["session/get", "session/switch"] satisfies Method[];
  for (const method of methods) {
    assert.equal((await client.call(method, { sessionId: "a" })).session.sessionId, "a");
  }

  const { head } = await client.call("session/append", { sessionId: "a", entries: [prompt("one")] });
  const error = await failure(client.call("session/switch", { ...params, expectedHead: switched.session.head }));
  assert.ok(isThreadkeepError(error, "conflict", "notFound"));
  const known: ThreadkeepError & { kind: "conflict" | "notFound" } = error;
  assert.deepEqual(typed<ErrorData | undefined>()(known.data), { kind: "conflict", head });
  assert.ok(error.data && "head" in error.data);
  assert.equal(typed<string>()(error.data.head), head);
});
