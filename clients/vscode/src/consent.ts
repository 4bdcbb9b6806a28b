// Asks the user whether a session may have a config that they did not choose.

import type { ConfigField, FieldProblem, Session } from "threadkeep";
import * as vscode from "vscode";
import { bullets, titleOf } from "./text.js";
import { showText } from "./ui.js";

/** The fields that decide what an agent may do, and where its requests go. */
export const CONFIRMED: ConfigField[] = ["approval", "sandbox", "provider", "baseUrl", "settings"];

const SETTINGS_SHOWN = 200;
const ALLOW = "Allow";
const CHANGE = "Change…";
const READ_SETTINGS = "Read the Settings";

export async function askForConsent(
  session: Session,
  problems: FieldProblem[],
): Promise<"allow" | "change" | "giveUp"> {
  const longSettings = problems.find(({ field, value }) => field === "settings" && value && isLong(value))?.value;
  const answer = await vscode.window.showWarningMessage(
    `“${titleOf(session)}” needs your consent.`,
    { modal: true, detail: bullets(problems.map(explain)) },
    ...(longSettings ? [ALLOW, CHANGE, READ_SETTINGS] : [ALLOW, CHANGE]),
  );
  // The question is not asked again, because it would cover the text.
  if (longSettings && answer === READ_SETTINGS) await showText(longSettings);
  if (answer === ALLOW) return "allow";
  return answer === CHANGE ? "change" : "giveUp";
}

/** What a field means for the user. One that was removed has no value. */
function explain({ field, value, message }: FieldProblem): string {
  switch (field) {
    case "approval":
      return `The agent may act without asking you (approval: ${value}).`;
    case "sandbox":
      return value ? `The agent's commands may change files (sandbox: ${value}).` : "The agent has no sandbox.";
    case "provider":
      return `The conversation goes to another provider: ${value}.`;
    case "baseUrl":
      return value
        ? `The conversation and your API key go to ${value}.`
        : "Its own endpoint was removed, so the conversation goes to the provider's.";
    case "settings":
      return value
        ? `It has settings, which can allow tools and start programs: ${shortened(value)}.`
        : "Its settings were removed, with any limits that they set.";
    default:
      return `${field}: ${message}`;
  }
}

function isLong(settings: string): boolean {
  return [...settings].length > SETTINGS_SHOWN;
}

function shortened(settings: string): string {
  return isLong(settings) ? `${[...settings].slice(0, SETTINGS_SHOWN).join("")}… (cut short)` : settings;
}
