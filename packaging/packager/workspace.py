"""The checkout, the scratch folders in which packages are put together, and running a tool in them."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "target" / "packaging"
STAGING = WORK / "staging"
VERSION: str = tomllib.loads((ROOT / "Cargo.toml").read_text("utf-8"))["package"]["version"]


class PackagingError(Exception):
    """A fault that the user can mend, told in one line."""


def run(*command: str | Path, cwd: Path = ROOT, env: Mapping[str, str] | None = None) -> str:
    """Gives the tool's output. If it fails, that is shown, since some tools explain themselves there."""
    # On Windows npm is npm.cmd, which only a search of the PATH finds.
    program = shutil.which(command[0]) or command[0]
    done = subprocess.run(
        [program, *command[1:]], cwd=cwd, env={**os.environ, **(env or {})}, stdout=subprocess.PIPE, encoding="utf-8"
    )
    if done.returncode != 0:
        sys.stderr.write(done.stdout)
    done.check_returncode()
    return done.stdout.strip()


def stage_client(name: str, under: str) -> Path:
    """Copies a client's sources, so that packaging leaves the checkout as it is."""
    built = shutil.ignore_patterns("node_modules", "dist", "build", "bin", "__pycache__", "*.vsix", "*.tgz")
    return Path(shutil.copytree(ROOT / "clients" / name, STAGING / under / name, ignore=built, dirs_exist_ok=True))


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads((folder / "package.json").read_text("utf-8"))
    return manifest


def write_manifest(folder: Path, manifest: Mapping[str, object]) -> None:
    (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n", "utf-8")


def check_client_versions() -> None:
    """A package has the version of the binary in it."""
    clients = ROOT / "clients"
    versions = {name: read_manifest(clients / name)["version"] for name in ("typescript", "vscode")}
    versions["python"] = tomllib.loads((clients / "python/pyproject.toml").read_text("utf-8"))["project"]["version"]
    for name, version in versions.items():
        if version != VERSION:
            raise PackagingError(f"clients/{name} has the version {version}, but Cargo.toml has {VERSION}")
