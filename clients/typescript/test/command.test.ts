// The npm package's command, around a stand-in for the binary that reports the signals it gets.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { BINARY_PACKAGE } from "../src/binary.js";
import { scratch } from "./support.js";

const STAND_IN = `#!${process.execPath}
  for (const signal of ["SIGINT", "SIGQUIT"]) process.on(signal, () => console.log(signal));
  process.on("SIGTERM", () => setImmediate(() => process.exit(7)));
  process.stdin.resume();
  console.log(String(process.ppid));`;

function install(): string {
  const project = scratch();
  const binaryPackage = join(project, "node_modules", BINARY_PACKAGE);
  mkdirSync(join(binaryPackage, "bin"), { recursive: true });
  writeFileSync(join(binaryPackage, "package.json"), "{}");
  writeFileSync(join(binaryPackage, "bin", "threadkeep"), STAND_IN, { mode: 0o755 });
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  cpSync(fileURLToPath(new URL("../src", import.meta.url)), project, { recursive: true });
  return project;
}

for (const [signal, key] of [
  ["SIGINT", "\x03"],
  ["SIGQUIT", "\x1c"],
]) {
  test(`${signal} from a terminal reaches the binary once, also when stderr is redirected`, async () => {
    // `script` gives its command a terminal.
    const command = `stty -echo; exec '${process.execPath}' command.js 2>/dev/null`;
    const terminal = spawn("script", ["--quiet", "--return", "--command", command, "/dev/null"], { cwd: install() });
    const closed = once(terminal, "close");
    const lines: string[] = [];
    for await (const line of createInterface(terminal.stdout)) {
      lines.push(line);
      if (lines.length === 1) terminal.stdin.write(key);
      if (lines.length === 2) process.kill(Number(lines[0]), "SIGTERM");
    }
    const [status] = await closed;
    assert.deepEqual([lines.slice(1), status], [[signal], 7]);
  });
}
