"""What pydantic-ai's messages hold, in its JSON form, as content blocks and back."""

import json
from typing import Any

from .._provider_options import Json, Leftovers, present, without

leftovers = Leftovers("pydantic-ai")

_URL_KINDS = ("image-url", "audio-url", "video-url", "document-url")
# pydantic writes base64 in the alphabet for URLs, and a block has the standard one.
_TO_STANDARD = str.maketrans("-_", "+/")
_TO_URL_SAFE = str.maketrans("+/", "-_")
# The id by which pydantic-ai knows reasoning that Anthropic withheld.
_REDACTED = "redacted_thinking"


def from_reply_part(part: Json) -> Json:
    """The block for any part of a response but a tool call."""
    rest = without(present(part), "part_kind", "content")
    match part["part_kind"]:
        case "text":
            return {"type": "text", "text": part["content"], **leftovers.keep(rest)}
        case "thinking":
            signed = {"signature": part["signature"], "provider": part["provider_name"]}
            identity = {"redacted": True} if part["id"] == _REDACTED else {"id": part["id"]}
            kept = leftovers.keep(without(rest, "signature", "provider_name", "id"))
            return {"type": "thinking", "text": part["content"], **present(signed | identity), **kept}
        case "file":
            media = _from_file(part["content"])
            return {**media, **leftovers.keep({**leftovers.of(media), "part": rest})}
    return leftovers.opaque(part)


def to_reply_parts(content: str | list[Json]) -> list[Json]:
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [part for block in blocks if (part := _to_reply_part(block))]


def _to_reply_part(block: Json) -> Json | None:
    rest = leftovers.of(block)
    match block:
        case {"type": "text", "text": text}:
            return {**rest, "part_kind": "text", "content": text}
        case {"type": "thinking", "text": text}:
            signed = {"signature": block.get("signature"), "provider_name": block.get("provider")}
            thinking_id = _REDACTED if block.get("redacted") else block.get("id")
            return {**rest, **signed, "part_kind": "thinking", "content": text, "id": thinking_id}
        case {"type": "image" | "file", "data": str()}:
            return {**rest.get("part", {}), "part_kind": "file", "content": without(_to_file(block), "part")}
        case {"type": "json", "value": value}:
            return {"part_kind": "text", "content": json.dumps(value)}
    return block["data"] if leftovers.is_opaque(block) else None


def from_prompt(content: str | list[Any]) -> str | list[Json]:
    if isinstance(content, str):
        return content
    return [_from_item(item) or leftovers.opaque(item) for item in content]


def to_prompt(content: str | list[Json]) -> str | list[Any]:
    if isinstance(content, str):
        return content
    # A prompt has no place for bare JSON.
    return [
        json.dumps(block["value"]) if block["type"] == "json" else _to_item(block)
        for block in content
        if _is_readable(block)
    ]


def from_result(value: Any) -> tuple[Any, bool]:
    """The content for what a tool returned, and whether it has a block for each item of a list."""
    if _is_file(value):
        return [_from_file(value)], False
    if isinstance(value, str | dict):
        return value, False
    if isinstance(value, list) and any(map(_is_file, value)):
        return [_from_result_item(item) for item in value], True
    return [{"type": "json", "value": value}], False


def to_result(content: Any, is_list: bool) -> Any:
    if not isinstance(content, list):
        return content
    items = [_to_item(block) for block in content if _is_readable(block)]
    if all(block["type"] == "text" for block in content):
        return "\n".join(items)
    return items[0] if len(items) == 1 and not is_list else items


def text_of(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if block["type"] == "text")


def _from_result_item(item: Any) -> Json:
    if isinstance(item, str):
        return {"type": "text", "text": item}
    return _from_file(item) if _is_file(item) else {"type": "json", "value": item}


def _from_item(item: Any) -> Json | None:
    match item:
        case str():
            return {"type": "text", "text": item}
        case {"kind": "text-content" | "structured-content", "content": str(text)} if text:
            return {"type": "text", "text": text, **leftovers.keep(without(item, "content"))}
    return _from_file(item) if _is_file(item) else None


def _is_readable(block: Json) -> bool:
    if block["type"] in ("image", "file"):
        return bool(block.get("data") or block.get("uri"))
    return block["type"] in ("text", "json") or leftovers.is_opaque(block)


def _to_item(block: Json) -> Any:
    match block["type"]:
        case "text":
            rest = leftovers.of(block)
            return {**rest, "content": block["text"]} if rest else block["text"]
        case "json":
            return block["value"]
        case "opaque":
            return block["data"]
    return _to_file(block)


def _is_file(item: Any) -> bool:
    match item:
        case {"kind": "binary", "data": str(data), "media_type": str()}:
            return bool(data)
        case {"kind": kind, "url": str(url), "media_type": str()}:
            return kind in _URL_KINDS and bool(url)
    return False


def _from_file(file: Json) -> Json:
    is_binary = file["kind"] == "binary"
    return {
        "type": "image" if file["media_type"].startswith("image/") else "file",
        "mimeType": file["media_type"],
        **({"data": file["data"].translate(_TO_STANDARD)} if is_binary else {"uri": file["url"]}),
        **leftovers.keep(without(file, "media_type", "data" if is_binary else "url")),
    }


def _to_file(block: Json) -> Json:
    if block.get("data"):
        data = block["data"].translate(_TO_URL_SAFE)
        media_type = block.get("mimeType", "application/octet-stream")
        return {"kind": "binary", "data": data, "media_type": media_type, **leftovers.of(block)}
    kind = "image-url" if block["type"] == "image" else "document-url"
    return present({"kind": kind, "url": block["uri"], "media_type": block.get("mimeType")}) | leftovers.of(block)
