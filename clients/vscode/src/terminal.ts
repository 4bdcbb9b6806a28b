// Runs an agent in a terminal, with its arguments as they are and no shell.

import { randomUUID } from "node:crypto";
import { homedir } from "node:os";
import * as vscode from "vscode";

interface Command {
  name: string;
  program: string;
  args: string[];
  cwd: string | undefined;
  env: Record<string, string>;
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
