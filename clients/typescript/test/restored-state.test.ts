// What a new sidecar is given of the last one's state, and what it must not take from the database.

import assert from "node:assert/strict";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import type { Changes, Config, Entry, Options, Restart } from "../src/index.js";
import { CONFIG, collect, create, lossySidecar, prompt, scratch, signal, start, texts, until } from "./support.js";

const LOOSENED: Config = { ...CONFIG, approval: "yolo", baseUrl: "https://gateway.example" };
const NONE_ACTIVE = { sessionId: null, config: null };

/** Two clients of one database, which has the session `a`. */
async function pair(t: TestContext, options: Partial<Options> = {}) {
  const [db, restarts] = [join(scratch(), "shared.db"), [] as Restart[]];
  const client = await start(t, { db, onRestart: (restart) => restarts.push(restart), ...options });
  const other = await start(t, { db, clientInfo: { name: "other" } });
  return { client, other, restarts, sessionId: await create(client, "a") };
}

test("a restart neither takes on nor undoes another client's config", async (t) => {
  const { client, other, sessionId } = await pair(t);
  const { config } = await client.call("session/switch", { sessionId });
  // The result is the caller's to change.
  config.model = "scribbled";
  await other.call("session/patch", { sessionId, config: LOOSENED });
  signal(client, "SIGKILL");
  assert.deepEqual(await client.call("session/active"), { sessionId, config: CONFIG });
  assert.deepEqual((await other.call("session/get", { sessionId })).session.config, LOOSENED);
});

test("a restart keeps overrides that were not saved, and a missing sandbox that was accepted", async (t) => {
  const { client, sessionId } = await pair(t, { host: { maxSandbox: "readOnly", confirm: ["sandbox"] } });
  await client.call("session/switch", { sessionId, overrides: { maxSteps: 2 }, save: false, accept: ["sandbox"] });
  signal(client, "SIGKILL");
  assert.deepEqual(await client.call("session/active"), { sessionId, config: { ...CONFIG, maxSteps: 2 } });
});

test("a restart keeps the client's own changes to the config", async (t) => {
  const { client, other, sessionId } = await pair(t, { maxRestarts: 10 });
  const survives = async (model: string) => {
    await other.call("session/patch", { sessionId, config: LOOSENED });
    signal(client, "SIGKILL");
    assert.deepEqual(await client.call("session/active"), { sessionId, config: { ...CONFIG, model } });
  };
  await client.call("session/switch", { sessionId });
  const patch = { config: { ...CONFIG, model: "appended" } };
  await client.call("session/append", { sessionId, entries: [{ ...prompt("one"), id: "one" }], patch });
  await client.call("checkpoint/create", { sessionId, name: "early" });
  await survives("appended");
  await client.call("session/patch", { sessionId, merge: true, config: { model: "merged" } });
  await survives("merged");
  await client.call("checkpoint/restore", { sessionId, name: "early" });
  await survives("appended");
  await client.call("session/rewind", { sessionId, entryId: "one", overrides: { model: "rewound" } });
  await survives("rewound");
});

test("no session is restored if the sidecar died while the client was changing its config", async (t) => {
  const { options, mute } = lossySidecar();
  const { client, other, restarts, sessionId } = await pair(t, options);
  await client.call("session/switch", { sessionId, overrides: { approval: "yolo" } });
  mute();
  const appended = client.call("session/append", { sessionId, entries: [prompt("one")], patch: { config: CONFIG } });
  await until(async () => (await texts(other, sessionId)).length === 1);
  signal(client, "SIGKILL");
  await appended;
  assert.deepEqual(await client.call("session/active"), NONE_ACTIVE);
  assert.deepEqual(
    restarts.map(({ refused }) => refused?.kind),
    ["outcomeUnknown"],
  );
});

test("a restart keeps an exclusive hold, which a later switch to the same session did not end", async (t) => {
  const { client, other, sessionId } = await pair(t);
  await client.call("session/switch", { sessionId, exclusive: true });
  await client.call("session/switch", { sessionId });
  signal(client, "SIGKILL");
  await client.call("session/active");
  await assert.rejects(other.call("session/switch", { sessionId, exclusive: true }), { kind: "busy" });

  await client.call("session/switch", { sessionId: await create(client, "b") });
  signal(client, "SIGKILL");
  await client.call("session/active");
  assert.deepEqual((await other.call("session/switch", { sessionId: "b", exclusive: true })).warnings, []);
});

test("a restart declares the latest host", async (t) => {
  const { client, restarts, sessionId } = await pair(t, { host: { envPrefix: "OLD_" } });
  await client.call("session/switch", { sessionId });
  await client.call("host/update", { host: { envPrefix: "NEW_", maxApproval: "auto" } });
  signal(client, "SIGKILL");
  const loosen = { sessionId, overrides: { approval: "yolo" as const }, dryRun: true };
  await assert.rejects(client.call("session/switch", loosen), { kind: "invalidConfig" });
  assert.deepEqual(
    restarts.map(({ restored }) => restored?.env),
    [{ NEW_SESSION_ID: "a" }],
  );
});

test("a listener to one session hears only of that one, through a restart and after another has left", async (t) => {
  const { client, other, sessionId } = await pair(t);
  const heard: Changes[] = [];
  await client.subscribe((changes) => heard.push(changes), { sessionId });
  const leaveAll = await client.subscribe(() => {});
  const rename = async (title: string) => {
    const count = heard.length;
    await create(other, title);
    const { head } = (await other.call("session/patch", { sessionId, title })).session;
    await until(() => heard.length > count);
    return { changes: [{ sessionId, kind: "changed", head, fields: ["title"], client: "other" }], overflowed: false };
  };
  const first = await rename("first");
  leaveAll();
  const second = await rename("second");
  signal(client, "SIGKILL");
  await client.call("session/active");
  const third = await rename("third");
  assert.deepEqual(heard, [first, second, { changes: [], overflowed: true }, third]);
});

test("the revisions of a streamed reply are sent again, even if the last one had finished it", async (t) => {
  const { options, mute } = lossySidecar();
  const { client, other, sessionId } = await pair(t, options);
  const reply = (content: string): Entry => ({ kind: "message", role: "assistant", id: "r", content });
  mute();
  const calls = [
    client.call("session/append", { sessionId, entries: [{ ...reply("H"), partial: true }] }),
    client.call("session/revise", { sessionId, entryId: "r", entry: { ...reply("Hel"), partial: true } }),
    client.call("session/revise", { sessionId, entryId: "r", entry: reply("Hello") }),
  ];
  await until(async () => (await texts(other, sessionId))[0] === "Hello");
  signal(client, "SIGKILL");

  const { head } = (await other.call("session/get", { sessionId })).session;
  assert.deepEqual(await Promise.all(calls), [{ entryIds: ["r"], head }, { head }, { head }]);
  const stored = await collect(client.items("session/entries", { sessionId }));
  assert.deepEqual(stored, [{ ...reply("Hello"), at: stored[0]?.at }]);
  const late = { sessionId, entryId: "r", entry: { ...reply("He"), partial: true } };
  await assert.rejects(client.call("session/revise", late), { kind: "conflict" });
});
