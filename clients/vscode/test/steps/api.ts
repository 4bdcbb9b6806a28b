// Another extension, which is in test/guest, uses the exported client.

import assert from "node:assert/strict";
import { create, editor, other, step } from "../scene.js";

step("another extension's client has its own active session, and closing it leaves ours running", async () => {
  await create(other, "Ours");
  await editor.sessionCommand("Switch to Session", "Ours");
  await editor.status("Ours").waitFor();
  await editor.command("Guest: Visit");
  const report = await editor.toast("The guest saw").locator(".notification-list-item-message").innerText();
  assert.equal(report, "The guest saw: version 1, no active session, notFound, The client name vscode is taken.");
  await editor.transcript.locator(".marked", { hasText: "Hello from a guest" }).waitFor();
  assert.equal((await other.call("session/get", { sessionId: "visit" })).session.client, "guest");

  await create(other, "Afterwards");
  await editor.row("Afterwards").waitFor();
  assert.deepEqual([await editor.status("Ours").count(), await editor.status("A visit").count()], [1, 0]);
  await editor.tidy();
});
