"""How a sidecar is found and started."""

import os
import shutil
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from typing_extensions import TypedDict

from ._failures import BinaryNotFoundError
from .types import Host

INSTALL_HINT = "Install it with `cargo install --locked --path .` in a checkout of the Threadkeep repository."


class Options(TypedDict, total=False):
    """The keyword arguments of both clients."""

    binary: str | os.PathLike[str] | None
    db: str | os.PathLike[str] | None
    """The database, if not the user's own."""
    workspace: str | os.PathLike[str] | None
    """The folder for which the last active session is remembered."""
    host: Host | None
    """The providers and modes that this frontend supports."""
    env: Mapping[str, str] | None
    """The sidecar's whole environment, if not this process's."""
    max_restarts: int
    """How often in a minute a sidecar that died is replaced. The default is 3."""


def find_binary(binary: str | os.PathLike[str] | None = None) -> str:
    """Takes `binary`, else $THREADKEEP_BIN, else the wheel's own, else looks in PATH and then in ~/.cargo/bin."""
    if named := binary or os.environ.get("THREADKEEP_BIN"):
        found = shutil.which(os.fspath(named))
        problem = f"{os.fspath(named)} is not an executable file."
    else:
        cargo = Path.home() / ".cargo/bin"
        found = _bundled_binary() or shutil.which("threadkeep") or shutil.which("threadkeep", path=cargo)
        problem = "This package has no binary, none is in PATH or ~/.cargo/bin, and THREADKEEP_BIN is not set."
    if found is None:
        raise BinaryNotFoundError(f"{problem} {INSTALL_HINT}")
    return os.path.abspath(found)


def _bundled_binary() -> str | None:
    """The command that was installed with this package. Its folder need not be in PATH."""
    site = Path(__file__).parents[1]
    for installed in metadata.distributions(name="threadkeep", path=[str(site)]):
        for line in (installed.read_text("RECORD") or "").splitlines():
            recorded = Path(line.rsplit(",", 2)[0])
            if recorded.name in ("threadkeep", "threadkeep.exe"):
                # `pip install --target` moves the command into the target, and does not correct its record.
                places = (site / recorded.parent.name / recorded.name, site / recorded)
                return next((str(place) for place in places if place.is_file()), None)
    return None


def command(options: Options) -> list[str]:
    db = options.get("db")
    return [find_binary(options.get("binary")), "serve", *([f"--db={os.path.abspath(db)}"] if db else [])]
