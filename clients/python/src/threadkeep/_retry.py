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
        "source/append",
        "source/list",
        "source/read",
        "store/space",
        "store/verify",
        "usage/totals",
    }
)


def with_retry_ids(method: str, params: Params) -> Params:
    """Gives what is appended ids, by which the sidecar knows it again. The caller's dicts stay as they are."""
    if method == "source/append" and params.get("batchId") is None:
        return {**params, "batchId": uuid.uuid4().hex}
    entries = params.get("entries")
    if method != "session/append" or not isinstance(entries, list | tuple):
        return params
    named = [
        {**entry, "id": uuid.uuid4().hex} if isinstance(entry, dict) and entry.get("id") is None else entry
        for entry in entries
    ]
    return {**params, "entries": named}
