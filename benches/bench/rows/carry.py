"""Carrying a session to another agent, and paging a window for a model API."""

import base64
import json
import os
import random
import struct
import subprocess
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import time

from ..data import Json
from ..report import Result, grows, memory
from ..sidecar import Sidecar
from ..timing import expect, interleave, timed
from ..workspace import Workspace

CONFIG = {"provider": "anthropic", "model": "claude-opus-5-6", "approval": "interactive"}
WINDOW = {"sessionId": "s", "format": "openai-chat"}


def _turns(workspace: Workspace, count: int, output_bytes: int) -> Iterator[Json]:
    """Each turn is a prompt, a call, its output and an answer."""
    text = workspace.corpus.decode(errors="ignore")
    for turn in range(count):
        start = turn * output_bytes % (len(text) - output_bytes)
        yield {"kind": "message", "role": "user", "content": f"Question {turn}"}
        yield {"kind": "toolCall", "callId": f"c{turn}", "name": "read", "input": {"path": f"{turn}.txt"}}
        yield {"kind": "toolResult", "callId": f"c{turn}", "content": text[start : start + output_bytes]}
        yield {"kind": "message", "role": "assistant", "content": f"Answer {turn}"}


def _screenshots(count: int) -> Iterator[Json]:
    """Each is a PNG of 2 MB in base64."""

    def chunk(kind: bytes, content: bytes) -> bytes:
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    for seed in range(count):
        noise = random.Random(seed)
        rows = b"".join(b"\0" + noise.randbytes(3000) for _ in range(500))
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1000, 500, 8, 2, 0, 0, 0))
        png = b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows, 0)) + chunk(b"IEND", b"")
        image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(png).decode()}
        yield {"kind": "message", "role": "user", "content": [image]}
        yield {"kind": "message", "role": "assistant", "content": f"Answer {seed}"}


def _home_with(workspace: Workspace, entries: Iterator[Json], batch: int = 1000) -> Path:
    """A home whose store has the session `s`, with the index caught up."""
    home, unsent = workspace.new_folder(), list(entries)
    with Sidecar(workspace.binary, home) as sidecar:
        sidecar.call("session/create", sessionId="s", cwd=str(home), config=CONFIG)
        for start in range(0, len(unsent), batch):
            sidecar.call("session/append", sessionId="s", entries=unsent[start : start + batch])
        sidecar.call("session/search", query="Answer")
    return home


def start_of_agent(workspace: Workspace) -> Iterator[Result]:
    home = _home_with(workspace, _turns(workspace, workspace.scaled(1000, 2), 10_000), batch=400)
    # The stand-in for the agent says when it was started.
    (home / "bin").mkdir()
    (home / "bin/codex").write_text("#!/bin/sh\n/bin/date +%s.%N\n")
    (home / "bin/codex").chmod(0o755)
    written = b""

    def resume(*flags: str) -> float:
        nonlocal written
        command: list[str | Path] = [workspace.binary, "--db", home / "sessions.db", "resume", "s", "--in", "codex"]
        environment, start = {"HOME": str(home), "PATH": str(home / "bin")}, time()
        ran = subprocess.run([*command, *flags], env=environment, capture_output=True, check=True)
        (path,) = home.glob(".codex/sessions/**/*.jsonl")
        written = path.read_bytes()
        path.unlink()
        expect("the last answer", f"Answer {workspace.scaled(1000, 2) - 1}".encode() in written, True)
        return float(ran.stdout) - start

    def copy() -> None:
        with (workspace.new_folder() / "copy").open("wb") as file:
            file.write((home / "written").read_bytes())
            file.flush()
            os.fsync(file)

    resume("--max-tokens=0")
    (home / "written").write_bytes(written)
    times = interleave(9, {"whole": lambda: resume("--max-tokens=0"), "fitted": resume, "copy": lambda: timed(copy)[0]})
    yield grows("From `resume` to the agent's start, a 10 MB window", times["whole"], "copy and sync", times["copy"], 3)
    yield grows("The same, fitted to Codex's context", times["fitted"], "copy and sync", times["copy"])


def paging(workspace: Workspace) -> Iterator[Result]:
    def all_pages(sidecar: Sidecar, turns: int) -> float:
        cursor, messages, seconds = None, 0, 0.0
        while cursor is not None or not messages:
            spent, reply = timed(partial(sidecar.call_unparsed, "session/window", cursor=cursor, **WINDOW))
            page = json.loads(reply)["result"]
            cursor, messages, seconds = page["nextCursor"], messages + len(page["messages"]), seconds + spent
        expect("messages", messages, 4 * turns)
        return seconds

    few = workspace.scaled(2500, 2)
    small, large = (_home_with(workspace, _turns(workspace, turns, 3000)) for turns in (few, 10 * few))
    with Sidecar(workspace.binary, small) as one, Sidecar(workspace.binary, large) as other:
        times = interleave(3, {"small": lambda: all_pages(one, few), "large": lambda: all_pages(other, 10 * few)})
    yield grows("Page an API window of 100,000 entries", times["large"], "itself at 10,000", times["small"], 12.5)


def conversion_memory(workspace: Workspace) -> Iterator[Result]:
    sessions = {
        "100,000 entries": _home_with(workspace, _turns(workspace, workspace.scaled(25_000, 2), 6000)),
        "200 MB of images": _home_with(workspace, _screenshots(workspace.scaled(100, 2)), batch=10),
    }
    for name, home in sessions.items():
        peaks = []
        # opencode takes one document, and so no session of any size.
        whole = [(agent, 0) for agent in ("claude-code", "codex", "pi", "gemini-cli")]
        for agent, limit in [*whole, ("opencode", None)]:
            with Sidecar(workspace.binary, home) as sidecar:
                out = workspace.new_folder()
                result = sidecar.call("session/export", sessionId="s", format=agent, path=str(out), maxTokens=limit)
                peaks.append(sidecar.peak_rss())
            Path(result["files"][0]).unlink()
        yield memory(f"Convert {name}, the highest peak resident of five agents", max(peaks), under_mib=128)
