import asyncio
import json
import os
import signal
import uuid
from contextlib import AsyncExitStack

import claude_agent_sdk as sdk
import pytest
from claude_agent_sdk.testing import run_session_store_conformance
from threadkeep import AsyncClient
from threadkeep.claude_agent_sdk import ThreadkeepStore

FOLDER = "/work/shop"
ID = "aaaaaaaa-aaaa-4aaa-8aaa-aaaaaaaaaaaa"
KEY = {"project_key": sdk.project_key_for_directory(FOLDER), "session_id": ID}
MARK = {"type": "x", "count": 10**30}


def chat(*texts):
    lines, parent = [], None
    for index, text in enumerate(texts):
        role, own = ("user", "assistant")[index % 2], str(uuid.uuid5(uuid.NAMESPACE_OID, text))
        place = {"uuid": own, "parentUuid": parent, "sessionId": ID, "cwd": FOLDER, "timestamp": "2026-03-01T10:00:00Z"}
        lines.append({"type": role, **place, "message": {"role": role, "content": text}})
        parent = own
    return lines


def said(messages):
    return [each.message["content"] for each in messages]


@pytest.fixture
def run(options):
    """Runs a scenario on a new sidecar, and always on the same database."""

    async def with_store(scenario):
        async with AsyncClient("test", **options) as client:
            return await scenario(ThreadkeepStore(client), client)

    return lambda scenario: asyncio.run(with_store(scenario))


def test_the_sdks_conformance_suite_passes_with_every_optional_method(options, tmp_path):
    async def scenario():
        async with AsyncExitStack() as clients:

            async def empty_store():
                client = AsyncClient("test", **{**options, "db": tmp_path / f"{uuid.uuid4()}.db"})
                return ThreadkeepStore(await clients.enter_async_context(client))

            await run_session_store_conformance(empty_store)

    # The suite skips the methods that a store does not have.
    assert {"list_sessions", "list_session_summaries", "delete", "list_subkeys"} <= vars(ThreadkeepStore).keys()
    asyncio.run(scenario())


def test_a_batch_with_uuids_is_kept_once_across_a_restart(run):
    first, second = chat("teapot", "kettle")
    for batch in [first, MARK], [first, MARK], [first, second]:
        run(lambda store, _, batch=batch: store.append(KEY, batch))
    assert run(lambda store, _: store.load(KEY)) == [first, MARK, second]


def test_a_batch_without_uuids_is_a_retry_only_after_a_failure(run):
    async def scenario(store, client):
        # The call is sent and takes effect, but its caller never learns that.
        attempt = asyncio.create_task(store.append(KEY, [MARK]))
        await asyncio.sleep(0)
        attempt.cancel()
        await asyncio.wait([attempt])
        await store.append(KEY, [MARK])
        assert await store.load(KEY) == [MARK]
        await store.append(KEY, [MARK])
        os.kill(client.pid, signal.SIGKILL)
        await store.append(KEY, [MARK])
        assert await store.load(KEY) == [MARK] * 3

    run(scenario)


def test_the_sdks_readers_and_editors_work(run):
    async def write(store, _):
        await store.append(KEY, chat("teapot", "kettle"))
        await store.append({**KEY, "subpath": "subagents/agent-a1"}, chat("errand", "done"))

    async def read(store, client):
        async def listed():
            return [(each.session_id, each.summary) for each in await sdk.list_sessions_from_store(store, FOLDER)]

        assert await listed() == [(ID, "teapot")]
        assert said(await sdk.get_session_messages_from_store(store, ID, FOLDER)) == ["teapot", "kettle"]
        assert await sdk.list_subagents_from_store(store, ID, FOLDER) == ["a1"]
        assert said(await sdk.get_subagent_messages_from_store(store, ID, "a1", FOLDER)) == ["errand", "done"]

        await sdk.rename_session_via_store(ThreadkeepStore(client), ID, "Tea", FOLDER)
        assert await listed() == [(ID, "Tea")]
        fork = await sdk.fork_session_via_store(store, ID, FOLDER)
        await sdk.delete_session_via_store(store, ID, FOLDER)
        assert await listed() == [(fork.session_id, "Tea (fork)")]
        assert [each["title"] for each in (await client.session_list())["sessions"]] == ["Tea (fork)"]

    run(write)
    run(read)


def test_what_it_stores_is_an_ordinary_session(run, tmp_path):
    async def scenario(store, client):
        lines = [*chat("teapot", "kettle"), MARK]
        await store.append(KEY, lines)
        [hit] = (await client.session_search(query="kettle"))["hits"]
        for agent in "codex", "claude-code":
            export = await client.session_export(session_id=hit["sessionId"], format=agent, path=str(tmp_path / agent))
            with open(export["files"][0]) as file:
                written = [json.loads(line) for line in file]
            assert "kettle" in str(written)
        assert written == lines

    run(scenario)


def test_a_project_key_may_be_any_text(run):
    key = {"project_key": "tenant/7", "session_id": "s"}
    run(lambda store, _: store.append(key, [MARK]))
    assert [each["session_id"] for each in run(lambda store, _: store.list_sessions("tenant/7"))] == ["s"]
