// The Sessions view: each project's sessions, and then the trash.

import { basename, dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Session } from "threadkeep";
import * as vscode from "vscode";
import { count, describe, inARow, plain, shortIdsOfNamesakes, summaryOf, titleOf } from "./text.js";
import { workspaceFolder } from "./ui.js";

type Group = { kind: "project"; folder: string; sessions: Session[] } | { kind: "trash"; sessions: Session[] };

export class SessionsView implements vscode.TreeDataProvider<Group | Session>, vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.#changed.event;
  readonly #view = vscode.window.createTreeView("threadkeep.sessions", { treeDataProvider: this });
  #groups: Group[] = [];
  #shortIds = new Map<string, string>();
  #activeId: string | undefined;

  show(sessions: Session[], active: Session | undefined): void {
    const groups = groupsOf(sessions);
    // VS Code drops a click that comes while the view refreshes, so it does that no more often than it must.
    if (active?.sessionId === this.#activeId && isDeepStrictEqual(groups, this.#groups)) return;
    this.#groups = groups;
    // The view is narrow, so only rows that would be the same in all else get an id.
    const alike = groups.flatMap((group) => [...Map.groupBy(group.sessions, summaryOf).values()]);
    this.#shortIds = new Map(alike.flatMap((sessions) => [...shortIdsOfNamesakes(sessions)]));
    this.#activeId = active?.sessionId;
    this.#changed.fire();
  }

  getChildren(parent?: Group | Session): (Group | Session)[] {
    if (!parent) return this.#groups;
    return "sessions" in parent ? parent.sessions : [];
  }

  getTreeItem(node: Group | Session): vscode.TreeItem {
    return "sessions" in node ? this.#groupItem(node) : this.#sessionItem(node);
  }

  dispose(): void {
    vscode.Disposable.from(this.#view, this.#changed).dispose();
  }

  #groupItem(group: Group): vscode.TreeItem {
    const { Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
    if (group.kind === "trash") {
      return {
        id: "trash",
        label: "Trash",
        description: count(group.sessions.length, "session"),
        iconPath: new vscode.ThemeIcon("trash"),
        contextValue: "trash",
        collapsibleState: Collapsed,
      };
    }
    const { folder } = group;
    return {
      id: `project:${folder}`,
      label: plain(basename(folder) || folder || "No project"),
      description: folder && plain(dirname(folder)),
      iconPath: new vscode.ThemeIcon("project"),
      collapsibleState: group === this.#groups[0] ? Expanded : Collapsed,
    };
  }

  #sessionItem(session: Session): vscode.TreeItem {
    const ownIcon = session.forkedFrom ? "git-branch" : "comment-discussion";
    return {
      id: `session:${session.sessionId}`,
      label: titleOf(session),
      description: inARow([this.#shortIds.get(session.sessionId), summaryOf(session)]),
      tooltip: describe(session),
      iconPath: new vscode.ThemeIcon(session.sessionId === this.#activeId ? "pass-filled" : ownIcon),
      contextValue: session.trashedAt ? "trashedSession" : "session",
      command: { command: "threadkeep.view", title: "View Transcript", arguments: [session] },
    };
  }
}

/** The open project comes first, and the others in the order of their last use. */
function groupsOf(sessions: Session[]): Group[] {
  const { kept = [], trashed } = Object.groupBy(sessions, ({ trashedAt }) => (trashedAt ? "trashed" : "kept"));
  const isOpen = (folder: string) => Number(folder === workspaceFolder());
  const groups = [...Map.groupBy(kept, ({ cwd }) => cwd ?? "")]
    .sort(([one], [other]) => isOpen(other) - isOpen(one))
    .map(([folder, sessions]): Group => ({ kind: "project", folder, sessions }));
  return trashed ? [...groups, { kind: "trash", sessions: trashed }] : groups;
}
