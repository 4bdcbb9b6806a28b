"""The npm packages: the TypeScript client with its command, and the binary of each platform apart.

The client names them all as optional, and npm installs the one whose `os` and `cpu` fit. So no script runs.
"""

from pathlib import Path

from .cargo import Binary
from .targets import TARGETS, Target
from .workspace import STAGING, VERSION, read_manifest, run, stage_client, write_manifest


def build(client: str) -> Path:
    """Builds a copy of one of the clients that npm manages. The copies lie side by side, as in the checkout."""
    folder = stage_client(client, under="every-platform")
    run("npm", "ci", "--no-audit", "--no-fund", "--prefer-offline", "--ignore-scripts", cwd=folder)
    run("npm", "run", "build", cwd=folder)
    return folder


def pack_client(folder: Path, out: Path) -> Path:
    # The checkout's package.json lacks these, since `npm ci` would look for the binaries in the registry.
    manifest = read_manifest(folder)
    manifest["bin"] = {"threadkeep": "dist/command.js"}
    manifest["optionalDependencies"] = {_package_name(target): VERSION for target in TARGETS.values()}
    del manifest["scripts"], manifest["devDependencies"]
    write_manifest(folder, manifest)
    return _pack(folder, out)


def pack_binary(binary: Binary, out: Path) -> Path:
    target = binary.target
    folder = STAGING / target.triple / "npm"
    binary.copy_into(folder / "bin")
    binary.write_licences_into(folder)
    manifest: dict[str, object] = {
        "name": _package_name(target),
        "version": VERSION,
        "description": f"Threadkeep's binary for {target.platform}. The package threadkeep installs and finds it",
        "license": "MIT",
        "os": [target.os],
        "cpu": [target.cpu],
        # Yarn would keep the package in a zip file, from which nothing can be run.
        "preferUnplugged": True,
    }
    if target.os == "linux":
        manifest["libc"] = ["glibc"]
    write_manifest(folder, manifest)
    return _pack(folder, out)


def _package_name(target: Target) -> str:
    return f"threadkeep-{target.platform}"


def _pack(folder: Path, out: Path) -> Path:
    return out / run("npm", "pack", "--silent", "--pack-destination", out, cwd=folder)
