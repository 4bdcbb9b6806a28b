import re
import subprocess
import sys
from pathlib import Path

import pytest
from threadkeep import find_binary

PACKAGE = Path(__file__).parent.parent


@pytest.mark.parametrize("heading", ["Claude Agent SDK", "OpenAI Agents SDK"])
def test_the_readme_example_prints_what_it_says(heading, tmp_path):
    section = (PACKAGE / "README.md").read_text().split(f"### {heading}\n")[1]
    example = section.split("```python\n")[1].split("```")[0]
    env = {"HOME": str(tmp_path), "THREADKEEP_BIN": str(find_binary()), "PYTHONPATH": str(PACKAGE / "src")}
    printed = subprocess.check_output([sys.executable, "-c", example], cwd=tmp_path, env=env, text=True)
    assert printed.splitlines() == re.findall(r"print\(.*\)  # (.*)", example)
