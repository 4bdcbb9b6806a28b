"""What a row works with: the sizes, cached data and stores, and scratch folders."""

import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from time import perf_counter

from . import corpus, data
from .data import Dataset, Json
from .sidecar import Sidecar
from .timing import timed

_PACKAGE = Path(__file__).parent
_RECIPES = ("corpus.py", "data.py", "peers.py", "../requirements.txt")


@contextmanager
def step(name: str) -> Iterator[None]:
    start = perf_counter()
    yield
    print(f"{perf_counter() - start:6.1f} s  {name}", file=sys.stderr)


@dataclass(frozen=True)
class Store:
    """A dataset as we store it, with the index caught up and the sidecar gone."""

    home: Path
    import_seconds: float
    size: int
    ids: dict[str, str]


@dataclass
class Workspace:
    work: Path
    scratch: Path
    binary: Path
    scale: float

    def scaled(self, full: int, at_least: int) -> int:
        """The result is even, as the length of a conversation is."""
        return max(round(full * self.scale / 2) * 2, at_least)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def sidecar(self, store: Store | None = None) -> Sidecar:
        """Starts on an empty database, or on a copy of `store`."""
        if store is None:
            return Sidecar(self.binary, self.new_folder())
        return Sidecar(self.binary, self.copy_of(store), store.ids)

    def copy_of(self, store: Store) -> Path:
        home = self.new_folder()
        shutil.copytree(store.home, home, dirs_exist_ok=True)
        # The first timed sync must not pay for the copy.
        for path in home.glob("sessions.db*"):
            with path.open("rb") as file:
                os.fsync(file)
        return home

    @cached_property
    def corpus(self) -> bytes:
        def build(folder: Path) -> Json:
            return {"size": (folder / "text").write_bytes(corpus.gather())}

        return (self.cached("corpus", build)[0] / "text").read_bytes()

    def history(self, entries: int = 100_000) -> Dataset:
        """One session, compacted 200 entries from its end."""
        return self._dataset(history=self.scaled(entries, 2 * data.WINDOW))

    def sessions(self, count: int = 10_000) -> Dataset:
        """Sessions of 20 entries, and a main one of 400 that is compacted 200 entries from its end."""
        return self._dataset(sessions=self.scaled(count, 60), history=2 * data.WINDOW)

    def transcript(self, megabytes: int) -> Dataset:
        return self._dataset(size=self.scaled(megabytes * 1_000_000, 1))

    def store(self, dataset: Dataset) -> Store:
        def build(home: Path) -> Json:
            with Sidecar(self.binary, home) as sidecar:
                seconds, report = timed(lambda: sidecar.import_dataset(dataset))
                sidecar.await_index()
                sidecar.check_import(report, dataset)
            size = sum(path.stat().st_size for path in home.glob("sessions.db*"))
            return {"import_seconds": seconds, "size": size, "ids": sidecar.ids}

        home, facts = self.cached(f"threadkeep-{self._binary_hash}/{dataset.folder.name}", build)
        return Store(home, **facts)

    def cached(self, name: str, build: Callable[[Path], Json]) -> tuple[Path, Json]:
        """Returns the folder that `build` filled and the facts that it gave, in this run or an earlier one."""
        recipe = _hash(b"".join((_PACKAGE / file).read_bytes() for file in _RECIPES))
        folder = self.work / "cache" / recipe / name
        facts = folder.with_name(f"{folder.name}.json")
        if not (facts.exists() and folder.exists()):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            with step(f"prepare {name}"):
                facts.write_text(json.dumps(build(folder)))
                os.sync()
        return folder, json.loads(facts.read_text())

    @cached_property
    def _binary_hash(self) -> str:
        return _hash(self.binary.read_bytes())

    def _dataset(self, **shape: int) -> Dataset:
        name = "-".join(f"{key}-{value}" for key, value in shape.items())
        folder, facts = self.cached(name, lambda folder: data.write(folder, self.corpus, **shape))
        return Dataset(folder, **facts)


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
