"""An ATIF trajectory, indented as Harbor writes it."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..data import MAIN_ID, Json
from .conversation import Turn, time_of


def write(home: Path, turns: Iterable[Turn]) -> None:
    steps = [{"step_id": number, "timestamp": time_of(number), **it} for number, it in enumerate(_steps(turns), 1)]
    agent = {"name": "bench", "version": "1", "model_name": "openai/gpt-5"}
    trajectory = {"schema_version": "ATIF-v1.8", "session_id": MAIN_ID, "agent": agent, "steps": steps}
    (home / "trajectory.json").write_text(json.dumps(trajectory, indent=2, ensure_ascii=False), encoding="utf-8")


def _steps(turns: Iterable[Turn]) -> Iterator[Json]:
    reply = {"source": "agent", "metrics": {"prompt_tokens": 40_000, "completion_tokens": 500}}
    for turn in turns:
        yield {"source": "user", "message": turn.prompt}
        for call in turn.calls:
            calls = [{"tool_call_id": call.id, "function_name": "bash", "arguments": {"command": call.command}}]
            results = [{"source_call_id": call.id, "content": call.output}]
            yield {**reply, "message": "", "tool_calls": calls, "observation": {"results": results}}
        yield {**reply, "message": turn.reply}
