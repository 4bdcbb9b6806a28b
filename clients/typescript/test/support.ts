import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { type Config, type Entry, type Options, Threadkeep } from "../src/index.js";

export const BINARY = process.env.THREADKEEP_BIN ?? assert.fail("set THREADKEEP_BIN, or run ./check");
export const CONFIG: Config = { provider: "openai", model: "gpt-5", approval: "interactive" };

const root = mkdtempSync(join(tmpdir(), "threadkeep-"));
after(() => rmSync(root, { recursive: true }));

export const scratch = () => mkdtempSync(join(root, "home-"));
export const prompt = (content: string): Entry => ({ kind: "message", role: "user", content });

export async function start(t: TestContext, options: Partial<Options> = {}): Promise<Threadkeep> {
  const defaults = { clientInfo: { name: "test" }, binary: BINARY, env: { HOME: scratch() } };
  const client = await Threadkeep.start({ ...defaults, ...options });
  t.after(() => client.close());
  return client;
}

export async function create(client: Threadkeep, sessionId: string): Promise<string> {
  return (await client.call("session/create", { sessionId, config: CONFIG })).session.sessionId;
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

export async function texts(client: Threadkeep, sessionId: string): Promise<unknown[]> {
  const entries = await collect(client.items("session/entries", { sessionId }));
  return entries.map((entry) => entry.kind === "message" && entry.content);
}

export async function until(isDone: () => boolean | Promise<boolean>): Promise<void> {
  for (let tries = 0; !(await isDone()); tries += 1) {
    assert.ok(tries < 3000, `it never came true: ${isDone}`);
    await sleep(10);
  }
}

export function signal(client: Threadkeep, name: NodeJS.Signals): void {
  process.kill(client.pid ?? assert.fail("there is no process"), name);
}

/** A signal takes effect only once the process runs, and its other threads could answer a call until then. */
export function freeze(client: Threadkeep): void {
  signal(client, "SIGSTOP");
  while (!readFileSync(`/proc/${client.pid}/status`, "utf8").includes("State:\tT")) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }
}

export function isRunning(pid: number | undefined): boolean {
  try {
    return process.kill(pid ?? assert.fail("there is no process"), 0);
  } catch (error) {
    assert.equal((error as NodeJS.ErrnoException).code, "ESRCH");
    return false;
  }
}

/** A shell script that stands in for the binary. */
export function script(body: string): string {
  const path = join(scratch(), "threadkeep");
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return path;
}

/** The options for a real sidecar whose replies are lost from `mute()` until it is restarted. */
export function lossySidecar(): { options: Partial<Options>; mute: () => void } {
  const [relay, isMute] = [join(scratch(), "relay.cjs"), join(scratch(), "mute")];
  writeFileSync(
    relay,
    `const child = require("node:child_process").spawn(process.argv[2], process.argv.slice(3), { stdio: [0, "pipe", 2] });
     child.stdout.on("data", (data) => require("node:fs").existsSync(process.env.MUTE) || process.stdout.write(data));`,
  );
  const binary = script(`/bin/rm -f "$MUTE"; exec "${process.execPath}" "${relay}" "${BINARY}" "$@"`);
  return { options: { binary, env: { HOME: scratch(), MUTE: isMute } }, mute: () => writeFileSync(isMute, "") };
}
