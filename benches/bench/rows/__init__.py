"""A row is a function that takes a workspace and yields results. To add one, write it and name it here."""

from collections.abc import Callable, Iterable

from ..report import Result
from ..workspace import Workspace
from . import (
    acp,
    carry,
    commands,
    floors,
    folder,
    following,
    growth,
    imports,
    readers,
    reads,
    search,
    sync,
    unasked,
    writes,
)

ROWS: dict[str, Callable[[Workspace], Iterable[Result]]] = {
    "spawn": reads.spawn,
    "append": writes.append,
    "pipeline": writes.pipeline,
    "revise": writes.revise,
    "window": reads.window,
    "switch": growth.switch,
    "list": reads.listing,
    "growth-history": growth.history,
    "growth-sessions": growth.sessions,
    "import": imports.against_peer,
    "import-large": imports.large,
    "readers": readers.against_claude_code,
    "reimport": imports.unchanged,
    "turn": following.one_turn,
    "watch": following.idle_watch,
    "hook": unasked.hook,
    "catch-up": unasked.catch_up,
    "carry": carry.start_of_agent,
    "paging": carry.paging,
    "carry-memory": carry.conversion_memory,
    "search": search.search,
    "question": search.question,
    "agentsview": commands.against_agentsview,
    "forks": writes.forks,
    "size": imports.size,
    "push": sync.first_push,
    "sync": sync.one_turn,
    "folder-first": folder.first_sync,
    "folder-turn": folder.one_turn,
    "acp": acp.relay,
    "floors": floors.floors,
}
