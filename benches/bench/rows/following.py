"""Following an agent: what one more turn costs at 40 MB and at 1 MB, and what a watch costs while nothing happens."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path

from ..corpus import Slices
from ..data import MAIN_CWD, MAIN_ID, Dataset, Json
from ..opencode import ACTIVE_SESSIONS, MESSAGE_BYTES, SESSION_BYTES, OpencodeDatabase
from ..report import Result, grows, share_of_core
from ..sidecar import Sidecar
from ..timing import Contender, expect, interleave, timed
from ..workspace import Workspace

MEGABYTES = (1, 40)
ROUNDS = 100
IDLE_SECONDS = 130  # Longer than the time between a watch's looks at everything.
PROJECT = MAIN_CWD.replace("/", "-")

# Fills a home with so many megabytes, and returns what adds one turn there.
Setup = Callable[[Workspace, ExitStack, int], Contender]


def one_turn(workspace: Workspace) -> Iterator[Result]:
    setups: dict[str, Setup] = {
        "Import one more turn of a transcript": _import_turn,
        "`source/append` one more turn to a transcript": _append_turn,
        "Watch one new message come into an opencode database": _watch_message,
        "Import it instead, with a report on each session of a database": _import_message,
    }
    small, large = MEGABYTES
    for work, setup in setups.items():
        with ExitStack() as stack:
            times = interleave(ROUNDS, {size: setup(workspace, stack, size) for size in MEGABYTES})
        at_most = None if setup is _import_message else 1.25
        yield grows(f"{work} of {large} MB", times[large], f"ours at {small} MB", times[small], at_most)


def idle_watch(workspace: Workspace) -> Iterator[Result]:
    dataset, home = workspace.sessions(5_000), workspace.new_folder()
    env = {"HOME": str(home), "CLAUDE_CONFIG_DIR": str(dataset.folder)}
    for flags, under in ([], 1), (["--poll"], None):
        with _watching(workspace, env, *flags) as watch:
            seconds, before = IDLE_SECONDS * min(workspace.scale, 1), _cpu_seconds(watch.pid)
            time.sleep(seconds)
            share = (_cpu_seconds(watch.pid) - before) / seconds
        yield share_of_core(
            f"An idle `{' '.join(['import --watch', *flags])}` on {dataset.sessions:,} files", share, under
        )


def _import_turn(workspace: Workspace, stack: ExitStack, megabytes: int) -> Contender:
    sidecar, path, turns = _with_transcript(workspace, stack, workspace.transcript(megabytes))

    def run() -> float:
        with path.open("a", encoding="utf-8") as out:
            out.writelines(json.dumps(line) + "\n" for line in next(turns))
        return _adding(2, sidecar, sidecar.main_id, lambda: sidecar.call("session/import", path=str(path)))

    return run


def _append_turn(workspace: Workspace, stack: ExitStack, megabytes: int) -> Contender:
    sidecar, _, turns = _with_transcript(workspace, stack, workspace.transcript(megabytes))
    key = {"format": "claude-code", "project": PROJECT, "nativeId": MAIN_ID}

    def run() -> float:
        lines = next(turns)
        return _adding(
            2, sidecar, sidecar.main_id, lambda: sidecar.call("source/append", key=key, lines=lines, uniqueBy="uuid")
        )

    return run


def _watch_message(workspace: Workspace, stack: ExitStack, megabytes: int) -> Contender:
    """The time is from opencode's commit until the watch says that it has stored the message."""
    home = workspace.new_folder()
    database = stack.enter_context(closing(OpencodeDatabase(home, workspace.corpus, _sessions(workspace, megabytes))))
    watch = stack.enter_context(_watching(workspace, {"HOME": str(home)}, "--interval", "1ms"))

    def run() -> float:
        assert watch.stdout
        session = database.go_on()
        seconds, line = timed(watch.stdout.readline)
        expect("the watch's line", line.split()[-3:], ["updated", "opencode", session])
        return seconds

    return run


def _import_message(workspace: Workspace, stack: ExitStack, megabytes: int) -> Contender:
    home, sidecar = workspace.new_folder(), stack.enter_context(workspace.sidecar())
    database = stack.enter_context(closing(OpencodeDatabase(home, workspace.corpus, _sessions(workspace, megabytes))))
    ids = {each["nativeId"]: each["sessionId"] for each in sidecar.call("session/import", path=str(home))["sessions"]}
    sidecar.call("session/search", query="anything")
    return lambda: _adding(1, sidecar, ids[database.go_on()], lambda: sidecar.call("session/import", path=str(home)))


def _sessions(workspace: Workspace, megabytes: int) -> int:
    return workspace.scaled(megabytes * 1_000_000 // SESSION_BYTES, ACTIVE_SESSIONS)


@contextmanager
def _watching(workspace: Workspace, env: dict[str, str], *flags: str) -> Iterator["subprocess.Popen[str]"]:
    """A watch that has nothing left to import, to index or to say."""
    for command in ["import", "--all"], ["search", "anything"]:
        subprocess.run([workspace.binary, *command], env=env, capture_output=True, check=command[0] == "import")
    watching = [str(workspace.binary), "import", "--watch", *flags]
    with subprocess.Popen(watching, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as watch:
        try:
            assert watch.stdout
            expect("the watch has started", any("watching" in line for line in watch.stdout), True)
            yield watch
            expect("the watch is still running", watch.poll(), None)
        finally:
            watch.terminate()


def _with_transcript(
    workspace: Workspace, stack: ExitStack, dataset: Dataset
) -> tuple[Sidecar, Path, Iterator[list[Json]]]:
    """A sidecar that has imported a copy of the main transcript, that copy, and the turns that continue it."""
    projects = shutil.copytree(dataset.projects, workspace.new_folder() / ".claude/projects")
    path, sidecar = projects / PROJECT / f"{MAIN_ID}.jsonl", stack.enter_context(workspace.sidecar())
    sidecar.ids[MAIN_ID] = sidecar.call("session/import", path=str(path))["sessions"][0]["sessionId"]
    sidecar.await_index()
    *_, last = dataset.main_records()
    return sidecar, path, turns_after(last, Slices(workspace.corpus))


def turns_after(last: Json, slices: Slices) -> Iterator[list[Json]]:
    """Prompts with replies that are like `last`."""
    for number in count():
        asked = {"role": "user", "content": slices.take(MESSAGE_BYTES)}
        prompt = last | {"type": "user", "uuid": f"prompt-{number}", "parentUuid": last["uuid"], "message": asked}
        answered = last["message"] | {"id": f"msg_{number}", "content": slices.take(MESSAGE_BYTES)}
        last = last | {"uuid": f"reply-{number}", "parentUuid": prompt["uuid"], "message": answered}
        yield [prompt, last]


def _adding(entries: int, sidecar: Sidecar, session_id: str, work: Callable[[], object]) -> float:
    before = sidecar.entry_count(session_id)
    seconds, _ = timed(work)
    expect("new entries", sidecar.entry_count(session_id) - before, entries)
    return seconds


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rsplit(")")[1].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
