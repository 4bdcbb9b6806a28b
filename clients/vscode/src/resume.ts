// Continues a session in an agent. The sidecar checks it, writes it for the agent and says what to run.

import {
  type AgentInfo,
  isThreadkeepError,
  type Params,
  type ResumeResult,
  type Session,
  type Threadkeep,
} from "threadkeep";
import * as vscode from "vscode";
import { withRepairs } from "./repairs.js";
import { checkCommand, runInTerminal } from "./terminal.js";
import { bullets, plain, titleOf } from "./text.js";
import { importNewTurns } from "./transfer.js";
import { confirm, showError, withProgress, workspaceFolder } from "./ui.js";

export async function resumeInAgent(client: Threadkeep, session: Session): Promise<void> {
  const choice = await pickAgent(client);
  if (!choice) return;
  const { agent, name, program } = choice;
  if (!program) throw new Error(`${name} is not on PATH. Install it, then try again.`);

  let confirmedPlan: string | undefined;
  // The real call first takes in what the agents have added, so it can need consent that the dry run did not.
  const ready = await withRepairs(client, session, async (repairs) => {
    const { params, result: planned } = await plan(client, { ...repairs, agent });
    checkCommand(program, planned);
    const detail = describe(planned);
    const question = `Resume “${titleOf(session)}” in ${name}?`;
    if (detail !== confirmedPlan && !(await confirm(question, detail, "Resume"))) return undefined;
    confirmedPlan = detail;

    const result = await withProgress(`Preparing ${name}`, (options) => client.call("session/resume", params, options));
    for (const note of new Set(notesOf(result)).difference(new Set(notesOf(planned)))) {
      void vscode.window.showWarningMessage(plain(note));
    }
    return result;
  });
  if (!ready) return;
  checkCommand(program, ready);
  // The conversation may take hours, and the command is done once it has begun.
  void converse(client, name, program, ready).catch(showError);
}

async function pickAgent(client: Threadkeep): Promise<AgentInfo | undefined> {
  const choices = (await client.call("agent/list")).agents
    .filter(({ canResume }) => canResume)
    .sort((one, other) => Number(other.installed) - Number(one.installed))
    .map((agent) => ({ ...agent, label: agent.name, description: plain(agent.program ?? "not on PATH") }));
  return vscode.window.showQuickPick(choices, { placeHolder: "Resume in" });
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

function notesOf({ notableLosses, warnings }: ResumeResult): string[] {
  return [...notableLosses, ...warnings];
}

function describe(planned: ResumeResult): string {
  const { resume, size } = planned;
  const quoted = (word: string) => (/^[\w./:=,@-]+$/.test(word) ? word : JSON.stringify(word));
  const commands = resume.commands.map((words) => plain(words.map(quoted).join(" ")));
  const notes = [`The conversation has about ${size.tokens.toLocaleString()} tokens.`, ...notesOf(planned)];
  return [`This runs in ${plain(resume.cwd ?? "")}:`, ...commands, "", bullets(notes)].join("\n");
}

/** The last command is the agent's conversation. Those before it prepare the agent. */
async function converse(client: Threadkeep, name: string, program: string, ready: ResumeResult): Promise<void> {
  const { agent, env, resume } = ready;
  for (const [index, [, ...args]] of resume.commands.entries()) {
    const status = await runInTerminal({ name, program, args, env, cwd: resume.cwd ?? undefined });
    const isConversation = index === resume.commands.length - 1;
    if (!isConversation && status !== 0) throw new Error(`${name} did not take the session. Its terminal says why.`);
  }
  await importNewTurns(client, agent);
}
