"""goose's database, in which a command's output is there twice."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from ..data import MAIN_CWD, Json
from .conversation import Turn, uuid_of

SESSION = "20250101_1"
START = 1_735_689_600
SCHEMA = """
CREATE TABLE sessions (id TEXT PRIMARY KEY, working_dir TEXT, created_at TEXT, updated_at TEXT);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY, message_id, session_id, role, content_json, created_timestamp, metadata_json
);
CREATE INDEX by_time ON messages (session_id, created_timestamp, id);
"""
SHOWN = {"userVisible": True, "agentVisible": True}
OF_REPLY = {
    **SHOWN,
    "inference": {"provider": "anthropic", "requestedModel": "claude-sonnet-4-5"},
    "usage": {"inputTokens": 40_000, "outputTokens": 500, "cacheReadTokens": 39_000, "cost": 0.02},
}


def write(home: Path, turns: Iterable[Turn]) -> None:
    path = home / ".local/share/goose/sessions/sessions.db"
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        database.execute("INSERT INTO sessions VALUES (?, ?, ?, ?)", (SESSION, MAIN_CWD, *["2025-01-01 00:00:00"] * 2))
        for number, (role, block) in enumerate(_messages(turns)):
            content = json.dumps([block], ensure_ascii=False, separators=(",", ":"))
            metadata = json.dumps(OF_REPLY if role == "assistant" else SHOWN, separators=(",", ":"))
            row = (f"msg_{uuid_of(number)}", SESSION, role, content, START + number, metadata)
            database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)


def _messages(turns: Iterable[Turn]) -> Iterator[tuple[str, Json]]:
    for turn in turns:
        yield "user", {"type": "text", "text": turn.prompt}
        for call in turn.calls:
            request = {"status": "success", "value": {"name": "shell", "arguments": {"command": call.command}}}
            yield "assistant", {"type": "toolRequest", "id": call.id, "toolCall": request}
            output = {"content": [{"type": "text", "text": call.output}], "structuredContent": {"stdout": call.output}}
            yield "user", {"type": "toolResponse", "id": call.id, "toolResult": {"status": "success", "value": output}}
        yield "assistant", {"type": "text", "text": turn.reply}
