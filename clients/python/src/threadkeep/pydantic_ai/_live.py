"""Saves a run while it happens."""

import time
from collections.abc import AsyncIterable
from typing import Any
from uuid import uuid4

from pydantic_ai import AgentRunResult, Conversation, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.conversation_store import ConversationConflict, ConversationEntry
from pydantic_ai.messages import (
    AgentStreamEvent,
    ModelMessage,
    ModelResponse,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
)

from .._provider_options import Json, without
from ._read import group
from ._session import StoredConversation
from ._store import ThreadkeepStore
from ._write import Context, to_entries


class LiveSave(AbstractCapability[Any]):
    """A capability for one run of `conversation`. It saves each message, the reply as it streams, and the result.

    A streaming reply is written at most once in `interval` seconds. `scope` is that of `store.save`.
    """

    def __init__(
        self, store: ThreadkeepStore, conversation: Conversation, *, scope: str | None = None, interval: float = 0.1
    ) -> None:
        self._store = store
        self._conversation = conversation
        self._scope = scope
        self._interval = interval

    async def before_run(self, ctx: RunContext[Any]) -> None:
        conversation = self._conversation
        self._stored = stored = await self._store._stored(conversation.conversation_id)
        is_foreign = stored.session is not None and self._scope not in (None, stored.scope)
        if stored.revision != conversation.revision or is_foreign:
            raise ConversationConflict(conversation.conversation_id)
        if stored.session is None:
            await stored.create(self._scope)

    async def wrap_run_event_stream(
        self, ctx: RunContext[Any], *, stream: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterable[AgentStreamEvent]:
        # Each step has a stream of its own, and the messages before it are complete by now.
        finished = self._entries_so_far(ctx)
        await self._stored.write(finished)
        reply = _Reply()
        next_write = 0.0
        async for event in stream:
            if reply.take(event) and (time.monotonic() >= next_write or isinstance(event, PartEndEvent)):
                await self._stored.write([*finished, reply.entry(ctx.run_id)])
                next_write = time.monotonic() + self._interval
            yield event

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        await _StoreBeforeRun(self._store, self._stored).save(result, scope=self._scope)
        return result

    def _entries_so_far(self, ctx: RunContext[Any]) -> list[Json]:
        stored = group(self._stored.window)
        saved_count = self._conversation.new_message_index
        messages: list[ModelMessage] = [
            *self._conversation.messages[len(stored) if saved_count is None else saved_count :],
            *(message for message in ctx.messages if message.run_id == ctx.run_id),
        ]
        chain: list[ConversationEntry] = []
        parent_id = stored[-1].id if stored else None
        for message in messages:
            chain.append(ConversationEntry(parent_id=parent_id, message=message))
            parent_id = chain[-1].id
        return self._stored.entries_for(chain)


class _Reply:
    """The text and reasoning that begin a streaming reply. Tool calls are saved once the reply is whole."""

    def __init__(self) -> None:
        self._id = str(uuid4())
        self._parts: dict[int, TextPart | ThinkingPart] = {}
        self._has_called = False

    def take(self, event: AgentStreamEvent) -> bool:
        """Whether the event changed the reply."""
        if self._has_called or not isinstance(event, PartStartEvent | PartDeltaEvent | PartEndEvent):
            return False
        if isinstance(event, PartDeltaEvent):
            if event.index not in self._parts or not isinstance(event.delta, TextPartDelta | ThinkingPartDelta):
                return False
            self._parts[event.index] = event.delta.apply(self._parts[event.index])
        elif isinstance(event.part, TextPart | ThinkingPart):
            self._parts[event.index] = event.part
        else:
            self._has_called = event.part.part_kind == "tool-call"
            return False
        return True

    def entry(self, run_id: str | None) -> Json:
        [entry] = to_entries(ModelResponse(parts=list(self._parts.values()), run_id=run_id), Context())
        return {**without(entry, "usage"), "id": self._id, "messageId": self._id, "partial": True}


class _StoreBeforeRun(ThreadkeepStore):
    """Shows `save` the conversation that the run began with, since the run's own writes are no conflict."""

    def __init__(self, store: ThreadkeepStore, stored: StoredConversation) -> None:
        super().__init__(store._client)
        self._before = stored

    async def _stored(self, conversation_id: str) -> StoredConversation:
        return self._before
