import asyncio
import json
import os
import signal
import uuid
from contextlib import AsyncExitStack

import claude_agent_sdk as sdk
import pytest
from claude_agent_sdk.testing import run_session_store_conformance
from threadkeep import AsyncClient, errors
from threadkeep.claude_agent_sdk import ThreadkeepStore

FOLDER = "/work/shop"
ID = "aaaaaaaa-aaaa-4aaa-8aaa-aaaaaaaaaaaa"
KEY = {"project_key": sdk.project_key_for_directory(FOLDER), "session_id": ID}
CONFIG = {"provider": "anthropic", "model": "claude-sonnet-4-5", "approval": "interactive"}
MARK = {"type": "x", "count": 10**30}


def chat(*texts):
    lines, parent = [], None
    for index, text in enumerate(texts):
        role, own = ("user", "assistant")[index % 2], str(uuid.uuid5(uuid.NAMESPACE_OID, text))
        place = {"uuid": own, "parentUuid": parent, "sessionId": ID, "cwd": FOLDER, "timestamp": "2026-03-01T10:00:00Z"}
        model = {"model": CONFIG["model"]} if role == "assistant" else {}
        lines.append({"type": role, **place, "message": {"role": role, "content": text, **model}})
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
        assert await store.load(KEY) is None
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


def named(**more):
    return sdk.ClaudeAgentOptions(cwd=FOLDER, **more)


def test_a_new_session_keeps_its_config_through_the_agents_lines(run):
    config = {**CONFIG, "baseUrl": "https://gateway.test", "maxSteps": 4, "settings": {"permissionMode": "plan"}}

    async def scenario(store, client):
        first = await store.open(named(session_id=ID, env={"OWN": "1"}), config)
        session_id = (await client.session_active())["sessionId"]
        env = {"OWN": "1", "THREADKEEP_SESSION_ID": session_id, "ANTHROPIC_BASE_URL": "https://gateway.test"}
        checked = {"model": CONFIG["model"], "permission_mode": "plan", "max_turns": 4, "env": env}
        assert first == named(session_id=ID, session_store=store, **checked)

        await store.append(KEY, chat("teapot", "kettle"))
        for again in named(session_id=ID, env={"OWN": "1"}), named(continue_conversation=True, env={"OWN": "1"}):
            assert await store.open(again, CONFIG) == named(resume=ID, session_store=store, **checked)

    run(scenario)


@pytest.mark.parametrize(
    ("more", "mode"),
    [
        ({"approval": "yolo"}, "bypassPermissions"),
        ({"approval": "yolo", "sandbox": "workspaceWrite"}, "acceptEdits"),
        ({"approval": "auto", "sandbox": "readOnly"}, "default"),
        ({"settings": {"permissionMode": "bypassPermissions"}}, "default"),
    ],
)
def test_the_permission_mode_is_never_looser_than_the_config(run, more, mode):
    assert run(lambda store, _: store.open(named(), {**CONFIG, **more})).permission_mode == mode


def test_a_config_that_another_client_loosened_needs_consent(run, other):
    run(lambda store, _: store.open(named(session_id=ID), CONFIG))
    [session] = other.session_list()["sessions"]
    other.session_patch(session_id=session["sessionId"], config={**CONFIG, "approval": "yolo"})
    with pytest.raises(errors.ConsentRequiredError) as refusal:
        run(lambda store, _: store.open(named(session_id=ID), CONFIG))
    assert [(problem["field"], problem["value"]) for problem in refusal.value.problems] == [("approval", "yolo")]
    accepted = run(lambda store, _: store.open(named(session_id=ID), accept=["approval"]))
    assert accepted.permission_mode == "bypassPermissions"


def test_a_session_to_resume_must_exist(run, other):
    with pytest.raises(errors.NotFoundError):
        run(lambda store, _: store.open(named(resume=ID), CONFIG))
    assert other.session_list()["sessions"] == []


def test_the_sdks_readers_and_editors_follow_forks_and_rewinds(run):
    async def scenario(store, client):
        async def listed():
            return {each.session_id: each.summary for each in await sdk.list_sessions_from_store(store, FOLDER)}

        await store.append(KEY, chat("teapot", "kettle", "cup", "saucer"))
        assert await listed() == {ID: "teapot"}
        [session] = (await client.session_list())["sessions"]
        session_id = session["sessionId"]
        ids = [entry["id"] for entry in (await client.session_entries(session_id=session_id))["entries"]]
        fork_id = (await client.session_fork(session_id=session_id, at_entry_id=ids[1]))["session"]["sessionId"]
        await client.session_exclude(session_id=session_id, entry_ids=ids[:2])
        assert await listed() == {ID: "cup", fork_id: "teapot"}

        await sdk.rename_session_via_store(ThreadkeepStore(client), fork_id, "Tea", FOLDER)
        assert await listed() == {ID: "cup", fork_id: "Tea"}
        messages = await sdk.get_session_messages_from_store(store, fork_id, FOLDER)
        assert [(each.session_id, each.type) for each in messages] == [(fork_id, "user"), (fork_id, "assistant")]
        await sdk.delete_session_via_store(store, fork_id, FOLDER)
        assert [each["sessionId"] for each in (await client.session_list())["sessions"]] == [session_id]

    run(scenario)


def test_a_session_whose_entries_are_all_excluded_is_resumed_empty(run, other):
    run(lambda store, _: store.append(KEY, chat("teapot", "kettle")))
    [session] = other.session_list()["sessions"]
    entries = other.session_entries(session_id=session["sessionId"])["entries"]
    other.session_exclude(session_id=session["sessionId"], entry_ids=[entry["id"] for entry in entries])
    assert run(lambda store, _: store.open(named(session_id=ID))).resume == ID
    assert run(lambda store, _: sdk.get_session_messages_from_store(store, ID, FOLDER)) == []
