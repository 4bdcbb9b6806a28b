import type { ResumeResult } from "threadkeep";

/** Refuses a command in which text of a session would not stay text. */
export function checkCommand(program: string, { resume, env }: Pick<ResumeResult, "resume" | "env">): void {
  const refuse = (reason: string) => new Error(`The agent was not started, because ${reason}.`);
  const args = resume.commands.flat();
  // VS Code expands `${…}` in what it starts a terminal with, and has no way to escape that.
  const variable = [program, resume.cwd ?? "", ...args, ...Object.values(env)].find((word) => word.includes("${"));
  if (variable) throw refuse(`VS Code would take a part of ${variable} for a variable`);
  // Windows runs such a launcher through cmd.exe, and VS Code does not quote for that.
  const syntax = /\.(cmd|bat)$/i.test(program) && args.find((word) => /["%!^&|<>()\r\n]/.test(word));
  if (syntax) throw refuse(`its launcher would take a part of ${syntax} for a command`);
}
