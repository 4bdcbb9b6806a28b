// Reading a transcript.

import assert from "node:assert/strict";
import type { Entry } from "threadkeep";
import { isInView, until } from "../editor.js";
import { config, create, editor, other, project, say, step } from "../scene.js";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const LONG = 100_000;

const text = (words: string) => editor.transcript.getByText(words, { exact: true });
const press = (name: string) => editor.transcript.getByRole("button", { name }).click();

step("a session's text stays text, and the page can run and load nothing else", async () => {
  const sessionId = await create(other, "<b>Markup</b>");
  const markup = "<script>document.body.remove()</script> <img src=x onerror=alert(1)>";
  const links = "[quit](command:workbench.action.quit) ![remote](https://example.com/a.png)";
  await other.call("session/append", { sessionId, entries: [say("user", `${markup}\n\n${links}`)] });
  await editor.sessionCommand("View Transcript", "Markup");
  await editor.transcript.getByText(markup).waitFor();
  await editor.transcript.getByRole("heading", { name: "<b>Markup</b>" }).waitFor();
  assert.equal(await editor.transcript.locator("main").locator("script, img, [href^=command]").count(), 0);

  const refused = await editor.transcript.evaluate(
    (body) =>
      new Promise((resolve) => {
        const directives = new Set<string>();
        document.addEventListener("securitypolicyviolation", ({ effectiveDirective }) => {
          if (directives.add(effectiveDirective).size === 2) resolve([...directives].sort());
        });
        body.insertAdjacentHTML("beforeend", '<img src="pixel.png" onerror="document.body.remove()">');
      }),
  );
  assert.deepEqual(refused, ["img-src", "script-src-attr"]);
  await editor.tidy();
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

step("a transcript shows all that the export does, in the editor's light and dark", async () => {
  const sessionId = await create(other, "Rounding errors");
  await other.call("session/create", {
    title: "Check the tax rules",
    parentSessionId: sessionId,
    cwd: project,
    config,
  });
  const reply =
    "The total is rounded **twice**:\n\n```ts\nconst total = round(round(net) * 1.19); // gross\n```\n\n| Net | Cents |\n|---|--:|\n| 1.005 | 120 |";
  const entries: Entry[] = [
    { kind: "anchor", anchorType: "handoff", content: "We looked at the cart." },
    {
      kind: "message",
      role: "user",
      content: [
        { type: "text", text: "Why is `total` off by a cent?" },
        { type: "image", mimeType: "image/png", data: PIXEL },
      ],
    },
    {
      kind: "message",
      role: "assistant",
      content: [
        { type: "thinking", text: "Floats, probably." },
        { type: "text", text: reply },
      ],
    },
    { kind: "toolCall", callId: "c", name: "Bash", input: { command: "npm test" } },
    { kind: "toolResult", callId: "c", content: "1 failing", isError: true },
  ];
  await other.call("session/append", { sessionId, entries });
  await editor.sessionCommand("View Transcript", "Rounding errors");
  await editor.transcript.locator("strong", { hasText: "twice" }).waitFor();
  const summaries = await editor.transcript.locator("summary").allTextContents();
  assert.deepEqual(summaries, ["Summary We looked at the cart.", "Thinking Floats, probably.", "Bash npm testfailed"]);
  assert.equal(await editor.transcript.locator("img").evaluate((image: HTMLImageElement) => image.naturalWidth), 1);

  await press("End");
  const keyword = editor.transcript.locator(".keyword", { hasText: "const" });
  for (const [theme, colour] of [
    ["Light", "rgb(180, 35, 44)"],
    ["Dark", "rgb(255, 142, 135)"],
  ] as const) {
    editor.configure({ "workbench.colorTheme": `Default ${theme} Modern` });
    await until(async () => (await keyword.evaluate((word) => getComputedStyle(word).color)) === colour);
    await editor.screenshot(`transcript ${theme.toLowerCase()}`);
  }

  await editor.transcript.getByRole("link", { name: "Check the tax rules" }).click();
  await editor.page.getByRole("tab", { name: "Check the tax rules", selected: true }).waitFor();
  await press("Show the Parent Session");
  await editor.page.getByRole("tab", { name: "Rounding errors", selected: true }).waitFor();
  await editor.tidy();
});

step("a session of 100,000 entries opens, scrolls both ways and grows, with few of them on the page", async () => {
  const { sessionId } = (await other.call("session/create", { title: "Marathon", cwd: project, config })).session;
  // Events are not indexed, which keeps this quick.
  const entry = (number: number): Entry =>
    number < 400 || number > LONG - 400
      ? say(number % 2 ? "user" : "assistant", `Step ${number}`)
      : { kind: "event", name: "tick" };
  for (let first = 1; first < LONG; first += 20_000) {
    await other.call("session/append", {
      sessionId,
      entries: Array.from({ length: 20_000 }, (_, index) => entry(first + index)),
    });
  }
  const status = editor.transcript.locator("nav .status");
  /** Scrolls to an entry near the part's edge, and checks that it stays where it is when more comes. */
  const scrollPast = async (near: number, beyond: number) => {
    const top = await text(`Step ${near}`).evaluate((found) => {
      found.scrollIntoView({ block: "center" });
      return found.getBoundingClientRect().top;
    });
    await text(`Step ${beyond}`).waitFor();
    assert.ok(Math.abs((await text(`Step ${near}`).evaluate((found) => found.getBoundingClientRect().top)) - top) < 2);
    assert.equal(await editor.transcript.locator(".fragment").count(), 200);
  };
  await editor.sessionCommand("View Transcript", "Marathon");
  await status.getByText("1–200 of 100,000 entries").waitFor();
  await scrollPast(195, 250);
  await press("End");
  await status.getByText("99,801–100,000 of 100,000 entries").waitFor();
  await other.call("session/append", { sessionId, entries: [say("assistant", "One more")] });
  await until(() => isInView(text("One more")));
  await scrollPast(99_806, 99_750);

  await other.call("session/append", { sessionId, entries: [say("assistant", "And another")] });
  await status.getByText("of 100,002 entries").waitFor();
  assert.ok(await isInView(text("Step 99806")));
  await editor.screenshot("long");
  await editor.tidy();
});

step("a huge entry is shortened, and opens whole in an editor", async () => {
  const sessionId = await create(other, "Dump");
  await editor.sessionCommand("View Transcript", "Dump");
  await text("Gladly.").waitFor();
  await other.call("session/append", {
    sessionId,
    entries: [say("assistant", `${`${"-=".repeat(50)}\n`.repeat(100_000)}The very end`)],
  });
  await editor.transcript.getByText("too large to show whole").waitFor();
  assert.ok((await editor.transcript.innerText()).length < 40_000);
  await press("Open All of It");
  await editor.page.locator(".view-lines", { hasText: "-=-=" }).click({ position: { x: 20, y: 20 } });
  await editor.page.keyboard.press("Control+End");
  await editor.page.locator(".view-lines", { hasText: /The.very.end/ }).waitFor();
  await editor.tidy();
});
