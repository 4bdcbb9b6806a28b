"""Gathers the licences of the libraries that are linked into the binary."""

import json
import re
from pathlib import Path
from typing import Any

from .targets import Target
from .workspace import run

FILE_NAME = "THIRD-PARTY-LICENSES.txt"
LICENCE_FILE = re.compile(r"(licen[cs]e|copying|copyright|notice|unlicense)(?!.*\.rs$)", re.IGNORECASE)


def of_libraries(target: Target) -> str:
    """Each library with the name of its licence, and then each text once, under the libraries that have it."""
    libraries = _linked_libraries(target)
    names_by_text: dict[str, list[str]] = {}
    for library in libraries:
        # The search goes into subfolders, where a crate keeps the C library that it bundles.
        for file in sorted(Path(library["manifest_path"]).parent.rglob("*")):
            if LICENCE_FILE.match(file.name) and file.is_file():
                names_by_text.setdefault(file.read_text("utf-8", "replace").strip(), []).append(library["name"])

    index = "\n".join(f"{library['name']} {library['version']}: {library['license']}" for library in libraries)
    texts = [f"{', '.join(dict.fromkeys(names))}\n\n{text}" for text, names in names_by_text.items()]
    return f"\n\n{'=' * 80}\n".join([f"The threadkeep binary contains these libraries.\n\n{index}", *texts]) + "\n"


def _linked_libraries(target: Target) -> list[dict[str, Any]]:
    tree = run("cargo", "tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none", "--target", target.triple)
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()[1:]}
    metadata = json.loads(
        run("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", target.triple)
    )
    return [package for package in metadata["packages"] if (package["name"], f"v{package['version']}") in linked]
