// The first start, and settings that are wrong.

import assert from "node:assert/strict";
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { binary, editor, home, step } from "../scene.js";

step("a missing binary gets advice, and installing it is enough", async () => {
  await editor.showSessions();
  await editor.page.getByText("Threadkeep could not start.").waitFor();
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

step("a setting that is wrong is named, with no advice about flags", async () => {
  const notes = join(home, "notes.txt");
  writeFileSync(notes, "This is not a database, and it must stay as it is.");
  const advice = "It has to be a Threadkeep database, or a new file in a folder that you can write to.";
  for (const [setting, value, problem] of [
    ["threadkeep.db", "sessions.db", "has to be a full path, and sessions.db is not."],
    ["threadkeep.db", "~/notes.txt", `names ${notes}, which cannot be opened. ${advice}`],
    ["threadkeep.binary", notes, `names ${notes}, which cannot be run as Threadkeep.`],
  ] as const) {
    editor.configure({ [setting]: value });
    const message = editor.toast(problem).locator(".notification-list-item-message");
    assert.equal(await message.innerText(), `The setting ${setting} ${problem}`);
  }
  await editor.screenshot("bad setting");
  editor.configure({});
  await editor.row("claude-code").waitFor();
  await editor.tidy();
});
