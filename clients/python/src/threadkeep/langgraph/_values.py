"""A channel's value as JSON in which each message, however deep it lies, is a reference to its entries."""

import copy
import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Overwrite, Send

from .._provider_options import Json, without
from . import _plain
from ._log import Log, Ref, digest, list_id
from ._messages import fits_entries, spelled_out, to_entries, to_message

# LangGraph's own wrappers that may hold messages, and the attribute that does.
_WRAPPERS: dict[type, str] = {Send: "arg", Overwrite: "value"}
_STABLE = JsonPlusSerializer(pickle_fallback=True)


class Packer:
    """Packs the values of one event, and collects what the log needs for them."""

    def __init__(self, log: Log, serde: SerializerProtocol) -> None:
        self._log = log
        self._serde = serde
        self._new_lists: set[str] = set()
        self.entries: dict[str, Json] = {}
        """Those of the messages that the log does not have."""
        self.lists: list[Json] = []
        self.refs: dict[str, list[Ref]] = {}
        """The messages of each list that was packed."""

    def pack(self, value: Any) -> Json:
        if fits_entries(value):
            return {"message": self._list([value])}
        if message := spelled_out(value):
            return {"contentOf": self._list([message]), "besides": _plain.dump(without(value, "content"), self._serde)}
        if not _holds_messages(value):
            return _plain.dump(value, self._serde)
        if attribute := _WRAPPERS.get(type(value)):
            empty = copy.copy(value)
            setattr(empty, attribute, None)
            return {"wrapper": _plain.dump(empty, self._serde), "holds": self.pack(getattr(value, attribute))}
        if isinstance(value, dict):
            return {"dict": {key: self.pack(item) for key, item in value.items()}}
        if all(map(fits_entries, value)):
            return {"messages": self._list(value)}
        # Such as a `RemoveMessage` and the messages that stay. Each run of messages is still one reference.
        runs = [list(run) for _, run in groupby(value, key=fits_entries)]
        return {"runs": [self.pack(run) if fits_entries(run[0]) else {"items": self._each(run)} for run in runs]}

    def _each(self, items: list[Any]) -> list[Json]:
        return [self.pack(item) for item in items]

    def _list(self, messages: Sequence[BaseMessage]) -> str:
        refs = [self._ref(message) for message in messages]
        addition: Json | None = None
        before: str | None = None
        for ref in refs:
            name = list_id(before, ref)
            if name not in self._log.lists and name not in self._new_lists:
                if addition is None:
                    addition = {"after": before, "messages": []}
                    self.lists.append(addition)
                addition["messages"].append(list(ref))
                self._new_lists.add(name)
            before = name
        self.refs[name] = refs
        return name

    def _ref(self, message: BaseMessage) -> Ref:
        # An id is a digest of the message, so one that comes again is known, and one that was edited is new.
        name = _digest(message)
        if alias := self._log.aliases.get(name):
            return alias
        entries = to_entries(message, self._serde)
        ref = tuple(f"{name}.{number}" for number in range(len(entries)))
        for entry_id, entry in zip(ref, entries, strict=True):
            if entry_id not in self._log.entries:
                self.entries[entry_id] = {**entry, "id": entry_id}
        return ref


def unpack(packed: Json, log: Log, serde: SerializerProtocol) -> Any:
    match packed:
        case {"message": name}:
            return read_messages(log.refs(name), log, serde)[0]
        case {"messages": name}:
            return read_messages(log.refs(name), log, serde)
        case {"contentOf": name, "besides": rest}:
            return {**_plain.load(rest, serde), "content": read_messages(log.refs(name), log, serde)[0].content}
        case {"wrapper": empty, "holds": value}:
            wrapper = _plain.load(empty, serde)
            setattr(wrapper, _WRAPPERS[type(wrapper)], unpack(value, log, serde))
            return wrapper
        case {"dict": members}:
            return {key: unpack(item, log, serde) for key, item in members.items()}
        case {"runs": runs}:
            return [item for run in runs for item in unpack(run, log, serde)]
        case {"items": items}:
            return [unpack(item, log, serde) for item in items]
    return _plain.load(packed, serde)


def read_messages(refs: list[Ref], log: Log, serde: SerializerProtocol) -> list[BaseMessage]:
    messages = [to_message([log.entries[entry_id] for entry_id in ref], serde) for ref in refs]
    for ref, message in zip(refs, messages, strict=True):
        log.aliases[_digest(message)] = ref
    return messages


def _digest(message: BaseMessage) -> str:
    # The default serializer gives the same bytes each time, which one that encrypts does not.
    return digest(json.dumps(to_entries(message, _STABLE), sort_keys=True))


def _holds_messages(value: Any) -> bool:
    if spelled_out(value):
        return True
    if type(value) is dict:
        return all(type(key) is str for key in value) and any(map(_holds_messages, value.values()))
    if type(value) in (list, tuple):
        return any(map(_holds_messages, value))
    if attribute := _WRAPPERS.get(type(value)):
        return _holds_messages(getattr(value, attribute))
    return fits_entries(value)
