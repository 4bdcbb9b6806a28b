// The Sessions view, and its menus.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "../editor.js";
import { create, editor, home, other, project, step } from "../scene.js";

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
  await other.call("session/purge", { sessionId: gone });
  await editor.row("blog").waitFor({ state: "detached" });
});

step("a session and its forks can be told apart", async () => {
  const sessionId = await create(other, "Twin");
  for (const newSessionId of ["twin-fork-a", "twin-fork-b"])
    await other.call("session/fork", { sessionId, newSessionId });
  await until(async () => (await editor.row("Twin").count()) === 3);
  const descriptions = await editor.row("Twin").locator(".label-description").allInnerTexts();
  assert.equal(new Set(descriptions).size, 3);
  const icons = editor.row("Twin").locator(".codicon-git-branch");
  assert.deepEqual(
    [await icons.count(), descriptions.map((text) => text.includes("fork · "))],
    [2, [true, true, false]],
  );
  await editor.screenshot("forks");
});

step("the menu renames, forks and deletes, and the trash gives back or lets go", async () => {
  const sessionId = await create(other, "Scratch");
  const titles = async (shelf: "active" | "trashed") => {
    const { sessions } = await other.call("session/list", { title: "Prices", shelves: [shelf] });
    return sessions.map(({ title }) => title).sort();
  };
  await editor.menuAction(editor.row("Scratch"), "Rename Session");
  await editor.answer("Rename Session", "Prices");
  await editor.menuAction(editor.row("Prices"), "Fork Session");
  await editor.answer("Fork Session", "Prices in euros");
  await editor.transcript.getByRole("heading", { name: "Prices in euros" }).waitFor();
  const [fork] = (await other.call("session/list", { title: "in euros" })).sessions;
  assert.equal(fork?.forkedFrom?.sessionId, sessionId);

  const row = editor.row("Prices in euros");
  const moveToTrash = async () => {
    await editor.menuAction(row, "Move Session to Trash");
    await editor.transcript.getByText("This session is in the trash.").waitFor();
    await editor.row("Trash").waitFor();
    assert.deepEqual([await titles("active"), await titles("trashed")], [["Prices"], ["Prices in euros"]]);
  };
  await moveToTrash();
  await editor.toast("is in the trash").getByRole("button", { name: "Undo" }).click();
  await editor.row("Trash").waitFor({ state: "detached" });
  await moveToTrash();
  await editor.row("Trash").click();
  await row.waitFor();
  await editor.screenshot("trash");
  await editor.menuAction(row, "Restore from Trash");
  await editor.row("Trash").waitFor({ state: "detached" });
  await moveToTrash();
  await editor.sessionCommand("Delete Session for Good", "Prices in euros");
  await editor.press("for good?", "Delete");
  await editor.page.getByRole("tab", { name: "Prices in euros" }).waitFor({ state: "detached" });
  assert.deepEqual([await titles("active"), await titles("trashed")], [["Prices"], []]);

  for (const sessionId of ["twin-fork-a", "twin-fork-b"]) await other.call("session/delete", { sessionId });
  await editor.menuAction(editor.row("Trash").filter({ hasText: "2 sessions" }), "Empty Trash");
  await editor.press("Delete 2 sessions for good?", "Delete");
  await editor.row("Trash").waitFor({ state: "detached" });
  await editor.tidy();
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
