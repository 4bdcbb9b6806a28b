"""The asyncio client: it keeps a sidecar running, and carries calls over from one that died to the next."""

import asyncio
import os
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from copy import deepcopy
from typing import Any

from typing_extensions import Self, Unpack

from ._active import Active
from ._async_methods import AsyncMethods
from ._calls import Cancellation, OnProgress, Params, log, tell
from ._connection import Connection, Request
from ._failures import OutcomeUnknownError, RpcError, SidecarError, ThreadkeepError
from ._options import Options, command
from ._protocol import PROTOCOL_VERSION
from ._retry import allowed_sends, with_retry_ids
from ._subscriptions import Subscription
from .errors import CancelledError
from .types import Changes, Host, InitializeResult

RESTART_WINDOW_SECONDS = 60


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
        self._subscriptions: list[Subscription] = []
        self._host = options.get("host")
        self._active: Active | None = None

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def pid(self) -> int | None:
        """The sidecar's process id, while one is serving."""
        return self._connection.process.pid if self._connection else None

    @property
    def host(self) -> Host | None:
        """What this frontend supports: the `host` option, or that of the latest `host_update`."""
        return self._host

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
        request = self._submit(method, params)
        if on_progress:
            self._progress[token] = on_progress
        if cancel:
            self._watch(cancel, request.id)
        try:
            await asyncio.wait([request.reply])
            if request.follow_up:
                await asyncio.wait([request.follow_up.reply])
            return request.reply.result()
        finally:
            self._progress.pop(token, None)
            self._withdraw(request.id)

    async def subscribe(
        self, on_change: Callable[[Changes], object], *, session_id: str | None = None
    ) -> Callable[[], Awaitable[None]]:
        """Reports the changes that any process makes, to one session or all, until the returned function is called."""
        subscription = Subscription(on_change, session_id)

        async def unsubscribe() -> None:
            if subscription not in self._subscriptions:
                return
            self._subscriptions.remove(subscription)
            if self._unavailable:
                return
            if not self._subscriptions:
                await self.call("session/unsubscribe", {})
            elif session_id is not None and all(other.session_id != session_id for other in self._subscriptions):
                await self.call("session/unsubscribe", subscription.params)

        self._subscriptions.append(subscription)
        try:
            await self.call("session/subscribe", subscription.params)
        except BaseException:
            self._subscriptions.remove(subscription)
            raise
        return unsubscribe

    def _submit(self, method: str, params: Params) -> Request:
        request = Request(method, params, allowed_sends(method, params))
        request.reply.add_done_callback(lambda _: self._settle(request))
        self._unanswered[request.id] = request
        if self._connection:
            self._connection.send(request)
        return request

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

    def _settle(self, request: Request) -> None:
        """Notes what a restart must restore. Runs even if the caller has stopped waiting, as the call has happened."""
        del self._unanswered[request.id]
        method, params = request.method, request.params
        if request.reply.exception() is not None or params.get("dryRun"):
            return
        result = request.reply.result()
        if method == "host/update":
            self._host = deepcopy(params["host"])
        elif method == "session/switch":
            switch = deepcopy(dict(params))
            # The sidecar keeps a hold until it switches to another session.
            if self._active and self._active.session_id == params["sessionId"] and self._active.switch.get("exclusive"):
                switch["exclusive"] = True
            self._active = Active(switch, deepcopy(result["config"]))
        elif self._active and method == "session/active":
            is_still_active = result["sessionId"] == self._active.session_id
            self._active = Active(self._active.switch, deepcopy(result["config"])) if is_still_active else None
        elif self._active and self._active.may_change_by(method, params) and not self._unavailable:
            self._active.config = None
            request.follow_up = self._submit("session/active", {})

    def _on_notification(self, method: str, params: Any) -> None:
        if method == "$/progress" and params["token"] in self._progress:
            tell(self._progress[params["token"]], params["value"])
        elif method == "session/changed":
            for subscription in list(self._subscriptions):
                subscription.report(params)

    async def _connect(self) -> Connection:
        workspace = self._options.get("workspace")
        hello = {
            "clientInfo": {"name": self._name},
            "workspace": os.path.abspath(workspace) if workspace else None,
            "host": self._host,
        }
        connection = await Connection.spawn(self._command, self._options.get("env"), self._on_notification)
        try:
            self.info = await connection.ask("initialize", hello)
            if self.info["protocolVersion"] != PROTOCOL_VERSION:
                versions = f"speaks protocol {self.info['protocolVersion']}, and this client {PROTOCOL_VERSION}"
                raise SidecarError(f"{self._command[0]} {versions}; update the older one")
            await self._restore_active(connection)
            await self._restore_subscriptions(connection)
        except BaseException:
            await connection.close()
            raise
        return connection

    async def _restore_active(self, connection: Connection) -> None:
        if not (active := self._active):
            return
        # An append that is sent again does not apply its patch again, so the new sidecar might miss that config.
        is_in_doubt = any(each.sends and active.may_change_by(each.method, each.params) for each in self._waiting())
        if is_in_doubt or not (switch := active.switch_again()):
            self._forget_active("its config was cleared, or was being changed")
            return
        try:
            await connection.ask("session/switch", switch)
        except RpcError as refusal:
            self._forget_active(str(refusal))

    def _forget_active(self, reason: str) -> None:
        log.warning("No session is active after the sidecar's restart: %s", reason)
        self._active = None

    async def _restore_subscriptions(self, connection: Connection) -> None:
        for subscription in list(self._subscriptions):
            await connection.ask("session/subscribe", subscription.params)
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
