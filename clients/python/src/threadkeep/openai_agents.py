"""A `Session` for the OpenAI Agents SDK. It needs the extra `threadkeep[openai-agents]`."""

import os
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import cast

from agents import SessionABC, SessionSettings, TResponseInputItem

from ._async import AsyncClient
from ._responses import to_entry, to_item
from .errors import ConflictError, NotFoundError
from .types import Entry, Session


class ThreadkeepSession(SessionABC):
    """Keeps the SDK's items in the Threadkeep session `session_id`. The caller starts and closes `client`.

    The first item creates the session, in the project `cwd` or else in the current folder.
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

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        items: list[TResponseInputItem] = []
        if (limit is None or limit > 0) and await self._live_session():
            async for entry in self._newest_first(limit):
                if (item := to_item(entry)) is not None:
                    items.append(cast(TResponseInputItem, item))
                if len(items) == limit:
                    break
        return items[::-1]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        if not items:
            return
        entries = [to_entry(item) for item in items]
        try:
            await self._client.session_append(session_id=self.session_id, entries=entries)
        except NotFoundError:
            # Another writer may get there first. If the session is in the trash, the append says so.
            with suppress(ConflictError):
                await self._client.session_create(session_id=self.session_id, cwd=self._cwd)
            await self._client.session_append(session_id=self.session_id, entries=entries)

    async def pop_item(self) -> TResponseInputItem | None:
        """Rewinds to before the last item, which stays in the session's history as a branch."""
        while session := await self._live_session():
            # A conflict means that another writer came between, so the last item is another now.
            with suppress(ConflictError):
                item, before = await self._last_item()
                if item is not None:
                    await self._client.session_rewind(
                        session_id=self.session_id, entry_id=before, keep_config=True, expected_head=session["head"]
                    )
                return item
        return None

    async def clear_session(self) -> None:
        """Rewinds to before the first item. The items stay in the session's history as a branch."""
        if await self._live_session():
            await self._client.session_rewind(session_id=self.session_id, entry_id=None, keep_config=True)

    async def _live_session(self) -> Session | None:
        try:
            session = (await self._client.session_get(session_id=self.session_id))["session"]
        except NotFoundError:
            return None
        return None if session.get("trashedAt") else session

    async def _last_item(self) -> tuple[TResponseInputItem | None, str | None]:
        """The last item, and the id of the entry before it."""
        item = None
        async for entry in self._newest_first(2):
            if item is not None:
                return item, entry.get("id")
            item = cast("TResponseInputItem | None", to_item(entry))
        return item, None

    async def _newest_first(self, page_size: int | None) -> AsyncIterator[Entry]:
        pages = self._client.session_entries_pages(session_id=self.session_id, from_end=True, limit=page_size)
        async for page in pages:
            for entry in reversed(page["entries"]):
                yield entry
