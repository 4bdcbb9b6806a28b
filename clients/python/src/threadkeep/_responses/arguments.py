"""A call's arguments: text for OpenAI, and a JSON value in an entry. The text must come back as the model wrote it."""

import json
from typing import Any

# The usual ways to write a value. The name of one takes less room than the text.
_SPELLINGS: dict[str, dict[str, Any]] = {
    "compact": {"separators": (",", ":"), "ensure_ascii": False},
    "spaced": {"ensure_ascii": False},
    "compactAscii": {"separators": (",", ":")},
    "spacedAscii": {},
}
_NOT_JSON = "notJson"


def parse(arguments: str) -> tuple[Any, dict[str, str]]:
    """The value, and what `spell` needs besides. A model may write anything, which then stays a string."""
    try:
        value = json.loads(arguments)
        # Python reads NaN, which JSON does not have.
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return arguments, {"spelling": _NOT_JSON}
    for name, options in _SPELLINGS.items():
        if json.dumps(value, **options) == arguments:
            return value, {"spelling": name}
    return value, {"text": arguments}


def spell(value: Any, how: dict[str, str]) -> str:
    if how.get("spelling") == _NOT_JSON and isinstance(value, str):
        return value
    return how.get("text") or json.dumps(value, **_SPELLINGS.get(how.get("spelling", ""), {}))
