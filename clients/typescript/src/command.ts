#!/usr/bin/env node
// The npm package's `threadkeep` command. It runs the bundled binary, and ends as that ends.

import { spawn } from "node:child_process";
import { isatty } from "node:tty";
import { BINARY_PACKAGE, bundledBinary } from "./binary.js";

const STDERR = 2;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

function fail(message: string): never {
  console.error(`threadkeep: ${message}`);
  process.exit(1);
}

// PATH is no fallback here, since it leads back to this script.
const binary = bundledBinary() ?? fail(`the binary is in the package ${BINARY_PACKAGE}, which is not installed`);
const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });

for (const signal of SIGNALS) {
  process.on(signal, () => {
    // A terminal sends Ctrl-C to the binary too, which would take ours for a second one.
    if (signal !== "SIGINT" || !isatty(STDERR)) child.kill(signal);
  });
}

child.on("error", (error) => fail(`cannot run ${binary}: ${error.message}`));
child.on("exit", (status, signal) => {
  process.exitCode = status ?? 1;
  if (!signal) return;
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
});
