"""Seeded Claude Code transcripts, with lines that are log-normal from about 300 B to 50 KB and 2.5 KB on average."""

import json
import os
import random
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from .corpus import Slices
from .timing import expect

Json = dict[str, Any]

WINDOW = 200
SHORT_SESSION = 20
PROJECTS = 20
RARE_HITS = 25
RARE_WORD = "quillowort"
FIRST_WORD = "summarhaven"  # Only a compaction's summary has it.
LAST_WORD = "finisterrace"  # Only the main session's last entry has it.
MAIN_ID = "00000000-0000-4000-8000-000000000000"
MAIN_CWD = "/home/dev/project0"

_EPOCH = 1_735_689_600
_ENVELOPE_BYTES = 430
_WINDOW_TEXT_BYTES = 1 << 20
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@dataclass(frozen=True)
class Dataset:
    """A Claude Code config folder. Every one has the main session."""

    folder: Path
    sessions: int
    entries: int
    size: int
    newest: list[str]
    """The ids of the newest 50 sessions, newest first."""
    rare: list[str]
    """The ids of the sessions that have the rare word, newest first."""

    @property
    def projects(self) -> Path:
        return self.folder / "projects"

    def main_records(self) -> Iterator[Json]:
        with _path(self.folder, MAIN_CWD, MAIN_ID).open(encoding="utf-8") as lines:
            yield from map(json.loads, lines)


def check_window(entries: list[Any]) -> None:
    """Checks the main session's window, in any contender's shape."""
    expect("entries in the window", len(entries), WINDOW)
    expect("the window starts with the summary", FIRST_WORD in str(entries[0]), True)
    expect("the window ends with the last reply", LAST_WORD in str(entries[-1]), True)


def write(folder: Path, corpus: bytes, *, sessions: int = 1, history: int = 0, size: int = 0) -> Json:
    """Writes short sessions, and the main one with `history` entries or `size` bytes. Returns the Dataset's facts."""
    chance, slices = random.Random(1), Slices(corpus, _WINDOW_TEXT_BYTES)
    ids, entries, written = [], 0, 0
    rare = set(chance.sample(range(sessions - 1), min(RARE_HITS, sessions - 1)))
    for number in range(sessions):
        is_main = number == sessions - 1
        session_id = MAIN_ID if is_main else _uuid(chance)
        cwd = MAIN_CWD if is_main else f"/home/dev/project{number % PROJECTS}"
        path = _path(folder, cwd, session_id)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8") as out:
            session = _Session(out, session_id, cwd, _EPOCH + number * 600, chance, slices)
            if is_main:
                session.turns(max(history - WINDOW, 0))
                while out.tell() < size:
                    session.turns(SHORT_SESSION)
                # Every dataset ends in the same window, so that times for different sizes can be compared.
                session.chance, session.slices = random.Random(2), Slices(corpus)
                session.compact_and_finish()
            else:
                session.turns(SHORT_SESSION, RARE_WORD if number in rare else "")
        os.utime(path, (session.clock, session.clock))
        ids.append(session_id)
        entries += session.entries
        written += path.stat().st_size
    rare_ids = [ids[number] for number in sorted(rare, reverse=True)]
    return {"sessions": sessions, "entries": entries, "size": written, "newest": ids[::-1][:50], "rare": rare_ids}


def _path(folder: Path, cwd: str, session_id: str) -> Path:
    return folder / "projects" / cwd.replace("/", "-") / f"{session_id}.jsonl"


def _uuid(chance: random.Random) -> str:
    return str(uuid.UUID(int=chance.getrandbits(128), version=4))


@dataclass
class _Session:
    out: TextIO
    session_id: str
    cwd: str
    clock: int
    chance: random.Random
    slices: Slices
    parent: str | None = None
    entries: int = 0

    def turns(self, entries: int, planted: str = "") -> None:
        """Writes an even number of entries, as turns of a prompt, some tool calls and a reply."""
        while entries >= 2:
            calls = min(self.chance.randrange(6), entries // 2 - 1)
            self._user(f"{planted} {self._text()}".lstrip())
            for _ in range(calls):
                self._tool_call()
            self._reply(self._text())
            entries -= 2 + 2 * calls
            planted = ""

    def compact_and_finish(self) -> None:
        before, self.parent = self.parent, None
        self._line(
            type="system",
            subtype="compact_boundary",
            content="Conversation compacted",
            logicalParentUuid=before,
            compactMetadata={"trigger": "auto", "preTokens": 160_000},
        )
        self._user(f"{FIRST_WORD} {self._text()}", isCompactSummary=True)
        self.turns(WINDOW - 2)
        self._reply(f"{LAST_WORD} {self._text()}")

    def _text(self) -> str:
        line_bytes = min(self.chance.lognormvariate(7.2, 1.08), 47_000)
        return self.slices.take(max(int(line_bytes) - _ENVELOPE_BYTES, 16))

    def _tool_call(self) -> None:
        call_id, text = f"toolu_{self.chance.getrandbits(96):024x}", self._text()
        path = f"{self.cwd}/src/module{self.chance.randrange(200)}.py"
        name, arguments = ("Bash", {"command": text})
        if len(text) > 400:
            name, arguments = ("Write", {"file_path": path, "content": text})
        self._assistant({"type": "tool_use", "id": call_id, "name": name, "input": arguments}, "tool_use")
        self._user([{"type": "tool_result", "tool_use_id": call_id, "content": self._text()}])

    def _reply(self, text: str) -> None:
        self._assistant({"type": "text", "text": text}, "end_turn")

    def _user(self, content: str | list[Json], **flags: bool) -> None:
        self.entries += 1
        self._line(type="user", message={"role": "user", "content": content}, **flags)

    def _assistant(self, block: Json, stop_reason: str) -> None:
        self.entries += 1
        message = {
            "id": f"msg_{self.chance.getrandbits(96):024x}",
            "role": "assistant",
            "model": "claude-sonnet-4-5",
            "content": [block],
            "stop_reason": stop_reason,
            "usage": {"input_tokens": self.chance.randrange(90_000), "output_tokens": self.chance.randrange(2_000)},
        }
        self._line(type="assistant", message=message)

    def _line(self, **fields: object) -> None:
        self.clock += 1
        own = _uuid(self.chance)
        record = {
            "parentUuid": self.parent,
            "isSidechain": False,
            **fields,
            "uuid": own,
            "timestamp": time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(self.clock)),
            "cwd": self.cwd,
            "sessionId": self.session_id,
            "version": "2.1.358",
        }
        self.out.write(_encode(record) + "\n")
        self.parent = own
