"""The command line of `packaging/build`."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from . import archive, cargo, npm, vsix, wheel
from .targets import TARGETS
from .workspace import STAGING, PackagingError, check_client_versions


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="packaging/build", description="Makes Threadkeep's packages.")
    parser.add_argument("out", metavar="OUT", type=Path, help="the folder that gets the packages")
    parser.add_argument(
        "--target",
        action="append",
        choices=TARGETS,
        metavar="TRIPLE",
        help=f"a platform to build for, if not this machine; may be repeated. One of: {', '.join(TARGETS)}",
    )
    parser.add_argument("--profile", default="dist", help="Cargo's profile: dist, or unoptimised for a quick trial")
    return parser.parse_args()


def make_packages(out: Path, triples: list[str], profile: str) -> None:
    # All that can fail quickly comes before the long build.
    for program in ("cargo", "npm"):
        if not shutil.which(program):
            raise PackagingError(f"{program} is not on the PATH")
    targets = [TARGETS[triple] for triple in triples] or [cargo.host_target()]
    for target in targets:
        cargo.check_can_build(target)
    check_client_versions()
    out.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(STAGING, ignore_errors=True)
    # The extension imports the client, so that is built first.
    client = npm.build("typescript")
    extension = npm.build("vscode")

    print(npm.pack_client(client, out))
    for target in targets:
        binary = cargo.build(target, profile)
        print(wheel.pack(binary, out))
        print(npm.pack_binary(binary, out))
        print(vsix.pack(extension, binary, out))
        print(archive.pack(binary, out))


arguments = parse_arguments()
try:
    make_packages(arguments.out.resolve(), arguments.target or [], arguments.profile)
except (PackagingError, OSError, subprocess.CalledProcessError) as error:
    sys.exit(f"packaging/build: {error}")
