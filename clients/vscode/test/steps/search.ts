// Finding a session by its words, or by a file that it changed.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Entry } from "threadkeep";
import { isInView, until } from "../editor.js";
import { create, editor, other, project, say, step } from "../scene.js";

const rows = () => editor.page.locator(".quick-input-list .monaco-list-row").filter({ visible: true });
const chat = (length: number) =>
  Array.from({ length }, (_, index) => say(index % 2 ? "assistant" : "user", `Filler ${index}`));

async function search(typed: string): Promise<void> {
  await editor.command("Threadkeep: Search Sessions");
  await editor.page.getByPlaceholder("Search all sessions").fill(typed);
}

step("a title, a part of one, half a word and another form of a word are found while typing", async () => {
  await other.call("session/create", { title: "Quarterly bookkeeping", cwd: project });
  const sessionId = await create(other, "Airships");
  await other.call("session/append", { sessionId, entries: [say("user", "The café is migrating to a zeppelin")] });
  // VS Code hands the view's focused row to the buttons in its title, and that must not narrow the search.
  await editor.row("Cart totals").click();
  await editor.transcript.getByText("Gladly.").waitFor();
  await editor.page.locator(".sidebar").getByRole("button", { name: "Search Sessions" }).click();
  await editor.page.getByPlaceholder("Search all sessions").waitFor();
  for (const [typed, title] of [
    ["Quarterly bookkeeping", "Quarterly bookkeeping"],
    ["zepp", "Airships"],
    ["keepi", "Quarterly bookkeeping"],
    ["migrati", "Airships"],
    ["xylophone", "No matches"],
    ["who migrated", "Airships"],
  ] as const) {
    await editor.input.fill(typed);
    await rows().first().filter({ hasText: title }).waitFor();
  }
  await editor.input.fill("ASK_a");
  await rows()
    .filter({ hasText: /claude-code · \w+ \d+.* · shop/ })
    .filter({ hasText: "user: " })
    .first()
    .waitFor();
  await editor.screenshot("search");
  await editor.page.keyboard.press("Escape");
  await editor.tidy();
});

step("a long title leaves room for a hit's agent and date", async () => {
  const sessionId = await create(other, `Review ${"the old and the current implementation, ".repeat(2)}`);
  await other.call("session/append", { sessionId, entries: [say("user", "Mind the gondola")] });
  await search("gondola");
  const row = editor.choice("gondola");
  const line = await row.boundingBox();
  const date = await row.locator(".label-description").first().boundingBox();
  assert.ok(line && date && date.x + date.width <= line.x + line.width, "the date ends inside its row");
  await editor.page.keyboard.press("Escape");
});

step("a hit deep in a long session is in view, unfolded and marked, also after a rewind has left it", async () => {
  const sessionId = await create(other, "Haystack");
  const output = `${"hay\n".repeat(300)}a needle\n${"hay\n".repeat(300)}`;
  const entries: Entry[] = [
    ...chat(700),
    { kind: "toolCall", callId: "c", name: "bash", input: { command: "cat barn" } },
    { kind: "toolResult", callId: "c", content: output },
    ...chat(700),
    { ...say("user", "Go on"), id: "kept" },
    say("assistant", "A pitchfork, on second thought"),
  ];
  await other.call("session/append", { sessionId, entries });
  await other.call("session/rewind", { sessionId, entryId: "kept" });
  await search("needle");
  await editor.pick("needle");
  const marked = editor.transcript.locator(".marked");
  await until(() => isInView(marked.locator("details[open] pre", { hasText: "a needle" })));
  const textUnderMatch = await marked.evaluate(() => {
    const [match] = CSS.highlights.get("found") ?? [];
    const { x, y, height } = (match as Range).getBoundingClientRect();
    return [String(match), document.elementFromPoint(x + 1, y + height / 2)?.tagName];
  });
  assert.deepEqual(textUnderMatch, ["needle", "CODE"]);
  await editor.screenshot("hit");

  await editor.transcript.getByRole("button", { name: "Search" }).click();
  await editor.page.getByPlaceholder("Search this session").fill("pitchfork");
  await editor.pick("pitchfork");
  await until(() => isInView(marked.getByText("A pitchfork")));
  await editor.transcript.getByRole("button", { name: "Show the Current Ones" }).click();
  await until(() => isInView(editor.transcript.getByText("Go on")));
  await editor.tidy();
});

step("the sessions that changed a file are listed, and open at the call", async () => {
  const file = join(project, "cart.py");
  writeFileSync(file, "total = 2\n");
  const use = async (title: string, name: string, input: object) => {
    const call: Entry = { kind: "toolCall", callId: "c", name, input };
    const entries: Entry[] = [...chat(300), call, { kind: "toolResult", callId: "c", content: "ok" }, ...chat(20)];
    await other.call("session/append", { sessionId: await create(other, title), entries });
  };
  await use("Looker", "Read", { file_path: file });
  await use("Mender", "Edit", { file_path: "cart.py", old_string: "total = 1", new_string: "total = 2" });
  await use("Neighbour", "Write", { file_path: join(project, "old", "cart.py"), content: "" });

  const action = "Sessions That Changed This File";
  await editor.command(action);
  await editor.toast("Open a file first").waitFor();
  await editor.command("View: Show Explorer");
  await editor.menuAction(editor.row("shared.md"), action);
  await editor.toast("is known to have changed shared.md").waitFor();
  await editor.row("cart.py").dblclick();
  const title = editor.page.locator(".quick-input-title", { hasText: "1 session changed cart.py" });
  for (const ask of [
    () => editor.menuAction(editor.page.locator(".view-lines", { hasText: "total" }), action),
    () => editor.menuAction(editor.row("cart.py"), action),
    () => editor.command(action),
  ]) {
    await editor.page.keyboard.press("Escape");
    await title.waitFor({ state: "hidden" });
    await ask();
    await title.waitFor();
    assert.deepEqual(
      await rows()
        .locator(".label-name")
        .filter({ hasText: /^[A-Z][a-z]+$/ })
        .allInnerTexts(),
      ["Mender"],
    );
  }
  await editor.screenshot("file history");
  await editor.pick("Mender");
  await until(() => isInView(editor.transcript.locator(".marked details[open] .added", { hasText: "total = 2" })));
  await editor.screenshot("change");
  await editor.showSessions();
  await editor.tidy();
});
