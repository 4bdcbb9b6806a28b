"""Runs the examples in the pages for frontend authors. They are taken from the pages, so the two cannot drift apart."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TUTORIAL = ROOT / "docs/tutorial.md"


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def run(command, folder, env):
    """All that the shell command prints, as a terminal would show it."""
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(command, shell=True, cwd=folder, env=env, input="", timeout=300, **output)


@pytest.fixture
def tutorial(tmp_path):
    """A folder with the tutorial's files. A block's first line names the file to which it is added."""
    files = {}
    for block in code_blocks(TUTORIAL, "python"):
        heading, code = block.split("\n", 1)
        files.setdefault(heading.removeprefix("# "), []).append(code)
    folder = tmp_path / "tutorial"
    folder.mkdir()
    for name, parts in files.items():
        (folder / name).write_text("\n\n".join(parts))
    return folder


def test_the_tutorial_prints_what_it_shows(tutorial, env):
    shown = "".join(code_blocks(TUTORIAL, "console"))
    commands = re.findall(r"^\$ (.*)", shown, re.MULTILINE)
    printed = "".join(f"$ {command}\n{run(command, tutorial, env).stdout}" for command in commands)
    assert printed == shown

    scripts = {path.name for path in tutorial.glob("*.py")} - {"frontend.py"}
    assert set(re.findall(r"\w+\.py", " ".join(commands))) == scripts


@pytest.mark.parametrize(
    "command",
    [
        'ruff check --no-cache --config "$ROOT/.ruff.toml" .',
        'ruff format --no-cache --config "$ROOT/.ruff.toml" --diff .',
        'mypy --strict --python-version 3.10 --cache-dir "$VENV/mypy-cache" .',
    ],
    ids=["lints", "format", "types"],
)
def test_the_tutorial_is_checked_like_other_source(command, tutorial, env):
    checked = run(command, tutorial, {**env, "ROOT": str(ROOT), "VENV": sys.prefix})
    assert checked.returncode == 0, checked.stdout


PAGES_WITH_SCRIPTS = [
    page for folder in ("docs", "protocol") for page in sorted((ROOT / folder).glob("*.md")) if code_blocks(page, "rpc")
]


@pytest.mark.parametrize("page", PAGES_WITH_SCRIPTS, ids=lambda page: os.path.relpath(page, ROOT))
def test_the_exchanges_in_a_page_happen_as_shown(page, tmp_path, env):
    """The `rpc` blocks of a page, one after the other, are a script for `threadkeep script`."""
    (tmp_path / "page.rpc").write_text("\n".join(code_blocks(page, "rpc")))
    played = run('"$THREADKEEP_BIN" script page.rpc', tmp_path, env)
    assert played.returncode == 0, played.stdout
