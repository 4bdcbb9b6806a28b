// One call, which may outlive the sidecar that it was sent to.

import { randomUUID } from "node:crypto";
import { isThreadkeepError, ThreadkeepError } from "./error.js";
import type { CallOptions, Params } from "./methods.js";
import { type Methods, REPEATABLE, type SessionResult } from "./protocol.js";
import type { Sidecar } from "./sidecar.js";

/** A call that takes the sidecar down with it must not do so for ever. */
const MAX_SENDS = 3;
/** Room for what JSON-RPC puts around the params. */
const ENVELOPE_BYTES = 256;

export class Call {
  readonly params: Record<string, unknown>;
  readonly answer: Promise<unknown>;
  resolve!: (result: unknown) => void;
  reject!: (error: unknown) => void;
  sends = 0;
  /** Set once a sidecar has carried it out, which may be a moment before the caller is told. */
  #success: { result: unknown } | undefined;

  constructor(
    readonly method: keyof Methods,
    params: object,
    readonly options: CallOptions,
  ) {
    // A retry must send the same as the first try, whatever the caller does to its objects meanwhile.
    this.params = JSON.parse(JSON.stringify(params));
    if (method === "session/append") giveIds(this.params);
    if (method === "source/append") this.params.batchId ??= randomUUID();
    this.answer = new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
  }

  get bytes(): number {
    return Buffer.byteLength(JSON.stringify(this.params)) + ENVELOPE_BYTES;
  }

  /** Whether even the caller could repeat it, without the ids that were given here. */
  get #isHarmless(): boolean {
    const isInlineExport = this.method === "session/export" && this.params.inline === true;
    return REPEATABLE.has(this.method) || this.params.dryRun === true || isInlineExport;
  }

  /** Whether it may go to a new sidecar. */
  get canBeSent(): boolean {
    if (this.#success) return false;
    const isRepeatable = this.#isHarmless || this.method === "session/append" || this.method === "source/append";
    return !this.options.signal?.aborted && (this.sends === 0 || (isRepeatable && this.sends < MAX_SENDS));
  }

  async sendTo(sidecar: Sidecar): Promise<unknown> {
    this.sends += 1;
    let result: unknown;
    try {
      result = await sidecar.request(this.method, this.params, this.options);
    } catch (error) {
      if (!this.#isOvertakenRevision(error)) throw error;
      const { session } = (await sidecar.request("session/get", { sessionId: this.params.sessionId })) as SessionResult;
      result = { head: session.head };
    }
    this.#success = { result };
    return result;
  }

  /** The last sidecar may have carried out this revision and then the one that finished the entry. */
  #isOvertakenRevision(error: unknown): boolean {
    if (this.method !== "session/revise" || this.sends === 1 || !isThreadkeepError(error, "conflict")) return false;
    return (this.params as Params<"session/revise">).entry.partial === true;
  }

  /** Ends it without a sidecar. A write that was sent must not look as if nothing had happened. */
  abandon(cause: ThreadkeepError): void {
    if (this.#success) {
      this.resolve(this.#success.result);
    } else if (this.sends > 0 && !this.#isHarmless) {
      const message = `${this.method} may or may not have taken effect, so check before repeating it: ${cause.message}`;
      this.reject(new ThreadkeepError("outcomeUnknown", message, { cause }));
    } else {
      this.reject(this.options.signal?.aborted ? cancelled() : cause);
    }
  }
}

export function cancelled(): ThreadkeepError {
  return new ThreadkeepError("cancelled", "the call was cancelled");
}

/** The sidecar skips an entry whose id it knows. Malformed entries are left for it to refuse. */
function giveIds({ entries }: Partial<Params<"session/append">>): void {
  for (const entry of Array.isArray(entries) ? entries : []) {
    if (entry instanceof Object) entry.id ??= randomUUID();
  }
}
