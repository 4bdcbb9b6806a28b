import pytest
from threadkeep import Client, find_binary


@pytest.fixture
def options(tmp_path):
    return {"binary": find_binary(), "db": tmp_path / "sessions.db", "env": {"HOME": str(tmp_path)}}


@pytest.fixture
def keep(options):
    with Client("test", **options) as client:
        client.session_create(session_id="s", config={"provider": "openai", "model": "gpt-5", "approval": "auto"})
        yield client
