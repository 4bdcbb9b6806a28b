#!/usr/bin/env python3
"""Scripted stand-in for four model APIs. Logs every request body as one JSON line.

    mock_model.py PORT LOG.jsonl

  POST .../messages                     Anthropic Messages (SSE or JSON)
  POST .../responses                    OpenAI Responses (SSE)
  POST .../chat/completions             OpenAI Chat Completions (SSE)
  POST ...:[stream]generateContent      Gemini

The script lives in the prompt. "ASK_word" is answered with "ANS_word". Add:
  #think   a thinking block, THK_word
  #tool    text PRE_word and one shell call that prints OUT_word  (#tools: two in parallel)
  #bigout  a shell call that prints about 100 kB      #slow   a shell call that sleeps
  #sub     a subagent whose prompt is ASK_kid<word>   #full   report a nearly full context
  #work and #recall take several steps; see mock_steps.py
A request to summarise is answered with SUM_<n>, counted per log file.
A request that breaks one of strict_rules.py is refused, and logged with the kind "refused" and its violations.
"""

import json
import os
import re
import sys
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# The clients' tests load this file by its path.
sys.path.append(os.path.dirname(__file__))
import mock_steps  # noqa: E402
import strict_rules  # noqa: E402

SUMMARY_REQUEST = re.compile(
    r"create a detailed summary|CONTEXT CHECKPOINT COMPACTION|context checkpoint summary"
    r"|<previous-summary>|PREFIX of a turn|state_snapshot|anchored summary"
    r"|summarize the conversation history|Summarize this session for continuation",
    re.I,
)
LOCK = threading.Lock()


@dataclass
class Reply:
    kind: str
    text: str = ""
    thinking: str = ""
    calls: list = field(default_factory=list)  # (tool name, arguments)
    tokens_in: int = 1000  # 200 of these are reported as cached
    tokens_out: int = 50


def new_id(prefix):
    return prefix + uuid.uuid4().hex[:20]


def texts(content):
    if isinstance(content, str):
        return content
    return "\n".join(p.get("text") or p.get("encrypted_content") or "" for p in content or [])


def events(api, body):
    """The conversation as a list of (user | assistant | call | result, text)."""
    out = []
    items = body.get("messages") or body.get("input") or body.get("contents") or []
    for item in items:
        role, kind = item.get("role"), item.get("type", "")
        content = item.get("content") or item.get("parts") or []
        parts = [{"text": content}] if isinstance(content, str) else content
        if role == "tool" or kind.endswith("_output"):
            out.append(("result", ""))
        elif kind.endswith("_call"):
            out.append(("call", item.get("name", "")))
        elif role in ("assistant", "model"):
            out.append(("assistant", texts(parts)))
        elif role == "user" or kind == "agent_message":
            for part in parts:
                is_result = part.get("type") == "tool_result" or "functionResponse" in part
                out.append(("result", "") if is_result else ("user", texts([part])))
    return out


def tool_names(body):
    """Tool name -> namespace (or None)."""
    names = {}
    inline = [tool for item in body.get("input") or [] for tool in item.get("tools") or []]
    for tool in (body.get("tools") or []) + inline:  # newer Codex models list tools inside the input
        for t in tool.get("tools") or tool.get("functionDeclarations") or [tool.get("function", tool)]:
            names[t.get("name")] = tool["name"] if "tools" in tool and tool["name"] != "functions" else None
    return names


def shell_call(tools, command):
    for name, args in (
        ("Bash", {"command": command, "description": "Run a check"}),
        ("exec_command", {"cmd": command}),
        ("exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))"),
        ("run_commands", {"commands": [command]}),
        ("bash", {"command": command}),
        ("shell", {"command": command}),
    ):
        if name in tools:
            return name, args
    return "run_shell_command" if "run_shell_command" in tools else "shell_command", {"command": command}


def subagent_call(tools, prompt):
    task = {"description": "Check stock", "prompt": prompt}
    if "read_bash" in tools:  # Copilot CLI has opencode's name for the tool, with other arguments
        return "task", {**task, "name": "stock", "agent_type": "general-purpose", "mode": "sync"}
    if "run_commands" in tools:  # Cline has Codex's name for the tool, with other arguments
        return "spawn_agent", {"systemPrompt": "You check stock.", "task": prompt}
    for name, args in (
        ("Agent", {**task, "subagent_type": "general-purpose"}),
        ("Task", {**task, "subagent_type": "general-purpose"}),
        ("task", {**task, "subagent_type": "general"}),
        ("subagent", {**task, "agent": "general"}),
        ("spawn_agent", {"message": prompt, "task_name": prompt.split()[0][4:]}),
        ("agent", {**task, "subagent_type": "general-purpose", "run_in_background": False}),
        ("invoke_agent", {"agent_name": "generalist", "prompt": prompt}),
        ("delegate", {"instructions": prompt}),
    ):
        if name in tools:
            return name, args
    return shell_call(tools, "echo no subagent tool")


def script(api, body, summaries):
    history, tools = events(api, body), tool_names(body)
    last_reply = max((i for i, e in enumerate(history) if e[0] in ("assistant", "call")), default=-1)
    pending = "\n".join(text for _, text in history[last_reply + 1 :])
    summary = f"SUM_{summaries + 1:02} shop work so far, résumé 要約"
    if "Summarize only what the user and the assistant said" in pending:
        return Reply("summary", f"## Objective\n- {summary}")  # opencode 2 insists on one of its headings
    if "produce the <state_snapshot>" in pending:
        # Qwen Code checks the tag, and that the summary stands for as many tokens as it had to get rid of.
        tokens_in = 990_000 if any("#full" in text for _, text in history) else 1000
        return Reply("summary", f"<state_snapshot>{summary}</state_snapshot>", tokens_in=tokens_in)
    if SUMMARY_REQUEST.search(pending):
        return Reply("summary", f"<summary>{summary}</summary>")
    asks = [i for i, (who, text) in enumerate(history) if who == "user" and "ASK_" in text]
    if not tools:
        return Reply("side", '{"title":"Shop work"}')
    if not asks:
        return Reply("turn", "Carrying on.")
    prompt = history[asks[-1]][1]
    word, flags = re.findall(r"ASK_([a-z0-9]+)([^\n]*)", prompt)[-1]
    reply = Reply("turn", f"ANS_{word} voilà, 完了 ✅", tokens_in=990_000 if "#full" in flags else 1000)
    if history[last_reply] == ("call", "spawn_agent") and last_reply > asks[-1]:
        return Reply("turn", "Waiting.", calls=[("wait_agent", {})])
    done = sum(who == "result" for who, _ in history[asks[-1] :])
    if call := mock_steps.next_call(word, flags, done, tools, body, lambda command: shell_call(tools, command)):
        return Reply("turn", f"PRE_{word} step {done + 1}.", calls=[call])
    if last_reply > asks[-1]:
        return reply  # the tools have run
    if "#think" in flags:
        reply.thinking = f"THK_{word} weighing it up"
    if "#tool" in flags:
        reply.calls.append(shell_call(tools, f"printf 'OUT_%s ünï\\n' {word}"))
    if "#tools" in flags:
        reply.calls.append(shell_call(tools, f"printf 'ERR_%s\\n' {word}; exit 3"))
    if "#bigout" in flags:
        reply.calls.append(
            shell_call(tools, f"printf 'OUT_%s\\n' {word}; seq 1 9000; printf 'MID_%s\\n' {word}; seq 9001 18000")
        )
    if "#slow" in flags:
        reply.calls.append(shell_call(tools, "timeout 8 tail -f /dev/null"))
    if "#sub" in flags:
        reply.calls.append(subagent_call(tools, f"ASK_kid{word} check the stock #tool"))
    if reply.calls:
        reply.text = f"PRE_{word} let me look."
    return reply


def with_submission(reply, body):
    """Unsupervised, Cline asks again until its model has called a tool that ends the run."""
    if reply.kind == "turn" and not reply.calls and "submit_and_exit" in tool_names(body):
        reply.calls.append(("submit_and_exit", {"summary": reply.text, "verified": True}))
    return reply


def anthropic(body, r):
    blocks = []
    if r.thinking:
        # An older model's signature is bound to nothing, so a later model takes it in any conversation.
        is_bound = strict_rules.checks_prefix(body.get("model", ""))
        signature = strict_rules.signature_for(body) if is_bound else "bW9jaw=="
        blocks.append({"type": "thinking", "thinking": r.thinking, "signature": signature})
    blocks.append({"type": "text", "text": r.text})
    blocks += [{"type": "tool_use", "id": new_id("toolu_"), "name": n, "input": a} for n, a in r.calls]
    usage = {
        "input_tokens": r.tokens_in - 200,
        "cache_read_input_tokens": 200,
        "cache_creation_input_tokens": 0,
        "output_tokens": r.tokens_out,
    }
    stop = {"stop_reason": "tool_use" if r.calls else "end_turn", "stop_sequence": None}
    message = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": body.get("model")}
    if not body.get("stream"):
        return {**message, **stop, "content": blocks, "usage": usage}
    out = [
        {
            "type": "message_start",
            "message": {**message, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}},
        }
    ]
    for index, b in enumerate(blocks):
        if b["type"] == "text":
            start, deltas = {**b, "text": ""}, [{"type": "text_delta", "text": b["text"]}]
        elif b["type"] == "thinking":
            start = {**b, "thinking": "", "signature": ""}
            deltas = [
                {"type": "thinking_delta", "thinking": b["thinking"]},
                {"type": "signature_delta", "signature": b["signature"]},
            ]
        else:
            start = {**b, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(b["input"])}]
        out.append({"type": "content_block_start", "index": index, "content_block": start})
        out += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        out.append({"type": "content_block_stop", "index": index})
    return out + [
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": r.tokens_out}},
        {"type": "message_stop"},
    ]


def responses(body, r):
    items, spaces = [], tool_names(body)
    if r.thinking:
        items.append(
            {
                "type": "reasoning",
                "id": new_id("rs_"),
                "encrypted_content": "bW9jaw==",
                "summary": [{"type": "summary_text", "text": r.thinking}],
            }
        )
    items.append(
        {
            "type": "message",
            "id": new_id("msg_"),
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": r.text, "annotations": []}],
        }
    )
    for name, args in r.calls:
        call = {"call_id": new_id("call_"), "name": name, **({"namespace": spaces[name]} if spaces.get(name) else {})}
        if isinstance(args, str):
            items.append({"type": "custom_tool_call", "id": new_id("ctc_"), "input": args, **call})
        else:
            items.append({"type": "function_call", "id": new_id("fc_"), "arguments": json.dumps(args), **call})
    head = {"id": new_id("resp_"), "model": body.get("model"), "created_at": 0}
    out = [{"type": "response.created", "response": head}]
    for index, item in enumerate(items):
        out += [
            {"type": f"response.output_item.{step}", "output_index": index, "item": item} for step in ("added", "done")
        ]
    usage = {
        "input_tokens": r.tokens_in,
        "input_tokens_details": {"cached_tokens": 200},
        "output_tokens": r.tokens_out,
        "output_tokens_details": {"reasoning_tokens": 10 * bool(r.thinking)},
        "total_tokens": r.tokens_in + r.tokens_out,
    }
    return out + [
        {"type": "response.completed", "response": {**head, "status": "completed", "output": items, "usage": usage}}
    ]


def chat(body, r):
    deltas = [{"reasoning_content": r.thinking}] if r.thinking else []
    deltas.append({"role": "assistant", "content": r.text})
    deltas += [
        {
            "tool_calls": [
                {
                    "index": i,
                    "id": new_id("call_"),
                    "type": "function",
                    "function": {"name": n, "arguments": json.dumps(a)},
                }
            ]
        }
        for i, (n, a) in enumerate(r.calls)
    ]
    head = {"id": new_id("chatcmpl-"), "object": "chat.completion.chunk", "model": body.get("model")}
    usage = {
        "prompt_tokens": r.tokens_in,
        "completion_tokens": r.tokens_out,
        "total_tokens": r.tokens_in + r.tokens_out,
        "prompt_tokens_details": {"cached_tokens": 200},
    }
    last = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if r.calls else "stop"}
    return [{**head, "choices": [{"index": 0, "delta": d}]} for d in deltas] + [
        {**head, "choices": [last], "usage": usage},
        "[DONE]",
    ]


def gemini(body, r):
    parts = [{"text": f"**Plan** {r.thinking}", "thought": True}] if r.thinking else []
    parts.append({"text": r.text})
    parts += [{"functionCall": {"name": n, "args": a}, "thoughtSignature": "bW9jaw=="} for n, a in r.calls]
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": r.tokens_in,
            "cachedContentTokenCount": 200,
            "candidatesTokenCount": r.tokens_out,
            "totalTokenCount": r.tokens_in + r.tokens_out,
        },
    }


ROUTES = {"/messages": anthropic, "/responses": responses, "/chat/completions": chat, "enerateContent": gemini}


class Handler(BaseHTTPRequestHandler):
    log_path, summaries = None, 0

    def log_message(self, *_):
        pass

    def send(self, status, payload):
        """A list goes out as server-sent events, anything else as JSON."""
        if isinstance(payload, list):
            mime, data = "text/event-stream", ""
            for e in payload:
                data += f"event: {e['type']}\n" if isinstance(e, dict) and "type" in e else ""
                data += f"data: {e if isinstance(e, str) else json.dumps(e)}\n\n"
        else:
            mime, data = "application/json", json.dumps(payload)
        self.send_response(status)
        self.send_header("content-type", mime)
        self.send_header("content-length", str(len(data.encode())))
        self.end_headers()
        self.wfile.write(data.encode())

    def record(self, **request):
        with open(self.log_path, "a", encoding="utf-8") as log:
            log.write(json.dumps(request) + "\n")

    def refuse(self, violation):
        rule, message = violation.split(" ", 1)
        error = {"type": "invalid_request_error", "message": message}
        if rule in ("R11", "C6"):
            error["code"] = "context_length_exceeded"
        self.send(413 if rule == "A14" else 400, {"type": "error", "error": error})

    def do_GET(self):
        self.send(404, {"error": {"message": "not mocked"}})

    def do_POST(self):
        path = self.path.split("?")[0]
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        if path.endswith(("count_tokens", ":countTokens")):
            return self.send(200, {"input_tokens": 100, "totalTokens": 100})
        render = next((f for suffix, f in ROUTES.items() if path.endswith(suffix)), None)
        if not render:
            return self.do_GET()
        if violations := strict_rules.violations(path, body):
            with LOCK:
                self.record(path=path, kind="refused", violations=violations, body=body)
            return self.refuse(violations[0])
        with LOCK:
            reply = with_submission(script(render.__name__, body, Handler.summaries), body)
            Handler.summaries += reply.kind == "summary"
            self.record(path=path, kind=reply.kind, body=body)
        payload = render(body, reply)
        self.send(200, [payload] if ":stream" in path else payload)


if __name__ == "__main__":
    Handler.log_path = sys.argv[2]
    if os.path.exists(Handler.log_path):
        with open(Handler.log_path, encoding="utf-8") as old:
            Handler.summaries = sum(json.loads(line)["kind"] == "summary" for line in old)
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
