"""The platforms that we package for, and what each ecosystem calls them."""

from dataclasses import dataclass
from typing import Literal

# The oldest systems that the binaries run on. The first is also the oldest that Rust's own library supports.
GLIBC = "2.17"
MACOS = "11.0"


@dataclass(frozen=True)
class Target:
    triple: str
    os: Literal["linux", "darwin", "win32"]
    cpu: Literal["x64", "arm64"]
    wheel_tag: str

    @property
    def platform(self) -> str:
        """The name that npm and VS Code share, such as linux-x64."""
        return f"{self.os}-{self.cpu}"

    @property
    def executable(self) -> str:
        return "threadkeep.exe" if self.os == "win32" else "threadkeep"


def _manylinux(cpu: str) -> str:
    return f"manylinux_{GLIBC.replace('.', '_')}_{cpu}"


def _macosx(cpu: str) -> str:
    return f"macosx_{MACOS.replace('.', '_')}_{cpu}"


TARGETS = {
    target.triple: target
    for target in (
        Target("x86_64-unknown-linux-gnu", "linux", "x64", _manylinux("x86_64")),
        Target("aarch64-unknown-linux-gnu", "linux", "arm64", _manylinux("aarch64")),
        Target("x86_64-apple-darwin", "darwin", "x64", _macosx("x86_64")),
        Target("aarch64-apple-darwin", "darwin", "arm64", _macosx("arm64")),
        Target("x86_64-pc-windows-msvc", "win32", "x64", "win_amd64"),
        Target("x86_64-pc-windows-gnu", "win32", "x64", "win_amd64"),
    )
}
