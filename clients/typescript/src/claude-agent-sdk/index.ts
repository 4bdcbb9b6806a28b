// The session store for the Claude Agent SDK. It needs the package `@anthropic-ai/claude-agent-sdk`.

export type { CheckOptions } from "../config-check.js";
export { ClaudeStore, type OpenOptions } from "./store.js";
