// The AI SDK's adapter with `ModelMessage`s, under the real SDK.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { experimental_createSteering, generateText, type ModelMessage, streamText, tool } from "ai";
import { z } from "zod";
import { type AiSession, AiStore } from "../src/ai-sdk/index.js";
import type { Entry } from "../src/index.js";
import { assertNoCopyInMeta, entriesOf, entryThatSays, newDatabase, refusal, startStore } from "./adapter-support.js";
import {
  agent,
  CACHE_MARK,
  call,
  ID,
  killAndMove,
  type Opened,
  openNew,
  PNG,
  pauseAfter,
  SCRIPT,
  SYSTEM,
} from "./ai-sdk-support.js";
import { type MockModel, mockModel, VENDOR_NAMES, type Vendor, words } from "./mock-model.js";
import { CONFIG, collect, start, until } from "./support.js";

const INTERRUPTED = "The tool call was interrupted, and has no result.";
const FIRST: ModelMessage = {
  role: "user",
  content: [
    { type: "text", text: "ASK_one" },
    { type: "image", image: Buffer.from(PNG, "base64") },
    { type: "file", mediaType: "application/pdf", filename: "a.pdf", data: "data:application/pdf;base64,JVBERi0=" },
  ],
  providerOptions: CACHE_MARK,
};

/** The options with which OpenAI names a part. */
const item = (itemId: string) => ({ providerOptions: { openai: { itemId } } });

type Run = (options: Parameters<typeof generateText>[0]) => Promise<ModelMessage[]>;
const stream: Run = async (options) => streamText(options as Parameters<typeof streamText>[0]).responseMessages;
const generate: Run = async (options) => (await generateText(options)).responseMessages;

/** The script's requests, from an agent that keeps its messages in an array. */
async function controlRequests(t: TestContext, vendor: Vendor, run: Run): Promise<unknown[]> {
  const mock = await mockModel(t, vendor, SCRIPT);
  const messages: ModelMessage[] = [];
  const send = async (message: ModelMessage) => {
    messages.push(message);
    messages.push(...(await run({ ...agent(mock, vendor), instructions: SYSTEM, messages })));
  };
  await send(FIRST);
  await send({ role: "user", content: "ASK_two" });
  const reply = messages.at(-1)?.content;
  assert.ok(Array.isArray(reply));
  const [allowed, denied] = reply.filter((part) => part.type === "tool-approval-request");
  assert.ok(allowed && denied);
  const type = "tool-approval-response";
  await send({
    role: "tool",
    content: [
      { type, approvalId: allowed.approvalId, approved: true },
      { type, approvalId: denied.approvalId, approved: false, reason: "Too dear" },
    ],
  });
  await send({ role: "user", content: "ASK_three" });
  return mock.requests;
}

const RUNS: [Vendor, string, Run][] = [
  ...VENDOR_NAMES.map((vendor): [Vendor, string, Run] => [vendor, "streamText", stream]),
  ["anthropic", "generateText", generate],
];
for (const [vendor, name, run] of RUNS) {
  test(`${name}, ${vendor}: after a kill, an export and an import, each request is the control's`, async (t) => {
    const mock = await mockModel(t, vendor, SCRIPT);
    let opened = await openNew(t);
    const send = async (...messages: (string | ModelMessage)[]) => {
      await run({ ...agent(mock, vendor), ...(await opened.session.turn(...messages)) });
      opened = await killAndMove(t, opened);
    };
    await send(FIRST);
    await send("ASK_two");
    const [allowed, denied] = await opened.session.waitingCalls();
    assert.ok(allowed && denied);
    assert.deepEqual([allowed.input, denied.input], [{ item: "ARG_d" }, { item: "ARG_e" }]);
    await opened.session.answer(allowed.callId, "allow");
    await opened.session.answer(denied.callId, "deny", "Too dear");
    await send();
    await send("ASK_three");

    assert.equal(mock.requests.length, SCRIPT.length);
    assert.deepEqual(mock.requests, await controlRequests(t, vendor, run));
    await assertNoCopyInMeta(opened.store.client, ID);
  });
}

async function ask(session: AiSession, mock: MockModel, ...prompt: string[]): Promise<void> {
  await stream({ ...agent(mock), ...(await session.turn(...prompt)) });
  await session.saved();
}

/** Without what differs from run to run, and without the adapter's own facts. */
async function plainEntries({ store }: Opened): Promise<object[]> {
  const entries = await entriesOf(store.client, ID);
  return entries.map(({ id: _id, at: _at, messageId: _messageId, meta: _meta, ...entry }) => entry);
}

test("a turn becomes ordinary entries, which can be searched and sent to an API without the SDK", async (t) => {
  const replies = [{ thinking: "THK_one", text: "PRE_one", calls: [call("stock", "ARG_a")] }, { text: "ANS_one" }];
  const opened = await openNew(t);
  await stream({
    ...agent(await mockModel(t, "openai", replies), "openai"),
    ...(await opened.session.turn("ASK_one")),
  });

  const usage = { model: "gpt-5", inputTokens: 800, cacheReadTokens: 200, outputTokens: 50 };
  const said = (block: object) => ({ kind: "message", role: "assistant", content: [block] });
  const thinking = { type: "thinking", text: "THK_one", provider: "openai", id: "rs_1", signature: "signature1" };
  assert.deepEqual(await plainEntries(opened), [
    { kind: "message", ...SYSTEM, pinned: true },
    { kind: "message", role: "user", content: "ASK_one" },
    { ...said(thinking), usage: { ...usage, reasoningTokens: 10 } },
    said({ type: "text", text: "PRE_one", ...item("msg_1") }),
    { kind: "toolCall", callId: "call_1_0", name: "stock", input: { item: "ARG_a" }, ...item("fc_1_0") },
    {
      kind: "toolResult",
      callId: "call_1_0",
      content: [{ type: "json", value: { note: "OUT_stock", left: 3 } }],
      ...item("fc_1_0"),
    },
    { ...said({ type: "text", text: "ANS_one", ...item("msg_2") }), usage: { ...usage, reasoningTokens: 0 } },
  ]);

  const { client } = opened.store;
  const hits = await collect(client.items("session/search", { query: "OUT_stock" }));
  assert.deepEqual(
    hits.map((hit) => hit.entryId),
    [await entryThatSays(client, ID, "OUT_stock")],
  );
  const { messages } = await client.call("session/window", { sessionId: ID, format: "openai-responses" });
  assert.deepEqual(words(messages), ["SYS_shop", "ASK_one", "THK_one", "PRE_one", "ARG_a", "OUT_stock", "ANS_one"]);
});

test("every kind of part comes back as it was given", async (t) => {
  const options = { providerOptions: { acme: { mark: 1 } } };
  const result = (toolCallId: string) => ({ type: "tool-result", toolCallId, toolName: "run" }) as const;
  const ids = ["text", "list", "error", "denied", "files"];
  const messages: ModelMessage[] = [
    { role: "user", content: "So far", summary: true },
    {
      role: "user",
      content: [
        { type: "file", mediaType: "image", data: { type: "url", url: new URL("https://shop.test/a.png") } },
        { type: "file", mediaType: "text/plain", data: { type: "text", text: "résumé" }, ...options },
        { type: "file", mediaType: "application/pdf", data: { type: "reference", reference: { openai: "file-1" } } },
      ],
    },
    { role: "system", content: "Be brief" },
    {
      role: "assistant",
      content: [
        { type: "reasoning", text: "Hm", providerOptions: { anthropic: { signature: "s", mark: 1 }, acme: { a: 1 } } },
        { type: "reasoning", text: "Unsigned" },
        { type: "reasoning-file", mediaType: "image/png", data: `data:image/png;base64,${PNG}` },
        { type: "custom", kind: "openai.compaction", ...options },
        ...ids.map((toolCallId) => ({ type: "tool-call", toolCallId, toolName: "run", input: {} }) as const),
        { type: "tool-approval-request", approvalId: "a", toolCallId: "denied", reason: "Risky", signature: "s" },
      ],
      ...options,
    },
    {
      role: "tool",
      content: [
        { type: "tool-approval-response", approvalId: "a", approved: false },
        { ...result("text"), output: { type: "text", value: "", ...options }, ...options },
        { ...result("list"), output: { type: "json", value: [1, null] } },
        { ...result("error"), output: { type: "error-json", value: { code: 3 } } },
        { ...result("denied"), output: { type: "execution-denied" } },
        { ...result("files"), output: { type: "content", value: [{ type: "file-id", fileId: "file-2" }] } },
      ],
      ...options,
    },
  ];
  const opened = await openNew(t);
  await opened.session.add(...messages);
  const { session } = await killAndMove(t, opened);
  assert.deepEqual(await session.messages(), [SYSTEM, ...messages]);
  assert.equal((await session.turn()).allowSystemInMessages, true);
});

test("a reply that is cut off stays, marked as partial, and one that goes on is finished", async (t) => {
  const [pause, resume] = pauseAfter("ANS_half");
  const opened = await openNew(t);
  const streaming = ask(
    opened.session,
    await mockModel(t, "anthropic", [{ text: "So ANS_half done", pause }]),
    "ASK_one",
  );
  await until(async () => words(await plainEntries(opened)).includes("ANS_half"));

  const moved = await killAndMove(t, opened);
  // The entry before the text is the provider's own note that a message starts.
  const reply = (text: string) => ({ kind: "message", role: "assistant", content: [{ type: "text", text }] });
  assert.deepEqual((await plainEntries(moved)).slice(3), [{ ...reply("So ANS_half"), partial: true }]);
  const next = await mockModel(t, "anthropic", [{ text: "ANS_two" }]);
  await ask(moved.session, next, "ASK_two");
  assert.deepEqual(words(next.requests), ["SYS_shop", "ASK_one", "ANS_half", "ASK_two"]);

  resume();
  await streaming;
  assert.deepEqual((await plainEntries(opened)).slice(3), [reply("So ANS_half done")]);
  assert.equal((await opened.store.client.call("session/get", { sessionId: ID })).session.usage.outputTokens, 50);
});

test("a reply that is cut off while the model still thinks is not sent", async (t) => {
  const [pause, resume] = pauseAfter("THK_one");
  const opened = await openNew(t);
  const mock = await mockModel(t, "anthropic", [{ thinking: "THK_one", text: "ANS_one", pause }]);
  const streaming = ask(opened.session, mock, "ASK_one");
  await until(async () => words(await plainEntries(opened)).includes("THK_one"));

  const { session } = await killAndMove(t, opened);
  assert.deepEqual((await session.turn()).messages, [{ role: "user", content: "ASK_one" }]);
  resume();
  await streaming;
});

test("a steering message is stored between the steps", async (t) => {
  const [pause, resume] = pauseAfter("ANS_half");
  const mock = await mockModel(t, "anthropic", [{ text: "ANS_half done", pause }, { text: "ANS_two" }]);
  const opened = await openNew(t);
  const steering = experimental_createSteering();
  const streaming = stream({
    ...agent(mock),
    ...(await opened.session.turn("ASK_one")),
    experimental_steering: steering,
  });
  await until(async () => words(await plainEntries(opened)).includes("ANS_half"));
  void steering.steer("ASK_two");
  resume();
  await streaming;
  assert.deepEqual(words(await opened.session.messages()), [...words(mock.requests[1]), "ANS_two"]);
  assert.deepEqual(words(mock.requests[1]), ["SYS_shop", "ASK_one", "ANS_half", "ASK_two"]);
});

test("a call that was running at the kill is reported to the model as interrupted", async (t) => {
  const [{ until: released }, release] = pauseAfter("");
  const tools = { slow: tool({ inputSchema: z.object({ item: z.string() }), execute: () => released }) };
  const { model } = await mockModel(t, "openai", [{ text: "PRE_one", calls: [call("slow", "ARG_a")] }]);
  const opened = await openNew(t);
  const streaming = streamText({ model, tools, ...(await opened.session.turn("ASK_one")) }).consumeStream();
  await until(async () => words(await plainEntries(opened)).includes("ARG_a"));

  const { session } = await killAndMove(t, opened);
  const ids = { toolCallId: "call_1_0", toolName: "slow" };
  assert.deepEqual((await session.turn("ASK_two")).messages.slice(1), [
    {
      role: "assistant",
      content: [
        { type: "text", text: "PRE_one", ...item("msg_1") },
        { type: "tool-call", ...ids, input: { item: "ARG_a" }, ...item("fc_1_0") },
      ],
    },
    { role: "tool", content: [{ type: "tool-result", ...ids, output: { type: "error-text", value: INTERRUPTED } }] },
    { role: "user", content: "ASK_two" },
  ]);
  release();
  await streaming;
});

test("no turn starts while a call waits, and a new prompt ends the wait", async (t) => {
  const { store, session } = await openNew(t);
  const replies = [{ text: "PRE_one", calls: [call("order", "ARG_a"), call("order", "ARG_b")] }, { text: "ANS_two" }];
  const mock = await mockModel(t, "anthropic", replies);
  await ask(session, mock, "ASK_one");
  await session.answer("toolu_1_0", "allow");

  const { pendingApprovals } = await store.client.call("session/window", { sessionId: ID });
  assert.deepEqual(
    pendingApprovals?.map((pending) => pending.callId),
    ["toolu_1_1"],
  );
  await assert.rejects(session.turn(), { message: "answer the calls that wait for approval first: toolu_1_1" });
  await assert.rejects(session.answer("toolu_1_0", "deny"), { message: "no call toolu_1_0 waits for approval" });

  await ask(session, mock, "ASK_two");
  assert.deepEqual(words(mock.requests[1]), ["SYS_shop", "ASK_one", "PRE_one", "ARG_a", "ARG_b", "ASK_two"]);
  assert.deepEqual(await session.waitingCalls(), []);
});

test("a rewind, a fork, an exclusion and a handoff apply, and the system prompt stays", async (t) => {
  const { store, session } = await openNew(t);
  const { client } = store;
  const names = ["one", "two", "three", "four", "five", "six"];
  const mock = await mockModel(
    t,
    "anthropic",
    names.map((name) => ({ text: `ANS_${name}` })),
  );
  const sent = async (to: AiSession, prompt: string) => {
    await ask(to, mock, prompt);
    return words(mock.requests.at(-1)).join(" ");
  };
  const idOf = (word: string) => entryThatSays(client, ID, word);
  await ask(session, mock, "ASK_one");
  await ask(session, mock, "ASK_two");

  await client.call("session/fork", { sessionId: ID, newSessionId: "fork" });
  await client.call("session/rewind", { sessionId: ID, entryId: await idOf("ANS_one") });
  assert.equal(await sent(session, "ASK_three"), "SYS_shop ASK_one ANS_one ASK_three");
  assert.equal(await sent(await store.open("fork"), "ASK_four"), "SYS_shop ASK_one ANS_one ASK_two ANS_two ASK_four");

  await client.call("session/exclude", { sessionId: ID, entryIds: [await idOf("ASK_one"), await idOf("ANS_one")] });
  assert.equal(await sent(session, "ASK_five"), "SYS_shop ASK_three ANS_three ASK_five");

  const handoff: Entry = {
    kind: "anchor",
    anchorType: "handoff",
    content: "SUM_one",
    keepFrom: await idOf("ASK_five"),
  };
  await client.call("session/append", { sessionId: ID, entries: [handoff] });
  assert.equal(await sent(session, "ASK_six"), "SYS_shop SUM_one ASK_five ANS_five ASK_six");
});

test("another frontend's session goes on, in both kinds of turn, in a shape that the API accepts", async (t) => {
  const { store, session } = await openNew(t);
  const entries: Entry[] = [
    { kind: "toolResult", callId: "stray", content: "No call has this id" },
    { kind: "message", role: "user", content: [{ type: "image", uri: "file:///shop/a.png" }] },
    {
      kind: "message",
      role: "assistant",
      content: [{ type: "thinking", text: "Hm", provider: "anthropic", signature: "s" }],
    },
    { kind: "message", role: "assistant", content: [{ type: "opaque", provider: "acme", data: {} }] },
    { kind: "toolCall", callId: "call|1", name: "shop.photo", input: "a" },
    { kind: "event", name: "hook" },
    { kind: "message", role: "developer", content: "Be brief" },
    { kind: "toolResult", callId: "call|1", content: [{ type: "image", mimeType: "image/png", data: PNG }] },
    { kind: "toolCall", callId: "call|1", name: "photo", input: {} },
    { kind: "toolResult", callId: "call|1", content: { left: 3 } },
    { kind: "toolCall", callId: "lost", name: "stock", input: {} },
    { kind: "message", role: "user", content: "Go on" },
  ];
  await store.client.call("session/append", { sessionId: ID, entries });
  const mock = await mockModel(t, "anthropic", [{ text: "Yes" }, { text: "Yes" }]);
  const options = agent(mock);
  const turns = [await session.turn(), await session.uiTurn(undefined, { tools: options.tools })];
  for (const turn of turns) await stream({ ...options, ...turn });

  const text = (value: string) => ({ type: "text", text: value });
  const use = (id: string, name: string, input = {}) => ({ type: "tool_use", id, name, input });
  const result = (id: string, content: unknown) => ({ type: "tool_result", tool_use_id: id, content });
  const image = { type: "image", source: { type: "base64", media_type: "image/png", data: PNG } };
  const thinking = { type: "thinking", thinking: "Hm", signature: "s" };
  const expected = [
    { role: "user", content: [text("[attachment: file:///shop/a.png]")] },
    { role: "assistant", content: [thinking, use("call_1", "shop_photo", { input: "a" })] },
    { role: "user", content: [result("call_1", [image]), text("Be brief")] },
    { role: "assistant", content: [use("call_1_1", "photo")] },
    { role: "user", content: [result("call_1_1", '{"left":3}')] },
    { role: "assistant", content: [use("lost", "stock")] },
    { role: "user", content: [{ ...result("lost", INTERRUPTED), is_error: true }, text("Go on")] },
  ];
  assert.deepEqual(
    mock.requests.map((request) => request.messages),
    [expected, expected],
  );
});

test("a config that another client has loosened needs consent", async (t) => {
  const db = newDatabase();
  const store = await startStore(t, AiStore, { db });
  assert.deepEqual(await refusal(store.open(ID)), ["notFound"]);
  const options = { create: { config: CONFIG }, instructions: "SYS_shop" };
  await store.open(ID, options);

  const config = { ...CONFIG, approval: "yolo", baseUrl: "https://gateway.test" } as const;
  const other = await start(t, { db, clientInfo: { name: "other" } });
  await other.call("session/patch", { sessionId: ID, config });
  assert.deepEqual(await refusal(store.open(ID, options)), ["consentRequired", "approval", "baseUrl"]);

  const session = await store.open(ID, { ...options, accept: ["approval", "baseUrl"] });
  assert.deepEqual(session.config, config);
  assert.deepEqual(await session.messages(), [{ role: "system", content: "SYS_shop" }]);
});

test("a write that fails inside the SDK's callbacks is reported afterwards", async (t) => {
  const { store, session } = await openNew(t);
  const turn = await session.turn("ASK_one");
  await store.close();
  await stream({ ...agent(await mockModel(t, "anthropic", [{ text: "ANS_one" }])), ...turn });
  assert.deepEqual(await refusal(session.saved()), ["closed"]);
});

test("first opens of one id at the same time all succeed, and store the instructions once", async (t) => {
  const db = newDatabase();
  const [store, other] = [await startStore(t, AiStore, { db }), await startStore(t, AiStore, { db })];
  const options = { create: { config: CONFIG }, instructions: SYSTEM };
  const sessions = await Promise.all([store, store, other].map((each) => each.open(ID, options)));
  for (const session of sessions) assert.deepEqual(await session.messages(), [SYSTEM]);

  await store.client.call("session/create", { sessionId: "empty", config: CONFIG });
  await Promise.all([store.open("empty", options), store.open("empty", options)]);
  for (const id of [ID, "empty"]) {
    assert.deepEqual(
      (await entriesOf(store.client, id)).map((entry) => entry.pinned),
      [true],
    );
  }
});

test("a session without a config gets that of create, and one with a config keeps its own", async (t) => {
  const db = newDatabase();
  const store = await startStore(t, AiStore, { db });
  const other = await start(t, { db, clientInfo: { name: "other" } });
  for (const sessionId of [ID, "overridden"]) await other.call("session/create", { sessionId });
  assert.equal((await refusal(store.open(ID)))[0], "invalidConfig");

  const create = { config: CONFIG };
  assert.deepEqual((await store.open(ID, { create })).config, CONFIG);
  assert.deepEqual((await store.open(ID)).config, CONFIG);
  const config = { ...CONFIG, model: "gpt-5-mini" };
  assert.deepEqual((await store.open(ID, { create: { config } })).config, CONFIG);
  assert.deepEqual((await store.open("overridden", { create, overrides: { model: config.model } })).config, config);
});
