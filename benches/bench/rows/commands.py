"""The command line against agentsview: the processor time of a first index, and a search."""

import json
import resource
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ..agentsview import NAME, Agentsview
from ..data import RARE_WORD, Json
from ..report import Result, faster
from ..sidecar import write_settings
from ..timing import contender, expect, interleave
from ..workspace import Workspace
from .search import COMMON_WORD, HITS


def against_agentsview(workspace: Workspace) -> Iterator[Result]:
    dataset = workspace.sessions(1_000)
    homes: list[Path] = []
    peers: list[Agentsview] = []

    def our_index() -> None:
        homes.append(workspace.new_folder())
        write_settings(homes[-1])
        run_command(workspace, homes[-1], "import", str(dataset.projects))
        # The first search fills the index.
        expect("our hits", len(_search(workspace, homes[-1], RARE_WORD)), HITS)

    def peers_index() -> None:
        peers.append(Agentsview(workspace.new_folder(), dataset))
        peers[-1].index()

    times = interleave(3, {"ours": lambda: _cpu_seconds(our_index), NAME: lambda: _cpu_seconds(peers_index)})
    work = f"First index of {dataset.sessions:,} files, processor time"
    yield faster(work, times["ours"], NAME, times[NAME], at_least=10)

    with peers[-1].serving() as url:
        for kind, word in ("common", COMMON_WORD), ("rare", RARE_WORD):
            contenders = {
                "ours": contender(partial(_search, workspace, homes[-1], word), _check),
                NAME: contender(partial(peers[-1].search, url, word, HITS), _check),
            }
            times = interleave(10, contenders, burst=2)
            yield faster(f"Search them by command, a {kind} word", times["ours"], NAME, times[NAME], at_least=20)


def _check(hits: list[Json]) -> None:
    expect("hits", len(hits), HITS)


def _search(workspace: Workspace, home: Path, word: str) -> list[Json]:
    hits: list[Json] = json.loads(run_command(workspace, home, "search", word, "--json", "--limit", str(HITS)))["hits"]
    return hits


def run_command(workspace: Workspace, home: Path, *arguments: str) -> bytes:
    return subprocess.run(
        [workspace.binary, *arguments], env={"HOME": str(home)}, check=True, capture_output=True
    ).stdout


def _cpu_seconds(work: Callable[[], None]) -> float:
    """Of the processes that `work` starts."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
