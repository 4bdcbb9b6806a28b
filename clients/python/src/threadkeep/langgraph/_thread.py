"""One thread: reads its session's log, and adds to it."""

from contextlib import suppress
from typing import cast
from uuid import uuid4

from .._blocking import Client
from .._provider_options import Json
from ..errors import ConflictError, NotFoundError
from ..types import Config, Entry, Session
from ._log import Log
from ._window import Changes, id_in_window

TAG = "langgraph"


class Thread:
    def __init__(self, client: Client, thread_id: str, cwd: str) -> None:
        self.id = thread_id
        self._client = client
        self._cwd = cwd
        self.log = Log()

    def session(self) -> Session | None:
        """None if there is none, or it is in the trash."""
        try:
            session = self._client.session_get(session_id=self.id)["session"]
        except NotFoundError:
            return None
        return None if session.get("trashedAt") else session

    def create(self, config: Config | None = None) -> None:
        # Another writer may get there first. If the session is in the trash, the next call says so.
        with suppress(ConflictError):
            self._client.session_create(session_id=self.id, cwd=self._cwd, config=config, tags=[TAG])

    def read(self) -> Log:
        while session := self.session():
            log = Log(head=session["head"])
            # A conflict means that another writer came between two pages.
            with suppress(ConflictError, NotFoundError):
                for page in self._client.session_entries_pages(session_id=self.id):
                    for entry in page["entries"]:
                        log.add(cast(Json, entry))
                log.window = self._window()
                if (after := self.session()) and after["head"] == log.head:
                    self.log = log
                    return log
        self.log = Log()
        return self.log

    def current(self) -> Log:
        """The log, which is read again only if the session's head has moved."""
        session = self.session()
        return self.log if session and session["head"] == self.log.head else self.read()

    def writable(self) -> Log:
        """The same, once the session exists and has the tag by which threads are listed."""
        if (session := self.session()) is None:
            self.create()
        elif TAG not in session["tags"]:
            self._client.session_patch(session_id=self.id, tags=[*session["tags"], TAG])
        return self.log if session and session["head"] == self.log.head else self.read()

    def append(self, messages: list[Json], name: str, data: Json, changes: Changes | None = None) -> None:
        """Adds an event and its messages at once, or raises `ConflictError` if the log was read too long ago.

        A crash may leave too much in the window, which `as_in_window` ignores, but never too little.
        """
        changes = changes or Changes()
        log = self.log
        if changes.include:
            self._exclude(changes.include, False)
        entries = [*messages, *changes.anchors, {"kind": "event", "id": uuid4().hex, "name": name, "data": data}]
        log.head = self._client.session_append(
            session_id=self.id, entries=cast(list[Entry], entries), expected_head=log.head
        )["head"]
        for entry in entries:
            log.add(entry)
        log.window += [entry["id"] for entry in messages]
        if changes.exclude:
            self._exclude(changes.exclude, True)
        if changes.anchors or changes.exclude:
            log.window = self._window()

    def _exclude(self, entry_ids: list[str], excluded: bool) -> None:
        changed = self._client.session_exclude(session_id=self.id, entry_ids=entry_ids, excluded=excluded)
        self.log.head = changed["session"]["head"]
        for entry_id in entry_ids:
            self.log.entries[entry_id]["excluded"] = excluded

    def _window(self) -> list[str]:
        pages = self._client.session_window_pages(session_id=self.id)
        return [id_in_window(cast(Json, entry)) for page in pages for entry in page.get("entries") or []]
