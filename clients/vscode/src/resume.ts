// Hands a session to an agent, and starts that in a terminal. No shell is involved at any point.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rm, symlink } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { type ExportResult, type Format, isThreadkeepError, type Session, type Threadkeep } from "threadkeep";
import * as vscode from "vscode";
import { findOnPath } from "./programs.js";
import { bullets, plain, titleOf } from "./text.js";
import { confirm, withProgress, workspaceFolder } from "./ui.js";

const PREPARE_TIMEOUT_MS = 120_000;

const AGENTS: { label: string; format: Format; program: string }[] = [
  { label: "Claude Code", format: "claude-code", program: "claude" },
  { label: "Codex", format: "codex", program: "codex" },
  { label: "Gemini CLI", format: "gemini-cli", program: "gemini" },
  { label: "opencode", format: "opencode", program: "opencode" },
  { label: "pi", format: "pi", program: "pi" },
];

/** The variables that move an agent's folder out of the home folder. */
const MOVABLE: Partial<Record<Format, { variable: string; folder: string }>> = {
  "claude-code": { variable: "CLAUDE_CONFIG_DIR", folder: ".claude" },
  codex: { variable: "CODEX_HOME", folder: ".codex" },
};

export async function resumeInAgent(client: Threadkeep, session: Session): Promise<void> {
  const choices = AGENTS.map((agent) => ({ ...agent, description: findOnPath(agent.program) ?? "not on PATH" }));
  const agent = await vscode.window.showQuickPick(choices, { placeHolder: "Resume in" });
  if (!agent) return;
  const program = findOnPath(agent.program);
  if (!program) throw new Error(`${agent.program} is not on PATH. Install ${agent.label}, then try again.`);
  const cwd = session.cwd && existsSync(session.cwd) ? session.cwd : workspaceFolder();
  if (!cwd) throw new Error("The session's folder is not here. Open the folder to resume it in.");

  const params = { sessionId: session.sessionId, format: agent.format, cwd };
  const exportTo = (path: string) =>
    withProgress(`Exporting for ${agent.label}`, (options) =>
      client.call("session/export", { ...params, path }, options),
    );

  // A draft tells what would be run and lost, before anything is written where the agent looks.
  const draftHome = await mkdtemp(join(tmpdir(), "threadkeep-"));
  try {
    const draft = await exportTo(draftHome);
    // opencode imports its files from anywhere, and only adds to a session that it has.
    const home = agent.format === "opencode" ? draftHome : homedir();
    const commands = commandsOf(draft).map((words) => words.map((word) => word.replace(draftHome, () => home)));
    refuseVariables([program, cwd, ...commands.flat()]);
    const question = `Resume “${titleOf(session)}” in ${agent.label}?`;
    if (!(await confirm(question, describe(cwd, commands, draft.losses), "Resume"))) return;

    const target = (await linkedHome(agent.format, draftHome, cwd)) ?? home;
    if (target !== draftHome && !(await isWritten(exportTo(target)))) {
      const detail = "Its files stay as they are, so they may lack turns that were added elsewhere.";
      if (!(await confirm(`${agent.label} already has this session.`, detail, "Resume Its Copy"))) return;
    }
    await run(agent.label, program, cwd, commands);
  } finally {
    await rm(draftHome, { recursive: true, force: true });
  }
}

/** An export takes a home folder. If the agent's folder is moved, this makes one in `scratch` that links to it. */
async function linkedHome(format: Format, scratch: string, cwd: string): Promise<string | undefined> {
  const movable = MOVABLE[format];
  const named = movable && process.env[movable.variable];
  if (!movable || !named) return undefined;
  const moved = resolve(cwd, named);
  await mkdir(moved, { recursive: true });
  const home = await mkdtemp(join(scratch, "home-"));
  await symlink(moved, join(home, movable.folder), "junction");
  return home;
}

function commandsOf({ resume }: ExportResult): string[][] {
  if (!resume) throw new Error("The export does not say how to resume the session.");
  return resume.commands;
}

/** False if a file was in the way. The export has then written nothing. */
async function isWritten(exporting: Promise<ExportResult>): Promise<boolean> {
  try {
    await exporting;
    return true;
  } catch (error) {
    if (isThreadkeepError(error, "exportFailed") && error.message.endsWith("`overwrite`")) return false;
    throw error;
  }
}

/** VS Code expands `${…}` in what it starts a terminal with, and has no way to escape that. */
function refuseVariables(words: string[]): void {
  const word = words.find((word) => word.includes("${"));
  if (word) throw new Error(`The agent was not started, because VS Code would take a part of ${word} for a variable.`);
}

function describe(cwd: string, commands: string[][], losses: string[]): string {
  const show = (word: string) => (/^[\w./:=,@-]+$/.test(word) ? word : JSON.stringify(word));
  const lines = commands.map((words) => plain(words.map(show).join(" ")));
  const lost = losses.length > 0 ? ["", "What changes on the way:", bullets(losses)] : [];
  return [`This runs in ${plain(cwd)}:`, ...lines, ...lost].join("\n");
}

/** The last command is the agent's conversation. Those before it only prepare, and need no terminal. */
async function run(name: string, program: string, cwd: string, commands: string[][]): Promise<void> {
  const calls = commands.map((words) => words.slice(1));
  for (const args of calls.slice(0, -1)) {
    await withProgress(`Preparing ${name}`, ({ signal }) => {
      const running = promisify(execFile)(program, args, { cwd, signal, timeout: PREPARE_TIMEOUT_MS });
      running.child.stdin?.end();
      return running;
    });
  }
  // A terminal that is not transient would run the agent again when the window is reopened.
  vscode.window
    .createTerminal({ name, cwd, shellPath: program, shellArgs: calls.at(-1) ?? [], isTransient: true })
    .show();
}
