"""The same calls on a store with 100 times the history, or 100 times the sessions, and a switch beside its parts."""

from collections.abc import Callable, Iterator

from ..corpus import Slices
from ..data import WINDOW, Dataset, check_window
from ..report import Result, grows
from ..sidecar import Sidecar, result_of
from ..timing import Contender, contender, expect, interleave
from ..workspace import Workspace
from .reads import newest_sessions, window_received
from .writes import one_append

ROUNDS = 200


def history(workspace: Workspace) -> Iterator[Result]:
    yield from _compare(workspace, workspace.history(1_000), workspace.history(), lambda it: f"{it.entries:,} entries")


def sessions(workspace: Workspace) -> Iterator[Result]:
    yield from _compare(
        workspace, workspace.sessions(100), workspace.sessions(), lambda it: f"{it.sessions:,} sessions"
    )


def switch(workspace: Workspace) -> Iterator[Result]:
    """A switch reads a window and commits once. The appends go elsewhere, so that the window stays the same."""
    store = workspace.store(workspace.history())
    with workspace.sidecar(store) as sidecar, workspace.sidecar() as other:
        other.create_main()
        append = one_append(other, Slices(workspace.corpus))
        times = interleave(ROUNDS, {"switch": _switch(sidecar), "window": window_received(sidecar), "append": append})
    work = f"`session/switch` with a {WINDOW}-entry window, reply received"
    yield grows(work, times["switch"], "our window and our append", times["window"] + times["append"], at_most=1)


def _compare(workspace: Workspace, few: Dataset, many: Dataset, label: Callable[[Dataset], str]) -> Iterator[Result]:
    stores = workspace.store(few), workspace.store(many)
    with workspace.sidecar(stores[0]) as small, workspace.sidecar(stores[1]) as large:
        before = small.entry_count(small.main_id), large.entry_count(large.main_id)
        # Appends come last, because they lengthen the window.
        pairs = {
            "List": (newest_sessions(small, few), newest_sessions(large, many)),
            "Window": (window_received(small), window_received(large)),
            "Switch": (_switch(small), _switch(large)),
            "Append": (one_append(small, Slices(workspace.corpus)), one_append(large, Slices(workspace.corpus))),
        }
        for work, (on_small, on_large) in pairs.items():
            times = interleave(ROUNDS, {"small": on_small, "large": on_large})
            yield grows(f"{work} at {label(many)}", times["large"], f"ours at {label(few)}", times["small"], 1.25)
        added = small.entry_count(small.main_id) - before[0], large.entry_count(large.main_id) - before[1]
        expect("appended entries", added, (ROUNDS, ROUNDS))


def _switch(sidecar: Sidecar) -> Contender:
    return contender(
        lambda: sidecar.call_unparsed("session/switch", sessionId=sidecar.main_id),
        lambda reply: check_window(result_of(reply)["window"]["entries"]),
    )
