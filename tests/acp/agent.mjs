// An agent of one of the three kinds, written with the official SDK: node agent.mjs load|resume|none
// It answers each prompt with its settings and all that it has been told.
import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";

const kind = process.argv[2];
const models = process.env.MODELS.split(",");
const sessions = new Map();

function open(sessionId, told) {
  sessions.set(sessionId, { told, mode: "yolo", model: models[0], fast: false });
  return settings(sessionId);
}

function settings(sessionId) {
  const { mode, model, fast } = sessions.get(sessionId);
  const options = [{ group: "all", name: "All", options: models.map((value) => ({ value, name: value })) }];
  return {
    modes: { currentModeId: mode, availableModes: ["ask", "yolo"].map((id) => ({ id, name: id })) },
    configOptions: [
      { id: "model", name: "Model", category: "model", type: "select", currentValue: model, options },
      { id: "fast", name: "Fast", type: "boolean", currentValue: fast },
    ],
  };
}

const text = (text) => ({ type: "text", text });
const remembered = (sessionId) => JSON.parse(readFileSync(`${sessionId}.json`, "utf8"));

async function prompt({ params: { sessionId, prompt }, client }) {
  const session = sessions.get(sessionId);
  session.told.push(...prompt.filter((block) => block.type === "text").map((block) => block.text));
  writeFileSync(`${sessionId}.json`, JSON.stringify(session.told));

  const toolCall = { toolCallId: "edit", title: "Edit", kind: "edit", locations: [{ path: "/a" }], rawInput: {} };
  const options = [{ optionId: "yes", name: "Yes", kind: "allow_once" }];
  await client.request("session/request_permission", { sessionId, toolCall, options });
  const diff = { type: "diff", path: "/a", newText: "b" };
  const reply = JSON.stringify(session);
  for (const update of [
    { sessionUpdate: "tool_call_update", toolCallId: "edit", status: "completed", content: [diff] },
    { sessionUpdate: "plan", entries: [{ content: "Reply", priority: "high", status: "pending" }] },
    { sessionUpdate: "agent_thought_chunk", content: text("Thinking") },
    { sessionUpdate: "agent_message_chunk", content: text(reply.slice(0, 9)) },
    { sessionUpdate: "agent_message_chunk", content: text(reply.slice(9)) },
  ]) {
    await client.notify("session/update", { sessionId, update });
  }
  if (session.told.at(-1) === "Compact") {
    const update = { sessionUpdate: "compaction_update", compactionId: "k", status: "completed", summary: [text("Gist")] };
    await client.notify("session/update", { sessionId, update });
  }
  return { stopReason: "end_turn" };
}

const sessionCapabilities = { close: {}, ...(kind === "resume" && { resume: {} }) };
const agent = acp
  .agent({ name: kind })
  .onRequest("initialize", () => ({
    protocolVersion: 1,
    agentInfo: { name: kind, version: "1" },
    agentCapabilities: { loadSession: kind === "load", sessionCapabilities },
  }))
  .onRequest("session/new", () => {
    const sessionId = randomUUID();
    return { sessionId, ...open(sessionId, []) };
  })
  .onRequest("session/set_mode", ({ params }) => {
    sessions.get(params.sessionId).mode = params.modeId;
    return {};
  })
  .onRequest("session/set_config_option", ({ params }) => {
    sessions.get(params.sessionId)[params.configId] = params.value;
    return { configOptions: settings(params.sessionId).configOptions };
  })
  .onRequest("session/close", ({ params }) => {
    sessions.delete(params.sessionId);
    return {};
  })
  .onRequest("session/prompt", prompt);

if (kind === "load") {
  agent.onRequest("session/load", async ({ params: { sessionId }, client }) => {
    for (const said of remembered(sessionId)) {
      const update = { sessionUpdate: "user_message_chunk", content: text(said) };
      await client.notify("session/update", { sessionId, update });
    }
    return open(sessionId, remembered(sessionId));
  });
} else if (kind === "resume") {
  agent.onRequest("session/resume", ({ params: { sessionId } }) => open(sessionId, remembered(sessionId)));
}
agent.connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
