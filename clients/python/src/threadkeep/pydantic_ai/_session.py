"""One conversation as it was when it was read, and the writes that continue it."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, cast

from pydantic import TypeAdapter
from pydantic_ai.conversation_store import ConversationConflict, ConversationEntry, ConversationRecord
from pydantic_ai.usage import RunUsage

from .._async import AsyncClient
from .._live_session import live_session
from .._provider_options import Json, present, without
from ..errors import ConflictError, NotFoundError
from ..types import Config, Entry, Session
from . import _deferred
from ._read import group
from ._write import Context, to_entries

TAG = "pydantic-ai"
SCOPE_BINDING = "conversationScope"
# A member of the session's `metadata`. It counts what the session's own totals do not, such as requests.
USAGE_KEY = "pydanticAiUsage"
_usage_adapter = TypeAdapter(RunUsage)
# A revision must keep these.
_FIXED = ("kind", "role", "synthetic", "pinned")


def dump_usage(usage: RunUsage) -> Json:
    return {USAGE_KEY: _usage_adapter.dump_python(usage, mode="json")}


def metadata_of(session: Session) -> Json:
    metadata = session.get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def revision_of(session: Session, head: str) -> str:
    # Two empty sessions have the same head, so it alone would miss a delete and a new start.
    return f"{session['createdAt']}/{head}"


class StoredConversation:
    """Each write fails with `ConversationConflict` if anybody else has written since the conversation was read."""

    def __init__(self, client: AsyncClient, conversation_id: str, cwd: str) -> None:
        self._client = client
        self._id = conversation_id
        self._cwd = cwd
        self.session: Session | None = None
        """None if there was none, or it was in the trash."""
        self.window: list[Json] = []
        self._current: Session | None = None
        self._head = ""
        self._written: list[Json] = []

    async def read(self) -> None:
        while session := await live_session(self._client, self._id):
            # A conflict means that another writer came between two pages.
            with suppress(ConflictError, NotFoundError):
                pages = self._client.session_window_pages(session_id=self._id, include_unseen=True)
                window = [cast(Json, entry) async for page in pages for entry in page.get("entries") or []]
                if (after := await live_session(self._client, self._id)) and after["head"] == session["head"]:
                    self.session = self._current = after
                    self.window, self._head = window, after["head"]
                    return

    @property
    def revision(self) -> str | None:
        return revision_of(self.session, self.session["head"]) if self.session else None

    @property
    def scope(self) -> str | None:
        return self.session["bindings"].get(SCOPE_BINDING) if self.session else None

    async def record(self) -> ConversationRecord | None:
        if (session := self.session) is None:
            return None
        messages = group(self.window)
        origin = session.get("forkedFrom")
        pages = self._client.session_branches_pages(session_id=self._id)
        left = [branch["entryId"] async for page in pages for branch in page["branches"] if not branch["active"]]
        return ConversationRecord(
            conversation_id=self._id,
            head_id=messages[-1].id if messages else None,
            usage=_usage(session),
            deferred_tool_requests=_deferred.to_requests(self.window),
            scope=self.scope,
            forked_from=origin["sessionId"] if origin else None,
            forked_at=origin.get("entryId") if origin else None,
            title=session.get("title"),
            metadata=without(metadata_of(session), USAGE_KEY) or None,
            branches=left[::-1],
            revision=revision_of(session, session["head"]),
            updated_at=datetime.fromisoformat(session["updatedAt"].replace("Z", "+00:00")),
        )

    async def create(self, scope: str | None, config: Config | None = None) -> Session:
        bindings = present({SCOPE_BINDING: scope})
        try:
            created = await self._client.session_create(
                session_id=self._id, cwd=self._cwd, config=config, tags=[TAG], bindings=bindings
            )
        except ConflictError as error:
            raise ConversationConflict(self._id) from error
        self._current, self._head = created["session"], created["session"]["head"]
        return self._current

    def entries_for(self, messages: Sequence[ConversationEntry]) -> list[Json]:
        """The entries that add these messages after the first one's parent."""
        context = Context().after(self._up_to(messages[0].parent_id) if messages else [])
        entries: list[Json] = []
        for message in messages:
            own = to_entries(message.message, context)
            context = context.after(own)
            for number, entry in enumerate(own, 1):
                entry_id = message.id if number == len(own) else f"{message.id}.{number}"
                entries.append({**entry, "id": entry_id, "messageId": message.id})
        return entries

    async def save(self, record: ConversationRecord, messages: Sequence[ConversationEntry]) -> str:
        """Makes `record` the conversation's, and returns its revision."""
        parent_id = messages[0].parent_id if messages else record.head_id
        entries = self.entries_for(messages)
        kept = self._up_to(parent_id)
        entries += _deferred.to_entries(record.deferred_tool_requests, [*kept, *entries])
        session = self._current or await self.create(record.scope)
        patch: Json = {"merge": True, "metadata": dump_usage(record.usage)}
        if TAG not in session["tags"]:
            patch["tags"] = [*session["tags"], TAG]
        if len(kept) < len(self.window):
            await self._rewind(parent_id)
            self._written = []
        await self.write(entries, patch)
        return revision_of(session, self._head)

    async def write(self, entries: list[Json], patch: Json | None = None) -> None:
        """Makes `entries` all that follows the window. Of those that an earlier write has stored, none is repeated."""
        done = 0
        for old, new in zip(self._written, entries, strict=False):
            new = {**new, "id": old["id"], "messageId": old.get("messageId")}
            if old != new:
                if not old.get("partial") or any(old.get(key) != new.get(key) for key in _FIXED):
                    break
                await self._revise(new)
                self._written[done] = new
            done += 1
        if done < len(self._written):
            del self._written[done:]
            before = [*self.window, *self._written]
            await self._rewind(before[-1]["id"] if before else None)
        if added := _join(self._written, entries):
            await self._append(added, patch)
            self._written += added
        elif patch:
            await self._client.call("session/patch", {"sessionId": self._id, **patch})

    def _up_to(self, message_id: str | None) -> list[Json]:
        """The window as far as that message. After the last one, events and approvals belong to it too."""
        ids = [message.id for message in group(self.window)]
        if message_id == (ids[-1] if ids else None):
            return self.window
        if message_id is None:
            return []
        if message_id not in ids:
            raise ConversationConflict(self._id)
        return self.window[: [entry["id"] for entry in self.window].index(message_id) + 1]

    async def _append(self, entries: list[Json], patch: Json | None) -> None:
        params = {"entries": cast(list[Entry], entries), "expectedHead": self._head, "patch": patch}
        self._head = (await self._change("session/append", params))["head"]

    async def _rewind(self, entry_id: str | None) -> None:
        params = {"entryId": entry_id, "keepConfig": True, "expectedHead": self._head}
        self._head = (await self._change("session/rewind", params))["session"]["head"]

    async def _revise(self, entry: Json) -> None:
        # A revision cannot name the head that it expects, and finishing one would hide another writer's change.
        if not entry.get("partial"):
            now = await live_session(self._client, self._id)
            if now is None or now["head"] != self._head:
                raise ConversationConflict(self._id)
        revised = await self._change("session/revise", {"entryId": entry["id"], "entry": without(entry, "id")})
        if not entry.get("partial"):
            self._head = revised["head"]

    async def _change(self, method: str, params: Json) -> Any:
        try:
            return await self._client.call(method, {"sessionId": self._id, **params})
        except (ConflictError, NotFoundError) as error:
            raise ConversationConflict(self._id) from error


def _join(written: list[Json], entries: list[Json]) -> list[Json]:
    """The entries that are not written yet. A message that was begun keeps the `messageId` that it was given."""
    begun = {new.get("messageId"): old.get("messageId") for old, new in zip(written, entries, strict=False)}
    return [
        {**entry, "messageId": begun[entry["messageId"]]} if entry.get("messageId") in begun else entry
        for entry in entries[len(written) :]
    ]


def _usage(session: Session) -> RunUsage:
    if counted := metadata_of(session).get(USAGE_KEY):
        return _usage_adapter.validate_python(counted)
    totals = session["usage"]
    return RunUsage(
        input_tokens=totals["inputTokens"] + totals["cacheReadTokens"] + totals["cacheWriteTokens"],
        cache_read_tokens=totals["cacheReadTokens"],
        cache_write_tokens=totals["cacheWriteTokens"],
        output_tokens=totals["outputTokens"],
    )
