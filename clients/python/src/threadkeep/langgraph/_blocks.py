"""The content of a LangChain message as content blocks, and back."""

import json
from typing import Any

from .._provider_options import Json, Leftovers, present, without

leftovers = Leftovers("langchain")


def to_blocks(content: str | list[Any]) -> str | list[Json]:
    return content if isinstance(content, str) else [_block(item) for item in content]


def to_content(content: Any) -> str | list[Any]:
    if isinstance(content, dict):
        return json.dumps(content)
    if isinstance(content, str):
        return content
    return [item for block in content if (item := _item(block)) is not None]


def _block(item: Any) -> Json:
    """Where several shapes give the same kind of block, the leftovers keep the item's `type`."""
    match item:
        case str():
            return {"type": "text", "text": item, **leftovers.keep({"isString": True})}
        case {"type": "text", "text": str(text)}:
            return {"type": "text", "text": text, **leftovers.keep(without(item, "type", "text"))}
        case {"type": "thinking", "thinking": str(text), "signature": str(signature)}:
            rest = leftovers.keep(without(item, "type", "thinking", "signature"))
            return {"type": "thinking", "text": text, "signature": signature, "provider": "anthropic", **rest}
        case {"type": "reasoning", "reasoning": str(text)}:
            return {"type": "thinking", "text": text, **leftovers.keep(without(item, "reasoning"))}
        case {"type": "image" | "file" as kind, "base64": str(data), "mime_type": str(mime_type)} if data:
            rest = leftovers.keep(without(item, "type", "base64", "mime_type"))
            return {"type": kind, "data": data, "mimeType": mime_type, **rest}
        case {"type": "image" | "file" as kind, "url": str(url)} if url:
            return {"type": kind, "uri": url, **leftovers.keep(without(item, "type", "url"))}
        case {"type": "image_url", "image_url": {"url": str(url)} as image} if url:
            return {"type": "image", **_media(url), **leftovers.keep({**item, "image_url": without(image, "url")})}
    return leftovers.opaque(item)


def _media(url: str) -> Json:
    head, _, data = url.partition(";base64,")
    return {"mimeType": head.removeprefix("data:"), "data": data} if data and head.startswith("data:") else {"uri": url}


def _item(block: Json) -> Any:
    """None for a block that only another provider could read."""
    rest = leftovers.of(block)
    match block, rest:
        case {"type": "text", "text": text}, {"isString": True}:
            return text
        case {"type": "text", "text": text}, _:
            return {"type": "text", "text": text, **rest}
        case {"type": "json", "value": value}, _:
            return {"type": "text", "text": json.dumps(value)}
        case {"type": "thinking", "text": text}, {"type": "reasoning"}:
            return {**rest, "reasoning": text}
        case {"type": "thinking", "provider": "anthropic", "signature": signature, "redacted": True}, _:
            return {"type": "redacted_thinking", "data": signature}
        case {"type": "thinking", "provider": "anthropic", "signature": signature, "text": text}, _:
            return {"type": "thinking", "thinking": text, "signature": signature, **rest}
        case {"type": "image"}, {"image_url": dict(image)} if rest.get("type") == "image_url":
            url = block.get("uri") or f"data:{block['mimeType']};base64,{block['data']}"
            return {**rest, "image_url": {"url": url, **image}}
        case {"type": "image" | "file" as kind, "data": data}, _:
            return {"type": kind, "base64": data, **present({"mime_type": block.get("mimeType")}), **rest}
        case {"type": "image" | "file" as kind, "uri": url}, _:
            return {"type": kind, "url": url, **rest}
    return block["data"] if leftovers.is_opaque(block) else None
