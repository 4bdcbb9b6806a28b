"""Following an agent: what one more turn costs at 40 MB and at 1 MB, and what a watch costs while nothing happens."""

import json
import os
import shutil
import sqlite3
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

from ..corpus import Slices
from ..data import MAIN_CWD, MAIN_ID, Dataset, Json
from ..report import Result, grows, share_of_core
from ..sidecar import Sidecar
from ..timing import Contender, expect, interleave, timed
from ..workspace import Workspace

MEGABYTES = (1, 40)
ROUNDS = 100
MESSAGE_BYTES = 2_500
MESSAGES_PER_SESSION = 40
IDLE_SECONDS = 130  # Longer than the time between a watch's looks at everything.
PROJECT = MAIN_CWD.replace("/", "-")
OPENCODE_SCHEMA = Path(__file__).parents[3] / "tests/fixtures/opencode/schema.sql"

# Fills a home with so many megabytes, and returns what adds one turn there.
Setup = Callable[[Workspace, ExitStack, int], Contender]


def one_turn(workspace: Workspace) -> Iterator[Result]:
    setups: dict[str, Setup] = {
        "Import one more turn of a transcript": _import_turn,
        "`source/append` one more turn to a transcript": _append_turn,
        "Import one new message of an opencode database": _import_message,
    }
    small, large = MEGABYTES
    for work, setup in setups.items():
        with ExitStack() as stack:
            times = interleave(ROUNDS, {size: setup(workspace, stack, size) for size in MEGABYTES})
        yield grows(f"{work} of {large} MB", times[large], f"ours at {small} MB", times[small], at_most=1.25)


def idle_watch(workspace: Workspace) -> Iterator[Result]:
    dataset, home = workspace.sessions(5_000), workspace.new_folder()
    env = {"HOME": str(home), "CLAUDE_CONFIG_DIR": str(dataset.folder)}
    # A search answers only when the index has caught up.
    for command in ["import", "--all"], ["search", "anything"]:
        subprocess.run([workspace.binary, *command], env=env, capture_output=True, check=command[0] == "import")
    for flags, under in ([], 1), (["--poll"], None):
        command = ["import", "--watch", *flags]
        with subprocess.Popen(
            [workspace.binary, *command], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as watch:
            assert watch.stderr
            expect("the watch has started", any("watching" in line for line in watch.stderr), True)
            seconds, before = IDLE_SECONDS * min(workspace.scale, 1), _cpu_seconds(watch.pid)
            time.sleep(seconds)
            share = (_cpu_seconds(watch.pid) - before) / seconds
            expect("the watch is still running", watch.poll(), None)
            watch.terminate()
        yield share_of_core(f"An idle `{' '.join(command)}` on {dataset.sessions:,} files", share, under)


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


def _import_message(workspace: Workspace, stack: ExitStack, megabytes: int) -> Contender:
    path, slices, numbers = workspace.new_folder() / "opencode.db", Slices(workspace.corpus), count(1)
    database = stack.enter_context(closing(sqlite3.connect(path)))
    database.executescript(f"PRAGMA journal_mode = WAL; {OPENCODE_SCHEMA.read_text()}")

    def add_message(session: str) -> None:
        now = next(numbers)
        model = {"providerID": "anthropic", "modelID": "claude-sonnet-4-5"}
        info = {"role": "user", "time": {"created": now}, "agent": "build", "model": model}
        part = {"type": "text", "text": slices.take(MESSAGE_BYTES)}
        message = f"msg_{now:09}"
        database.execute("INSERT INTO message VALUES (?, ?, ?, ?, ?)", [message, session, now, now, json.dumps(info)])
        database.execute(
            "INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)", [f"prt_{now:09}", message, session, now, now, json.dumps(part)]
        )
        database.execute("UPDATE session SET time_updated = ? WHERE id = ?", [now, session])

    sessions = workspace.scaled(megabytes * 1_000_000 // (MESSAGE_BYTES * MESSAGES_PER_SESSION), 10)
    for session in (f"ses_{number}" for number in range(sessions)):
        database.execute(
            """INSERT INTO session (id, project_id, slug, directory, title, version, time_created, time_updated)
               VALUES (?1, 'global', ?1, ?2, ?1, '1', 0, 0)""",
            [session, MAIN_CWD],
        )
        for _ in range(MESSAGES_PER_SESSION):
            add_message(session)
    database.commit()
    sidecar = stack.enter_context(workspace.sidecar())
    report = sidecar.call("session/import", path=str(path))
    expect("imported", Counter(each["status"] for each in report["sessions"]), {"created": sessions})
    ids = {each["nativeId"]: each["sessionId"] for each in report["sessions"]}
    sidecar.call("session/search", query="anything")
    rounds = count()

    def run() -> float:
        session = f"ses_{next(rounds) % 10}"
        add_message(session)
        database.commit()
        return _adding(1, sidecar, ids[session], lambda: sidecar.call("session/import", path=str(path)))

    return run


def _with_transcript(
    workspace: Workspace, stack: ExitStack, dataset: Dataset
) -> tuple[Sidecar, Path, Iterator[list[Json]]]:
    """A sidecar that has imported a copy of the main transcript, that copy, and the turns that continue it."""
    projects = shutil.copytree(dataset.projects, workspace.new_folder() / ".claude/projects")
    path, sidecar = projects / PROJECT / f"{MAIN_ID}.jsonl", stack.enter_context(workspace.sidecar())
    sidecar.ids[MAIN_ID] = sidecar.call("session/import", path=str(path))["sessions"][0]["sessionId"]
    sidecar.await_index()
    *_, last = dataset.main_records()
    return sidecar, path, _turns(last, Slices(workspace.corpus))


def _turns(last: Json, slices: Slices) -> Iterator[list[Json]]:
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
