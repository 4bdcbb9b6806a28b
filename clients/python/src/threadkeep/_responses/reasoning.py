"""A reasoning item as one thinking block, which is what a provider signs, and back."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from .content import Json

# The members that hold a list of parts with text.
_LISTS = ("summary", "content")
# The members that a thinking block has a field for.
_FIELDS = {"id": "id", "encrypted_content": "signature"}


def to_thinking(item: Mapping[str, Any]) -> tuple[Json, Json]:
    """The block, and what is left of the item. There each part's text has become its number of lines."""
    rest, texts = dict(item), []
    for name in _LISTS:
        if isinstance(item.get(name), list):
            rest[name] = [dict(part) for part in item[name]]
            for part in rest[name]:
                texts.append(part["text"])
                part["text"] = part["text"].count("\n") + 1
    block = {"type": "thinking", "text": "\n".join(texts)}
    # The SDK adds `provider_data` to what came through another API, from a provider that only the config names.
    if "provider_data" not in item:
        block["provider"] = "openai"
    for member, field in _FIELDS.items():
        if isinstance(item.get(member), str):
            block[field] = rest.pop(member)
    return block, rest


def from_thinking(block: Json, rest: Json) -> Json:
    item, lines = dict(rest), iter(block["text"].split("\n"))
    for name in _LISTS:
        if isinstance(rest.get(name), list):
            item[name] = [{**part, "text": "\n".join(islice(lines, part["text"]))} for part in rest[name]]
    for member, field in _FIELDS.items():
        if field in block:
            item[member] = block[field]
    return item


def is_reasoning(item: Mapping[str, Any]) -> bool:
    """Whether it is a reasoning item of the shape that `to_thinking` takes."""
    parts = [part for name in _LISTS if isinstance(item.get(name), list) for part in item[name]]
    has_text = all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in parts)
    return item.get("type") == "reasoning" and has_text
