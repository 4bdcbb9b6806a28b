"""Starting up, loading a window and listing sessions."""

import sys
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from time import perf_counter

from .. import peers
from ..data import WINDOW, Dataset, check_window
from ..peers import CLAUDE, LANGGRAPH, OPENAI
from ..report import Result, faster, memory
from ..sidecar import Sidecar, result_of
from ..timing import Contender, contender, expect, interleave
from ..workspace import Workspace


def window_received(sidecar: Sidecar) -> Contender:
    return contender(
        lambda: sidecar.call_unparsed("session/window", sessionId=sidecar.main_id),
        lambda reply: check_window(result_of(reply)["entries"]),
    )


def newest_sessions(sidecar: Sidecar, dataset: Dataset) -> Contender:
    newest = [sidecar.ids[native] for native in dataset.newest]
    return contender(
        lambda: sidecar.call("session/list", limit=50)["sessions"],
        lambda sessions: expect("our list", [session["sessionId"] for session in sessions], newest),
    )


def spawn(workspace: Workspace) -> Iterator[Result]:
    dataset = workspace.sessions()
    store = workspace.store(dataset)
    home = workspace.copy_of(store)
    folders = {
        OPENAI: workspace.cached(f"openai-{dataset.folder.name}", partial(peers.fill_openai, dataset))[0],
        LANGGRAPH: workspace.cached(f"langgraph-{dataset.folder.name}", partial(peers.fill_langgraph, dataset))[0],
        CLAUDE: dataset.folder,
    }
    peaks = []

    def ours() -> float:
        start = perf_counter()
        with Sidecar(workspace.binary, home, store.ids) as sidecar:
            reply = sidecar.call_unparsed("session/window", sessionId=sidecar.main_id)
            seconds = perf_counter() - start
            peaks.append(sidecar.peak_rss())
        check_window(result_of(reply)["entries"])
        return seconds

    cold_starts = {peer: peers.cold_start(sys.executable, peer, folder) for peer, folder in folders.items()}
    times = interleave(5, {"ours": ours, **cold_starts})
    best = min(folders, key=lambda peer: times[peer])
    work = f"Spawn to a {WINDOW}-entry window, reply received, store of {dataset.sessions:,} sessions"
    yield faster(work, times["ours"], f"{best}, the best of three", times[best], at_least=50)
    yield memory("The same, peak resident", max(peaks), under_mib=12)


def window(workspace: Workspace) -> Iterator[Result]:
    dataset = workspace.history()
    folder, _ = workspace.cached(f"openai-{dataset.folder.name}", partial(peers.fill_openai, dataset))
    with workspace.sidecar(workspace.store(dataset)) as sidecar, closing(peers.OpenAiSession(folder)) as session:
        parsed = contender(lambda: sidecar.call("session/window", sessionId=sidecar.main_id)["entries"], check_window)
        quick = {"received": window_received(sidecar), "parsed": parsed, OPENAI: session.window}
        times = interleave(60, quick, burst=3)
        # It needs seconds and gigabytes for one answer, so it cannot take part in every round.
        claude = peers.claude_window(dataset)()
    work = f"A {WINDOW}-entry window of {dataset.entries:,} entries"
    yield faster(f"{work}, reply received", times["received"], OPENAI, times[OPENAI], at_least=1)
    yield faster(f"{work}, reply received", times["received"], CLAUDE, claude, at_least=1_000)
    yield faster(f"{work}, parsed", times["parsed"], OPENAI, times[OPENAI])


def listing(workspace: Workspace) -> Iterator[Result]:
    dataset = workspace.sessions()
    with workspace.sidecar(workspace.store(dataset)) as sidecar:
        ours = newest_sessions(sidecar, dataset)
        contenders = {"ours": lambda: interleave(100, {"ours": ours})["ours"], CLAUDE: peers.claude_list(dataset)}
        times = interleave(3, contenders)
    yield faster(f"List 50 of {dataset.sessions:,}, parsed", times["ours"], CLAUDE, times[CLAUDE], at_least=1_000)
