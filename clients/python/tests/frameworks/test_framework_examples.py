"""The README's examples, run twice against the mock model: the second run must remember the first."""

import subprocess
import sys

import pytest
from messages_api import text
from sandbox import scratch_env
from sessions import said
from test_store_examples import example

# As `python -m asyncio` does, this allows `await` outside a function. Code without one runs at once.
# Both runs share a process, since importing an SDK takes seconds. Each has a sidecar of its own.
RUN = """
import ast, asyncio, sys
code = compile(sys.argv[1], "README.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
for _ in range(2):
    if awaitable := eval(code, {}):
        asyncio.run(awaitable)
"""


@pytest.mark.parametrize("heading", ["pydantic-ai", "LangGraph"])
def test_the_example(heading, api, tmp_path):
    env = {
        **scratch_env(tmp_path),
        "ANTHROPIC_BASE_URL": api.url,
        "ANTHROPIC_API_KEY": "dummy",
    }
    api.script([text("Good day")], [text("Again?")])
    command = [sys.executable, "-c", RUN, example(heading)]
    assert subprocess.check_output(command, cwd=tmp_path, env=env, text=True) == "Good day\nAgain?\n"
    assert said(api.requests[-1]) == ["Hello", "Good day", "Hello"]
