"""Items as entries. Each member of an item is kept once: in a field of an entry, or else in its `providerOptions`."""

from collections.abc import Mapping
from typing import Any, cast

from ..types import Entry
from . import arguments
from .content import WHOLE_ITEM, Json, leftovers, opaque, to_content
from .reasoning import is_reasoning, to_thinking

_ROLES = ("user", "assistant", "system", "developer")


def to_entries(item: Mapping[str, Any]) -> list[Entry]:
    """One entry, and for a call that needs approval a second one that asks for it."""
    entries = [_entry(item)]
    if item.get("type") == "mcp_approval_request" and entries[0]["kind"] == "toolCall":
        entries.append({"kind": "approval", "callId": item["id"]})
    return cast(list[Entry], entries)


def _entry(item: Mapping[str, Any]) -> Json:
    match item:
        case {"type": "function_call", "call_id": str(), "name": str(), "arguments": str()}:
            return _call(item, "call_id")
        case {"type": "mcp_approval_request", "id": str(), "name": str(), "arguments": str()}:
            return _call(item, "id")
        case {"type": "custom_tool_call", "call_id": str(call_id), "name": str(name), "input": text}:
            rest = leftovers(item, "call_id", "name", "input")
            return {"kind": "toolCall", "callId": call_id, "name": name, "input": text, **rest}
        case {"type": "function_call_output" | "custom_tool_call_output", "call_id": str(), "output": str() | list()}:
            return _result(item, "call_id")
        case {"type": "mcp_call", "approval_request_id": str(), "output": str()}:
            return _result(item, "approval_request_id")
        case {"type": "mcp_approval_response", "approval_request_id": str(call_id), "approve": bool(is_allowed)}:
            reason = {"reason": item["reason"]} if isinstance(item.get("reason"), str) else {}
            rest = leftovers(item, "approval_request_id", "approve", *reason)
            decision = "allow" if is_allowed else "deny"
            return {"kind": "approval", "callId": call_id, "decision": decision, **reason, **rest}
        case {"role": role, "content": str(text), **others} if role in _ROLES and text and not others:
            return {"kind": "message", "role": role, "content": text}
        case {"role": role, "content": str() | list() as content} if role in _ROLES and _is_message(item):
            rest = leftovers(item, "role", "content")
            return {"kind": "message", "role": role, "content": to_content(content), **rest}
    if is_reasoning(item):
        block, rest = to_thinking(item)
        return {"kind": "message", "role": "assistant", "content": [block], **leftovers(rest)}
    # Only OpenAI knows what this is, such as the call of a hosted tool.
    return {"kind": "message", "role": "assistant", "content": [opaque(item)], **leftovers({WHOLE_ITEM: True})}


def _is_message(item: Mapping[str, Any]) -> bool:
    return "type" not in item or item["type"] == "message"


def _call(item: Mapping[str, Any], id_member: str) -> Json:
    value, spelling = arguments.parse(item["arguments"])
    rest = leftovers({**item, "arguments": spelling}, id_member, "name")
    return {"kind": "toolCall", "callId": item[id_member], "name": item["name"], "input": value, **rest}


def _result(item: Mapping[str, Any], id_member: str) -> Json:
    rest = leftovers(item, id_member, "output")
    return {"kind": "toolResult", "callId": item[id_member], "content": to_content(item["output"]), **rest}
