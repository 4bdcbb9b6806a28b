#!/usr/bin/env python3
"""Drives an agent's full-screen interface. Needs tmux.

    run_agent.sh HOME PROJECT LOG type_into.py STEP... -- COMMAND [ARG...]

  wait:REGEX   until the screen shows it
  settle       until the screen stands still
  say:TEXT     types it, then Enter
  key:NAME     presses a key, as tmux names it
  exit         until the command has ended with status 0
  show         prints the screen

If a step fails, the screen is printed and the exit status is 1.
"""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

# Long enough for opencode to import a session and start, on a busy machine.
WAIT_SECONDS = 60.0
STILL_SECONDS = 0.7


class Terminal:
    def __init__(self, folder: Path, command: list[str]) -> None:
        self.socket, self.status_file = str(folder / "tmux"), folder / "status"
        self.status_file.touch()
        # tmux can miss the end of its child, and then never tells the status. `cat` keeps the screen.
        shell = ["sh", "-c", '"$@"; echo $? >"$0"; exec cat', str(self.status_file)]
        self.tmux("new-session", "-d", "-x", "140", "-y", "70", *shell, *command)

    def tmux(self, *arguments: str) -> str:
        command = ["tmux", "-u", "-S", self.socket, *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace").stdout

    def screen(self, history: int = 0) -> str:
        return re.sub(r"\s*\n", "\n", self.tmux("capture-pane", "-p", "-J", "-S", str(-history)))

    def status(self) -> str:
        """The command's exit status. Empty while it runs."""
        return self.status_file.read_text().strip()

    def until(self, condition: Callable[[], object], seconds: float = WAIT_SECONDS) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            if self.status() or time.monotonic() > deadline:
                return bool(condition())
            time.sleep(0.15)
        return True

    def settle(self) -> None:
        # Some screens never stand still.
        deadline, before = time.monotonic() + 5, None
        while (now := self.screen()) != before and time.monotonic() < deadline:
            before = now
            time.sleep(STILL_SECONDS)

    def say(self, text: str) -> bool:
        before = self.screen().count(text)
        # An agent may draw its prompt before it reads keys, and drop those that come early.
        for _ in range(4):
            self.tmux("send-keys", "-l", text)
            if self.until(lambda: self.screen().count(text) > before, seconds=8):
                # An Enter that comes at once is taken for part of a paste.
                time.sleep(0.4)
                self.tmux("send-keys", "Enter")
                return True
            self.tmux("send-keys", "C-u")
        return False

    def take(self, step: str) -> bool:
        verb, _, value = step.partition(":")
        if verb == "wait":
            return self.until(lambda: re.search(value, self.screen()))
        if verb == "say":
            return self.say(value)
        if verb == "exit":
            return self.until(self.status) and self.status() == "0"
        if verb == "settle":
            self.settle()
        elif verb == "key":
            self.tmux("send-keys", value)
        elif verb == "show":
            print(self.screen())
        else:
            raise ValueError(f"unknown step: {step}")
        return True


def main(arguments: list[str]) -> None:
    if "--" not in arguments:
        sys.exit(__doc__)
    split = arguments.index("--")
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(Path(folder), arguments[split + 1 :])
        try:
            for step in arguments[:split]:
                if not terminal.take(step):
                    sys.exit(f"stuck at {step}\n{terminal.screen(history=20)}")
        finally:
            terminal.tmux("kill-server")


if __name__ == "__main__":
    main(sys.argv[1:])
