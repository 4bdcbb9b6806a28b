"""The acpx client, the proxy and a real agent, against the mock model.

    AGENT_PATH=dir:dir real_agents.py THREADKEEP_BINARY ACPX

For each agent it runs itself beside the mock, as the first process of a namespace. What acpx leaves running in the
background thus stays among its descendants, and cannot outlive it.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

SELF = Path(__file__).resolve()
RUN = SELF.parent.parent / "agents" / "run_agent.sh"
BINARY, ACPX = sys.argv[1:3]
# The agent's command, and the folder in which it keeps its own sessions.
AGENTS = {"gemini --skip-trust --acp": ".gemini/tmp", "opencode acp": ".local/share/opencode"}


def kill_descendants():
    """A killed child's own children become ours, and are found in the next round."""
    while children := Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
        for child in map(int, children):
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def check(agent, log):
    def acpx(*arguments):
        proxied = f"{shlex.quote(BINARY)} acp -- {agent}"
        command = [ACPX, "--agent", proxied, "--format", "json", "--approve-all", *arguments]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        kill_descendants()
        assert done.returncode == 0, (arguments, done.stdout[-3000:], done.stderr[-3000:])
        return done.stdout

    def prompt(text):
        """How the session was restored, and what the model was sent."""
        traffic = [json.loads(line) for line in acpx("prompt", text).splitlines()]
        restored = [(message.get("result") or {}).get("_meta", {}).get("threadkeep") for message in traffic]
        turns = [line for line in log.read_text().splitlines() if json.loads(line)["kind"] == "turn" and text in line]
        return [it["restoredBy"] for it in restored if it], turns[0]

    acpx("sessions", "new")
    prompt("ASK_first #tool")
    listed = json.loads(acpx("sessions", "list"))["sessions"]
    assert any("first" in session.get("title", "") for session in listed), listed

    means, sent = prompt("ASK_second")
    assert means in (["load"], ["resume"]), means
    assert all(marker in sent for marker in ("ASK_first", "OUT_first", "ANS_first")), sent[-3000:]
    print(f"ok   {agent}: restored by {means[0]} after a kill", flush=True)

    shutil.rmtree(Path.home() / AGENTS[agent])
    means, sent = prompt("ASK_third")
    assert means == ["transcript"], means
    assert all(marker in sent for marker in ("ASK_first", "ANS_first", "ANS_second")), sent[-3000:]
    print(f"ok   {agent}: restored by transcript after it lost its own sessions", flush=True)


def run_isolated(agent):
    with tempfile.TemporaryDirectory() as scratch:
        home, log = Path(scratch, "home"), Path(scratch, "requests.jsonl")
        home.mkdir()
        namespace = ["unshare", "--pid", "--kill-child", "--mount-proc"]
        command = [RUN, home, "/home/dev/shop", log, *namespace, sys.executable, SELF, BINARY, ACPX, agent, log]
        return subprocess.run(command, env={**os.environ, "LIMIT": "300"}).returncode


if len(sys.argv) > 3:
    assert os.getpid() == 1, "this step removes an agent's sessions, so it runs only in its scratch home"
    check(sys.argv[3], Path(sys.argv[4]))
else:
    with ThreadPoolExecutor() as pool:
        sys.exit(any(list(pool.map(run_isolated, AGENTS))))
