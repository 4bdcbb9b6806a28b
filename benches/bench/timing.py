"""Timing, interleaving, and the check that keeps a wrong answer from counting."""

import gc
from collections.abc import Callable, Hashable, Mapping
from statistics import median
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")
Name = TypeVar("Name", bound=Hashable)

# Does its work once, checks the answer, and returns the seconds that the work alone took.
Contender = Callable[[], float]


class WrongAnswer(Exception):
    pass


def expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise WrongAnswer(f"{what}: expected {expected!r:.300}, got {actual!r:.300}")


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = perf_counter()
    answer = work()
    return perf_counter() - start, answer


def contender(work: Callable[[], T], check: Callable[[T], object]) -> Contender:
    def run() -> float:
        seconds, answer = timed(work)
        check(answer)
        return seconds

    return run


def interleave(rounds: int, contenders: Mapping[Name, Contender], burst: int = 1) -> dict[Name, float]:
    """Returns median times. Each round runs every contender `burst` times, and another one goes first."""
    names = list(contenders)
    samples: dict[Name, list[float]] = {name: [] for name in names}
    # Collections then skip the benchmark's own objects, so that no in-process peer pays for them.
    gc.collect()
    gc.freeze()
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            samples[name].extend(contenders[name]() for _ in range(burst))
    gc.unfreeze()
    return {name: median(times) for name, times in samples.items()}
