"""Importing transcripts, importing them again, and the room that they take."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from statistics import median
from time import perf_counter

from ..data import Dataset
from ..peers import OPENAI, OpenAiSession
from ..report import Result, faster, grows, memory, no_larger
from ..sidecar import Sidecar
from ..timing import contender, expect, interleave
from ..workspace import Workspace


@dataclass
class _Import:
    """A contender that imports into a new database. It returns the durable time, and notes the other figures."""

    workspace: Workspace
    dataset: Dataset
    searchable: list[float] = field(default_factory=list)
    peak_rss: int = 0

    def __call__(self) -> float:
        home = self.workspace.new_folder()
        with Sidecar(self.workspace.binary, home) as sidecar:
            start = perf_counter()
            report = sidecar.import_dataset(self.dataset)
            durable = perf_counter() - start
            sidecar.await_index()
            self.searchable.append(perf_counter() - start)
            self.peak_rss = max(self.peak_rss, sidecar.peak_rss())
            sidecar.check_import(report, self.dataset)
        shutil.rmtree(home)
        return durable


def against_peer(workspace: Workspace) -> Iterator[Result]:
    dataset = workspace.transcript(100)
    ours = _Import(workspace, dataset)

    def peer() -> float:
        with closing(OpenAiSession(workspace.new_folder())) as session:
            seconds = session.add_all(dataset.main_records())
            # The compaction's boundary is a line, but not an entry.
            expect(f"{OPENAI}'s items", session.count(), dataset.entries + 1)
        return seconds

    times = interleave(3, {"ours": ours, OPENAI: peer})
    work = f"Import {_megabytes(dataset)}"
    yield faster(f"{work}, durable", times["ours"], OPENAI, times[OPENAI], at_least=2)
    yield faster(f"{work}, searchable", median(ours.searchable), f"{OPENAI}, stored only", times[OPENAI], at_least=1)
    yield memory(f"{work}, peak resident", ours.peak_rss)


def large(workspace: Workspace) -> Iterator[Result]:
    tenth, whole = _Import(workspace, workspace.transcript(100)), _Import(workspace, workspace.transcript(1_000))
    # The machine's speed drifts, so each large import is timed between two pairs of small ones.
    small, large = [tenth(), tenth()], []
    for _ in range(3):
        large.append(whole())
        small += [tenth(), tenth()]
    work, base = f"Import {_megabytes(whole.dataset)}", f"ours for {_megabytes(tenth.dataset)}"
    yield grows(f"{work}, durable", median(large), base, median(small), at_most=11)
    yield grows(f"{work}, searchable", median(whole.searchable), base, median(tenth.searchable))
    yield memory(f"{work}, peak resident", whole.peak_rss, under_mib=128)


def unchanged(workspace: Workspace) -> Iterator[Result]:
    """The first import was timed when this binary prepared its store. Each later one is by a new sidecar."""
    dataset = workspace.sessions()
    store = workspace.store(dataset)

    def again() -> float:
        with workspace.sidecar(store) as sidecar:
            return contender(
                lambda: sidecar.import_dataset(dataset),
                lambda report: sidecar.check_import(report, dataset, "unchanged"),
            )()

    work = f"Import an unchanged folder of {dataset.sessions:,} files"
    yield faster(work, interleave(3, {"ours": again})["ours"], "our first import", store.import_seconds, at_least=20)


def size(workspace: Workspace) -> Iterator[Result]:
    for dataset in workspace.history(), workspace.sessions():
        shape = "one session" if dataset.sessions == 1 else f"{dataset.sessions:,} sessions"
        work = f"Database size, {dataset.entries:,} entries in {shape}"
        yield no_larger(work, workspace.store(dataset).size, dataset.size)


def _megabytes(dataset: Dataset) -> str:
    return f"{dataset.size / 1e6:,.0f} MB"
