// Opens sessions for the AI SDK.

import { randomUUID } from "node:crypto";
import type { SystemModelMessage } from "ai";
import type { Options, Threadkeep } from "../client.js";
import { type CheckOptions, startConfirming } from "../config-check.js";
import { isThreadkeepError } from "../error.js";
import type { Params } from "../methods.js";
import type { Session } from "../protocol.js";
import { modelToEntries } from "./model-to-entries.js";
import { AiSession } from "./session.js";
import { Writer } from "./writer.js";

export interface OpenOptions extends CheckOptions {
  /**
   * The params of `session/create`, for a session that does not exist yet. Without them that is `notFound`.
   * A session that exists gets their `config` if it has none that names a model.
   */
  create?: Omit<Params<"session/create">, "sessionId">;
  /** The system prompt of a session that has no entries yet. It is pinned. */
  instructions?: string | SystemModelMessage | SystemModelMessage[];
}

export class AiStore implements AsyncDisposable {
  /** Takes the options of `Threadkeep.start`. */
  static async start(options: Options): Promise<AiStore> {
    return new AiStore(await startConfirming(options));
  }

  /** `client` is for all else: lists, search, rewinds, forks and exports. */
  private constructor(readonly client: Threadkeep) {}

  /** Switches to the session, and so fails if its config does not pass the check. */
  async open(sessionId: string, options: OpenOptions = {}): Promise<AiSession> {
    const { create, instructions = [], ...check } = options;
    if (create) {
      const { config } = await this.#getOrCreate(sessionId, create);
      if (create.config && !config?.model) check.overrides = { ...create.config, ...check.overrides };
    }
    const switched = await this.client.call("session/switch", { sessionId, ...check });
    const given = typeof instructions === "string" ? { role: "system" as const, content: instructions } : instructions;
    await this.#pinIfEmpty(switched.session, [given].flat());
    return new AiSession(new Writer(this.client, sessionId), switched);
  }

  close(): Promise<void> {
    return this.client.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #get(sessionId: string): Promise<Session> {
    return (await this.client.call("session/get", { sessionId })).session;
  }

  async #getOrCreate(sessionId: string, create: NonNullable<OpenOptions["create"]>): Promise<Session> {
    try {
      return await this.#get(sessionId);
    } catch (error) {
      if (!isThreadkeepError(error, "notFound")) throw error;
    }
    try {
      return (await this.client.call("session/create", { sessionId, ...create })).session;
    } catch (error) {
      // Another open got there first.
      if (!isThreadkeepError(error, "conflict")) throw error;
      return this.#get(sessionId);
    }
  }

  /** Several opens may find the session empty. `expectedHead` lets only one of them write. */
  async #pinIfEmpty({ sessionId, entryCount, head }: Session, instructions: SystemModelMessage[]): Promise<void> {
    if (entryCount > 0 || instructions.length === 0) return;
    const entries = instructions
      .flatMap((message) => modelToEntries(message, randomUUID(), new Map()))
      .map((entry) => ({ ...entry, pinned: true }));
    try {
      await this.client.call("session/append", { sessionId, entries, expectedHead: head });
    } catch (error) {
      if (!isThreadkeepError(error, "conflict")) throw error;
      // A change of config moves the head too, so the session may still be empty.
      const session = await this.#get(sessionId);
      if (session.head === head) throw error;
      await this.#pinIfEmpty(session, instructions);
    }
  }
}
