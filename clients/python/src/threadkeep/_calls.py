"""What the generated methods stand on."""

import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, Literal, TypeAlias

from typing_extensions import NotRequired, TypedDict

log = logging.getLogger("threadkeep")


class Progress(TypedDict):
    """One step of a long call, as in LSP."""

    kind: Literal["begin", "report", "end"]
    title: NotRequired[str]
    message: NotRequired[str]
    percentage: NotRequired[int]


OnProgress: TypeAlias = Callable[[Progress], object]
Params: TypeAlias = Mapping[str, Any]


class Cancellation:
    """Stops the calls that were given it. They raise `errors.CancelledError`, unless they finish first."""

    def __init__(self) -> None:
        self._requested: Future[None] = Future()

    def cancel(self) -> None:
        """May be called from any thread, and more than once."""
        with suppress(InvalidStateError):
            self._requested.set_result(None)

    def _when_cancelled(self, action: Callable[[], object]) -> None:
        self._requested.add_done_callback(lambda _: action())


def tell(listener: Callable[[Any], object], value: object) -> None:
    """Calls a caller's listener, whose failure must not stop the client."""
    try:
        listener(value)
    except Exception:
        log.exception("A listener failed")


def wire(params: Params) -> Params:
    """Spells keyword arguments as the protocol does. Values are left as they are."""

    def camel(name: str) -> str:
        first, *rest = name.split("_")
        return first + "".join(word.capitalize() for word in rest)

    return {camel(name): value for name, value in params.items()}


class AsyncCaller(ABC):
    @abstractmethod
    async def call(
        self, method: str, params: Params, *, on_progress: OnProgress | None = None, cancel: Cancellation | None = None
    ) -> Any: ...

    async def pages(
        self, method: str, params: Params, *, on_progress: OnProgress | None = None, cancel: Cancellation | None = None
    ) -> AsyncIterator[Any]:
        """Calls `method` for each page, when that page is wanted."""
        while True:
            page = await self.call(method, params, on_progress=on_progress, cancel=cancel)
            params = {**params, "cursor": page.get("nextCursor")}
            yield page
            if params["cursor"] is None:
                return


class Caller(ABC):
    @abstractmethod
    def call(
        self, method: str, params: Params, *, on_progress: OnProgress | None = None, cancel: Cancellation | None = None
    ) -> Any: ...

    @abstractmethod
    def pages(
        self, method: str, params: Params, *, on_progress: OnProgress | None = None, cancel: Cancellation | None = None
    ) -> Iterator[Any]: ...
