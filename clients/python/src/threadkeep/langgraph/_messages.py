"""LangChain's messages as entries, and back. `meta` holds only the fields that an entry has no place for."""

import copy
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from .._provider_options import Json, present, without
from .._responses import arguments
from . import _plain
from ._blocks import leftovers, to_blocks, to_content

_META_KEY = "langchain"
_ROLES: dict[type, str] = {HumanMessage: "user", AIMessage: "assistant", SystemMessage: "system"}
# Some providers repeat a call in the message's content. This is where each such block has the arguments.
_CALL_BLOCKS = {"tool_use": "input", "tool_call": "args"}
_STREAMED = "partial_json"


def fits_entries(value: object) -> bool:
    """Other kinds of message, such as `RemoveMessage` or a subclass, stay with the serializer."""
    if not isinstance(value, BaseMessage) or type(value) not in (*_ROLES, ToolMessage):
        return False
    calls = value.tool_calls if isinstance(value, AIMessage) else []
    has_call_ids = all(call["id"] and call["name"] for call in calls) and getattr(value, "tool_call_id", True)
    return bool(has_call_ids) and _plain.is_json([value.content, calls])


def spelled_out(value: object) -> BaseMessage | None:
    """The message for a dict such as `{"role": "user", "content": "Hi"}`, once LangGraph has given that an id."""
    if type(value) is not dict or not {"id", "content"} <= value.keys() or not _plain.is_json(value):
        return None
    try:
        [message] = convert_to_messages([value])
    except (ValueError, TypeError, KeyError, NotImplementedError):
        return None
    return message if fits_entries(message) and message.content == value["content"] else None


def to_entries(message: BaseMessage, serde: SerializerProtocol) -> list[Json]:
    """The message's entries, without ids."""
    if isinstance(message, AIMessage):
        entries = _reply_entries(message)
    elif isinstance(message, ToolMessage):
        result = {"kind": "toolResult", "callId": message.tool_call_id, "isError": message.status == "error"}
        entries = [{**result, "content": to_blocks(message.content)}]
    else:
        entries = [{"kind": "message", "role": _ROLES[type(message)], "content": to_blocks(message.content)}]
    fields = without(dict(message), "type", "id", "content", "tool_calls", "tool_call_id", "status")
    facts = {name: value for name, value in fields.items() if not _is_unset(name, value)}
    if isinstance(message, AIMessage) and message.content == []:
        facts["content"] = []
    entries[0]["meta"] = {_META_KEY: _plain.dump(facts, serde)}
    # The checkpointer remembers the entries, and a graph may change a message in place.
    return copy.deepcopy([entry | present({"messageId": message.id}) for entry in entries])


def to_message(entries: list[Json], serde: SerializerProtocol) -> BaseMessage:
    """The inverse of `to_entries`. It also reads what other frontends wrote, and what is left after an erasure."""
    entries = copy.deepcopy(entries)
    first = entries[0]
    meta = first.get("meta")
    facts = _plain.load(meta[_META_KEY], serde) if isinstance(meta, dict) and _META_KEY in meta else None
    # Another frontend may give one `messageId` to several messages, and LangGraph would keep only the last.
    fields = {"id": first["id"]} if facts is None else {"id": first.get("messageId"), **facts}
    if is_reply(first):
        return _reply(entries, fields)
    content = to_content(first["content"])
    if first["kind"] == "toolResult":
        status = "error" if first.get("isError") else "success"
        return ToolMessage(content, tool_call_id=first["callId"], status=status, **fields)
    if first.get("role") in ("system", "developer"):
        return SystemMessage(content, **fields)
    # An anchor, such as a handoff's summary, reaches the model as a prompt too.
    return HumanMessage(content, **fields)


def is_reply(entry: Json) -> bool:
    return entry["kind"] == "toolCall" or entry.get("role") == "assistant"


def _is_unset(name: str, value: object) -> bool:
    is_empty = isinstance(value, dict | list) and not value
    return value is None or (is_empty and name in ("additional_kwargs", "response_metadata", "invalid_tool_calls"))


def _reply_entries(message: AIMessage) -> list[Json]:
    entries: list[Json] = [
        {"kind": "toolCall", "callId": call["id"], "name": call["name"], "input": call["args"]}
        for call in message.tool_calls
    ]
    content = message.content
    if isinstance(content, list):
        content = [item for place, item in enumerate(content) if not _move_to_call(item, place, entries)]
    if content or not entries:
        entries.insert(0, {"kind": "message", "role": "assistant", "content": to_blocks(content)})
    if usage := message.usage_metadata:
        read = usage.get("input_token_details", {}).get("cache_read") or 0
        written = usage.get("input_token_details", {}).get("cache_creation") or 0
        reasoning = usage.get("output_token_details", {}).get("reasoning") or 0
        entries[0]["usage"] = {
            # LangChain counts cached tokens as input too.
            "inputTokens": max(0, usage["input_tokens"] - read - written),
            "cacheReadTokens": read,
            "cacheWriteTokens": written,
            "outputTokens": usage["output_tokens"],
            "reasoningTokens": min(reasoning, usage["output_tokens"]),
            **present({"model": message.response_metadata.get("model_name")}),
        }
    return entries


def _move_to_call(item: Any, place: int, calls: list[Json]) -> bool:
    """If the item repeats one of the calls, that call's entry notes how to make the item again."""
    if not isinstance(item, dict) or not (member := _CALL_BLOCKS.get(str(item.get("type")))):
        return False
    for call in calls:
        if item.get("id") == call["callId"] and not leftovers.of(call):
            note: Json = {"place": place, "block": item}
            if item.get(member) == call["input"]:
                note.update(block=without(item, member), inputAt=member)
            # A streamed call has its arguments as text.
            if isinstance(text := item.get(_STREAMED), str):
                _, spelling = arguments.parse(text)
                if "text" not in spelling and arguments.spell(call["input"], spelling) == text:
                    note.update(block=without(note["block"], _STREAMED), spelling=spelling)
            call.update(leftovers.keep(note))
            return True
    return False


def _reply(entries: list[Json], fields: Json) -> AIMessage:
    calls = [entry for entry in entries if entry["kind"] == "toolCall"]
    texts = [to_content(entry["content"]) for entry in entries if entry["kind"] == "message"]
    repeated = sorted((call for call in calls if leftovers.of(call)), key=lambda call: leftovers.of(call)["place"])
    content: str | list[Any] = texts[0] if texts else ""
    if repeated or len(texts) > 1:
        content = [item for text in texts for item in ([_text(text)] if isinstance(text, str) else text)]
        for call in repeated:
            content.insert(leftovers.of(call)["place"], _call_block(call))
    tool_calls = [{"id": call["callId"], "name": call["name"], "args": _arguments(call["input"])} for call in calls]
    return AIMessage(**{"content": content, "tool_calls": tool_calls, **fields})


def _call_block(call: Json) -> Json:
    note = leftovers.of(call)
    block = dict(note["block"])
    if "inputAt" in note:
        block[note["inputAt"]] = call["input"]
    if "spelling" in note:
        block[_STREAMED] = arguments.spell(call["input"], note["spelling"])
    return block


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _arguments(value: Any) -> Json:
    return value if isinstance(value, dict) else {"input": value}
