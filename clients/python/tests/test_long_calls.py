import asyncio

import pytest
from threadkeep import AsyncClient, Cancellation, Client, errors


@pytest.fixture
def bundle(options, tmp_path):
    """A file that is large enough to be imported beside other calls."""
    path = str(tmp_path / "long.jsonl")
    with Client("sender", **{**options, "db": tmp_path / "sender.db"}) as sender:
        sender.session_create(session_id="long")
        sender.session_append(session_id="long", entries=[{"kind": "event", "name": "x" * 100}] * 20_000)
        sender.session_export(session_id="long", path=path)
    return path


def test_progress_runs_from_begin_to_end(keep, bundle):
    steps = []
    report = keep.session_import(path=bundle, on_progress=steps.append)
    assert [session["status"] for session in report["sessions"]] == ["created"]
    assert (steps[0]["kind"], steps[-1]["kind"]) == ("begin", "end")


def test_a_token_cancels(keep, bundle):
    token = Cancellation()
    with pytest.raises(errors.CancelledError):
        keep.session_import(path=bundle, cancel=token, on_progress=lambda _: token.cancel())
    with pytest.raises(errors.NotFoundError):
        keep.session_get(session_id="long")


def test_cancelling_the_task_cancels_the_call(keep, options, bundle):
    async def scenario():
        async with AsyncClient("test", **options) as client:
            task = asyncio.create_task(client.session_import(path=bundle, on_progress=lambda _: task.cancel()))
            await asyncio.wait([task])
            assert task.cancelled()

    asyncio.run(scenario())
    with pytest.raises(errors.NotFoundError):
        keep.session_get(session_id="long")
