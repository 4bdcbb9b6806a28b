// Entries as this adapter sees them, and the small facts that it keeps in their `meta`.

import type { ProviderMetadata } from "ai";
import type { Entry } from "../protocol.js";

export type EntryOf<Kind extends Entry["kind"]> = Extract<Entry, { kind: Kind }>;

/** What the AI SDK needs back, and an entry has no field for. It is kept as `meta.aiSdk`. */
export interface Facts {
  /** The `providerOptions` of a message that ends with a call or a result, whose own are in the entry. */
  messageOptions?: ProviderMetadata | undefined;
  /** The `providerOptions` of a result's output. */
  outputOptions?: ProviderMetadata | undefined;
  summary?: boolean | undefined;
  providerExecuted?: boolean | undefined;
  /** The result only says that the call was denied. */
  denied?: boolean | undefined;
  approvalId?: string | undefined;
  /** The other members of an approval request, such as its `signature`. */
  request?: object | undefined;
  /** Set on each entry of an assistant's `UIMessage`: how many of its steps had begun. */
  step?: number | undefined;
  /** The members of a tool's UI part that only a UI needs, such as its `title`. */
  display?: object | undefined;
  /** The `metadata` of a user's or a system's `UIMessage`. */
  metadata?: unknown;
  /** The id of a user's message that stands inside an assistant's `UIMessage`. */
  steeringId?: string | undefined;
}

function storedFacts(entry: Entry): Facts | undefined {
  return (entry.meta as { aiSdk?: Facts } | null | undefined)?.aiSdk;
}

export function factsOf(entry: Entry): Facts {
  return storedFacts(entry) ?? {};
}

export function withFacts<T extends Entry>(entry: T, facts: Facts): T {
  return { ...entry, meta: { aiSdk: { ...factsOf(entry), ...facts } } };
}

/** Whether this adapter wrote the entry. It then goes back to the model just as it came. */
export function isOwn(entry: Entry): boolean {
  return storedFacts(entry) !== undefined;
}

/** The `providerOptions` of an entry or a block. */
export function optionsOf(holder: object): ProviderMetadata | undefined {
  return (holder as { providerOptions?: ProviderMetadata | null }).providerOptions ?? undefined;
}

/** Every entry that the sidecar returns has an id. */
export function idOf(entry: Entry): string {
  return entry.id as string;
}
