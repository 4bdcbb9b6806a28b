// A tool's UI part, and the entries that it stands for: a call, a request for approval, its answer and a result.

import { type DynamicToolUIPart, getToolName, type ToolUIPart } from "ai";
import type { Entry } from "../protocol.js";
import { defined, unlessEmpty } from "./defined.js";
import { type EntryOf, factsOf, optionsOf, withFacts } from "./entry.js";
import { answerEntry } from "./model-to-entries.js";
import { type Output, outputOf, plainOutput, toResultEntry } from "./results.js";
import { approvalIdOf, type Call } from "./window.js";

export type ToolPart = ToolUIPart | DynamicToolUIPart;

/** The part's entries by their place in its life. A call whose input is still streaming has none yet. */
export function toolToEntries(part: ToolPart): [string, Entry][] {
  if (part.state === "input-streaming") return [];
  const { toolCallId: callId, providerExecuted, approval } = part;
  const entries: [string, Entry][] = [["call", callEntry(part)]];
  if (approval) {
    const { id: approvalId, requestReason, approved, reason, ...request } = approval;
    const entry: Entry = { kind: "approval", callId, ...defined({ reason: requestReason }) };
    entries.push(["request", withFacts(entry, { approvalId, request: unlessEmpty(request) })]);
    if (approved !== undefined) entries.push(["answer", answerEntry(callId, approved, reason)]);
  }
  const output = finalOutput(part);
  if (output) {
    const providerOptions = "resultProviderMetadata" in part ? part.resultProviderMetadata : undefined;
    const entry = { ...toResultEntry(callId, output), ...defined({ providerOptions }) };
    entries.push(["result", withFacts(entry, { providerExecuted })]);
  }
  return entries;
}

function callEntry(part: ToolPart): Entry {
  const { toolCallId: callId, title, toolMetadata, providerExecuted, callProviderMetadata: providerOptions } = part;
  const input = part.input ?? ("rawInput" in part ? part.rawInput : undefined) ?? {};
  const name = getToolName(part);
  const dynamic = part.type === "dynamic-tool" ? { type: part.type, dynamic: part.dynamic } : {};
  const entry: Entry = { kind: "toolCall", callId, name, input, ...defined({ providerOptions }) };
  return withFacts(entry, { providerExecuted, display: unlessEmpty({ title, toolMetadata, ...dynamic }) });
}

function finalOutput(part: ToolPart): Output | undefined {
  switch (part.state) {
    case "output-available":
      return part.preliminary ? undefined : plainOutput(part.output);
    case "output-error":
      return { type: "error-text", value: part.errorText };
    case "output-denied":
      return defined({ type: "execution-denied", reason: part.approval.reason });
    default:
      return undefined;
  }
}

export function toolPartOf(call: Call): ToolPart {
  const { entry, request, answer, result } = call;
  const { providerExecuted, display = {} } = factsOf(entry);
  const approval = request && {
    id: approvalIdOf(request),
    ...factsOf(request).request,
    ...defined({
      requestReason: request.reason ?? undefined,
      approved: answer && answer.decision === "allow",
      reason: answer?.reason ?? undefined,
    }),
  };
  const stateWithoutResult = answer ? "approval-responded" : request ? "approval-requested" : "input-available";
  return defined({
    type: `tool-${entry.name}`,
    // Only a dynamic tool has a `type` among these, and it is named apart from it.
    ...display,
    toolName: "type" in display ? entry.name : undefined,
    toolCallId: entry.callId,
    input: entry.input,
    providerExecuted,
    callProviderMetadata: optionsOf(entry),
    approval,
    ...(result ? outcomeOf(result, call) : { state: stateWithoutResult }),
  }) as ToolPart;
}

function outcomeOf(result: EntryOf<"toolResult">, { answer }: Call): object {
  if (answer?.decision === "deny") return { state: "output-denied" };
  const output = outputOf(result);
  const resultProviderMetadata = optionsOf(result);
  const value = output.type === "execution-denied" ? result.content : output.value;
  if (!result.isError) return { state: "output-available", output: value, resultProviderMetadata };
  const errorText = typeof value === "string" ? value : JSON.stringify(value);
  return { state: "output-error", errorText, resultProviderMetadata };
}

/** The stored part, with what a user may add to it: an answer, or the result of a tool that runs in the browser. */
export function withUsersInput(stored: ToolPart, sent: ToolPart): ToolPart {
  if (stored.state === "approval-requested") {
    if (sent.approval?.approved === undefined) return stored;
    const { approved, reason } = sent.approval;
    const approval = { ...stored.approval, approved, ...defined({ reason }) };
    return { ...stored, state: "approval-responded", approval };
  }
  const mayRun =
    stored.state === "input-available" || (stored.state === "approval-responded" && stored.approval.approved);
  if (!mayRun || (sent.state !== "output-available" && sent.state !== "output-error")) return stored;
  return { ...stored, state: sent.state, output: sent.output, errorText: sent.errorText } as ToolPart;
}
