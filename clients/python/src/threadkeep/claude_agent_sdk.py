"""A `SessionStore` for the Claude Agent SDK. It needs the extra `threadkeep[claude-agent-sdk]`."""

import hashlib
import json
import uuid
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from typing import Any
from urllib.parse import quote

from claude_agent_sdk import (
    ClaudeAgentOptions,
    SessionKey,
    SessionListSubkeysKey,
    SessionStore,
    SessionStoreEntry,
    SessionStoreListEntry,
    SessionSummaryEntry,
    fold_session_summary,
    project_key_for_directory,
)

from ._async import AsyncClient
from ._claude_options import permission_mode, with_config
from ._config_check import check_config
from .types import Config, ConfigField, ListedSource, Overrides, SourceKey

_EPOCH = datetime.fromtimestamp(0, timezone.utc)


@dataclass
class _Destination:
    """Where the lines of a transcript go, and what must come before the first of them."""

    key: SourceKey
    start: list[Any]


@dataclass
class _Transcript:
    """The lines that show the agent a session's window. If they are a conversion, they have a key of their own."""

    session_id: str | None
    lines: list[Any]
    destination: _Destination


class ThreadkeepStore(SessionStore):
    """Keeps the SDK's transcripts as Threadkeep sessions. The caller starts and closes `client`."""

    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        # By project and session. An agent's lines must follow what it was given, whatever has happened since.
        self._destinations: dict[tuple[str, str], _Destination] = {}
        # The ids of batches whose append failed, by digest.
        self._unsettled: dict[str, str] = {}
        # Each summary with the version of the session that it was made from, by project and session.
        self._summaries: dict[str, dict[str, tuple[object, SessionSummaryEntry]]] = {}

    async def open(
        self,
        options: ClaudeAgentOptions,
        config: Config | None = None,
        *,
        overrides: Overrides | None = None,
        accept: list[ConfigField] | None = None,
    ) -> ClaudeAgentOptions:
        """Switches to the session that `options` names, and returns them with this store and the checked config.

        `config` is for a session that is new or has none. Without it the session must exist.
        """
        project = project_key_for_directory(options.cwd)
        name = options.resume or await self._last_used(project, options) or options.session_id or str(uuid.uuid4())
        key: SessionKey = {"project_key": project, "session_id": name}
        transcript = await self._transcript(key)
        if transcript.session_id is None and config and not options.resume:
            # A session exists from its first line, and the agent has written none yet.
            line: Any = {"type": "permission-mode", "permissionMode": permission_mode(config), "sessionId": name}
            await self.append(key, [line])
            transcript = await self._transcript(key)
        switched = await check_config(self._client, transcript.session_id or name, config, overrides, accept)

        options = with_config(options, switched["config"], switched["env"])
        options = replace(options, session_store=self, continue_conversation=False)
        if _has_conversation(transcript.lines):
            return replace(options, resume=name, session_id=options.session_id if options.fork_session else None)
        # The agent has not run yet, so there is nothing that it could resume.
        return replace(options, resume=None, session_id=name)

    async def append(self, key: SessionKey, entries: list[SessionStoreEntry]) -> None:
        destination = await self._destination_for(key, entries)
        lines = [*destination.start, *_renamed(entries, key["session_id"], destination.key["nativeId"])]
        digest = hashlib.sha256(json.dumps([destination.key, lines], sort_keys=True).encode()).hexdigest()
        # The SDK gives no batch id. A uuid makes a batch unique, so its content can name it. Any other
        # batch may be sent twice on purpose, and counts as a retry only if the last try failed.
        is_unique = any(line.get("uuid") for line in lines)
        batch_id = digest if is_unique else self._unsettled.pop(digest, uuid.uuid4().hex)
        try:
            await self._client.source_append(key=destination.key, lines=lines, batch_id=batch_id, unique_by="uuid")
        except BaseException:
            if not is_unique:
                self._unsettled[digest] = batch_id
            raise
        destination.start = []

    async def load(self, key: SessionKey) -> list[SessionStoreEntry] | None:
        """The lines of the session's window, or those of a subagent as they came."""
        if key.get("subpath"):
            pages = self._client.source_read_pages(key=_source_key(key))
            return [line async for page in pages for line in page["lines"]] or None
        transcript = await self._transcript(key)
        self._destinations[key["project_key"], key["session_id"]] = transcript.destination
        return _renamed(transcript.lines, transcript.destination.key["nativeId"], key["session_id"]) or None

    async def list_sessions(self, project_key: str) -> list[SessionStoreListEntry]:
        return [{"session_id": each["nativeId"], "mtime": _mtime(each)} for each in await self._list(project_key)]

    async def list_session_summaries(self, project_key: str) -> list[SessionSummaryEntry]:
        """Summaries follow from the lines, so they are right whoever wrote those. Only changed sessions are read."""
        known = self._summaries.get(project_key, {})
        current: dict[str, tuple[object, SessionSummaryEntry]] = {}
        for source in await self._list(project_key):
            key: SessionKey = {"project_key": project_key, "session_id": source["nativeId"]}
            session = (await self._client.session_get(session_id=source["sessionId"]))["session"]
            # A rewind changes only the head, and a title only the hash or the time.
            version = (session["head"], source["hash"], source["lastUsed"])
            made_from, summary = known.get(source["nativeId"], (None, None))
            if summary is None or made_from != version:
                summary = fold_session_summary(None, key, (await self._transcript(key)).lines)
            summary["mtime"] = _mtime(source)
            current[source["nativeId"]] = (version, summary)
        self._summaries[project_key] = current
        return [{**summary, "data": dict(summary["data"])} for _, summary in current.values()]

    async def delete(self, key: SessionKey) -> None:
        await self._client.source_delete(key=_source_key(key))
        if not key.get("subpath"):
            self._destinations.pop((key["project_key"], key["session_id"]), None)

    async def list_subkeys(self, key: SessionListSubkeysKey) -> list[str]:
        sources = await self._list(key["project_key"], key["session_id"])
        return [subpath for source in sources if (subpath := source.get("subpath"))]

    async def _transcript(self, key: SessionKey) -> _Transcript:
        pages = [page async for page in self._client.source_window_pages(key=_source_key(key))]
        lines = [line for page in pages for line in page["lines"]]
        session_id, target = pages[0].get("sessionId"), pages[0]["key"]
        unkept = [] if pages[0]["isKept"] else lines
        is_conversion = target["nativeId"] != key["session_id"]
        is_emptied = session_id and (not lines or (is_conversion and not _has_conversation(lines)))
        filler = [_empty_conversation(target)] if is_emptied else []
        return _Transcript(session_id, lines + filler, _Destination(target, unkept + filler))

    async def _destination_for(self, key: SessionKey, entries: list[SessionStoreEntry]) -> _Destination:
        own, name = _Destination(_source_key(key), []), (key["project_key"], key["session_id"])
        if key.get("subpath"):
            return own
        if name not in self._destinations:
            # Lines that start a conversation, as an import's do, follow nothing that is kept.
            starts = any(entry.get("parentUuid", "") is None for entry in entries)
            self._destinations.setdefault(name, own if starts else (await self._transcript(key)).destination)
        return self._destinations[name]

    async def _last_used(self, project_key: str, options: ClaudeAgentOptions) -> str | None:
        sources = await self._list(project_key) if options.continue_conversation else []
        return max(sources, key=_mtime)["nativeId"] if sources else None

    async def _list(self, project_key: str, session_id: str | None = None) -> list[ListedSource]:
        pages = self._client.source_list_pages(
            format="claude-code", project=_folder(project_key), native_id=session_id, forks=session_id is None
        )
        return [source async for page in pages for source in page["sources"]]


def _empty_conversation(key: SourceKey) -> dict[str, Any]:
    """A line that the model never sees. Given none, the SDK would resume its local file, with the old turns."""
    return {
        "type": "system",
        "subtype": "informational",
        "content": "The conversation starts here.",
        "uuid": str(uuid.uuid5(uuid.NAMESPACE_OID, key["nativeId"])),
        "parentUuid": None,
        "sessionId": key["nativeId"],
        "timestamp": "1970-01-01T00:00:00.000Z",
    }


def _has_conversation(lines: list[Any]) -> bool:
    return any(line.get("uuid") for line in lines)


def _renamed(lines: list[Any], old_id: str, new_id: str) -> list[Any]:
    """A conversion is kept under an id of its own, while the SDK goes on using the one that it knows."""
    return [{**line, "sessionId": new_id} if line.get("sessionId") == old_id else line for line in lines]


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
