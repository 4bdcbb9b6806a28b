// How a search's hits look in a picker.

import { basename } from "node:path";
import type { Hit } from "threadkeep";
import type * as vscode from "vscode";
import { inARow, momentOf, plain, shortIdsOfNamesakes, shortTitleOf } from "./text.js";

export interface HitItem extends vscode.QuickPickItem {
  hit: Hit;
}

export function hitItems(hits: Hit[]): HitItem[] {
  const shortIds = shortIdsOfNamesakes(hits);
  return hits.map((hit) => ({
    label: shortTitleOf(hit),
    description: inARow([
      hit.parentSessionId && "subagent",
      hit.agent,
      hit.at && momentOf(hit.at),
      hit.cwd && basename(hit.cwd),
      shortIds.get(hit.sessionId),
    ]),
    detail: plain(hit.relation ? hit.snippet : `${hit.role}: ${hit.snippet}`),
    hit,
  }));
}
