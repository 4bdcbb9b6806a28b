"""Cline, which rewrites one indented document for each session."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..data import MAIN_CWD, MAIN_ID, Json
from .conversation import Turn, uuid_of

MODEL = {"id": "claude-sonnet-4-5", "provider": "anthropic"}
SHELL = "run_commands"


def write(home: Path, turns: Iterable[Turn]) -> None:
    folder = home / ".cline/data/sessions" / MAIN_ID
    folder.mkdir(parents=True)
    messages = [
        {"id": uuid_of(number), **message, "ts": 1_735_689_600_000 + 1000 * number}
        for number, message in enumerate(_messages(turns))
    ]
    documents = {
        "messages.json": {"version": 1, "agent": "lead", "sessionId": MAIN_ID, "messages": messages},
        "json": {"version": 1, "session_id": MAIN_ID, "cwd": MAIN_CWD, "workspace_root": MAIN_CWD},
    }
    for ending, document in documents.items():
        (folder / f"{MAIN_ID}.{ending}").write_text(json.dumps(document, ensure_ascii=False, indent=2), "utf-8")


def _messages(turns: Iterable[Turn]) -> Iterator[Json]:
    for turn in turns:
        prompt = f'<user_input mode="act">{turn.prompt}</user_input>'
        yield {"role": "user", "content": [{"type": "text", "text": prompt}]}
        for call in turn.calls:
            yield _reply({"type": "tool_use", "id": call.id, "name": SHELL, "input": {"commands": [call.command]}})
            report = {"query": call.command, "result": call.output, "success": True}
            result = {"type": "tool_result", "tool_use_id": call.id, "name": SHELL, "content": [report]}
            yield {"role": "user", "content": [result]}
        yield _reply({"type": "text", "text": turn.reply})


def _reply(block: Json) -> Json:
    metrics = {"inputTokens": 40_000, "outputTokens": 500, "cacheReadTokens": 0, "cacheWriteTokens": 0}
    return {"role": "assistant", "content": [block], "modelInfo": MODEL, "metrics": metrics}
