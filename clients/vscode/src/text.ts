// Titles, paths and messages come from transcripts, and VS Code reads markup in most places that show text.

import type { Session } from "threadkeep";

const ZERO_WIDTH_SPACE = "\u200b";
const SHORT_ID_LENGTH = 8;

/** One line in which neither `[a](command:b)` becomes a link nor `$(name)` an icon. */
export function plain(text: string): string {
  return text.replace(/[\p{Cc}\s]+/gu, " ").replace(/[\]$](?=\()/g, `$&${ZERO_WIDTH_SPACE}`);
}

export function titleOf({ displayTitle }: Pick<Session, "displayTitle">): string {
  return plain(displayTitle || "Untitled session");
}

/** For a place that shows something after the title. An agent's title is often a whole prompt, and would hide that. */
export function shortTitleOf(session: Pick<Session, "displayTitle">): string {
  return titleOf(session).replace(/^(.{40}).+/u, "$1…");
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/** The time is there to tell apart two sessions of one day. */
export function momentOf(time: string): string {
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleString(undefined, { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
}

/** Those of `facts` that are known, on one line. */
export function inARow(facts: unknown[]): string {
  return plain(facts.filter((fact) => typeof fact === "string" && fact !== "").join(" · "));
}

export function summaryOf({ forkedFrom, origin, client, promptCount, updatedAt }: Session): string {
  return inARow([forkedFrom && "fork", origin?.format ?? client, momentOf(updatedAt), count(promptCount, "prompt")]);
}

export function describe(session: Session): string {
  const { provider, model, approval } = session.config ?? {};
  const lines = [titleOf(session), summaryOf(session), inARow([provider, model, approval]), session.preview ?? ""];
  return [...lines, session.sessionId].filter(Boolean).map(plain).join("\n");
}

/**
 * For each session that has the same title as another, the start of its id. That is long enough to tell them apart,
 * and the command line takes it too.
 */
export function shortIdsOfNamesakes(sessions: Pick<Session, "sessionId" | "displayTitle">[]): Map<string, string> {
  const shortIds = new Map<string, string>();
  for (const namesakes of Map.groupBy(sessions, titleOf).values()) {
    const ids = [...new Set(namesakes.map(({ sessionId }) => sessionId))].sort();
    if (ids.length === 1) continue;
    for (const [index, id] of ids.entries()) {
      const isShared = (start: string) => ids[index - 1]?.startsWith(start) || ids[index + 1]?.startsWith(start);
      let length = SHORT_ID_LENGTH;
      while (length < id.length && isShared(id.slice(0, length))) length += 1;
      shortIds.set(id, id.slice(0, length));
    }
  }
  return shortIds;
}

export function bullets(lines: string[]): string {
  return lines.map((line) => `• ${plain(line)}`).join("\n");
}

export function messageOf(error: unknown): string {
  return plain(error instanceof Error ? error.message : String(error));
}
