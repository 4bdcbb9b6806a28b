"""VS Code's edit log, which has each response twice: as it was shown, and as it is sent again."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..data import MAIN_ID, Json
from .conversation import Call, Turn, uuid_of, write_lines


def write(home: Path, turns: Iterable[Turn]) -> None:
    write_lines(home / f".config/Code/User/globalStorage/emptyWindowChatSessions/{MAIN_ID}.jsonl", _edits(turns))


def _edits(turns: Iterable[Turn]) -> Iterator[Json]:
    start = 1_735_689_600_000
    yield {"kind": 0, "v": {"version": 3, "creationDate": start, "sessionId": MAIN_ID, "requests": []}}
    for number, turn in enumerate(turns):
        request = {"requestId": uuid_of(number), "timestamp": start + 1000 * number, "modelId": "copilot/gpt-5"}
        yield {"kind": 2, "k": ["requests"], "v": [{**request, "message": {"text": turn.prompt}, "response": []}]}
        yield {"kind": 2, "k": ["requests", number, "response"], "v": [*map(_shown, turn.calls), {"value": turn.reply}]}
        metadata = {
            "toolCallRounds": [*map(_round, turn.calls), {"id": uuid_of(number), "response": turn.reply}],
            "toolCallResults": {call.id: {"content": [{"value": call.output}]} for call in turn.calls},
            "promptTokens": 40_000,
            "outputTokens": 500,
        }
        yield {"kind": 1, "k": ["requests", number, "result"], "v": {"metadata": metadata}}


def _shown(call: Call) -> Json:
    data = {"kind": "terminal", "commandLine": {"original": call.command}}
    return {"kind": "toolInvocationSerialized", "toolId": "run_in_terminal", "toolSpecificData": data}


def _round(call: Call) -> Json:
    sent = {"id": call.id, "name": "run_in_terminal", "arguments": json.dumps({"command": call.command})}
    return {"id": call.id, "response": "", "toolCalls": [sent]}
