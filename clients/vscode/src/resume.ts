// Gets a session ready for an agent, and starts that in a terminal. No shell is involved at any point.

import { execFile } from "node:child_process";
import { homedir } from "node:os";
import { promisify } from "node:util";
import { isThreadkeepError, type Params, type ResumeResult, type Session, type Threadkeep } from "threadkeep";
import * as vscode from "vscode";
import { withRepairs } from "./switch.js";
import { bullets, plain, titleOf } from "./text.js";
import { confirm, withProgress, workspaceFolder } from "./ui.js";

const PREPARE_TIMEOUT_MS = 120_000;

export async function resumeInAgent(client: Threadkeep, session: Session): Promise<void> {
  const choices = (await client.call("agent/list")).agents
    .filter(({ canResume }) => canResume)
    .map((agent) => ({ ...agent, label: agent.name, description: agent.program ?? "not on PATH" }));
  const choice = await vscode.window.showQuickPick(choices, { placeHolder: "Resume in" });
  if (!choice) return;
  const { agent, name, program } = choice;
  if (!program) throw new Error(`${name} is not on PATH. Install it, then try again.`);

  const planned = await withRepairs(client, session, (params) => plan(client, { ...params, agent }));
  if (!planned) return;
  refuseVariables(program, planned.result);
  if (!(await confirm(`Resume “${titleOf(session)}” in ${name}?`, describe(planned.result), "Resume"))) return;

  const ready = await withProgress(`Preparing ${name}`, (options) =>
    client.call("session/resume", planned.params, options),
  );
  refuseVariables(program, ready);
  for (const warning of ready.warnings.filter((warning) => !planned.result.warnings.includes(warning))) {
    void vscode.window.showWarningMessage(plain(warning));
  }
  await run(name, program, ready);
}

/** A dry run, which tells what would be run and lost. A session whose folder is gone gets the open one. */
async function plan(
  client: Threadkeep,
  params: Params<"session/resume">,
): Promise<{ params: Params<"session/resume">; result: ResumeResult }> {
  try {
    return { params, result: await client.call("session/resume", { ...params, dryRun: true }) };
  } catch (error) {
    const lacksFolder = isThreadkeepError(error) && error.problems.some(({ code }) => code === "folderMissing");
    if (!lacksFolder || params.cwd) throw error;
    const cwd = workspaceFolder();
    if (!cwd) throw new Error("The session's folder is not here. Open the folder to resume it in.");
    return plan(client, { ...params, cwd });
  }
}

/** VS Code expands `${…}` in what it starts a terminal with, and has no way to escape that. */
function refuseVariables(program: string, { resume, env }: ResumeResult): void {
  const words = [program, resume.cwd ?? "", ...resume.commands.flat(), ...Object.values(env)];
  const word = words.find((word) => word.includes("${"));
  if (word) throw new Error(`The agent was not started, because VS Code would take a part of ${word} for a variable.`);
}

function describe({ resume: { cwd, commands }, notableLosses, warnings }: ResumeResult): string {
  const show = (word: string) => (/^[\w./:=,@-]+$/.test(word) ? word : JSON.stringify(word));
  const lines = commands.map((words) => plain(words.map(show).join(" ")));
  const lost = notableLosses.length > 0 ? ["", "What changes on the way:", bullets(notableLosses)] : [];
  return [`This runs in ${plain(cwd ?? "")}:`, ...lines, ...lost, ...warnings.map(plain)].join("\n");
}

/** The last command is the agent's conversation. Those before it only prepare, and need no terminal. */
async function run(name: string, program: string, { resume, env }: ResumeResult): Promise<void> {
  const cwd = resume.cwd ?? homedir();
  const calls = resume.commands.map((words) => words.slice(1));
  for (const args of calls.slice(0, -1)) {
    await withProgress(`Preparing ${name}`, ({ signal }) => {
      const options = { cwd, env: { ...process.env, ...env }, signal, timeout: PREPARE_TIMEOUT_MS };
      const running = promisify(execFile)(program, args, options);
      running.child.stdin?.end();
      return running;
    });
  }
  // A terminal that is not transient would run the agent again when the window is reopened.
  vscode.window
    .createTerminal({ name, cwd, env, shellPath: program, shellArgs: calls.at(-1) ?? [], isTransient: true })
    .show();
}
