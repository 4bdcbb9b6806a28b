// Resuming in stand-in agents. round-trip.test.ts has real ones.

import assert from "node:assert/strict";
import { appendFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT, until } from "../editor.js";
import {
  agentFault,
  create,
  editor,
  exportFromElsewhere,
  home,
  other,
  project,
  standIn,
  starts,
  step,
} from "../scene.js";

async function resume(title: string, agent: string): Promise<void> {
  await editor.sessionCommand("Resume in an Agent", title);
  await editor.pick(standIn(agent));
}

/** Lets Claude Code's stand-in start, and gives how it was started. */
async function confirmClaude() {
  const { length } = starts("claude");
  await editor.press("claude --resume", "Resume");
  await until(() => starts("claude").length > length);
  const start = starts("claude")[length] ?? assert.fail();
  // A terminal that takes the focus later would close the next step's picker.
  await editor.page.locator(".xterm.focus", { hasText: `process ${start.pid}` }).waitFor();
  const { pid: _, ...how } = start;
  return how;
}

/** Imports a recorded session as if Claude Code had run it without permission checks. */
async function importUnchecked(title: string, nativeId: string): Promise<string> {
  const folder = join(ROOT, "../../tests/fixtures/recorded/claude-code/tools");
  const expected = JSON.parse(readFileSync(join(folder, "expected.json"), "utf8"));
  const lines = readFileSync(join(folder, expected.transcript), "utf8")
    .replaceAll(expected.session_id, nativeId)
    .replaceAll(/"permissionMode":"\w+"/g, '"permissionMode":"bypassPermissions"');
  const path = join(home, `${nativeId}.jsonl`);
  writeFileSync(path, lines);
  const sessionId = (await other.call("session/import", { path })).sessions[0]?.sessionId ?? assert.fail();
  await other.call("session/patch", { sessionId, title, cwd: project, bindings: { staffId: "st-7" } });
  return sessionId;
}

/** The file that Claude Code was started on. */
const copyOf = ({ args }: { args: string[] }) =>
  join(home, ".claude", "projects", project.replace(/[^a-zA-Z0-9]/g, "-"), `${args[1]}.jsonl`);
const modeOf = (args: string[]) => args[args.indexOf("--permission-mode") + 1];

step("an imported session with bypassPermissions starts only with consent, and gets its variables", async () => {
  const sessionId = await importUnchecked("Unchecked", "11111111-1111-4111-8111-111111111111");
  const projects = readdirSync(join(home, ".claude", "projects"));
  await resume("Unchecked", "claude");
  await editor.press("may act without asking you", "Cancel");
  await resume("Unchecked", "claude");
  await editor.dialog("may act without asking you").waitFor();
  assert.deepEqual(readdirSync(join(home, ".claude", "projects")), projects);
  await editor.press("may act without asking you", "Allow");
  await editor.press("bypassPermissions", "Cancel");
  await resume("Unchecked", "claude");
  await editor.dialog("bypassPermissions").waitFor();
  assert.deepEqual(starts("claude"), []);

  const { args, env } = await confirmClaude();
  assert.deepEqual(
    [modeOf(args), env],
    ["bypassPermissions", { THREADKEEP_SESSION_ID: sessionId, THREADKEEP_STAFF_ID: "st-7" }],
  );
});

step("instead of consenting, the user can pick a stricter mode", async () => {
  await other.call("session/import", { path: (await exportFromElsewhere("Tamed", { approval: "yolo" })).path });
  await resume("Tamed", "claude");
  await editor.press("may act without asking you", "Change…");
  await editor.pick("Ask me first");
  assert.equal(modeOf((await confirmClaude()).args), "default");
});

step("resuming passes text as arguments, and never overwrites the agent's copy", async () => {
  const model = "m'; echo >hit; $(echo >hit) `echo >hit`";
  const sessionId = await create(other, "Odd $(echo >hit)", { model });
  const filesBefore = readdirSync(project);
  await resume("Odd", "claude");
  await editor.dialog("claude --resume").waitFor();
  await editor.screenshot("resume");
  const start = await confirmClaude();
  const args = ["--resume", start.args[1], "--permission-mode", "default", `--model=${model}`];
  assert.deepEqual(start, { cwd: project, args, env: { THREADKEEP_SESSION_ID: sessionId } });

  const copy = copyOf(start);
  const grown = `${readFileSync(copy, "utf8")}{"type":"note"}\n`;
  writeFileSync(copy, grown);
  await resume("Odd", "claude");
  assert.deepEqual(
    [await confirmClaude(), readFileSync(copy, "utf8"), readdirSync(project)],
    [start, grown, filesBefore],
  );
});

step("a turn that the agent has added is taken in first, and so is the looser mode that it ran in", async () => {
  const sessionId = await create(other, "Continued", { model: "claude-next" });
  await resume("Continued", "claude");
  const copy = copyOf(await confirmClaude());
  const lines = readFileSync(copy, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const prompt = {
    ...lines.findLast(({ type }) => type === "user"),
    uuid: "22222222-2222-4222-8222-222222222222",
    parentUuid: lines.findLast(({ uuid }) => uuid).uuid,
    permissionMode: "bypassPermissions",
    message: { role: "user", content: "Said in the agent" },
  };
  const reply = {
    ...lines.findLast(({ type }) => type === "assistant"),
    uuid: "33333333-3333-4333-8333-333333333333",
    parentUuid: prompt.uuid,
    message: {
      id: "msg_new",
      role: "assistant",
      model: "claude-next",
      content: [{ type: "text", text: "Heard there" }],
    },
  };
  appendFileSync(copy, `${JSON.stringify(prompt)}\n${JSON.stringify(reply)}\n`);

  await resume("Continued", "claude");
  await editor.press("may act without asking you", "Allow");
  await editor.dialog("bypassPermissions").waitFor();
  assert.equal(copyOf(await confirmClaude()), copy);
  const { sessions } = await other.call("session/list", { title: "Continued" });
  assert.deepEqual(
    sessions.map((session) => [session.sessionId, session.preview]),
    [[sessionId, "Heard there"]],
  );
});

step("opencode imports first, and a session whose folder is gone resumes in the open one", async () => {
  await resume("Reckless", "opencode");
  await editor.press("opencode import", "Resume");
  await until(() => starts("opencode").length === 2);
  await editor.terminal("opencode is process").waitFor();
  const calls = starts("opencode").map(({ cwd, args }) => [cwd, args[0]]);
  assert.deepEqual(calls, [
    [project, "import"],
    [project, "--session"],
  ]);
});

step("what an agent says as it fails stays in its terminal", async () => {
  await create(other, "Doomed");
  writeFileSync(agentFault, "Please log in first.");
  await resume("Doomed", "claude");
  await editor.press("claude --resume", "Resume");
  await editor.terminal(/Please.log.in.first.*exit.code:.3/s).waitFor();
  await editor.screenshot("agent failed");

  writeFileSync(agentFault, "The database is locked.");
  await resume("Doomed", "opencode");
  await editor.press("opencode import", "Resume");
  await editor.toast("did not take the session").waitFor();
  await editor.terminal(/The.database.is.locked/).waitFor();
  rmSync(agentFault);
});

step("an agent that is absent, or an argument that VS Code would expand, is refused", async () => {
  await create(other, "Variable", { model: `\${env:HOME}` });
  const { length } = starts("claude");
  for (const [agent, refusal] of [
    ["not on PATH", "Codex is not on PATH"],
    [standIn("claude"), "The agent was not started"],
  ] as const) {
    await editor.sessionCommand("Resume in an Agent", "Variable");
    await editor.pick(agent);
    await editor.toast(refusal).waitFor();
  }
  assert.equal(starts("claude").length, length);
  await editor.command("Terminal: Kill All Terminals");
  await editor.tidy();
});
