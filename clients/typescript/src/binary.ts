import { accessSync, constants, statSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { ThreadkeepError } from "./error.js";

export type Environment = Record<string, string | undefined>;

/** The optional package that holds the binary for this machine. */
export const BINARY_PACKAGE = `threadkeep-${process.platform}-${process.arch}`;

const INSTALL = "To install it, run `cargo install --locked --path .` in a checkout of the Threadkeep repository.";

/** A binary that was named is never replaced by another, which could be of another version. */
export function findBinary(option: string | undefined, env: Environment): string {
  const named = option || env.THREADKEEP_BIN;
  if (named) {
    const found = basename(named) === named ? findOnPath(named, env) : [resolve(named)].find(isExecutable);
    if (found) return found;
    const source = option ? "" : ", which THREADKEEP_BIN names,";
    throw new ThreadkeepError("binaryNotFound", `${named}${source} is not an executable file. ${INSTALL}`);
  }
  const cargo = join(env.HOME ?? env.USERPROFILE ?? homedir(), ".cargo", "bin");
  const found = bundledBinary() ?? findOnPath("threadkeep", env) ?? findIn([cargo], "threadkeep");
  if (found) return found;
  const problem = `threadkeep is not in the package ${BINARY_PACKAGE}, on PATH or in ${cargo}.`;
  throw new ThreadkeepError("binaryNotFound", `${problem} ${INSTALL}`);
}

/** The binary that npm installed with this package. */
export function bundledBinary(): string | undefined {
  try {
    const manifest = createRequire(import.meta.url).resolve(`${BINARY_PACKAGE}/package.json`);
    return findIn([join(dirname(manifest), "bin")], "threadkeep");
  } catch {
    // The package is not installed, or a bundler has moved this code and left it no URL.
    return undefined;
  }
}

/** The full path of a program. Relative folders are skipped, so that an opened project cannot supply it. */
function findOnPath(program: string, env: Environment): string | undefined {
  return findIn((env.PATH ?? env.Path ?? "").split(delimiter).filter(isAbsolute), program);
}

function findIn(folders: string[], program: string): string | undefined {
  const file = process.platform === "win32" && !program.endsWith(".exe") ? `${program}.exe` : program;
  return folders.map((folder) => join(folder, file)).find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
