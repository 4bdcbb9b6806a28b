"""Which calls may be sent again when it is unknown whether the first try took effect."""

import uuid

from ._calls import Params

# A method that is not named here is never repeated, so a new one is safe by default.
REPEATABLE = frozenset(
    {
        "checkpoint/list",
        "rpc.discover",
        "session/active",
        "session/append",
        "session/branches",
        "session/entries",
        "session/get",
        "session/list",
        "session/search",
        "session/subscribe",
        "session/unsubscribe",
        "session/window",
        "store/space",
        "store/verify",
        "usage/totals",
    }
)


def with_entry_ids(method: str, params: Params) -> Params:
    """Gives appended entries ids, by which the sidecar knows them again. The caller's dicts stay as they are."""
    entries = params.get("entries")
    if method != "session/append" or not isinstance(entries, list | tuple):
        return params
    named = [
        {**entry, "id": uuid.uuid4().hex} if isinstance(entry, dict) and entry.get("id") is None else entry
        for entry in entries
    ]
    return {**params, "entries": named}
