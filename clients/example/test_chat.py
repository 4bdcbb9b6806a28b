import importlib.util
import json
import subprocess
import sys
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
from chat import PERSONAS, SUMMARY_REQUEST
from threadkeep import Client

HERE = Path(__file__).parent
# The mock gives this answer to any request that offers no tools.
ANSWER = {"role": "assistant", "content": '{"title":"Shop work"}'}
REVIEWER = {"role": "system", "content": PERSONAS["reviewer"]}


def user(text):
    return {"role": "user", "content": [{"type": "text", "text": text}]}


@pytest.fixture
def model(tmp_path):
    spec = importlib.util.spec_from_file_location("mock_model", HERE.parents[1] / "tests/agents/mock_model.py")
    mock = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(mock)
    log = mock.Handler.log_path = tmp_path / "requests.jsonl"
    log.touch()
    with ThreadingHTTPServer(("127.0.0.1", 0), mock.Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.requests = lambda: [json.loads(line)["body"] for line in log.read_text().splitlines()]
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def start(env, *args):
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "chat.py", *args], cwd=HERE, env=env, stdin=pipe, stdout=pipe, text=True)


def run(env, typed, *args):
    with start(env, *args) as chat:
        return chat.communicate(typed, timeout=60)[0].splitlines()


def new_chat(model):
    return ["--base-url", model.url, "--model", "gpt-5", "--persona", "reviewer"]


def test_the_readme_example(model, env):
    commands = (HERE / "README.md").read_text().split("```sh\n")[1].split("```")[0]
    subprocess.run(["sh", "-ec", commands], cwd=HERE, env={**env, "BASE_URL": model.url}, check=True, timeout=60)
    history = [REVIEWER, user("Why is my cart empty?"), ANSWER, user("How do I fix it?")]
    assert [request["messages"] for request in model.requests()] == [history[:2], history]


def test_a_killed_chat_resumes_from_its_summary(model, env):
    with start(env, *new_chat(model)) as chat:
        chat.stdin.write("one\n/compact\ntwo\n")
        chat.stdin.flush()
        shown = [chat.stdout.readline().strip() for _ in range(4)]
        chat.kill()
    assert shown == ["[reviewer on gpt-5, prompts so far: 0]", ANSWER["content"], "[compacted]", ANSWER["content"]]

    assert run(env, "three\n") == ["[reviewer on gpt-5, prompts so far: 2]", ANSWER["content"]]
    _, summarise, before, after = model.requests()
    assert summarise["messages"] == [REVIEWER, user("one"), ANSWER, {"role": "user", "content": SUMMARY_REQUEST}]
    system, summary, prompt = before["messages"]
    assert (system, "SUM_01" in summary["content"][0]["text"], prompt) == (REVIEWER, True, user("two"))
    assert after == {**before, "messages": [*before["messages"], ANSWER, user("three")]}


def test_a_full_context_is_compacted_and_usage_is_kept(model, env):
    assert run(env, "one\n", *new_chat(model), "--compact-at", "1000")[1:] == [ANSWER["content"], "[compacted]"]
    with Client("test", env=env) as keep:
        used = keep.usage_totals()["total"]
    assert (used["inputTokens"], used["cacheReadTokens"], used["outputTokens"]) == (1600, 400, 100)


def test_a_prompt_outlives_a_failed_request(model, env, monkeypatch):
    monkeypatch.setattr(model.RequestHandlerClass, "do_POST", lambda handler: handler.send_error(503))
    assert model.url in run(env, "one\n", *new_chat(model))[1]
    monkeypatch.undo()
    run(env, "two\n")
    assert [request["messages"] for request in model.requests()] == [[REVIEWER, user("one"), user("two")]]


def test_an_imported_endpoint_needs_consent(model, env, tmp_path):
    config = {"provider": "openai", "model": "gpt-5", "approval": "interactive", "baseUrl": model.url}
    with Client("sender", env=env, db=tmp_path / "sender.db") as sender, Client("receiver", env=env) as receiver:
        sender.session_create(session_id="shared", config=config)
        receiver.session_import(content=sender.session_export(session_id="shared", inline=True)["content"])
    assert model.url in run(env, "n\nhello\n", "--session", "shared")[0]
    assert model.requests() == []
    assert run(env, "y\nhello\n", "--session", "shared")[-1] == ANSWER["content"]


def test_an_endpoint_that_another_client_set_needs_consent(model, env):
    run(env, "", "--base-url", model.url + "/old", "--model", "gpt-5")
    with Client("other", env=env) as other:
        [session] = other.session_list()["sessions"]
        other.session_patch(session_id=session["sessionId"], config={**session["config"], "baseUrl": model.url})
    assert run(env, "n\nhello\n")[1] == "Accept? [y/N]"
    assert model.requests() == []
    assert run(env, "y\nhello\n")[-1] == ANSWER["content"]


def test_an_answer_outlives_a_kill_in_its_middle(model, env, monkeypatch):
    killed = threading.Event()

    def stall_after_two_words(handler):
        handler.rfile.read(int(handler.headers["content-length"]))
        handler.send_response(200)
        handler.end_headers()
        for word in "Your ", "cart":
            handler.wfile.write(f"data: {json.dumps({'choices': [{'delta': {'content': word}}]})}\n\n".encode())
        killed.wait(60)

    monkeypatch.setattr(model.RequestHandlerClass, "do_POST", stall_after_two_words)
    with start(env, *new_chat(model)) as chat:
        chat.stdin.write("one\n")
        chat.stdin.flush()
        chat.stdout.readline()
        shown = chat.stdout.read(len("Your cart"))
        chat.kill()
    killed.set()
    monkeypatch.undo()

    assert (shown, run(env, "two\n")[1]) == ("Your cart", "[the last answer was cut off after: Your cart]")
    history = [REVIEWER, user("one"), {"role": "assistant", "content": "Your cart"}, user("two")]
    assert [request["messages"] for request in model.requests()] == [history]
    with Client("test", env=env) as keep:
        [session] = keep.session_list()["sessions"]
        entries = keep.session_entries(session_id=session["sessionId"])["entries"]
    assert [entry.get("partial", False) for entry in entries] == [False, True, False, False]


def test_nothing_to_resume_is_an_error(env):
    with start(env) as chat:
        assert chat.wait(timeout=60) == 1
