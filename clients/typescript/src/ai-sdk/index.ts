// The adapter for the Vercel AI SDK. It needs the package `ai`.

export type { CheckOptions } from "../config-check.js";
export type { Prompt } from "./prompt.js";
export type { AiSession, Turn, UITurn, UITurnOptions, WaitingCall } from "./session.js";
export { AiStore, type OpenOptions } from "./store.js";
