// Starts the client, and connects it to the views, the commands and other extensions.

import { isThreadkeepError, type Restart, type Session, type Threadkeep } from "threadkeep";
import * as vscode from "vscode";
import { ActiveSessionItem, activeSession, showWarnings, switchBack, switchTo } from "./active.js";
import type { ThreadkeepApi } from "./api.js";
import { SettingError, startClient } from "./clients.js";
import { pickFileChange } from "./file-history.js";
import { deleteForGood, emptyTrash, fork, moveToTrash, rename, restore } from "./manage.js";
import { resumeInAgent } from "./resume.js";
import { searchAsYouType } from "./search.js";
import { SessionsView } from "./sessions.js";
import { messageOf } from "./text.js";
import { throttle } from "./throttle.js";
import { Transcripts } from "./transcript/tabs.js";
import { exportSession, importSessions } from "./transfer.js";
import { allSessions, pickSession, showError } from "./ui.js";

const CLIENT_NAME = "vscode";

let connection: Promise<Threadkeep> | undefined;

export function activate(context: vscode.ExtensionContext): ThreadkeepApi {
  const client = () => connection ?? restart();
  const log = vscode.window.createOutputChannel("Threadkeep", { log: true });
  const view = new SessionsView();
  const status = new ActiveSessionItem();
  const transcripts = new Transcripts(context.extensionUri, client);

  const refresh = throttle(
    async () => {
      const current = await client();
      const [sessions, active] = await Promise.all([
        allSessions(current, ["active", "trashed"]),
        activeSession(current),
      ]);
      view.show(sessions, active);
      status.show(active);
      setState("ready");
    },
    (error) => log.error(messageOf(error)),
  );

  const fail = (error: unknown) => {
    view.show([], undefined);
    status.show(undefined);
    setState("failed");
    if (error instanceof SettingError) void offerSetting(error, log);
    else showError(error);
  };

  const onRestart = ({ cause, refused, restored }: Restart) => {
    log.warn(`Restarted, because ${cause.message}`);
    if (restored) showWarnings(restored);
    if (refused) void vscode.window.showWarningMessage("No session is active any more. Switch to one to go on.");
  };

  const connect = async () => {
    await deactivate();
    const started = await startClient(context.extensionPath, {
      clientInfo: { name: CLIENT_NAME, version: context.extension.packageJSON.version },
      onLog: (line) => log.info(line),
      onRestart,
      onFailure: fail,
    });
    await started.subscribe((changes) => {
      refresh();
      transcripts.follow(changes);
    });
    await switchBack(started).catch(showError);
    return started;
  };

  const restart = (): Promise<Threadkeep> => {
    connection = connect();
    connection.then(() => {
      refresh();
      transcripts.follow({ changes: [], overflowed: true });
    }, fail);
    return connection;
  };

  const command = <Argument>(name: string, run: (client: Threadkeep, argument?: Argument) => Promise<void>) =>
    vscode.commands.registerCommand(`threadkeep.${name}`, (argument?: Argument) =>
      client()
        .then((current) => run(current, argument))
        .catch(showError),
    );

  /** The view passes a session, and the command palette does not. */
  const sessionCommand = (
    name: string,
    run: (client: Threadkeep, session: Session) => Promise<void> | void,
    shelf: "active" | "trashed" = "active",
  ) =>
    command<Session>(name, async (current, given) => {
      const session = given?.sessionId ? given : await pickSession(current, shelf);
      if (session) await run(current, session);
    });

  const search = async (current: Threadkeep, sessionId: string | undefined) => {
    const found = await searchAsYouType(current, sessionId);
    if (found) transcripts.open(found.session, found.mark);
  };

  context.subscriptions.push(
    log,
    view,
    status,
    transcripts,
    sessionCommand("view", (_, session) => transcripts.open(session)),
    sessionCommand("switch", (current, session) => switchTo(current, session).finally(refresh)),
    sessionCommand("resume", resumeInAgent),
    sessionCommand("export", exportSession),
    sessionCommand("rename", rename),
    sessionCommand("fork", fork),
    sessionCommand("delete", moveToTrash),
    sessionCommand("restore", restore, "trashed"),
    sessionCommand("purge", deleteForGood, "trashed"),
    command("emptyTrash", emptyTrash),
    command("import", importSessions),
    command("search", (current) => search(current, undefined)),
    sessionCommand("searchSession", (current, { sessionId }) => search(current, sessionId)),
    command<vscode.Uri>("fileHistory", async (current, file) => {
      const hit = await pickFileChange(current, file);
      if (hit) transcripts.open(hit, { entryId: hit.entryId, words: [] });
    }),
    vscode.commands.registerCommand("threadkeep.restart", () => void restart()),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("threadkeep") && restart()),
  );
  void client();

  return {
    version: 1,
    isThreadkeepError,
    async connect(options) {
      if (options.clientInfo.name === CLIENT_NAME) throw new Error(`The client name ${CLIENT_NAME} is taken.`);
      return startClient(context.extensionPath, options);
    },
    async showTranscript(sessionId, entryId) {
      const { session } = await (await client()).call("session/get", { sessionId });
      transcripts.open(session, entryId === undefined ? undefined : { entryId, words: [] });
    },
  };
}

export async function deactivate(): Promise<void> {
  // A start that failed has been reported, and has left nothing to close.
  const client = await connection?.catch(() => undefined);
  await client?.close();
}

function setState(state: "ready" | "failed"): void {
  void vscode.commands.executeCommand("setContext", "threadkeep.state", state);
}

async function offerSetting(error: SettingError, log: vscode.LogOutputChannel): Promise<void> {
  log.error(messageOf(error.cause ?? error));
  const answer = await vscode.window.showErrorMessage(messageOf(error), "Open the Setting", "Show the Cause");
  if (answer === "Show the Cause") log.show();
  else if (answer) await vscode.commands.executeCommand("workbench.action.openSettings", `threadkeep.${error.setting}`);
}
