// Runs an agent in a terminal, with its arguments as they are and no shell.

import { randomUUID } from "node:crypto";
import { homedir } from "node:os";
import type { ResumeResult } from "threadkeep";
import * as vscode from "vscode";

interface Command {
  name: string;
  program: string;
  args: string[];
  cwd: string | undefined;
  env: Record<string, string>;
}

/** Refuses a command in which text of a session would not stay text. */
export function checkCommand(program: string, { resume, env }: ResumeResult): void {
  const refuse = (reason: string) => new Error(`The agent was not started, because ${reason}.`);
  const args = resume.commands.flat();
  // VS Code expands `${…}` in what it starts a terminal with, and has no way to escape that.
  const variable = [program, resume.cwd ?? "", ...args, ...Object.values(env)].find((word) => word.includes("${"));
  if (variable) throw refuse(`VS Code would take a part of ${variable} for a variable`);
  // Windows runs such a launcher through cmd.exe, and VS Code does not quote for that.
  const syntax = /\.(cmd|bat)$/i.test(program) && args.find((word) => /["%!^&|<>()\r\n]/.test(word));
  if (syntax) throw refuse(`its launcher would take a part of ${syntax} for a command`);
}

/**
 * Resolves when the program has ended, with its exit status if it has one. It runs as a task, because only a task's
 * terminal outlives its process, and so keeps what an agent says as it fails.
 */
export async function runInTerminal({
  name,
  program,
  args,
  cwd = homedir(),
  env,
}: Command): Promise<number | undefined> {
  // Some agents believe PWD rather than the system.
  const execution = new vscode.ProcessExecution(program, args, { cwd, env: { ...env, PWD: cwd } });
  // With an id of its own, a task can run beside another of the same agent.
  const id = randomUUID();
  const task = new vscode.Task({ type: "threadkeep", id }, vscode.TaskScope.Workspace, name, "Threadkeep", execution);
  task.presentationOptions = { focus: true, echo: false, showReuseMessage: false };

  const isOurs = (event: vscode.TaskEndEvent) => event.execution.task.definition.id === id;
  let status: number | undefined;
  const listeners: vscode.Disposable[] = [];
  try {
    return await new Promise((resolve, reject) => {
      listeners.push(
        vscode.tasks.onDidEndTaskProcess((event) => {
          if (isOurs(event)) status = event.exitCode;
        }),
        vscode.tasks.onDidEndTask((event) => isOurs(event) && resolve(status)),
      );
      vscode.tasks.executeTask(task).then(undefined, reject);
    });
  } finally {
    vscode.Disposable.from(...listeners).dispose();
  }
}
