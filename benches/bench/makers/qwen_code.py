"""Qwen Code, which repeats each reply and each call in a record of telemetry."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..data import MAIN_CWD, MAIN_ID, Json
from .conversation import Turn, chained, write_lines

MODEL = "qwen3-coder-plus"
SHELL = "run_shell_command"


def write(home: Path, turns: Iterable[Turn]) -> None:
    records = chained(_records(turns), sessionId=MAIN_ID, cwd=MAIN_CWD, version="0.24.4")
    write_lines(home / ".qwen/projects" / MAIN_CWD.replace("/", "-") / "chats" / f"{MAIN_ID}.jsonl", records)


def _records(turns: Iterable[Turn]) -> Iterator[Json]:
    for number, turn in enumerate(turns):
        yield {"type": "user", "message": {"role": "user", "parts": [{"text": turn.prompt}]}}
        for call in turn.calls:
            arguments, response = {"command": call.command}, {"output": call.output}
            yield from _reply(call.id, {"functionCall": {"id": call.id, "name": SHELL, "args": arguments}})
            yield _telemetry("tool_call", call_id=call.id, function_name=SHELL, function_args=arguments)
            result = {"functionResponse": {"id": call.id, "name": SHELL, "response": response}}
            yield {"type": "tool_result", "message": {"role": "user", "parts": [result]}}
        yield from _reply(str(number), {"text": turn.reply})


def _reply(name: str, part: Json) -> Iterator[Json]:
    counts = {"input_token_count": 40_000, "output_token_count": 500}
    yield _telemetry("api_response", response_id=name, model=MODEL, response_text=part.get("text"), **counts)
    usage = {"promptTokenCount": 40_000, "candidatesTokenCount": 500}
    yield {"type": "assistant", "model": MODEL, "message": {"role": "model", "parts": [part]}, "usageMetadata": usage}


def _telemetry(name: str, **fields: object) -> Json:
    event = {"event.name": f"qwen-code.{name}", **fields}
    return {"type": "system", "subtype": "ui_telemetry", "systemPayload": {"uiEvent": event}}
