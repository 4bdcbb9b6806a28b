// One turn of the real Claude Agent SDK, to be run in the sandbox. It prints the SDK's id for the session.

import assert from "node:assert/strict";
import { type Options, query } from "@anthropic-ai/claude-agent-sdk";

export interface TurnOptions {
  prompt: string;
  resume?: string;
  /** Without it this is the control, which does not even import Threadkeep. */
  db?: string;
  /** Kills the sidecar at the agent's first message. */
  kills?: boolean;
}

const MODEL = "claude-sonnet-4-5";
const { prompt, resume, db, kills }: TurnOptions = JSON.parse(process.argv[2] ?? "");
const own: Options = { allowedTools: ["Bash"], ...(resume && { resume }) };

async function run(options: Options, onStart?: () => void): Promise<void> {
  let sessionId: string | undefined;
  for await (const message of query({ prompt, options })) {
    assert.ok(message.type !== "system" || message.subtype !== "mirror_error", JSON.stringify(message));
    if (!sessionId) onStart?.();
    sessionId = message.session_id;
  }
  process.stdout.write(`${sessionId}\n`);
}

if (db) {
  const { ClaudeStore } = await import("../src/claude-agent-sdk/index.js");
  const store = await ClaudeStore.start({ clientInfo: { name: "test" }, db });
  const options = await store.open(own, { config: { provider: "anthropic", model: MODEL, approval: "auto" } });
  await run(options, () => kills && process.kill(store.client.pid ?? assert.fail("there is no process"), "SIGKILL"));
  await store.close();
} else {
  await run({ ...own, model: MODEL, permissionMode: "acceptEdits" });
}
