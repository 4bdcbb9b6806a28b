// A tab for each session that is being read. It fetches what its page asks for.

import { randomUUID } from "node:crypto";
import { type Changes, isThreadkeepError, type RenderResult, type Session, type Threadkeep } from "threadkeep";
import * as vscode from "vscode";
import { messageOf, shortTitleOf } from "../text.js";
import { throttle } from "../throttle.js";
import { showError } from "../ui.js";
import type { Mark, Place, ToPage, ToTab } from "./messages.js";
import { WholeEntries } from "./whole-entries.js";

const VIEW_TYPE = "threadkeep.transcript";
/** The page holds no more entries than this, however long the session is. */
const ENTRIES_SHOWN = 200;

export class Transcripts implements vscode.Disposable {
  readonly #tabs = new Map<string, Tab>();
  readonly #registrations: vscode.Disposable;

  constructor(
    private readonly extensionUri: vscode.Uri,
    private readonly client: () => Promise<Threadkeep>,
  ) {
    this.#registrations = vscode.Disposable.from(
      vscode.workspace.registerTextDocumentContentProvider(WholeEntries.scheme, new WholeEntries(client)),
      vscode.window.registerWebviewPanelSerializer(VIEW_TYPE, {
        deserializeWebviewPanel: async (panel, state?: { sessionId?: string }) => {
          if (state?.sessionId && !this.#tabs.has(state.sessionId)) this.#add(panel, state.sessionId);
          else panel.dispose();
        },
      }),
    );
  }

  open(session: Pick<Session, "sessionId" | "displayTitle">, mark?: Mark): void {
    const options = { enableFindWidget: true, retainContextWhenHidden: true };
    const create = () =>
      vscode.window.createWebviewPanel(VIEW_TYPE, shortTitleOf(session), vscode.ViewColumn.Active, options);
    const tab = this.#tabs.get(session.sessionId) ?? this.#add(create(), session.sessionId);
    tab.reveal(mark);
  }

  follow({ changes, overflowed }: Changes): void {
    for (const [sessionId, tab] of this.#tabs) {
      if (overflowed || changes.some((change) => change.sessionId === sessionId)) tab.refresh();
    }
  }

  /** The tabs stay open, so that VS Code brings them back with the window. */
  dispose(): void {
    this.#registrations.dispose();
  }

  #add(panel: vscode.WebviewPanel, sessionId: string): Tab {
    const tab = new Tab(panel, sessionId, this.client);
    this.#tabs.set(sessionId, tab);
    panel.onDidDispose(() => this.#tabs.delete(sessionId));
    loadPage(panel.webview, this.extensionUri);
    return tab;
  }
}

class Tab {
  #state: "loading" | "ready" | "closed" = "loading";
  #pendingMark: Mark | undefined;

  readonly refresh = throttle(async () => {
    if (this.#state === "ready" && this.panel.visible) this.#post({ type: "changed" });
  }, showError);

  constructor(
    private readonly panel: vscode.WebviewPanel,
    private readonly sessionId: string,
    private readonly client: () => Promise<Threadkeep>,
  ) {
    panel.webview.onDidReceiveMessage((message: ToTab) => this.#receive(message).catch(showError));
    panel.onDidChangeViewState(this.refresh);
    panel.onDidDispose(() => {
      this.#state = "closed";
    });
  }

  reveal(mark: Mark | undefined): void {
    this.panel.reveal();
    if (this.#state === "loading") this.#pendingMark = mark;
    else if (mark) this.#post({ type: "open", mark });
  }

  #post(message: ToPage): void {
    if (this.#state !== "closed") void this.panel.webview.postMessage(message);
  }

  async #receive(message: ToTab): Promise<void> {
    switch (message.type) {
      case "ready":
        this.#state = "ready";
        this.#post({ type: "open", mark: this.#pendingMark });
        this.#pendingMark = undefined;
        break;
      case "render":
        await this.#answer(message.place);
        break;
      case "openSession":
        await this.#run("view", message.sessionId);
        break;
      case "openWhole":
        await vscode.window.showTextDocument(WholeEntries.uriOf(this.sessionId, message.entryIds));
        break;
      case "command":
        await this.#run(message.name, this.sessionId);
    }
  }

  async #run(command: string, sessionId: string): Promise<void> {
    const { session } = await (await this.client()).call("session/get", { sessionId });
    await vscode.commands.executeCommand(`threadkeep.${command}`, session);
  }

  async #answer(place: Place): Promise<void> {
    try {
      const part = await this.#render(place);
      if (this.#state !== "closed") this.panel.title = shortTitleOf(part.session);
      this.#post({ type: "part", part });
    } catch (error) {
      if (isThreadkeepError(error, "notFound")) this.panel.dispose();
      else this.#post({ type: "failed", message: messageOf(error) });
    }
  }

  async #render(place: Place): Promise<RenderResult> {
    const client = await this.client();
    try {
      return await client.call("session/render", { ...place, sessionId: this.sessionId, limit: ENTRIES_SHOWN });
    } catch (error) {
      // It may be only the entry that is gone.
      if (place.around && isThreadkeepError(error, "notFound")) return this.#render({});
      throw error;
    }
  }
}

/** The sidecar never lets a session's text become markup. If it did, this policy would let that run and load nothing. */
function loadPage(webview: vscode.Webview, extensionUri: vscode.Uri): void {
  const folder = vscode.Uri.joinPath(extensionUri, "dist", "page");
  const file = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(folder, name));
  const nonce = randomUUID();
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src 'nonce-${nonce}'`,
    // Markdown aligns a table's columns with this attribute.
    "style-src-attr 'unsafe-inline'",
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
  ];
  webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [folder] };
  webview.html = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<meta http-equiv="X-DNS-Prefetch-Control" content="off">
<link rel="stylesheet" nonce="${nonce}" href="${file("main.css")}">
</head>
<body><script nonce="${nonce}" src="${file("main.js")}"></script></body>
</html>`;
}
