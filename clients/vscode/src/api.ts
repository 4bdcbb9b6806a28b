// What other extensions get from `activate()`. This file holds only types, and is shipped for them to copy.

import type { isThreadkeepError, Options, Threadkeep } from "threadkeep";

export interface ThreadkeepApi {
  /** It changes only if an extension that was written for the previous one could break. */
  readonly version: 1;

  /**
   * Starts a client on the binary and the database that the user has set up. It has a sidecar of its own, so its
   * active session, its host and its `close` concern nobody else. Unless `host` says otherwise, it asks for the same
   * consent as the Threadkeep extension does.
   */
  connect(options: ConnectOptions): Promise<Threadkeep>;

  /** Opens a session's transcript, with an entry unfolded and marked if one is named. */
  showTranscript(sessionId: string, entryId?: string): Promise<void>;

  /** Use this one for the errors of `connect` and its clients. A copy that you have bundled does not know them. */
  readonly isThreadkeepError: typeof isThreadkeepError;
}

/** `clientInfo.name` has to be your own: Threadkeep remembers by that name what a user has seen and accepted. */
export type ConnectOptions = Omit<Options, "binary" | "db">;
