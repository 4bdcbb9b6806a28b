// What the tests of both adapters share.

import assert from "node:assert/strict";
import { join } from "node:path";
import { type Entry, isThreadkeepError, type Options, type Threadkeep } from "../src/index.js";
import { words } from "./mock-model.js";
import { BINARY, collect, scratch } from "./support.js";

export const newDatabase = () => join(scratch(), "sessions.db");

/** Starts a store, by default on a database of its own, and closes it when the test ends. */
export async function startStore<Store extends { close(): Promise<void> }>(
  t: { after(end: () => Promise<void>): void },
  kind: { start(options: Options): Promise<Store> },
  options: Partial<Options> = {},
): Promise<Store> {
  const defaults = { clientInfo: { name: "test" }, binary: BINARY, env: { HOME: scratch() }, db: newDatabase() };
  const store = await kind.start({ ...defaults, ...options });
  t.after(() => store.close());
  return store;
}

export async function copySession(from: Threadkeep, to: Threadkeep, sessionId: string): Promise<void> {
  const { content } = await from.call("session/export", { sessionId, inline: true });
  await to.call("session/import", { content: content ?? assert.fail("the export is empty") });
}

export function entriesOf(client: Threadkeep, sessionId: string): Promise<Entry[]> {
  return collect(client.items("session/entries", { sessionId }));
}

/** The id of the first entry that holds a word of the script. */
export async function entryThatSays(client: Threadkeep, sessionId: string, word: string): Promise<string> {
  const entries = await entriesOf(client, sessionId);
  return entries.find((entry) => words(entry).includes(word))?.id ?? assert.fail(`no entry says ${word}`);
}

export async function assertNoCopyInMeta(client: Threadkeep, sessionId: string): Promise<void> {
  const entries = await entriesOf(client, sessionId);
  assert.deepEqual(words(entries.map((entry) => entry.meta ?? null)), []);
}

/** The kind of the error with which `opening` fails, then the fields at fault. */
export async function refusal(opening: Promise<unknown>): Promise<string[]> {
  const error = await opening.then(
    () => assert.fail("it was not refused"),
    (reason: unknown) => reason,
  );
  assert.ok(isThreadkeepError(error), String(error));
  return [error.kind, ...error.problems.map((problem) => problem.field)];
}
