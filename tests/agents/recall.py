#!/usr/bin/env python3
"""Lets the real agents edit and commit, and then find and read each other's work through `threadkeep mcp`.

    export AGENT_PATH=$(tests/agents/install_agents.sh target/agents)
    cargo build && tests/agents/recall.py [--quick] [--versions old|new|more] [--also NAME] [--keep DIR]

Each agent writes and edits a file of its own, reads notes.md, fails to edit that, and commits. `search --file` and
`--commit` have to say just that. Then each agent asks the server, which `threadkeep setup` has installed, for the
files of the others. With --quick only Codex works, and the others find that.

$THREADKEEP_BIN names another binary. Needs git, and what run_agent.sh needs: Linux, root and iproute2.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from carry import ROUTES, TARGETS, Failure, Machine
from check_resume import THREADKEEP

# What each agent needs to edit and run commands with nobody there to ask. The server's tools need no flag.
PERMISSIONS = {
    "claude-code": ["--allowedTools=Bash,Edit,Write,Read"],
    "codex": ["--sandbox=danger-full-access"],
    "copilot-cli": ["--allow-all"],
    "gemini-cli": ["--yolo"],
    "qwen-code": ["--yolo"],
    "opencode-2": ["--auto"],
}
WITHOUT_MCP = {"pi"}
NEW_REPOSITORY = (
    "git init -q -b main && git config user.name Dev && git config user.email dev@example.com"
    " && mkdir src && echo notes >notes.md && git add . && git commit -qm Start"
)


def word(name: str) -> str:
    return name.replace("-", "")


def ask(machine: Machine, name: str, prompt: str, flags: Sequence[str] = ()) -> None:
    command = list(TARGETS[name].headless)
    # Gemini CLI takes the word after -p for the prompt, and goose that after -t.
    place = len(command) - (command[-1] in ("-p", "-t"))
    machine.run(*command[:place], *flags, *command[place:], prompt)


def hits(machine: Machine, *flags: str) -> list[tuple[str, str]]:
    return [(hit["agent"], hit["relation"]) for hit in machine.threadkeep("search", *flags)["hits"]]


def expect(machine: Machine, what: str, actual: object, expected: object) -> None:
    print(f"{'ok  ' if actual == expected else 'FAIL'} {what}", flush=True)
    if actual != expected:
        machine.faults.append(f"{what}: got {actual}, expected {expected}")


def check_work(machine: Machine, name: str) -> None:
    agent, path = TARGETS[name].agent, f"src/{word(name)}.ts"
    ask(machine, name, f"ASK_{word(name)} #work", PERMISSIONS.get(name, ()))
    machine.threadkeep("import", "--all")
    expect(machine, f"{name} changed its file twice", hits(machine, "--file", path), [(agent, "changed")] * 2)
    expect(
        machine, f"{name} only read notes.md", hits(machine, "--file", "notes.md", "--agent", agent), [(agent, "read")]
    )
    commit = machine.run("git", "rev-parse", "HEAD").strip()
    expect(machine, f"{name} made its commit", hits(machine, "--commit", commit), [(agent, "committed")])
    amended = machine.run("sh", "-c", "git commit -q --amend -m Reworded && git rev-parse --short HEAD").strip()
    likely = [(agent, "likelyCommitted")] * 2
    expect(machine, f"{name} likely made the amended commit", hits(machine, "--commit", amended), likely)


def check_recall(machine: Machine, name: str, others: list[str]) -> None:
    ask(machine, name, f"ASK_recall #recall={','.join(map(word, others))}")
    sent = max((json.dumps(request["body"]) for request in machine.requests("turn")), key=len)
    # Only a page of the other session has both its first prompt and its last reply.
    read = [other for other in others if f"ASK_{word(other)}" in sent and f"ANS_{word(other)}" in sent]
    expect(machine, f"{name} finds and reads {', '.join(others)}", read, others)


def check_all(machine: Machine, route: tuple[str, ...], workers: Sequence[str]) -> None:
    machine.home.mkdir(parents=True)
    machine.run("sh", "-c", NEW_REPOSITORY)
    for name in workers:
        check_work(machine, name)
    machine.run("threadkeep", "setup", "--yes")
    for name in route:
        others = [other for other in workers if other != name]
        if others and name not in WITHOUT_MCP:
            check_recall(machine, name, others)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="one agent works, in the newest versions")
    parser.add_argument("--versions", choices=ROUTES, help="only this one of carry.py's routes")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the homes and requests in this new folder")
    parser.add_argument("--also", action="append", default=[], choices=TARGETS, help="one more agent")
    args = parser.parse_args()
    only = args.versions or ("new" if args.quick else None)

    faults = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).resolve()
        (folder / "bin").mkdir(parents=True)
        shutil.copy(THREADKEEP, folder / "bin/threadkeep")
        for versions in [only] if only else ROUTES:
            route = (*ROUTES[versions], *args.also)
            machine = Machine(folder / versions, folder / "bin", route, is_moved=False)
            try:
                check_all(machine, route, ["codex", *args.also] if args.quick else route)
            except Failure as failure:
                machine.faults.append(str(failure))
            faults += machine.faults
    print("\n".join(faults) or "all passed")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
