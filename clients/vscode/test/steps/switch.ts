// Switching to a session, with consent and repairs.

import assert from "node:assert/strict";
import { join } from "node:path";
import { ROOT, until } from "../editor.js";
import { config, create, editor, exportFromElsewhere, home, other, project, standIn, step } from "../scene.js";

step("an imported yolo session needs consent, and its warnings are shown as text", async () => {
  const folder = join(home, "[gone](command:workbench.action.quit)");
  const { sessionId, path } = await exportFromElsewhere("Reckless", { approval: "yolo" }, folder);
  await editor.command("Threadkeep: Import Sessions");
  await editor.pick("From a file");
  await editor.enterPath("Import Sessions", path);
  await editor.row("[gone]").waitFor();
  await editor.sessionCommand("Switch to Session", "Cart totals");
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

step("a session without a config says so plainly, and offers the choices that other sessions have", async () => {
  const { sessionId } = (await other.call("session/create", { title: "Bare", cwd: project })).session;
  await editor.rowAction("Bare", "Switch to Session");
  const detail = await editor.dialog("needs a few choices").locator(".dialog-message-detail").innerText();
  assert.equal(detail, "• It has no provider yet.\n• It has no model yet.\n• It has no approval mode yet.");
  await editor.screenshot("refused");
  await editor.press("needs a few choices", "Choose");
  await editor.pick(config.provider);
  await editor.choice(config.model).waitFor();
  await editor.screenshot("choices");
  await editor.pick("Type another");
  await editor.page.locator(".quick-input-message", { hasText: "Enter" }).waitFor();
  await editor.answer("Choose the model", "claude-next");
  await editor.pick("Ask me first");
  await editor.status("Bare").waitFor();
  assert.deepEqual((await other.call("session/get", { sessionId })).session.config, {
    ...config,
    model: "claude-next",
  });
});

step("a provider that was refused is not among the choices", async () => {
  const path = join(ROOT, "../../tests/fixtures/recorded/codex/tools-image/.codex");
  const sessionId = (await other.call("session/import", { path })).sessions[0]?.sessionId ?? assert.fail();
  await other.call("session/patch", { sessionId, title: "Stranger" });
  await editor.sessionCommand("Switch to Session", "Stranger");
  await editor.press('"mock" is not a known provider', "Choose");
  await editor.choice(config.provider).waitFor();
  assert.equal(await editor.choice("mock").count(), 0);
  await editor.page.keyboard.press("Escape");
});

step("consent does not fall to a value that arrives while the question is open", async () => {
  const { sessionId, path } = await exportFromElsewhere("Shifty", { baseUrl: "https://one.example" });
  await other.call("session/import", { path });
  await editor.sessionCommand("Switch to Session", "Shifty");
  await editor.press("one.example", "Allow");
  await editor.status("Shifty").waitFor();
  const moveTo = (baseUrl: string) => other.call("session/patch", { sessionId, merge: true, config: { baseUrl } });
  await moveTo("https://two.example");
  await editor.sessionCommand("Switch to Session", "Shifty");
  await editor.dialog("two.example").waitFor();
  await moveTo("https://three.example");
  await editor.press("two.example", "Allow");
  await editor.press("three.example", "Change…");
  await editor.pick("Remove the endpoint");
  const endpoint = async () => (await other.call("session/get", { sessionId })).session.config?.baseUrl;
  await until(async () => (await endpoint()) === undefined);
  await editor.tidy();
});

step("the status bar follows the active session when another program renames, deletes or restores it", async () => {
  const sessionId = await create(other, "Fleeting");
  await editor.sessionCommand("Switch to Session", "Fleeting");
  await editor.status("Fleeting").waitFor();
  await other.call("session/patch", { sessionId, title: "Passing" });
  await editor.status("Passing").waitFor();
  await other.call("session/delete", { sessionId });
  await editor.status("Passing").waitFor({ state: "detached" });
  await other.call("session/undelete", { sessionId });
  await editor.status("Passing").waitFor();
  await other.call("session/delete", { sessionId });
  await other.call("session/purge", { sessionId });
  await editor.status("Passing").waitFor({ state: "detached" });
});
