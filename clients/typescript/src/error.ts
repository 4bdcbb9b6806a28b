import type { ErrorData, ErrorDataByKind, ErrorKind, FieldProblem } from "./protocol.js";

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

/** What an error of one of these kinds holds. */
export type ErrorDetails<Kind extends ErrorKind | ClientErrorKind = ErrorKind | ClientErrorKind> =
  Kind extends ErrorKind ? ErrorDataByKind[Kind] : { kind: Kind };

/** A union with one member for each kind, so that a test of `kind` narrows `details`. */
export type ErrorOfKind<Kind extends ErrorKind | ClientErrorKind> = {
  [Each in Kind]: ThreadkeepError & { kind: Each; details: ErrorDetails<Each> };
}[Kind];

export class ThreadkeepError extends Error {
  override readonly name = "ThreadkeepError";
  readonly kind: ErrorKind | ClientErrorKind;
  /** The JSON-RPC code, if the sidecar sent the error. */
  readonly code: number | undefined;
  /** The JSON-RPC `data`, if the sidecar sent the error. `details` has the same, typed by kind. */
  readonly data: ErrorData | undefined;
  /** The fields at fault, as with `invalidConfig` and `consentRequired`. A report's own problems are in `details`. */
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

  /** What this kind holds, such as the report of an import or a sync, or the actual `head` of a conflict. */
  get details(): ErrorDetails {
    return (this.data ?? { kind: this.kind }) as ErrorDetails;
  }
}

/** Whether `error` is from Threadkeep, and of one of `kinds` if any are given. */
export function isThreadkeepError<Kind extends ThreadkeepError["kind"]>(
  error: unknown,
  ...kinds: Kind[]
): error is ErrorOfKind<Kind> {
  return error instanceof ThreadkeepError && (kinds.length === 0 || kinds.some((kind) => kind === error.kind));
}
