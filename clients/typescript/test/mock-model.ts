// A scripted model on loopback, behind the AI SDK's real provider packages.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import type { LanguageModel } from "ai";
import { anthropicEvents, anthropicMessage, googleEvents, openaiEvents, type Reply } from "./mock-replies.js";

const VENDORS = {
  anthropic: { create: createAnthropic, modelId: "claude-sonnet-4-5", events: anthropicEvents },
  openai: { create: createOpenAI, modelId: "gpt-5", events: openaiEvents },
  google: { create: createGoogleGenerativeAI, modelId: "gemini-3-pro-preview", events: googleEvents },
};
export type Vendor = keyof typeof VENDORS;
export const VENDOR_NAMES = Object.keys(VENDORS) as Vendor[];

export interface MockModel {
  model: LanguageModel;
  url: string;
  /** The bodies, in order. */
  requests: Record<string, unknown>[];
}

/** Gives `replies` in order. The ids in a reply follow from its position, so two runs can be compared. */
export async function mockModel(t: TestContext, vendor: Vendor, replies: Reply[]): Promise<MockModel> {
  const { create, modelId, events } = VENDORS[vendor];
  const requests: MockModel["requests"] = [];
  const server = createServer(async (request, response) => {
    const body = (await json(request)) as Record<string, unknown>;
    const number = requests.push(body);
    const reply = replies[number - 1] ?? assert.fail(`the script has no reply ${number}`);
    if (vendor === "anthropic" && !body.stream) {
      response.end(JSON.stringify(anthropicMessage(reply, number)));
      return;
    }
    response.setHeader("content-type", "text/event-stream");
    for (const event of events(reply, number)) {
      const data = JSON.stringify(event);
      response.write(`data: ${data}\n\n`);
      if (reply.pause && data.includes(reply.pause.after)) await reply.pause.until;
    }
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());

  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return { model: create({ baseURL: url, apiKey: "dummy" })(modelId), url, requests };
}

/** The words of the scripts, such as `ASK_one`, that `value` holds. */
export function words(value: unknown): string[] {
  return JSON.stringify(value).match(/(?:SYS|SUM|ASK|THK|PRE|ARG|OUT|ANS)_[a-z0-9]+/g) ?? [];
}
