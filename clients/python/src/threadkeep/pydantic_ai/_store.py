"""The store itself: pydantic-ai's operations on conversations, as operations on sessions."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress

from pydantic_ai import Conversation, UserError
from pydantic_ai._utils import UNSET, Unset
from pydantic_ai.conversation_store import (
    ConversationConflict,
    ConversationDetails,
    ConversationEntry,
    ConversationRecord,
    ConversationStore,
)
from pydantic_ai.usage import RunUsage

from .._async import AsyncClient
from .._config_check import check_config
from .._provider_options import Json, present
from ..errors import ConflictError, NotFoundError
from ..types import BindingFilter, Config, ConfigField, Overrides
from ._read import group, to_history
from ._session import SCOPE_BINDING, TAG, USAGE_KEY, StoredConversation, dump_usage, metadata_of


class ThreadkeepStore(ConversationStore):
    """Keeps each conversation as the Threadkeep session of the same id. The caller starts and closes `client`.

    New sessions belong to the project `cwd`, or else to the current folder.
    """

    def __init__(self, client: AsyncClient, *, cwd: str | os.PathLike[str] = ".") -> None:
        self._client = client
        self._cwd = os.path.abspath(cwd)
        self._updating = asyncio.Lock()

    async def open(
        self,
        conversation_id: str,
        config: Config | None = None,
        *,
        scope: str | None = None,
        overrides: Overrides | None = None,
        accept: list[ConfigField] | None = None,
    ) -> Config:
        """Switches to the session, and returns its checked config: build the agent from that, and then `load`.

        `config` is for a session that is new or has none. Without it the session must exist.
        """
        stored = await self._stored(conversation_id)
        if config and stored.session is None:
            # Another writer may get there first.
            with suppress(ConversationConflict):
                await stored.create(scope, config)
        await self._existing(conversation_id, scope)
        return (await check_config(self._client, conversation_id, config, overrides, accept))["config"]

    async def read_record(self, conversation_id: str) -> ConversationRecord | None:
        return await (await self._stored(conversation_id)).record()

    async def read_records(self, *, scope: str | None = None, limit: int | None = None) -> list[ConversationRecord]:
        records: list[ConversationRecord] = []
        for conversation_id in await self._conversation_ids(scope):
            if len(records) == limit:
                break
            if record := await self.read_record(conversation_id):
                records.append(record)
        return records

    async def write_record(
        self,
        record: ConversationRecord,
        *,
        new_entries: Sequence[ConversationEntry] = (),
        expected_revision: str | None,
    ) -> None:
        stored = await self._stored(record.conversation_id)
        if stored.revision != expected_revision:
            raise ConversationConflict(record.conversation_id)
        # A revision is made from the session's head, so that a change by any other client is a conflict too.
        record.revision = await stored.save(record, new_entries)

    async def write_details(
        self,
        conversation_id: str,
        details: ConversationDetails,
        *,
        expected_revision: str,
        expected: ConversationDetails | None = None,
    ) -> ConversationRecord:
        async with self._updating:
            stored = await self._stored(conversation_id)
            record = await stored.record()
            if record is None or stored.session is None or record.revision != expected_revision:
                raise ConversationConflict(conversation_id)
            if any(getattr(record, key) != value for key, value in (expected or {}).items()):
                raise ConversationConflict(conversation_id)
            patch: Json = dict(details)
            if "metadata" in details:
                usage = present({USAGE_KEY: metadata_of(stored.session).get(USAGE_KEY)})
                patch["metadata"] = (details["metadata"] or {}) | usage
            await self._client.session_patch(session_id=conversation_id, **patch)
        return await self.read_record(conversation_id) or record

    async def delete_record(self, conversation_id: str, *, expected_revision: str) -> None:
        """Removes the session for good, so that its id is free again. Its forks keep their own copies."""
        if (await self._stored(conversation_id)).revision != expected_revision:
            raise ConversationConflict(conversation_id)
        await self._client.session_delete(session_id=conversation_id)
        await self._client.session_purge(session_id=conversation_id)

    async def read_entry(self, entry_id: str) -> ConversationEntry:
        return (await self.read_history(entry_id, limit=1))[0]

    async def read_history(self, head_id: str | None, *, limit: int | None = None) -> list[ConversationEntry]:
        """An entry's id does not name its conversation, so this looks through all. `load_entries` does not have to."""
        if head_id is None:
            return []
        for conversation_id in await self._conversation_ids(None):
            with suppress(KeyError):
                return _history(await self._stored(conversation_id), head_id, limit)
        raise KeyError(head_id)

    async def branch(
        self,
        conversation_id: str,
        *,
        at: int | None = None,
        from_entry: str | None = None,
        expected_revision: str | None,
        scope: str | None = None,
    ) -> Conversation:
        """Rewinds the session."""
        stored = await self._existing(conversation_id, scope)
        if stored.session is None or stored.revision != expected_revision:
            raise ConversationConflict(conversation_id)
        if at is None and from_entry is None:
            raise UserError("Pass exactly one of `at` and `from_entry`.")
        entry_id, is_whole = _cut(stored, at, from_entry)
        if not is_whole:
            try:
                await self._client.session_rewind(
                    session_id=conversation_id,
                    entry_id=entry_id,
                    keep_config=True,
                    expected_head=stored.session["head"],
                )
            except ConflictError as error:
                raise ConversationConflict(conversation_id) from error
            except NotFoundError as error:
                raise UserError(str(error)) from error
        return await self._load_existing(conversation_id)

    async def fork(
        self,
        conversation_id: str,
        *,
        at: int | None = None,
        from_entry: str | None = None,
        new_conversation_id: str | None = None,
        scope: str | None = None,
        source_scope: str | None | Unset = UNSET,
    ) -> Conversation:
        """Forks the session, with its config."""
        stored = await self._existing(conversation_id, scope if isinstance(source_scope, Unset) else source_scope)
        entry_id, is_whole = _cut(stored, at, from_entry)
        try:
            forked = await self._client.session_fork(
                session_id=conversation_id,
                new_session_id=new_conversation_id,
                at_entry_id=None if is_whole else entry_id,
            )
        except ConflictError as error:
            raise ConversationConflict(new_conversation_id or conversation_id) from error
        except NotFoundError as error:
            raise UserError(str(error)) from error
        fork = forked["session"]
        if entry_id is None and not is_whole:
            await self._client.session_rewind(session_id=fork["sessionId"], entry_id=None, keep_config=True)
        record = await stored.record()
        await self._client.session_patch(
            session_id=fork["sessionId"],
            title=None,
            metadata=dump_usage(record.usage if record and is_whole else RunUsage()),
            bindings=fork["bindings"] | present({SCOPE_BINDING: scope}),
            tags=list(dict.fromkeys([*fork["tags"], TAG])),
        )
        return await self._load_existing(fork["sessionId"])

    async def _history_of(
        self, record: ConversationRecord, *, limit: int | None = None, up_to: str | None = None
    ) -> list[ConversationEntry] | None:
        # The base class would call `read_history`, which cannot tell a fork's window from its original's.
        stored = await self._stored(record.conversation_id)
        return _history(stored, up_to or record.head_id, limit) if stored.revision == record.revision else None

    async def _stored(self, conversation_id: str) -> StoredConversation:
        stored = StoredConversation(self._client, conversation_id, self._cwd)
        await stored.read()
        return stored

    async def _existing(self, conversation_id: str, scope: str | None) -> StoredConversation:
        stored = await self._stored(conversation_id)
        if stored.session is None or scope not in (None, stored.scope):
            raise UserError(f"Conversation {conversation_id!r} is not in the store.")
        return stored

    async def _load_existing(self, conversation_id: str) -> Conversation:
        if (conversation := await self.load(conversation_id)) is None:
            raise ConversationConflict(conversation_id)
        return conversation

    async def _conversation_ids(self, scope: str | None) -> list[str]:
        binding = None if scope is None else BindingFilter(name=SCOPE_BINDING, value=scope)
        pages = self._client.session_list_pages(tag=TAG, binding=binding)
        return [session["sessionId"] async for page in pages for session in page["sessions"]]


def _history(stored: StoredConversation, head_id: str | None, limit: int | None) -> list[ConversationEntry]:
    messages = group(stored.window)
    ends = {None: 0} | {message.id: number for number, message in enumerate(messages, 1)}
    history = to_history(messages[: ends[head_id]])
    return history if limit is None else history[max(0, len(history) - limit) :]


def _cut(stored: StoredConversation, at: int | None, from_entry: str | None) -> tuple[str | None, bool]:
    """The last entry to keep, and whether that keeps the whole conversation."""
    ends = [None, *(message.id for message in group(stored.window))]
    if at is not None and from_entry is not None:
        raise UserError("Pass exactly one of `at` and `from_entry`.")
    if at is not None and not 0 <= at < len(ends):
        raise UserError(f"`at` must be between 0 and {len(ends) - 1}, the number of messages in the conversation.")
    entry_id = from_entry or ends[-1 if at is None else at]
    return entry_id, entry_id == ends[-1]
