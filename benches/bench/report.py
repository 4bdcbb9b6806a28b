"""Results, their targets, and the table."""

import json
from dataclasses import asdict, dataclass
from typing import Literal

MIB = 1 << 20


@dataclass(frozen=True)
class Result:
    """One line of the table. Without a target it is only for information."""

    work: str
    unit: Literal["seconds", "bytes", "cores"]
    ours: float
    peer_name: str = ""
    peer: float | None = None
    ratio: float | None = None
    target: str = ""
    met: bool | None = None


def faster(work: str, ours: float, peer_name: str, peer: float, at_least: float | None = None) -> Result:
    """The ratio is the peer's time over ours."""
    ratio = peer / ours
    if at_least is None:
        return Result(work, "seconds", ours, peer_name, peer, ratio)
    target = "faster" if at_least == 1 else f"{at_least:,g}x faster"
    return Result(work, "seconds", ours, peer_name, peer, ratio, target, ratio >= at_least)


def grows(work: str, large: float, small_name: str, small: float, at_most: float | None = None) -> Result:
    """The ratio is our time on the large input over our time on the small one."""
    ratio = large / small
    if at_most is None:
        return Result(work, "seconds", large, small_name, small, ratio)
    return Result(work, "seconds", large, small_name, small, ratio, f"at most {at_most:g}x the time", ratio <= at_most)


def quick(work: str, ours: float, under_ms: int | None = None) -> Result:
    if under_ms is None:
        return Result(work, "seconds", ours)
    return Result(work, "seconds", ours, target=f"under {under_ms} ms", met=1000 * ours < under_ms)


def memory(work: str, ours: float, under_mib: int | None = None) -> Result:
    if under_mib is None:
        return Result(work, "bytes", ours)
    return Result(work, "bytes", ours, target=f"under {under_mib} MiB", met=ours < under_mib * MIB)


def share_of_core(work: str, ours: float, under_percent: int | None) -> Result:
    if under_percent is None:
        return Result(work, "cores", ours)
    return Result(work, "cores", ours, target=f"under {under_percent}% of a core", met=100 * ours < under_percent)


def no_larger(work: str, ours: int, files: int) -> Result:
    return Result(work, "bytes", ours, "the files", files, ours / files, "at most 1x the size", ours <= files)


def within_size(work: str, ours: float, limit: int | None = None) -> Result:
    if limit is None:
        return Result(work, "bytes", ours)
    return Result(work, "bytes", ours, target=f"at most {_amount(limit, 'bytes')}", met=ours <= limit)


def markdown(results: dict[str, list[Result]]) -> str:
    lines = ["| Work | Ours | Peer | Ratio | Target | Result |", "|---|---|---|---|---|---|"]
    for result in (result for row in results.values() for result in row):
        cells = [
            result.work,
            _amount(result.ours, result.unit),
            "" if result.peer is None else f"{_amount(result.peer, result.unit)} ({result.peer_name})",
            "" if result.ratio is None else f"{_number(result.ratio)}x",
            result.target,
            {True: "met", False: "**missed**", None: ""}[result.met],
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def as_json(results: dict[str, list[Result]], scale: float) -> str:
    rows = {name: [asdict(result) for result in row] for name, row in results.items()}
    return json.dumps({"scale": scale, "rows": rows}, indent=2) + "\n"


def _amount(value: float, unit: str) -> str:
    if unit == "cores":
        return f"{_number(100 * value)}% of a core"
    if unit == "bytes":
        return f"{_number(value / MIB)} MiB" if value >= MIB else f"{_number(value / 1000)} KB"
    return f"{_number(value)} s" if value >= 1 else f"{_number(value * 1000)} ms"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
