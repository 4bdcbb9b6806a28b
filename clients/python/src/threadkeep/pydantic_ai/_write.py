"""Messages as entries. Each entry's `meta` holds only what has no other place, such as times and run ids."""

import copy
from dataclasses import dataclass, field
from itertools import groupby

from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelResponse

from .._provider_options import Json, present, without
from .._responses import arguments
from . import _blocks
from ._blocks import leftovers

META_KEY = "pydanticAi"
# Each request repeats the agent's instructions. An event holds them, and only when they change.
INSTRUCTIONS_EVENT = "pydantic-ai/instructions"


@dataclass
class Context:
    """What the entries so far mean for those that follow."""

    instructions: str | None = None
    has_begun: bool = False
    """Whether anything but a system prompt has been said."""
    undecided: set[str] = field(default_factory=set)
    """The calls whose approval was asked for, and not answered."""

    def note(self, entry: Json) -> None:
        if entry["kind"] == "event":
            if entry["name"] == INSTRUCTIONS_EVENT:
                self.instructions = (entry.get("data") or {}).get("text")
        elif entry["kind"] == "approval":
            if entry.get("decision"):
                self.undecided.discard(entry["callId"])
            else:
                self.undecided.add(entry["callId"])
        elif entry.get("role") != "system":
            self.has_begun = True

    def after(self, entries: list[Json]) -> "Context":
        context = copy.deepcopy(self)
        for entry in entries:
            context.note(entry)
        return context


def to_entries(message: ModelMessage, context: Context) -> list[Json]:
    """The message's entries, without ids. The last is always a part of the message itself."""
    [dumped] = ModelMessagesTypeAdapter.dump_python([message], mode="json")
    if isinstance(message, ModelResponse):
        notes, entries = [], _reply_entries(dumped["parts"])
        entries[0]["usage"] = _usage(message)
        dumped["usage"] = {key: value for key, value in dumped["usage"].items() if value not in (0, {}, None)}
    else:
        notes, entries = _request_notes(dumped, context), _request_entries(dumped["parts"], context)
    facts = present(without(dumped, "parts", "kind", "instructions"))
    entries[0].setdefault("meta", {META_KEY: {}})[META_KEY]["message"] = facts
    return [entry | present({"turnId": message.run_id}) for entry in [*notes, *entries]]


def _usage(response: ModelResponse) -> Json:
    usage = response.usage
    return present(
        {
            # pydantic-ai counts cached tokens as input too.
            "inputTokens": max(0, usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens),
            "cacheReadTokens": usage.cache_read_tokens,
            "cacheWriteTokens": usage.cache_write_tokens,
            "outputTokens": usage.output_tokens,
            "reasoningTokens": min(usage.output_reasoning_tokens, usage.output_tokens),
            "costUsd": None if usage.cost is None else float(usage.cost),
            "model": response.model_name,
        }
    )


def _reply_entries(parts: list[Json]) -> list[Json]:
    entries: list[Json] = []
    for are_calls, run in groupby(parts, key=lambda part: part["part_kind"] == "tool-call"):
        if are_calls:
            entries.extend(map(_call, run))
        else:
            entries.append(_message("assistant", [_blocks.from_reply_part(part) for part in run]))
    return entries or [_message("assistant", [])]


def _call(part: Json) -> Json:
    value = part["args"]
    entry = {"kind": "toolCall", "callId": part["tool_call_id"], "name": part["tool_name"]}
    entry |= leftovers.keep(present(without(part, "part_kind", "tool_call_id", "tool_name", "args")))
    if isinstance(value, str):
        value, spelling = arguments.parse(value)
        entry["meta"] = {META_KEY: {"args": spelling}}
    elif value is None:
        value, entry["meta"] = {}, {META_KEY: {"args": None}}
    return {**entry, "input": value}


def _request_notes(request: Json, context: Context) -> list[Json]:
    """What a request says besides its parts: new instructions, and the answers to approvals."""
    notes: list[Json] = []
    if request["instructions"] != context.instructions:
        notes.append({"kind": "event", "name": INSTRUCTIONS_EVENT, "data": {"text": request["instructions"]}})
    for part in request["parts"]:
        if part["part_kind"] == "tool-return" and part["tool_call_id"] in context.undecided:
            decision = "deny" if part["outcome"] in ("denied", "interrupted") else "allow"
            notes.append({"kind": "approval", "callId": part["tool_call_id"], "decision": decision})
    return notes


def _request_entries(parts: list[Json], context: Context) -> list[Json]:
    entries = [_request_entry(part) for part in parts]
    # A pinned entry comes first in the window, so a system prompt in mid-conversation must not be one.
    for entry in entries:
        if context.has_begun or entry.get("role") != "system":
            break
        entry["pinned"] = True
    return entries or [{**_message("user", []), "synthetic": True}]


def _request_entry(part: Json) -> Json:
    rest = present(without(part, "part_kind", "content"))
    facts: Json = {"part": rest}
    match part:
        case {"part_kind": "system-prompt", "content": text}:
            entry = _message("system", text)
        case {"part_kind": "user-prompt", "content": content}:
            entry = _message("user", _blocks.from_prompt(content))
        case {"part_kind": "tool-return", "content": value}:
            content, is_list = _blocks.from_result(value)
            entry = {"kind": "toolResult", "callId": rest.pop("tool_call_id"), "content": content}
            entry["isError"] = part["outcome"] != "success"
            if is_list:
                facts["isList"] = True
        case {"part_kind": kind, "content": str(text)}:
            entry = {**_message("user", text), "synthetic": True}
            rest["part_kind"] = kind
        case _:
            entry = {**_message("user", [leftovers.opaque(part)]), "synthetic": True}
            facts = {"isOpaque": True}
    return {**entry, "meta": {META_KEY: facts}}


def _message(role: str, content: str | list[Json]) -> Json:
    return {"kind": "message", "role": role, "content": content}
