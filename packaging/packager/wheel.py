"""The wheel: the Python client, and the binary as its command."""

import shutil
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from . import licences
from .cargo import Binary
from .workspace import stage_client

# The client's own pyproject.toml makes a wheel for any platform, with no binary. This adds to it.
HATCH_SETTINGS = """
[build.targets.wheel.hooks.custom]
path = "wheel_hook.py"
executable = "{executable}"
licences = "{licences}"
platform = "{platform}"
"""


def pack(binary: Binary, out: Path) -> Path:
    target = binary.target
    folder = stage_client("python", under=target.triple)
    binary.copy_into(folder)
    binary.write_licences_into(folder)
    shutil.copy(Path(__file__).with_name("wheel_hook.py"), folder)
    settings = HATCH_SETTINGS.format(
        executable=target.executable, licences=licences.FILE_NAME, platform=target.wheel_tag
    )
    (folder / "hatch.toml").write_text(settings)
    (file,) = WheelBuilder(str(folder)).build(directory=str(out), versions=["standard"])
    return Path(file)
