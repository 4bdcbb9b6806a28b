// Shows entries that are too large for a transcript's page in a read-only editor, which copes with any size.

import type { Entry, Threadkeep, ToolOutput } from "threadkeep";
import * as vscode from "vscode";

export class WholeEntries implements vscode.TextDocumentContentProvider {
  static readonly scheme = "threadkeep-entry";

  constructor(private readonly client: () => Promise<Threadkeep>) {}

  static uriOf(sessionId: string, entryIds: string[]): vscode.Uri {
    const query = JSON.stringify({ sessionId, entryIds });
    return vscode.Uri.from({ scheme: WholeEntries.scheme, path: "Whole entry.txt", query });
  }

  async provideTextDocumentContent(uri: vscode.Uri): Promise<string> {
    const { sessionId, entryIds }: { sessionId: string; entryIds: string[] } = JSON.parse(uri.query);
    const client = await this.client();
    const pages = await Promise.all(
      entryIds.map((around) => client.call("session/entries", { sessionId, around, limit: 1 })),
    );
    return pages.flatMap(({ entries }) => entries.map(textOfEntry)).join("\n\n");
  }
}

function textOfEntry(entry: Entry): string {
  if (entry.kind === "toolCall") return `${entry.name} ${asJson(entry.input)}`;
  return "content" in entry ? textOfContent(entry.content) : asJson(entry);
}

function textOfContent(content: ToolOutput): string {
  if (typeof content === "string") return content;
  if (!Array.isArray(content)) return asJson(content);
  return content.map((block) => ("text" in block ? block.text : asJson(block))).join("\n\n");
}

function asJson(value: unknown): string {
  return JSON.stringify(value, undefined, 2);
}
