// The config check that every adapter runs before it goes on with a session.

import { type Options, Threadkeep } from "./client.js";
import type { Params } from "./methods.js";
import type { ConfigField } from "./protocol.js";

/** The fields that decide what an agent may do, and where its requests go. */
const CONFIRMED: ConfigField[] = ["approval", "sandbox", "provider", "baseUrl", "settings"];

/** The params of `session/switch` with which a caller steers the check, or answers its refusal. */
export type CheckOptions = Pick<
  Params<"session/switch">,
  "accept" | "overrides" | "save" | "exclusive" | "requireBindings"
>;

/** Starts a client whose switches ask for consent when somebody else has changed one of those fields. */
export function startConfirming(options: Options): Promise<Threadkeep> {
  return Threadkeep.start({ ...options, host: { ...options.host, confirm: options.host?.confirm ?? CONFIRMED } });
}
