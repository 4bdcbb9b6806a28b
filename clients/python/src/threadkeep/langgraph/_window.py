"""Keeps a thread's messages and its session's window the same, whichever of the two was changed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from uuid import uuid4

from .._provider_options import Json
from ._log import Log, Ref
from ._messages import is_reply

_ORDER_META = {"langgraph": "order"}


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

    def ordered(entry_ids: Iterable[str]) -> list[str]:
        # Parallel tools finish in any order, which means nothing to a model. Pinned entries always come first.
        return [each for each in entry_ids if entries[each]["kind"] != "toolResult" and not entries[each].get("pinned")]

    if len(kept) == len(wanted) and ordered(kept) == ordered(wanted):
        changes.exclude = leaving
    else:
        # A handoff does not take a pinned entry out of the window.
        changes.exclude = [each for each in leaving if entries[each].get("pinned")]
        # Entries cannot move, but a handoff can list them in another order.
        anchor = {"kind": "anchor", "anchorType": "handoff", "content": [], "keep": [*wanted, *ahead]}
        changes.anchors = [{**anchor, "id": uuid4().hex, "meta": _ORDER_META}]
    return changes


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


def _is_order(entry: Json) -> bool:
    return entry.get("meta") == _ORDER_META
