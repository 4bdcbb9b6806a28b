// What the client remembers of its active session, so that a new sidecar gets the same config and no other.

import type { Call } from "./call.js";
import type { Params } from "./methods.js";
import type { ActiveSession, Config, ConfigField, Methods, SwitchResult } from "./protocol.js";

/** These can remove the active session without naming it, as a subagent goes with its parent. */
const REMOVALS: (keyof Methods)[] = ["session/delete", "session/prune", "session/purge", "source/delete"];
const CONFIG_RESTORES: (keyof Methods)[] = ["session/rewind", "checkpoint/restore", "session/resume"];
const NO_CONFIG: Record<ConfigField, null> = {
  provider: null,
  model: null,
  approval: null,
  baseUrl: null,
  maxSteps: null,
  sandbox: null,
  settings: null,
};

interface Remembered {
  sessionId: string;
  requireBindings: string[] | null;
  exclusive: boolean;
  config: Config | null;
}

export class Active {
  #session: Remembered | undefined;

  /** Takes note of a call that succeeded. Results are copied, because the caller may change them. */
  follow(method: keyof Methods, params: Record<string, unknown>, result: unknown): void {
    if (method === "session/switch" && !params.dryRun) {
      const { sessionId, requireBindings = null, exclusive } = params as Params<"session/switch">;
      // A hold lasts until another session becomes active.
      const isHeld = this.#session?.sessionId === sessionId && this.#session.exclusive;
      const config = structuredClone((result as SwitchResult).config);
      this.#session = { sessionId, requireBindings, exclusive: exclusive || isHeld, config };
    } else if (method === "session/active" && this.#session) {
      const { sessionId, config = null } = result as ActiveSession;
      if (sessionId) this.#session.config = structuredClone(config);
      else this.forget();
    }
  }

  forget(): void {
    this.#session = undefined;
  }

  /** Whether only `session/active` can tell what the call has done to the active session. */
  isAffectedBy(call: Call): boolean {
    return this.#session !== undefined && (REMOVALS.includes(call.method) || this.isReconfiguredBy(call));
  }

  isReconfiguredBy({ method, params }: Call): boolean {
    if (!this.#session || params.sessionId !== this.#session.sessionId || params.dryRun) return false;
    if (method === "session/patch") return "config" in params;
    if (method === "session/append") return params.patch instanceof Object && "config" in params.patch;
    return CONFIG_RESTORES.includes(method);
  }

  /** A switch that overrides every field, and so takes nothing from what others have stored since. */
  switchBack(): Params<"session/switch"> | undefined {
    if (!this.#session) return undefined;
    const { config, ...terms } = this.#session;
    // A host may want consent to a config without a sandbox, and this one was in use already.
    return { ...terms, overrides: { ...NO_CONFIG, ...config }, save: false, accept: ["sandbox"] };
  }
}
