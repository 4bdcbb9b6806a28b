import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { test } from "node:test";
import { findBinary } from "../src/binary.js";
import { BINARY, create, freeze, isRunning, prompt, scratch, script, start, texts, until } from "./support.js";

test("the binary is the option, then the variable, then on PATH, then cargo's", () => {
  const [option, THREADKEEP_BIN, onPath, HOME] = [script(""), script(""), script(""), scratch()];
  const [PATH, cargo] = [dirname(onPath), join(HOME, ".cargo", "bin", "threadkeep")];
  mkdirSync(dirname(cargo), { recursive: true });
  symlinkSync(BINARY, cargo);
  assert.equal(findBinary(option, { THREADKEEP_BIN, PATH, HOME }), option);
  assert.equal(findBinary(undefined, { THREADKEEP_BIN, PATH, HOME }), THREADKEEP_BIN);
  assert.equal(findBinary(undefined, { PATH, HOME }), onPath);
  assert.equal(findBinary(undefined, { PATH: relative(".", PATH), HOME }), cargo);
  assert.throws(() => findBinary(join(HOME, "absent"), { PATH, HOME }), { kind: "binaryNotFound" });
});

test("a failed start names its cause", async (t) => {
  const install = /cargo install --locked --path \./;
  await assert.rejects(start(t, { binary: undefined }), { kind: "binaryNotFound", message: install });
  await assert.rejects(start(t, { db: scratch() }), { kind: "storage" });
  await assert.rejects(start(t, { binary: script("echo no >&2; exit 2") }), { message: /status 2; .*: no$/ });
  const babbler = script("printf 'a: b\\r\\n\\r\\n'; exec /bin/sleep 600");
  await assert.rejects(start(t, { binary: babbler }), { kind: "sidecarFailed", message: /not JSON-RPC/ });
});

test("closing finishes open calls and ends the process", async (t) => {
  const db = join(scratch(), "shared.db");
  const client = await start(t, { db });
  const sessionId = await create(client, "a");
  await Promise.all([client.call("session/append", { sessionId, entries: [prompt("last")] }), client.close()]);
  assert.equal(isRunning(client.pid), false);
  await assert.rejects(client.call("session/list"), { kind: "closed" });
  assert.deepEqual(await texts(await start(t, { db }), sessionId), ["last"]);
});

test("closing ends a sidecar that is frozen", async (t) => {
  const client = await start(t);
  freeze(client);
  await Promise.all([assert.rejects(client.call("session/create"), { kind: "outcomeUnknown" }), client.close(0)]);
  assert.equal(isRunning(client.pid), false);
});

for (const [ending, code, expected] of [
  ["forgets to close", "", null],
  ["is killed", "process.kill(process.pid, 'SIGKILL')", "SIGKILL"],
] as const) {
  test(`the sidecar exits with a program that ${ending}`, async () => {
    const program = `
      import { Threadkeep } from ${JSON.stringify(new URL("../src/index.js", import.meta.url))};
      const client = await Threadkeep.start({ clientInfo: { name: "test" } });
      await client.call("session/create");
      ${code}`;
    const HOME = scratch();
    const env = { HOME, THREADKEEP_BIN: script(`"${BINARY}" "$@"; : >"$HOME/exited"`) };
    const run = spawnSync(process.execPath, ["--input-type=module", "-e", program], { env, timeout: 30_000 });
    assert.deepEqual([run.error, run.signal, String(run.stderr)], [undefined, expected, ""]);
    await until(() => existsSync(join(HOME, "exited")));
  });
}
