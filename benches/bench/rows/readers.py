"""Each reader's speed beside that of Claude Code's, on the same conversation."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..data import LAST_WORD
from ..makers import MAKERS
from ..makers.conversation import turns
from ..report import Result, grows
from ..sidecar import Sidecar
from ..timing import expect, interleave, timed
from ..workspace import Workspace

BASELINE = "claude-code"


@dataclass(frozen=True)
class _Import:
    """A contender that imports a home folder into a new database, and returns the seconds for each 100 MB."""

    workspace: Workspace
    format: str
    source: Path
    prompts: int

    def __call__(self) -> float:
        size = sum(path.stat().st_size for path in self.source.rglob("*") if path.is_file())
        home = self.workspace.new_folder()
        with Sidecar(self.workspace.binary, home) as sidecar:
            seconds, report = timed(lambda: sidecar.call("session/import", path=str(self.source)))
            expect("import problems", report["problems"], [])
            sessions = [sidecar.call("session/get", sessionId=it["sessionId"])["session"] for it in report["sessions"]]
            expect("formats", {session["origin"]["format"] for session in sessions}, {self.format})
            expect("prompts", sum(session["promptCount"] for session in sessions), self.prompts)
            expect("hits for the last reply", len(sidecar.call("session/search", query=LAST_WORD)["hits"]), 1)
        shutil.rmtree(home)
        return seconds * 100e6 / size


def against_claude_code(workspace: Workspace) -> Iterator[Result]:
    count, imports = workspace.scaled(2_000, at_least=20), {}
    for name, make in MAKERS.items():
        source = workspace.new_folder()
        make(source, turns(workspace.corpus, count))
        imports[name] = _Import(workspace, name, source, count)
    times = interleave(3, imports)
    baseline = times.pop(BASELINE)
    for name, seconds in times.items():
        yield grows(f"Import `{name}`, for each 100 MB", seconds, f"ours for `{BASELINE}`", baseline, at_most=2)
