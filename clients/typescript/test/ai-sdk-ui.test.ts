// The AI SDK's adapter with `UIMessage`s, behind the chat class that `useChat` wraps.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import {
  AbstractChat,
  type ChatState,
  convertToModelMessages,
  createUIMessageStream,
  isToolUIPart,
  streamText,
  toUIMessageStream,
  type UIMessage,
  type UIMessageChunk,
} from "ai";
import type { AiSession, Prompt } from "../src/ai-sdk/index.js";
import { assertNoCopyInMeta, entriesOf, entryThatSays } from "./adapter-support.js";
import { agent, call, ID, killAndMove, openNew, PNG, pauseAfter, SCRIPT, SYSTEM } from "./ai-sdk-support.js";
import { type MockModel, mockModel, VENDOR_NAMES, type Vendor, words } from "./mock-model.js";
import { collect, until } from "./support.js";

type Route = (messages: UIMessage[]) => Promise<ReadableStream<UIMessageChunk>>;

class Browser extends AbstractChat<UIMessage> {
  constructor(route: Route) {
    const state: ChatState<UIMessage> = {
      status: "ready",
      error: undefined,
      messages: [],
      pushMessage: (message) => state.messages.push(structuredClone(message)),
      popMessage: () => state.messages.pop(),
      replaceMessage: (index, message) => state.messages.splice(index, 1, structuredClone(message)),
      snapshot: (value) => structuredClone(value),
    };
    super({
      state,
      transport: { sendMessages: ({ messages }) => route(asJson(messages)), reconnectToStream: async () => null },
      onError: (error) => assert.fail(error),
    });
  }

  /** Allows the first call that waits, and denies the others. */
  async answer(): Promise<void> {
    const parts = this.lastMessage?.parts.filter(isToolUIPart) ?? [];
    const ids = parts.flatMap((part) => (part.state === "approval-requested" ? part.approval.id : []));
    for (const [index, id] of ids.entries()) {
      await this.addToolApprovalResponse(index === 0 ? { id, approved: true } : { id, approved: false, reason: "No" });
    }
    await this.sendMessage();
  }
}

function asJson<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}

/** The model's reply, with a data part that changes, sources and metadata. */
function reply(
  mock: MockModel,
  vendor: Vendor,
  turn: Prompt,
  originalMessages: UIMessage[] = [],
): ReadableStream<UIMessageChunk> {
  const options = agent(mock, vendor);
  const { stream } = streamText({ ...options, ...turn });
  const messageMetadata = () => ({ requests: mock.requests.length });
  return createUIMessageStream({
    originalMessages,
    execute: async ({ writer }) => {
      const chunks = toUIMessageStream({ stream, tools: options.tools, sendSources: true, messageMetadata });
      for await (const chunk of chunks) {
        writer.write(chunk);
        if (chunk.type.endsWith("-step")) writer.write({ type: "data-status", id: "status", data: chunk.type });
      }
    },
  });
}

function routeTo(session: () => AiSession, mock: MockModel, vendor: Vendor = "anthropic"): Route {
  return async (messages) => {
    const turn = await session().uiTurn(messages.at(-1), { tools: agent(mock, vendor).tools });
    return session().record(reply(mock, vendor, turn));
  };
}

async function converse(browser: Browser, afterEachTurn: () => Promise<void>): Promise<void> {
  const files = [{ type: "file" as const, mediaType: "image/png", url: `data:image/png;base64,${PNG}` }];
  const turns = [
    () => browser.sendMessage({ text: "ASK_one", files, metadata: { page: "cart" } }),
    () => browser.sendMessage({ text: "ASK_two" }),
    () => browser.answer(),
    () =>
      browser.sendMessage({
        parts: [
          { type: "text", text: "ASK_three" },
          { type: "data-cart", data: [1] },
        ],
      }),
  ];
  for (const turn of turns) {
    await turn();
    await afterEachTurn();
  }
}

/** The script's requests, from a server that takes all messages from the browser. */
async function controlRequests(t: TestContext, vendor: Vendor): Promise<unknown[]> {
  const mock = await mockModel(t, vendor, SCRIPT);
  const browser = new Browser(async (sent) => {
    const messages = await convertToModelMessages(sent, { tools: agent(mock, vendor).tools });
    return reply(mock, vendor, { instructions: [SYSTEM], messages }, sent);
  });
  await converse(browser, async () => {});
  return mock.requests;
}

for (const vendor of VENDOR_NAMES) {
  test(`${vendor}: after a kill, an export and an import, each request is the control's`, async (t) => {
    const mock = await mockModel(t, vendor, SCRIPT);
    let opened = await openNew(t);
    const browser = new Browser(routeTo(() => opened.session, mock, vendor));
    await converse(browser, async () => {
      opened = await killAndMove(t, opened);
      assert.deepEqual(await opened.session.uiMessages(), asJson(browser.messages));
    });

    assert.equal(mock.requests.length, SCRIPT.length);
    assert.deepEqual(mock.requests, await controlRequests(t, vendor));
    await assertNoCopyInMeta(opened.store.client, ID);
    const { session } = await opened.store.client.call("session/get", { sessionId: ID });
    assert.deepEqual([session.promptCount, session.usage.outputTokens], [3, 50 * SCRIPT.length]);
  });
}

test("a reply is stored as it streams, and to its end even if the browser leaves", async (t) => {
  const [pause, resume] = pauseAfter("ANS_half");
  const mock = await mockModel(t, "anthropic", [{ text: "So ANS_half done", pause }]);
  const opened = await openNew(t);
  const prompt: UIMessage = { id: "one", role: "user", parts: [{ type: "text", text: "ASK_one" }] };
  const response = await routeTo(() => opened.session, mock)([prompt]);
  const entries = () => entriesOf(opened.store.client, ID);
  await until(async () => words(await entries()).includes("ANS_half"));

  const lastPart = async (session: AiSession) => (await session.uiMessages()).at(-1)?.parts.at(-1);
  const moved = await killAndMove(t, opened);
  assert.deepEqual(await lastPart(moved.session), { type: "text", text: "So ANS_half", state: "streaming" });

  const leaving = response.cancel();
  resume();
  await leaving;
  await until(async () => (await entries()).every((entry) => !entry.partial));
  assert.deepEqual(await lastPart(opened.session), { type: "text", text: "So ANS_half done", state: "done" });
});

test("another reply and an edited prompt each start a branch", async (t) => {
  const { store, session } = await openNew(t);
  const replies = ["one", "two", "again", "edited"].map((name) => ({ text: `ANS_${name}` }));
  const mock = await mockModel(t, "anthropic", replies);
  const browser = new Browser(routeTo(() => session, mock));
  await browser.sendMessage({ text: "ASK_one" });
  await browser.sendMessage({ text: "ASK_two" });
  await browser.regenerate();
  await browser.sendMessage({ text: "ASK_edited", messageId: browser.messages[2]?.id ?? assert.fail("no prompt") });

  assert.deepEqual(mock.requests.slice(2).map(words), [
    ["SYS_shop", "ASK_one", "ANS_one", "ASK_two"],
    ["SYS_shop", "ASK_one", "ANS_one", "ASK_edited"],
  ]);
  assert.deepEqual(await session.uiMessages(), asJson(browser.messages));
  assert.equal((await collect(store.client.items("session/branches", { sessionId: ID }))).length, 3);
});

test("a browser can add an answer or a tool's result to the last reply, and nothing else", async (t) => {
  const { session } = await openNew(t);
  const stored: UIMessage = {
    id: "reply",
    role: "assistant",
    parts: [
      { type: "tool-order", toolCallId: "a", input: "ARG_a", state: "approval-requested", approval: { id: "ask" } },
      {
        type: "dynamic-tool",
        toolName: "locate",
        toolCallId: "b",
        title: "Where",
        input: {},
        state: "input-available",
      },
    ],
  };
  await session.add("ASK_one", stored);
  const [order, locate] = stored.parts;
  const allowed = { ...order, state: "approval-responded", approval: { id: "ask", approved: true } };
  const located = { ...locate, state: "output-available", output: "OUT_here" };
  const forged = [{ ...allowed, input: "ARG_other" }, located, { type: "text", text: "ANS_forged" }];
  await session.uiTurn({ ...stored, parts: forged } as UIMessage);
  assert.deepEqual((await session.uiMessages()).at(-1), { ...stored, parts: [allowed, located] });

  for (const role of ["system", "assistant"] as const) {
    const message = "message new is neither a user's nor the session's last reply";
    await assert.rejects(session.uiTurn({ id: "new", role, parts: [] }), { message });
  }
});

test("a call that waited in a turn of ModelMessages can be answered in a browser", async (t) => {
  const { session } = await openNew(t);
  const mock = await mockModel(t, "anthropic", [
    { text: "PRE_one", calls: [call("order", "ARG_a")] },
    { text: "ANS_one" },
  ]);
  await streamText({ ...agent(mock), ...(await session.turn("ASK_one")) }).consumeStream();

  const browser = new Browser(routeTo(() => session, mock));
  browser.messages = await session.uiMessages();
  await browser.answer();
  assert.deepEqual(await session.uiMessages(), asJson(browser.messages));
  assert.deepEqual(words(await session.messages()), [
    "SYS_shop",
    "ASK_one",
    "PRE_one",
    "ARG_a",
    "OUT_order",
    "ANS_one",
  ]);
});

test("every kind of part comes back as it was given", async (t) => {
  const url = `data:image/png;base64,${PNG}`;
  const providerMetadata = { acme: { mark: 1 } };
  const messages: UIMessage[] = [
    {
      id: "prompt",
      role: "user",
      parts: [
        { type: "file", mediaType: "image/png", filename: "a.png", url: "https://shop.test/a.png", providerMetadata },
        {
          type: "file",
          mediaType: "image/png",
          url: "https://shop.test/b.png",
          providerReference: { openai: "file-1" },
        },
      ],
    },
    {
      id: "reply",
      role: "assistant",
      parts: [
        { type: "data-notice", data: null },
        { type: "step-start" },
        { type: "reasoning-file", mediaType: "image/png", url },
        { type: "file", mediaType: "image/png", url },
        { type: "source-document", sourceId: "a", mediaType: "text/plain", title: "Prices" },
        { type: "steering-message", id: "steer", parts: [{ type: "text", text: "Shorter" }] },
        { type: "step-start" },
        { type: "custom", kind: "openai.compaction", providerMetadata },
      ],
    },
    { id: "another", role: "assistant", parts: [{ type: "text", text: "Done" }] },
  ];
  const opened = await openNew(t);
  await opened.session.add(...messages);
  assert.deepEqual(await (await killAndMove(t, opened)).session.uiMessages(), messages);
});

test("a step that the stream takes back leaves no text", async (t) => {
  const { session } = await openNew(t);
  await session.add("ASK_one");
  const { readable, writable } = new TransformStream<UIMessageChunk, UIMessageChunk>();
  const recording = collect(session.record(readable));
  const writer = writable.getWriter();
  const write = (...chunks: UIMessageChunk[]) => Promise.all(chunks.map((chunk) => writer.write(chunk)));

  await write(
    { type: "start-step" },
    { type: "reasoning-start", id: "a" },
    { type: "reasoning-delta", id: "a", delta: "THK_lost" },
  );
  await until(async () => words(await session.uiMessages()).includes("THK_lost"));
  await write(
    { type: "reset-step" },
    { type: "text-start", id: "b" },
    { type: "text-delta", id: "b", delta: "ANS_one" },
  );
  await write({ type: "text-end", id: "b" });
  await writer.close();
  await recording;
  const parts = [{ type: "step-start" }, { type: "text", text: "ANS_one", state: "done" }];
  assert.deepEqual((await session.uiMessages()).at(-1)?.parts, parts);
});

for (const how of ["keep", "keepFrom", "keep, with the summary last"]) {
  test(`another reply and an edited prompt leave a later handoff in force (${how})`, async (t) => {
    for (const steps of [
      ["again", "again", "ASK_edited"],
      ["ASK_edited", "ASK_other", "again"],
    ]) {
      const { store, session } = await openNew(t);
      const replies = ["one", "two", "three", "a", "b", "c"].map((name) => ({ text: `ANS_${name}` }));
      const mock = await mockModel(t, "anthropic", replies);
      const browser = new Browser(routeTo(() => session, mock));
      await browser.sendMessage({ text: "ASK_one" });
      await browser.sendMessage({ text: "ASK_two" });
      const messageId = browser.messages[2]?.id ?? assert.fail("no prompt");

      const keepFrom = await entryThatSays(store.client, ID, "ASK_two");
      const ids = (await entriesOf(store.client, ID)).map((entry) => entry.id as string);
      const keep = [...ids.slice(ids.indexOf(keepFrom)), ...(how.endsWith("last") ? ["summary"] : [])];
      const handoff = { id: "summary", kind: "anchor", anchorType: "handoff", content: "ANS_summary" } as const;
      const entries = [{ ...handoff, ...(how === "keepFrom" ? { keepFrom } : { keep }) }];
      await store.client.call("session/append", { sessionId: ID, entries });
      await browser.sendMessage({ text: "ASK_three" });

      let text = "ASK_two";
      for (const step of steps) {
        if (step === "again") await browser.regenerate({ messageId });
        else {
          text = step;
          await browser.sendMessage({ text, messageId });
        }
        const expected = how.endsWith("last") && text === "ASK_two" ? [text, "ANS_summary"] : ["ANS_summary", text];
        assert.deepEqual(words(mock.requests.at(-1)), ["SYS_shop", ...expected]);
        assert.deepEqual((await session.uiMessages()).slice(2), asJson(browser.messages.slice(-1)));
      }
    }
  });
}
