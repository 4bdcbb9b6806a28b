import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { type Changes, isThreadkeepError, type Progress, type RemoteSession, ThreadkeepError } from "../src/index.js";
import { CONFIG, collect, create, prompt, scratch, start, texts, until } from "./support.js";

/** A folder of Claude Code transcripts, large enough for its import to run beside other calls. */
function transcripts(count: number): string {
  const folder = scratch();
  for (let index = 0; index < count; index += 1) {
    const sessionId = `00000000-0000-4000-8000-${String(index).padStart(12, "0")}`;
    const message = { role: "user", content: `prompt ${index}` };
    const line = { type: "user", uuid: "u", parentUuid: null, sessionId, timestamp: "2026-01-01T00:00:00Z", message };
    writeFileSync(join(folder, `${sessionId}.jsonl`), `${JSON.stringify(line)}\n`);
  }
  return folder;
}

test("calls take effect in order, with the params as they were", async (t) => {
  const client = await start(t);
  const entry = { kind: "message" as const, role: "user" as const, content: "" };
  const calls: Promise<unknown>[] = [create(client, "a")];
  for (const content of ["one", "zwei \u2028 🧵"]) {
    entry.content = content;
    calls.push(client.call("session/append", { sessionId: "a", entries: [entry] }));
  }
  assert.deepEqual(await texts(client, "a"), ["one", "zwei \u2028 🧵"]);
  assert.equal("id" in entry, false);
  await Promise.all(calls);
});

test("iterators follow the cursor", async (t) => {
  const client = await start(t);
  for (const id of ["a", "b", "c"]) await create(client, id);
  const pages = await collect(client.pages("session/list", { limit: 2 }));
  assert.deepEqual(
    pages.map((page) => page.sessions.map((session) => session.sessionId)),
    [["c", "b"], ["a"]],
  );
  const sessions = await collect(client.items("session/list", { limit: 1 }));
  assert.deepEqual(
    sessions.map((session) => session.sessionId),
    ["c", "b", "a"],
  );
});

test("errors carry their kind and details", async (t) => {
  const client = await start(t);
  const sessionId = await create(client, "a");
  const { head: expectedHead } = await client.call("session/append", { sessionId, entries: [prompt("one")] });
  const { head } = await client.call("session/append", { sessionId, entries: [prompt("two")] });
  await assert.rejects(client.call("session/switch", { sessionId, expectedHead }), {
    kind: "conflict",
    code: 1005,
    data: { kind: "conflict", head },
    problems: [],
  });

  const config = { ...CONFIG, provider: "nobody", model: " " };
  const invalid = await client.call("session/create", { config }).catch((error: unknown) => error);
  assert.ok(isThreadkeepError(invalid, "invalidConfig") && !isThreadkeepError(invalid, "notFound"));
  assert.deepEqual(
    invalid.problems.map((problem) => problem.field),
    ["provider", "model"],
  );

  const path = join(scratch(), "absent");
  const failed = await client.call("session/import", { path }).catch((error: unknown) => error);
  assert.ok(isThreadkeepError(failed, "importFailed") && failed.data && "sessions" in failed.data);
  assert.deepEqual([failed.data.problems.map((problem) => problem.path), failed.problems], [[path], []]);
});

test("an error keeps the report of a sync", () => {
  const problems = [{ sessionId: "a", message: "it is damaged" }];
  const data = { kind: "syncFailed" as const, pulled: [], pushed: [], erasureCount: 0, problems };
  const error = new ThreadkeepError("syncFailed", "one session could not be moved", { data });
  assert.deepEqual([error.data, error.problems], [data, []]);
});

test("the remote's methods can be called and paged", async (t) => {
  const client = await start(t);
  const params = { remote: `postgres://w@/db?host=${scratch()}` };
  const unreachable = { code: 1010, data: { kind: "remote" } };
  for (const method of ["remote/push", "remote/pull", "remote/sync"] as const) {
    await assert.rejects(client.call(method, params, { onProgress() {} }), unreachable);
  }
  await assert.rejects(collect(client.pages("remote/list", params)), unreachable);
  await assert.rejects(collect<RemoteSession>(client.items("remote/list", params)), unreachable);
});

test("what the compiler refuses is refused at run time too", async (t) => {
  const client = await start(t);
  // @ts-expect-error: there is no such method.
  await assert.rejects(client.call("session/nothing"), { kind: "methodNotFound" });
  // @ts-expect-error: `sessionId` is required.
  await assert.rejects(client.call("session/get"), { kind: "invalidParams" });
  // @ts-expect-error: the param is misspelt.
  await assert.rejects(client.call("session/create", { binding: {} }), { kind: "invalidParams" });
  // @ts-expect-error: an entry is an object.
  await assert.rejects(client.call("session/append", { sessionId: "a", entries: [null] }), { kind: "invalidParams" });
  // @ts-expect-error: the method reports no progress.
  await assert.rejects(client.call("session/active", {}, { onProgress() {} }), { kind: "invalidParams" });
});

test("params that cannot be sent fail alone", async (t) => {
  const client = await start(t);
  const { pid } = client;
  await assert.rejects(client.call("session/create", { metadata: 1n }), TypeError);
  const title = "x".repeat(client.info.capabilities.maxMessageBytes);
  await assert.rejects(client.call("session/create", { title }), { kind: "tooLarge" });
  assert.deepEqual([await collect(client.items("session/list")), client.pid], [[], pid]);
});

test("a long call reports progress", async (t) => {
  const client = await start(t);
  const kinds: Progress["kind"][] = [];
  const onProgress = ({ kind }: Progress) => kinds.push(kind);
  const { sessions } = await client.call("session/import", { path: transcripts(110) }, { onProgress });
  assert.deepEqual([sessions.length, [...new Set(kinds)]], [110, ["begin", "report", "end"]]);
});

test("a signal cancels a long call, and keeps a later one from being sent", async (t) => {
  const client = await start(t);
  const abort = new AbortController();
  const options = { signal: abort.signal, onProgress: () => abort.abort() };
  const importing = client.call("session/import", { path: transcripts(2000) }, options);
  await assert.rejects(importing, { kind: "cancelled", code: -32800 });
  await assert.rejects(client.call("session/create", { sessionId: "a" }, { signal: abort.signal }), {
    kind: "cancelled",
  });
  await assert.rejects(client.call("session/get", { sessionId: "a" }), { kind: "notFound" });
});

test("each listener hears of another process's changes until it leaves", async (t) => {
  const db = join(scratch(), "shared.db");
  const [client, other] = [await start(t, { db }), await start(t, { db })];
  const [first, second]: [Changes[], Changes[]] = [[], []];
  const leave = await client.subscribe((changes) => first.push(changes));
  await client.subscribe((changes) => second.push(changes));
  const created = async (sessionId: string) => {
    const { head } = (await other.call("session/create", { sessionId })).session;
    return { changes: [{ sessionId, kind: "created", head, fields: [], client: "test" }], overflowed: false };
  };
  const a = await created("a");
  await until(() => second.length === 1);
  leave();
  const b = await created("b");
  await until(() => second.length === 2);
  assert.deepEqual([first, second], [[a], [a, b]]);
});

test("a session is resumed in an agent, and known there", async (t) => {
  const client = await start(t);
  const sessionId = await create(client, "a");
  await client.call("session/append", { sessionId, entries: [prompt("Hello")] });
  const { agents } = await client.call("agent/list");
  assert.equal(agents.find(({ agent }) => agent === "pi")?.canResume, true);

  const { resume, nativeId } = await client.call("session/resume", { sessionId, agent: "pi", cwd: scratch() });
  assert.deepEqual(resume.commands[0]?.slice(0, 3), ["pi", "--session", nativeId]);
  const { sessions } = await client.call("agent/import", { agent: "pi" });
  assert.deepEqual(
    sessions.map((each) => [each.sessionId, each.status]),
    [[sessionId, "unchanged"]],
  );
});
