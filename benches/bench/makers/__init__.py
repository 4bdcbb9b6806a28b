"""A maker writes the seeded conversation into a home folder, as one agent would. To add one, name it here."""

from collections.abc import Callable, Iterable
from pathlib import Path

from . import atif, claude_code, cline, copilot_cli, cursor, goose, qwen_code, vscode_chat
from .conversation import Turn

MAKERS: dict[str, Callable[[Path, Iterable[Turn]], None]] = {
    "claude-code": claude_code.write,
    "qwen-code": qwen_code.write,
    "copilot-cli": copilot_cli.write,
    "goose": goose.write,
    "cline": cline.write,
    "cursor": cursor.write,
    "vscode-chat": vscode_chat.write,
    "atif": atif.write,
}
