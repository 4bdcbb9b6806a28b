// Written by `threadkeep setup`; `threadkeep setup --undo` removes it.
// Tells Threadkeep that a turn has ended, so that it takes the turn in.
import { spawn } from "node:child_process";

const COMMAND = [];
const PATIENCE_MS = 2000;
// A session gets its title after its first turn.
const TURN_ENDS = /^session\.(idle|renamed|execution\.(succeeded|failed|interrupted))$/;

let lastHook = Promise.resolve();

function onEvent(event) {
  if (!TURN_ENDS.test(event.type)) return;
  lastHook = new Promise((done) => {
    // When a single run of version 2 ends, it kills its whole process group.
    const options = { stdio: "ignore", detached: true, windowsHide: true };
    spawn(COMMAND[0], COMMAND.slice(1), options).on("error", done).on("exit", done);
    setTimeout(done, PATIENCE_MS).unref();
  }).catch(() => {});
}

export default {
  id: "threadkeep",

  // Version 1 calls this.
  async server() {
    return { event: async ({ event }) => onEvent(event), dispose: () => lastHook };
  },

  // Version 2 calls this.
  async setup(context) {
    const stop = new AbortController();
    const listen = async () => {
      for await (const event of context.event.subscribe({ signal: stop.signal })) onEvent(event);
    };
    listen().catch(() => {});
    return async () => {
      stop.abort();
      await lastHook;
    };
  },
};
