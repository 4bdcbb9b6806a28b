"""The blocking client: the asyncio one, on a thread of its own."""

import asyncio
import threading
import weakref
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from typing_extensions import Self, Unpack

from ._async import AsyncClient
from ._blocking_methods import Methods
from ._calls import Cancellation, OnProgress, Params, tell
from ._failures import SidecarError
from ._options import Options
from .types import Changes, Host, InitializeResult

T = TypeVar("T")


class _LoopThread:
    """Runs an event loop until it is stopped, and closes the client on its way out."""

    def __init__(self, client: AsyncClient) -> None:
        self._stop: Future[None] = Future()
        self._lock = threading.RLock()
        started: Future[asyncio.AbstractEventLoop] = Future()

        async def serve() -> None:
            started.set_result(asyncio.get_running_loop())
            await asyncio.wrap_future(self._stop)
            await client.close()
            # Calls that other threads still wait for get their errors before the loop ends.
            if calls := asyncio.all_tasks() - {asyncio.current_task()}:
                await asyncio.wait(calls, timeout=1)

        self._thread = threading.Thread(target=lambda: asyncio.run(serve()), name="threadkeep", daemon=True)
        self._thread.start()
        self._loop = started.result()

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        async def awaited() -> T:
            return await work()

        if threading.current_thread() is self._thread:
            raise RuntimeError("a progress callback cannot call the client; it would wait for itself")
        with self._lock:
            if self._stop.done():
                raise SidecarError("the client is closed")
            future = asyncio.run_coroutine_threadsafe(awaited(), self._loop)
        try:
            return future.result()
        finally:
            # After a KeyboardInterrupt, this stops the call in the sidecar too.
            future.cancel()

    def stop(self) -> None:
        with self._lock:
            self._stop.set_result(None)
        if threading.current_thread() is not self._thread:
            self._thread.join()


class Client(Methods):
    """Starts a sidecar at once. Threads may share it. Use it in `with`, or call `close`."""

    def __init__(self, name: str, **options: Unpack[Options]) -> None:
        self._client = AsyncClient(name, **options)
        self._thread = _LoopThread(self._client)
        self._listeners = ThreadPoolExecutor(1, "threadkeep-changes")
        self._stop = weakref.finalize(self, self._thread.stop)
        try:
            self._thread.run(self._client.start)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def info(self) -> InitializeResult:
        """The sidecar's answer to `initialize`, with the `lastSessionId` of this name and workspace."""
        return self._client.info

    @property
    def pid(self) -> int | None:
        """The sidecar's process id, while one is serving."""
        return self._client.pid

    @property
    def host(self) -> Host | None:
        """What this frontend supports: the `host` option, or that of the latest `host_update`."""
        return self._client.host

    def close(self) -> None:
        """Ends the sidecar, and waits until it is gone."""
        self._listeners.shutdown(wait=False, cancel_futures=True)
        self._stop()

    def call(
        self, method: str, params: Params, *, on_progress: OnProgress | None = None, cancel: Cancellation | None = None
    ) -> Any:
        """Calls any method, with params as the protocol spells them."""
        return self._thread.run(lambda: self._client.call(method, params, on_progress=on_progress, cancel=cancel))

    def pages(
        self, method: str, params: Params, *, on_progress: OnProgress | None = None, cancel: Cancellation | None = None
    ) -> Iterator[Any]:
        """Calls `method` for each page, when that page is wanted."""
        pages = self._client.pages(method, params, on_progress=on_progress, cancel=cancel)
        while (page := self._thread.run(lambda: anext(pages, None))) is not None:
            yield page

    def subscribe(self, on_change: Callable[[Changes], object], *, session_id: str | None = None) -> Callable[[], None]:
        """Reports changes until the returned function is called. `on_change` runs on a thread, and may make calls."""
        listeners = self._listeners

        def hand_over(changes: Changes) -> None:
            # The executor refuses work once the client is closing.
            with suppress(RuntimeError):
                listeners.submit(tell, on_change, changes)

        unsubscribe = self._thread.run(lambda: self._client.subscribe(hand_over, session_id=session_id))
        return lambda: self._thread.run(unsubscribe)
