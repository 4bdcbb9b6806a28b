"""Real text: the source and docs of Python, of the installed peers, and of the system's C and Perl libraries."""

import hashlib
import random
import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path

SUFFIXES = {".py", ".pyi", ".md", ".rst", ".txt", ".h", ".pm", ".pod"}
ENCODED_RUN = re.compile(rb"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{60}")


def gather() -> bytes:
    """Joins every distinct text file that holds no base64, in a seeded order."""
    texts = {hashlib.sha256(text).digest(): text for text in map(Path.read_bytes, _files())}
    kept = [text for _, text in sorted(texts.items()) if b"\0" not in text and not ENCODED_RUN.search(text)]
    random.Random(0).shuffle(kept)
    return b"\n".join(kept)


def _files() -> Iterator[Path]:
    for root in (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "/usr/include", "/usr/share/perl"):
        for child in Path(root).glob("*"):
            if child.name != "site-packages":
                paths = child.rglob("*") if child.is_dir() else [child]
                yield from (path for path in paths if path.suffix in SUFFIXES and path.is_file())


class Slices:
    """Hands out the corpus slice by slice, and starts over only when all of it is used."""

    def __init__(self, corpus: bytes, start: int = 0) -> None:
        self._corpus = corpus
        self._position = start

    def take(self, size: int) -> str:
        if self._position + size > len(self._corpus):
            self._position = 0
        self._position += size
        return self._corpus[self._position - size : self._position].decode(errors="ignore").strip() or "ok"
