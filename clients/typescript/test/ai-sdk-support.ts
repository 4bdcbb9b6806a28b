// The agent that the AI SDK's tests run, with and without Threadkeep.

import type { TestContext } from "node:test";
import { anthropic } from "@ai-sdk/anthropic";
import { isStepCount, type ToolSet, tool } from "ai";
import { z } from "zod";
import { type AiSession, AiStore } from "../src/ai-sdk/index.js";
import { copySession, startStore } from "./adapter-support.js";
import type { MockModel, Vendor } from "./mock-model.js";
import type { Reply } from "./mock-replies.js";
import { CONFIG, signal } from "./support.js";

globalThis.AI_SDK_LOG_WARNINGS = false;

export const ID = "chat";
export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
export const CACHE_MARK = { anthropic: { cacheControl: { type: "ephemeral" } } };
export const SYSTEM = { role: "system", content: "SYS_shop", providerOptions: CACHE_MARK } as const;

const inputSchema = z.object({ item: z.string() });
export const TOOLS = {
  stock: tool({ inputSchema, execute: async () => ({ note: "OUT_stock", left: 3 }) }),
  photo: tool({
    inputSchema,
    execute: async () => ({ png: PNG }),
    toModelOutput: ({ output }) => ({
      type: "content",
      value: [
        { type: "text", text: "OUT_photo" },
        { type: "file", mediaType: "image/png", data: { type: "data", data: output.png } },
      ],
    }),
  }),
  broken: tool({
    inputSchema,
    execute: async (): Promise<string> => {
      throw new Error("OUT_broken");
    },
  }),
  order: tool({ inputSchema, execute: async () => "OUT_order" }),
};

export const call = (name: string, item: string) => ({ name, input: { item } });

/** Three prompts. The second has two calls that need approval. */
export const SCRIPT: Reply[] = [
  {
    thinking: "THK_one",
    text: "PRE_one let me look",
    calls: [call("stock", "ARG_a"), call("photo", "ARG_b"), call("broken", "ARG_c")],
  },
  { searches: true, text: "ANS_one three are left" },
  { thinking: "THK_two", text: "PRE_two ordering", calls: [call("order", "ARG_d"), call("order", "ARG_e")] },
  { text: "ANS_two ordered" },
  { text: "ANS_three bye" },
];

/** The options of `streamText` that have nothing to do with the conversation. */
export function agent({ model }: MockModel, vendor: Vendor = "anthropic") {
  const search = vendor === "anthropic" && { web_search: anthropic.tools.webSearch_20250305() };
  return {
    model,
    tools: { ...TOOLS, ...search } as ToolSet,
    toolApproval: { order: "user-approval" as const },
    stopWhen: isStepCount(5),
    // Otherwise OpenAI gets only the ids of earlier items.
    providerOptions: { openai: { store: false } },
  };
}

export interface Opened {
  store: AiStore;
  session: AiSession;
}

export async function openNew(t: TestContext): Promise<Opened> {
  const store = await startStore(t, AiStore);
  return { store, session: await store.open(ID, { create: { config: CONFIG }, instructions: SYSTEM }) };
}

/** Kills the sidecar, and opens the session in another database, after an export and an import. */
export async function killAndMove(t: TestContext, { store: old }: Opened): Promise<Opened> {
  signal(old.client, "SIGKILL");
  const store = await startStore(t, AiStore);
  await copySession(old.client, store.client, ID);
  return { store, session: await store.open(ID) };
}

/** A pause for a reply, and the function that ends it. */
export function pauseAfter(after: string): [NonNullable<Reply["pause"]>, () => void] {
  let resume = () => {};
  const until = new Promise<void>((resolve) => {
    resume = resolve;
  });
  return [{ after, until }, resume];
}
