import { isAbsolute } from "node:path";
import type { ResumeResult } from "threadkeep";

export interface Launch {
  program: string;
  args: string[];
}

/** What to start for each command of a resume. It refuses one in which text of a session would not stay text. */
export function launchesOf(agentProgram: string, { resume, env }: Pick<ResumeResult, "resume" | "env">): Launch[] {
  // A command names the agent, or by its full path the sidecar, which on Windows starts a batch file safely.
  const launches = resume.commands.map(([first = "", ...args]) => ({
    program: isAbsolute(first) ? first : agentProgram,
    args,
  }));
  // VS Code expands `${…}` in what it starts a terminal with, and has no way to escape that.
  const words = launches.flatMap(({ program, args }) => [program, ...args]);
  const variable = [...words, resume.cwd ?? "", ...Object.values(env)].find((word) => word.includes("${"));
  if (variable) {
    throw new Error(`The agent was not started, because VS Code would take a part of ${variable} for a variable.`);
  }
  return launches;
}
