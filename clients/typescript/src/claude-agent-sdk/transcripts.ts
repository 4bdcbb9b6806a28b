// Reads and writes the SDK's lines, so that the agent sees a session's window and continues that same session.

import { createHash, randomUUID } from "node:crypto";
import type { SessionStoreEntry as Line, SessionKey } from "@anthropic-ai/claude-agent-sdk";
import type { Threadkeep } from "../client.js";
import type { Result } from "../methods.js";
import type { SourceKey } from "../protocol.js";
import { sourceKey } from "./keys.js";

/** The lines that show the agent a session's window. */
export interface Transcript {
  sessionId: string | undefined;
  lines: Line[];
  destination: Destination;
}

/** Where the lines of a transcript go, and what must come before the first of them. A conversion has its own key. */
interface Destination {
  key: SourceKey;
  start: Line[];
}

export class Transcripts {
  readonly #client: Threadkeep;
  /** An agent's lines must follow what it was given, whatever has happened to the session since. */
  readonly #destinations = new Map<string, Promise<Destination>>();
  /** The ids of batches whose append failed, by digest. */
  readonly #unsettled = new Map<string, string>();

  constructor(client: Threadkeep) {
    this.#client = client;
  }

  async window(key: SessionKey): Promise<Transcript> {
    const pages = [];
    for await (const page of this.#client.pages("source/window", { key: sourceKey(key) })) pages.push(page);
    const { sessionId, key: target, isKept } = pages[0] as Result<"source/window">;
    const lines = pages.flatMap((page) => page.lines as Line[]);

    const isConversion = target.nativeId !== key.sessionId;
    const isEmptied = sessionId && (lines.length === 0 || (isConversion && !hasConversation(lines)));
    const filler = isEmptied ? [startingLine(target)] : [];
    const destination = { key: target, start: isKept ? filler : [...lines, ...filler] };
    return { sessionId: sessionId ?? undefined, lines: [...lines, ...filler], destination };
  }

  /** The lines of the session's window, or those of a subagent as they came. */
  async load(key: SessionKey): Promise<Line[]> {
    if (key.subpath) {
      const lines: Line[] = [];
      for await (const line of this.#client.items("source/read", { key: sourceKey(key) })) lines.push(line as Line);
      return lines;
    }
    const { lines, destination } = await this.window(key);
    this.#destinations.set(nameOf(key), Promise.resolve(destination));
    return renamed(lines, destination.key.nativeId, key.sessionId);
  }

  async append(key: SessionKey, entries: Line[]): Promise<void> {
    const destination = await this.#destination(key, entries);
    const lines = [...destination.start, ...renamed(entries, key.sessionId, destination.key.nativeId)];
    const digest = createHash("sha256")
      .update(JSON.stringify([destination.key, lines]))
      .digest("hex");
    // The SDK gives no batch id. A uuid makes a batch unique, so its content can name it. Any other
    // batch may be sent twice on purpose, and counts as a retry only if the last try failed.
    const isUnique = lines.some((line) => line.uuid);
    const batchId = isUnique ? digest : (this.#unsettled.get(digest) ?? randomUUID());
    this.#unsettled.delete(digest);
    try {
      await this.#client.call("source/append", { key: destination.key, lines, batchId, uniqueBy: "uuid" });
    } catch (error) {
      if (!isUnique) this.#unsettled.set(digest, batchId);
      throw error;
    }
    destination.start = [];
  }

  async delete(key: SessionKey): Promise<void> {
    await this.#client.call("source/delete", { key: sourceKey(key) });
    if (!key.subpath) this.#destinations.delete(nameOf(key));
  }

  /** Appends that overlap wait for the same answer, and so keep their order. */
  #destination(key: SessionKey, entries: Line[]): Destination | Promise<Destination> {
    const own: Destination = { key: sourceKey(key), start: [] };
    if (key.subpath) return own;
    const name = nameOf(key);
    let destination = this.#destinations.get(name);
    if (!destination) {
      // Lines that start a conversation, as an import's do, follow nothing that is kept.
      const isStart = entries.some((line) => line.parentUuid === null);
      destination = isStart ? Promise.resolve(own) : this.window(key).then((transcript) => transcript.destination);
      this.#destinations.set(name, destination);
      destination.catch(() => this.#destinations.delete(name));
    }
    return destination;
  }
}

/** The other lines are bookkeeping, such as a title. */
export function hasConversation(lines: Line[]): boolean {
  return lines.some((line) => "parentUuid" in line);
}

/** A line that the model never sees. Given none, the SDK would resume its local file, with the old turns. */
function startingLine({ nativeId }: SourceKey): Line {
  return {
    type: "system",
    subtype: "informational",
    content: "The conversation starts here.",
    uuid: nativeId,
    parentUuid: null,
    sessionId: nativeId,
    timestamp: new Date(0).toISOString(),
  };
}

function nameOf({ projectKey, sessionId }: SessionKey): string {
  return JSON.stringify([projectKey, sessionId]);
}

/** A conversion is kept under an id of its own, while the SDK goes on using the one that it knows. */
function renamed(lines: Line[], oldId: string, newId: string): Line[] {
  return lines.map((line) => (line.sessionId === oldId ? { ...line, sessionId: newId } : line));
}
