// Switching to a session: repairs and consent first, warnings afterwards.

import {
  type Approval,
  type ConfigField,
  type FieldProblem,
  isThreadkeepError,
  type Overrides,
  type Session,
  type SwitchResult,
  type Threadkeep,
} from "threadkeep";
import * as vscode from "vscode";
import { askForConsent } from "./consent.js";
import { bullets, plain, titleOf } from "./text.js";
import { confirm } from "./ui.js";

const APPROVALS: Approval[] = ["interactive", "auto", "yolo"];

interface Repairs {
  sessionId: string;
  expectedHead: string;
  overrides: Overrides;
  accept: ConfigField[];
}

export async function switchTo(client: Threadkeep, session: Session): Promise<void> {
  const result = await withRepairs(client, session, (params) => client.call("session/switch", params));
  if (result) showWarnings(result);
}

/** Tries `attempt` until the user has given all repairs and consent that it needs. Undefined if they give up. */
export async function withRepairs<T>(
  client: Threadkeep,
  { sessionId }: Session,
  attempt: (params: Repairs) => Promise<T>,
): Promise<T | undefined> {
  // With the head, consent cannot fall to a value that arrived while the dialog was open.
  const { session } = await client.call("session/get", { sessionId });
  const params: Repairs = { sessionId, expectedHead: session.head, overrides: {}, accept: [] };
  for (;;) {
    try {
      return await attempt(params);
    } catch (error) {
      if (!isThreadkeepError(error, "consentRequired", "invalidConfig")) throw error;
      if (error.kind === "consentRequired") {
        if (!(await askForConsent(session, error.problems))) return;
        params.accept.push(...error.problems.map(({ field }) => field as ConfigField));
      } else {
        const detail = bullets(error.problems.map(({ field, message }) => `${field}: ${message}`));
        if (!(await confirm(`“${titleOf(session)}” cannot be restored as it is.`, detail, "Repair"))) return;
        for (const problem of error.problems) {
          const value = await askForRepair(problem);
          if (value === undefined) return;
          Object.assign(params.overrides, { [problem.field]: value });
        }
      }
    }
  }
}

export function showWarnings({ warnings }: SwitchResult): void {
  for (const { message } of warnings) void vscode.window.showWarningMessage(plain(message));
}

/** A new value, null to clear an optional field, or undefined if the user gives up. */
async function askForRepair({ field, message }: FieldProblem): Promise<string | null | undefined> {
  const options = { title: plain(`${field}: ${message}`), ignoreFocusOut: true };
  if (field === "provider" || field === "model") return vscode.window.showInputBox(options);
  if (field === "approval") return vscode.window.showQuickPick(APPROVALS, options);
  if (field === "sandbox") return vscode.window.showQuickPick(["readOnly", "workspaceWrite"], options);
  return (await vscode.window.showQuickPick([plain(`Remove ${field}`)], options)) && null;
}
