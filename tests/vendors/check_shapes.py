"""Holds the real binary's windows against the vendors' SDK types. `run` installs those and calls this."""

import copy
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sdk_types import CHECKS, Page

ROOT = Path(__file__).resolve().parents[2]
COMPOSED = "composed"


class Sidecar:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.requests, self.replies = process.stdin, process.stdout

    def call(self, method: str, **params: Any) -> Any:
        self.requests.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode())
        self.requests.write(b"\n")
        self.requests.flush()
        reply = json.loads(self.replies.readline())
        if "error" in reply:
            sys.exit(f"{method} failed: {reply['error']}")
        return reply["result"]

    def pages(self, **params: Any) -> Iterator[Page]:
        page = self.call("session/window", **params)
        yield page
        while page["nextCursor"]:
            page = self.call("session/window", **params, cursor=page["nextCursor"])
            yield page


def composed_entries() -> list[dict[str, Any]]:
    """Every type of block in every place, and every kind of entry."""
    blocks = [
        {"type": "thinking", "text": "hm", "signature": "c2ln", "provider": "anthropic"},
        {"type": "thinking", "text": "", "signature": "c2ln", "provider": "anthropic", "redacted": True},
        {"type": "thinking", "text": "hm", "signature": "c2ln", "provider": "openai", "id": "rs_1"},
        {"type": "text", "text": "half an emoji: \ud83d", "unknownKey": 1},
        {"type": "text", "text": ""},
        {"type": "json", "value": [1]},
        {"type": "text", "text": "cached", "cache_control": {"type": "ephemeral"}},
        {"type": "thinking", "text": "hm", "signature": "c2ln", "provider": "google"},
        {"type": "image", "mimeType": "image/png", "data": "AAAA"},
        {"type": "image", "mimeType": "image/png", "data": "not base64"},
        {"type": "image", "mimeType": "image/bmp", "data": "AAAA"},
        {"type": "image", "uri": "https://example.com/a.png"},
        {"type": "file", "mimeType": "application/pdf", "data": "AAAA", "name": "a.pdf"},
        {"type": "file", "mimeType": "application/pdf", "uri": "https://example.com/a.pdf"},
        {"type": "file", "uri": "file:///a.txt"},
    ]
    roles = ["system", "user", "developer", "assistant"]
    return [
        {"kind": "anchor", "anchorType": "handoff", "content": blocks},
        *({"kind": "message", "role": role, "content": blocks} for role in roles),
        *({"kind": "toolCall", "callId": call, "name": "ls", "input": {"n": 1}} for call in "abcde"),
        {"kind": "toolCall", "callId": "un answered", "name": "mcp.ls", "input": "free text"},
        {"kind": "toolResult", "callId": "a", "content": blocks},
        {"kind": "toolResult", "callId": "b", "content": "", "isError": True},
        {"kind": "toolResult", "callId": "c", "content": ""},
        {"kind": "toolResult", "callId": "d", "content": {"n": 1}},
        {"kind": "approval", "callId": "e", "decision": "deny"},
        {"kind": "toolResult", "callId": "stray", "content": "x"},
        {"kind": "event", "name": "tick"},
        {"kind": "message", "role": "assistant", "content": "done", "providerOptions": {"openai": {"id": "msg_1"}}},
        {"kind": "anchor", "anchorType": "topic", "content": blocks},
        {"kind": "message", "role": "user", "content": "context", "synthetic": True},
    ]


def load_sessions(sidecar: Sidecar) -> list[str]:
    sidecar.call("initialize", clientInfo={"name": "check_shapes"})
    sidecar.call("session/create", sessionId=COMPOSED)
    sidecar.call("session/append", sessionId=COMPOSED, entries=composed_entries())
    cases = sorted((ROOT / "tests/fixtures/recorded").glob("*/*/expected.json"))
    if not cases:
        sys.exit("there are no recorded sessions")
    reports = [sidecar.call("session/import", path=str(case.parent)) for case in cases]
    return [COMPOSED, *sorted({session["sessionId"] for report in reports for session in report["sessions"]})]


def damaged_copies(page: Page) -> Iterator[tuple[str, Page]]:
    """The page with one fault each, deep inside a message, where a lazy or lenient check would miss it."""
    for fault in ("an unknown key", "a wrong type", "a missing key"):
        damaged = copy.deepcopy(page)
        message = next(message for message in damaged["messages"] if message["role"] in ("user", "ROLE_USER"))
        part = (message.get("content") or message["parts"])[0]
        if fault == "an unknown key":
            part["bogus"] = 1
        elif fault == "a wrong type":
            part["text"] = 7
        else:
            del message["role"]
        yield fault, damaged


def check_format(sidecar: Sidecar, sessions: list[str], name: str) -> None:
    check, count = CHECKS[name], 0
    for session in sessions:
        for start in (None, 0):
            for page in sidecar.pages(sessionId=session, format=name, windowStart=start):
                try:
                    check(page)
                except ValueError as error:
                    sys.exit(f"{name}, session {session}: {error}")
                count += len(page["messages"])

    for fault, page in damaged_copies(next(sidecar.pages(sessionId=COMPOSED, format=name))):
        try:
            check(page)
        except ValueError:
            continue
        sys.exit(f"{name}: the check did not notice {fault}")
    print(f"{name}: {count} messages of {len(sessions)} sessions fit, and the damaged ones do not")


def main(formats: list[str]) -> None:
    if not formats or not set(formats) <= CHECKS.keys():
        sys.exit(f"usage: check_shapes.py FORMAT...\nformats: {', '.join(CHECKS)}")
    with tempfile.TemporaryDirectory() as home:
        command = [ROOT / "target/debug/threadkeep", "serve", "--db", Path(home, "sessions.db")]
        env = {"HOME": home, "THREADKEEP_LOG": "off"}
        with subprocess.Popen(command, env=env, cwd=home, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            sidecar = Sidecar(process)
            sessions = load_sessions(sidecar)
            for name in formats:
                check_format(sidecar, sessions, name)


if __name__ == "__main__":
    main(sys.argv[1:])
