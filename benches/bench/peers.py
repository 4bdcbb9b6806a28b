"""The peers, each called as its own users call it. An SDK is imported only by the rows that need it."""

import asyncio
import json
import os
import sqlite3
import subprocess
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing
from itertools import islice
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

from .data import MAIN_CWD, MAIN_ID, WINDOW, Dataset, Json, check_window
from .timing import Contender, contender, expect

T = TypeVar("T")

OPENAI = "openai-agents"
LANGGRAPH = "LangGraph"
CLAUDE = "claude-agent-sdk"
DATABASE = "peer.db"

_loop = asyncio.new_event_loop()


class OpenAiSession:
    """openai-agents' `SQLiteSession`. Times are taken inside a running event loop, so starting one is not counted."""

    def __init__(self, folder: Path) -> None:
        from agents import SQLiteSession

        self._database = folder / DATABASE
        self._session = SQLiteSession(MAIN_ID, self._database)
        # The session leaves `synchronous` at this SQLite's default, which a new connection shows.
        durability = self._value("PRAGMA journal_mode"), self._value("PRAGMA synchronous")
        expect(f"{OPENAI} runs in WAL with synchronous=FULL", durability, ("wal", 2))

    def add(self, batches: Iterable[list[Any]], session_id: str = MAIN_ID) -> float:
        """Commits each batch, and returns the seconds for all."""

        async def add_all() -> None:
            for batch in batches:
                await self._session.add_items(batch)

        self._session.session_id = session_id
        return _timed(add_all)[0]

    def add_all(self, items: Iterable[Json]) -> float:
        """Streams the items in batches so large that the syncs do not matter."""
        rest = iter(items)
        return self.add(iter(lambda: list(islice(rest, 3_000)), []))

    def window(self) -> float:
        seconds, items = _timed(lambda: self._session.get_items(limit=WINDOW))
        check_window(items)
        return seconds

    def count(self) -> int:
        return int(self._value("SELECT count(*) FROM agent_messages"))

    def close(self) -> None:
        self._session.close()

    def _value(self, query: str) -> Any:
        with closing(sqlite3.connect(self._database)) as connection:
            return connection.execute(query).fetchone()[0]


def _timed(work: Callable[[], Awaitable[T]]) -> tuple[float, T]:
    async def run() -> tuple[float, T]:
        start = perf_counter()
        answer = await work()
        return perf_counter() - start, answer

    return _loop.run_until_complete(run())


def _items(dataset: Dataset) -> Iterable[Json]:
    """The main session's messages without the transcript's envelope, which a peer would not have to load."""
    messages = (record["message"] for record in dataset.main_records() if "message" in record)
    return ({"role": message["role"], "content": message["content"]} for message in messages)


def _other_sessions(dataset: Dataset) -> Iterable[tuple[str, list[Json]]]:
    """A peer's other sessions hold one short prompt each. That spares setup time, and can only help the peer."""
    return ((f"other-{number}", [{"role": "user", "content": "Hello."}]) for number in range(dataset.sessions - 1))


def fill_openai(dataset: Dataset, folder: Path) -> Json:
    with closing(OpenAiSession(folder)) as session:
        for session_id, items in _other_sessions(dataset):
            session.add([items], session_id)
        session.add_all(_items(dataset))
    return {}


def fill_langgraph(dataset: Dataset, folder: Path) -> Json:
    """Stores LangGraph's best case: plain dicts, in a state that is already trimmed to the window."""
    from langgraph.checkpoint.base import empty_checkpoint
    from langgraph.checkpoint.sqlite import SqliteSaver

    with SqliteSaver.from_conn_string(str(folder / DATABASE)) as saver:
        for thread, messages in [*_other_sessions(dataset), (MAIN_ID, list(_items(dataset))[-WINDOW:])]:
            checkpoint = empty_checkpoint()
            checkpoint["channel_values"] = {"messages": messages}
            saver.put({"configurable": {"thread_id": thread, "checkpoint_ns": ""}}, checkpoint, {}, {})
    return {}


def claude_window(dataset: Dataset) -> Contender:
    from claude_agent_sdk import get_session_messages

    os.environ["CLAUDE_CONFIG_DIR"] = str(dataset.folder)
    return contender(lambda: get_session_messages(MAIN_ID, directory=MAIN_CWD), check_window)


def claude_list(dataset: Dataset) -> Contender:
    from claude_agent_sdk import list_sessions

    os.environ["CLAUDE_CONFIG_DIR"] = str(dataset.folder)
    return contender(
        lambda: list_sessions(limit=len(dataset.newest)),
        lambda sessions: expect(f"{CLAUDE}'s list", [session.session_id for session in sessions], dataset.newest),
    )


def ripgrep_count(dataset: Dataset, *words: str) -> int:
    """Reads every file, and counts the lines that have any of the words."""
    command = ["rg", "--no-config", "--no-ignore", "--no-filename", "--count", "--ignore-case", "--fixed-strings"]
    command += [f"--regexp={word}" for word in words]
    counts = subprocess.run([*command, str(dataset.projects)], stdout=subprocess.PIPE, check=True).stdout
    return sum(map(int, counts.split()))


# Each program loads `window` from the path in its first argument, and imports nothing but its own SDK.
_COLD_STARTS = {
    OPENAI: f"""
import asyncio
from agents import SQLiteSession
window = asyncio.run(SQLiteSession({MAIN_ID!r}, sys.argv[1] + "/{DATABASE}").get_items(limit={WINDOW}))
""",
    LANGGRAPH: f"""
import sqlite3
from langgraph.checkpoint.sqlite import SqliteSaver
saver = SqliteSaver(sqlite3.connect(sys.argv[1] + "/{DATABASE}"))
window = saver.get({{"configurable": {{"thread_id": {MAIN_ID!r}}}}})["channel_values"]["messages"]
""",
    CLAUDE: f"""
os.environ["CLAUDE_CONFIG_DIR"] = sys.argv[1]
from claude_agent_sdk import get_session_messages
window = get_session_messages({MAIN_ID!r}, directory={MAIN_CWD!r})
""",
}
_SIGN_OFF = """
print(flush=True)
import json
print(json.dumps(window, default=str), flush=True)
os._exit(0)
"""


def cold_start(python: str, peer: str, folder: Path) -> Contender:
    """Times a new interpreter until it has the window. Handing that over for the check is not counted."""

    def run() -> float:
        program = "import os, sys" + _COLD_STARTS[peer] + _SIGN_OFF
        start = perf_counter()
        with subprocess.Popen([python, "-c", program, folder], stdout=subprocess.PIPE) as process:
            assert process.stdout
            process.stdout.readline()
            seconds = perf_counter() - start
            check_window(json.loads(process.stdout.read() or "[]"))
        return seconds

    return run
