// One sidecar process, and the connection to it.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { Socket } from "node:net";
import { createInterface } from "node:readline";
import {
  CancellationTokenSource,
  createMessageConnection,
  type MessageConnection,
  ProgressType,
  ResponseError,
  StreamMessageReader,
  StreamMessageWriter,
} from "vscode-jsonrpc/node";
import type { Environment } from "./binary.js";
import { ThreadkeepError } from "./error.js";
import type { CallOptions, Progress } from "./methods.js";
import type { Changes, ErrorData, Methods } from "./protocol.js";

const TERMINATE_AFTER_MS = 1000;
const KILL_AFTER_MS = 3000;
const PROGRESS = new ProgressType<Progress>();

export interface Launch {
  binary: string;
  args: string[];
  env: Environment;
  onLog: ((line: string) => void) | undefined;
  onChanges: (changes: Changes) => void;
}

export class Sidecar {
  /** Resolves, with the reason, once the process is gone. */
  readonly ended: Promise<ThreadkeepError>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #connection: MessageConnection;

  constructor({ binary, args, env, onLog, onChanges }: Launch) {
    const child = spawn(binary, args, { env, windowsHide: true });
    const reader = new StreamMessageReader(child.stdout);
    // Its timer would outlive a process that dies in the middle of a reply.
    reader.partialMessageTimeout = 0;
    this.#child = child;
    this.#connection = createMessageConnection(reader, new StreamMessageWriter(child.stdin));
    this.#connection.onNotification("session/changed", onChanges);

    let fault: string | undefined;
    let lastLog = "";
    createInterface(child.stderr).on("line", (line) => {
      lastLog = line || lastLog;
      onLog?.(line);
    });
    child.on("error", (error) => {
      fault ??= `could not be run (${error.message})`;
    });
    reader.onError(() => {
      fault ??= "wrote something that is not JSON-RPC";
      child.kill("SIGKILL");
    });
    this.ended = new Promise((resolve) => {
      child.on("close", (status, signal) => {
        this.#connection.dispose();
        fault ??= signal ? `was ended by ${signal}` : `exited with status ${status}`;
        resolve(
          new ThreadkeepError("sidecarFailed", `${binary} ${fault}${lastLog && `; its last log line: ${lastLog}`}`),
        );
      });
    });
    this.#connection.listen();
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  /** Rejects with the sidecar's own error, or with `sidecarFailed` once it has ended without answering. */
  async request(method: keyof Methods, params: object, { signal, onProgress }: CallOptions = {}): Promise<unknown> {
    const cancellation = new CancellationTokenSource();
    const cancel = () => cancellation.cancel();
    signal?.addEventListener("abort", cancel);
    const workDoneToken = randomUUID();
    const progress = onProgress && this.#connection.onProgress(PROGRESS, workDoneToken, onProgress);
    try {
      const sent = progress ? { ...params, workDoneToken } : params;
      return await this.#connection.sendRequest(method, sent, cancellation.token);
    } catch (error) {
      if (error instanceof ResponseError && error.data?.kind) {
        const data: ErrorData = error.data;
        throw new ThreadkeepError(data.kind, error.message, { code: error.code, data });
      }
      // Every error of the sidecar's has a kind, so the connection is broken.
      throw await this.stop();
    } finally {
      signal?.removeEventListener("abort", cancel);
      progress?.dispose();
    }
  }

  /** Whether it keeps Node running. If Node exits, the sidecar sees the end of its input and follows. */
  keepNodeAlive(isNeeded: boolean): void {
    const { stdin, stdout, stderr } = this.#child;
    for (const handle of [this.#child, ...[stdin, stdout, stderr].filter((pipe) => pipe instanceof Socket)]) {
      if (isNeeded) handle.ref();
      else handle.unref();
    }
  }

  /** Ends its input, which asks it to exit, and insists if it does not. */
  async stop(): Promise<ThreadkeepError> {
    this.#child.stdin.end();
    const timers = [
      setTimeout(() => this.#child.kill("SIGTERM"), TERMINATE_AFTER_MS),
      setTimeout(() => this.#child.kill("SIGKILL"), KILL_AFTER_MS),
    ];
    const reason = await this.ended;
    timers.forEach(clearTimeout);
    return reason;
  }
}
