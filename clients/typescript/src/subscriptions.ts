// Who listens to the changes of which session.

import type { Params } from "./methods.js";
import type { Changes } from "./protocol.js";

export interface Subscription {
  listener: (changes: Changes) => void;
  /** Undefined stands for every session. */
  sessionId: string | undefined;
}

export class Subscriptions extends Set<Subscription> {
  /** The sidecar sends what any subscription asked for, so each gets only its own part. */
  announce({ changes, overflowed }: Changes): void {
    for (const { listener, sessionId } of this) {
      const own = changes.filter((change) => sessionId === undefined || change.sessionId === sessionId);
      // A listener that throws must not keep the others from hearing, nor break a restart.
      if (own.length > 0 || overflowed) queueMicrotask(() => listener({ changes: own, overflowed }));
    }
  }

  /** Removes one, and gives the params of `session/unsubscribe` if the sidecar can send less now. */
  leave(subscription: Subscription): Params<"session/unsubscribe"> | undefined {
    if (!this.delete(subscription)) return undefined;
    if (this.size === 0) return {};
    const { sessionId } = subscription;
    // Unsubscribing without a session would end the others' subscriptions too.
    if (sessionId === undefined || [...this].some((other) => other.sessionId === sessionId)) return undefined;
    return { sessionId };
  }
}
