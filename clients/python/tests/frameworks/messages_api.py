"""Anthropic's Messages API on loopback, with replies that a test scripts."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# The SDKs would warn of a real model from the day that it is retired.
MODEL = "claude-mock"
USAGE = {"input_tokens": 10, "cache_read_input_tokens": 4, "cache_creation_input_tokens": 0, "output_tokens": 7}


def text(words, **members):
    return {"type": "text", "text": words, **members}


def thinking(words):
    return {"type": "thinking", "thinking": words, "signature": "c2lnbmVk"}


def tool_use(call_id, name, **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


class MessagesApi(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script()

    def script(self, *replies):
        """Starts over. Each reply is a list of content blocks."""
        self.replies = list(replies)
        self.requests = []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        content = self.server.replies.pop(0)
        message = {
            "id": f"msg_{len(self.server.requests)}",
            "type": "message",
            "role": "assistant",
            "model": MODEL,
            "content": content,
            "stop_reason": "tool_use" if content[-1]["type"] == "tool_use" else "end_turn",
            "usage": USAGE,
        }
        if request.get("stream"):
            body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events(message))
        else:
            body = json.dumps(message)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if request.get("stream") else "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        """Keeps the requests out of the tests' output."""


def events(message):
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        start, deltas = split(block)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": USAGE}
    yield {"type": "message_stop"}


def split(block):
    """A block's empty start, and the deltas that fill it. Text comes word by word."""
    match block["type"]:
        case "text":
            first, *others = block["text"].split(" ")
            words = [first, *(f" {word}" for word in others)]
            return text(""), [{"type": "text_delta", "text": word} for word in words]
        case "thinking":
            return {**block, "thinking": "", "signature": ""}, [
                {"type": "thinking_delta", "thinking": block["thinking"]},
                {"type": "signature_delta", "signature": block["signature"]},
            ]
        case "tool_use":
            return {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    return block, []
