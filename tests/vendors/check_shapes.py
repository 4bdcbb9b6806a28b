"""Holds the real binary's windows against the vendors' SDK types and API rules. `run` installs the SDKs."""

import copy
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sdk_types import CHECKS, Page
from strict_rules import violations

ROOT = Path(__file__).resolve().parents[2]
THREADKEEP = Path(os.environ.get("THREADKEEP_BIN") or ROOT / "target/debug/threadkeep").resolve()
COMPOSED = "composed"
PROMPT = {"role": "user", "content": "Go on"}
# For each API: its path, a recent model, the key of the messages, and a next prompt.
APIS: dict[str, tuple[str, str, str, dict[str, Any]]] = {
    "anthropic-messages": ("/messages", "claude-opus-5-5", "messages", PROMPT),
    "openai-responses": ("/responses", "gpt-5.5", "input", PROMPT),
    "openai-chat": ("/chat/completions", "gpt-5.5", "messages", PROMPT),
    "gemini-contents": (
        "/{model}:generateContent",
        "gemini-3.1-pro-preview",
        "contents",
        {"role": "user", "parts": [{"text": "Go on"}]},
    ),
}

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="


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


@contextmanager
def started_sidecar() -> Iterator[Sidecar]:
    with tempfile.TemporaryDirectory() as home:
        command = [THREADKEEP, "serve", "--db", Path(home, "sessions.db")]
        env = {"HOME": home, "THREADKEEP_LOG": "off"}
        with subprocess.Popen(command, env=env, cwd=home, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            yield Sidecar(process)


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
        {"type": "image", "mimeType": "image/png", "data": PNG},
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


def load_sessions(sidecar: Sidecar) -> dict[str, str]:
    """Where each session came from, by its id."""
    sidecar.call("initialize", clientInfo={"name": "check_shapes"})
    sidecar.call("session/create", sessionId=COMPOSED)
    sidecar.call("session/append", sessionId=COMPOSED, entries=composed_entries())
    fixtures = ROOT / "tests/fixtures"
    recorded = sorted(case.parent for case in fixtures.glob("recorded/*/*/expected.json"))
    awkward = sorted(fixtures.glob("carry/*.jsonl"))
    if not recorded or not awkward:
        sys.exit("the fixtures are missing")
    sessions = {COMPOSED: COMPOSED}
    for path in recorded + awkward:
        for session in sidecar.call("session/import", path=str(path))["sessions"]:
            sessions[session["sessionId"]] = str(path.relative_to(fixtures))
    return sessions


def refusals(name: str, pages: list[Page]) -> Iterator[str]:
    """A host may send a window as it is, to finish a turn, or with the next prompt."""
    if name not in APIS:
        return
    path, model, key, prompt = APIS[name]
    system = [block for page in pages for block in page.get("system") or []]
    window = [message for page in pages for message in page["messages"]]
    for messages in filter(None, (window, [*window, prompt])):
        yield from violations(path.format(model=model), {"model": model, "system": system, key: messages})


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


def check_format(sidecar: Sidecar, sessions: dict[str, str], name: str) -> bool:
    check, count, faults = CHECKS[name], 0, []
    for session, origin in sessions.items():
        for start in (None, 0):
            pages = list(sidecar.pages(sessionId=session, format=name, windowStart=start))
            for page in pages:
                try:
                    check(page)
                except ValueError as error:
                    faults.append(f"{origin}: {error}")
                count += len(page["messages"])
            faults += [f"{origin}: {refusal}" for refusal in refusals(name, pages)]

    for fault, page in damaged_copies(next(sidecar.pages(sessionId=COMPOSED, format=name))):
        try:
            check(page)
        except ValueError:
            continue
        faults.append(f"the check did not notice {fault}")
    for fault in dict.fromkeys(faults):
        print(f"FAIL {name}: {fault}")
    if not faults:
        print(f"{name}: {count} messages of {len(sessions)} sessions fit, and the damaged ones do not")
    return not faults


def main(formats: list[str]) -> None:
    if not formats or not set(formats) <= CHECKS.keys():
        sys.exit(f"usage: check_shapes.py FORMAT...\nformats: {', '.join(CHECKS)}")
    with started_sidecar() as sidecar:
        sessions = load_sessions(sidecar)
        passed = [check_format(sidecar, sessions, name) for name in formats]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main(sys.argv[1:])
