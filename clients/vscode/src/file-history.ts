// The tool calls, in all sessions, that changed a file.

import { realpath } from "node:fs/promises";
import { basename } from "node:path";
import type { Hit, Threadkeep } from "threadkeep";
import * as vscode from "vscode";
import { hitItems } from "./hits.js";
import { count, plain } from "./text.js";

/** Menus name the file, and the command palette means the one that is being edited. */
export async function pickFileChange(client: Threadkeep, given: vscode.Uri | undefined): Promise<Hit | undefined> {
  const uri = given ?? vscode.window.activeTextEditor?.document.uri;
  if (!uri || uri.scheme === "untitled") {
    void vscode.window.showInformationMessage("Open a file first, or choose one in the Explorer.");
    return undefined;
  }
  const name = plain(basename(uri.fsPath));
  const options = { location: vscode.ProgressLocation.Window, title: `Looking for changes to ${name}` };
  const hits = await vscode.window.withProgress(options, () => changesTo(client, uri.fsPath));
  if (hits.length === 0) {
    void vscode.window.showInformationMessage(`No session that Threadkeep has is known to have changed ${name}.`);
    return undefined;
  }
  const sessionCount = new Set(hits.map(({ sessionId }) => sessionId)).size;
  const choice = await vscode.window.showQuickPick(hitItems(hits), {
    title: `${count(sessionCount, "session")} changed ${name}`,
    placeHolder: "Choose a change to see it in its session",
    matchOnDescription: true,
    matchOnDetail: true,
  });
  return choice?.hit;
}

async function changesTo(client: Threadkeep, path: string): Promise<Hit[]> {
  const hits = new Map<string, Hit>();
  // In a folder that was opened through a symbolic link, agents see the real path.
  for (const file of new Set([path, await realpath(path).catch(() => path)])) {
    for await (const hit of client.items("session/search", { file, limit: 200 })) {
      if (hit.relation === "changed") hits.set(JSON.stringify([hit.sessionId, hit.entryId]), hit);
    }
  }
  return [...hits.values()];
}
