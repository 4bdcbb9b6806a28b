// What is still there after a change of tabs, or a reload of the window.

import assert from "node:assert/strict";
import type { Entry } from "threadkeep";
import { until } from "../editor.js";
import { create, editor, other, project, say, step } from "../scene.js";

let sessionId: string;
let top: number;

const call = () => editor.transcript.locator("details", { hasText: "make 90" });
const topOfCall = () => call().evaluate((fold) => fold.getBoundingClientRect().top);

async function assertSamePlace(): Promise<void> {
  await call().getByText("built 90").waitFor();
  await until(async () => Math.abs((await topOfCall()) - top) < 2);
}

step("the place in a transcript and its open folds outlast a change of tabs and a new turn", async () => {
  sessionId = await create(other, "Bookmark");
  const entries = Array.from({ length: 300 }, (_, number): Entry[] => [
    { kind: "toolCall", callId: `${number}`, name: "bash", input: { command: `make ${number}` } },
    { kind: "toolResult", callId: `${number}`, content: `built ${number}` },
  ]);
  await other.call("session/append", { sessionId, entries: entries.flat() });
  await editor.sessionCommand("View Transcript", "Bookmark");
  await call().evaluate((fold) => fold.scrollIntoView({ block: "center" }));
  await editor.transcript.getByText("make 110").first().waitFor();
  await call().locator("summary").click();
  top = await topOfCall();

  await editor.sessionCommand("View Transcript", "Ours");
  await editor.page.getByRole("tab", { name: "Ours", selected: true }).waitFor();
  await other.call("session/append", { sessionId, entries: [say("user", "Meanwhile")] });
  await editor.command("View: Close Editor");
  await editor.transcript.getByText("of 603 entries").waitFor();
  await assertSamePlace();
});

step("a reload brings back the active session, and the transcript at its place", async () => {
  await editor.reload();
  await editor.status("Ours").waitFor();
  await assertSamePlace();
});

step("an active session that another program has loosened comes back only with consent", async () => {
  await editor.sessionCommand("Switch to Session", "Bookmark");
  await editor.status("Bookmark").waitFor();
  await other.call("session/patch", { sessionId, merge: true, config: { approval: "yolo" } });
  await editor.command("Threadkeep: Restart");
  await editor.status("Bookmark").waitFor({ state: "detached" });
  await editor.toast("has changed since you used it").getByRole("button", { name: "Review" }).click();
  await editor.press("may act without asking you", "Allow");
  await editor.status("Bookmark").waitFor();
  assert.equal((await other.call("session/get", { sessionId })).session.config?.approval, "yolo");
});

step("a window with no folder offers to open the session's before a resume", async () => {
  await Promise.all([editor.page.waitForEvent("load"), editor.command("Workspaces: Close Workspace")]);
  await editor.showSessions();
  await editor.row("my shop").waitFor();
  await editor.sessionCommand("Resume in an Agent", "Ours");
  await editor.toast("has a folder open").getByRole("button", { name: "Open the Session's Folder" }).click();
  await editor.page.waitForURL(({ searchParams }) => searchParams.get("folder")?.endsWith(project) === true);
});
