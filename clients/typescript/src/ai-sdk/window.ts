// Reads a session's window, and puts it in a shape that the SDK and its providers accept, whoever wrote it.

import type { Threadkeep } from "../client.js";
import type { Entry } from "../protocol.js";
import { textOf } from "./blocks.js";
import { type EntryOf, factsOf, idOf, isOwn, withFacts } from "./entry.js";

/** The strictest of the providers' limits. */
const CALL_ID_LENGTH = 40;
const TOOL_NAME_LENGTH = 64;

/** A call, with the entries that belong to it. */
export interface Call {
  kind: "call";
  entry: EntryOf<"toolCall">;
  request?: EntryOf<"approval">;
  answer?: EntryOf<"approval">;
  result?: EntryOf<"toolResult">;
}

/** An entry that belongs to a call. */
export interface CallUpdate {
  kind: "update";
  entry: EntryOf<"approval" | "toolResult">;
  call: Call;
}

export type Item =
  { kind: "message"; entry: EntryOf<"message"> } | { kind: "event"; entry: EntryOf<"event"> } | Call | CallUpdate;

export async function readWindow(client: Threadkeep, sessionId: string): Promise<Item[]> {
  const entries: Entry[] = [];
  for await (const page of client.pages("session/window", { sessionId, includeUnseen: true })) {
    entries.push(...(page.entries ?? []));
  }
  const items = link(entries);
  settleSystemMessages(items);
  settleCalls(items);
  return items;
}

export function callsOf(items: Item[]): Call[] {
  return items.filter((item) => item.kind === "call");
}

/** The calls that may yet get a result. One that the conversation has moved on from never will. */
export function openCalls(items: Item[]): Call[] {
  const lastInput = items.findLastIndex((item) => item.kind === "message" && item.entry.role !== "assistant");
  return callsOf(items.slice(lastInput + 1)).filter((call) => !call.result);
}

/** Without the replies that were cut off before they said or called anything. Providers refuse what is left of one. */
export function withoutFalseStarts(items: Item[]): Item[] {
  const replyOf = (entry: Entry) => JSON.stringify([entry.messageId ?? entry.id, factsOf(entry).step]);
  const saysSomething = (item: Item) =>
    item.kind === "call" || (item.kind === "message" && textOf(item.entry.content, "").trim() !== "");
  const begun = new Set(items.filter(saysSomething).map(({ entry }) => replyOf(entry)));
  const isCutOff = (entry: Entry) => entry.partial && entry.kind === "message" && entry.role === "assistant";
  return items.filter(({ entry }) => !isCutOff(entry) || begun.has(replyOf(entry)));
}

/** Another frontend's request has no id but its entry's. */
export function approvalIdOf(request: EntryOf<"approval">): string {
  return factsOf(request).approvalId ?? idOf(request);
}

/** Ties approvals and results to their calls, and leaves out those that have none. */
function link(entries: Entry[]): Item[] {
  const items: Item[] = [];
  const calls = new Map<string, Call>();
  for (const entry of entries) {
    if (entry.kind === "message") items.push({ kind: "message", entry });
    else if (entry.kind === "anchor") items.push({ kind: "message", entry: asMessage(entry) });
    else if (entry.kind === "event") items.push({ kind: "event", entry });
    else if (entry.kind === "toolCall") {
      const call: Call = { kind: "call", entry };
      calls.set(entry.callId, call);
      items.push(call);
    } else {
      const call = calls.get(entry.callId);
      if (call && attach(call, entry)) items.push({ kind: "update", entry, call });
    }
  }
  return items;
}

/** False if the call has such an entry already, or if an answer has no request. */
function attach(call: Call, entry: CallUpdate["entry"]): boolean {
  if (entry.kind === "toolResult") call.result ??= entry;
  else if (!entry.decision) call.request ??= entry;
  else if (call.request) call.answer ??= entry;
  return [call.result, call.request, call.answer].includes(entry);
}

function asMessage(anchor: EntryOf<"anchor">): EntryOf<"message"> {
  const message = { id: idOf(anchor), kind: "message", content: anchor.content } as const;
  if (anchor.anchorType !== "handoff") return { ...message, role: "system" };
  return withFacts({ ...message, role: "user" }, { summary: true });
}

/** Some providers take system messages only at the start, so another frontend's later ones become user text. */
function settleSystemMessages(items: Item[]): void {
  let isAtStart = true;
  for (const item of items) {
    if (item.kind === "event") continue;
    if (item.kind === "message" && (item.entry.role === "system" || item.entry.role === "developer")) {
      item.entry.role = isAtStart || isOwn(item.entry) ? "system" : "user";
    } else {
      isAtStart = false;
    }
  }
}

/** Gives other frontends' calls a unique and plain id, a plain name, and an object as their input. */
function settleCalls(items: Item[]): void {
  const plain = (text: string, length: number) => text.replace(/[^\w-]/g, "_").slice(0, length);
  // The result of an open call has to be stored under the id that the log knows.
  const open = new Set(openCalls(items));
  const taken = new Set<string>();
  for (const call of callsOf(items)) {
    const { entry } = call;
    if (!isOwn(entry) && !open.has(call)) {
      const id = plain(entry.callId, CALL_ID_LENGTH);
      entry.callId = taken.has(id) ? `${plain(id, CALL_ID_LENGTH - 10)}_${taken.size}` : id;
      entry.name = plain(entry.name, TOOL_NAME_LENGTH);
      if (!(entry.input instanceof Object) || Array.isArray(entry.input)) entry.input = { input: entry.input };
    }
    taken.add(entry.callId);
  }
}
