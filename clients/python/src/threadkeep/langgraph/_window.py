"""Keeps a thread's messages and its session's window the same, whichever of the two was changed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from uuid import uuid4

from .._provider_options import Json
from ._log import Log, Ref
from ._messages import is_reply


@dataclass
class Changes:
    """What makes the window show a checkpoint's messages."""

    include: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    anchors: list[Json] = field(default_factory=list)


def pin_leading(entry_ids: Iterable[str], added: dict[str, Json], log: Log) -> None:
    """Pins the new system messages that `entry_ids` begins with, so that a handoff keeps them.

    A pinned entry comes first in the window, so a system message in mid-conversation must not be one.
    """
    for entry_id in entry_ids:
        if (added.get(entry_id) or log.entries[entry_id]).get("role") not in ("system", "developer"):
            break
        if entry_id in added:
            added[entry_id]["pinned"] = True


def changes_for(refs: list[Ref], added: dict[str, Json], checkpoint_id: str, log: Log) -> Changes:
    """`added` are the entries that come with the checkpoint."""
    entries = log.entries | added
    wanted = dict.fromkeys(entry_id for ref in refs for entry_id in ref)
    changes = Changes(include=[entry_id for entry_id in wanted if entries[entry_id].get("excluded")])
    window = [*log.window, *added]
    # The next step may have written already, and what another client has added is for the next run.
    # Checkpoint ids sort by time, so `>=` means at this checkpoint or a later one.
    ahead = [
        entry_id
        for entry_id in log.window
        if entry_id not in wanted
        and log.known.get(entry_id, checkpoint_id) >= checkpoint_id
        and not _is_order(entries[entry_id])
    ]
    kept = [entry_id for entry_id in window if entry_id in wanted]
    staying = {*wanted, *ahead}
    leaving = [each for each in window if each not in staying and not _is_order(entries[each])]

    is_in_order = len(kept) == len(wanted) and _as_read(kept, entries) == _as_read(wanted, entries)
    # A summary may be shown through a copy, which an exclusion of the summary would not reach.
    if is_in_order and not any(_is_handoff(entries[each]) for each in leaving):
        changes.exclude = leaving
    else:
        # A handoff does not take a pinned entry out of the window.
        changes.exclude = [each for each in leaving if entries[each].get("pinned")]
        changes.anchors = [_new_order([*wanted, *ahead], entries)]
    return changes


def id_in_window(entry: Json) -> str:
    """The id of `entry`, or of the summary that it repeats."""
    return str(entry["meta"].get("summary", entry["id"]) if _is_order(entry) else entry["id"])


def _as_read(entry_ids: Iterable[str], entries: dict[str, Json]) -> list[str]:
    """The order that matters to a model. Parallel tools finish in any order, and pinned entries always come first."""
    unpinned = (each for each in entry_ids if not entries[each].get("pinned"))
    runs = groupby(unpinned, key=lambda each: entries[each]["kind"] == "toolResult")
    return [each for are_results, run in runs for each in (sorted(run) if are_results else run)]


def _new_order(entry_ids: list[str], entries: dict[str, Json]) -> Json:
    """Entries cannot move, but a handoff can list them in another order.

    A window has only the latest handoff, so the new one repeats an earlier one's summary, and takes its place.
    """
    own_id = uuid4().hex
    summary = next((each for each in reversed(entry_ids) if _is_handoff(entries[each])), None)
    return {
        "kind": "anchor",
        "anchorType": "handoff",
        "id": own_id,
        "content": entries[summary]["content"] if summary else [],
        "keep": [own_id if each == summary else each for each in entry_ids],
        "meta": {"langgraph": "order", **({"summary": summary} if summary else {})},
    }


def as_in_window(refs: list[Ref], log: Log) -> list[Ref]:
    """A checkpoint's messages, without those that have left the window and with those that other clients added."""
    own = {entry_id for ref in refs for entry_id in ref}
    others = _not_in_checkpoint(own, log)
    foreign_before: dict[str, list[Ref]] = {}
    foreign: list[Ref] = []
    for entry_id in log.window:
        entry = log.entries[entry_id]
        if entry_id in own:
            foreign_before[entry_id], foreign = foreign, []
        elif entry_id in others:
            if foreign and _are_one_reply(log.entries[foreign[-1][-1]], entry):
                foreign[-1] += (entry_id,)
            else:
                foreign.append((entry_id,))
    visible = set(log.window)
    result: list[Ref] = []
    for ref in refs:
        for entry_id in ref:
            result += foreign_before.pop(entry_id, [])
        if left := tuple(entry_id for entry_id in ref if entry_id in visible):
            result.append(left)
    return result + foreign


def _not_in_checkpoint(own: set[str], log: Log) -> set[str]:
    """What another client added, or a rewind parted from its event, and the unfinished step before that.

    An unfinished step with nothing after it is left out, because LangGraph resumes that itself.
    """
    found: set[str] = set()
    for entry_id in reversed(log.window):
        if entry_id in own or _is_order(log.entries[entry_id]):
            continue
        if entry_id not in log.known or (found and log.known[entry_id] >= log.shown_at):
            found.add(entry_id)
    return found


def _are_one_reply(first: Json, second: Json) -> bool:
    return is_reply(first) and is_reply(second) and first.get("messageId") == second.get("messageId")


def _is_handoff(entry: Json) -> bool:
    return entry.get("anchorType") == "handoff"


def _is_order(entry: Json) -> bool:
    meta = entry.get("meta")
    return isinstance(meta, dict) and meta.get("langgraph") == "order"
