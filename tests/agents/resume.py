#!/usr/bin/env python3
"""Has `threadkeep resume` start the real agents, and hands one session from each to the next.

    export AGENT_PATH=$(tests/agents/install_agents.sh target/agents)
    cargo build && tests/agents/resume.py [--quick] [AGENT...]

Every agent's folder is moved by its own variable. Each agent must send its model all that was said before,
in whichever agent. Without --quick it is then resumed again, which must need no second export.
Needs what run_agent.sh needs: Linux, root and iproute2.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from check_resume import RUN

ROOT = Path(__file__).resolve().parents[2]
CWD = "/home/dev/shop"
VARIABLES = {
    "CLAUDE_CONFIG_DIR": "/home/dev/moved/claude",
    "CODEX_HOME": "/home/dev/moved/codex",
    "PI_CODING_AGENT_DIR": "/home/dev/moved/pi",
    "GEMINI_CLI_HOME": "/home/dev/moved/gemini",
    "XDG_DATA_HOME": "/home/dev/moved/data",
}
# run_agent.sh puts the mock's address into the usual folders.
SETTINGS = {".codex/config.toml": "codex", ".pi/agent/models.json": "pi", ".gemini/settings.json": "gemini/.gemini"}
# The arguments with which each agent answers one prompt and ends.
HEADLESS = {
    "claude-code": ["-p"],
    "codex": [],
    "pi": ["-p"],
    "gemini-cli": ["--skip-trust", "-p"],
    "opencode": [],
}
ACCEPT = ["--accept", "approval,sandbox"]
# These would ask the provider that the agent before them used, and they have no key for it.
OVERRIDES = {agent: ["--provider", "anthropic", "--model", "claude-sonnet-4-5"] for agent in ("pi", "opencode")}
# These two have a subcommand for that, which a wrapper on the PATH adds.
WRAPPERS = {
    "codex": """for word; do
    shift
    case $word in --ask-for-approval=* | --sandbox=*) ;; *) set -- "$@" "$word" ;; esac
done
set -- exec "$@" --skip-git-repo-check""",
    "opencode": '[ "$1" = import ] || set -- run "$@"',
}


class Machine:
    def __init__(self, scratch):
        self.home, self.log = scratch / "home", scratch / "requests.jsonl"
        shutil.copytree(ROOT / "tests/fixtures/recorded/claude-code/tools/.claude", self.home / "moved/claude")
        (self.home / "bin").mkdir()
        shutil.copy(ROOT / "target/debug/threadkeep", self.home / "bin")
        for program, script in WRAPPERS.items():
            wrapper = self.home / "bin" / program
            wrapper.write_text(f'#!/bin/sh\n{script}\nPATH=${{PATH#*:}} exec {program} "$@"\n')
            wrapper.chmod(0o755)
        # Codex runs on the mock as a provider of its own, which the check does not know.
        (self.home / ".config/threadkeep").mkdir(parents=True)
        (self.home / ".config/threadkeep/config.toml").write_text('providers = ["mock"]\n')
        self.threadkeep("import", "--all")
        for path, folder in SETTINGS.items():
            (self.home / "moved" / folder).mkdir(parents=True)
            shutil.move(self.home / path, self.home / "moved" / folder)

    def threadkeep(self, *args):
        self.log.write_text("")
        variables = [f"{name}={value}" for name, value in VARIABLES.items()]
        start = ["sh", "-c", 'PATH=$HOME/bin:$PATH exec threadkeep "$@"', "sh"]
        command = [RUN, self.home, CWD, self.log, "env", *variables, *start, *args]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{args}: exit {done.returncode}: {(done.stderr or done.stdout)[-600:]}"
        return done.stdout

    def ask(self, session, agent, prompt, earlier):
        self.threadkeep(
            "resume", session, "--in", agent, *ACCEPT, *OVERRIDES.get(agent, []), "--", *HEADLESS[agent], prompt
        )
        requests = [json.loads(line) for line in self.log.read_text(encoding="utf-8").splitlines()]
        sent = [json.dumps(request["body"]) for request in requests if request["kind"] == "turn"]
        sent = next((body for body in sent if prompt in body), None)
        assert sent, "the prompt never reached the model"
        missing = [marker for marker in earlier if marker not in sent]
        assert not missing, f"{missing} did not reach the model"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("agents", nargs="*", metavar="AGENT", default=[*HEADLESS, "claude-code"])
    parser.add_argument("--quick", action="store_true", help="one turn in each agent")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        machine = Machine(Path(scratch))
        session = json.loads(machine.threadkeep("list", "--json"))["sessions"][0]["sessionId"]
        expected = json.loads((ROOT / "tests/fixtures/recorded/claude-code/tools/expected.json").read_text())
        said = [marker for marker in expected["in_window"] if not marker.startswith("THK_")]
        for agent in args.agents:
            for turn in range(1 if args.quick else 2):
                if turn:
                    ready = machine.threadkeep("resume", session, "--in", agent, *ACCEPT, "--json")
                    assert json.loads(ready)["files"] == [], f"{agent} was given the session again: {ready}"
                prompt = f"ASK_turn{len(said)}x"
                machine.ask(session, agent, prompt, said)
                said += [prompt, prompt.replace("ASK", "ANS")]
            print(f"ok   {agent}", flush=True)
        machine.threadkeep("import", "--all")
        sessions = json.loads(machine.threadkeep("list", "--json"))["sessions"]
        assert [each["sessionId"] for each in sessions] == [session], f"the session fell apart: {sessions}"
        assert said[-1] in machine.threadkeep("show", session), "the last reply is missing"
    return 0


if __name__ == "__main__":
    sys.exit(main())
