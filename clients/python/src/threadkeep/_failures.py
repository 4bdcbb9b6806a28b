"""The roots of all exceptions. The subclasses of `RpcError` are generated."""

from typing import cast

from .types import ErrorData, ErrorKind, FieldProblem


class ThreadkeepError(Exception):
    """The base of this package's exceptions."""


class BinaryNotFoundError(ThreadkeepError):
    """The `threadkeep` binary is not installed, or not where it was said to be."""


class SidecarError(ThreadkeepError):
    """There is no sidecar to answer: it cannot start, it keeps dying, or the client is closed."""


class OutcomeUnknownError(SidecarError):
    """The sidecar ended during a call that was not repeated. The call may or may not have taken effect."""


class RpcError(ThreadkeepError):
    """The sidecar refused a call."""

    def __init__(self, message: str, code: int, data: ErrorData) -> None:
        super().__init__(message, code, data)
        self.message = message
        self.code = code
        self.data = data

    def __str__(self) -> str:
        return self.message

    @property
    def kind(self) -> ErrorKind:
        return self.data["kind"]

    @property
    def problems(self) -> list[FieldProblem]:
        """The fields at fault. The problems of an import or a sync are in `data`."""
        problems: list[object] = list(self.data.get("problems", []))
        return [cast(FieldProblem, problem) for problem in problems if isinstance(problem, dict) and "field" in problem]
