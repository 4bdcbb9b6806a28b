"""agentsview, a peer that indexes agents' files into SQLite and searches them through a local server."""

import json
import socket
import subprocess
import sysconfig
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .data import Dataset, Json
from .timing import WrongAnswer

NAME = "agentsview"
# Its launcher is a Python script, whose start would count against it.
_PROGRAM = Path(sysconfig.get_path("purelib")) / "agentsview/bin/agentsview"


@dataclass(frozen=True)
class Agentsview:
    home: Path
    dataset: Dataset

    def index(self) -> None:
        self._run("sync")

    @contextmanager
    def serving(self) -> Iterator[str]:
        """Gives the server's URL."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [str(_PROGRAM), "serve", "--no-browser", "--no-sync", "--port", str(port)]
        with subprocess.Popen(command, env=self._environment(), stdout=subprocess.DEVNULL) as server:
            try:
                while not _is_listening(port):
                    if server.poll() is not None:
                        raise WrongAnswer(f"{NAME}'s server has ended")
                    time.sleep(0.05)
                yield f"http://127.0.0.1:{port}"
            finally:
                server.terminate()

    def search(self, url: str, word: str, limit: int) -> list[Json]:
        """This is its quickest kind of search, which leaves out what tools were given and gave."""
        options = ["--server", url, "--fts", "--include-one-shot", "--json", "--limit", str(limit)]
        matches: list[Json] = json.loads(self._run("session", "search", word, *options))["matches"]
        return matches

    def _run(self, *arguments: str) -> bytes:
        return subprocess.run([_PROGRAM, *arguments], env=self._environment(), check=True, capture_output=True).stdout

    def _environment(self) -> dict[str, str]:
        return {
            "HOME": str(self.home),
            "CLAUDE_PROJECTS_DIR": str(self.dataset.projects),
            "AGENTSVIEW_NO_DAEMON": "1",
            "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
            "AGENTSVIEW_TELEMETRY_ENABLED": "0",
        }


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
