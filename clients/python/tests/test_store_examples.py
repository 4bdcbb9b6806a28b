"""The README's examples, run twice against the mock model: the second run must remember the first."""

import subprocess
import sys

from sandbox import PACKAGE, run_python, scratch_env

# As `python -m asyncio` does, this allows `await` outside a function.
RUN = """
import ast, asyncio, sys
asyncio.run(eval(compile(sys.argv[1], "README.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)))
"""


def example(heading):
    section = (PACKAGE / "README.md").read_text().split(f"### {heading}\n")[1]
    code = section.split("```python\n")[1].split("```")[0]
    assert len(code.splitlines()) <= 10
    return code


def test_the_claude_agent_sdks_example(tmp_path):
    run_python(tmp_path, "-c", RUN, example("Claude Agent SDK"))
    printed, [request] = run_python(tmp_path, "-c", RUN, example("Claude Agent SDK"))
    assert "result='Carrying on.'" in printed
    assert [message["role"] for message in request["messages"]] == ["user", "assistant", "user"]


def test_the_openai_agents_sdks_example(tmp_path, responses_api):
    env = {
        **scratch_env(tmp_path),
        "OPENAI_BASE_URL": responses_api.url,
        "OPENAI_API_KEY": "dummy",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
    }
    command = [sys.executable, "-c", RUN, example("OpenAI Agents SDK")]
    printed = [subprocess.check_output(command, cwd=tmp_path, env=env, text=True) for _ in range(2)]
    assert printed == ['{"title":"Shop work"}\n'] * 2
    assert [item["role"] for item in responses_api.requests()[-1]["input"]] == ["user", "assistant", "user"]
