import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import type { Changes, Restart } from "../src/index.js";
import {
  BINARY,
  CONFIG,
  collect,
  create,
  freeze,
  isRunning,
  lossySidecar,
  prompt,
  scratch,
  script,
  signal,
  start,
  texts,
  until,
} from "./support.js";

test("a restart restores the host, the active session and the subscription", async (t) => {
  const [restarts, heard]: [Restart[], Changes[]] = [[], []];
  const client = await start(t, { host: { envPrefix: "MINE_" }, onRestart: (restart) => restarts.push(restart) });
  await client.call("session/switch", { sessionId: await create(client, "a"), overrides: { model: "other" } });
  await client.call("session/switch", { sessionId: await create(client, "b"), dryRun: true });
  await client.subscribe((changes) => heard.push(changes));
  signal(client, "SIGKILL");

  assert.deepEqual(await client.call("session/active"), { sessionId: "a", config: { ...CONFIG, model: "other" } });
  assert.deepEqual(
    restarts.map(({ cause, restored }) => [cause.message, restored?.env]),
    [[`${BINARY} was ended by SIGKILL`, { MINE_SESSION_ID: "a" }]],
  );
  await create(client, "c");
  await until(() => heard.some(({ changes }) => changes.some(({ sessionId }) => sessionId === "c")));
  assert.deepEqual(heard[0], { changes: [], overflowed: true });
});

test("of the calls that were carried out but never answered, only the safe ones are repeated", async (t) => {
  const db = join(scratch(), "shared.db");
  const { options, mute } = lossySidecar();
  const client = await start(t, { ...options, db });
  const observer = await start(t, { db });
  const sessionId = await create(client, "a");

  const key = { format: "claude-code", project: "p", nativeId: "n" } as const;
  const lines = [{ type: "user", message: { content: "once" } }];

  mute();
  const kept = client.call("source/append", { key, lines });
  const appended = client.call("session/append", { sessionId, entries: [prompt("same"), prompt("same")] });
  const forked = assert.rejects(client.call("session/fork", { sessionId }), { kind: "outcomeUnknown" });
  const read = texts(client, sessionId);
  await until(async () => (await collect(observer.items("session/list"))).length === 3);
  signal(client, "SIGKILL");

  await forked;
  const stored = await collect(client.items("session/entries", { sessionId }));
  assert.deepEqual(
    (await appended).entryIds,
    stored.map((entry) => entry.id),
  );
  assert.deepEqual(await read, ["same", "same"]);
  await kept;
  assert.deepEqual(await collect(client.items("source/read", { key })), lines);
  assert.equal((await collect(client.items("session/list"))).length, 3);
});

test("a method's mark or a call's params make it repeatable", async (t) => {
  const client = await start(t);
  const sessionId = await create(client, "a");
  freeze(client);
  const calls = [
    client.call("source/list", { format: "claude-code", project: "p" }),
    client.call("remote/sync", { remote: `postgres://w@/db?host=${scratch()}` }),
    client.call("session/switch", { sessionId, dryRun: true }),
    client.call("session/switch", { sessionId }),
    client.call("session/export", { sessionId, inline: true }),
    client.call("session/export", { sessionId, path: join(scratch(), "a.jsonl") }),
  ];
  signal(client, "SIGKILL");
  assert.deepEqual(
    (await Promise.allSettled(calls)).map((call) => (call.status === "fulfilled" ? "answered" : call.reason.kind)),
    ["answered", "remote", "answered", "outcomeUnknown", "answered", "outcomeUnknown"],
  );
});

test("a stream of appends keeps its order through kills", async (t) => {
  const client = await start(t);
  const sessionId = await create(client, "a");
  const contents = Array.from({ length: 300 }, (_, index) => String(index));
  const appends = [];
  for (const [index, content] of contents.entries()) {
    appends.push(client.call("session/append", { sessionId, entries: [prompt(content)] }));
    if (index % 100 !== 99) continue;
    await appends[index - 90];
    signal(client, "SIGKILL");
  }
  await Promise.all(appends);
  assert.deepEqual(await texts(client, sessionId), contents);
});

test("a session that cannot be restored is reported", async (t) => {
  const [db, restarts] = [join(scratch(), "shared.db"), [] as Restart[]];
  const client = await start(t, { db, onRestart: (restart) => restarts.push(restart) });
  await client.call("session/switch", { sessionId: await create(client, "a") });
  await (await start(t, { db })).call("session/delete", { sessionId: "a" });
  signal(client, "SIGKILL");
  assert.deepEqual(await client.call("session/active"), { sessionId: null, config: null });
  assert.deepEqual(
    restarts.map(({ refused }) => refused?.kind),
    ["notFound"],
  );
});

test("a session that deletion made inactive stays so", async (t) => {
  const client = await start(t);
  const sessionId = await create(client, "a");
  for (const method of ["session/switch", "session/delete", "session/undelete"] as const) {
    await client.call(method, { sessionId });
  }
  signal(client, "SIGKILL");
  assert.deepEqual(await client.call("session/active"), { sessionId: null, config: null });
});

test("restarts are bounded", async (t) => {
  const [home, log, failures] = [scratch(), [] as string[], [] as string[]];
  const binary = script(
    `if [ -e "$HOME/ran" ]; then echo broken >&2; exit 3; fi; : >"$HOME/ran"; exec "${BINARY}" "$@"`,
  );
  const client = await start(t, {
    binary,
    env: { HOME: home },
    onLog: (line) => log.push(line),
    onFailure: (error) => failures.push(error.message),
  });
  signal(client, "SIGKILL");
  const message = `the sidecar failed too often to be restarted: ${binary} exited with status 3; its last log line: broken`;
  await assert.rejects(client.call("session/list"), { kind: "sidecarFailed", message });
  await assert.rejects(client.call("session/create"), { kind: "sidecarFailed", message });
  assert.deepEqual([log, failures], [["broken", "broken", "broken"], [message]]);
});

test("a restart that hangs can be cancelled and closed", async (t) => {
  const home = scratch();
  const hang = `: >"$HOME/hangs"; exec /bin/sleep 600`;
  const binary = script(`if [ -e "$HOME/ran" ]; then ${hang}; fi; : >"$HOME/ran"; exec "${BINARY}" "$@"`);
  const client = await start(t, { binary, env: { HOME: home } });
  signal(client, "SIGKILL");
  await until(() => existsSync(join(home, "hangs")));

  const abort = new AbortController();
  const withdrawn = client.call("session/create", {}, { signal: abort.signal });
  const unsent = assert.rejects(client.call("session/create"), { kind: "closed" });
  abort.abort();
  await assert.rejects(withdrawn, { kind: "cancelled" });
  await Promise.all([client.close(0), unsent]);
  assert.equal(isRunning(client.pid), false);
});

test("`maxRestarts` sets the bound", async (t) => {
  const client = await start(t, { maxRestarts: 0 });
  signal(client, "SIGKILL");
  await assert.rejects(client.call("session/list"), { kind: "sidecarFailed" });
});
