"""A thread's checkpoints, as the entries of its session give them.

Messages are ordinary entries. All else is in events, which name a message by the ids of its entries.
"""

import hashlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._provider_options import Json

CHECKPOINT = "langgraph/checkpoint"
WRITES = "langgraph/writes"
# A log only grows, so checkpoints are removed by an event too.
REMOVAL = "langgraph/removal"

Ref = tuple[str, ...]
"""The ids of one message's entries."""


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:20]


def list_id(before: str | None, last: Ref) -> str:
    """Names a list of messages. Lists that start alike share that start, so each step stores only what it adds."""
    return digest("\n".join([before or "", *last]))


class Key(NamedTuple):
    namespace: str
    checkpoint_id: str


@dataclass
class Saved:
    """A checkpoint, with its values still as they are stored."""

    event: Json
    values: dict[str, Json]


@dataclass
class Log:
    head: str | None = None
    """None while there is no session."""
    entries: dict[str, Json] = field(default_factory=dict)
    """All but the events."""
    checkpoints: dict[Key, Saved] = field(default_factory=dict)
    writes: dict[Key, dict[tuple[str, int], Json]] = field(default_factory=dict)
    """By task and index."""
    values: dict[tuple[str, str, Any], Json | None] = field(default_factory=dict)
    """By namespace, channel and version. None stands for an empty channel."""
    lists: dict[str, tuple[str | None, Ref]] = field(default_factory=dict)
    """For each list of messages, the list without its last message, and that message."""
    known: dict[str, str] = field(default_factory=dict)
    """For each entry that LangGraph has had, the checkpoint at which it first did. The others are another client's."""
    shown: Json | None = None
    """The stored value of the messages that the window was last made to show."""
    shown_at: str = ""
    """The checkpoint that did so."""
    window: list[str] = field(default_factory=list)
    """The ids of the window's entries."""
    aliases: dict[str, Ref] = field(default_factory=dict)
    """By digest, the messages that were read from entries which this checkpointer would have written otherwise."""

    def add(self, entry: Json) -> None:
        if entry["kind"] != "event":
            self.entries[entry["id"]] = entry
        elif entry["name"] in (CHECKPOINT, WRITES, REMOVAL) and (data := entry.get("data")):
            if entry["name"] == REMOVAL:
                self._remove([Key(*key) for key in data["checkpoints"]])
                return
            key = Key(data["namespace"], data["checkpointId"])
            self._add_lists(data["lists"], key.checkpoint_id)
            if entry["name"] == CHECKPOINT:
                self._add_checkpoint(key, data)
            else:
                for write in data["writes"]:
                    self.writes.setdefault(key, {})[write["taskId"], write["index"]] = write

    def refs(self, last: str | None) -> list[Ref]:
        """The messages of the list with that id."""
        refs: list[Ref] = []
        while last is not None:
            last, ref = self.lists[last]
            refs.append(ref)
        return refs[::-1]

    def latest(self, namespace: str) -> Key | None:
        return max((key for key in self.checkpoints if key.namespace == namespace), default=None)

    def _add_lists(self, additions: list[Json], checkpoint_id: str) -> None:
        for addition in additions:
            before = addition["after"]
            for ref in map(tuple, addition["messages"]):
                name = list_id(before, ref)
                self.lists[name] = before, ref
                before = name
                for entry_id in ref:
                    self.known.setdefault(entry_id, checkpoint_id)

    def _add_checkpoint(self, key: Key, data: Json) -> None:
        values: dict[str, Json] = {}
        for channel, version in data["versions"].items():
            if channel in data["values"]:
                self.values[key.namespace, channel, version] = data["values"][channel]
            if value := self.values.get((key.namespace, channel, version)):
                values[channel] = value
        self.checkpoints[key] = Saved(data, values)
        if "shows" in data:
            self.shown, self.shown_at = values[data["shows"]], key.checkpoint_id

    def _remove(self, keys: list[Key]) -> None:
        for key in keys:
            self.checkpoints.pop(key, None)
            self.writes.pop(key, None)
