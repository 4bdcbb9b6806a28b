// Starts clients, for this extension and for others, on the binary and the database that the user has set up.

import { accessSync, chmodSync, constants, existsSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { isThreadkeepError, Threadkeep } from "threadkeep";
import * as vscode from "vscode";
import type { ConnectOptions } from "./api.js";
import { CONFIRMED } from "./consent.js";
import { workspaceFolder } from "./ui.js";

type Setting = "binary" | "db";

/** A client cannot start because of one of the extension's settings. */
export class SettingError extends Error {
  constructor(
    readonly setting: Setting,
    problem: string,
    options?: ErrorOptions,
  ) {
    super(`The setting threadkeep.${setting} ${problem}`, options);
  }
}

export async function startClient(extensionPath: string, options: ConnectOptions): Promise<Threadkeep> {
  const [binary, db] = [pathIn("binary"), pathIn("db")];
  // A relative path would count from wherever VS Code happened to be started.
  if (db && !isAbsolute(db)) throw new SettingError("db", `has to be a full path, and ${db} is not.`);
  try {
    return await Threadkeep.start({
      workspace: workspaceFolder() ?? null,
      ...options,
      host: { confirm: CONFIRMED, ...options.host },
      binary: binary || process.env.THREADKEEP_BIN || bundledBinary(extensionPath),
      db,
    });
  } catch (cause) {
    if (db && isThreadkeepError(cause, "storage")) {
      const advice = "It has to be a Threadkeep database, or a new file in a folder that you can write to.";
      throw new SettingError("db", `names ${db}, which cannot be opened. ${advice}`, { cause });
    }
    if (binary && isThreadkeepError(cause, "binaryNotFound", "sidecarFailed")) {
      throw new SettingError("binary", `names ${binary}, which cannot be run as Threadkeep.`, { cause });
    }
    throw cause;
  }
}

function pathIn(setting: Setting): string {
  const path = vscode.workspace.getConfiguration("threadkeep").get<string | null>(setting) ?? "";
  return path.trim().replace(/^~(?=[/\\])/, homedir);
}

/** A package for one platform has the binary inside. */
function bundledBinary(extensionPath: string): string | undefined {
  const path = join(extensionPath, "bin", process.platform === "win32" ? "threadkeep.exe" : "threadkeep");
  if (!existsSync(path)) return undefined;
  try {
    accessSync(path, constants.X_OK);
  } catch {
    // A package that was zipped on Windows has no file modes.
    chmodSync(path, 0o755);
  }
  return path;
}
