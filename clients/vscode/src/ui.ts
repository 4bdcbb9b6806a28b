// Dialogs that several commands share.

import { homedir } from "node:os";
import { type CallOptions, isThreadkeepError, type Session, type Shelf, type Threadkeep } from "threadkeep";
import * as vscode from "vscode";
import { inARow, messageOf, plain, shortIdsOfNamesakes, summaryOf, titleOf } from "./text.js";

export function workspaceFolder(): string | undefined {
  return vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
}

export function startFolder(): vscode.Uri {
  return vscode.Uri.file(workspaceFolder() ?? homedir());
}

export async function allSessions(client: Threadkeep, shelves: Shelf[]): Promise<Session[]> {
  const sessions = [];
  for await (const session of client.items("session/list", { shelves, limit: 500 })) sessions.push(session);
  return sessions;
}

export async function pickSession(client: Threadkeep, shelf: Shelf): Promise<Session | undefined> {
  const sessions = await allSessions(client, [shelf]);
  if (sessions.length === 0) {
    void vscode.window.showInformationMessage(shelf === "trashed" ? "The trash is empty." : "There are no sessions.");
    return undefined;
  }
  const shortIds = shortIdsOfNamesakes(sessions);
  const items = sessions.map((session) => ({
    label: titleOf(session),
    // The whole title is there to be searched, and may fill its line.
    detail: inARow([summaryOf(session), shortIds.get(session.sessionId), session.cwd]),
    session,
  }));
  const options = { placeHolder: "Choose a session", matchOnDetail: true };
  return (await vscode.window.showQuickPick(items, options))?.session;
}

export function showError(error: unknown): void {
  if (!isThreadkeepError(error, "cancelled")) void vscode.window.showErrorMessage(messageOf(error));
}

export async function confirm(question: string, detail: string, action: string): Promise<boolean> {
  return (await vscode.window.showWarningMessage(question, { modal: true, detail }, action)) === action;
}

/** Runs a long call under a notification with a progress bar and a Cancel button. */
export async function withProgress<T>(title: string, run: (options: CallOptions) => Promise<T>): Promise<T> {
  const options = { title, location: vscode.ProgressLocation.Notification, cancellable: true };
  return vscode.window.withProgress(options, (bar, token) => {
    const abort = new AbortController();
    token.onCancellationRequested(() => abort.abort());
    let shown = 0;
    return run({
      signal: abort.signal,
      onProgress: ({ percentage = shown }) => {
        bar.report({ increment: percentage - shown });
        shown = percentage;
      },
    });
  });
}

/** Shows a notification, with a button that lists `details` in an editor if there are any. */
export async function report(level: "info" | "warning", message: string, details: string[]): Promise<void> {
  const show = level === "info" ? vscode.window.showInformationMessage : vscode.window.showWarningMessage;
  if (await show(plain(message), ...(details.length > 0 ? ["Show Details"] : []))) await showText(details.join("\n"));
}

/** Opens text in an untitled editor. */
export async function showText(content: string): Promise<void> {
  await vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ content }));
}
