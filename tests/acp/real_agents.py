"""The acpx client, the proxy and a real agent, against the mock model.

    AGENT_PATH=dir:dir real_agents.py THREADKEEP_BINARY ACPX

Each step runs in a process namespace of its own, so all that it has started is killed when acpx returns.
"""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

RUN = Path(__file__).resolve().parent.parent / "agents" / "run_agent.sh"
BINARY, ACPX = sys.argv[1:3]
# The agent's command, and the folder in which it keeps its own sessions.
AGENTS = {"gemini --skip-trust --acp": ".gemini/tmp", "opencode acp": ".local/share/opencode"}


def check(agent, own_sessions, scratch):
    home, log = scratch / "home", scratch / "requests.jsonl"
    home.mkdir()

    def acpx(*arguments):
        proxied = f"{shlex.quote(BINARY)} acp -- {agent}"
        client = [ACPX, "--agent", proxied, "--format", "json", "--approve-all", *arguments]
        command = [RUN, home, "/home/dev/shop", log, "unshare", "--pid", "--fork", "--mount-proc", *client]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == 0, (arguments, done.stdout[-3000:], done.stderr[-3000:])
        return done.stdout

    def prompt(text):
        """How the session was restored, and what the model was sent."""
        log.write_text("")
        traffic = [json.loads(line) for line in acpx("prompt", text).splitlines()]
        restored = [(message.get("result") or {}).get("_meta", {}).get("threadkeep") for message in traffic]
        turns = [line for line in log.read_text().splitlines() if json.loads(line)["kind"] == "turn" and text in line]
        return [it["restoredBy"] for it in restored if it], turns[0]

    acpx("sessions", "new")
    prompt("ASK_first #tool")
    listed = json.loads(acpx("sessions", "list"))["sessions"]
    assert any("first" in session.get("title", "") for session in listed), listed

    means, sent = prompt("ASK_second")
    assert means in (["load"], ["resume"], ["transcript"]), means
    assert all(marker in sent for marker in ("ASK_first", "OUT_first", "ANS_first")), sent[-3000:]
    print(f"ok   {agent}: restored by {means[0]} after a kill", flush=True)

    shutil.rmtree(home / own_sessions)
    means, sent = prompt("ASK_third")
    assert means == ["transcript"], means
    assert all(marker in sent for marker in ("ASK_first", "ANS_first", "ANS_second")), sent[-3000:]
    print(f"ok   {agent}: restored by transcript after it lost its own sessions", flush=True)


for agent, own_sessions in AGENTS.items():
    with tempfile.TemporaryDirectory() as scratch:
        check(agent, own_sessions, Path(scratch))
