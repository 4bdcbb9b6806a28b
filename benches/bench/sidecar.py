"""A plain client of `threadkeep serve`, as a Python host would write one."""

import json
import subprocess
import threading
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from .data import LAST_WORD, MAIN_ID, Dataset, Json
from .timing import WrongAnswer, expect


class Sidecar:
    """A running sidecar whose home, with its database, is `home`. `ids` maps a transcript's id to its session's."""

    def __init__(self, binary: Path, home: Path, ids: dict[str, str] | None = None) -> None:
        self.ids = dict(ids or {})
        write_settings(home)
        self._process = subprocess.Popen(
            [binary, "serve", "--db", home / "sessions.db"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"HOME": str(home)},
            bufsize=1 << 16,
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._last_id = 0
        self.call("initialize", clientInfo={"name": "bench"})

    def __enter__(self) -> "Sidecar":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self._process.kill()
        self._process.communicate()

    @property
    def main_id(self) -> str:
        return self.ids[MAIN_ID]

    def create_main(self) -> None:
        self.ids[MAIN_ID] = self.call("session/create")["session"]["sessionId"]

    def call(self, method: str, **params: object) -> Json:
        return result_of(self.call_unparsed(method, **params))

    def call_unparsed(self, method: str, **params: object) -> bytes:
        self._send(method, [params])
        return self._replies.readline()

    def pipeline(self, method: str, calls: list[Json]) -> list[Json]:
        """Sends each call as a message of its own, without waiting for replies."""
        # With one thread, both sides would wait forever once the pipes are full.
        sender = threading.Thread(target=self._send, args=(method, calls), daemon=True)
        sender.start()
        replies = [self._replies.readline() for _ in calls]
        sender.join()
        return [result_of(reply) for reply in replies]

    def import_dataset(self, dataset: Dataset) -> Json:
        report = self.call("session/import", path=str(dataset.projects))
        self.ids.update((session["nativeId"], session["sessionId"]) for session in report["sessions"])
        return report

    def await_index(self) -> None:
        """A search answers only when the index has caught up."""
        hits = self.call("session/search", query=LAST_WORD)["hits"]
        expect("hits for the last entry", [hit["sessionId"] for hit in hits], [self.main_id])

    def entry_count(self, session_id: str) -> int:
        return int(self.call("session/get", sessionId=session_id)["session"]["entryCount"])

    def check_import(self, report: Json, dataset: Dataset, status: str = "created") -> None:
        expect("import problems", report["problems"], [])
        expect("imported", Counter(session["status"] for session in report["sessions"]), {status: dataset.sessions})
        entries = sum(self.entry_count(session["sessionId"]) for session in report["sessions"])
        expect("imported entries", entries, dataset.entries)

    def peak_rss(self) -> int:
        return peak_rss(self._process.pid)

    def _send(self, method: str, calls: Iterable[Json]) -> None:
        for params in calls:
            self._last_id += 1
            request = {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}
            self._requests.write(json.dumps(request).encode() + b"\n")
        self._requests.flush()


def write_settings(home: Path) -> None:
    """A backup would outlive its row, and take a core from whoever is measured next."""
    settings = home / ".config/threadkeep/config.toml"
    # Rewriting a file makes ext4 flush it, which would count towards the time of a start.
    if not settings.exists():
        settings.parent.mkdir(parents=True, exist_ok=True)
        settings.write_text("[backups]\nenabled = false\n")


def peak_rss(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def result_of(reply: bytes) -> Json:
    message = json.loads(reply or "{}")
    if "result" not in message:
        raise WrongAnswer(f"the sidecar answered {reply[:2000]!r}")
    result: Json = message["result"]
    return result


def prompt(session_id: str, text: str) -> Json:
    """The params that append one prompt."""
    return {"sessionId": session_id, "entries": [{"kind": "message", "role": "user", "content": text}]}
