"""One seeded conversation in no agent's format, and what the makers share."""

import json
import random
import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..corpus import Slices
from ..data import LAST_WORD, Json


@dataclass(frozen=True)
class Call:
    """A shell command."""

    id: str
    command: str
    output: str


@dataclass(frozen=True)
class Turn:
    prompt: str
    calls: list[Call]
    reply: str


def turns(corpus: bytes, count: int) -> Iterator[Turn]:
    """A turn has about 14 KB of text. Only the last reply has the last word."""
    chance, slices = random.Random(1), Slices(corpus)

    def text() -> str:
        return slices.take(int(min(chance.lognormvariate(7.0, 1.1), 47_000)) + 16)

    for number in range(count):
        calls = [Call(f"call_{chance.getrandbits(96):024x}", text(), text()) for _ in range(chance.randrange(6))]
        yield Turn(text(), calls, f"{LAST_WORD} {text()}" if number == count - 1 else text())


def uuid_of(number: int) -> str:
    return str(uuid.UUID(int=number, version=4))


def time_of(number: int) -> str:
    """Each number is a second later than the one before."""
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(1_735_689_600 + number))


def chained(records: Iterable[Json], **shared: object) -> Iterator[Json]:
    """Makes each record the child of the one before, and gives it a time and the shared fields."""
    for number, record in enumerate(records):
        parent = uuid_of(number) if number else None
        yield {"uuid": uuid_of(number + 1), "parentUuid": parent, "timestamp": time_of(number), **shared, **record}


def write_lines(path: Path, records: Iterable[Json]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as out:
        out.writelines(json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n" for record in records)
