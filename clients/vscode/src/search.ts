import { type Hit, isThreadkeepError, type Threadkeep } from "threadkeep";
import * as vscode from "vscode";
import { messageOf, plain, titleOf } from "./text.js";

const HITS = 50;

/** Searches as the user types, and gives the hit that was chosen. */
export function pickHit(client: Threadkeep): Promise<Hit | undefined> {
  const picker = vscode.window.createQuickPick<vscode.QuickPickItem & { hit?: Hit }>();
  picker.placeholder = 'Search all sessions: a question, some words or "a phrase"';
  let running = new AbortController();

  picker.onDidChangeValue(async (query) => {
    running.abort();
    running = new AbortController();
    const { signal } = running;
    picker.busy = true;
    const items = query.trim() ? await find(client, query, signal) : [];
    if (signal.aborted) return;
    picker.items = items;
    picker.busy = false;
  });

  return new Promise((resolve) => {
    picker.onDidAccept(() => {
      const hit = picker.selectedItems[0]?.hit;
      if (!hit) return;
      resolve(hit);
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

async function find(client: Threadkeep, typed: string, signal: AbortSignal) {
  // Without `alwaysShow` the picker would filter the hits again, by its own rules.
  const note = (label: string) => ({ label, alwaysShow: true });
  try {
    // The last word may still be going on.
    const query = /[\p{L}\p{N}]$/u.test(typed) ? `${typed}*` : typed;
    const { hits, nextCursor } = await client.call("session/search", { query, match: "best", limit: HITS }, { signal });
    const items = hits.map((hit) => ({
      ...note(titleOf(hit)),
      description: hit.role,
      detail: plain(hit.snippet),
      hit,
    }));
    if (items.length === 0) return [note("No matches")];
    return nextCursor ? [...items, note("These are the best matches. There are more.")] : items;
  } catch (error) {
    return isThreadkeepError(error, "cancelled") ? [] : [note(messageOf(error))];
  }
}
