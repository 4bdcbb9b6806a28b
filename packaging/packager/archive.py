"""The plain archive: the binary, the protocol with its tour, and the Neovim plugin."""

import shutil
import tarfile
from pathlib import Path

from .cargo import Binary
from .workspace import ROOT, STAGING, VERSION

# The tour finds this by a relative path, so it keeps its place in the archive.
TOUR_SESSION = "tests/fixtures/recorded/claude-code/subagent-bigoutput"
# Each folder of the checkout, with its place in the archive.
FOLDERS = {
    "protocol": "protocol",
    TOUR_SESSION: TOUR_SESSION,
    "clients/neovim/doc": "neovim/doc",
    "clients/neovim/lua": "neovim/lua",
    "clients/neovim/plugin": "neovim/plugin",
}


def pack(binary: Binary, out: Path) -> Path:
    target = binary.target
    name = f"threadkeep-{VERSION}-{target.platform}"
    folder = STAGING / target.triple / name
    for source, place in FOLDERS.items():
        shutil.copytree(ROOT / source, folder / place)
    executable = binary.copy_into(folder)
    binary.write_licences_into(folder)
    shutil.copyfile(ROOT / "packaging/archive-readme.txt", folder / "README.txt")
    # The plugin looks in its own folder. A hard link costs a tar file nothing.
    (folder / "neovim/bin").mkdir()
    (folder / "neovim/bin" / target.executable).hardlink_to(executable)

    if target.os == "win32":
        return Path(shutil.make_archive(str(out / name), "zip", root_dir=folder.parent, base_dir=name))
    file = out / f"{name}.tar.gz"
    with tarfile.open(file, "w:gz") as archive:
        # Of two links to a file, only the first can be unpacked by itself.
        for path in dict.fromkeys([executable, *sorted(folder.iterdir())]):
            archive.add(path, f"{name}/{path.name}", filter=_without_owner)
    return file


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member
