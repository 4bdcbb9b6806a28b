"""The mock model's scripts that take several steps, one tool call each.

#work         writes and edits src/WORD.ts, reads notes.md, fails to edit that, and commits
#recall=A,B   for each word, finds who changed src/WORD.ts through Threadkeep's MCP server, and reads that session
"""

import json
import re
from collections.abc import Callable, Collection
from typing import Any

PROJECT = "/home/dev/shop"
RETRIES = 5
Call = tuple[str, dict[str, Any] | str]
"""A tool's name, with its arguments or its script."""


def next_call(
    word: str, flags: str, done: int, tools: Collection[str], body: Any, shell: Callable[[str], Call]
) -> Call | None:
    """The step after the first `done`, if there is one."""
    if "#work" in flags:
        path = f"src/{word}.ts"
        steps = [
            write(tools, path, "draft"),
            edit(tools, path, "draft", "final"),
            read(tools, "notes.md") or shell("sed -n '1,20p' notes.md"),
            edit(tools, "notes.md", "no such line", "other"),
            shell(f"git add src && git commit -m 'Add {word}'"),
        ]
        return steps[done] if done < len(steps) else None
    recall = re.search(r"#recall=([a-z0-9,]+)", flags)
    return recall_step(recall[1].split(","), done, tools, json.dumps(body)) if recall else None


def recall_step(words: list[str], done: int, tools: Collection[str], history: str) -> Call | None:
    """It goes by the answers so far. opencode 2 may ask its model before the server is there, and that call fails."""
    searches, pages = history.count("To read on, call read_session"), history.count("This is the end of the session")
    if pages >= len(words) or "No session matches" in history or done >= 2 * len(words) + RETRIES:
        return None
    if searches > pages:
        return threadkeep(tools, "read_session", {"sessionId": re.findall(r"sessionId: ([0-9a-f-]{8,})", history)[-1]})
    return threadkeep(tools, "search_sessions", {"file": f"src/{words[pages]}.ts"})


def write(tools: Collection[str], path: str, line: str) -> Call:
    if is_copilot(tools):
        return "create", {"path": f"{PROJECT}/{path}", "file_text": f"{line}\n"}
    if is_qwen(tools):
        return "write_file", {"file_path": f"{PROJECT}/{path}", "content": f"{line}\n"}
    if "Write" in tools:
        return "Write", {"file_path": f"{PROJECT}/{path}", "content": f"{line}\n"}
    if "editor" in tools:
        return "editor", {"path": f"{PROJECT}/{path}", "new_text": f"{line}\n"}
    if "write_file" in tools:
        return "write_file", {"file_path": path, "content": f"{line}\n"}
    if "write" in tools:
        return "write", {path_key(tools): path, "content": f"{line}\n"}
    return patch(tools, f"*** Add File: {path}\n+{line}")


def edit(tools: Collection[str], path: str, old: str, new: str) -> Call:
    if is_copilot(tools):
        return "edit", {"path": f"{PROJECT}/{path}", "old_str": old, "new_str": new}
    if is_qwen(tools):
        return "edit", {"file_path": f"{PROJECT}/{path}", "old_string": old, "new_string": new}
    if "Edit" in tools:
        return "Edit", {"file_path": f"{PROJECT}/{path}", "old_string": old, "new_string": new}
    if "editor" in tools:
        return "editor", {"path": f"{PROJECT}/{path}", "old_text": old, "new_text": new}
    if "replace" in tools:
        return "replace", {"file_path": path, "instruction": "Change it", "old_string": old, "new_string": new}
    if "edit" in tools and "delegate" in tools:
        return "edit", {"path": path, "before": old, "after": new}
    if "edit" in tools and "glob" in tools:
        return "edit", {path_key(tools): path, "oldString": old, "newString": new}
    if "edit" in tools:
        return "edit", {"path": path, "edits": [{"oldText": old, "newText": new}]}
    return patch(tools, f"*** Update File: {path}\n@@\n-{old}\n+{new}")


def read(tools: Collection[str], path: str) -> Call | None:
    """Codex and goose have no tool for it."""
    if "Read" in tools:
        return "Read", {"file_path": f"{PROJECT}/{path}"}
    if "read_files" in tools:
        return "read_files", {"files": [{"path": f"{PROJECT}/{path}"}]}
    if "read_file" in tools:
        return "read_file", {"file_path": f"{PROJECT}/{path}" if is_qwen(tools) else path}
    if is_copilot(tools):
        return "view", {"path": f"{PROJECT}/{path}"}
    return ("read", {path_key(tools): path}) if "read" in tools else None


def is_copilot(tools: Collection[str]) -> bool:
    return "read_bash" in tools


def is_qwen(tools: Collection[str]) -> bool:
    """Gemini CLI has the same shell, and calls its editor `replace`."""
    return "run_shell_command" in tools and "edit" in tools


def path_key(tools: Collection[str]) -> str:
    """Only opencode 1 has both these tools, and a name of its own for the path."""
    return "filePath" if "glob" in tools and "bash" in tools else "path"


def patch(tools: Collection[str], changes: str) -> Call:
    text = f"*** Begin Patch\n{changes}\n*** End Patch"
    if "run_commands" in tools:
        return "apply_patch", {"input": text}
    return "exec", f"text(await tools.apply_patch({json.dumps(text)}))"


def threadkeep(tools: Collection[str], tool: str, arguments: dict[str, Any]) -> Call:
    """Each agent puts a prefix of its own before the name. Some offer it only through a script or a tool."""
    if name := next((name for name in tools if name and name.endswith(tool)), None):
        return name, arguments
    if "tool_call" in tools:
        return "tool_call", {"name": f"mcp__threadkeep__{tool}", "arguments": arguments}
    if "execute" in tools:
        return "execute", {"code": f"return await tools.threadkeep.{tool}({json.dumps(arguments)})"}
    return "exec", f"text(await tools.mcp__threadkeep__{tool}({json.dumps(arguments)}))"
