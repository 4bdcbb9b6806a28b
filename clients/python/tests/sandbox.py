"""Runs a program beside the mock model, with a scratch home, an empty environment and a private network."""

import json
import os
import subprocess
import sys
from pathlib import Path

from threadkeep import find_binary

PACKAGE = Path(__file__).parent.parent
RUN_AGENT = PACKAGE.parents[1] / "tests/agents/run_agent.sh"
SHOP = "/home/dev/shop"


def scratch_env(home):
    """An environment in which Python finds this package and the sidecar, and no real home."""
    return {"HOME": str(home), "THREADKEEP_BIN": find_binary(), "PYTHONPATH": str(PACKAGE / "src")}


def run_python(home, *args, project=SHOP):
    """Returns what Python printed, and the bodies of the requests that offered the model tools."""
    home.mkdir(exist_ok=True)
    log = home / "requests.jsonl"
    log.write_text("")
    python = ["env", f"PYTHONPATH={PACKAGE / 'src'}", f"THREADKEEP_BIN={find_binary()}", sys.executable]
    env = {"AGENT_PATH": os.path.dirname(sys.executable), "PATH": os.environ["PATH"]}
    printed = subprocess.check_output([RUN_AGENT, home, project, log, *python, *args], env=env, text=True)
    requests = [json.loads(line) for line in log.read_text().splitlines()]
    return printed.strip(), [request["body"] for request in requests if request["kind"] == "turn"]
