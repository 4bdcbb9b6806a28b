"""Checkpoints and their writes as a thread's events, and back."""

import secrets
from collections.abc import Sequence
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    empty_checkpoint,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from .._provider_options import Json, without
from . import _plain
from ._log import CHECKPOINT, REMOVAL, WRITES, Key
from ._pairing import read_paired
from ._thread import Thread
from ._values import Packer, unpack
from ._window import as_in_window, changes_for, pin_leading

ROOT = ""
# Stands for the messages of a session that has no checkpoint yet. It sorts before every real id.
_START = Key(ROOT, "00000000-0000-6000-8000-000000000000")
# LangGraph would try to migrate a checkpoint of an earlier format.
_CHECKPOINT_FORMAT = 4


class Checkpoints:
    """Works on the log that `thread` has last read."""

    def __init__(self, thread: Thread, serde: SerializerProtocol, messages_key: str) -> None:
        self._thread = thread
        self._log = thread.log
        self._serde = serde
        self._messages_key = messages_key

    def config(self, key: Key) -> RunnableConfig:
        names = {"thread_id": self._thread.id, "checkpoint_ns": key.namespace, "checkpoint_id": key.checkpoint_id}
        return {"configurable": names}

    def newest_first(self) -> list[Key]:
        return sorted(self._log.checkpoints, key=lambda key: key.checkpoint_id, reverse=True)

    def metadata(self, key: Key) -> Json:
        return cast(Json, _plain.load(self._log.checkpoints[key].event["metadata"], self._serde))

    def find(self, namespace: str, checkpoint_id: str | None) -> CheckpointTuple | None:
        key = Key(namespace, checkpoint_id) if checkpoint_id else self._log.latest(namespace)
        if key is not None and key in self._log.checkpoints:
            return self.get(key)
        return self._start() if namespace == ROOT and key in (None, _START) else None

    def get(self, key: Key) -> CheckpointTuple:
        log, saved = self._log, self._log.checkpoints[key]
        values = {channel: unpack(value, log, self._serde) for channel, value in saved.values.items()}
        shown = saved.values.get(self._messages_key)
        if shown == log.shown and key == log.latest(ROOT):
            refs = log.refs(shown.get("messages")) if shown else []
            if (visible := as_in_window(refs, log)) != refs:
                values[self._messages_key] = read_paired(visible, refs, log, self._serde)
        rest = _plain.load(saved.event["checkpoint"], self._serde)
        checkpoint = {**rest, "id": key.checkpoint_id, "channel_versions": dict(saved.event["versions"])}
        parent_id = saved.event["parentId"]
        writes = sorted(log.writes.get(key, {}).values(), key=lambda w: (w["taskPath"], w["taskId"], w["index"]))
        return CheckpointTuple(
            config=self.config(key),
            checkpoint=cast(Checkpoint, {**checkpoint, "channel_values": values}),
            metadata=cast(CheckpointMetadata, self.metadata(key)),
            parent_config=self.config(Key(key.namespace, parent_id)) if parent_id else None,
            pending_writes=[(w["taskId"], w["channel"], unpack(w["value"], log, self._serde)) for w in writes],
        )

    def put(
        self,
        key: Key,
        parent_id: str | None,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> None:
        packer = Packer(self._log, self._serde)
        values, versions = checkpoint["channel_values"], checkpoint["channel_versions"]
        changed = {
            channel: packer.pack(values[channel]) if channel in values else None
            for channel, version in versions.items()
            if channel in new_versions or (key.namespace, channel, version) not in self._log.values
        }
        data = {
            "parentId": None if parent_id == _START.checkpoint_id else parent_id,
            "versions": dict(versions),
            "values": changed,
            "checkpoint": _plain.dump(without(checkpoint, "id", "channel_values", "channel_versions"), self._serde),
            "metadata": _plain.dump(metadata, self._serde),
        }
        pin_leading([*self._log.window, *packer.entries], packer.entries, self._log)
        changes = None
        messages = changed.get(self._messages_key) or {}
        if key.namespace == ROOT and ("messages" in messages or (messages and values[self._messages_key] == [])):
            refs = packer.refs.get(messages.get("messages", ""), [])
            pin_leading((entry_id for ref in refs for entry_id in ref), packer.entries, self._log)
            changes = changes_for(refs, packer.entries, key.checkpoint_id, self._log)
            data["shows"] = self._messages_key
        self._thread.append(list(packer.entries.values()), CHECKPOINT, _event(key, packer, data), changes)

    def put_writes(self, key: Key, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str) -> None:
        packer = Packer(self._log, self._serde)
        stored = self._log.writes.get(key, {})
        new: list[Json] = []
        for place, (channel, value) in enumerate(writes):
            # An error or an interrupt has a negative index, and replaces the one before it.
            index = WRITES_IDX_MAP.get(channel, place)
            if index < 0 or (task_id, index) not in stored:
                task = {"taskId": task_id, "taskPath": task_path, "index": index}
                new.append({**task, "channel": channel, "value": packer.pack(value)})
        if new:
            pin_leading([*self._log.window, *packer.entries], packer.entries, self._log)
            self._thread.append(list(packer.entries.values()), WRITES, _event(key, packer, {"writes": new}))

    def remove(self, keys: list[Key]) -> None:
        if keys:
            self._thread.append([], REMOVAL, {"checkpoints": [list(key) for key in keys]})

    def superseded(self) -> list[Key]:
        """All but each namespace's latest checkpoint, and the ancestors from which it rebuilds a `DeltaChannel`."""
        needed: set[Key] = set()
        for namespace in {key.namespace for key in self._log.checkpoints}:
            key = self._log.latest(namespace)
            unresolved = set(self.metadata(key).get("counters_since_delta_snapshot", ())) if key else set()
            while key is not None and (saved := self._log.checkpoints.get(key)):
                needed.add(key)
                unresolved -= saved.values.keys()
                key = Key(namespace, saved.event["parentId"]) if unresolved else None
        return [key for key in self._log.checkpoints if key not in needed]

    def _start(self) -> CheckpointTuple | None:
        if not (refs := as_in_window([], self._log)):
            return None
        checkpoint = empty_checkpoint()
        checkpoint["v"], checkpoint["id"] = _CHECKPOINT_FORMAT, _START.checkpoint_id
        checkpoint["channel_values"] = {self._messages_key: read_paired(refs, [], self._log, self._serde)}
        checkpoint["channel_versions"] = {self._messages_key: next_version(None)}
        return CheckpointTuple(
            self.config(_START), checkpoint, {"source": "update", "step": -1, "parents": {}}, None, []
        )


def next_version(current: str | int | float | None) -> str:
    """The random end keeps apart two branches of a thread, which count up from the same version."""
    count = 0 if current is None else int(str(current).split(".")[0])
    return f"{count + 1:010}.{secrets.token_hex(4)}"


def _event(key: Key, packer: Packer, data: Json) -> Json:
    return {"namespace": key.namespace, "checkpointId": key.checkpoint_id, "lists": packer.lists, **data}
