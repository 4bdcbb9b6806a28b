"""A `SessionStore` for the Claude Agent SDK. It needs the extra `threadkeep[claude-agent-sdk]`."""

import hashlib
import json
import uuid
from datetime import datetime, timedelta, timezone
from urllib.parse import quote

from claude_agent_sdk import (
    SessionKey,
    SessionListSubkeysKey,
    SessionStore,
    SessionStoreEntry,
    SessionStoreListEntry,
    SessionSummaryEntry,
    fold_session_summary,
)

from ._async import AsyncClient
from .types import ListedSource, SourceKey

_EPOCH = datetime.fromtimestamp(0, timezone.utc)


class ThreadkeepStore(SessionStore):
    """Keeps the SDK's transcripts as Threadkeep sessions. The caller starts and closes `client`."""

    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        # The ids of batches whose append failed, by digest.
        self._unsettled: dict[str, str] = {}
        # Each summary with the hash of the lines that it was made from, by project and session.
        self._summaries: dict[str, dict[str, tuple[str, SessionSummaryEntry]]] = {}

    async def append(self, key: SessionKey, entries: list[SessionStoreEntry]) -> None:
        digest = hashlib.sha256(json.dumps([key, entries], sort_keys=True).encode()).hexdigest()
        # The SDK gives no batch id. A uuid makes a batch unique, so its content can name it. Any other
        # batch may be sent twice on purpose, and counts as a retry only if the last try failed.
        is_unique = any(entry.get("uuid") for entry in entries)
        batch_id = digest if is_unique else self._unsettled.pop(digest, uuid.uuid4().hex)
        try:
            await self._client.source_append(
                key=_source_key(key), lines=list(entries), batch_id=batch_id, unique_by="uuid"
            )
        except BaseException:
            if not is_unique:
                self._unsettled[digest] = batch_id
            raise

    async def load(self, key: SessionKey) -> list[SessionStoreEntry] | None:
        pages = self._client.source_read_pages(key=_source_key(key))
        return [line async for page in pages for line in page["lines"]] or None

    async def list_sessions(self, project_key: str) -> list[SessionStoreListEntry]:
        return [{"session_id": each["nativeId"], "mtime": _mtime(each)} for each in await self._list(project_key)]

    async def list_session_summaries(self, project_key: str) -> list[SessionSummaryEntry]:
        """Summaries follow from the lines, so they are right whoever wrote those. Only changed sessions are read."""
        known, current = self._summaries.get(project_key, {}), {}
        for source in await self._list(project_key):
            key: SessionKey = {"project_key": project_key, "session_id": source["nativeId"]}
            made_from, summary = known.get(source["nativeId"], (None, None))
            if summary is None or made_from != source["hash"]:
                summary = fold_session_summary(None, key, await self.load(key) or [])
            summary["mtime"] = _mtime(source)
            current[source["nativeId"]] = (source["hash"], summary)
        self._summaries[project_key] = current
        return [{**summary, "data": dict(summary["data"])} for _, summary in current.values()]

    async def delete(self, key: SessionKey) -> None:
        await self._client.source_delete(key=_source_key(key))

    async def list_subkeys(self, key: SessionListSubkeysKey) -> list[str]:
        sources = await self._list(key["project_key"], key["session_id"])
        return [subpath for source in sources if (subpath := source.get("subpath"))]

    async def _list(self, project_key: str, session_id: str | None = None) -> list[ListedSource]:
        pages = self._client.source_list_pages(format="claude-code", project=_folder(project_key), native_id=session_id)
        return [source async for page in pages for source in page["sources"]]


def _source_key(key: SessionKey) -> SourceKey:
    return {
        "format": "claude-code",
        "project": _folder(key["project_key"]),
        "nativeId": key["session_id"],
        "subpath": key.get("subpath"),
    }


def _folder(project_key: str) -> str:
    """A caller's own key, such as `tenant/7`, has to become one folder's name. The SDK's keys stay as they are."""
    return quote(project_key, safe="")


def _mtime(source: ListedSource) -> int:
    # Python 3.10 cannot read the `Z`.
    last_used = datetime.fromisoformat(source["lastUsed"].replace("Z", "+00:00"))
    return (last_used - _EPOCH) // timedelta(milliseconds=1)
