// Written by `threadkeep setup`; `threadkeep setup --undo` removes it.
// Cline runs this at the end of a turn. It gives Threadkeep the path of the session's messages.
import { spawnSync } from "node:child_process";
import { homedir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";

const COMMAND = [];

const variable = (name) => process.env[name]?.trim();
const data = variable("CLINE_DATA_DIR") || join(variable("CLINE_DIR") || join(homedir(), ".cline"), "data");
const sessions = variable("CLINE_SESSION_DATA_DIR") || join(data, "sessions");

const id = (await json(process.stdin)).sessionContext?.rootSessionId;
const input = JSON.stringify({ transcript_path: id ? join(sessions, id, `${id}.messages.json`) : null });
spawnSync(COMMAND[0], COMMAND.slice(1), { input, stdio: ["pipe", "ignore", "ignore"], windowsHide: true });
