import type { ErrorData, ErrorKind, FieldProblem } from "./protocol.js";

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
  /** The sidecar's details, such as the report of an import or a sync, or the actual `head` of a conflict. */
  readonly data: ErrorData | undefined;
  /** The fields at fault, as with `invalidConfig` and `consentRequired`. A report's own problems are in `data`. */
  readonly problems: FieldProblem[];

  constructor(
    kind: ErrorKind | ClientErrorKind,
    message: string,
    details: { code?: number; data?: ErrorData | undefined; cause?: unknown } = {},
  ) {
    super(message, "cause" in details ? { cause: details.cause } : {});
    this.kind = kind;
    this.code = details.code;
    const { data } = details;
    this.data = data;
    const problems: object[] = data && "problems" in data ? data.problems : [];
    this.problems = problems.filter((problem): problem is FieldProblem => "field" in problem);
  }
}

/** Whether `error` is from Threadkeep, and of one of `kinds` if any are given. */
export function isThreadkeepError<Kind extends ThreadkeepError["kind"]>(
  error: unknown,
  ...kinds: Kind[]
): error is ThreadkeepError & { kind: Kind } {
  return error instanceof ThreadkeepError && (kinds.length === 0 || kinds.some((kind) => kind === error.kind));
}
