#!/usr/bin/env python3
"""Runs `threadkeep setup` in a scratch home, and then a turn in the real agent, which must arrive with no import.

    export AGENT_PATH=$(tests/agents/install_agents.sh target/agents)
    cargo build && tests/agents/stay_current.py [--quick] [--target NAME] [--moved]

The model must also be able to call the MCP server, `doctor` must find that the hook works, and an undo must
leave nothing of ours. The database has an awkward path. `--moved` moves every agent's folder by its variable.
$THREADKEEP_BIN names another binary. Needs what run_agent.sh needs: Linux, root and iproute2.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from carry import TARGETS, Failure, Machine
from check_resume import THREADKEEP

DATABASE = "/home/dev/it's my state/sessions.db"
QUICK = ["claude-code", "codex", "pi"]
WITH_SUBAGENTS = {"claude-code", "cline", "codex", "copilot-cli", "gemini-cli", "goose", "opencode", "opencode-2"}
# The input stays open until the reply has come, since Codex ends with it.
LIST_CODEX_HOOKS = """
coproc codex app-server
echo '{"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}' >&"${COPROC[1]}"
echo '{"id": 2, "method": "hooks/list", "params": {}}' >&"${COPROC[1]}"
grep -m 1 currentHash <&"${COPROC[0]}"
"""


def expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise Failure(f"{what}: {actual!r}, not {expected!r}")


def threadkeep(machine: Machine, *arguments: str) -> Any:
    return machine.threadkeep("--db", DATABASE, *arguments)


def hook_state(machine: Machine, agent: str) -> str:
    return str(next(hook["state"] for hook in threadkeep(machine, "doctor")["hooks"] if hook["agent"] == agent))


def trust_hook_in_codex(machine: Machine) -> None:
    """Records what Codex does when its user trusts the hook in /hooks."""
    (hook,) = json.loads(machine.run("bash", "-c", LIST_CODEX_HOOKS))["result"]["data"][0]["hooks"]
    expect("the hook's trust after setup", hook["trustStatus"], "untrusted")
    config = machine.home / Path(hook["sourcePath"]).relative_to("/home/dev").with_name("config.toml")
    with config.open("a", encoding="utf-8") as out:
        out.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')


def check(name: str, folder: Path, is_moved: bool) -> None:
    target, machine = TARGETS[name], Machine(folder, folder, (name,), is_moved)
    (folder / "threadkeep").symlink_to(THREADKEEP)
    machine.use(())
    settings = machine.home / ".config/threadkeep/config.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text("[import]\ncatch_up = false\n", encoding="utf-8")

    threadkeep(machine, "setup", "--yes")
    if name == "codex":
        expect("the hook before it is trusted", hook_state(machine, "codex"), "blocked")
        trust_hook_in_codex(machine)
    # Without --standalone, opencode 2 starts a service first.
    flags = ["--standalone"] if name == "opencode-2" else []
    prompt = "ASK_turn #sub" if name in WITH_SUBAGENTS else "ASK_turn"
    # All processes end with the run, also a hook that the agent has not waited for. Cline's starts as a script.
    then_wait = '"$@" && while grep -qsxzE "[h]ook|.*/[T]askComplete.mjs" /proc/*/cmdline; do sleep 0.1; done'
    machine.run("sh", "-c", then_wait, "sh", *target.headless, *flags, prompt)

    (session,) = threadkeep(machine, "list")["sessions"]
    expect("the reply has arrived", "ANS_turn" in json.dumps(threadkeep(machine, "show", session["sessionId"])), True)
    findings = threadkeep(machine, "doctor")
    expect("sessions with subagents", findings["store"]["sessionCount"], 2 if name in WITH_SUBAGENTS else 1)
    expect("the hook", hook_state(machine, target.agent), "working")

    machine.run(*target.headless, *flags, "ASK_search #recall=absent")
    expect("the server has answered the model", "No session matches" in json.dumps(machine.requests("turn")), True)

    undone = threadkeep(machine, "setup", "--undo", "--yes")["agents"]
    paths = [machine.home / Path(file["path"]).relative_to("/home/dev") for agent in undone for file in agent["files"]]
    left = [path for path in paths if path.exists() and "threadkeep" in path.read_text(encoding="utf-8")]
    expect("files with something of ours after the undo", left, [])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help=f"only {', '.join(QUICK)}")
    parser.add_argument("--target", action="append", choices=TARGETS)
    parser.add_argument("--moved", action="store_true")
    args = parser.parse_args()

    failed = 0
    for name in args.target or (QUICK if args.quick else TARGETS):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                check(name, Path(scratch), args.moved)
                print(f"ok   {name}", flush=True)
            except (Failure, ValueError) as error:
                failed += 1
                print(f"FAIL {name}: {error}", flush=True)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
