#!/usr/bin/env python3
"""Exports compacted sessions through the protocol, and has each real agent resume them without its interface.

    export AGENT_PATH=$(tests/agents/install_agents.sh target/agents)
    cargo build && tests/agents/pairs.py [--source AGENT] [--target AGENT]

For each source and target, a compacted session is imported, given one more turn, and exported. The target must send
exactly the window, in order and with structured tool calls, and what it adds must then continue the original session.
`api` is a session made through the protocol. carry.py tests `threadkeep resume` and the agents' interfaces.
Needs what run_agent.sh needs: Linux, root and iproute2.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from check_resume import CWD, PROBE, ROOT, RUN, THREADKEEP, commands

CASES = {
    "claude-code": "compact-twice",
    "codex": "compact-twice",
    "pi": "compact-twice",
    "gemini-cli": "compress-rewind",
    "opencode": "compaction",
}
ADDED = [
    {"kind": "message", "role": "user", "content": "ASK_added"},
    {"kind": "toolCall", "callId": "call_added", "name": "lookup", "input": {"key": "ARG_added"}},
    {"kind": "toolResult", "callId": "call_added", "content": "OUT_added"},
    {"kind": "message", "role": "assistant", "content": "ANS_added"},
]
RESULT_TYPES = {"tool_result", "function_call_output", "custom_tool_call_output"}


class Sidecar:
    def __init__(self, scratch):
        self.process = subprocess.Popen(
            [THREADKEEP, "serve", "--db", scratch / "sessions.db"],
            env={"HOME": str(scratch)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        self.call("initialize", clientInfo={"name": "pairs"})

    def call(self, method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        if "error" in reply:
            raise AssertionError(f"{method}: {reply['error']['message']}")
        return reply["result"]


def source_session(sidecar, source, case):
    """Its id, the markers that its window has in order, and those that it must not have."""
    if source == "api":
        session = sidecar.call("session/create", cwd=CWD)["session"]["sessionId"]
        old = {"kind": "message", "role": "user", "content": "ASK_old"}
        summary = {"kind": "anchor", "anchorType": "handoff", "content": "SUM_api"}
        sidecar.call("session/append", sessionId=session, entries=[old, summary])
        return session, ["SUM_api"], ["ASK_old"]
    home = ROOT / "tests/fixtures/recorded" / source / case
    expected = json.loads((home / "expected.json").read_text(encoding="utf-8"))
    imported = sidecar.call("session/import", path=str(home))["sessions"]
    session = next(each["sessionId"] for each in imported if each["nativeId"] == expected["session_id"])
    # Reasoning goes only to the provider that signed it.
    present, absent = ([m for m in expected[key] if not m.startswith("THK_")] for key in ("in_window", "not_in_window"))
    return session, present, absent


def tool_results(value):
    """The JSON text of each structured tool result in a request, whichever API's."""
    if isinstance(value, list):
        return [result for item in value for result in tool_results(item)]
    if not isinstance(value, dict):
        return []
    if value.get("type") in RESULT_TYPES or value.get("role") == "tool" or "functionResponse" in value:
        return [json.dumps(value)]
    return tool_results(list(value.values()))


def resume(home, log, target, exported):
    """The conversation that the agent sends to its model on resuming."""
    main = Path(exported["files"][0]).relative_to(home)
    # Without its model, Codex changes to its default one and compacts first.
    words = [word for command in exported["resume"]["commands"] for word in command]
    model = next((word.removeprefix("--model=") for word in words if word.startswith("--model=")), None)
    for command in commands({"agent": target, "session_id": exported["nativeId"], "transcript": main, "model": model}):
        if model and command[:2] == ["opencode", "run"]:
            command.insert(2, f"--model={model}")
        done = subprocess.run(
            [RUN, home, CWD, log, *command], stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, f"exit {done.returncode}: {(done.stderr or done.stdout)[-400:]}"
    for request in map(json.loads, log.read_text(encoding="utf-8").splitlines()):
        sent = request["body"].get("messages") or request["body"].get("input") or request["body"].get("contents")
        if request["kind"] == "turn" and PROBE in json.dumps(sent):
            return sent
    raise AssertionError("the prompt never reached the model")


def check(sidecar, scratch, source, case, target):
    session, present, absent = source_session(sidecar, source, case)
    sidecar.call("session/append", sessionId=session, entries=ADDED)
    present += ["ASK_added", "ARG_added", "OUT_added", "ANS_added"]
    before = sidecar.call("session/window", sessionId=session)["entries"]

    home, log = scratch / "home", scratch / "requests.jsonl"
    log.touch()
    exported = sidecar.call("session/export", sessionId=session, format=target, path=str(home))
    sent = resume(home, log, target, exported)
    text, results = json.dumps(sent), "".join(tool_results(sent))
    found = sorted((marker for marker in present + absent if marker in text), key=text.index)
    assert found == present, f"sent {found}, not {present}"
    outputs = json.dumps([entry for entry in before if entry["kind"] == "toolResult"])
    flattened = [marker for marker in present if marker in outputs and marker not in results]
    assert not flattened, f"{flattened} are not in structured tool results"

    imported = sidecar.call("session/import", path=str(home), format=target)["sessions"]
    statuses = [each["status"] for each in imported if each["sessionId"] == session]
    assert "extended" in statuses, f"the agent's turn did not continue the session: {imported}"
    after = sidecar.call("session/window", sessionId=session)["entries"]
    assert after[: len(before)] == before, "the agent's turn changed the earlier window"
    assert "ANS_probe" in json.dumps(after[len(before) :]), "the agent's reply is missing"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--source", action="append", choices=[*CASES, "api"])
    parser.add_argument("--target", action="append", choices=CASES)
    args = parser.parse_args()

    cases = {**CASES, "api": "compacted"}
    runs = [(source, cases[source], target) for target in args.target or CASES for source in args.source or cases]
    failed = 0
    for source, case, target in runs:
        with tempfile.TemporaryDirectory() as scratch:
            sidecar = Sidecar(Path(scratch))
            try:
                check(sidecar, Path(scratch), source, case, target)
                print(f"ok   {source}/{case} -> {target}", flush=True)
            except AssertionError as error:
                failed += 1
                print(f"FAIL {source}/{case} -> {target}: {error}", flush=True)
            finally:
                sidecar.process.communicate()
    print(f"{len(runs) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
