"""What a call costs before Threadkeep does any of its work. A target that is below its floor cannot be met."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from ..corpus import Slices
from ..peers import OPENAI, OpenAiSession
from ..report import Result, faster, quick
from ..sidecar import write_settings
from ..timing import interleave, timed
from ..workspace import Workspace
from .commands import run_command
from .writes import TEXT_BYTES


def floors(workspace: Workspace) -> Iterator[Result]:
    yield _append(workspace)
    yield from _commands(workspace)


def _append(workspace: Workspace) -> Result:
    """Any sidecar on SQLite needs a trip through the pipes, and a commit of at least one row."""
    slices = Slices(workspace.corpus)
    with (
        workspace.sidecar() as sidecar,
        closing(OpenAiSession(workspace.new_folder())) as session,
        closing(sqlite3.connect(workspace.new_folder() / "rows.db", isolation_level=None)) as database,
    ):
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE rows (text)")

        def commit() -> float:
            text = slices.take(TEXT_BYTES)
            return timed(lambda: database.execute("INSERT INTO rows VALUES (?)", [text]))[0]

        contenders = {
            "call": lambda: timed(lambda: sidecar.call("session/active"))[0],
            "commit": commit,
            OPENAI: lambda: session.add([[{"role": "user", "content": slices.take(TEXT_BYTES)}]]),
        }
        times = interleave(1_000, contenders)
    work = "An empty call, and a commit of one 1 KB row"
    return faster(work, times["call"] + times["commit"], f"{OPENAI}, an append", times[OPENAI])


def _commands(workspace: Workspace) -> Iterator[Result]:
    home = workspace.new_folder()
    write_settings(home)

    def run(*arguments: str) -> float:
        return timed(lambda: run_command(workspace, home, *arguments))[0]

    times = interleave(30, {"version": lambda: run("--version"), "search": lambda: run("search", "word", "--json")})
    yield quick("`threadkeep --version`", times["version"])
    yield quick("Search by command in an empty store", times["search"])
