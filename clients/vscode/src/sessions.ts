// The Sessions view, and the active session in the status bar.

import { basename, dirname } from "node:path";
import type { Session } from "threadkeep";
import * as vscode from "vscode";
import { plain, summaryOf, titleOf } from "./text.js";
import { workspaceFolder } from "./ui.js";

interface Project {
  folder: string;
  sessions: Session[];
}

export class SessionsView implements vscode.TreeDataProvider<Project | Session>, vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.#changed.event;
  readonly #view = vscode.window.createTreeView("threadkeep.sessions", { treeDataProvider: this });
  readonly #status = vscode.window.createStatusBarItem("active", vscode.StatusBarAlignment.Left);
  #projects: Project[] = [];
  #activeId: string | undefined;

  constructor() {
    this.#status.name = "Threadkeep Session";
    this.#status.command = "threadkeep.switch";
  }

  /** The open project comes first, and the others in the order of their last use. */
  show(sessions: Session[], active: Session | undefined): void {
    const groups = Map.groupBy(sessions, (session) => session.cwd ?? "");
    const isOpen = ({ folder }: Project) => Number(folder === workspaceFolder());
    this.#projects = [...groups].map(([folder, sessions]) => ({ folder, sessions }));
    this.#projects.sort((one, other) => isOpen(other) - isOpen(one));
    this.#activeId = active?.sessionId;
    this.#changed.fire();

    if (active) {
      this.#status.text = `$(comment-discussion) ${titleOf(active).replace(/^(.{40}).+/u, "$1…")}`;
      this.#status.tooltip = describe(active);
      this.#status.show();
    } else {
      this.#status.hide();
    }
  }

  getChildren(parent?: Project | Session): (Project | Session)[] {
    if (!parent) return this.#projects;
    return "sessions" in parent ? parent.sessions : [];
  }

  getTreeItem(node: Project | Session): vscode.TreeItem {
    return "sessions" in node ? this.#projectItem(node) : this.#sessionItem(node);
  }

  dispose(): void {
    vscode.Disposable.from(this.#view, this.#status, this.#changed).dispose();
  }

  #projectItem({ folder }: Project): vscode.TreeItem {
    const { Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
    return {
      id: `project:${folder}`,
      label: plain(basename(folder) || folder || "No project"),
      description: folder && plain(dirname(folder)),
      collapsibleState: folder === this.#projects[0]?.folder ? Expanded : Collapsed,
    };
  }

  #sessionItem(session: Session): vscode.TreeItem {
    const isActive = session.sessionId === this.#activeId;
    return {
      id: `session:${session.sessionId}`,
      label: titleOf(session),
      description: summaryOf(session),
      tooltip: describe(session),
      iconPath: new vscode.ThemeIcon(isActive ? "pass-filled" : "comment-discussion"),
      contextValue: "session",
      command: { command: "threadkeep.view", title: "View Transcript", arguments: [session] },
    };
  }
}

function describe(session: Session): string {
  const { provider, model, approval } = session.config ?? {};
  const config = [provider, model, approval].filter((value) => typeof value === "string").join(" · ");
  return [titleOf(session), summaryOf(session), config, session.preview ?? ""].filter(Boolean).map(plain).join("\n");
}
