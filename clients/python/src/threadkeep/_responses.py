"""Items of OpenAI's Responses API as entries, and back."""

import json
from collections.abc import Mapping
from typing import Any

from .types import Block, Content, Entry, Role

Item = Mapping[str, Any]

# The member of an entry's `meta` that holds the item as it was given.
ORIGINAL = "responsesItem"

_ROLES: tuple[Role, ...] = ("user", "assistant", "system", "developer")


def to_entry(item: Item) -> Entry:
    """What another agent can use of `item`, and the item itself. One without a counterpart becomes an event."""
    meta = {ORIGINAL: item}
    match item:
        case {"type": "function_call", "call_id": str(call_id), "name": str(name), "arguments": str(arguments)}:
            return {"kind": "toolCall", "callId": call_id, "name": name, "input": _parse(arguments), "meta": meta}
        case {"type": "custom_tool_call", "call_id": str(call_id), "name": str(name), "input": text}:
            return {"kind": "toolCall", "callId": call_id, "name": name, "input": text, "meta": meta}
        case {"type": "function_call_output" | "custom_tool_call_output", "call_id": str(call_id), "output": output}:
            return {"kind": "toolResult", "callId": call_id, "content": _content(output), "meta": meta}
        case {"type": "reasoning"}:
            return {"kind": "message", "role": "assistant", "content": [_thinking(item)], "meta": meta}
        case {"role": role, "content": content} if role in _ROLES:
            return {"kind": "message", "role": role, "content": _content(content), "meta": meta}
    return {"kind": "event", "name": str(item.get("type") or "item"), "meta": meta}


def to_item(entry: Entry) -> Item | None:
    """The item that `entry` was made from. One that another client added, or that was erased, gives its text."""
    if entry.get("excluded"):
        return None
    meta = entry.get("meta")
    if isinstance(meta, dict) and isinstance(original := meta.get(ORIGINAL), dict):
        return original
    if entry["kind"] == "toolCall":
        arguments = json.dumps(entry["input"])
        return {"type": "function_call", "call_id": entry["callId"], "name": entry["name"], "arguments": arguments}
    if entry["kind"] == "toolResult":
        return {"type": "function_call_output", "call_id": entry["callId"], "output": _text(entry["content"])}
    if entry["kind"] == "message" and (text := _text(entry["content"])):
        return {"role": entry["role"], "content": text}
    return None


def _parse(arguments: str) -> Any:
    """A model may write anything as its arguments, which then stays a string."""
    try:
        value = json.loads(arguments)
        # Python reads NaN, which JSON does not have.
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return arguments
    return value


def _content(content: object) -> Content:
    if isinstance(content, list):
        return [block for part in content if (block := _block(part))]
    return content if isinstance(content, str) else json.dumps(content)


def _block(part: object) -> Block | None:
    match part:
        case {"text": str(text)} | {"refusal": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "input_image", "image_url": str(url)}:
            head, is_inline, data = url.partition(";base64,")
            if is_inline and head.startswith("data:"):
                return {"type": "image", "mimeType": head.removeprefix("data:"), "data": data}
            return {"type": "image", "uri": url}
    return None


def _thinking(item: Item) -> Block:
    parts = [*(item.get("summary") or []), *(item.get("content") or [])]
    return {
        "type": "thinking",
        "text": _text(_content(parts)),
        "provider": "openai",
        "id": item.get("id"),
        "signature": item.get("encrypted_content"),
    }


def _text(content: Content) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if block["type"] == "text")
