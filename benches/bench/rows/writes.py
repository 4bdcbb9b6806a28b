"""Durable appends of 1 KB of text, revisions of a streamed reply, and forks."""

from collections.abc import Iterator
from contextlib import closing

from ..corpus import Slices
from ..peers import OPENAI, OpenAiSession
from ..report import Result, faster, grows, within_size
from ..sidecar import Sidecar, prompt
from ..timing import Contender, expect, interleave, timed
from ..workspace import Workspace

TEXT_BYTES = 1_000


def one_append(sidecar: Sidecar, slices: Slices, size: int = TEXT_BYTES) -> Contender:
    def run() -> float:
        params = prompt(sidecar.main_id, slices.take(size))
        return timed(lambda: sidecar.call("session/append", **params))[0]

    return run


def append(workspace: Workspace) -> Iterator[Result]:
    with workspace.sidecar() as sidecar:
        ours, peer = _race(workspace, sidecar, one_append(sidecar, Slices(workspace.corpus)), rounds=1_000, appends=1)
    yield faster("One durable 1 KB append, round trip", ours, OPENAI, peer, at_least=1.25)


def pipeline(workspace: Workspace) -> Iterator[Result]:
    appends, slices = 1_000, Slices(workspace.corpus)
    with workspace.sidecar() as sidecar:

        def pipelined() -> float:
            calls = [prompt(sidecar.main_id, slices.take(TEXT_BYTES)) for _ in range(appends)]
            return timed(lambda: sidecar.pipeline("session/append", calls))[0]

        ours, peer = _race(workspace, sidecar, pipelined, rounds=5, appends=appends)
    yield faster(f"{appends:,} pipelined appends", ours, f"{OPENAI}, a call each", peer, at_least=15)


def revise(workspace: Workspace) -> Iterator[Result]:
    """A revision sends the whole reply so far, so it is held against an append of as many bytes."""
    slices = Slices(workspace.corpus)
    with workspace.sidecar() as sidecar:
        sidecar.create_main()
        for size in (TEXT_BYTES, 16 * TEXT_BYTES, 128 * TEXT_BYTES):
            times = interleave(
                300, {"revise": _revision(sidecar, slices, size), "append": one_append(sidecar, slices, size)}
            )
            yield grows(
                f"One revision of a {size // 1000} KB reply",
                times["revise"],
                "our append of as much",
                times["append"],
                1,
            )

        fresh, worn = _revision(sidecar, slices, TEXT_BYTES), _revision(sidecar, slices, TEXT_BYTES)
        for _ in range(5_000):
            worn()
        times = interleave(300, {"fresh": fresh, "worn": worn})
        yield grows("One revision after 5,000 others", times["worn"], "one of a new reply", times["fresh"], 1.25)


def forks(workspace: Workspace) -> Iterator[Result]:
    """Each fork is made of the one before, and gets a turn of its own."""
    count, entries, slices = workspace.scaled(300, at_least=4), 500, Slices(workspace.corpus)
    home = workspace.new_folder()
    with Sidecar(workspace.binary, home) as sidecar:
        sidecar.create_main()
        session = sidecar.main_id
        sidecar.pipeline("session/append", [prompt(session, slices.take(TEXT_BYTES)) for _ in range(entries)])
        for _ in range(count):
            session = sidecar.call("session/fork", sessionId=session)["session"]["sessionId"]
            sidecar.call("session/append", **prompt(session, slices.take(TEXT_BYTES)))
        expect("the last fork's entries", sidecar.entry_count(session), entries + count)
    size = sum(path.stat().st_size for path in home.glob("sessions.db*"))
    yield within_size(f"Database size, {count} forks in a chain from {entries} entries", size, 5_000_000)


def _revision(sidecar: Sidecar, slices: Slices, size: int) -> Contender:
    entry = {"kind": "message", "role": "assistant", "content": "", "partial": True}
    [entry_id] = sidecar.call("session/append", sessionId=sidecar.main_id, entries=[entry])["entryIds"]

    def run() -> float:
        params = {"sessionId": sidecar.main_id, "entryId": entry_id, "entry": {**entry, "content": slices.take(size)}}
        return timed(lambda: sidecar.call("session/revise", **params))[0]

    return run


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
