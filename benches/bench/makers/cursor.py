"""Cursor's editor database."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from ..data import MAIN_CWD, MAIN_ID, Json
from .conversation import Turn, time_of, uuid_of


def write(home: Path, turns: Iterable[Turn]) -> None:
    path = home / ".config/Cursor/User/globalStorage/state.vscdb"
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)")
        rows = ((key, json.dumps(value, ensure_ascii=False, separators=(",", ":"))) for key, value in _rows(turns))
        database.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", rows)


def _rows(turns: Iterable[Turn]) -> Iterator[tuple[str, Json]]:
    headers: list[Json] = []
    for number, bubble in enumerate(_bubbles(turns)):
        header = {"bubbleId": uuid_of(number), "type": bubble["type"]}
        headers.append(header)
        yield f"bubbleId:{MAIN_ID}:{uuid_of(number)}", {"_v": 3, **header, "createdAt": time_of(number), **bubble}
    workspace = {"uri": {"path": MAIN_CWD}}
    yield f"composerData:{MAIN_ID}", {"workspaceIdentifier": workspace, "fullConversationHeadersOnly": headers}


def _bubbles(turns: Iterable[Turn]) -> Iterator[Json]:
    for turn in turns:
        yield {"type": 1, "text": turn.prompt, "modelInfo": {"modelName": "claude-4.5-sonnet"}}
        for call in turn.calls:
            texts = {"rawArgs": json.dumps({"command": call.command}), "result": json.dumps({"output": call.output})}
            tool = {"name": "run_terminal_cmd", "toolCallId": call.id, "status": "completed", **texts}
            yield {"type": 2, "toolFormerData": tool}
        yield {"type": 2, "text": turn.reply, "tokenCount": {"inputTokens": 40_000, "outputTokens": 500}}
