"""JSON-RPC with one sidecar process."""

import asyncio
import itertools
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ._calls import Params
from ._failures import RpcError, SidecarError
from ._protocol import ERRORS

EXIT_SECONDS = 5

_ids = itertools.count(1)


def _encode(message: Params) -> bytes:
    text = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    # A lone surrogate has no UTF-8 form, and this handler writes it as a JSON escape.
    return text.encode(errors="backslashreplace")


class Request:
    """A call, encoded once so that a retry sends the same bytes."""

    def __init__(self, method: str, params: Params, allowed_sends: int = 1) -> None:
        self.id = next(_ids)
        self.method = method
        self.params = params
        self.sends = 0
        self.allowed_sends = allowed_sends
        self.withdrawn = False
        # A question of the client's own about this call's effect. The caller waits for its answer too.
        self.follow_up: Request | None = None
        self.reply: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        # The id goes first, so that the sidecar can name it even when it refuses the message as too large.
        self.body = _encode({"id": self.id, "method": method, "params": dict(params)})


class Connection:
    """Leaves requests unanswered if the process dies: what becomes of them is the client's decision."""

    def __init__(self, process: asyncio.subprocess.Process, on_notification: Callable[[str, Any], None]) -> None:
        assert process.stdin and process.stdout
        self.process = process
        self._stdin = process.stdin
        self._on_notification = on_notification
        self._waiting: dict[int, Request] = {}
        self.reading = asyncio.create_task(self._read(process.stdout))

    @classmethod
    async def spawn(
        cls, command: list[str], env: Mapping[str, str] | None, on_notification: Callable[[str, Any], None]
    ) -> "Connection":
        pipe = asyncio.subprocess.PIPE
        try:
            # Its own session keeps a terminal's Ctrl-C from it. It still ends with this process, when its input does.
            process = await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, env=env, start_new_session=True
            )
        except OSError as error:
            raise SidecarError(f"cannot start {command[0]}: {error}") from error
        return cls(process, on_notification)

    def send(self, request: Request) -> None:
        if self._write(request.body):
            request.sends += 1
            self._waiting[request.id] = request

    def notify(self, method: str, params: Params) -> None:
        self._write(_encode({"method": method, "params": params}))

    async def ask(self, method: str, params: Params) -> Any:
        """Makes a call that does not outlive this process."""
        request = Request(method, params)
        self.send(request)
        await asyncio.wait([request.reply, self.reading], return_when=asyncio.FIRST_COMPLETED)
        if not request.reply.done():
            raise SidecarError(f"the sidecar ended during {method}; its stderr may say why")
        return request.reply.result()

    async def close(self) -> None:
        """At the end of its input the sidecar answers what it has read and exits. One that lingers is killed."""
        self._stdin.close()
        try:
            # Before Python 3.12, `wait_for` would swallow a cancellation that comes just as the process ends.
            await asyncio.wait([asyncio.create_task(self.process.wait())], timeout=EXIT_SECONDS)
        finally:
            if self.process.returncode is None:
                with suppress(ProcessLookupError):
                    self.process.kill()
            await self.process.wait()
            await asyncio.wait([self.reading])

    def _write(self, body: bytes) -> bool:
        if self.reading.done() or self._stdin.is_closing():
            return False
        self._stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        return True

    async def _read(self, stdout: asyncio.StreamReader) -> None:
        # Output that is cut or is no frame means that the process is dead or of no use.
        with suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError, ValueError):
            while True:
                header = await stdout.readuntil(b"\r\n\r\n")
                length = int(header.lower().partition(b"content-length:")[2].partition(b"\r\n")[0])
                self._receive(json.loads(await stdout.readexactly(length)))

    def _receive(self, message: dict[str, Any]) -> None:
        if "method" in message:
            self._on_notification(message["method"], message.get("params"))
        elif request := self._waiting.pop(message["id"], None):
            if error := message.get("error"):
                refusal = ERRORS.get(error["data"]["kind"], RpcError)
                request.reply.set_exception(refusal(error["message"], error["code"], error["data"]))
            else:
                request.reply.set_result(message["result"])
