import threading

import pytest
from responses_api import ResponsesApi
from threadkeep import Client, find_binary


@pytest.fixture
def options(tmp_path):
    return {"binary": find_binary(), "db": tmp_path / "sessions.db", "env": {"HOME": str(tmp_path)}}


@pytest.fixture
def keep(options):
    with Client("test", **options) as client:
        client.session_create(session_id="s", config={"provider": "openai", "model": "gpt-5", "approval": "auto"})
        yield client


@pytest.fixture
def other(options):
    """Another frontend on the same database."""
    with Client("other", **options) as client:
        yield client


@pytest.fixture
def responses_api(tmp_path):
    with ResponsesApi(tmp_path / "requests.jsonl") as api:
        threading.Thread(target=api.serve_forever, args=[0.01]).start()
        yield api
        api.shutdown()
