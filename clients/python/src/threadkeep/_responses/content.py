"""The parts of a Responses API message or tool output as content blocks, and back."""

from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]

# The name in `providerOptions` for those members of an item or a part that an entry or a block has no field for.
# It is not `openai`, whose options would go into a request of any of OpenAI's APIs.
SDK = "openai-agents"
# Among those members, it marks a message whose one opaque block is an item, and not a part of one.
WHOLE_ITEM = "isWholeItem"


def leftovers(original: Mapping[str, Any], *taken: str) -> Json:
    """The `providerOptions` that keep all of `original` except the members that were taken."""
    return {"providerOptions": {SDK: {key: value for key, value in original.items() if key not in taken}}}


def leftovers_of(entry_or_block: Mapping[str, Any]) -> Json | None:
    """What `leftovers` kept, or None if another client wrote this."""
    members = (entry_or_block.get("providerOptions") or {}).get(SDK)
    return members if isinstance(members, dict) else None


def opaque(original: object) -> Json:
    return {"type": "opaque", "provider": "openai", "data": original}


def to_content(content: str | list[Any]) -> str | list[Json]:
    return content if isinstance(content, str) else [_block(part) for part in content]


def from_content(content: Any) -> Any:
    """The inverse of `to_content`."""
    return [_part(block) for block in content] if isinstance(content, list) else content


def _block(part: Any) -> Json:
    match part:
        case {"type": "refusal", "refusal": str(text)}:
            return {"type": "text", "text": text, **leftovers(part, "refusal")}
        case {"text": str(text)} if part.get("type") != "refusal":
            return {"type": "text", "text": text, **leftovers(part, "text")}
        case {"type": "input_image", "image_url": str(url)} if url:
            return {"type": "image", **_media(url), **leftovers(part, "image_url")}
        case {"type": "input_file", "file_data": str(url)} if (media := _media(url)).get("data"):
            return {"type": "file", **media, **leftovers(part, "file_data")}
        case {"type": "input_file", "file_url": str(url)} if url:
            return {"type": "file", "uri": url, **leftovers(part, "file_url")}
    return opaque(part)


def _part(block: Json) -> Any:
    rest = leftovers_of(block) or {}
    match block:
        case {"type": "text", "text": text}:
            return {**rest, "refusal" if rest.get("type") == "refusal" else "text": text}
        case {"type": "image"}:
            return {**rest, "image_url": url_of(block)}
        case {"type": "file"}:
            return {**rest, "file_data" if block.get("data") else "file_url": url_of(block)}
    return block.get("data")


def _media(url: str) -> Json:
    head, _, data = url.partition(";base64,")
    if data and head.startswith("data:"):
        return {"mimeType": head.removeprefix("data:"), "data": data}
    return {"uri": url}


def url_of(media: Mapping[str, Any]) -> str | None:
    """A block's bytes as a `data:` URL, or else its link."""
    if media.get("data"):
        return f"data:{media.get('mimeType', 'application/octet-stream')};base64,{media['data']}"
    return media.get("uri")
