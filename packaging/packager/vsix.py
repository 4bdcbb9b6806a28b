"""The VS Code extension, with the binary inside."""

import shutil
from pathlib import Path

from .cargo import Binary
from .workspace import VERSION, run


def pack(extension: Path, binary: Binary, out: Path) -> Path:
    platform = binary.target.platform
    # The folder serves each target in turn.
    shutil.rmtree(extension / "bin", ignore_errors=True)
    binary.copy_into(extension / "bin")
    binary.write_licences_into(extension / "bin")
    file = out / f"threadkeep-{platform}-{VERSION}.vsix"
    run("npm", "run", "package", "--", "--target", platform, "--out", file, cwd=extension)
    return file
