import type { ErrorData, ErrorKind, FieldProblem, Hash, ImportReport } from "./protocol.js";

/** Failures that the client finds itself. */
export type ClientErrorKind =
  /** There is no `threadkeep` binary. */
  | "binaryNotFound"
  /** The sidecar cannot be started, or keeps dying. */
  | "sidecarFailed"
  /** A write was sent and never answered, so it may have taken effect. */
  | "outcomeUnknown"
  /** `close` has been called. */
  | "closed";

export class ThreadkeepError extends Error {
  override readonly name = "ThreadkeepError";
  readonly kind: ErrorKind | ClientErrorKind;
  /** The JSON-RPC code, if the sidecar sent the error. */
  readonly code: number | undefined;
  /** The fields at fault, as with `invalidConfig` and `consentRequired`. */
  readonly problems: FieldProblem[] = [];
  /** What a failed or cancelled import has done. */
  readonly report: ImportReport | undefined;
  /** For a `conflict` over `expectedHead`: the actual head. */
  readonly head: Hash | undefined;

  constructor(
    kind: ErrorKind | ClientErrorKind,
    message: string,
    details: { code?: number; data?: ErrorData | undefined; cause?: unknown } = {},
  ) {
    super(message, "cause" in details ? { cause: details.cause } : {});
    this.kind = kind;
    this.code = details.code;
    const { data } = details;
    if (data === undefined) return;
    if ("sessions" in data) this.report = data;
    else if ("problems" in data) this.problems = data.problems;
    else if ("head" in data) this.head = data.head;
  }
}

/** Whether `error` is from Threadkeep, and of one of `kinds` if any are given. */
export function isThreadkeepError<Kind extends ThreadkeepError["kind"]>(
  error: unknown,
  ...kinds: Kind[]
): error is ThreadkeepError & { kind: Kind } {
  return error instanceof ThreadkeepError && (kinds.length === 0 || kinds.some((kind) => kind === error.kind));
}
