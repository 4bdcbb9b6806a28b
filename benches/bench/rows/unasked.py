"""Staying current unasked: the hook after a turn, and catching up before a command. Each time includes the start."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from ..corpus import Slices
from ..data import MAIN_CWD, MAIN_ID, Dataset, Json
from ..report import Result, quick
from ..timing import Contender, expect, interleave, timed
from ..workspace import Workspace
from .following import PROJECT, turns_after


class _Home:
    """A home whose Claude Code folder is a copy of a dataset, and has been imported."""

    def __init__(self, workspace: Workspace, dataset: Dataset) -> None:
        self._binary, self._folder = workspace.binary, workspace.new_folder()
        projects = shutil.copytree(dataset.projects, self._folder / ".claude/projects")
        self.transcript = projects / PROJECT / f"{MAIN_ID}.jsonl"
        *_, last = dataset.main_records()
        self._turns = turns_after(last, Slices(workspace.corpus))
        self._current, self._stale = self._settings("true"), self._settings("false")
        sessions = self.run("import", "--all")["agents"][0]["sessions"]
        self._main_id = next(each["sessionId"] for each in sessions if each["nativeId"] == MAIN_ID)

    def _settings(self, catch_up: str) -> Path:
        path = self._folder / f"catch-up-{catch_up}.toml"
        path.write_text(f"[backups]\nenabled = false\n[import]\ncatch_up = {catch_up}\n")
        return path

    def run(self, *arguments: str, stdin: str = "", catch_up: bool = True) -> Json:
        env = {"HOME": str(self._folder), "THREADKEEP_CONFIG": str(self._current if catch_up else self._stale)}
        command = [str(self._binary), "--json", *arguments]
        done = subprocess.run(command, env=env, input=stdin, capture_output=True, text=True, check=True)
        expect("remarks", done.stderr, "")
        result: Json = json.loads(done.stdout)
        return result

    def after_a_turn(self, *arguments: str, stdin: str = "") -> Contender:
        def run() -> float:
            before = self._entry_count()
            with self.transcript.open("a", encoding="utf-8") as out:
                out.writelines(json.dumps(line) + "\n" for line in next(self._turns))
            seconds, _ = timed(lambda: self.run(*arguments, stdin=stdin))
            # `list` waits for a hook that has gone on in the background.
            expect("new entries", self._entry_count() - before, 2)
            return seconds

        return run

    def _entry_count(self) -> int:
        sessions = self.run("list", "--cwd", MAIN_CWD, "--limit", "1000", catch_up=False)["sessions"]
        return int(next(each["entryCount"] for each in sessions if each["sessionId"] == self._main_id))


def hook(workspace: Workspace) -> Iterator[Result]:
    dataset = workspace.transcript(40)
    home = _Home(workspace, dataset)
    turn = home.after_a_turn("hook", "claude-code", stdin=json.dumps({"transcript_path": str(home.transcript)}))
    work = f"The hook after one more turn of a {dataset.size / 1e6:,.0f} MB transcript"
    yield quick(work, interleave(50, {"hook": turn})["hook"], under_ms=20)


def catch_up(workspace: Workspace) -> Iterator[Result]:
    dataset = workspace.sessions()
    home = _Home(workspace, dataset)
    lists: dict[str, Contender] = {
        "stale": lambda: timed(lambda: home.run("list", catch_up=False))[0],
        "current": lambda: timed(lambda: home.run("list"))[0],
    }
    times = interleave(20, lists) | interleave(20, {"changed": home.after_a_turn("list")})
    work = f"What catching up adds to `list`, with {dataset.sessions:,} files"
    yield quick(f"{work} that are unchanged", times["current"] - times["stale"], under_ms=100)
    yield quick(f"{work} of which one has a new turn", times["changed"] - times["stale"])
