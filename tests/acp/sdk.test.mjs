// The official SDK's client and each kind of agent, with the proxy between them and all that it sends validated.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { test } from "node:test";
import * as acp from "@agentclientprotocol/sdk";
import { checkTraffic } from "./schema.mjs";

const messages = (text) => text.split("\n").filter(Boolean).map(JSON.parse);
const text = (text) => ({ type: "text", text });
const place = { cwd: "/shop", mcpServers: [] };
const attachments = [
  { type: "image", data: "aGk=", mimeType: "image/png" },
  { type: "audio", data: "aGk=", mimeType: "audio/wav" },
  { type: "resource_link", uri: "file:///a", name: "a" },
  { type: "resource", resource: { uri: "file:///b", text: "b" } },
  { type: "resource", resource: { uri: "file:///c", blob: "aGk=" } },
];

function scratch(context) {
  const home = mkdtempSync(join(tmpdir(), "acp-"));
  context.after(() => rmSync(home, { recursive: true }));
  return home;
}

/** Runs `work` as the editor, then kills the proxy. */
async function withEditor(home, kind, work, models = "small,big") {
  const agent = [process.execPath, join(import.meta.dirname, "agent.mjs"), kind];
  const tapped = ["/bin/sh", "-c", 'tee to-agent | "$@" | tee from-agent', "sh", ...agent];
  const env = { HOME: home, PATH: "/usr/bin:/bin", MODELS: models, THREADKEEP_LOG: "error" };
  const proxy = spawn(process.env.THREADKEEP, ["acp", "--", ...tapped], { cwd: home, env, stdio: ["pipe", "pipe", 2] });

  const [fromEditor, toEditor] = [[], []];
  const tap = (log) => new TransformStream({ transform: (it, next) => (log.push(it), next.enqueue(it)) });
  const stream = acp.ndJsonStream(Writable.toWeb(proxy.stdin), Readable.toWeb(proxy.stdout));
  const outgoing = tap(fromEditor);
  outgoing.readable.pipeTo(stream.writable).catch(() => {});
  const { agent: peer } = acp
    .client({ name: "test" })
    .onRequest("session/request_permission", () => ({ outcome: { outcome: "selected", optionId: "yes" } }))
    .onNotification("session/update", () => {})
    .connect({ readable: stream.readable.pipeThrough(tap(toEditor)), writable: outgoing.writable });

  async function call(method, params) {
    const start = toEditor.length;
    const result = await peer.request(method, params);
    const updates = toEditor.slice(start).flatMap((message) => message.params?.update ?? []);
    return { ...result, updates, of: (kind) => updates.filter((update) => update.sessionUpdate === kind) };
  }
  async function ask(sessionId, ...prompt) {
    const turn = await call("session/prompt", { sessionId, prompt });
    return JSON.parse(turn.of("agent_message_chunk").map((chunk) => chunk.content.text).join(""));
  }

  try {
    const session = { notices: {}, compaction: {}, configOptions: { boolean: {} } };
    await call("initialize", { protocolVersion: 1, clientCapabilities: { session } });
    const outcome = await work({ call, ask });
    checkTraffic(toEditor, fromEditor);
    checkTraffic(...["to-agent", "from-agent"].map((name) => messages(readFileSync(join(home, name), "utf8"))));
    return outcome;
  } finally {
    proxy.kill("SIGKILL");
    await once(proxy, "exit");
  }
}

async function firstTurn({ call, ask }) {
  const { sessionId } = await call("session/new", place);
  await call("session/set_mode", { sessionId, modeId: "ask" });
  await call("session/set_config_option", { sessionId, configId: "model", value: "big" });
  await call("session/set_config_option", { sessionId, configId: "fast", type: "boolean", value: true });
  await ask(sessionId, text("First"), ...attachments);
  return sessionId;
}

for (const [kind, means] of [["load", "load"], ["resume", "resume"], ["none", "transcript"]]) {
  test(`an agent of kind "${kind}" goes on after a kill`, async (context) => {
    const home = scratch(context);
    const sessionId = await withEditor(home, kind, firstTurn);

    await withEditor(home, kind, async ({ call, ask }) => {
      const { sessions } = await call("session/list", { cwd: place.cwd });
      assert.deepEqual(sessions.map((it) => [it.sessionId, it.title]), [[sessionId, "First"]]);
      const loaded = await call("session/load", { sessionId, ...place });
      assert.equal(loaded._meta.threadkeep.restoredBy, means);
      assert.equal(loaded.modes.currentModeId, "ask");
      assert.equal(loaded.of("notice").length, kind === "none" ? 1 : 0);
      const shown = loaded.of("user_message_chunk").map((chunk) => chunk.content);
      assert.deepEqual(shown, [text("First"), ...(kind === "load" ? [] : attachments)]);

      const { told, ...settings } = await ask(sessionId, text("Second"));
      assert.deepEqual(settings, { mode: "ask", model: "big", fast: true });
      assert.match(told[0], kind === "none" ? /^<conversation-history>.*"role":"user","text":"First/s : /^First$/);
      assert.deepEqual(told.slice(1), ["Second"]);
    });

    const refused = ({ call }) => assert.rejects(call("session/load", { sessionId, ...place }), /"big" is not among/);
    await withEditor(home, kind, refused, "small");

    await withEditor(home, kind, async ({ call, ask }) => {
      assert.deepEqual((await call("session/resume", { sessionId, cwd: place.cwd })).updates, []);
      assert.match((await ask(sessionId, text("Third"))).told.join(), /First.*Second.*Third/s);
      await call("session/delete", { sessionId });
      assert.deepEqual((await call("session/list", {})).sessions, []);
    });
  });
}

test("another agent gets the window, from the last compaction on", async (context) => {
  const home = scratch(context);
  const sessionId = await withEditor(home, "load", async (editor) => {
    const sessionId = await firstTurn(editor);
    await editor.ask(sessionId, text("Compact"));
    return sessionId;
  });
  await withEditor(home, "resume", async ({ call, ask }) => {
    const loaded = await call("session/load", { sessionId, ...place });
    assert.deepEqual(loaded.of("compaction_update").map((update) => update.summary), [[text("Gist")]]);
    assert.equal(loaded.of("notice").length, 2);
    const { told } = await ask(sessionId, text("Next"));
    assert.deepEqual(told[0].split("\n").slice(2), ['{"summary":"Gist"}', "</conversation-history>", ""]);
  });
});

test("a login gets the terminal, and its extra arguments", (context) => {
  const login = [process.env.THREADKEEP, "acp", "--", "/bin/sh", "-c", 'test -t 0 -a -t 1 && echo "$0"', "--login"];
  const inTerminal = ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", ...login];
  const env = { HOME: scratch(context), PATH: "/usr/bin:/bin" };
  assert.equal(execFileSync("python3", inTerminal, { env, encoding: "utf8" }), "--login\r\n");
});
