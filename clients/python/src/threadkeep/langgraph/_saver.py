"""The checkpointer itself: LangGraph's operations on threads, as operations on sessions."""

import asyncio
import builtins
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
    get_checkpoint_id,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from .._blocking import Client
from .._config_check import check_config
from ..errors import ConflictError, NotFoundError
from ..types import Config, ConfigField, Overrides
from ._checkpoints import ROOT, Checkpoints, next_version
from ._log import Key
from ._thread import TAG, Thread

# A step does not have to read its thread again while that is among the ones last used.
_REMEMBERED_THREADS = 64


class ThreadkeepSaver(BaseCheckpointSaver[str]):
    """Keeps each thread as the Threadkeep session of the same id. The caller closes `client`.

    The session's window follows the channel `messages_key` of the root graph. New sessions belong to the project
    `cwd`, or else to the current folder. The async methods run the blocking ones on a thread.
    """

    def __init__(
        self,
        client: Client,
        *,
        cwd: str | os.PathLike[str] = ".",
        messages_key: str = "messages",
        serde: SerializerProtocol | None = None,
    ) -> None:
        super().__init__(serde=serde)
        self._client = client
        self._messages_key = messages_key
        self._lock = threading.RLock()
        folder = os.path.abspath(cwd)
        self._thread = lru_cache(_REMEMBERED_THREADS)(lambda thread_id: Thread(client, thread_id, folder))

    def open(
        self,
        thread_id: str,
        config: Config | None = None,
        *,
        overrides: Overrides | None = None,
        accept: builtins.list[ConfigField] | None = None,
    ) -> Config:
        """Switches to the session, and returns its checked config: build the graph's model from that.

        `config` is for a session that is new or has none. Without it the session must exist.
        """
        thread = self._thread(thread_id)
        if config and not thread.session():
            thread.create(config)
        client = self._client
        return client._thread.run(lambda: check_config(client._client, thread_id, config, overrides, accept))["config"]

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        thread_id, namespace = _place(config)
        with self._lock:
            thread = self._thread(thread_id)
            # An erasure does not move the head, so each run begins with a fresh reading.
            if namespace == ROOT:
                thread.read()
            else:
                thread.current()
            return self._checkpoints(thread).find(namespace, get_checkpoint_id(config))

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        return islice(self._matching(config, filter or {}, before), None if limit is None else max(limit, 0))

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        thread_id, namespace = _place(config)
        key, parent_id = Key(namespace, checkpoint["id"]), get_checkpoint_id(config)
        metadata = get_checkpoint_metadata(config, metadata)
        written = self._write(thread_id, lambda saved: saved.put(key, parent_id, checkpoint, metadata, new_versions))
        return written.config(key)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        thread_id, namespace = _place(config)
        key = Key(namespace, config["configurable"]["checkpoint_id"])
        self._write(thread_id, lambda saved: saved.put_writes(key, writes, task_id, task_path))

    def delete_thread(self, thread_id: str) -> None:
        """Removes the session for good, so that its id is free again."""
        with self._lock, suppress(NotFoundError):
            if self._thread(str(thread_id)).session():
                self._client.session_delete(session_id=str(thread_id))
            self._client.session_purge(session_id=str(thread_id))

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        """Looks through every thread. The runs' messages stay in their sessions."""
        wanted = {str(run_id) for run_id in run_ids}

        def of_runs(saved: Checkpoints) -> builtins.list[Key]:
            return [key for key in saved.newest_first() if str(saved.metadata(key).get("run_id")) in wanted]

        self._remove(self._thread_ids() if wanted else [], of_runs)

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """Forks the session. The target must not exist."""
        if self._thread(str(source_thread_id)).session():
            self._client.session_fork(session_id=str(source_thread_id), new_session_id=str(target_thread_id))

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """`keep_latest` hides checkpoints, but frees no space: a session's log only grows."""
        if strategy == "keep_latest":
            self._remove(thread_ids, Checkpoints.superseded)
        elif strategy == "delete":
            for thread_id in thread_ids:
                self.delete_thread(thread_id)
        else:
            raise ValueError(f"the strategy must be 'keep_latest' or 'delete', not {strategy!r}")

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        with self._lock:
            thread = self._thread(_place(config)[0])
            thread.current()
            return _OneReading(self._checkpoints(thread)).get_delta_channel_history(config=config, channels=channels)

    def get_next_version(self, current: str | None, channel: None) -> str:
        return next_version(current)

    async def aopen(
        self,
        thread_id: str,
        config: Config | None = None,
        *,
        overrides: Overrides | None = None,
        accept: builtins.list[ConfigField] | None = None,
    ) -> Config:
        return await asyncio.to_thread(self.open, thread_id, config, overrides=overrides, accept=accept)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        found = self.list(config, filter=filter, before=before, limit=limit)
        while (item := await asyncio.to_thread(next, found, None)) is not None:
            yield item

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await asyncio.to_thread(self.put, config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        await asyncio.to_thread(self.delete_thread, thread_id)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await asyncio.to_thread(self.delete_for_runs, run_ids)

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await asyncio.to_thread(self.copy_thread, source_thread_id, target_thread_id)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await asyncio.to_thread(self.prune, thread_ids, strategy=strategy)

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return await asyncio.to_thread(self.get_delta_channel_history, config=config, channels=channels)

    def _checkpoints(self, thread: Thread) -> Checkpoints:
        return Checkpoints(thread, self.serde, self._messages_key)

    def _thread_ids(self) -> builtins.list[str]:
        pages = self._client.session_list_pages(tag=TAG, shelves=["active", "archived"])
        return [session["sessionId"] for page in pages for session in page["sessions"]]

    def _matching(
        self, config: RunnableConfig | None, metadata: dict[str, Any], before: RunnableConfig | None
    ) -> Iterator[CheckpointTuple]:
        wanted = (config or {}).get("configurable", {})
        before_id = get_checkpoint_id(before) if before else None
        for thread_id in [str(wanted["thread_id"])] if "thread_id" in wanted else self._thread_ids():
            # A reading of its own stays as it is while the caller goes through the results.
            thread = Thread(self._client, thread_id, cwd="")
            thread.read()
            saved = self._checkpoints(thread)
            for key in saved.newest_first():
                if (
                    wanted.get("checkpoint_ns") in (None, key.namespace)
                    and wanted.get("checkpoint_id") in (None, key.checkpoint_id)
                    and (before_id is None or key.checkpoint_id < before_id)
                    and all(saved.metadata(key).get(name) == value for name, value in metadata.items())
                ):
                    yield saved.get(key)

    def _remove(self, thread_ids: Sequence[str], choose: Callable[[Checkpoints], builtins.list[Key]]) -> None:
        for thread_id in map(str, thread_ids):
            if self._thread(thread_id).session():
                self._write(thread_id, lambda saved: saved.remove(choose(saved)))

    def _write(self, thread_id: str, change: Callable[[Checkpoints], None]) -> Checkpoints:
        with self._lock:
            thread = self._thread(thread_id)
            while True:
                head = thread.writable().head
                saved = self._checkpoints(thread)
                try:
                    change(saved)
                    return saved
                except ConflictError:
                    # If another writer came between, the change is worked out again.
                    if thread.read().head == head:
                        raise


class _OneReading(BaseCheckpointSaver[str]):
    """Lets LangGraph walk through a checkpoint's ancestors without reading the session again for each."""

    def __init__(self, saved: Checkpoints) -> None:
        super().__init__()
        self._saved = saved

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._saved.find(_place(config)[1], get_checkpoint_id(config))


def _place(config: RunnableConfig) -> tuple[str, str]:
    """The thread's id, and the namespace in it."""
    return str(config["configurable"]["thread_id"]), config["configurable"].get("checkpoint_ns", ROOT)
