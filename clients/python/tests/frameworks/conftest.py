import sys
import threading

import pytest
from messages_api import MessagesApi

# The releases of pydantic-ai and LangGraph that these tests run need Python 3.11.
collect_ignore_glob = ["test_*.py"] if sys.version_info < (3, 11) else []


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")


@pytest.fixture
def api():
    with MessagesApi() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def elsewhere(options, tmp_path):
    """The options for a client of another database."""
    return {**options, "db": tmp_path / "elsewhere.db"}
