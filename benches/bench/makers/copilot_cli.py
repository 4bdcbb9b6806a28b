"""GitHub Copilot CLI's log of events."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..data import MAIN_CWD, MAIN_ID, Json
from .conversation import Turn, time_of, uuid_of, write_lines

MODEL = "claude-sonnet-4.5"


def write(home: Path, turns: Iterable[Turn]) -> None:
    events = (
        {"type": kind, "data": data, "id": uuid_of(number), "timestamp": time_of(number)}
        for number, (kind, data) in enumerate(_events(turns))
    )
    write_lines(home / ".copilot/session-state" / MAIN_ID / "events.jsonl", events)


def _events(turns: Iterable[Turn]) -> Iterator[tuple[str, Json]]:
    yield "session.start", {"sessionId": MAIN_ID, "version": 1, "selectedModel": MODEL, "context": {"cwd": MAIN_CWD}}
    for number, turn in enumerate(turns):
        sent = f"<current_datetime>{time_of(number)}</current_datetime>\n\n{turn.prompt}"
        yield "user.message", {"content": turn.prompt, "transformedContent": sent}
        for call in turn.calls:
            arguments = {"toolCallId": call.id, "arguments": {"command": call.command}}
            yield from _reply(call.id, "", [{"name": "bash", **arguments}])
            yield "tool.execution_start", {"toolName": "bash", **arguments}
            yield (
                "tool.execution_complete",
                {"toolCallId": call.id, "success": True, "result": {"content": call.output}},
            )
        yield from _reply(str(number), turn.reply, [])


def _reply(name: str, text: str, requests: list[Json]) -> Iterator[tuple[str, Json]]:
    usage = {"model": MODEL, "inputTokens": 40_000, "outputTokens": 500, "apiCallId": f"msg_{name}"}
    yield "session.usage_record", {"usage": usage}
    yield "assistant.message", {"messageId": name, "model": MODEL, "content": text, "toolRequests": requests}
