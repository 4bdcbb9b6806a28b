// The client: one ordered stream of calls, over as many sidecar processes as it takes.

/// <reference lib="esnext.disposable" preserve="true" />

import { setTimeout as sleep } from "node:timers/promises";
import { Active } from "./active.js";
import { type Environment, findBinary } from "./binary.js";
import { Call, cancelled } from "./call.js";
import { isThreadkeepError, ThreadkeepError } from "./error.js";
import type {
  Arguments,
  CallOptions,
  Item,
  ListMethod,
  Method,
  OptionsOf,
  PagedMethod,
  Params,
  Result,
} from "./methods.js";
import {
  type Changes,
  type Host,
  type InitializeResult,
  ITEMS,
  type Methods,
  type Overloads,
  PROTOCOL_VERSION,
  type SwitchResult,
} from "./protocol.js";
import { type Launch, Sidecar } from "./sidecar.js";
import { Subscriptions } from "./subscriptions.js";

const RESTART_WINDOW_MS = 60_000;
const RESTART_DELAY_MS = 100;

export type Options = Params<"initialize"> & {
  /** The default is `$THREADKEEP_BIN`, then `threadkeep` on `PATH`, then in `~/.cargo/bin`. */
  binary?: string | undefined;
  /** The database. The default is the one that all of the user's clients share. */
  db?: string | undefined;
  /** The sidecar's whole environment. The default is `process.env`. */
  env?: Environment | undefined;
  /** How many restarts a minute may have before the client gives up. The default is 3. */
  maxRestarts?: number | undefined;
  /** Gets each line of the sidecar's stderr. */
  onLog?: ((line: string) => void) | undefined;
  onRestart?: ((restart: Restart) => void) | undefined;
  /** The client has given up, and every call fails from now on. */
  onFailure?: ((error: ThreadkeepError) => void) | undefined;
};

export interface Restart {
  /** How the last sidecar ended. */
  cause: ThreadkeepError;
  /** The switch back to the active session and its config, if there was one. */
  restored?: SwitchResult;
  /** Why that switch was refused. No session is active then. */
  refused?: ThreadkeepError;
}

export class Threadkeep implements AsyncDisposable {
  readonly #options: Options;
  readonly #launch: Launch;
  /** In the order made, which is also the order in which a new sidecar gets them. */
  readonly #unanswered = new Set<Call>();
  readonly #subscriptions = new Subscriptions();
  readonly #active = new Active();
  /** As last declared, by the options or by `host/update`. */
  #host: Host | null;
  #sidecar: Sidecar;
  #info!: InitializeResult;
  #isReady = false;
  #restartTimes: number[] = [];
  /** Why no more calls are taken. */
  #refusal: ThreadkeepError | undefined;
  #isStopped = false;
  #closing: Promise<void> | undefined;

  /** Spawns the sidecar and initializes it. */
  static async start(options: Options): Promise<Threadkeep> {
    const client = new Threadkeep(options);
    try {
      await client.#initialize();
    } catch (error) {
      await client.#sidecar.stop();
      throw error;
    }
    client.#serve();
    return client;
  }

  private constructor(options: Options) {
    const env = options.env ?? process.env;
    this.#options = options;
    this.#host = options.host ?? null;
    this.#launch = {
      binary: findBinary(options.binary, env),
      args: options.db ? ["serve", `--db=${options.db}`] : ["serve"],
      env,
      onLog: options.onLog,
      onChanges: (changes) => this.#subscriptions.announce(changes),
    };
    this.#sidecar = new Sidecar(this.#launch);
  }

  /** What `initialize` answered, with the `lastSessionId` on offer. */
  get info(): InitializeResult {
    return this.#info;
  }

  /** The id of the current sidecar process. */
  get pid(): number | undefined {
    return this.#sidecar.pid;
  }

  /** Calls take effect in the order made, so there is no need to wait for one before the next. */
  call<M extends keyof Overloads>(
    method: M,
    params: Overloads[M]["params"],
    options?: OptionsOf<M>,
  ): Promise<Overloads[M]["result"]>;
  call<M extends Method>(method: M, ...[params, options]: Arguments<M>): Promise<Result<M>>;
  call(method: Method, params?: object, options?: CallOptions): Promise<unknown> {
    return this.#call(method, params, options);
  }

  /** Each page, fetched when it is asked for. */
  pages<M extends PagedMethod>(method: M, ...[params, options]: Arguments<M>): AsyncGenerator<Result<M>, void> {
    return this.#pages(method, params, options) as AsyncGenerator<Result<M>, void>;
  }

  /** Each item of each page. `limit` is the size of a page. */
  async *items<M extends ListMethod>(method: M, ...[params, options]: Arguments<M>): AsyncGenerator<Item<M>, void> {
    for await (const page of this.#pages(method, params, options)) {
      yield* (page as Record<(typeof ITEMS)[M], Item<M>[]>)[ITEMS[method]];
    }
  }

  /**
   * Reports every process's changes, to one session or to all, until the returned function is called.
   * After a restart the listener gets `overflowed`, because it may have missed some.
   */
  async subscribe(listener: (changes: Changes) => void, params: Params<"session/subscribe"> = {}): Promise<() => void> {
    const subscription = { listener, sessionId: params.sessionId ?? undefined };
    const unsubscribe = () => {
      const unwanted = this.#subscriptions.leave(subscription);
      // It fails only if the sidecar is gone, and the subscription with it.
      if (unwanted) this.#call("session/unsubscribe", unwanted).catch(() => {});
    };
    this.#subscriptions.add(subscription);
    try {
      await this.#call("session/subscribe", params);
    } catch (error) {
      unsubscribe();
      throw error;
    }
    return unsubscribe;
  }

  /** Gives the calls already made `graceMs` to finish, and resolves when the process is gone. */
  close(graceMs = 5000): Promise<void> {
    this.#closing ??= this.#close(graceMs);
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #close(graceMs: number): Promise<void> {
    const closed = new ThreadkeepError("closed", "the client is closed");
    this.#refusal = closed;
    this.#subscriptions.clear();
    const answers = Promise.allSettled([...this.#unanswered].map((call) => call.answer));
    await Promise.race([answers, sleep(graceMs, undefined, { ref: false })]);
    await this.#stop(closed);
  }

  async #stop(reason: ThreadkeepError): Promise<void> {
    this.#refusal ??= reason;
    this.#isStopped = true;
    await this.#sidecar.stop();
    for (const call of this.#unanswered) this.#abandon(call, reason);
  }

  async *#pages(method: Method, params?: object, options?: CallOptions): AsyncGenerator<unknown, void> {
    for (let next = params; ; ) {
      const page = (await this.#call(method, next, options)) as { nextCursor?: string | null };
      const cursor = page.nextCursor;
      yield page;
      if (!cursor) return;
      next = { ...params, cursor };
    }
  }

  async #call(method: keyof Methods, params: object = {}, options: CallOptions = {}): Promise<unknown> {
    if (this.#refusal) throw this.#refusal;
    if (options.signal?.aborted) throw cancelled();
    const call = new Call(method, params, options);
    const limit = this.#info.capabilities.maxMessageBytes;
    // The sidecar does not parse such a message, so its refusal may not say which call it is for.
    if (call.bytes > limit) throw new ThreadkeepError("tooLarge", `a call is limited to ${limit} bytes; split it`);
    // Once it is sent, the sidecar decides whether it is too late to cancel.
    const withdraw = () => this.#isReady || this.#abandon(call, cancelled());
    options.signal?.addEventListener("abort", withdraw);
    this.#unanswered.add(call);
    this.#keepNodeAlive();
    if (this.#isReady) void this.#send(call);
    try {
      return await call.answer;
    } finally {
      options.signal?.removeEventListener("abort", withdraw);
      this.#keepNodeAlive();
    }
  }

  async #send(call: Call): Promise<void> {
    try {
      const result = await call.sendTo(this.#sidecar);
      if (call.method === "host/update") this.#host = call.params.host as Host;
      this.#active.follow(call.method, call.params, result);
      // The caller waits for this too, so that a change which it has seen succeed survives a restart.
      if (this.#active.isAffectedBy(call)) {
        this.#active.follow("session/active", {}, await this.#sidecar.request("session/active", {}));
      }
      call.resolve(result);
    } catch (error) {
      // The restart decides what becomes of it.
      if (isThreadkeepError(error, "sidecarFailed")) return;
      call.reject(error);
    }
    this.#unanswered.delete(call);
  }

  #abandon(call: Call, cause: ThreadkeepError): void {
    this.#unanswered.delete(call);
    call.abandon(cause);
  }

  #keepNodeAlive(): void {
    this.#sidecar.keepNodeAlive(!this.#isReady || this.#unanswered.size > 0 || this.#subscriptions.size > 0);
  }

  async #initialize(): Promise<void> {
    const { clientInfo, workspace } = this.#options;
    const params = { clientInfo, host: this.#host, workspace };
    this.#info = (await this.#sidecar.request("initialize", params)) as InitializeResult;
    if (this.#info.protocolVersion !== PROTOCOL_VERSION) {
      const versions = `speaks protocol ${this.#info.protocolVersion}, and this client ${PROTOCOL_VERSION}`;
      throw new ThreadkeepError("sidecarFailed", `${this.#launch.binary} ${versions}; update the older one`);
    }
  }

  #serve(): void {
    this.#isReady = true;
    this.#keepNodeAlive();
    for (const call of this.#unanswered) void this.#send(call);
    void this.#sidecar.ended.then((cause) => this.#restart(cause));
  }

  async #restart(cause: ThreadkeepError): Promise<void> {
    this.#isReady = false;
    if (this.#isStopped) return;
    const doubt = this.#dropUncertainSession(cause);
    for (const call of this.#unanswered) if (!call.canBeSent) this.#abandon(call, cause);

    let lastError: unknown = cause;
    while (this.#mayRestart()) {
      await sleep(RESTART_DELAY_MS * (this.#restartTimes.length - 1) ** 2);
      if (this.#isStopped) return;
      try {
        const restart = { cause, ...doubt, ...(await this.#respawn()) };
        if (this.#isStopped) return;
        this.#serve();
        queueMicrotask(() => this.#options.onRestart?.(restart));
        this.#subscriptions.announce({ changes: [], overflowed: true });
        return;
      } catch (error) {
        lastError = error;
        await this.#sidecar.stop();
        if (this.#isStopped) return;
      }
    }
    const message = `the sidecar failed too often to be restarted: ${(lastError as Error).message}`;
    const failure = new ThreadkeepError("sidecarFailed", message, { cause: lastError });
    await this.#stop(failure);
    this.#options.onFailure?.(failure);
  }

  /** If a change to the active config was under way, the remembered one may allow what the caller has just forbidden. */
  #dropUncertainSession(cause: ThreadkeepError): Pick<Restart, "refused"> {
    const change = [...this.#unanswered].find((call) => call.sends > 0 && this.#active.isReconfiguredBy(call));
    if (!change) return {};
    this.#active.forget();
    const message = `the sidecar ended while ${change.method} was changing the active config; switch again`;
    return { refused: new ThreadkeepError("outcomeUnknown", message, { cause }) };
  }

  #mayRestart(): boolean {
    const now = performance.now();
    this.#restartTimes = [...this.#restartTimes.filter((time) => now - time < RESTART_WINDOW_MS), now];
    return this.#restartTimes.length <= (this.#options.maxRestarts ?? 3);
  }

  /** Brings a new process to the state that the last one had. */
  async #respawn(): Promise<Omit<Restart, "cause">> {
    this.#sidecar = new Sidecar(this.#launch);
    await this.#initialize();
    for (const { sessionId } of this.#subscriptions) await this.#sidecar.request("session/subscribe", { sessionId });
    const switchBack = this.#active.switchBack();
    if (!switchBack) return {};
    try {
      return { restored: (await this.#sidecar.request("session/switch", switchBack)) as SwitchResult };
    } catch (error) {
      if (!(error instanceof ThreadkeepError) || error.kind === "sidecarFailed" || error.kind === "storage")
        throw error;
      this.#active.forget();
      return { refused: error };
    }
  }
}
