// What a transcript's tab, in the extension, and its page, in a webview, say to each other.

import type { Params, RenderResult } from "threadkeep";

/** An entry to unfold and point out, with the words in it that a search has found. */
export interface Mark {
  entryId: string;
  words: string[];
}

export type Place = Pick<Params<"session/render">, "around" | "fromEnd">;

export type ToTab =
  | { type: "ready" }
  /** It is answered by `part` or by `failed`. */
  | { type: "render"; place: Place }
  | { type: "openSession"; sessionId: string }
  | { type: "openWhole"; entryIds: string[] }
  | { type: "command"; name: "resume" | "searchSession" | "restore" };

export type ToPage =
  | { type: "open"; mark: Mark | undefined }
  | { type: "changed" }
  | { type: "part"; part: RenderResult }
  | { type: "failed"; message: string };
