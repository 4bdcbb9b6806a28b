// The active session: switching to it, coming back to it, and showing it in the status bar.

import { isThreadkeepError, type Session, type SwitchResult, type Threadkeep } from "threadkeep";
import * as vscode from "vscode";
import { withRepairs } from "./repairs.js";
import { describe, plain, shortTitleOf, titleOf } from "./text.js";

export async function switchTo(client: Threadkeep, session: Session): Promise<void> {
  const result = await withRepairs(client, session, (params) => client.call("session/switch", params));
  if (result) showWarnings(result);
}

/** Activates the session that this workspace last had. No dialog greets a user who has only opened a window. */
export async function switchBack(client: Threadkeep): Promise<void> {
  const sessionId = client.info.lastSessionId;
  const session = sessionId && (await liveSession(client, sessionId));
  if (!session) return;
  try {
    showWarnings(await client.call("session/switch", { sessionId: session.sessionId }));
  } catch (error) {
    if (!isThreadkeepError(error, "consentRequired", "invalidConfig")) throw error;
    void vscode.window
      .showWarningMessage(`“${titleOf(session)}” has changed since you used it, so it is not active.`, "Review")
      .then((answer) => answer && vscode.commands.executeCommand("threadkeep.switch", session));
  }
}

export async function activeSession(client: Threadkeep): Promise<Session | undefined> {
  const { sessionId } = await client.call("session/active");
  return sessionId ? liveSession(client, sessionId) : undefined;
}

/** Undefined if some program has deleted it. */
async function liveSession(client: Threadkeep, sessionId: string): Promise<Session | undefined> {
  try {
    const { session } = await client.call("session/get", { sessionId });
    return session.trashedAt ? undefined : session;
  } catch (error) {
    if (isThreadkeepError(error, "notFound")) return undefined;
    throw error;
  }
}

export function showWarnings({ session, warnings }: SwitchResult): void {
  for (const { message } of warnings) void vscode.window.showWarningMessage(`“${titleOf(session)}”: ${plain(message)}`);
}

export class ActiveSessionItem implements vscode.Disposable {
  readonly #item = vscode.window.createStatusBarItem("active", vscode.StatusBarAlignment.Left);

  constructor() {
    this.#item.name = "Threadkeep Session";
    this.#item.command = "threadkeep.switch";
  }

  show(active: Session | undefined): void {
    if (!active) {
      this.#item.hide();
      return;
    }
    this.#item.text = `$(comment-discussion) ${shortTitleOf(active)}`;
    this.#item.tooltip = describe(active);
    this.#item.show();
  }

  dispose(): void {
    this.#item.dispose();
  }
}
