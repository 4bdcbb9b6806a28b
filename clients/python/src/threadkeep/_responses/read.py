"""Entries as items: exactly as they were given if this store wrote them, and else as near as the API allows."""

import json
from collections.abc import Mapping
from typing import Any

from . import arguments
from .content import WHOLE_ITEM, Json, from_content, leftovers_of, url_of
from .reasoning import from_thinking

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def to_item(entry: Mapping[str, Any]) -> Json | None:
    match entry.get("meta"):
        # Version 0.1.0 kept each item whole, beside its entry.
        case {"responsesItem": dict(item)}:
            return item
    rest = leftovers_of(entry)
    return _foreign_item(entry) if rest is None else _own_item(entry, rest)


def _own_item(entry: Mapping[str, Any], rest: Json) -> Json | None:
    match rest.get("type"), entry:
        case "function_call" | "mcp_approval_request" as kind, {"callId": call_id, "name": name, "input": value}:
            id_member = "call_id" if kind == "function_call" else "id"
            return {**rest, id_member: call_id, "name": name, "arguments": arguments.spell(value, rest["arguments"])}
        case "custom_tool_call", {"callId": call_id, "name": name, "input": text}:
            return {**rest, "call_id": call_id, "name": name, "input": text}
        case kind, {"kind": "toolResult", "callId": call_id, "content": content}:
            id_member = "approval_request_id" if kind == "mcp_call" else "call_id"
            return {**rest, id_member: call_id, "output": from_content(content)}
        case "mcp_approval_response", {"callId": call_id, "decision": decision}:
            reason = {"reason": entry["reason"]} if "reason" in entry else {}
            return {**rest, "approval_request_id": call_id, "approve": decision == "allow", **reason}
        case None, {"content": [{"type": "opaque", "data": dict(item)}]} if rest.get(WHOLE_ITEM):
            return item
        case "reasoning", {"content": [{"type": "thinking"} as block]}:
            return from_thinking(block, rest)
        case "message" | None, {"role": role, "content": content}:
            return {**rest, "role": role, "content": from_content(content)}
    return None


def _foreign_item(entry: Mapping[str, Any]) -> Json | None:
    """For an entry that another client added, or that was erased."""
    match entry:
        case {"kind": "toolCall", "callId": call_id, "name": name, "input": value}:
            return {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(value)}
        case {"kind": "toolResult", "callId": call_id, "content": content}:
            return {"type": "function_call_output", "call_id": call_id, "output": _text_or_parts(content)}
        case {"kind": "message", "role": role, "content": content}:
            return _message(role, content)
        case {"kind": "anchor", "anchorType": anchor_type, "content": content}:
            return _message("user" if anchor_type == "handoff" else "system", content)
    return None


def _message(role: str, content: Any) -> Json | None:
    said = _text_or_parts(content) if role == "user" else _text(content)
    return {"role": role, "content": said} if said else None


def _text_or_parts(content: Any) -> str | list[Json]:
    """Plain text, unless there is an image or a PDF that the API takes."""
    if not isinstance(content, list) or not any(map(_attachment, content)):
        return _text(content)
    parts = [_attachment(block) or {"type": "input_text", "text": _text([block])} for block in content]
    return [part for part in parts if part.get("text") != ""]


def _attachment(block: Json) -> Json | None:
    is_link = str(block.get("uri")).startswith("https://")
    if block["type"] == "image" and (block.get("mimeType") in _IMAGE_TYPES if block.get("data") else is_link):
        return {"type": "input_image", "image_url": url_of(block), "detail": "auto"}
    if block["type"] == "file" and block.get("mimeType") == "application/pdf" and block.get("data"):
        return {"type": "input_file", "filename": block.get("name", "file.pdf"), "file_data": url_of(block)}
    return None


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_block_text, content)))
    return content if isinstance(content, str) else json.dumps(content)


def _block_text(block: Json) -> str | None:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "json", "value": value}:
            return json.dumps(value)
        case {"type": "image" | "file"}:
            return f"[attachment: {block.get('name') or block.get('mimeType') or 'unnamed'}]"
    return None
