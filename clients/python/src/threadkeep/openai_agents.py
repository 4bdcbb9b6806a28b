"""A `Session` for the OpenAI Agents SDK. It needs the extra `threadkeep[openai-agents]`."""

import os
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple, cast

from agents import SessionABC, SessionSettings, TResponseInputItem

from ._async import AsyncClient
from ._config_check import check_config
from ._live_session import live_session
from ._responses.read import to_item
from ._responses.repair import orphans
from ._responses.write import to_entries
from .errors import ConflictError, NotFoundError
from .types import Config, ConfigField, Entry, Overrides, Session


class _Shown(NamedTuple):
    """An item that the model gets, and the entry that holds it."""

    entry_id: str
    item: TResponseInputItem


def _is_system(entry: Entry) -> bool:
    return entry.get("role") in ("system", "developer")


class ThreadkeepSession(SessionABC):
    """Keeps the SDK's items in the Threadkeep session `session_id`. The caller starts and closes `client`.

    `open` or the first item creates the session, in the project `cwd` or else in the current folder.
    """

    def __init__(
        self,
        session_id: str,
        client: AsyncClient,
        *,
        cwd: str | os.PathLike[str] = ".",
        session_settings: SessionSettings | None = None,
    ) -> None:
        self.session_id = session_id
        self.session_settings = session_settings
        self._client = client
        self._cwd = os.path.abspath(cwd)

    async def open(
        self,
        config: Config | None = None,
        *,
        overrides: Overrides | None = None,
        accept: list[ConfigField] | None = None,
    ) -> Config:
        """Switches to the session, and returns its checked config: build the agent from that.

        `config` is for a session that is new or has none. Without it the session must exist.
        """
        if config:
            await self._create(config)
        return (await check_config(self._client, self.session_id, config, overrides, accept))["config"]

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The items of the session's window."""
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        while (limit is None or limit > 0) and (session := await live_session(self._client, self.session_id)):
            # A conflict means that another writer came between two pages.
            with suppress(ConflictError):
                items = [shown.item for shown in await self._window(session)]
                return items if limit is None else items[-limit:]
        return []

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        if not items:
            return
        entries = [entry for item in items for entry in to_entries(item)]
        # A pinned entry outlasts a handoff, but comes first in the window, so a later system message must not be one.
        if (leading := list(takewhile(_is_system, entries))) and not await self._has_begun():
            entries[: len(leading)] = [cast(Entry, {**entry, "pinned": True}) for entry in leading]
        try:
            await self._client.session_append(session_id=self.session_id, entries=entries)
        except NotFoundError:
            await self._create(None)
            await self._client.session_append(session_id=self.session_id, entries=entries)

    async def pop_item(self) -> TResponseInputItem | None:
        """Takes the last item out of the window. It stays in the session's history."""
        while session := await live_session(self._client, self.session_id):
            # A conflict means that another writer came between, so the last item is another now.
            with suppress(ConflictError):
                if not (window := await self._window(session)):
                    return None
                if await self._remove_last(window, session["head"]):
                    return window[-1].item
        return None

    async def clear_session(self) -> None:
        """Rewinds to before the first item. The items stay in the session's history as a branch."""
        if await live_session(self._client, self.session_id):
            await self._client.session_rewind(session_id=self.session_id, entry_id=None, keep_config=True)

    async def _create(self, config: Config | None) -> None:
        # Another writer may get there first. If the session is in the trash, the next call says so.
        if not await live_session(self._client, self.session_id):
            with suppress(ConflictError):
                await self._client.session_create(session_id=self.session_id, cwd=self._cwd, config=config)

    async def _has_begun(self) -> bool:
        """Whether the window has more than system messages."""
        with suppress(NotFoundError):
            async for page in self._client.session_window_pages(session_id=self.session_id):
                if not all(map(_is_system, page.get("entries") or [])):
                    return True
        return False

    async def _window(self, session: Session) -> list[_Shown]:
        pages = self._client.session_window_pages(session_id=self.session_id, include_unseen=True)
        entries = [entry async for page in pages for entry in page.get("entries") or []]
        found = [(str(entry["id"]), item) for entry in entries if (item := to_item(entry)) is not None]
        # A window that leaves nothing out is what the SDK gave, and goes back untouched.
        left_out = orphans([item for _, item in found]) if len(entries) < session["entryCount"] else set()
        return [
            _Shown(entry_id, cast(TResponseInputItem, item))
            for place, (entry_id, item) in enumerate(found)
            if place not in left_out
        ]

    async def _remove_last(self, window: list[_Shown], head: str) -> bool:
        """Rewinds, or excludes if a rewind would undo a handoff or drop another item. False if the head has moved."""
        last_id, other_ids = window[-1].entry_id, {shown.entry_id for shown in window[:-1]}
        entries = self._newest_first()
        async for entry in entries:
            if entry["id"] in other_ids or entry.get("anchorType") == "handoff":
                break
            if entry["id"] == last_id:
                before = await anext(entries, None)
                await self._client.session_rewind(
                    session_id=self.session_id,
                    entry_id=before["id"] if before else None,
                    keep_config=True,
                    expected_head=head,
                )
                return True
        session = await live_session(self._client, self.session_id)
        if session is None or session["head"] != head:
            return False
        await self._client.session_exclude(session_id=self.session_id, entry_ids=[last_id])
        return True

    async def _newest_first(self) -> AsyncIterator[Entry]:
        async for page in self._client.session_entries_pages(session_id=self.session_id, from_end=True, limit=10):
            for entry in reversed(page["entries"]):
                yield entry
