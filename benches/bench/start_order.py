"""Lists the functions that run when a sidecar starts and gives a window, and then those of other quick calls."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from .data import Json
from .sidecar import Sidecar, prompt, result_of

HEADER = "# Written by benches/start-order, and read by build.rs.\n"
SESSION = {"sessionId": "s"}
CONFIG = {"provider": "anthropic", "model": "claude-sonnet-4-5", "approval": "interactive"}


def main() -> None:
    binary, output = (Path(argument) for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        with Sidecar(binary, home) as sidecar:
            sidecar.call("session/create", config=CONFIG, **SESSION)
            sidecar.call("session/append", entries=_entries(), **SESSION)
        # The list keeps this order, so the functions of a start and a window lie closest together.
        runs = [
            _serve(binary, home, {"session/window": SESSION}),
            _serve(binary, home, {"session/list": {}, "session/switch": SESSION, "session/append": prompt("s", "Hi")}),
            _run(binary, home, ["list"])[0],
        ]
    patterns = dict.fromkeys(pattern for functions in runs for pattern in sorted(map(_pattern, functions)))
    output.write_text(HEADER + "".join(f"{pattern}\n" for pattern in patterns))


def _entries() -> list[Json]:
    """A compacted conversation of real text, of which some is long enough to be stored apart."""
    text = "".join(page.read_text() for page in sorted(Path("docs").glob("*.md"))).replace('"', "")
    usage = {"inputTokens": 100, "outputTokens": 10, "costUsd": 0.0123}
    summary = {"kind": "anchor", "anchorType": "handoff", "content": text[:1_000], "usage": usage}
    message = {"kind": "message", "role": "assistant", "usage": usage}
    replies = [{**message, "content": text[start : start + 1_000]} for start in range(0, 200_000, 1_000)]
    return [summary, *replies, {**message, "content": text[:50_000]}]


def _serve(binary: Path, home: Path, calls: dict[str, object]) -> set[str]:
    calls = {"initialize": {"clientInfo": {"name": "start-order"}}, **calls}
    requests = ({"jsonrpc": "2.0", "id": 1, "method": method, "params": params} for method, params in calls.items())
    functions, replies = _run(binary, home, ["serve"], "".join(f"{json.dumps(each)}\n" for each in requests))
    for reply in replies.splitlines():
        result_of(reply)
    return functions


def _run(binary: Path, home: Path, arguments: list[str], stdin: str = "") -> tuple[set[str], bytes]:
    """Returns the functions of `binary` that ran, and its output."""
    trace = home / "trace"
    valgrind = ["valgrind", "--quiet", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]
    command = [*valgrind, f"--callgrind-out-file={trace}", str(binary), "--db", str(home / "sessions.db"), *arguments]
    environment = {"HOME": str(home), "PATH": "/usr/local/bin:/usr/bin"}
    output = subprocess.run(command, input=stdin.encode(), env=environment, stdout=subprocess.PIPE, check=True).stdout
    functions, is_ours = set(), False
    for line in trace.read_text().splitlines():
        if line.startswith("ob="):
            # Valgrind names no file for the functions that an earlier list has put into their own section.
            is_ours = line in (f"ob={binary}", "ob=???")
        elif is_ours and (name := re.match(r"fn=([A-Za-z_][\w.$]*)", line)):
            functions.add(name[1])
    if not functions:
        sys.exit(f"{binary} has no symbols")
    return functions, output


def _pattern(function: str) -> str:
    """Leaves out what changes from build to build: the hash of a Rust function, and a compiler's suffix."""
    if hashed := re.fullmatch(r"(_ZN.*17h)[0-9a-f]{16}E.*", function):
        return f"{hashed[1]}*"
    name, has_suffix, _ = function.partition(".")
    return f"{name}.*" if has_suffix else name


if __name__ == "__main__":
    main()
