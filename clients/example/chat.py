#!/usr/bin/env python3
"""A chat with any OpenAI-compatible endpoint. Threadkeep holds all of its state, so it can be killed at any time."""

import argparse
import json
import os
import re
import sys
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any

from threadkeep import Client, ThreadkeepError, errors
from threadkeep.types import Config, Entry, Host, MessageEntry, SwitchResult, Usage

PERSONAS = {
    "assistant": "You are a helpful assistant.",
    "reviewer": "You review code. Name the worst fault first.",
    "tutor": "You teach programming. Give a hint before you give an answer.",
}
SUMMARY_REQUEST = "Please create a detailed summary of our conversation, from which you could carry it on."
# The user's key goes to the session's endpoint, so the user is asked if somebody else has changed where that is.
HOST = Host(confirm=["provider", "baseUrl"])


class ModelError(Exception):
    """The endpoint gave no whole answer."""


@dataclass
class Answer:
    text: str
    usage: Usage
    context_tokens: int


def show(text: str, end: str = "\n") -> None:
    """Prints text from outside without the control characters that would drive the terminal."""
    print(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text), end=end, flush=True)


def stream(config: Config, messages: list[Any]) -> Iterator[Any]:
    """The chunks of the answer, as they arrive."""
    body = {"model": config["model"], "messages": messages, "stream": True, "stream_options": {"include_usage": True}}
    url = f"{config.get('baseUrl')}".rstrip("/") + "/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    if key := os.environ.get("OPENAI_API_KEY"):
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    try:
        with urllib.request.urlopen(request, timeout=300) as response:
            for line in response:
                if line.startswith(b"data:") and (event := line[5:].strip()) != b"[DONE]":
                    yield json.loads(event)
    except urllib.error.HTTPError as error:
        raise ModelError(f"{url}: {error}: {error.read(500).decode(errors='replace')}") from error
    except (OSError, HTTPException, ValueError) as error:
        raise ModelError(f"{url}: {error}") from error


def complete(config: Config, messages: list[Any], on_text: Callable[[str], None] | None = None) -> Answer:
    text, is_whole = "", False
    used: dict[str, Any] = {}
    for chunk in stream(config, messages):
        used = chunk.get("usage") or used
        for choice in chunk.get("choices") or []:
            is_whole = is_whole or bool(choice.get("finish_reason"))
            more = choice.get("delta", {}).get("content") or ""
            text += more
            if more and on_text:
                on_text(more)
    if not text or not is_whole:
        raise ModelError("the answer is empty or was cut off")
    sent, received = used.get("prompt_tokens", 0), used.get("completion_tokens", 0)
    cached = (used.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    usage = Usage(model=config["model"], inputTokens=sent - cached, cacheReadTokens=cached, outputTokens=received)
    return Answer(text, usage, sent + received)


class Reply:
    """An answer that is saved as it grows. If it is never finished, it stays in the session, marked `partial`."""

    def __init__(self, keep: Client, session_id: str) -> None:
        self.keep = keep
        self.session_id = session_id
        self.entry = MessageEntry(kind="message", role="assistant", content="")
        self.entry_id: str | None = None

    def add(self, text: str) -> None:
        self.entry["content"] = f"{self.entry['content']}{text}"
        self.save({**self.entry, "partial": True})
        show(text, end="")

    def finish(self, usage: Usage) -> None:
        self.save({**self.entry, "usage": usage})

    def save(self, entry: MessageEntry) -> None:
        if self.entry_id:
            self.keep.session_revise(session_id=self.session_id, entry_id=self.entry_id, entry=entry)
        else:
            [self.entry_id] = self.keep.session_append(session_id=self.session_id, entries=[entry])["entryIds"]


class Chat:
    def __init__(self, keep: Client, active: SwitchResult) -> None:
        self.keep = keep
        self.session_id = active["session"]["sessionId"]
        self.persona = active["session"].get("persona") or "assistant"
        self.config = active["config"]

    def save(self, entry: Entry) -> None:
        self.keep.session_append(session_id=self.session_id, entries=[entry])

    def messages(self) -> list[Any]:
        # The persona is an attribute of the session and not a message, so compaction cannot lose it.
        system = {"role": "system", "content": PERSONAS.get(self.persona, f"You are {self.persona}.")}
        pages = self.keep.session_window_pages(session_id=self.session_id, format="openai-chat")
        return [system, *(message for page in pages for message in page.get("messages") or [])]

    def turn(self, prompt: str) -> Answer:
        self.save({"kind": "message", "role": "user", "content": prompt})
        reply = Reply(self.keep, self.session_id)
        try:
            answer = complete(self.config, self.messages(), reply.add)
            reply.finish(answer.usage)
        finally:
            if reply.entry_id:
                show("")
        return answer

    def show_unfinished_answer(self) -> None:
        match self.keep.session_entries(session_id=self.session_id, from_end=True, limit=1)["entries"]:
            case [{"partial": True, "content": str(text)}]:
                show(f"[the last answer was cut off after: {text}]")

    def compact(self) -> None:
        summary = complete(self.config, [*self.messages(), {"role": "user", "content": SUMMARY_REQUEST}])
        self.save({"kind": "anchor", "anchorType": "handoff", "content": summary.text, "usage": summary.usage})
        show("[compacted]")


def switch(keep: Client, session_id: str) -> SwitchResult:
    """Asks the user about an endpoint that came with an import, or that another client has set."""
    head = keep.session_get(session_id=session_id)["session"]["head"]
    try:
        return keep.session_switch(session_id=session_id)
    except errors.ConsentRequiredError as refusal:
        for problem in refusal.problems:
            show(f"{problem['field']}: {problem['message']}")
        show("Accept? [y/N]")
        if sys.stdin.readline().strip().lower() != "y":
            raise
        fields: list[Any] = [problem["field"] for problem in refusal.problems]
        return keep.session_switch(session_id=session_id, accept=fields, expected_head=head)


def open_chat(keep: Client, args: argparse.Namespace) -> Chat:
    if args.model:
        config = Config(provider="openai", model=args.model, baseUrl=args.base_url, approval="interactive")
        session_id = keep.session_create(config=config, persona=args.persona, cwd=os.getcwd())["session"]["sessionId"]
    elif not (session_id := args.session or keep.info.get("lastSessionId") or ""):
        sys.exit("There is no chat to resume in this folder. Start one with --model and --base-url.")
    active = switch(keep, session_id)
    if not active["config"].get("baseUrl"):
        sys.exit("This session names no endpoint. Start one with --model and --base-url.")
    for warning in active["warnings"]:
        show(f"[{warning['message']}]")
    chat = Chat(keep, active)
    show(f"[{chat.persona} on {chat.config['model']}, prompts so far: {active['session']['promptCount']}]")
    chat.show_unfinished_answer()
    return chat


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--model", help="start a new chat; without it, this folder's last one is resumed")
    which.add_argument("--session", help="resume the chat with this id")
    parser.add_argument("--base-url", help="the new chat's endpoint, without /chat/completions")
    parser.add_argument("--persona", choices=PERSONAS, help="the new chat's persona")
    parser.add_argument("--compact-at", type=int, default=50_000, metavar="TOKENS")
    args = parser.parse_args()
    if bool(args.model) != bool(args.base_url) or (args.persona and not args.model):
        parser.error("a new chat needs both --model and --base-url")
    return args


def main() -> None:
    args = parse_args()
    with Client("example-chat", workspace=os.getcwd(), host=HOST) as keep:
        chat = open_chat(keep, args)
        for prompt in filter(None, map(str.strip, sys.stdin)):
            try:
                if prompt == "/compact" or chat.turn(prompt).context_tokens >= args.compact_at:
                    chat.compact()
            except ModelError as error:
                show(f"[{error}]")


if __name__ == "__main__":
    try:
        main()
    except ThreadkeepError as error:
        show(f"[{error}]")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
