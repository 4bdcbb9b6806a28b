// The Claude Agent SDK's store, without the CLI.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, type TestContext, test } from "node:test";
import { deleteSession, listSessions, renameSession, type SessionStoreEntry } from "@anthropic-ai/claude-agent-sdk";
import { runSessionStoreConformance } from "@anthropic-ai/claude-agent-sdk/testing";
import { ClaudeStore } from "../src/claude-agent-sdk/index.js";
import { projectKeyOf } from "../src/claude-agent-sdk/keys.js";
import type { Config } from "../src/index.js";
import { newDatabase, refusal, startStore } from "./adapter-support.js";
import { CONFIG, collect, scratch, start } from "./support.js";

const CLAUDE: Config = { provider: "anthropic", model: "claude-sonnet-4-5", approval: "interactive" };

// The SDK's functions run in this process, and must not see the user's own folders.
process.env.HOME = scratch();
process.env.CLAUDE_CONFIG_DIR = scratch();

runSessionStoreConformance(() => startStore({ after }, ClaudeStore), { test });

/** A store with one session of one prompt. */
async function withSession(t: TestContext) {
  const [db, cwd, nativeId] = [newDatabase(), scratch(), randomUUID()];
  const store = await startStore(t, ClaudeStore, { db });
  const key = { projectKey: await projectKeyOf(cwd), sessionId: nativeId };
  const message = { role: "user", content: "Fix the cart" };
  const line: SessionStoreEntry = {
    type: "user",
    uuid: randomUUID(),
    parentUuid: null,
    sessionId: nativeId,
    cwd,
    message,
  };
  await store.append(key, [line]);
  const [session] = await collect(store.client.items("session/list"));
  return { store, db, cwd, key, line, nativeId, sessionId: session?.sessionId ?? assert.fail("there is no session") };
}

test("a batch that comes again adds only its lines without a uuid", async (t) => {
  const { store, key, line } = await withSession(t);
  const tag = { type: "tag", tag: "shop" };
  for (const batch of [[line], [tag], [tag]]) await store.append(key, batch);
  assert.deepEqual(await store.load(key), [line, tag, tag]);
});

test("the SDK lists, renames and deletes sessions and their forks", async (t) => {
  const { store, cwd, nativeId, sessionId } = await withSession(t);
  const options = { dir: cwd, sessionStore: store };
  const listed = async () =>
    Object.fromEntries((await listSessions(options)).map((each) => [each.sessionId, each.summary]));
  const forkId = (await store.client.call("session/fork", { sessionId })).session.sessionId;
  assert.deepEqual(await listed(), { [nativeId]: "Fix the cart", [forkId]: "Fix the cart" });

  await renameSession(forkId, "Another way", options);
  assert.deepEqual(await listed(), { [nativeId]: "Fix the cart", [forkId]: "Another way" });
  await deleteSession(nativeId, options);
  assert.deepEqual(await listed(), { [forkId]: "Another way" });
});

test("open gives the checked config as options, and a loosened one only with consent", async (t) => {
  const { store, db, cwd, nativeId, sessionId } = await withSession(t);
  const common = { cwd, resume: nativeId, sessionStore: store, model: CLAUDE.model };
  const env = { OWN: "1", THREADKEEP_SESSION_ID: sessionId };
  const options = { cwd, continue: true, env: { OWN: "1" } };
  assert.deepEqual(await store.open(options, { config: CLAUDE }), { ...common, env, permissionMode: "default" });

  const other = await start(t, { db, clientInfo: { name: "other" } });
  const baseUrl = "https://gateway.test";
  await other.call("session/patch", { sessionId, config: { ...CLAUDE, approval: "yolo", baseUrl, maxSteps: 4 } });
  assert.deepEqual(await refusal(store.open(options)), ["consentRequired", "approval", "baseUrl"]);
  assert.deepEqual(await store.open(options, { accept: ["approval", "baseUrl"] }), {
    ...common,
    env: { ...env, ANTHROPIC_BASE_URL: baseUrl },
    permissionMode: "bypassPermissions",
    allowDangerouslySkipPermissions: true,
    maxTurns: 4,
  });
});

test("a session keeps its config through the agent's own lines", async (t) => {
  const { store, cwd, key, line, nativeId } = await withSession(t);
  const options = { cwd, resume: nativeId };
  const before = await store.open(options, { config: { ...CLAUDE, baseUrl: "https://gateway.test", maxSteps: 4 } });
  const message = { role: "assistant", model: CLAUDE.model, content: [{ type: "text", text: "Done" }] };
  await store.append(key, [{ ...line, type: "assistant", uuid: randomUUID(), parentUuid: line.uuid, message }]);
  assert.deepEqual(await store.open(options), before);
});

test("the permission mode is never looser than the config's approval and sandbox", async (t) => {
  const store = await startStore(t, ClaudeStore);
  const configs: Partial<Config>[] = [
    { settings: { permissionMode: "plan" } },
    { settings: { permissionMode: "bypassPermissions" } },
    { approval: "yolo", sandbox: "workspaceWrite" },
    { approval: "yolo", sandbox: "readOnly" },
  ];
  const modes = [];
  for (const config of configs) {
    modes.push((await store.open({ cwd: scratch() }, { config: { ...CLAUDE, ...config } })).permissionMode);
  }
  assert.deepEqual(modes, ["plan", "default", "acceptEdits", "default"]);
});

test("open refuses an unknown session, and a provider that does not serve Claude", async (t) => {
  const { store, db, cwd, nativeId, sessionId } = await withSession(t);
  assert.deepEqual(await refusal(store.open({ cwd, resume: randomUUID() }, { config: CLAUDE })), ["notFound"]);
  await (await start(t, { db })).call("session/patch", { sessionId, config: CONFIG });
  assert.deepEqual(await refusal(store.open({ cwd, resume: nativeId })), ["invalidConfig", "provider"]);
});
