// Starts the client, and connects it to the views and commands.

import { isThreadkeepError, type Restart, type Session, Threadkeep } from "threadkeep";
import * as vscode from "vscode";
import { CONFIRMED } from "./consent.js";
import { resumeInAgent } from "./resume.js";
import { pickHit } from "./search.js";
import { SessionsView } from "./sessions.js";
import { showWarnings, switchTo } from "./switch.js";
import { messageOf } from "./text.js";
import { throttle } from "./throttle.js";
import { Transcripts } from "./transcripts.js";
import { exportSession, importSessions } from "./transfer.js";
import { allSessions, pickSession, workspaceFolder } from "./ui.js";

let connection: Promise<Threadkeep>;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("Threadkeep", { log: true });
  const view = new SessionsView();
  const transcripts = new Transcripts(() => connection);

  const refresh = throttle(
    async () => {
      const client = await connection;
      const [sessions, { sessionId }] = await Promise.all([allSessions(client), client.call("session/active")]);
      // The list lacks the active session if that is archived.
      view.show(sessions, sessionId ? (await client.call("session/get", { sessionId })).session : undefined);
      setState("ready");
    },
    (error) => log.error(messageOf(error)),
  );

  const fail = (error: unknown) => {
    view.show([], undefined);
    setState("failed");
    showError(error);
  };

  const onRestart = ({ cause, refused, restored }: Restart) => {
    log.warn(`Restarted, because ${cause.message}`);
    if (restored) showWarnings(restored);
    if (refused) void vscode.window.showWarningMessage(`No session is active any more: ${messageOf(refused)}`);
  };

  const connect = async () => {
    await deactivate();
    const settings = vscode.workspace.getConfiguration("threadkeep");
    const client = await Threadkeep.start({
      clientInfo: { name: "vscode", version: context.extension.packageJSON.version },
      host: { confirm: CONFIRMED },
      workspace: workspaceFolder() ?? null,
      binary: settings.get("binary"),
      db: settings.get("db"),
      onLog: (line) => log.info(line),
      onRestart,
      onFailure: fail,
    });
    await client.subscribe((changes) => {
      refresh();
      transcripts.follow(changes);
    });
    return client;
  };

  const restart = () => {
    connection = connect();
    connection.then(refresh, fail);
  };

  const command = (name: string, run: (client: Threadkeep, session?: Session) => Promise<void>) =>
    vscode.commands.registerCommand(`threadkeep.${name}`, (session?: Session) =>
      connection.then((client) => run(client, session)).catch(showError),
    );

  /** The view passes a session, and the command palette does not. */
  const sessionCommand = (name: string, run: (client: Threadkeep, session: Session) => Promise<void> | void) =>
    command(name, async (client, given) => {
      const session = given?.sessionId ? given : await pickSession(client);
      if (session) await run(client, session);
    });

  context.subscriptions.push(
    log,
    view,
    transcripts,
    sessionCommand("view", (_, session) => transcripts.open(session)),
    sessionCommand("switch", (client, session) => switchTo(client, session).finally(refresh)),
    sessionCommand("resume", resumeInAgent),
    sessionCommand("export", exportSession),
    command("import", importSessions),
    command("search", async (client) => {
      const hit = await pickHit(client);
      if (hit) transcripts.open(hit);
    }),
    vscode.commands.registerCommand("threadkeep.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("threadkeep") && restart()),
  );
  restart();
}

export async function deactivate(): Promise<void> {
  // A start that failed has been reported, and has left nothing to close.
  const client = await connection?.catch(() => undefined);
  await client?.close();
}

function setState(state: "ready" | "failed"): void {
  void vscode.commands.executeCommand("setContext", "threadkeep.state", state);
}

function showError(error: unknown): void {
  if (!isThreadkeepError(error, "cancelled")) void vscode.window.showErrorMessage(messageOf(error));
}
