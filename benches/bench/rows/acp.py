"""What `threadkeep acp` adds to a streamed chunk, against the same agent on a plain pipe."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..report import Result
from ..sidecar import Sidecar, peak_rss
from ..timing import Contender, contender, expect, interleave
from ..workspace import Workspace

ROUNDS = 2_000
TEXT = "forty characters of a streamed message. "
CHUNK = json.dumps(
    {
        "jsonrpc": "2.0",
        "method": "session/update",
        "params": {
            "sessionId": "s",
            "update": {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": TEXT}},
        },
    }
)
# It streams as many chunks as a `_stream` notification asks for, and never ends its turn.
AGENT = """
import json, sys
results = {"initialize": {"protocolVersion": 1}, "session/new": {"sessionId": "s"}}
for message in map(json.loads, sys.stdin):
    if message["method"] == "_stream":
        sys.stdout.write((sys.argv[1] + "\\n") * message["params"]["count"])
    elif message["method"] in results:
        sys.stdout.write(json.dumps({"id": message["id"], "result": results[message["method"]]}) + "\\n")
    sys.stdout.flush()
"""


class Turn:
    """An editor in the middle of a turn."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.pid, self._requests, self._replies = process.pid, process.stdin, process.stdout
        self._send(id=1, method="initialize", params={"protocolVersion": 1})
        self._replies.readline()
        self._send(id=2, method="session/new", params={"cwd": "/", "mcpServers": []})
        self._replies.readline()
        self._send(id=3, method="session/prompt", params={"sessionId": "s", "prompt": [{"type": "text", "text": "Go"}]})

    def stream(self, count: int) -> Contender:
        def work() -> set[bytes]:
            self._send(method="_stream", params={"count": count})
            return {self._replies.readline() for _ in range(count)}

        return contender(work, lambda lines: expect("chunks", lines, {CHUNK.encode() + b"\n"}))

    def _send(self, **message: object) -> None:
        self._requests.write(json.dumps(message).encode() + b"\n")
        self._requests.flush()


def relay(workspace: Workspace) -> Iterator[Result]:
    with _turn([], workspace.new_folder()) as direct, _recorded_turn(workspace, ROUNDS) as relayed:
        times = interleave(ROUNDS, {"direct": direct.stream(1), "relayed": relayed.stream(1)})
    # The round trip crosses the proxy twice, so this is an upper bound.
    added = times["relayed"] - times["direct"]
    yield Result("ACP relay: time added to a streamed chunk", "seconds", added, target="under 1 ms", met=added < 0.001)

    fifth = workspace.scaled(100_000, 10) // 5
    with _recorded_turn(workspace, 5 * fifth) as turn:
        turn.stream(fifth)()
        early = peak_rss(turn.pid)
        turn.stream(4 * fifth)()
        late = peak_rss(turn.pid)
    work, ratio = f"ACP relay: peak memory after {5 * fifth:,} chunks", late / early
    yield Result(work, "bytes", late, f"ours after {fifth:,}", early, ratio, "at most 1.25x the memory", ratio <= 1.25)


@contextmanager
def _turn(prefix: list[str], home: Path) -> Iterator[Turn]:
    command, pipe = [*prefix, sys.executable, "-c", AGENT, CHUNK], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env={"HOME": str(home)}) as process:
        yield Turn(process)


@contextmanager
def _recorded_turn(workspace: Workspace, chunks: int) -> Iterator[Turn]:
    home = workspace.new_folder()
    with _turn([str(workspace.binary), "acp", "--db", str(home / "sessions.db"), "--"], home) as turn:
        yield turn
    with Sidecar(workspace.binary, home) as sidecar:
        said, cursor = "", None
        while True:
            page = sidecar.call("session/entries", sessionId="s", cursor=cursor)
            said += "".join(entry.get("content", "") for entry in page["entries"])
            if not (cursor := page["nextCursor"]):
                break
    expect("recorded text", said, "Go" + TEXT * chunks)
