// Writes to one session, in order.

import type { Threadkeep } from "../client.js";
import type { Entry } from "../protocol.js";

/** The SDK ignores what its callbacks throw, so the first failure is kept until `saved` reports it. */
export class Writer {
  #queue: Promise<void> = Promise.resolve();
  #failure: { error: unknown } | undefined;

  constructor(
    readonly client: Threadkeep,
    readonly sessionId: string,
  ) {}

  async append(entries: Entry[]): Promise<string[]> {
    if (entries.length === 0) return [];
    return (await this.client.call("session/append", { sessionId: this.sessionId, entries })).entryIds;
  }

  async revise(entryId: string, entry: Entry): Promise<void> {
    await this.client.call("session/revise", { sessionId: this.sessionId, entryId, entry });
  }

  /** Runs `write` after those queued before it. It never rejects. */
  enqueue(write: () => Promise<unknown>): Promise<void> {
    this.#queue = this.track(this.#queue.then(write));
    return this.#queue;
  }

  /** Keeps the failure of `work`, if it has one. It never rejects. */
  async track(work: Promise<unknown>): Promise<void> {
    try {
      await work;
    } catch (error) {
      this.#failure ??= { error };
    }
  }

  /** Waits for the queued writes, and throws if one has failed since the last call. */
  async saved(): Promise<void> {
    await this.#queue;
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure.error;
  }
}
