"""Builds the binary that all of a platform's packages share."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from . import licences
from .targets import GLIBC, MACOS, TARGETS, Target
from .workspace import ROOT, WORK, PackagingError, run


@dataclass(frozen=True)
class Binary:
    target: Target
    path: Path
    licences: str
    """The licences of the libraries in it, which must go wherever it goes."""

    def copy_into(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        copy = Path(shutil.copyfile(self.path, folder / self.target.executable))
        copy.chmod(0o755)
        return copy

    def write_licences_into(self, folder: Path) -> None:
        shutil.copyfile(ROOT / "LICENSE", folder / "LICENSE")
        (folder / licences.FILE_NAME).write_text(self.licences, "utf-8")


def host_target() -> Target:
    triple = run("rustc", "--print", "host-tuple")
    if triple not in TARGETS:
        raise PackagingError(f"there are no packages for {triple}. `cargo install --locked --path .` builds the binary")
    return TARGETS[triple]


def check_can_build(target: Target) -> None:
    if target.os == "darwin" and sys.platform != "darwin":
        raise PackagingError(f"{target.triple} needs Apple's SDK, so it is built on a Mac")
    if target.triple.endswith("msvc") and sys.platform != "win32":
        raise PackagingError(f"{target.triple} is built on Windows. Elsewhere, use x86_64-pc-windows-gnu")
    if not Path(run("rustc", "--print", "target-libdir", "--target", target.triple)).is_dir():
        raise PackagingError(f"Rust's library for {target.triple} is missing. Run: rustup target add {target.triple}")


def build(target: Target, profile: str) -> Binary:
    env = {
        "CARGO_TARGET_DIR": str(WORK),
        "CARGO_ZIGBUILD_CACHE_DIR": str(WORK / "zig"),
        "ZIG_GLOBAL_CACHE_DIR": str(WORK / "zig"),
        "MACOSX_DEPLOYMENT_TARGET": MACOS,
        # Otherwise the user would have to install Microsoft's C runtime.
        "CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS": "-C target-feature=+crt-static",
    }
    # Zig is a C compiler and linker for any of the GNU targets, and for any version of glibc.
    command = "zigbuild" if target.triple.endswith("gnu") else "build"
    triple = f"{target.triple}.{GLIBC}" if target.os == "linux" else target.triple
    options = ["--locked", "--profile", profile, "--target", triple, "--message-format=json-render-diagnostics"]
    messages = [json.loads(line) for line in run("cargo", command, *options, env=env).splitlines()]
    (path,) = (message["executable"] for message in messages if message.get("executable"))
    return Binary(target, Path(path), licences.of_libraries(target))
