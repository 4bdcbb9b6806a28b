// A second extension, which uses what Threadkeep exports.

import * as vscode from "vscode";
import type { ThreadkeepApi } from "../../src/api.js";

export function activate(context: vscode.ExtensionContext): void {
  context.subscriptions.push(vscode.commands.registerCommand("guest.visit", visit));
}

async function visit(): Promise<void> {
  const api = await vscode.extensions.getExtension<ThreadkeepApi>("threadkeep.threadkeep-vscode")?.activate();
  if (!api) throw new Error("Threadkeep is not installed.");
  const client = await api.connect({ clientInfo: { name: "guest" } });
  const kindOf = (error: unknown) => (api.isThreadkeepError(error) ? error.kind : "an unknown error");
  const seen = [
    `version ${api.version}`,
    (await client.call("session/active")).sessionId ?? "no active session",
    await client.call("session/get", { sessionId: "none" }).catch(kindOf),
    await api.connect({ clientInfo: { name: "vscode" } }).catch((error) => error.message),
  ];

  const sessionId = "visit";
  const config = { provider: "anthropic", model: "claude-sonnet-4-5", approval: "interactive" } as const;
  await client.call("session/create", { sessionId, title: "A visit", config });
  await client.call("session/append", {
    sessionId,
    entries: [{ id: "hello", kind: "message", role: "user", content: "Hello from a guest" }],
  });
  await client.call("session/switch", { sessionId });
  await client.close();
  await api.showTranscript(sessionId, "hello");
  void vscode.window.showInformationMessage(`The guest saw: ${seen.join(", ")}`);
}
