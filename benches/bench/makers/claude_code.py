"""Claude Code, against which the other readers are measured."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..data import MAIN_CWD, MAIN_ID, Json
from .conversation import Turn, chained, write_lines


def write(home: Path, turns: Iterable[Turn]) -> None:
    records = chained(_records(turns), sessionId=MAIN_ID, cwd=MAIN_CWD, isSidechain=False, version="2.1.358")
    write_lines(home / ".claude/projects" / MAIN_CWD.replace("/", "-") / f"{MAIN_ID}.jsonl", records)


def _records(turns: Iterable[Turn]) -> Iterator[Json]:
    for number, turn in enumerate(turns):
        yield _user(turn.prompt)
        for call in turn.calls:
            yield _reply(
                call.id, {"type": "tool_use", "id": call.id, "name": "Bash", "input": {"command": call.command}}
            )
            yield _user([{"type": "tool_result", "tool_use_id": call.id, "content": call.output}])
        yield _reply(str(number), {"type": "text", "text": turn.reply})


def _user(content: str | list[Json]) -> Json:
    return {"type": "user", "message": {"role": "user", "content": content}}


def _reply(name: str, block: Json) -> Json:
    message = {"id": f"msg_{name}", "role": "assistant", "model": "claude-sonnet-4-5", "content": [block]}
    return {"type": "assistant", "message": {**message, "usage": {"input_tokens": 40_000, "output_tokens": 500}}}
