"""Syncing through an encrypted folder: the first time, and one turn among many sessions."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..corpus import Slices
from ..report import Result, grows, within_size
from ..sidecar import Sidecar, prompt
from ..timing import Contender, expect, interleave, timed
from ..workspace import Store, Workspace

_TURN_BYTES = 1_000


def first_sync(workspace: Workspace) -> Iterator[Result]:
    dataset = workspace.transcript(100)
    store = workspace.store(dataset)

    def ours() -> float:
        with _encrypting_sidecar(workspace, store) as (sidecar, folder):
            seconds, report = timed(lambda: sidecar.call("remote/sync", remote=str(folder)))
        expect("pushed", len(report["pushed"]), dataset.sessions)
        expect("the kinds of files", {path.suffix for path in folder.iterdir()}, {".age"})
        return seconds

    def copy() -> float:
        target = workspace.new_folder() / "copy.db"
        return timed(lambda: _copy_and_flush(store.home / "sessions.db", target))[0]

    times = interleave(5, {"ours": ours, "copy": copy})
    work = f"First sync of {dataset.size / 1e6:,.0f} MB to an encrypted folder"
    yield grows(work, times["ours"], "a copy and flush of the database", times["copy"], at_most=3)


def one_turn(workspace: Workspace) -> Iterator[Result]:
    few, many = workspace.sessions(100), workspace.sessions()
    written: list[int] = []
    with (
        _encrypting_sidecar(workspace, workspace.store(few)) as small,
        _encrypting_sidecar(workspace, workspace.store(many)) as large,
    ):
        slices = Slices(workspace.corpus)
        times = interleave(100, {"small": _turn(*small, slices, []), "large": _turn(*large, slices, written)})
    work = f"Sync one turn among {many.sessions:,} sessions through an encrypted folder"
    yield grows(work, times["large"], f"ours among {few.sessions:,}", times["small"], at_most=2)
    limit = 3 * _TURN_BYTES + 4_000
    yield within_size("What a turn of 1 KB writes there, on average", sum(written) / len(written), limit)
    yield within_size("The same for the turn that also merges the most files", max(written))


def _turn(sidecar: Sidecar, folder: Path, slices: Slices, written: list[int]) -> Contender:
    sidecar.call("remote/sync", remote=str(folder))

    def run() -> float:
        sidecar.call("session/append", **prompt(sidecar.main_id, slices.take(_TURN_BYTES)))
        before = set(folder.iterdir())
        seconds, report = timed(lambda: sidecar.call("remote/sync", remote=str(folder)))
        expect("pushed", report["pushed"], [{"sessionId": sidecar.main_id, "status": "extended"}])
        written.append(sum(path.stat().st_size for path in set(folder.iterdir()) - before))
        return seconds

    return run


@contextmanager
def _encrypting_sidecar(workspace: Workspace, store: Store) -> Iterator[tuple[Sidecar, Path]]:
    home = workspace.copy_of(store)
    subprocess.run([workspace.binary, "key"], env={"HOME": str(home)}, check=True, capture_output=True)
    with Sidecar(workspace.binary, home, store.ids) as sidecar:
        yield sidecar, workspace.new_folder()


def _copy_and_flush(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)
    with target.open("rb") as file:
        os.fsync(file)
