// One session through real Claude Code and Codex, from a package that holds its own binary.
// ./check starts this through tests/agents/run_agent.sh, which gives it a scratch home, a private network and the mock.

import assert from "node:assert/strict";
import { accessSync, constants, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { Threadkeep } from "threadkeep";
import { Editor, ROOT, required, until } from "./editor.js";

const CLAUDE = { name: "Claude Code", ready: /❯/, quit: "/exit", api: "/messages" };
const CODEX = { name: "Codex", ready: /›/, quit: "/quit", api: "/responses" };

const [home, requestLog, project] = [required("HOME"), required("REQUEST_LOG"), process.cwd()];
let editor: Editor;
let other: Threadkeep;
let bundled: string;

before(async () => {
  const variables = { ...process.env, HOME: home, PATH: required("PATH") };
  editor = await Editor.open(project, [join(ROOT, "build", "bundled.vsix")], variables);
  const extensions = join(home, "editor", "extensions");
  const installed = readdirSync(extensions).find((name) => name.startsWith("threadkeep.")) ?? assert.fail();
  bundled = join(extensions, installed, "bin", "threadkeep");
  // This is before the extension has run, so it is the package's own mode.
  accessSync(bundled, constants.X_OK);
  other = await Threadkeep.start({ clientInfo: { name: "other" }, binary: bundled });
});

after(async () => {
  await editor?.screenshot("round trip");
  await Promise.all([editor?.close(), other?.close()]);
});

test("with no threadkeep on PATH, the extension runs the binary that it came with", async () => {
  await assert.rejects(Threadkeep.start({ clientInfo: { name: "probe" } }), { kind: "binaryNotFound" });
  await editor.showSessions();
  await editor.page.getByText("There are no sessions yet.").waitFor();
});

test("a binary that the user names comes before it", async () => {
  editor.configure({ "threadkeep.binary": join(home, "none") });
  await editor.page.getByText("Threadkeep could not start.").waitFor();
  editor.configure({});
  await editor.page.getByText("There are no sessions yet.").waitFor();
  await editor.tidy();
});

test("a session goes to Claude Code, to Codex and back, and stays one with every turn", async () => {
  const config = { provider: "anthropic", model: "claude-sonnet-4-5", approval: "interactive" } as const;
  const { sessionId } = (await other.call("session/create", { title: "Round trip", cwd: project, config })).session;
  const said = ["ASK_first", "ANS_first"];
  const entries = said.map(
    (content, index) => ({ kind: "message", role: index ? "assistant" : "user", content }) as const,
  );
  await other.call("session/append", { sessionId, entries });
  const stored = async () =>
    markersIn((await other.call("session/entries", { sessionId })).entries.filter(({ kind }) => kind === "message"));
  await editor.row("Round trip").click();

  for (const [turn, agent] of [CLAUDE, CODEX, CLAUDE].entries()) {
    const [prompt, reply] = [`ASK_turn${turn}`, `ANS_turn${turn}`];
    await editor.transcript.getByRole("button", { name: "Resume" }).click();
    await editor.pick(agent.name);
    await editor.press(`in ${agent.name}?`, "Resume");
    await editor.terminal(agent.ready).waitFor();
    await type(prompt);
    await editor.terminal(reply).waitFor();
    await editor.screenshot(`turn ${turn} in ${agent.name}`);
    await type(agent.quit);

    // Nobody imports: the turn comes back because the agent has exited.
    await editor.transcript.getByText(reply).waitFor();
    assert.deepEqual(longestHistorySentTo(agent.api, prompt), [...said, prompt]);
    said.push(prompt, reply);
    assert.deepEqual(await stored(), said);
    await editor.command("Terminal: Kill All Terminals");
  }

  await other.call("agent/import");
  assert.deepEqual(
    (await other.call("session/list")).sessions.map((session) => session.sessionId),
    [sessionId],
  );
  assert.deepEqual(
    requests().filter(({ kind }) => kind === "refused"),
    [],
  );
});

/** An agent may draw its prompt before it reads keys, and takes an Enter that comes at once for part of a paste. */
async function type(text: string): Promise<void> {
  const { keyboard } = editor.page;
  await until(async () => {
    await keyboard.press("Control+U");
    await keyboard.type(text, { delay: 20 });
    return editor
      .terminal(text)
      .waitFor({ timeout: 5000 })
      .then(
        () => true,
        () => false,
      );
  }, 10);
  await editor.page.waitForTimeout(500);
  await keyboard.press("Enter");
}

function requests(): { kind: string; path: string; body: { messages?: unknown; input?: unknown } }[] {
  return readFileSync(requestLog, "utf8")
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

function markersIn(value: unknown): string[] {
  return JSON.stringify(value).match(/(ASK|ANS)_[a-z0-9]+/g) ?? [];
}

/** An agent also sends the prompt alone, to get a title. */
function longestHistorySentTo(api: string, prompt: string): string[] | undefined {
  return requests()
    .filter(({ kind, path }) => kind === "turn" && path.includes(api))
    .map(({ body }) => markersIn(body.messages ?? body.input))
    .filter((markers) => markers.at(-1) === prompt)
    .sort((one, another) => another.length - one.length)[0];
}
