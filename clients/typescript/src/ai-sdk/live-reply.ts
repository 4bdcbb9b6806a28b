// Keeps the stored entries of a growing reply in step with it.

import { isDeepStrictEqual } from "node:util";
import type { Entry } from "../protocol.js";
import type { Writer } from "./writer.js";

/** A reply's entries in order, each under a key that stays the same while the reply grows. */
export type Snapshot = Map<string, Entry>;

export class LiveReply {
  readonly #writer: Writer;
  /** What the sidecar has. Only a partial entry needs its id. */
  readonly #stored = new Map<string, { entry: Entry; id?: string | undefined }>();
  #waiting: (() => Snapshot) | undefined;

  /** `stored` is what an earlier turn has saved of the same reply. */
  constructor(writer: Writer, stored: Snapshot = new Map()) {
    this.#writer = writer;
    for (const [key, entry] of stored) this.#stored.set(key, { entry });
  }

  /** Updates that come during a write become one, so a slow disk never holds up the stream. */
  update(snapshot: () => Snapshot): void {
    const isQueued = this.#waiting !== undefined;
    this.#waiting = snapshot;
    if (isQueued) return;
    void this.#writer.enqueue(async () => {
      const latest = this.#waiting;
      this.#waiting = undefined;
      if (latest) await this.#store(latest());
    });
  }

  finish(snapshot: Snapshot): Promise<void> {
    return this.#writer.enqueue(() => this.#store(snapshot));
  }

  async #store(snapshot: Snapshot): Promise<void> {
    for (const [key, { entry: old, id }] of this.#stored) {
      if (!old.partial || id === undefined) continue;
      const entry = snapshot.get(key) ?? withdrawn(old);
      if (isDeepStrictEqual(entry, old)) continue;
      await this.#writer.revise(id, entry);
      this.#stored.set(key, { entry, id });
    }

    const added = [...snapshot].filter(([key, entry]) => this.#needsAppend(key, entry));
    const ids = await this.#writer.append(added.map(([, entry]) => entry));
    for (const [index, [key, entry]] of added.entries()) this.#stored.set(key, { entry, id: ids[index] });
  }

  #needsAppend(key: string, entry: Entry): boolean {
    const old = this.#stored.get(key)?.entry;
    if (!old) return true;
    // A finished entry cannot change, so an event's later state is another event, and a withdrawn text starts anew.
    if (old.kind === "event" && entry.kind === "event") return !isDeepStrictEqual(old.data, entry.data);
    return old.kind === "message" && entry.kind === "message" && old.content.length < 1 && entry.content.length > 0;
  }
}

/** The last state of an entry that the stream has taken back, as it does when it tries a step again. */
function withdrawn({ partial: _partial, ...entry }: Entry): Entry {
  return entry.kind === "message" ? { ...entry, content: [] } : entry;
}
