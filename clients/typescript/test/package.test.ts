import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { fileURLToPath } from "node:url";
import { entriesOf } from "./adapter-support.js";
import { runInSandbox } from "./sandbox.js";
import { BINARY, collect, scratch, start } from "./support.js";

const PACKAGE = fileURLToPath(new URL("../..", import.meta.url));
const README = readFileSync(join(PACKAGE, "README.md"), "utf8");
/** What the mock model says to a request without tools, and to one with tools. */
const REPLY = '{"title":"Shop work"}';
const AGENTS_REPLY = "Carrying on.";

/** The README's first block in that language which holds `text`. */
function block(language: string, text = ""): string {
  const blocks = README.split(`\`\`\`${language}\n`).slice(1);
  const found = blocks.map((each) => each.split("\n```")[0]).find((each) => each?.includes(text));
  return found ?? assert.fail(`no ${language} block holds ${text}`);
}

test("the tarball, installed elsewhere", async (outer) => {
  const project = scratch();
  const run = (program: string, args: string[], options = {}) =>
    execFileSync(program, args, { cwd: project, encoding: "utf8", ...options }).trim();
  const typeCheck = (source: string, ...flags: string[]) => {
    writeFileSync(join(project, "typed.ts"), source);
    const tsc = join(PACKAGE, "node_modules", ".bin", "tsc");
    return run(tsc, ["--strict", "--noEmit", "--module", "nodenext", ...flags, "typed.ts"]);
  };

  const tarball = run("npm", ["pack", "--silent", "--pack-destination", project], { cwd: PACKAGE });
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  run("npm", ["install", "--no-audit", "--no-fund", "--prefer-offline", `./${tarball}`]);

  await outer.test("runs the README's first example and has types, without any SDK", () => {
    writeFileSync(join(project, "example.js"), block("js"));
    const env = { HOME: scratch(), THREADKEEP_BIN: BINARY };
    assert.equal(run(process.execPath, ["example.js"], { env }), block("text"));

    const source = `import type { Threadkeep } from "threadkeep";
      export const count = async (client: Threadkeep): Promise<number> =>
        (await client.call("session/get", { sessionId: "a" })).session.promptCount;`;
    assert.equal(typeCheck(source), "");
  });

  for (const name of ["ai", "@ai-sdk", "@anthropic-ai", "@types"]) {
    symlinkSync(join(PACKAGE, "node_modules", name), join(project, "node_modules", name));
  }

  /** Runs the example twice, with `caller` after it. Gives the last output, and the messages of the only session. */
  async function runTwice(t: TestContext, example: string, caller = "") {
    assert.ok(example.split("\n").length <= 10, "an example has at most ten lines");
    const [home, file] = [scratch(), join(project, "example.js")];
    writeFileSync(file, `${example}\n${caller}`);
    runInSandbox(home, [file]);
    const { printed } = runInSandbox(home, [file]);

    const client = await start(t, { env: { HOME: home } });
    const [session, ...others] = await collect(client.items("session/list"));
    assert.ok(session && others.length === 0, "there is one session");
    const messages = (await entriesOf(client, session.sessionId)).filter((entry) => entry.kind === "message");
    const contents = messages.filter((message) => !message.synthetic).map(({ content }) => content);
    const texts = contents.flatMap((content) =>
      typeof content === "string" ? content : content.flatMap((each) => (each.type === "text" ? each.text : [])),
    );
    return { printed, texts };
  }

  await outer.test("runs the example for the AI SDK, and has types for it", async (t) => {
    const example = block("js", "session.turn(");
    const texts = ["You keep a shop.", "Fix the cart", REPLY, "Fix the cart", REPLY];
    assert.deepEqual(await runTwice(t, example), { printed: REPLY, texts });
    const typed = example.replace("const config =", 'const config: import("threadkeep").Config =');
    assert.equal(typeCheck(typed, "--skipLibCheck", "--types", "node"), "");
  });

  await outer.test("runs the example for useChat", async (t) => {
    const caller = `
      const messages = [{ id: crypto.randomUUID(), role: "user", parts: [{ type: "text", text: "Fix the cart" }] }];
      const response = await POST(Response.json({ id: "cart", messages }));
      console.log((await response.text()).trim().split("\\n").at(-1));`;
    const texts = ["Fix the cart", REPLY, "Fix the cart", REPLY];
    assert.deepEqual(await runTwice(t, block("js", "uiTurn("), caller), { printed: "data: [DONE]", texts });
  });

  await outer.test("runs the example for the Claude Agent SDK", async (t) => {
    const texts = ["Fix the cart", AGENTS_REPLY, "Fix the cart", AGENTS_REPLY];
    assert.deepEqual(await runTwice(t, block("js", "ClaudeStore")), { printed: AGENTS_REPLY, texts });
  });
});
