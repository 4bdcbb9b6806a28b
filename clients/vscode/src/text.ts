// Titles, paths and messages come from transcripts, and VS Code reads markup in most places that show text.

import type { Session } from "threadkeep";

const ZERO_WIDTH_SPACE = "\u200b";

/** One line in which neither `[a](command:b)` becomes a link nor `$(name)` an icon. */
export function plain(text: string): string {
  return text.replace(/[\p{Cc}\s]+/gu, " ").replace(/[\]$](?=\()/g, `$&${ZERO_WIDTH_SPACE}`);
}

export function titleOf({ displayTitle }: Pick<Session, "displayTitle">): string {
  return plain(displayTitle || "Untitled session");
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

export function summaryOf({ origin, promptCount, updatedAt }: Session): string {
  const day = new Date(updatedAt).toLocaleDateString(undefined, { dateStyle: "medium" });
  return plain([origin?.format, count(promptCount, "prompt"), day].filter(Boolean).join(" · "));
}

export function bullets(lines: string[]): string {
  return lines.map((line) => `• ${plain(line)}`).join("\n");
}

export function messageOf(error: unknown): string {
  return plain(error instanceof Error ? error.message : String(error));
}
