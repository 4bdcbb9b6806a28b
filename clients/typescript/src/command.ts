#!/usr/bin/env node
// The npm package's `threadkeep` command. It runs the bundled binary, and ends as that ends.

import { spawn } from "node:child_process";
import { isatty } from "node:tty";
import { BINARY_PACKAGE, bundledBinary } from "./binary.js";

const STANDARD_STREAMS = [0, 1, 2];
/** The signals of Ctrl-C and Ctrl-\. A terminal sends them to the binary itself, so passing them on would double them. */
const FROM_KEYS: NodeJS.Signals[] = ["SIGINT", "SIGQUIT"];

function fail(message: string): never {
  process.stderr.write(`threadkeep: ${message}\n`);
  process.exit(1);
}

// PATH is no fallback here, since it leads back to this script.
const binary = bundledBinary() ?? fail(`the binary is in the package ${BINARY_PACKAGE}, which is not installed`);
const isInTerminal = STANDARD_STREAMS.some(isatty);

// This comes first, so that no signal can end us and leave the binary running.
for (const signal of [...FROM_KEYS, "SIGTERM", "SIGHUP"] as const) {
  process.on(signal, () => {
    if (!(isInTerminal && FROM_KEYS.includes(signal))) child.kill(signal);
  });
}

const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`cannot run ${binary}: ${error.message}`));
child.on("exit", (status, signal) => {
  process.exitCode = status ?? 1;
  if (!signal) return;
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
});
