"""A database with opencode's own schema, which stays open as it does while opencode runs."""

import json
import sqlite3
from itertools import count, cycle
from pathlib import Path

from .corpus import Slices
from .data import MAIN_CWD

MESSAGE_BYTES = 2_500
SESSION_BYTES = 40 * MESSAGE_BYTES
ACTIVE_SESSIONS = 10

_SCHEMA = Path(__file__).parents[2] / "tests/fixtures/opencode/schema.sql"


class OpencodeDatabase:
    def __init__(self, home: Path, corpus: bytes, sessions: int) -> None:
        folder = home / ".local/share/opencode"
        folder.mkdir(parents=True)
        self._database = sqlite3.connect(folder / "opencode.db")
        self._database.executescript(f"PRAGMA journal_mode = WAL; {_SCHEMA.read_text()}")
        self._slices, self._clock = Slices(corpus), count(1)
        ids = [f"ses_{number}" for number in range(sessions)]
        self._active = cycle(ids[:ACTIVE_SESSIONS])
        for session in ids:
            self._database.execute(
                """INSERT INTO session (id, project_id, slug, directory, title, version, time_created, time_updated)
                   VALUES (?1, 'global', ?1, ?2, ?1, '1', 0, 0)""",
                [session, MAIN_CWD],
            )
            for _ in range(SESSION_BYTES // MESSAGE_BYTES):
                self._add_prompt(session)
        self._database.commit()

    def go_on(self) -> str:
        """Adds a message to one of the active sessions, and returns that session's id, which is also its title."""
        session = next(self._active)
        self._add_prompt(session)
        self._database.commit()
        return session

    def close(self) -> None:
        self._database.close()

    def _add_prompt(self, session: str) -> None:
        now = next(self._clock)
        message, model = f"msg_{now:09}", {"providerID": "anthropic", "modelID": "claude-sonnet-4-5"}
        info = json.dumps({"role": "user", "time": {"created": now}, "agent": "build", "model": model})
        part = json.dumps({"type": "text", "text": self._slices.take(MESSAGE_BYTES)})
        run = self._database.execute
        run("INSERT INTO message VALUES (?, ?, ?, ?, ?)", [message, session, now, now, info])
        run("INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)", [f"prt_{now:09}", message, session, now, now, part])
        run("UPDATE session SET time_updated = ? WHERE id = ?", [now, session])
