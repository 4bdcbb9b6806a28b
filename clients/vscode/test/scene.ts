// What the steps share: a scratch home with stand-in agents, an editor, and another client of the same database.

import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { type Config, type Entry, Threadkeep } from "threadkeep";
import { Editor, ROOT, required } from "./editor.js";

export const home = realpathSync(mkdtempSync(join(tmpdir(), "threadkeep-")));
export const project = join(home, "my shop");
export const binary = required("THREADKEEP_BIN");
export const config: Config = { provider: "anthropic", model: "claude-sonnet-4-5", approval: "interactive" };
export const say = (role: "user" | "assistant", content: string): Entry => ({ kind: "message", role, content });

/** Agents are chosen by this path, so that a real one can never be started. */
export const standIn = (agent: string) => join(home, "bin", agent);
/** While this file is there, a stand-in prints it and fails. */
export const agentFault = join(home, "fault");

export let editor: Editor;
export let other: Threadkeep;

export async function create(
  client: Threadkeep,
  title: string,
  own: Partial<Config> = {},
  cwd = project,
): Promise<string> {
  const { sessionId } = (await client.call("session/create", { title, cwd, config: { ...config, ...own } })).session;
  const entries = [say("user", `Tell me of ${title}`), say("assistant", "Gladly.")];
  await client.call("session/append", { sessionId, entries });
  return sessionId;
}

/** Makes a session on another machine, and gives the path of its bundle. */
export async function exportFromElsewhere(
  title: string,
  own: Partial<Config>,
  cwd = project,
): Promise<{ sessionId: string; path: string }> {
  const elsewhere = await Threadkeep.start({ clientInfo: { name: "far" }, binary, env: { HOME: join(home, "far") } });
  const [sessionId, path] = [await create(elsewhere, title, own, cwd), join(home, `${title}.jsonl`)];
  await elsewhere.call("session/export", { sessionId, path }).finally(() => elsewhere.close());
  return { sessionId, path };
}

interface Start {
  pid: number;
  cwd: string;
  args: string[];
  /** Its variables that start with `THREADKEEP_`. */
  env: Record<string, string>;
}

/** Each start of a stand-in agent. */
export function starts(agent: string): Start[] {
  const log = join(home, `${agent}.log`);
  const lines = existsSync(log) ? readFileSync(log, "utf8").split("\n").slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line));
}

export function step(name: string, run: () => Promise<void>): void {
  test(name, () =>
    run().catch(async (error) => {
      await editor.screenshot(`failed - ${name}`);
      await editor.page.keyboard.press("Escape");
      await editor.tidy();
      throw error;
    }),
  );
}

before(async () => {
  for (const folder of [project, join(home, "bin")]) mkdirSync(folder);
  for (const agent of ["claude", "opencode"]) {
    const program = `#!${process.execPath}
      const fs = require("node:fs");
      const args = process.argv.slice(2);
      if (args[0] === "--version") process.exit();
      if (args[0] === "import") fs.readFileSync(args[1]);
      if (fs.existsSync("${agentFault}")) console.error(fs.readFileSync("${agentFault}", "utf8")), process.exit(3);
      const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("THREADKEEP_")));
      fs.appendFileSync("${home}/${agent}.log", JSON.stringify({ pid: process.pid, cwd: process.cwd(), args, env }) + "\\n");
      if (args[0] !== "import") process.stdin.resume(), console.log("${agent} is process " + process.pid);`;
    writeFileSync(standIn(agent), program, { mode: 0o755 });
  }
  other = await Threadkeep.start({ clientInfo: { name: "other" }, binary, env: { HOME: home } });
  const packages = [join(ROOT, "threadkeep.vsix"), join(ROOT, "build", "guest.vsix")];
  editor = await Editor.open(project, packages, { HOME: home, PATH: join(home, "bin") });
});

after(async () => {
  await Promise.all([editor?.close(), other?.close()]);
  rmSync(home, { recursive: true, maxRetries: 5 });
});
