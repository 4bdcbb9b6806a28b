// Gets a session past the sidecar's check of its config, by asking the user for what that check wants.

import { isDeepStrictEqual } from "node:util";
import {
  type ConfigField,
  type FieldProblem,
  isThreadkeepError,
  type Overrides,
  type Session,
  type Threadkeep,
} from "threadkeep";
import * as vscode from "vscode";
import { askForConsent } from "./consent.js";
import { bullets, plain, titleOf } from "./text.js";
import { allSessions, confirm } from "./ui.js";

const FIELD_NAMES: Record<ConfigField, string> = {
  provider: "provider",
  model: "model",
  approval: "approval mode",
  sandbox: "sandbox",
  baseUrl: "endpoint",
  maxSteps: "limit on steps",
  settings: "settings",
};

interface Choice extends vscode.QuickPickItem {
  /** Null clears the field. */
  value: string | null;
}

const APPROVALS: Choice[] = [
  { value: "interactive", label: "Ask me first", description: "interactive" },
  { value: "auto", label: "Ask only for risky actions", description: "auto" },
  { value: "yolo", label: "Never ask", description: "yolo" },
];
const SANDBOXES: Choice[] = [
  { value: "readOnly", label: "Only read files", description: "readOnly" },
  { value: "workspaceWrite", label: "Change files in the project", description: "workspaceWrite" },
  { value: "fullAccess", label: "Change any file", description: "fullAccess" },
];

interface Repairs {
  sessionId: string;
  expectedHead: string | null;
  overrides: Overrides;
  accept: ConfigField[];
}

/** Tries `attempt` until the user has given all repairs and consent that it needs. Undefined if they give up. */
export async function withRepairs<T>(
  client: Threadkeep,
  { sessionId }: Session,
  attempt: (params: Repairs) => Promise<T>,
): Promise<T | undefined> {
  const read = async () => (await client.call("session/get", { sessionId })).session;
  const overrides: Overrides = {};
  let accept: ConfigField[] = [];
  let session = await read();
  for (;;) {
    try {
      // With the head, consent cannot fall to a value that arrived while the dialog was open.
      return await attempt({ sessionId, overrides, accept, expectedHead: accept.length > 0 ? session.head : null });
    } catch (error) {
      if (!isThreadkeepError(error, "consentRequired", "invalidConfig", "conflict")) throw error;
      const before = session;
      session = await read();
      if (!isDeepStrictEqual(session.config, before.config)) {
        accept = [];
      } else if (error.kind === "conflict") {
        if (accept.length === 0 || session.head === before.head) throw error;
      } else if (error.kind === "invalidConfig") {
        // Consent is asked for once the config is whole.
        const faults = error.problems.filter(({ code }) => code !== "needsConsent");
        if (!(await confirmRepair(session, faults))) return;
        if (!(await chooseValues(client, session, faults, overrides))) return;
      } else {
        const answer = await askForConsent(session, error.problems);
        if (answer === "allow") accept = [...accept, ...error.problems.map(fieldOf)];
        else if (answer !== "change" || !(await chooseValues(client, session, error.problems, overrides))) return;
      }
    }
  }
}

function fieldOf({ field }: FieldProblem): ConfigField {
  return field as ConfigField;
}

function confirmRepair(session: Session, faults: FieldProblem[]): Promise<boolean> {
  const explain = (fault: FieldProblem) => {
    const name = FIELD_NAMES[fieldOf(fault)];
    return fault.code === "missing" ? `It has no ${name} yet.` : `Its ${name} cannot be used: ${fault.message}.`;
  };
  return confirm(`“${titleOf(session)}” needs a few choices from you.`, bullets(faults.map(explain)), "Choose");
}

/** Puts a new value for each field into `overrides`. False if the user gives up. */
async function chooseValues(
  client: Threadkeep,
  session: Session,
  problems: FieldProblem[],
  overrides: Overrides,
): Promise<boolean> {
  for (const field of problems.map(fieldOf)) {
    const title = `Choose the ${FIELD_NAMES[field]} for “${titleOf(session)}”`;
    const value =
      field === "provider" || field === "model"
        ? await pickOrType(title, await otherValuesInUse(client, field, { ...session.config, ...overrides }))
        : (await vscode.window.showQuickPick(fixedChoices(field), { title, ignoreFocusOut: true }))?.value;
    if (value === undefined) return false;
    Object.assign(overrides, { [field]: value });
  }
  return true;
}

function fixedChoices(field: ConfigField): Choice[] {
  if (field === "approval") return APPROVALS;
  if (field === "sandbox") return SANDBOXES;
  return [{ value: null, label: `Remove the ${FIELD_NAMES[field]}` }];
}

/** The providers of the user's sessions, or their models with the current provider. The latest come first. */
async function otherValuesInUse(
  client: Threadkeep,
  field: "provider" | "model",
  current: { provider?: unknown; model?: unknown },
): Promise<string[]> {
  const values = (await allSessions(client, ["active"]))
    .filter(({ config }) => field === "provider" || config?.provider === current.provider)
    .map(({ config }) => config?.[field])
    .filter((value) => value !== current[field]);
  return [...new Set(values)].filter((value): value is string => typeof value === "string" && value.trim() !== "");
}

async function pickOrType(title: string, values: string[]): Promise<string | undefined> {
  const options = { title, ignoreFocusOut: true };
  if (values.length > 0) {
    const choices: Choice[] = values.map((value) => ({ value, label: plain(value) }));
    const other: Choice = { value: null, label: "$(edit) Type another…", alwaysShow: true };
    const placeHolder = "Your other sessions use these";
    const choice = await vscode.window.showQuickPick([...choices, other], { ...options, placeHolder });
    if (choice?.value !== null) return choice?.value;
  }
  const validateInput = (text: string) => (text.trim() ? undefined : "Type a name.");
  return (await vscode.window.showInputBox({ ...options, validateInput }))?.trim();
}
