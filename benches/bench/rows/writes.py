"""Durable appends of 1 KB of text."""

from collections.abc import Iterator
from contextlib import closing

from ..corpus import Slices
from ..peers import OPENAI, OpenAiSession
from ..report import Result, faster
from ..sidecar import Sidecar, prompt
from ..timing import Contender, expect, interleave, timed
from ..workspace import Workspace

TEXT_BYTES = 1_000


def one_append(sidecar: Sidecar, slices: Slices) -> Contender:
    def run() -> float:
        params = prompt(sidecar.main_id, slices.take(TEXT_BYTES))
        return timed(lambda: sidecar.call("session/append", **params))[0]

    return run


def append(workspace: Workspace) -> Iterator[Result]:
    with workspace.sidecar() as sidecar:
        ours, peer = _race(workspace, sidecar, one_append(sidecar, Slices(workspace.corpus)), rounds=1_000, appends=1)
    yield faster("One durable 1 KB append, round trip", ours, OPENAI, peer, at_least=1)


def pipeline(workspace: Workspace) -> Iterator[Result]:
    appends, slices = 1_000, Slices(workspace.corpus)
    with workspace.sidecar() as sidecar:

        def pipelined() -> float:
            calls = [prompt(sidecar.main_id, slices.take(TEXT_BYTES)) for _ in range(appends)]
            return timed(lambda: sidecar.pipeline("session/append", calls))[0]

        ours, peer = _race(workspace, sidecar, pipelined, rounds=5, appends=appends)
    yield faster(f"{appends:,} pipelined appends", ours, f"{OPENAI}, a call each", peer, at_least=15)


def _race(workspace: Workspace, sidecar: Sidecar, ours: Contender, rounds: int, appends: int) -> tuple[float, float]:
    """Gives the peer the same texts, and checks that both stored them all."""
    sidecar.create_main()
    slices = Slices(workspace.corpus)
    with closing(OpenAiSession(workspace.new_folder())) as session:

        def peer() -> float:
            return session.add([[{"role": "user", "content": slices.take(TEXT_BYTES)}] for _ in range(appends)])

        times = interleave(rounds, {"ours": ours, OPENAI: peer})
        expect(f"{OPENAI}'s items", session.count(), rounds * appends)
    expect("our entries", sidecar.entry_count(sidecar.main_id), rounds * appends)
    return times["ours"], times[OPENAI]
