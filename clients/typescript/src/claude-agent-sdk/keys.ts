// The SDK's names for transcripts, and Threadkeep's.

import { listSessions, type SessionKey, type SessionStore } from "@anthropic-ai/claude-agent-sdk";
import type { SourceKey } from "../protocol.js";

export const FORMAT = "claude-code";

export function sourceKey({ projectKey, sessionId, subpath }: SessionKey): SourceKey {
  return { format: FORMAT, project: folderOf(projectKey), nativeId: sessionId, subpath: subpath ?? null };
}

/** A caller's own key, such as `tenant/7`, has to become one folder's name. The SDK's keys stay as they are. */
export function folderOf(projectKey: string): string {
  // The Python store escapes these five too, and both must find the same folder.
  const escaped = (character: string) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeURIComponent(projectKey).replace(/[!'()*]/g, escaped);
}

/** The SDK does not export its rule for this, but it tells a store which project it wants listed. */
export async function projectKeyOf(dir: string): Promise<string> {
  let asked = "";
  const sessionStore: SessionStore = {
    append: async () => {},
    load: async () => null,
    listSessions: async (projectKey) => {
      asked = projectKey;
      return [];
    },
  };
  await listSessions({ dir, sessionStore });
  return asked;
}
