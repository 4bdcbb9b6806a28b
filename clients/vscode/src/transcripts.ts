// A tab for each session that is being read, showing its HTML export.

import { type Changes, isThreadkeepError, type Session, type Threadkeep } from "threadkeep";
import * as vscode from "vscode";
import { messageOf, titleOf } from "./text.js";
import { throttle } from "./throttle.js";

/** Gives the page the editor's colours, instead of the system's light or dark ones. */
const THEME = `<style>
:root {
  --page: var(--vscode-editor-background); --text: var(--vscode-editor-foreground);
  --panel: var(--vscode-textCodeBlock-background); --line: var(--vscode-panel-border);
  --muted: var(--vscode-descriptionForeground); --accent: var(--vscode-textLink-foreground);
  --prompt: color-mix(in srgb, var(--accent) 12%, var(--page)); --mark: var(--vscode-editorWarning-foreground);
  --red: var(--vscode-charts-red); --green: var(--vscode-charts-green);
  --blue: var(--vscode-charts-blue); --purple: var(--vscode-charts-purple);
}
</style>`;

interface Tab {
  panel: vscode.WebviewPanel;
  refresh: () => void;
}

export class Transcripts implements vscode.Disposable {
  readonly #tabs = new Map<string, Tab>();

  constructor(private readonly client: () => Promise<Threadkeep>) {}

  open(session: Pick<Session, "sessionId" | "displayTitle">): void {
    const { sessionId } = session;
    const known = this.#tabs.get(sessionId);
    if (known) {
      known.panel.reveal();
      return;
    }
    // A transcript is text from outside, so its page may run nothing and load nothing.
    const options = { enableScripts: false, enableForms: false, localResourceRoots: [], enableFindWidget: true };
    const panel = vscode.window.createWebviewPanel(
      "threadkeep.transcript",
      titleOf(session),
      vscode.ViewColumn.Active,
      options,
    );
    const isOpen = () => this.#tabs.get(sessionId)?.panel === panel;
    const refresh = throttle(
      async () => {
        if (!isOpen() || !panel.visible) return;
        const client = await this.client();
        const { session } = await client.call("session/get", { sessionId });
        const { content } = await client.call("session/export", { sessionId, format: "html", inline: true });
        if (!isOpen()) return;
        panel.title = titleOf(session);
        panel.webview.html = content?.replace("</head>", `${THEME}</head>`) ?? "";
      },
      (error) => {
        if (!isOpen()) return;
        panel.dispose();
        const isHuge = isThreadkeepError(error, "tooLarge");
        void vscode.window.showErrorMessage(
          isHuge ? "This session is too large to show. Export it as HTML." : messageOf(error),
        );
      },
    );
    this.#tabs.set(sessionId, { panel, refresh });
    panel.onDidDispose(() => this.#tabs.delete(sessionId));
    panel.onDidChangeViewState(refresh);
    refresh();
  }

  follow({ changes, overflowed }: Changes): void {
    for (const { sessionId, kind } of changes) {
      const tab = this.#tabs.get(sessionId);
      if (kind === "deleted") tab?.panel.dispose();
      else tab?.refresh();
    }
    if (overflowed) for (const tab of this.#tabs.values()) tab.refresh();
  }

  dispose(): void {
    for (const { panel } of this.#tabs.values()) panel.dispose();
  }
}
