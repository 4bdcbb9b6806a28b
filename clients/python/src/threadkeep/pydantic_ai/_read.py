"""A window as messages: exactly as they were saved if this store wrote them, and else as near as pydantic-ai allows."""

import json
from dataclasses import dataclass

from pydantic_ai.conversation_store import ConversationEntry
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter

from .._provider_options import Json
from .._responses import arguments
from . import _blocks
from ._blocks import leftovers
from ._write import META_KEY, Context

_UNKNOWN_TIME = "1970-01-01T00:00:00Z"


@dataclass
class StoredMessage:
    """The entries of one message."""

    entries: list[Json]
    instructions: str | None = None

    @property
    def id(self) -> str:
        """That of its last entry, so that a rewind or a fork to this id keeps the whole message."""
        return str(self.entries[-1]["id"])


def group(window: list[Json]) -> list[StoredMessage]:
    messages: list[StoredMessage] = []
    context = Context()
    for entry in window:
        context.note(entry)
        if entry["kind"] in ("event", "approval"):
            continue
        if not messages or _message_key(messages[-1].entries[-1]) != _message_key(entry):
            messages.append(StoredMessage([]))
        messages[-1].entries.append(entry)
        messages[-1].instructions = context.instructions
    return messages


def to_history(messages: list[StoredMessage]) -> list[ConversationEntry]:
    parents = [None, *(message.id for message in messages)]
    return [
        ConversationEntry(id=stored.id, parent_id=parent_id, message=message)
        for stored, parent_id, message in zip(messages, parents, to_messages(messages), strict=False)
    ]


def to_messages(messages: list[StoredMessage]) -> list[ModelMessage]:
    calls = [entry for message in messages for entry in message.entries if entry["kind"] == "toolCall"]
    tool_names = {call["callId"]: call["name"] for call in calls}
    # Only from JSON text does pydantic read bytes as base64.
    return ModelMessagesTypeAdapter.validate_json(json.dumps([_message(each, tool_names) for each in messages]))


def is_reply(entry: Json) -> bool:
    return entry["kind"] == "toolCall" or entry.get("role") == "assistant"


def _message_key(entry: Json) -> tuple[bool, str | None]:
    return is_reply(entry), entry.get("messageId")


def _facts(entry: Json) -> Json:
    match entry.get("meta"):
        case dict(meta) if isinstance(meta.get(META_KEY), dict):
            return dict(meta[META_KEY])
    return {}


def _message(stored: StoredMessage, tool_names: dict[str, str]) -> Json:
    first = stored.entries[0]
    # Without a time of its own a message would get the present one, and differ on each load.
    message: Json = _facts(first).get("message", {"timestamp": first.get("at", _UNKNOWN_TIME)})
    if is_reply(first):
        parts = [part for entry in stored.entries for part in _reply_parts(entry)]
        state = {"state": "interrupted"} if any(entry.get("partial") for entry in stored.entries) else {}
        return {**message, **state, "kind": "response", "parts": parts}
    parts = [part for entry in stored.entries if (part := _request_part(entry, tool_names))]
    return {**message, "kind": "request", "parts": parts, "instructions": stored.instructions}


def _reply_parts(entry: Json) -> list[Json]:
    if entry["kind"] == "message":
        return _blocks.to_reply_parts(entry["content"])
    facts, args = _facts(entry), entry["input"]
    if "args" in facts:
        args = facts["args"] and arguments.spell(args, facts["args"])
    elif not isinstance(args, dict):
        args = {"input": args}
    call = {"part_kind": "tool-call", "tool_call_id": entry["callId"], "tool_name": entry["name"], "args": args}
    return [leftovers.of(entry) | call]


def _request_part(entry: Json, tool_names: dict[str, str]) -> Json | None:
    facts, content = _facts(entry), entry["content"]
    if facts.get("isOpaque"):
        return dict(content[0]["data"])
    rest = facts.get("part", {"timestamp": entry.get("at", _UNKNOWN_TIME)})
    if entry["kind"] == "toolResult":
        return {
            "part_kind": "tool-return",
            "tool_call_id": entry["callId"],
            "tool_name": tool_names.get(entry["callId"], "unknown"),
            "outcome": "failed" if entry.get("isError") else "success",
            "content": _blocks.to_result(content, facts.get("isList", False)),
            **rest,
        }
    if entry.get("role") in ("system", "developer"):
        return {"part_kind": "system-prompt", "content": _blocks.text_of(content), **rest}
    # An anchor, such as a handoff's summary, reaches the model as a prompt too.
    prompt = _blocks.to_prompt(content)
    return {"part_kind": "user-prompt", "content": prompt, **rest} if prompt or "part" in facts else None
