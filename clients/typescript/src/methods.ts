// The types of a call, derived from the generated protocol.

import type { ITEMS, Methods } from "./protocol.js";

/** The client makes these calls itself. */
type Managed = `$/${string}` | "initialize" | "initialized" | "shutdown" | "exit" | `session/${"" | "un"}subscribe`;
type Taking<Param> = {
  [M in Method]: Param extends keyof Params<M> ? (string extends keyof Params<M> ? never : M) : never;
}[Method];

export type Method = Exclude<keyof Methods, Managed>;
export type Params<M extends keyof Methods> = Methods[M]["params"];
export type Result<M extends keyof Methods> = Methods[M]["result"];

export type PagedMethod = Taking<"cursor">;
export type ListMethod = keyof typeof ITEMS;
export type Item<M extends ListMethod> = Result<M> extends Record<(typeof ITEMS)[M], Array<infer T>> ? T : never;

/** LSP's work-done progress. */
export interface Progress {
  kind: "begin" | "report" | "end";
  title?: string;
  message?: string;
  percentage?: number;
}

export interface CallOptions {
  /** Asks the sidecar to stop. A call that it has finished by then still succeeds. */
  signal?: AbortSignal | undefined;
  /** For the methods that take a `workDoneToken`. */
  onProgress?: ((progress: Progress) => void) | undefined;
}

export type OptionsOf<M> = M extends Taking<"workDoneToken"> ? CallOptions : Omit<CallOptions, "onProgress">;

/** Params may be left out if none is required. */
export type Arguments<M extends Method> =
  Record<string, never> extends Params<M>
    ? [params?: Params<M>, options?: OptionsOf<M>]
    : [params: Params<M>, options?: OptionsOf<M>];
