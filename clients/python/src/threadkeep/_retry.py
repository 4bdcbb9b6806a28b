"""Which calls may be sent again when it is unknown whether the first try took effect."""

import uuid

from ._calls import Params
from ._protocol import REPEATABLE

# A call that takes the sidecar down with it must not do so for ever.
MAX_SENDS = 3


def allowed_sends(method: str, params: Params) -> int:
    """How often a call may be sent. An append must have been through `with_retry_ids`."""
    is_repeatable = (
        method in REPEATABLE
        or method in ("session/append", "source/append")
        or params.get("dryRun") is True
        or (method == "session/export" and params.get("inline") is True)
    )
    return MAX_SENDS if is_repeatable else 1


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
