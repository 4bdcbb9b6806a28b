// Written by `threadkeep setup`; `threadkeep setup --undo` removes it.
// Tells Threadkeep that a turn has ended, so that it takes the turn in.
import { spawn } from "node:child_process";

const COMMAND = [];
const PATIENCE_MS = 2000;

function runHook(input) {
  return new Promise((done) => {
    const hook = spawn(COMMAND[0], COMMAND.slice(1), { stdio: ["pipe", "ignore", "ignore"] });
    hook.on("error", done).on("exit", done);
    hook.stdin.on("error", done).end(JSON.stringify(input));
    setTimeout(done, PATIENCE_MS).unref();
  });
}

export default function (pi) {
  pi.on("agent_end", async (_event, context) => {
    try {
      await runHook({ transcript_path: context.sessionManager.getSessionFile() ?? null });
    } catch {
      // The context throws once pi has shut down. The next turn or command takes this turn in.
    }
  });
}
