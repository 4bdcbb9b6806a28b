// Opens sessions for the AI SDK.

import type { SystemModelMessage } from "ai";
import type { Options, Threadkeep } from "../client.js";
import { type CheckOptions, startConfirming } from "../config-check.js";
import { isThreadkeepError } from "../error.js";
import type { Params } from "../methods.js";
import { AiSession } from "./session.js";
import { Writer } from "./writer.js";

export interface OpenOptions extends CheckOptions {
  /** The params of `session/create`, for a session that does not exist yet. Without them that is `notFound`. */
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
    const switchTo = () => this.client.call("session/switch", { sessionId, ...check });
    const switched = await switchTo().catch(async (error: unknown) => {
      if (!create || !isThreadkeepError(error, "notFound")) throw error;
      await this.client.call("session/create", { sessionId, ...create });
      return switchTo();
    });

    const session = new AiSession(new Writer(this.client, sessionId), switched);
    if (switched.session.entryCount === 0) {
      const given =
        typeof instructions === "string" ? { role: "system" as const, content: instructions } : instructions;
      await session.add(...[given].flat());
    }
    return session;
  }

  close(): Promise<void> {
    return this.client.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
