// One user's tour of the extension. Each step builds on those before it.

import assert from "node:assert/strict";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { type Config, type Entry, Threadkeep } from "threadkeep";
import { Editor, required, until } from "./editor.js";

const home = realpathSync(mkdtempSync(join(tmpdir(), "threadkeep-")));
const project = join(home, "my shop");
const binary = required("THREADKEEP_BIN");
const config: Config = { provider: "anthropic", model: "claude-sonnet-4-5", approval: "interactive" };
const say = (role: "user" | "assistant", content: string): Entry => ({ kind: "message", role, content });

/** Agents are chosen by this path, so that a real one can never be started. */
const standIn = (agent: string) => join(home, "bin", agent);

let editor: Editor;
/** Another program that uses the same database. */
let other: Threadkeep;

async function create(client: Threadkeep, title: string, own: Partial<Config> = {}, cwd = project): Promise<string> {
  const { sessionId } = (await client.call("session/create", { title, cwd, config: { ...config, ...own } })).session;
  await client.call("session/append", {
    sessionId,
    entries: [say("user", `Tell me of ${title}`), say("assistant", "Gladly.")],
  });
  return sessionId;
}

/** Each start of a stand-in agent, as its folder and its arguments. */
function starts(agent: string): string[][] {
  const log = join(home, `${agent}.log`);
  return existsSync(log)
    ? readFileSync(log, "utf8")
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line))
    : [];
}

function step(name: string, run: () => Promise<void>): void {
  test(name, () =>
    run().catch(async (error) => {
      await editor.screenshot(`failed - ${name}`);
      await editor.page.keyboard.press("Escape");
      throw error;
    }),
  );
}

before(async () => {
  for (const folder of [project, join(home, "bin")]) mkdirSync(folder);
  for (const agent of ["claude", "opencode"]) {
    const program = `#!${process.execPath}
      const fs = require("node:fs");
      const words = process.argv.slice(2);
      if (words[0] === "import") fs.readFileSync(words[1]);
      fs.appendFileSync(process.env.HOME + "/${agent}.log", JSON.stringify([process.cwd(), ...words]) + "\\n");
      if (process.stdin.isTTY) process.stdin.resume(), console.log("${agent}", words);`;
    writeFileSync(standIn(agent), program, { mode: 0o755 });
  }
  other = await Threadkeep.start({ clientInfo: { name: "other" }, binary, env: { HOME: home } });
  editor = await Editor.open(home, project);
});

after(async () => {
  await Promise.all([editor?.close(), other?.close()]);
  rmSync(home, { recursive: true, maxRetries: 5 });
});

step("a missing binary gets advice, and installing it is enough", async () => {
  await editor.page.getByRole("tab", { name: "Threadkeep" }).click({ timeout: 90_000 });
  await editor.toast("threadkeep is neither on PATH").waitFor({ timeout: 60_000 });
  await editor.screenshot("missing");
  symlinkSync(binary, join(home, "bin", "threadkeep"));
  await editor.page.getByRole("button", { name: "Try Again" }).click();
  await editor.page.getByText("There are no sessions yet.").waitFor();
  await editor.command("Notifications: Clear All Notifications");
});

step("the README's first steps import an agent's sessions and show one", async () => {
  cpSync("../../tests/fixtures/recorded/claude-code/tools/.claude", join(home, ".claude"), { recursive: true });
  const steps = readFileSync("README.md", "utf8").match(/^1\. .*/m)?.[0] ?? "";
  const [command = "", source = ""] = [...steps.matchAll(/\*\*(.+?)\*\*/g)].map((match) => match[1]);
  await editor.command(command);
  await editor.pick(source);
  await editor.toast("Imported: 1 session created.").waitFor();
  await editor.row("claude-code").click();
  await editor.transcript.locator("article").first().waitFor();
  await editor.screenshot("transcript");
  await editor.command("View: Close All Editors");
});

step("the view follows another process, by project, with the open one first", async () => {
  const sessionId = await create(other, "Draft");
  await editor.row("Draft").waitFor();
  await other.call("session/patch", { sessionId, title: "Cart totals" });
  await editor.row("Cart totals").waitFor();
  const gone = await create(other, "Mistake", {}, join(home, "blog"));
  await editor.row("blog").waitFor();
  const projects = editor.page.locator('.sidebar [aria-level="1"] .label-name');
  assert.deepEqual(await projects.allInnerTexts(), ["my shop", "blog", "shop"]);
  await other.call("session/delete", { sessionId: gone });
  await editor.row("blog").waitFor({ state: "detached" });
});

step("a search opens a transcript, which grows, and shows markup as text", async () => {
  const sessionId = await create(other, "Rounding");
  const markup = "<script>document.body.remove()</script> <img src=x onerror=alert(1)>";
  await other.call("session/append", { sessionId, entries: [say("user", `The café has a zeppelin ${markup}`)] });
  await editor.command("Threadkeep: Search Sessions");
  await editor.page.getByPlaceholder("Search all sessions").fill("which of our airships was a zepp");
  await editor.choice("zeppelin").waitFor();
  await editor.screenshot("search");
  await editor.pick("zeppelin");
  await editor.transcript.getByText(markup).waitFor();
  const sandbox = await editor.page.frameLocator("iframe.webview").locator("#active-frame").getAttribute("sandbox");
  assert.doesNotMatch(sandbox ?? assert.fail("there is no sandbox"), /allow-scripts|allow-forms/);
  await other.call("session/append", { sessionId, entries: [say("assistant", "It has landed.")] });
  await editor.transcript.getByText("It has landed.").waitFor();
  await editor.command("View: Close All Editors");
});

step("a transcript shows a live turn, and follows its revisions", async () => {
  const sessionId = await create(other, "Live");
  const opaque = { type: "opaque", provider: "anthropic", data: "for the provider alone" } as const;
  const entries: Entry[] = [
    { kind: "toolCall", callId: "c", name: "remove", input: {} },
    { kind: "approval", callId: "c" },
    { kind: "approval", callId: "c", decision: "allow", reason: "<b>once</b>" },
    { kind: "toolResult", callId: "c", content: { removed: 2 } },
    { kind: "message", role: "assistant", id: "r", partial: true, content: [opaque, { type: "text", text: "Two fi" }] },
  ];
  await other.call("session/append", { sessionId, entries });
  await editor.sessionCommand("View Transcript", "Live");
  const unfinished = editor.transcript.getByText("is unfinished");
  await unfinished.waitFor();
  await editor.transcript.getByText("Approval was asked for.").waitFor();
  await editor.transcript.getByText("Allowed: <b>once</b>").waitFor();
  await editor.transcript.locator("summary", { hasText: "remove" }).click();
  await editor.transcript.getByText(/"removed": ?2/).waitFor();
  await editor.transcript.getByText("A block that only anthropic can read.").waitFor();
  await editor.screenshot("live turn");

  await other.call("session/revise", { sessionId, entryId: "r", entry: say("assistant", "Two files are gone.") });
  await editor.transcript.getByText("Two files are gone.").waitFor();
  assert.equal(await unfinished.count(), 0);
  await editor.command("View: Close All Editors");
});

step("an imported yolo session needs consent, and its warnings are shown as text", async () => {
  const elsewhere = await Threadkeep.start({ clientInfo: { name: "far" }, binary, env: { HOME: join(home, "far") } });
  const folder = join(home, "[gone](command:workbench.action.quit)");
  const sessionId = await create(elsewhere, "Reckless", { approval: "yolo" }, folder);
  const path = join(home, "reckless.jsonl");
  await elsewhere.call("session/export", { sessionId, path }).finally(() => elsewhere.close());
  await editor.command("Threadkeep: Import Sessions");
  await editor.pick("From a file");
  await editor.enterPath("Import Sessions", path);
  await editor.row("[gone]").waitFor();
  await editor.rowAction("Cart totals", "Switch to Session");
  await editor.status("Cart totals").waitFor();

  for (const button of ["Cancel", "Allow"]) {
    await assert.rejects(other.call("session/switch", { sessionId, dryRun: true }), { kind: "consentRequired" });
    await editor.status("Cart totals").click();
    await editor.pick("Reckless");
    await editor.dialog("yolo").waitFor();
    await editor.screenshot("consent");
    await editor.press("yolo", button);
  }
  await editor.status("Reckless").waitFor();
  await editor.toast("yolo").waitFor();
  await editor.toast("[gone]").waitFor();
  assert.equal(await editor.toast("[gone]").locator(".notification-list-item-message a").count(), 0);
  await editor.screenshot("warnings");
  await editor.command("Notifications: Clear All Notifications");
});

step("another client's changes need consent, and so do the fields that it removes", async () => {
  const sessionId = await create(other, "Shared", { sandbox: "readOnly" });
  const question = async () => {
    await editor.sessionCommand("Switch to Session", "Shared");
    return (await editor.dialog("needs your consent").locator(".dialog-message-detail").innerText()).split("\n");
  };
  await editor.sessionCommand("Switch to Session", "Shared");
  await editor.status("Shared").waitFor();

  const settings = { note: "é".repeat(500) };
  const changes = { provider: "xai", baseUrl: "https://gateway.example", sandbox: "workspaceWrite" } as const;
  await other.call("session/patch", { sessionId, config: { ...config, ...changes, settings } });
  const changed = [
    "• The conversation goes to another provider: xai.",
    "• The conversation and your API key go to https://gateway.example.",
    "• The agent's commands may change files (sandbox: workspaceWrite).",
    `• It has settings, which can allow tools and start programs: {"note":"${"é".repeat(191)}… (cut short).`,
  ];
  assert.deepEqual(await question(), changed);
  await editor.screenshot("changed");
  await editor.press("needs your consent", "Read the Settings");
  await editor.page.locator(".view-lines", { hasText: JSON.stringify(settings) }).waitFor();
  await editor.command("View: Revert and Close Editor");
  assert.deepEqual(await question(), changed);
  await editor.press("needs your consent", "Allow");
  await editor.toast("the sandbox is now workspaceWrite").waitFor();

  await other.call("session/patch", { sessionId, config: { ...config, provider: "xai" } });
  assert.deepEqual(await question(), [
    "• Its own endpoint was removed, so the conversation goes to the provider's.",
    "• The agent has no sandbox.",
    "• Its settings were removed, with any limits that they set.",
  ]);
  await editor.press("needs your consent", "Cancel");
  await editor.sessionCommand("Resume in an Agent", "Shared");
  await editor.pick(standIn("claude"));
  await editor.press("The agent has no sandbox.", "Cancel");
  await editor.command("Notifications: Clear All Notifications");
});

step("a refused switch shows its problems, and can be repaired", async () => {
  const { sessionId } = (await other.call("session/create", { title: "Bare", cwd: project })).session;
  await editor.rowAction("Bare", "Switch to Session");
  await editor.dialog("provider").waitFor();
  await editor.screenshot("refused");
  await editor.press("cannot be restored", "Repair");
  await editor.answer("provider", config.provider);
  await editor.answer("model", config.model);
  await editor.pick("interactive");
  await editor.status("Bare").waitFor();
  assert.deepEqual((await other.call("session/get", { sessionId })).session.config, config);
});

step("an export writes the chosen file", async () => {
  const sessionId = await create(other, "To share");
  const path = join(project, "shared.md");
  await editor.sessionCommand("Export Session", "To share");
  await editor.pick("Markdown");
  await editor.enterPath("Export Session", path);
  await editor.toast("Exported to").waitFor();
  const { content } = await other.call("session/export", { sessionId, format: "markdown", inline: true });
  assert.equal(readFileSync(path, "utf8"), content);
});

step("resuming passes text as arguments, and never overwrites the agent's copy", async () => {
  const model = "m'; echo >hit; $(echo >hit) `echo >hit`";
  await create(other, "Odd $(echo >hit)", { model });
  const projects = join(home, ".claude", "projects");
  const known = readdirSync(projects);
  const ask = async () => {
    await editor.sessionCommand("Resume in an Agent", "Odd");
    await editor.pick(standIn("claude"));
    await editor.dialog("claude --resume").waitFor();
  };
  await ask();
  await editor.screenshot("resume");
  assert.deepEqual(readdirSync(projects), known);
  await editor.press("claude --resume", "Resume");
  await until(() => starts("claude").length === 1);

  const folder = join(projects, readdirSync(projects).find((name) => !known.includes(name)) ?? "");
  const [name = ""] = readdirSync(folder);
  const start = [project, "--resume", name.replace(".jsonl", ""), "--permission-mode", "default", `--model=${model}`];
  assert.deepEqual(starts("claude"), [start]);
  await editor.page.locator(".xterm-rows", { hasText: "--resume" }).waitFor();

  const grown = `${readFileSync(join(folder, name), "utf8")}{"type":"note"}\n`;
  writeFileSync(join(folder, name), grown);
  await ask();
  await editor.press("claude --resume", "Resume");
  await until(() => starts("claude").length === 2);
  assert.deepEqual([starts("claude"), readFileSync(join(folder, name), "utf8")], [[start, start], grown]);
  assert.deepEqual(readdirSync(project), ["shared.md"]);
});

step("opencode imports first, and a session whose folder is gone resumes in the open one", async () => {
  await editor.sessionCommand("Resume in an Agent", "Reckless");
  await editor.pick(standIn("opencode"));
  await editor.press("opencode import", "Resume");
  await until(() => starts("opencode").some((words) => words[1] === "--session"));
  assert.deepEqual(
    starts("opencode")
      .filter((words) => words[1] !== "--version")
      .map((words) => words.slice(0, 2)),
    [
      [project, "import"],
      [project, "--session"],
    ],
  );
});

step("an agent that is absent, or an argument that VS Code would expand, is refused", async () => {
  await create(other, "Variable", { model: `\${env:HOME}` });
  for (const [agent, refusal] of [
    ["not on PATH", "Codex is not on PATH"],
    [standIn("claude"), "The agent was not started"],
  ] as const) {
    await editor.sessionCommand("Resume in an Agent", "Variable");
    await editor.pick(agent);
    await editor.toast(refusal).waitFor();
  }
  assert.equal(starts("claude").length, 2);
});
