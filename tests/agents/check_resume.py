#!/usr/bin/env python3
"""Does the real agent resume these files and send their history to the model?

    AGENT_PATH=dir:dir check_resume.py CASE_DIR...

A case is a folder laid out like HOME, plus expected.json with agent, session_id, cwd, transcript,
in_window and not_in_window. It is copied first, never changed. To check an export, put the exported
files and such an expected.json in a folder. Exit status 1 if any case fails.
For opencode, agent_version selects the commands, and AGENT_PATH must lead to that major version.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
THREADKEEP = Path(os.environ.get("THREADKEEP_BIN") or ROOT / "target/debug/threadkeep").resolve()
RUN = Path(__file__).resolve().with_name("run_agent.sh")
CWD = "/home/dev/shop"
PROBE = "ASK_probe"

Case = dict[str, Any]


def opencode_commands(case: Case) -> list[list[str]]:
    export, prompt = f"/home/dev/{case.get('transcript')}", ["--session", case["session_id"], PROBE]
    if case.get("agent_version", "1.").startswith("1."):
        return [["opencode", "import", export], ["opencode", "run", *prompt]]
    # Without --standalone, opencode 2 starts a service first.
    return [["opencode", "session", "import", "--standalone", export], ["opencode", "run", "--standalone", *prompt]]


def commands(case: Case) -> list[list[str]]:
    sid = case["session_id"]
    # codex exec does not restore the model, and a model switch can force a compaction first.
    pin = ["--model", case["model"]] if case.get("model") else []
    # Cline resumes only in its terminal interface.
    typed = [str(RUN.with_name("type_into.py")), "wait:Ask anything", "settle", f"say:{PROBE}", "wait:ANS_probe", "--"]
    return {
        "cline": [[*typed, "cline", "--id", sid]],
        "claude-code": [["claude", "-p", "--resume", sid, PROBE]],
        "codex": [["codex", "exec", "resume", "--skip-git-repo-check", *pin, sid, PROBE]],
        "pi": [["pi", "--session", sid, "-p", PROBE]],
        "gemini-cli": [["gemini", "--skip-trust", "--resume", sid, "-p", PROBE]],
        "qwen-code": [["qwen", "--resume", sid, PROBE]],
        # Its import gives a new id, so the newest session is resumed.
        "goose": [
            ["goose", "session", "import", f"/home/dev/{case.get('transcript')}"],
            ["goose", "run", "--resume", *pin, "-t", PROBE],
        ],
        "opencode": opencode_commands(case),
        "copilot-cli": [["copilot", f"--resume={sid}", "-p", PROBE]],
    }[case["agent"]]


def output(command: list[str | Path], env: dict[str, str] | None = None) -> str:
    """What a command prints. Raises RuntimeError if it fails."""
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"exit {done.returncode}: {(done.stderr or done.stdout)[-400:].strip()}")
    return done.stdout


def first_request(log: Path, prompt: str) -> tuple[str, str]:
    """The model asked for, and the conversation sent to it, in the first turn that has the prompt."""
    for request in map(json.loads, log.read_text(encoding="utf-8").splitlines()):
        body = request["body"]
        sent = json.dumps(body.get("messages") or body.get("input") or body.get("contents"), ensure_ascii=False)
        if request["kind"] == "turn" and prompt in sent:
            return body.get("model") or request["path"].split("/")[-1].split(":")[0], sent
    raise RuntimeError("the prompt never reached the model")


def resume(folder: str | Path, case: Case) -> tuple[str, str]:
    """The first request after resuming a copy of the folder."""
    with tempfile.TemporaryDirectory() as scratch:
        home, log = Path(scratch, "home"), Path(scratch, "requests.jsonl")
        shutil.copytree(folder, home, ignore=shutil.ignore_patterns("expected.json"), copy_function=shutil.copyfile)
        log.touch()
        for command in commands(case):
            output([RUN, home, case["cwd"], log, *command])
        return first_request(log, PROBE)


def check(folder: str) -> bool:
    case = json.loads(Path(folder, "expected.json").read_text(encoding="utf-8"))
    try:
        model, sent = resume(folder, case)
    except RuntimeError as error:
        print(f"FAIL {folder}: {error}")
        return False
    problems = [f"missing {m}" for m in case["in_window"] if m not in sent]
    problems += [f"unexpected {m}" for m in case["not_in_window"] if m in sent]
    print("FAIL" if problems else "ok  ", folder, f"(resumed on {model})", ", ".join(problems), flush=True)
    return not problems


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(0 if all([check(folder) for folder in sys.argv[1:]]) else 1)
