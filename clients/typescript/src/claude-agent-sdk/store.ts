// A `SessionStore` that keeps the SDK's transcripts as Threadkeep sessions.

import { randomUUID } from "node:crypto";
import {
  foldSessionSummary,
  type Options as QueryOptions,
  type SessionKey,
  type SessionStore,
  type SessionStoreEntry,
  type SessionSummaryEntry,
} from "@anthropic-ai/claude-agent-sdk";
import type { Options, Threadkeep } from "../client.js";
import { type CheckOptions, startConfirming } from "../config-check.js";
import type { Config, ListedSource, SwitchResult, Warning } from "../protocol.js";
import { FORMAT, folderOf, projectKeyOf } from "./keys.js";
import { permissionModeOf, withConfig } from "./options.js";
import { hasConversation, Transcripts } from "./transcripts.js";

/** Who serves Claude. A config that names another provider has a model that this agent cannot run. */
const PROVIDERS = [{ id: "anthropic" }, { id: "bedrock" }, { id: "vertex" }];

export interface OpenOptions extends CheckOptions {
  /** For a session that is new, or has no config. Without it the session must exist. */
  config?: Config;
  /** Gets each warning of the check. */
  onWarning?: (warning: Warning) => void;
}

/** Each summary with the state of the session that it was made from, by the SDK's id. */
type Summaries = Map<string, { state: string; summary: SessionSummaryEntry }>;

export class ClaudeStore implements SessionStore, AsyncDisposable {
  readonly #transcripts: Transcripts;
  readonly #summariesByProject = new Map<string, Summaries>();

  /** Takes the options of `Threadkeep.start`. */
  static async start(options: Options): Promise<ClaudeStore> {
    const host = { ...options.host, providers: options.host?.providers ?? PROVIDERS };
    return new ClaudeStore(await startConfirming({ ...options, host }));
  }

  /** `client` is for all else: lists, search, rewinds, forks and exports. */
  private constructor(readonly client: Threadkeep) {
    this.#transcripts = new Transcripts(client);
  }

  /** Switches to the session that `options` names, and gives them back with this store and the checked config. */
  async open(options: QueryOptions, open: OpenOptions = {}): Promise<QueryOptions> {
    const { resume, continue: isContinued, sessionId: chosenId, ...others } = options;
    const projectKey = await projectKeyOf(options.cwd ?? process.cwd());
    const lastUsed = isContinued ? await this.#lastUsed(projectKey) : undefined;
    const key = { projectKey, sessionId: resume ?? lastUsed ?? chosenId ?? randomUUID() };

    let transcript = await this.#transcripts.window(key);
    if (!transcript.sessionId && open.config && !resume) {
      // A session exists from its first line, and the agent has written none yet.
      const permissionMode = permissionModeOf(open.config);
      await this.append(key, [{ type: "permission-mode", permissionMode, sessionId: key.sessionId }]);
      transcript = await this.#transcripts.window(key);
    }
    const switched = await this.#switch(transcript.sessionId ?? key.sessionId, open);
    const checked = { ...withConfig(others, switched), sessionStore: this };

    // An agent that has not run yet has nothing to resume.
    if (!hasConversation(transcript.lines)) return { ...checked, sessionId: key.sessionId };
    return { ...checked, resume: key.sessionId, ...(options.forkSession && chosenId ? { sessionId: chosenId } : {}) };
  }

  append(key: SessionKey, entries: SessionStoreEntry[]): Promise<void> {
    return this.#transcripts.append(key, entries);
  }

  async load(key: SessionKey): Promise<SessionStoreEntry[] | null> {
    const lines = await this.#transcripts.load(key);
    return lines.length > 0 ? lines : null;
  }

  async listSessions(projectKey: string): Promise<{ sessionId: string; mtime: number }[]> {
    const sources = await this.#list(projectKey);
    return sources.map((source) => ({ sessionId: source.nativeId, mtime: Date.parse(source.lastUsed) }));
  }

  /** Summaries follow from the lines, so they are right whoever wrote those. Only changed sessions are read. */
  async listSessionSummaries(projectKey: string): Promise<SessionSummaryEntry[]> {
    const known = this.#summariesByProject.get(projectKey);
    const current: Summaries = new Map();
    for (const { nativeId, sessionId, hash, lastUsed } of await this.#list(projectKey)) {
      const key = { projectKey, sessionId: nativeId };
      const { head } = (await this.client.call("session/get", { sessionId })).session;
      // A rewind changes only the head, and a title only the hash.
      const state = `${head} ${hash}`;
      const last = known?.get(nativeId);
      const summary =
        last?.state === state
          ? last.summary
          : foldSessionSummary(undefined, key, (await this.#transcripts.window(key)).lines);
      current.set(nativeId, { state, summary: { ...summary, mtime: Date.parse(lastUsed) } });
    }
    this.#summariesByProject.set(projectKey, current);
    return [...current.values()].map(({ summary }) => structuredClone(summary));
  }

  delete(key: SessionKey): Promise<void> {
    return this.#transcripts.delete(key);
  }

  async listSubkeys({ projectKey, sessionId }: SessionKey): Promise<string[]> {
    return (await this.#list(projectKey, sessionId)).flatMap((source) => source.subpath ?? []);
  }

  close(): Promise<void> {
    return this.client.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #switch(sessionId: string, { config, onWarning, ...check }: OpenOptions): Promise<SwitchResult> {
    const { session } = await this.client.call("session/get", { sessionId });
    const overrides = { ...(session.config?.model ? {} : config), ...check.overrides };
    const switched = await this.client.call("session/switch", { ...check, sessionId, overrides });
    for (const warning of switched.warnings) onWarning?.(warning);
    return switched;
  }

  async #lastUsed(projectKey: string): Promise<string | undefined> {
    const sessions = await this.listSessions(projectKey);
    return sessions.sort((a, b) => b.mtime - a.mtime)[0]?.sessionId;
  }

  /** The project's main transcripts and forks, or one session's subagents. */
  async #list(projectKey: string, nativeId?: string): Promise<ListedSource[]> {
    const params = {
      format: FORMAT,
      project: folderOf(projectKey),
      ...(nativeId ? { nativeId } : { forks: true }),
    } as const;
    const sources = [];
    for await (const source of this.client.items("source/list", params)) sources.push(source);
    return sources;
  }
}
