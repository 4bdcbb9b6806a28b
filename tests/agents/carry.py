#!/usr/bin/env python3
"""Carries sessions into the real agents as a person does: with `threadkeep resume`, in the agent's own interface.

    export AGENT_PATH=$(tests/agents/install_agents.sh target/agents)
    cargo build && tests/agents/carry.py [SUITE...] [--quick] [--target NAME] [--input NAME] [--jobs N] [--keep DIR]

Each case has a scratch home in which the agent has run before. A carry passes if the next prompt is answered, the mock
model refuses no request, the history reaches it, and the new turn is in the same session once the agent has quit.

  pairs    A recorded session with tool calls, from each agent into each.
  inputs   Each awkward session of tests/fixtures/carry, and a very long one, into each agent.
  laps     Three laps on each route of five agents. Each must keep its model, and get no needless copy of the session.
  moved    One lap with every agent's folder moved by its variable. Going straight back must write nothing.

$THREADKEEP_BIN names another binary. Needs tmux, and what run_agent.sh needs: Linux, root and iproute2.
"""

import argparse
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from check_resume import CWD, ROOT, RUN, THREADKEEP

FIXTURES = ROOT / "tests/fixtures"
MARKER = re.compile(r"(?:ASK|ANS|PRE|OUT|SUM)_[a-z0-9]+")


@dataclass(frozen=True)
class Target:
    agent: str
    headless: tuple[str, ...]
    """Answers the prompt that follows it, and ends."""
    ready: str
    """What the screen shows once it takes a prompt."""
    quit: str
    store: str
    """A pattern for its session files or its database, in the home."""
    recording: str
    """A session of this version, with tool calls."""
    is_newest: bool = False


CLAUDE = Target("claude-code", ("claude", "-p"), "❯", "/exit", ".claude/projects/*/*.jsonl", "tools")
CODEX = Target(
    "codex", ("codex", "exec", "--skip-git-repo-check"), "›|🔒", "/quit", ".codex/sessions/**/*.jsonl", "tools-image"
)
GEMINI = Target("gemini-cli", ("gemini", "-p"), "Type your message", "/quit", ".gemini/tmp/*/chats/*.jsonl", "tools")
# Not tools-image-provider: on resuming that, pi 0.73 itself gives two messages one id, which OpenAI refuses.
PI = Target("pi", ("pi", "-p"), r"\(auto\)", "/quit", ".pi/agent/sessions/*/*.jsonl", "tree-branch")
OPENCODE = Target(
    "opencode", ("opencode", "run"), r"ctrl\+p", "/exit", ".local/share/opencode/opencode.db", "tools-subagent-model"
)
COPILOT = Target(
    "copilot-cli", ("copilot", "-p"), "/ commands", "/exit", ".copilot/session-state/*/events.jsonl", "tools-model"
)
TARGETS = {
    "claude-code": CLAUDE,
    "codex": CODEX,
    "gemini-cli": GEMINI,
    "copilot-cli": COPILOT,
    "cline": Target(
        "cline",
        ("cline", "--act"),
        "Ask anything",
        "/exit",
        ".cline/data/sessions/*/*.messages.json",
        "compact-fork-subagent",
    ),
    "pi": PI,
    "pi-1": replace(PI, recording="v1-tools", is_newest=True),
    "opencode": OPENCODE,
    "opencode-2": replace(OPENCODE, recording="v2-tools", is_newest=True),
    "goose": Target(
        "goose", ("goose", "run", "-t"), "Enter to send", "/exit", ".local/share/goose/*/sessions.db", "tools-model"
    ),
    "qwen-code": Target(
        "qwen-code", ("qwen",), "Type your message", "/quit", ".qwen/projects/*/chats/*.jsonl", "subagent-compress"
    ),
}
ROUTES = {
    "old": ("claude-code", "codex", "pi", "gemini-cli", "opencode"),
    "new": ("claude-code", "codex", "pi-1", "gemini-cli", "opencode-2"),
    "more": ("claude-code", "cline", "goose", "qwen-code", "copilot-cli"),
}
# Patterns for what must reach the model, where that is not every marker of the input.
WANTED = {
    "long": ["ASK_a0", "ASK_a118", "ANS_a118", "ASK_a119", "ANS_a119"],
    "split-turn-compaction": ["SUM_1", "OUT_2", "ANS_a"],
    # Only OpenAI can read the summary. Any other model needs the reply that it stands for.
    "encrypted-compaction": ["ASK_a", 'ANS_a|"type": "compaction', "ASK_b", "ANS_b"],
}
MOVED_VARIABLES = {
    "CLAUDE_CONFIG_DIR": "/home/dev/moved/claude",
    "CLINE_DIR": "/home/dev/moved/cline",
    "CODEX_HOME": "/home/dev/moved/codex",
    "PI_CODING_AGENT_DIR": "/home/dev/moved/pi",
    "GEMINI_CLI_HOME": "/home/dev/moved/gemini",
    "COPILOT_HOME": "/home/dev/moved/copilot",
    "QWEN_HOME": "/home/dev/moved/qwen",
    "XDG_DATA_HOME": "/home/dev/moved/data",
}
# Where the settings that run_agent.sh writes then belong.
MOVED_SETTINGS = {
    ".claude.json": "moved/claude/.claude.json",
    ".cline": "moved/cline",
    ".codex": "moved/codex",
    ".copilot": "moved/copilot",
    ".pi/agent": "moved/pi",
    ".gemini": "moved/gemini/.gemini",
    ".qwen": "moved/qwen",
}


class Failure(Exception):
    """The case cannot go on."""


@dataclass
class Session:
    id: str
    wanted: list[str]
    unwanted: list[str] = field(default_factory=list)
    flags: tuple[str, ...] = ()


class Machine:
    """A scratch home, with the log of the requests made in it and the faults found so far."""

    def __init__(self, folder: Path, programs: Path, route: tuple[str, ...], is_moved: bool) -> None:
        self.home, self.log = folder / "home", folder / "requests.jsonl"
        self.variables = MOVED_VARIABLES if is_moved else {}
        self.faults: list[str] = []
        self.turns = self.log_start = 0
        path = os.environ["AGENT_PATH"].split(":")
        if any(TARGETS[name].is_newest for name in route):
            path.insert(0, str(Path(path[0]).with_name("newest") / "bin"))
        self.env = {**os.environ, "AGENT_PATH": ":".join([str(programs), *path]), "LIMIT": "300"}

    def run(self, *command: str | Path) -> str:
        """What the command prints."""
        self.log.touch()
        self.log_start = size = self.log.stat().st_size
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        words = [RUN, self.home, CWD, self.log, "env", *variables, *command]
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
            process = subprocess.Popen(words, env=self.env, stdin=subprocess.DEVNULL, stdout=out, stderr=errors)
            while process.poll() is None:
                time.sleep(0.1)
                # After a refusal, an agent may retry for minutes or wait for good.
                if size != (size := self.log.stat().st_size) and self.refusals():
                    process.kill()
            if refusals := self.refusals():
                raise Failure("\n".join(f"refused: {refusal}" for refusal in refusals[:3]))
            out.seek(0)
            errors.seek(0)
            if process.returncode:
                printed = errors.read().strip() or f"exit {process.returncode}: {out.read()}"
                raise Failure(re.sub(r"([ ─▀▄])\1{3,}", r"\1\1\1", printed))
            return out.read()

    def requests(self, kind: str) -> list[dict[str, Any]]:
        """Those of the last command."""
        # The last line may be half written.
        requests = map(json.loads, self.log.read_bytes()[self.log_start :].split(b"\n")[:-1])
        return [request for request in requests if request["kind"] == kind]

    def refusals(self) -> list[str]:
        return [violation for request in self.requests("refused") for violation in request["violations"]]

    def threadkeep(self, *arguments: str | Path) -> Any:
        return json.loads(self.run("threadkeep", "--json", *arguments))

    def sessions(self) -> set[str]:
        return {session["sessionId"] for session in self.threadkeep("list")["sessions"]}

    def use(self, route: tuple[str, ...]) -> None:
        """Runs each agent once, so that it has the indexes and databases that a new home lacks."""
        self.home.mkdir(parents=True)
        if self.variables:
            self.run("true")
            for usual, moved in MOVED_SETTINGS.items():
                os.renames(self.home / usual, self.home / moved)
        for name in route:
            self.run(*TARGETS[name].headless, "ASK_first time")
        self.threadkeep("import", "--all")

    def import_recording(self, source: Target) -> Session:
        case = FIXTURES / "recorded" / source.agent / source.recording
        expected = json.loads((case / "expected.json").read_text(encoding="utf-8"))
        top, rest = expected["transcript"].split("/", 1)
        folder = MOVED_SETTINGS.get(top, f"moved/{top[1:]}") if self.variables else top
        shutil.copytree(case / top, self.home / folder, dirs_exist_ok=True)
        # The subagents of opencode and goose are exports of their own.
        path = Path("/home/dev", folder, "" if top == "export" else rest)
        imported = self.threadkeep("import", path)["sessions"]
        session = next(each["sessionId"] for each in imported if each["nativeId"] == expected["session_id"])
        # Thinking goes only to the model that signed it.
        wanted, unwanted = (
            [marker for marker in expected[key] if not marker.startswith("THK_")]
            for key in ("in_window", "not_in_window")
        )
        return Session(session, wanted, unwanted)

    def carry(self, session: Session, name: str) -> str:
        """Takes one turn in the target, and returns the model that it asked."""
        target, listed = TARGETS[name], self.sessions()
        self.turns += 1
        prompt, reply = f"ASK_turn{self.turns}x", f"ANS_turn{self.turns}x"
        steps = [f"wait:{target.ready}", "settle", f"say:{prompt}", f"wait:{reply}", "settle", f"say:{target.quit}"]
        place = f"turn {self.turns}, in {name}"
        try:
            self.run(RUN.with_name("type_into.py"), *steps, "exit", "--", "threadkeep", *resume(session, target))
        except Failure as failure:
            raise Failure(f"{place}: {failure}") from None

        # Codex also sends the prompt alone, to get a title.
        turns = [(json.dumps(request["body"]), request) for request in self.requests("turn")]
        sent, request = max(turns, key=lambda turn: (prompt in turn[0], len(MARKER.findall(turn[0]))))
        faults = []
        if missing := [marker for marker in session.wanted if not has(sent, marker)]:
            faults.append(f"the model lacks {', '.join(missing)}")
        if extra := [marker for marker in session.unwanted if has(sent, marker)]:
            faults.append(f"the model got {', '.join(extra)}")
        session.wanted += [prompt, reply]

        was_taken_in = self.shows(session, reply)
        # Whatever the carry left in the agent's folders must not become a session of its own.
        self.threadkeep("import", "--all")
        if not was_taken_in:
            later = self.shows(session, reply)
            faults.append("the new turn came back only with an import" if later else "the new turn did not come back")
        if (now := self.sessions()) != listed:
            faults.append(f"the sessions were {sorted(listed)}, and are {sorted(now)}")
        self.faults += [f"{place}: {fault}" for fault in faults]
        return str(request["body"].get("model") or request["path"].split("/")[-1].split(":")[0])

    def shows(self, session: Session, marker: str) -> bool:
        return marker in self.run("threadkeep", "show", "--full", session.id)

    def copies(self, target: Target) -> int:
        """How many of the agent's own sessions hold turns that were typed into a carried one."""
        files = list(self.home.glob(target.store))
        if target.agent not in ("goose", "opencode"):
            return sum(b"ASK_turn" in file.read_bytes() for file in files)
        with closing(sqlite3.connect(files[0])) as database:
            opencodes = ("session_message" if target.is_newest else "part", "data")
            table, column = ("messages", "content_json") if target.agent == "goose" else opencodes
            query = f"SELECT count(DISTINCT session_id) FROM {table} WHERE instr({column}, 'ASK_turn')"
            return int(database.execute(query).fetchone()[0])


def resume(session: Session, target: Target) -> list[str]:
    return ["resume", session.id, "--in", target.agent, "--accept", "approval,sandbox", *session.flags]


def has(sent: str, marker: str) -> bool:
    """ASK_a1 is not found in ASK_a10."""
    return bool(re.search(f"(?:{marker})(?![a-z0-9])", sent))


def check_pair(source: str, target: str, machine: Machine) -> None:
    # pi 0.73 gets pi 1's own file, and has the same trouble with that one as with tools-image-provider.
    recorded = replace(TARGETS[source], recording="v1-undo") if (source, target) == ("pi-1", "pi") else TARGETS[source]
    machine.carry(machine.import_recording(recorded), target)


def check_input(name: str, target: str, machine: Machine) -> None:
    file = machine.home / name
    if name == "long.pi.jsonl":
        subprocess.run([sys.executable, FIXTURES / "carry/make_long.py", file], check=True)
    else:
        shutil.copy(FIXTURES / "carry" / name, file)
    wanted = WANTED.get(name.split(".")[0]) or MARKER.findall(file.read_text(encoding="utf-8"))
    session = machine.threadkeep("import", f"/home/dev/{name}")["sessions"][0]["sessionId"]
    # Not every input names its folder.
    machine.carry(Session(session, list(dict.fromkeys(wanted)), flags=("--cwd", CWD)), target)


def check_laps(route: tuple[str, ...], machine: Machine) -> None:
    session = machine.import_recording(CLAUDE)
    models: dict[str, list[str]] = {name: [] for name in route}
    for name in route * 3:
        models[name].append(machine.carry(session, name))
    for name in route:
        if len(set(models[name])) > 1:
            machine.faults.append(f"{name} asked for {', then '.join(models[name])}")
        # opencode 2 and goose cannot add to a session that they have, and we delete none.
        if (copies := machine.copies(TARGETS[name])) != (3 if name in ("opencode-2", "goose") else 1):
            machine.faults.append(f"{name} has {copies} copies")


def check_moved(route: tuple[str, ...], machine: Machine) -> None:
    session = machine.import_recording(CLAUDE)
    for name in (*route[1:], route[0]):
        machine.carry(session, name)
        if files := machine.threadkeep(*resume(session, TARGETS[name]), "--print")["files"]:
            machine.faults.append(f"{name} was given the session again: {files}")


@dataclass(frozen=True)
class Case:
    suite: str
    input: str
    route: tuple[str, ...]
    check: Callable[[Machine], None]

    @property
    def name(self) -> str:
        return f"{self.suite} {self.input}" + (f" -> {self.route[0]}" if len(self.route) == 1 else "")


def all_cases() -> Iterator[Case]:
    for source in TARGETS:
        for target in TARGETS:
            yield Case("pairs", source, (target,), partial(check_pair, source, target))
    for name in sorted(["long.pi.jsonl", *(file.name for file in FIXTURES.glob("carry/*.jsonl"))]):
        for target in TARGETS:
            yield Case("inputs", name.split(".")[0], (target,), partial(check_input, name, target))
    for suite, check in (("laps", check_laps), ("moved", check_moved)):
        for versions, route in ROUTES.items():
            yield Case(suite, versions, route, partial(check, route))


def is_quick(case: Case) -> bool:
    """One pair for each target, in which every source has a turn and none meets its own agent."""
    names = list(TARGETS)
    return case.suite == "pairs" and case.input == names[names.index(case.route[0]) - 2]


class Runner:
    def __init__(self, scratch: Path, keep: Path | None) -> None:
        self.scratch, self.keep = scratch, keep
        self.programs = scratch / "bin"
        self.programs.mkdir()
        # A copy, so that a build during a long run does not change what is tested.
        shutil.copy(THREADKEEP, self.programs / "threadkeep")
        self.used_homes: dict[tuple[tuple[str, ...], bool], Path] = {}
        self.preparing = threading.Lock()

    def used_home(self, route: tuple[str, ...], is_moved: bool) -> Path:
        with self.preparing:
            if (route, is_moved) not in self.used_homes:
                machine = Machine(Path(tempfile.mkdtemp(dir=self.scratch)), self.programs, route, is_moved)
                machine.use(route)
                self.used_homes[route, is_moved] = machine.home
            return self.used_homes[route, is_moved]

    def passes(self, case: Case) -> bool:
        prefix = re.sub(r"\W+", "-", case.name) + "-"
        folder = Path(tempfile.mkdtemp(prefix=prefix, dir=self.keep or self.scratch))
        is_moved, start = case.suite == "moved", time.monotonic()
        machine = Machine(folder, self.programs, case.route, is_moved)
        try:
            # Unlike copytree, cp copes with the sockets that agents leave.
            subprocess.run(["cp", "-a", self.used_home(case.route, is_moved), machine.home], check=True)
            case.check(machine)
        except Failure as failure:
            machine.faults.append(str(failure))
        if not self.keep:
            shutil.rmtree(folder)
        title = f"{'FAIL' if machine.faults else 'ok  '} {case.name} ({time.monotonic() - start:.0f} s)"
        print("\n".join([title, *(textwrap.indent(fault, "     ") for fault in machine.faults)]), flush=True)
        return not machine.faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="by default all")
    parser.add_argument("--quick", action="store_true", help="one pair for each target")
    parser.add_argument("--target", action="append", choices=TARGETS, help="only cases that run this agent")
    parser.add_argument("--input", action="append", help="only this source of pairs, input, or route of a lap")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="cases to run at once")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each case's home and requests in this folder")
    args = parser.parse_args()

    cases = list(all_cases())
    for given, known in ((args.suites, {case.suite for case in cases}), (args.input, {case.input for case in cases})):
        if unknown := set(given or []) - known:
            parser.error(f"{', '.join(sorted(unknown))}: not among {', '.join(sorted(known))}")
    cases = [
        case
        for case in cases
        if (not args.suites or case.suite in args.suites)
        and (not args.input or case.input in args.input)
        and (not args.target or set(case.route) & set(args.target))
        and (not args.quick or is_quick(case))
    ]
    if not cases:
        parser.error("no case matches")
    if not THREADKEEP.exists():
        parser.error(f"{THREADKEEP} is missing; run cargo build")
    if not os.environ.get("AGENT_PATH") or not shutil.which("tmux"):
        parser.error("this needs tmux, and the AGENT_PATH that install_agents.sh prints")
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as pool:
        runner = Runner(Path(scratch), args.keep and args.keep.resolve())
        results = list(pool.map(runner.passes, cases))
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
