"""Pushing to PostgreSQL: the first time, and one turn among many sessions."""

import struct
from collections.abc import Iterator

from .. import postgres
from ..corpus import Slices
from ..report import Result, grows
from ..sidecar import Sidecar, prompt
from ..timing import Contender, expect, interleave, timed
from ..workspace import Workspace

_COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)


def first_push(workspace: Workspace) -> Iterator[Result]:
    """COPY gets the transcript's lines once. A push sends the transcript, and the entries that were read from it."""
    dataset = workspace.transcript(100)
    store, rows = workspace.store(dataset), workspace.new_folder() / "rows"
    lines = [line for path in dataset.projects.rglob("*.jsonl") for line in path.read_bytes().splitlines()]
    rows.write_bytes(_COPY_HEADER + b"".join(struct.pack("!hi", 1, len(line)) + line for line in lines) + b"\xff\xff")

    with postgres.server() as server:

        def ours() -> float:
            with workspace.sidecar(store) as sidecar:
                url = server.new_database()
                seconds, _ = timed(lambda: sidecar.call("remote/push", remote=url))
            pushed = server.sql(url, "SELECT count(entry) FROM threadkeep.records")
            expect("pushed entries", int(pushed), dataset.entries)
            return seconds

        def copy(storage: str) -> float:
            url = server.new_database()
            server.sql(url, f"CREATE TABLE lines (line bytea); ALTER TABLE lines ALTER line SET STORAGE {storage}")
            with rows.open("rb") as file:
                seconds, _ = timed(lambda: server.sql(url, "COPY lines FROM STDIN (FORMAT binary)", file))
            expect("copied lines", int(server.sql(url, "SELECT count(*) FROM lines")), len(lines))
            return seconds

        times = interleave(3, {"ours": ours, "default": lambda: copy("EXTENDED"), "raw": lambda: copy("EXTERNAL")})
    work = f"First push of {dataset.size / 1e6:,.0f} MB"
    yield grows(work, times["ours"], "binary COPY", times["default"], at_most=3)
    yield grows(work, times["ours"], "binary COPY with compression off", times["raw"])


def one_turn(workspace: Workspace) -> Iterator[Result]:
    few, many = workspace.sessions(100), workspace.sessions()
    stores = workspace.store(few), workspace.store(many)
    with postgres.server() as server, workspace.sidecar(stores[0]) as small, workspace.sidecar(stores[1]) as large:
        turns = [_turn(sidecar, server.new_database(), Slices(workspace.corpus)) for sidecar in (small, large)]
        times = interleave(60, {"small": turns[0], "large": turns[1]})
    work = f"Sync one turn among {many.sessions:,} sessions"
    yield grows(work, times["large"], f"ours among {few.sessions:,}", times["small"], at_most=2)


def _turn(sidecar: Sidecar, url: str, slices: Slices) -> Contender:
    sidecar.call("remote/sync", remote=url)

    def run() -> float:
        sidecar.call("session/append", **prompt(sidecar.main_id, slices.take(1_000)))
        seconds, report = timed(lambda: sidecar.call("remote/sync", remote=url))
        expect("pushed", report["pushed"], [{"sessionId": sidecar.main_id, "status": "extended"}])
        return seconds

    return run
