// The Claude Agent SDK's store under the real SDK and the CLI that comes with it.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { fileURLToPath } from "node:url";
import type { Entry, Threadkeep } from "../src/index.js";
import { assertNoCopyInMeta, copySession, entryThatSays, newDatabase } from "./adapter-support.js";
import type { TurnOptions } from "./claude-turn.js";
import { words } from "./mock-model.js";
import { runInSandbox, SHOP } from "./sandbox.js";
import { collect, scratch, start } from "./support.js";

const TURN = fileURLToPath(new URL("claude-turn.js", import.meta.url));
const FIRST_PROMPT = "ASK_one #think #tool";
const ONE = ["ASK_one", "THK_one", "PRE_one", "OUT_one", "ANS_one"];

/** Gives the SDK's id for the session, and the turn's first request. */
function turn(home: string, options: TurnOptions, project = SHOP) {
  const { printed, requests } = runInSandbox(home, [TURN, JSON.stringify(options)], project);
  return { nativeId: printed, request: requests[0] ?? assert.fail("the model was not asked") };
}

/** Without what differs between any two runs: the ids of the device, the session and the calls, and the day. */
function comparable({ metadata: _metadata, ...request }: Record<string, unknown>): unknown {
  return JSON.parse(JSON.stringify(request).replace(/toolu_\w+|\d{4}-\d\d-\d\d/g, ""));
}

async function promptCounts(client: Threadkeep): Promise<Record<string, number>> {
  const sessions = await collect(client.items("session/list"));
  return Object.fromEntries(sessions.map((session) => [session.sessionId, session.promptCount]));
}

test("a session whose sidecar was killed in its first turn", async (outer) => {
  const firstDb = newDatabase();
  const firstHome = scratch();
  const { nativeId } = turn(firstHome, { prompt: FIRST_PROMPT, db: firstDb, kills: true });
  turn(scratch(), { prompt: "ASK_two", db: firstDb, resume: nativeId });
  const first = await start(outer, { db: firstDb });
  const sessionId = Object.keys(await promptCounts(first))[0] ?? assert.fail("there is no session");

  /** Imports the session into another database. Each `ask` runs in a home that has never seen it. */
  async function imported(t: TestContext) {
    const db = newDatabase();
    const client = await start(t, { db });
    await copySession(first, client, sessionId);
    const ask = (prompt: string, resume = nativeId, project = SHOP) =>
      turn(scratch(), { prompt, db, resume }, project).request;
    const said = (...args: Parameters<typeof ask>) => words(ask(...args).messages);
    return { client, db, ask, said, idOf: (word: string) => entryThatSays(client, sessionId, word) };
  }

  await outer.test("gives the control's request after an export and an import", async (t) => {
    const home = scratch();
    const resume = turn(home, { prompt: FIRST_PROMPT }).nativeId;
    turn(home, { prompt: "ASK_two", resume });
    const control = turn(home, { prompt: "ASK_three", resume }).request;
    assert.deepEqual(words(control.messages), [...ONE, "ASK_two", "ANS_two", "ASK_three"]);

    const { client, ask } = await imported(t);
    assert.deepEqual(comparable(ask("ASK_three")), comparable(control));
    await assertNoCopyInMeta(client, sessionId);
  });

  await outer.test("follows a rewind, an exclusion and a handoff, and stays one session", async (t) => {
    const { client, said, idOf } = await imported(t);
    await client.call("session/rewind", { sessionId, entryId: await idOf("ANS_one") });
    assert.deepEqual(said("ASK_three"), [...ONE, "ASK_three"]);
    assert.deepEqual(said("ASK_four"), [...ONE, "ASK_three", "ANS_three", "ASK_four"]);

    await client.call("session/exclude", { sessionId, entryIds: [await idOf("ASK_four"), await idOf("ANS_four")] });
    const keepFrom = await idOf("ASK_three");
    const handoff: Entry = { kind: "anchor", anchorType: "handoff", content: "SUM_one", keepFrom };
    await client.call("session/append", { sessionId, entries: [handoff] });
    assert.deepEqual(said("ASK_five"), ["SUM_one", "ASK_three", "ANS_three", "ASK_five"]);
    assert.deepEqual(await promptCounts(client), { [sessionId]: 5 });
  });

  await outer.test("starts afresh after a rewind to the start, even where the CLI has its own file", async (t) => {
    const { client, db, said } = await imported(t);
    await client.call("session/rewind", { sessionId, entryId: null, keepConfig: true });
    assert.deepEqual(words(turn(firstHome, { prompt: "ASK_three", db, resume: nativeId }).request.messages), [
      "ASK_three",
    ]);
    assert.deepEqual(said("ASK_four"), ["ASK_three", "ANS_three", "ASK_four"]);
    assert.deepEqual(await promptCounts(client), { [sessionId]: 4 });
  });

  await outer.test("has a fork that goes on by itself", async (t) => {
    const { client, said, idOf } = await imported(t);
    const fork = (await client.call("session/fork", { sessionId, atEntryId: await idOf("ANS_one") })).session;
    assert.deepEqual(said("ASK_three", fork.sessionId), [...ONE, "ASK_three"]);
    assert.deepEqual(await promptCounts(client), { [sessionId]: 2, [fork.sessionId]: 2 });
  });

  await outer.test("goes on in a project that has moved", async (t) => {
    const { client, said } = await imported(t);
    const moved = "/home/dev/store";
    await client.call("session/patch", { sessionId, cwd: moved });
    assert.deepEqual(said("ASK_three", nativeId, moved), [...ONE, "ASK_two", "ANS_two", "ASK_three"]);
    assert.deepEqual(await promptCounts(client), { [sessionId]: 3 });
  });
});
