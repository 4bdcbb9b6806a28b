// Runs Node beside the project's mock model, with a scratch home, an empty environment and a private network.

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { BINARY } from "./support.js";

const RUN_AGENT = fileURLToPath(new URL("../../../../tests/agents/run_agent.sh", import.meta.url));

/** The project's folder, as the program sees it. */
export const SHOP = "/home/dev/shop";

/** Gives what the program printed, and the bodies of the requests that offered the model tools. */
export function runInSandbox(home: string, args: string[], project = SHOP) {
  const log = join(home, "requests.jsonl");
  writeFileSync(log, "");
  const command = ["env", `THREADKEEP_BIN=${BINARY}`, process.execPath, ...args];
  const env = { AGENT_PATH: dirname(process.execPath), PATH: process.env.PATH };
  const printed = execFileSync(RUN_AGENT, [home, project, log, ...command], { env, encoding: "utf8" }).trim();
  const logged = readFileSync(log, "utf8").split("\n").filter(Boolean);
  const requests = logged.map((line): { kind: string; body: Record<string, unknown> } => JSON.parse(line));
  return { printed, requests: requests.filter(({ kind }) => kind === "turn").map(({ body }) => body) };
}
