"""A model's API refuses a tool call without a result, and a result without a call. A window may have either."""

from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from ._log import Log, Ref
from ._values import read_messages

_INTERRUPTED = "The tool call was interrupted, and has no result."


def read_paired(visible: list[Ref], own: list[Ref], log: Log, serde: SerializerProtocol) -> list[BaseMessage]:
    """The `visible` messages, with an error result for each lone call, and without the lone results.

    What is alone in the checkpoint's `own` messages stays so: the graph may be about to run that call.
    """
    alone = _unpaired(visible, log) - _unpaired(own, log)
    messages: list[BaseMessage] = []
    for ref, message in zip(visible, read_messages(visible, log, serde), strict=True):
        lone = [log.entries[entry_id] for entry_id in ref if entry_id in alone]
        if lone and isinstance(message, ToolMessage):
            continue
        messages.append(message)
        for call in lone:
            message_id = f"{call['id']}.interrupted"
            messages.append(ToolMessage(_INTERRUPTED, tool_call_id=call["callId"], status="error", id=message_id))
    return messages


def _unpaired(refs: list[Ref], log: Log) -> set[str]:
    """The ids of those entries. A call's id may come again, so a result belongs to the latest call before it."""
    alone: set[str] = set()
    open_calls: dict[str, str] = {}
    for entry in (log.entries[entry_id] for ref in refs for entry_id in ref):
        if entry["kind"] == "toolCall":
            open_calls[entry["callId"]] = entry["id"]
            alone.add(entry["id"])
        elif entry["kind"] == "toolResult":
            if entry["callId"] in open_calls:
                alone.remove(open_calls.pop(entry["callId"]))
            else:
                alone.add(entry["id"])
    return alone
