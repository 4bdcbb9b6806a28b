"""The tool calls that a paused run waits on: an `approval` for each that needs one, and an event for the others."""

from pydantic import TypeAdapter
from pydantic_ai import DeferredToolRequests
from pydantic_ai.messages import ModelResponse

from .._provider_options import Json
from ._read import group, is_reply, to_messages
from ._write import META_KEY

_EXTERNAL_EVENT = "pydantic-ai/external-call"
# The members of `DeferredToolRequests` that hold a value for each call id.
_BY_CALL = ("metadata", "validated_args", "_kinds")
_AS_SENT = "asSent"
_adapter = TypeAdapter(DeferredToolRequests)


def to_entries(requests: DeferredToolRequests | None, log: list[Json]) -> list[Json]:
    """The entries for those of the requests that `log` does not have yet."""
    if requests is None:
        return []
    dumped = _adapter.dump_python(requests, mode="json")
    known = _requests(log)
    entries: list[Json] = []
    for call in [*requests.approvals, *requests.calls]:
        call_id = call.tool_call_id
        if call_id in known:
            continue
        facts = {member: dumped[member][call_id] for member in _BY_CALL if call_id in dumped.get(member, {})}
        if facts.get("validated_args") == call.args_as_dict():
            facts["validated_args"] = _AS_SENT
        if call in requests.approvals:
            entries.append({"kind": "approval", "callId": call_id, "meta": {META_KEY: facts}})
        else:
            entries.append({"kind": "event", "name": _EXTERNAL_EVENT, "data": {"callId": call_id, META_KEY: facts}})
    return entries


def to_requests(window: list[Json]) -> DeferredToolRequests | None:
    """A call that another frontend has approved, but not run, still waits: only a run can give it a result."""
    waiting = _requests(window)
    if not waiting:
        return None
    replies = to_messages([message for message in group(_last_turn(window)) if is_reply(message.entries[0])])
    calls = [call for reply in replies if isinstance(reply, ModelResponse) for call in reply.tool_calls]
    members: Json = {"approvals": [], "calls": [], **{member: {} for member in _BY_CALL}}
    for call in calls:
        if entry := waiting.get(call.tool_call_id):
            members["approvals" if entry["kind"] == "approval" else "calls"].append(call)
            for member, value in _facts(entry).items():
                members[member][call.tool_call_id] = call.args_as_dict() if value == _AS_SENT else value
    return DeferredToolRequests(**members) if members["approvals"] or members["calls"] else None


def _facts(entry: Json) -> Json:
    holder = entry.get("meta" if entry["kind"] == "approval" else "data")
    return dict(holder.get(META_KEY, {})) if isinstance(holder, dict) else {}


def _last_turn(window: list[Json]) -> list[Json]:
    """The entries from the last reply on. A call before that can no longer be answered."""
    turn: list[Json] = []
    has_ended = False
    for entry in window:
        if is_reply(entry) and has_ended:
            turn, has_ended = [], False
        elif not is_reply(entry) and entry["kind"] not in ("event", "approval"):
            has_ended = True
        turn.append(entry)
    return turn


def _requests(window: list[Json]) -> dict[str, Json]:
    """The entry that defers each call of the last reply, for those that have no result."""
    waiting: dict[str, Json] = {}
    for entry in _last_turn(window):
        if entry["kind"] == "approval":
            waiting.setdefault(entry["callId"], entry)
        elif entry["kind"] == "event" and entry["name"] == _EXTERNAL_EVENT and entry.get("data"):
            waiting[entry["data"]["callId"]] = entry
        elif entry["kind"] == "toolResult":
            waiting.pop(entry["callId"], None)
    return waiting
