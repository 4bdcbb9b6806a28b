#!/usr/bin/env python3
"""Has an agent changed its format? Checks the importers against the latest release of each agent.

    cargo build && tests/agents/latest.py [--keep DIR] [AGENT...]

Each agent is installed afresh under target/agents-latest, and records a session against the mock model in a
scratch home. Before and after a compaction, that home is imported, and the window is compared with what the
agent sends on resuming. Findings are unknown records, the import's problems and warnings, a difference between
the two windows, and an agent that cannot be installed or does not play its part. Exit status 1 on any finding.
Needs npm's registry, and what install_agents.sh and run_agent.sh need: Linux x64, micromamba, root and iproute2.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from check_resume import CWD, ROOT, RUN, THREADKEEP, first_request, output
from pairs import Sidecar

MARKER = re.compile(r"(?:ASK|ANS|PRE|THK|OUT|ERR|MID|SUM)_[a-z0-9]+")


@dataclass(frozen=True)
class Agent:
    command: list[str]
    """Answers the prompt that follows it, and ends."""
    resume: list[str]
    """Added to go on with the last session. No id is used, so that recording does not depend on the importer."""
    compact: str = "ASK_full #full"
    """The prompt that causes a compaction."""
    has_subagents: bool = True
    files: dict[str, Any] = field(default_factory=dict)
    """JSON settings, by their path in the home."""


AGENTS = {
    "claude-code": Agent(["claude", "--allowedTools=Bash,Agent", "-p"], ["--continue"], compact="/compact"),
    "codex": Agent(["codex", "exec", "--skip-git-repo-check", "--sandbox=danger-full-access"], ["resume", "--last"]),
    "pi": Agent(
        ["pi", "-p"],
        ["--continue"],
        has_subagents=False,
        # By default pi keeps more than this whole session, and so has nothing to compact.
        files={".pi/agent/settings.json": {"compaction": {"keepRecentTokens": 60}}},
    ),
    # Gemini CLI forgets on resuming how full the context is, so it needs a second request in the same turn.
    "gemini-cli": Agent(["gemini", "--skip-trust", "--yolo"], ["--resume=latest"], compact="ASK_full #full #tool"),
    # Without --standalone, opencode leaves a server running.
    "opencode": Agent(["opencode", "run", "--standalone", "--auto"], ["--continue"]),
}


class Recording:
    """One agent's session in a scratch home."""

    def __init__(self, name: str, agent_path: str, scratch: Path) -> None:
        self.name, self.agent, self.scratch = name, AGENTS[name], scratch
        self.home, self.log = scratch / "home", scratch / "requests.jsonl"
        self.env = {**os.environ, "AGENT_PATH": agent_path}
        self.has_begun = False
        self.home.mkdir()
        self.log.touch()
        for path, settings in self.agent.files.items():
            (self.home / path).parent.mkdir(parents=True, exist_ok=True)
            (self.home / path).write_text(json.dumps(settings), encoding="utf-8")

    def run(self, *command: str) -> str:
        try:
            return output([RUN, self.home, CWD, self.log, *command], self.env)
        except RuntimeError as error:
            raise RuntimeError(f"{' '.join(command)}: {error}") from error

    def version(self) -> str:
        printed = self.run(self.agent.command[0], "--version").strip()
        number = re.search(r"\d+\.\d+\S*", printed)
        return number[0] if number else printed

    def ask(self, prompt: str) -> None:
        self.run(*self.agent.command, *(self.agent.resume if self.has_begun else []), prompt)
        self.has_begun = True

    def findings(self) -> Iterator[str]:
        self.ask("ASK_apple #think")
        self.ask("ASK_birch #think #tools")
        wanted = ["ASK_apple", "ANS_apple", "OUT_birch", "ERR_birch"]
        if self.agent.has_subagents:
            self.ask("ASK_cedar #sub")
            wanted.append("ASK_kidcedar")
        yield from self.compare("before the compaction", "ASK_dill", wanted)

        self.ask(self.agent.compact)
        # Some agents compact only when the next prompt comes.
        self.ask("ASK_elm #tool")
        yield from self.compare("after the compaction", "ASK_fern", ["SUM_", "OUT_elm"])

    def compare(self, stage: str, probe: str, wanted: list[str]) -> Iterator[str]:
        """Imports the home, and then resumes. `wanted` shows that the prompts had their effect."""
        report = self.import_home()
        yield from report_findings(report)
        sessions = [session for agent in report["agents"] for session in agent["sessions"]]

        self.ask(probe)
        _, sent = first_request(self.log, probe)
        if absent := [marker for marker in wanted if marker not in sent]:
            yield f"{stage}: the agent did not send {', '.join(absent)}, so the check is incomplete"
        if len(sessions) != 1:
            yield f"{stage}: {len(sessions)} sessions were imported instead of one"
            return
        if self.agent.has_subagents and not sessions[0]["subagentCount"]:
            yield "no subagent was imported"
        theirs = [marker for marker in markers(sent) if marker != probe]
        for difference in differences(self.window(sessions[0]["sessionId"]), theirs):
            yield f"{stage}: {difference}"

    def import_home(self) -> dict[str, Any]:
        command: list[str | Path] = [THREADKEEP, "import", "--all", "--json", "--db", self.scratch / "sessions.db"]
        done = subprocess.run(command, env={"HOME": str(self.home)}, capture_output=True, encoding="utf-8")
        # A file that cannot be read gives status 1, but also a report that says why.
        if not done.stdout:
            raise RuntimeError(f"threadkeep import: exit {done.returncode}: {done.stderr.strip()}")
        report: dict[str, Any] = json.loads(done.stdout)
        return report

    def window(self, session: str) -> list[str]:
        sidecar = Sidecar(self.scratch)
        try:
            entries = sidecar.call("session/window", sessionId=session)["entries"]
        finally:
            sidecar.process.communicate()
        # A model never sees `meta`.
        return markers(json.dumps([{**entry, "meta": None} for entry in entries]))


def markers(text: str) -> list[str]:
    """In order, and with repeats, so that a message that is read twice shows."""
    return MARKER.findall(text)


def differences(ours: list[str], theirs: list[str]) -> Iterator[str]:
    # Some agents do not send their thinking again.
    ours = [marker for marker in ours if marker in theirs or not marker.startswith("THK_")]
    missing, extra = Counter(theirs) - Counter(ours), Counter(ours) - Counter(theirs)
    if missing:
        yield f"our window lacks {', '.join(missing.elements())}"
    if extra:
        yield f"our window has extra {', '.join(extra.elements())}"
    if not missing and not extra and ours != theirs:
        yield f"our window has the order {', '.join(ours)}, but the agent sends {', '.join(theirs)}"


def report_findings(report: dict[str, Any]) -> Iterator[str]:
    for part in [report, *report["agents"]]:
        for session in part.get("sessions", []):
            yield from (f"unknown record: {kind}" for kind in session.get("unknownRecords", {}))
        for key in ("problems", "failures", "warnings"):
            for item in part.get(key, []):
                yield f"{key.removesuffix('s')}: {json.dumps(item, ensure_ascii=False)}"


def check(name: str, keep: Path | None) -> bool:
    version, findings = "(version unknown)", []
    folder = nullcontext(tempfile.mkdtemp(prefix=f"{name}-", dir=keep)) if keep else tempfile.TemporaryDirectory()
    with folder as scratch:
        try:
            recording = Recording(name, install(AGENTS[name]), Path(scratch).resolve())
            version = recording.version()
            # One by one, so that a failure does not lose the findings before it.
            for finding in recording.findings():
                findings.append(finding)
        except (RuntimeError, AssertionError, OSError, ValueError) as error:
            findings.append(f"could not finish: {error}")
    print("FAIL" if findings else "ok  ", name, version, flush=True)
    for finding in dict.fromkeys(findings):
        print(f"     {finding}", flush=True)
    return not findings


def install(agent: Agent) -> str:
    """Returns the AGENT_PATH."""
    try:
        script = RUN.with_name("install_agents.sh")
        return output([script, "--latest", ROOT / "target/agents-latest", agent.command[0]]).strip()
    except RuntimeError as error:
        raise RuntimeError(f"installing: {error}") from error


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help=f"{', '.join(AGENTS)}; by default all")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each agent's home and requests in this folder")
    args = parser.parse_args()
    if unknown := [name for name in args.agents if name not in AGENTS]:
        parser.error(f"unknown agent: {', '.join(unknown)}")
    if not THREADKEEP.exists():
        parser.error(f"{THREADKEEP} is missing; run cargo build")
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
    return 0 if all([check(name, args.keep) for name in args.agents or AGENTS]) else 1


if __name__ == "__main__":
    sys.exit(main())
