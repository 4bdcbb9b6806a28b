"""What the tests of both adapters do to a session, and ask of it."""

import json
import os
import signal

from threadkeep import Client

CONFIG = {"provider": "anthropic", "model": "claude-sonnet-4-5", "approval": "interactive"}
# A turn as another frontend would write it.
FOREIGN_TURN = [
    {"kind": "message", "role": "user", "content": "Count the cups"},
    {"kind": "message", "role": "assistant", "content": "Counting."},
    {"kind": "toolCall", "callId": "f1", "name": "count", "input": {"thing": "cups"}},
    {"kind": "toolResult", "callId": "f1", "content": "three"},
    {"kind": "message", "role": "assistant", "content": [{"type": "text", "text": "Three."}]},
]


def kill(client):
    """Returns the first call to the sidecar that replaces the killed one. Await that if the client is async."""
    os.kill(client.pid, signal.SIGKILL)
    return client.session_list()


def move(session_id, source, target):
    """Exports a session from one database, and imports it into another. Each is given as a client's options."""
    with Client("mover", **source) as here, Client("mover", **target) as there:
        there.session_import(content=here.session_export(session_id=session_id, inline=True)["content"])


def window(client, session_id):
    return client.session_window(session_id=session_id)["entries"]


def outline(entries):
    """Each entry in a few words."""
    return [f"{entry.get('role', entry['kind'])}: {summary(entry)}" for entry in entries]


def summary(entry):
    if "callId" in entry:
        return f"{entry['callId']} {entry.get('decision', '')}".strip()
    content = entry.get("content", entry.get("name"))
    return content if isinstance(content, str) else " ".join(block.get("text", block["type"]) for block in content)


def said(request):
    """The texts, calls and results that a request to the model holds, in order."""
    contents = [message["content"] for message in request["messages"]]
    blocks = [block for content in contents for block in ([{"text": content}] if isinstance(content, str) else content)]
    return [block.get("text") or f"{block['type']} {block.get('id') or block.get('tool_use_id')}" for block in blocks]


def copies(client, session_id, phrases):
    """How often each phrase occurs in all that the session stores, and how often in `meta` or an event."""
    lines = client.session_export(session_id=session_id, inline=True)["content"]
    entries = client.session_entries(session_id=session_id)["entries"]
    aside = json.dumps([[entry.get("meta"), entry.get("data")] for entry in entries])
    return {phrase: (lines.count(phrase), aside.count(phrase)) for phrase in phrases}
