// Renaming and forking a session, and the way into the trash and out of it.

import type { Session, Threadkeep } from "threadkeep";
import * as vscode from "vscode";
import { count, titleOf } from "./text.js";
import { allSessions, confirm, showError, withProgress } from "./ui.js";

const FOR_GOOD = "This cannot be undone. The agents' own files stay.";

export async function rename(client: Threadkeep, { sessionId, displayTitle }: Session): Promise<void> {
  const prompt = "An empty title brings back the automatic one.";
  const title = await vscode.window.showInputBox({ title: "Rename Session", value: displayTitle ?? "", prompt });
  if (title !== undefined) await client.call("session/patch", { sessionId, title: title.trim() || null });
}

export async function fork(client: Threadkeep, { sessionId, displayTitle }: Session): Promise<void> {
  const value = `${displayTitle ?? "Untitled session"} (fork)`;
  const title = await vscode.window.showInputBox({ title: "Fork Session", value, prompt: "The title of the copy." });
  if (title === undefined) return;
  const params = { sessionId, title: title.trim() || null };
  const { session } = await withProgress("Forking", (options) => client.call("session/fork", params, options));
  await vscode.commands.executeCommand("threadkeep.view", session);
}

export async function moveToTrash(client: Threadkeep, session: Session): Promise<void> {
  await client.call("session/delete", { sessionId: session.sessionId });
  void vscode.window
    .showInformationMessage(`“${titleOf(session)}” is in the trash.`, "Undo")
    .then((answer) => answer && restore(client, session).catch(showError));
}

export async function restore(client: Threadkeep, { sessionId }: Session): Promise<void> {
  await client.call("session/undelete", { sessionId });
}

export async function deleteForGood(client: Threadkeep, session: Session): Promise<void> {
  if (!(await confirm(`Delete “${titleOf(session)}” for good?`, FOR_GOOD, "Delete"))) return;
  await withProgress("Deleting", (options) => client.call("session/purge", { sessionId: session.sessionId }, options));
}

export async function emptyTrash(client: Threadkeep): Promise<void> {
  const { length } = await allSessions(client, ["trashed"]);
  if (length === 0) {
    void vscode.window.showInformationMessage("The trash is empty.");
  } else if (await confirm(`Delete ${count(length, "session")} for good?`, FOR_GOOD, "Delete")) {
    await withProgress("Emptying the trash", (options) => client.call("session/purge", { all: true }, options));
  }
}
