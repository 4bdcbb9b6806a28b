// Searches titles and conversations while the user types.

import { basename } from "node:path";
import { type Hit, isThreadkeepError, type Session, type Threadkeep } from "threadkeep";
import * as vscode from "vscode";
import { hitItems } from "./hits.js";
import { inARow, messageOf, shortIdsOfNamesakes, summaryOf, titleOf } from "./text.js";
import type { Mark } from "./transcript/messages.js";

const TITLES = 10;
const HITS = 50;

export interface Found {
  session: Pick<Session, "sessionId" | "displayTitle">;
  mark?: Mark;
}

type Item = vscode.QuickPickItem & { found?: Found };

/** Gives what was chosen. With `sessionId`, it looks only in that session and its subagents. */
export function searchAsYouType(client: Threadkeep, sessionId: string | undefined): Promise<Found | undefined> {
  const picker = vscode.window.createQuickPick<Item>();
  picker.placeholder = sessionId
    ? 'Search this session: some words or "a phrase"'
    : 'Search all sessions: a title, a question, some words or "a phrase"';
  // The picker would sort the hits by its own rules. VS Code has long had this switch, but its types lack it.
  Object.assign(picker, { sortByLabel: false });
  let running = new AbortController();

  picker.onDidChangeValue(async (typed) => {
    running.abort();
    running = new AbortController();
    const { signal } = running;
    picker.busy = true;
    const items = typed.trim() ? await find(client, typed, sessionId, signal) : [];
    if (signal.aborted) return;
    // Without `alwaysShow` the picker would filter them again.
    picker.items = items.map((item) => ({ ...item, alwaysShow: true }));
    picker.busy = false;
  });

  return new Promise((resolve) => {
    picker.onDidAccept(() => {
      const found = picker.selectedItems[0]?.found;
      if (!found) return;
      resolve(found);
      picker.hide();
    });
    picker.onDidHide(() => {
      running.abort();
      picker.dispose();
      resolve(undefined);
    });
    picker.show();
  });
}

async function find(
  client: Threadkeep,
  typed: string,
  sessionId: string | undefined,
  signal: AbortSignal,
): Promise<Item[]> {
  try {
    const [titles, hits] = await Promise.all([
      sessionId ? [] : inTitles(client, typed.trim(), signal),
      inConversations(client, typed, sessionId, signal),
    ]);
    const items = [...titles, ...hits];
    return items.length > 0 ? items : [{ label: "No matches" }];
  } catch (error) {
    return isThreadkeepError(error, "cancelled") ? [] : [{ label: messageOf(error) }];
  }
}

async function inTitles(client: Threadkeep, title: string, signal: AbortSignal): Promise<Item[]> {
  const { sessions } = await client.call(
    "session/list",
    { title, shelves: ["active", "archived"], limit: TITLES },
    { signal },
  );
  const shortIds = shortIdsOfNamesakes(sessions);
  return sessions.map((session) => ({
    label: titleOf(session),
    detail: inARow([summaryOf(session), basename(session.cwd ?? ""), shortIds.get(session.sessionId)]),
    iconPath: new vscode.ThemeIcon("comment-discussion"),
    found: { session },
  }));
}

async function inConversations(
  client: Threadkeep,
  typed: string,
  sessionId: string | undefined,
  signal: AbortSignal,
): Promise<Item[]> {
  // The last word may still be going on. If it is whole, only the plain query finds its other forms, or a date.
  const queries = /[\p{L}\p{N}]$/u.test(typed) ? [`${typed}*`, typed] : [typed];
  const params = { match: "best", sessionId: sessionId ?? null, limit: HITS } as const;
  const pages = await Promise.all(
    queries.map((query) => client.call("session/search", { ...params, query }, { signal })),
  );
  const copies = Map.groupBy(
    pages.flatMap(({ hits }) => hits),
    (hit) => JSON.stringify([hit.sessionId, hit.entryId]),
  );
  const hits = [...copies.values()].flatMap((same) => same.slice(0, 1));
  const items: Item[] = hitItems(hits).map(({ hit, ...item }) => ({
    ...item,
    iconPath: new vscode.ThemeIcon("search"),
    found: { session: hit, mark: { entryId: hit.entryId, words: matchedWords(hit) } },
  }));
  const hasMore = pages.some(({ nextCursor }) => nextCursor);
  return hasMore ? [...items, { label: "These are the best matches. There are more." }] : items;
}

function matchedWords({ snippet, matches }: Hit): string[] {
  const codePoints = [...snippet];
  return matches.map(({ start, end }) => codePoints.slice(start, end).join(""));
}
