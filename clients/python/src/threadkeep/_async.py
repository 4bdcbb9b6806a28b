"""The asyncio client: it keeps a sidecar running, and carries calls over from one that died to the next."""

import asyncio
import logging
import os
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from typing_extensions import Self, Unpack

from ._async_methods import AsyncMethods
from ._calls import Cancellation, OnProgress, Params
from ._connection import Connection, Request
from ._failures import OutcomeUnknownError, RpcError, SidecarError, ThreadkeepError
from ._options import Options, command
from ._protocol import PROTOCOL_VERSION
from ._retry import allowed_sends, with_retry_ids
from .errors import CancelledError
from .types import Changes, InitializeResult

RESTART_WINDOW_SECONDS = 60

log = logging.getLogger("threadkeep")


class AsyncClient(AsyncMethods):
    """Use it in `async with`, or call `start` and `close`. `name` identifies the frontend to the sidecar."""

    info: InitializeResult
    """The sidecar's answer to `initialize`, with the `lastSessionId` of this name and workspace."""

    def __init__(self, name: str, **options: Unpack[Options]) -> None:
        self._name = name
        self._options = options
        self._connection: Connection | None = None
        self._supervisor: asyncio.Task[None] | None = None
        self._unavailable: str | None = "the client is not started; use `async with`, or call start()"
        self._deaths: list[float] = []
        self._unanswered: dict[int, Request] = {}
        self._progress: dict[str, OnProgress] = {}
        self._subscribers: dict[object, Callable[[Changes], object]] = {}
        self._active: Params | None = None

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def pid(self) -> int | None:
        """The sidecar's process id, while one is serving."""
        return self._connection.process.pid if self._connection else None

    async def start(self) -> None:
        """Spawns and initializes the sidecar."""
        if self._supervisor:
            raise SidecarError("the client is already started")
        self._command = command(self._options)
        self._connection = await self._connect()
        self._unavailable = None
        self._supervisor = asyncio.create_task(self._supervise(self._connection))

    async def close(self) -> None:
        """Ends the sidecar, and waits until it is gone."""
        self._unavailable = "the client is closed"
        if supervisor := self._supervisor:
            self._supervisor = None
            # A task that is cancelled before its first step would not run its cleanup.
            await asyncio.sleep(0)
            supervisor.cancel()
            await asyncio.wait([supervisor])

    async def call(
        self, method: str, params: Params, *, on_progress: OnProgress | None = None, cancel: Cancellation | None = None
    ) -> Any:
        """Calls any method, with params as the protocol spells them. Cancelling the task cancels the call."""
        if self._unavailable:
            raise SidecarError(self._unavailable)
        token = uuid.uuid4().hex
        params = with_retry_ids(method, {**params, "workDoneToken": token} if on_progress else params)
        request = Request(method, params, allowed_sends(method, params))
        request.reply.add_done_callback(lambda _: self._settle(request, params))
        self._unanswered[request.id] = request
        if on_progress:
            self._progress[token] = on_progress
        if cancel:
            self._watch(cancel, request.id)
        if self._connection:
            self._connection.send(request)
        try:
            await asyncio.wait([request.reply])
            return request.reply.result()
        finally:
            self._progress.pop(token, None)
            self._withdraw(request.id)

    async def subscribe(self, on_change: Callable[[Changes], object]) -> Callable[[], Awaitable[None]]:
        """Reports the changes that any process makes, until the returned function is called."""
        key = object()

        async def unsubscribe() -> None:
            if self._subscribers.pop(key, None) and not self._subscribers and not self._unavailable:
                await self.call("session/unsubscribe", {})

        self._subscribers[key] = on_change
        try:
            await self.call("session/subscribe", {})
        except BaseException:
            del self._subscribers[key]
            raise
        return unsubscribe

    def _watch(self, cancel: Cancellation, request_id: int) -> None:
        loop = asyncio.get_running_loop()

        def withdraw() -> None:
            # The token may outlive the loop.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(self._withdraw, request_id)

        cancel._when_cancelled(withdraw)

    def _withdraw(self, request_id: int) -> None:
        request = self._unanswered.get(request_id)
        if request is None or request.reply.done():
            return
        request.withdrawn = True
        if not request.sends:
            request.reply.set_exception(CancelledError("the call was cancelled", -32800, {"kind": "cancelled"}))
        elif self._connection:
            self._connection.notify("$/cancelRequest", {"id": request_id})

    def _settle(self, request: Request, params: Params) -> None:
        """Runs even if the caller has stopped waiting, since a switch may have happened all the same."""
        del self._unanswered[request.id]
        if request.reply.exception() is None and request.method == "session/switch" and not params.get("dryRun"):
            # Overrides and consent are stored by now, and the head will move on.
            self._active = {key: params[key] for key in ("sessionId", "requireBindings") if key in params}

    def _on_notification(self, method: str, params: Any) -> None:
        if method == "$/progress" and params["token"] in self._progress:
            tell(self._progress[params["token"]], params["value"])
        elif method == "session/changed":
            for subscriber in list(self._subscribers.values()):
                tell(subscriber, params)

    async def _connect(self) -> Connection:
        workspace = self._options.get("workspace")
        hello = {
            "clientInfo": {"name": self._name},
            "workspace": os.path.abspath(workspace) if workspace else None,
            "host": self._options.get("host"),
        }
        connection = await Connection.spawn(self._command, self._options.get("env"), self._on_notification)
        try:
            self.info = await connection.ask("initialize", hello)
            if self.info["protocolVersion"] != PROTOCOL_VERSION:
                versions = f"speaks protocol {self.info['protocolVersion']}, and this client {PROTOCOL_VERSION}"
                raise SidecarError(f"{self._command[0]} {versions}; update the older one")
            await self._restore(connection)
        except BaseException:
            await connection.close()
            raise
        return connection

    async def _restore(self, connection: Connection) -> None:
        if self._active:
            try:
                await connection.ask("session/switch", self._active)
            except RpcError as refusal:
                log.warning("No session is active after the sidecar's restart: %s", refusal)
                self._active = None
        if self._subscribers:
            await connection.ask("session/subscribe", {})
            # Nobody was watching in between.
            self._on_notification("session/changed", Changes(changes=[], overflowed=True))

    async def _supervise(self, connection: Connection) -> None:
        try:
            while True:
                await asyncio.wait([connection.reading])
                self._connection = None
                for request in self._waiting():
                    if request.sends and (request.withdrawn or request.sends == request.allowed_sends):
                        request.reply.set_exception(_outcome_unknown(request))
                await connection.close()
                self._connection = connection = await self._restart(f"status {connection.process.returncode}")
                # Sending all in one step keeps them in order, and ahead of new calls.
                for request in self._waiting():
                    if request.withdrawn:
                        request.reply.set_exception(_outcome_unknown(request))
                    else:
                        connection.send(request)
        except SidecarError as error:
            self._unavailable = str(error)
        finally:
            self._connection = None
            self._unavailable = self._unavailable or "the client is closed"
            try:
                await connection.close()
            finally:
                for request in self._waiting():
                    failure = _outcome_unknown(request) if request.sends else SidecarError(self._unavailable)
                    request.reply.set_exception(failure)

    async def _restart(self, cause: str) -> Connection:
        while True:
            now = time.monotonic()
            self._deaths = [*(at for at in self._deaths if now - at < RESTART_WINDOW_SECONDS), now]
            if len(self._deaths) > self._options.get("max_restarts", 3):
                raise SidecarError(f"the sidecar died more often than max_restarts allows; the last time: {cause}")
            log.warning("Restarting the sidecar, which ended: %s", cause)
            await asyncio.sleep(0.1 * (len(self._deaths) - 1))
            try:
                return await self._connect()
            except ThreadkeepError as error:
                cause = str(error)

    def _waiting(self) -> list[Request]:
        return [request for request in self._unanswered.values() if not request.reply.done()]


def _outcome_unknown(request: Request) -> OutcomeUnknownError:
    return OutcomeUnknownError(f"the sidecar ended during {request.method}; check its effect before calling it again")


def tell(listener: Callable[[Any], object], value: object) -> None:
    try:
        listener(value)
    except Exception:
        log.exception("A listener failed")
