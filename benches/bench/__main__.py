"""Runs the chosen rows and prints their table."""

import argparse
import tempfile
from pathlib import Path

from . import report
from .rows import ROWS
from .workspace import Workspace, step


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/run", description="Measures Threadkeep against its peers.")
    parser.add_argument("--binary", type=Path, required=True, help="measure this binary instead of a release build")
    parser.add_argument("--work", type=Path, required=True, help="holds the peers and caches (default: target/bench)")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--scale", type=float, default=1.0, help="shrink the data by this factor, such as 0.02")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    options = parser.parse_args()
    if not 0 < options.scale <= 1:
        parser.error("--scale must be above 0 and at most 1")
    if not options.binary.is_file():
        parser.error(f"--binary {options.binary} is not a file")

    results: dict[str, list[report.Result]] = {}
    try:
        for name in options.only:
            # The stores stay on the work folder's disk, because a sync to a tmpfs costs nothing.
            with step(f"row {name}"), tempfile.TemporaryDirectory(prefix="scratch-", dir=options.work) as scratch:
                workspace = Workspace(options.work, Path(scratch), options.binary.resolve(), options.scale)
                results[name] = list(ROWS[name](workspace))
    finally:
        print(report.markdown(results))
        if options.json:
            options.json.write_text(report.as_json(results, options.scale))


main()
