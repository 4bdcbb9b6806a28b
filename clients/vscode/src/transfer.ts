// Export to a file, and import.

import { type Format, type ImportReport, isThreadkeepError, type Session, type Threadkeep } from "threadkeep";
import * as vscode from "vscode";
import { count, titleOf } from "./text.js";
import { report, startFolder, withProgress } from "./ui.js";

const FILES = [
  { label: "Bundle", description: "everything, for another Threadkeep", format: "bundle", extension: "jsonl" },
  { label: "Markdown", description: "for people", format: "markdown", extension: "md" },
  { label: "HTML", description: "for people", format: "html", extension: "html" },
] as const;

export async function exportSession(client: Threadkeep, session: Session): Promise<void> {
  const choices = FILES.flatMap((file) => [
    { ...file, redact: false },
    { ...file, label: `${file.label}, redacted`, description: "with common credentials masked", redact: true },
  ]);
  const choice = await vscode.window.showQuickPick(choices, { placeHolder: "Export as" });
  if (!choice) return;
  const name =
    titleOf(session)
      .match(/[\p{L}\p{N}]{1,20}/gu)
      ?.slice(0, 4)
      .join("-") ?? "session";
  const defaultUri = vscode.Uri.joinPath(startFolder(), `${name}.${choice.extension}`);
  const target = await vscode.window.showSaveDialog({ title: "Export Session", defaultUri });
  if (!target) return;

  // The save dialog has already asked about replacing a file.
  const { format, redact } = choice;
  const params = { sessionId: session.sessionId, path: target.fsPath, format, redact, overwrite: true };
  const done = await withProgress("Exporting", (options) => client.call("session/export", params, options));
  const kinds = done.likelySecrets?.map((kind) => kind.rule).join(", ");
  const warning = kinds ? ` It holds likely secrets (${kinds}), which a redacted export masks.` : "";
  void report(warning ? "warning" : "info", `Exported to ${target.fsPath}.${warning}`, done.losses);
}

export async function importSessions(client: Threadkeep): Promise<void> {
  const source = await pickSource();
  if (!source) return;
  try {
    const done = await withProgress("Importing", (options) =>
      source === "agents" ? client.call("agent/import", {}, options) : client.call("session/import", source, options),
    );
    const isClean = done.problems.length === 0 && !done.warnings?.length;
    void report(isClean ? "info" : "warning", `Imported: ${summarize(done)}.`, detailsOf(done));
  } catch (error) {
    reportIncomplete(error);
  }
}

/** Takes in what was said to an agent that has exited. It speaks up only if that fails. */
export async function importNewTurns(client: Threadkeep, agent: Format): Promise<void> {
  const options = { location: vscode.ProgressLocation.Window, title: "Importing the new turns" };
  await vscode.window.withProgress(options, () => client.call("agent/import", { agent }).catch(reportIncomplete));
}

/** A failed or cancelled import keeps the sessions that it had finished. */
function reportIncomplete(error: unknown): void {
  if (!isThreadkeepError(error) || !error.data || !("sessions" in error.data)) throw error;
  void report("warning", `Import incomplete (${summarize(error.data)}): ${error.message}`, detailsOf(error.data));
}

async function pickSource(): Promise<"agents" | { path: string } | undefined> {
  const choices = [
    { label: "From my agents", description: "their own session folders", source: "agents" },
    { label: "From a file…", description: "a bundle, a transcript or a database", source: "file" },
    { label: "From a folder…", source: "folder" },
  ] as const;
  const source = (await vscode.window.showQuickPick(choices, { placeHolder: "Import sessions" }))?.source;
  if (!source || source === "agents") return source;
  const kinds = { canSelectFiles: source === "file", canSelectFolders: source === "folder" };
  const chosen = await vscode.window.showOpenDialog({ title: "Import Sessions", defaultUri: startFolder(), ...kinds });
  return chosen?.[0] && { path: chosen[0].fsPath };
}

function summarize({ sessions, problems, skipped }: ImportReport): string {
  const parts = [...Map.groupBy(sessions, ({ status }) => status)].map(
    ([status, group]) => `${count(group.length, "session")} ${status}`,
  );
  if (problems.length > 0) parts.push(count(problems.length, "problem"));
  if (skipped.length > 0) parts.push(`${count(skipped.length, "file")} skipped`);
  return parts.join(", ") || "nothing";
}

function detailsOf({ problems, skipped, warnings = [] }: ImportReport): string[] {
  return [
    ...problems.map(({ path, line, message }) => `${path}${line ? `:${line}` : ""}: ${message}`),
    ...warnings.map(({ path, message }) => `${path}: ${message}`),
    ...skipped.map(({ path, reason }) => `${path}: skipped: ${reason}`),
  ];
}
