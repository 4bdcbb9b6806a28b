// Continues a session in an agent. The sidecar checks it, writes it for the agent and says what to run.

import { existsSync } from "node:fs";
import {
  type AgentInfo,
  type CallOptions,
  isThreadkeepError,
  type Params,
  type ResumeResult,
  type Session,
  type Threadkeep,
} from "threadkeep";
import * as vscode from "vscode";
import { type Launch, launchesOf } from "./launches.js";
import { withRepairs } from "./repairs.js";
import { runInTerminal } from "./terminal.js";
import { bullets, plain, titleOf } from "./text.js";
import { importNewTurns } from "./transfer.js";
import { confirm, showError, withProgress, workspaceFolder } from "./ui.js";

export async function resumeInAgent(client: Threadkeep, session: Session): Promise<void> {
  const openFolder = workspaceFolder();
  if (!openFolder) return askForFolder(session);
  const choice = await pickAgent(client);
  if (!choice) return;
  const { agent, name, program } = choice;
  if (!program) throw new Error(`${name} is not on PATH. Install it, then try again.`);

  // A dry run would not see the turns that an agent has added, so its answer could not be shown as the plan.
  const ready = await withRepairs(client, session, (repairs) =>
    withProgress(`Preparing ${name}`, (options) => prepare(client, { ...repairs, agent }, openFolder, options)),
  );
  if (!ready) return;
  const launches = launchesOf(program, ready);
  if (!(await confirm(`Resume “${titleOf(session)}” in ${name}?`, describe(ready), "Resume"))) return;
  // The conversation may take hours, and the command is done once it has begun.
  void converse(client, name, launches, ready).catch(showError);
}

/** In a window with no folder, VS Code gives a terminal only in the home folder. */
async function askForFolder({ cwd }: Session): Promise<void> {
  const own = cwd && existsSync(cwd) ? vscode.Uri.file(cwd) : undefined;
  const action = own ? "Open the Session's Folder" : "Open a Folder";
  const message = "An agent can run only in a window that has a folder open. Open one, then resume again.";
  if (await vscode.window.showInformationMessage(message, action)) {
    await vscode.commands.executeCommand("vscode.openFolder", own);
  }
}

async function pickAgent(client: Threadkeep): Promise<AgentInfo | undefined> {
  const choices = (await client.call("agent/list")).agents
    .filter(({ canResume }) => canResume)
    .sort((one, other) => Number(other.installed) - Number(one.installed))
    .map((agent) => ({ ...agent, label: agent.name, description: plain(agent.program ?? "not on PATH") }));
  return vscode.window.showQuickPick(choices, { placeHolder: "Resume in" });
}

/** A session whose folder is gone gets the open one. */
async function prepare(
  client: Threadkeep,
  params: Params<"session/resume">,
  openFolder: string,
  options: CallOptions,
): Promise<ResumeResult> {
  try {
    return await client.call("session/resume", params, options);
  } catch (error) {
    const lacksFolder = isThreadkeepError(error) && error.problems.some(({ code }) => code === "folderMissing");
    if (!lacksFolder) throw error;
    return client.call("session/resume", { ...params, cwd: openFolder }, options);
  }
}

function describe({ resume, size, notableLosses, warnings }: ResumeResult): string {
  const quoted = (word: string) => (/^[\w./:=,@-]+$/.test(word) ? word : JSON.stringify(word));
  const commands = resume.commands.map((words) => plain(words.map(quoted).join(" ")));
  const notes = [`The conversation has about ${size.tokens.toLocaleString()} tokens.`, ...notableLosses, ...warnings];
  return [`This runs in ${plain(resume.cwd ?? "")}:`, ...commands, "", bullets(notes)].join("\n");
}

/** The last command is the agent's conversation. Those before it prepare the agent. */
async function converse(client: Threadkeep, name: string, launches: Launch[], ready: ResumeResult): Promise<void> {
  const { agent, env, resume } = ready;
  for (const [index, launch] of launches.entries()) {
    const status = await runInTerminal({ name, ...launch, env, cwd: resume.cwd ?? undefined });
    const isConversation = index === launches.length - 1;
    if (!isConversation && status !== 0) throw new Error(`${name} did not take the session. Its terminal says why.`);
  }
  await importNewTurns(client, agent);
}
