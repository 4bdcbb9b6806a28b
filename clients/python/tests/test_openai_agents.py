import asyncio
import json

import pytest
from agents import SessionSettings
from threadkeep import AsyncClient, errors
from threadkeep.openai_agents import ThreadkeepSession

CONFIG = {"provider": "openai", "model": "gpt-5", "approval": "interactive"}
CITED = {
    "type": "output_text",
    "text": "TEXT_cited",
    "annotations": [{"type": "url_citation", "url": "https://a.test"}],
}
SUMMARY = [{"type": "summary_text", "text": text} for text in ("TEXT_first\n\nand more", "", "TEXT_last")]
MCP_CALL = {"name": "order", "arguments": "{}", "server_label": "shop"}
ITEMS = [
    {"role": "developer", "content": "TEXT_rule"},
    {"role": "user", "type": "message", "content": ""},
    {
        "role": "user",
        "content": [
            {"type": "input_text", "text": "TEXT_prompt"},
            {"type": "input_image", "image_url": "data:image/png;base64,TEXT", "detail": "low"},
            {"type": "input_image", "image_url": "https://a.test/TEXT_image"},
            {"type": "input_image", "file_id": "TEXT_upload", "image_url": None},
            {"type": "input_file", "filename": "a.pdf", "file_data": "data:application/pdf;base64,AAAA"},
            {"type": "input_file", "file_url": "https://a.test/TEXT_file"},
        ],
    },
    {"type": "reasoning", "id": "rs_1", "summary": SUMMARY, "content": None, "encrypted_content": "TEXT_signed"},
    {"type": "reasoning", "id": "rs_2", "summary": [], "content": [{"type": "reasoning_text", "text": "TEXT_raw"}]},
    {"type": "function_call", "call_id": "c1", "name": "count", "arguments": '{"of":"TEXT_thé"}', "id": "fc_1"},
    {"type": "function_call", "call_id": "c2", "name": "count", "arguments": '{"of": "TEXT_caf\\u00e9"}'},
    {"type": "function_call", "call_id": "c3", "name": "count", "arguments": '{ "n" : 1e3 }'},
    {"type": "function_call", "call_id": "c4", "name": "count", "arguments": '{"TEXT_broken":  NaN}'},
    {"type": "function_call", "call_id": "c5", "name": "count", "arguments": ""},
    {"type": "function_call_output", "call_id": "c1", "output": [{"type": "input_text", "text": "TEXT_seven"}]},
    {"type": "function_call_output", "call_id": "of a call that the server keeps", "output": "TEXT_eight"},
    {"type": "custom_tool_call", "call_id": "c6", "name": "patch", "input": "TEXT_patch"},
    {"type": "custom_tool_call_output", "call_id": "c6", "output": "TEXT_patched"},
    {"type": "web_search_call", "id": "ws_1", "action": {"type": "search", "query": "TEXT_query"}},
    {"type": "mcp_approval_request", "id": "mcpr_1", **MCP_CALL},
    {"type": "mcp_approval_response", "approval_request_id": "mcpr_1", "approve": True, "reason": "TEXT_reason"},
    {"type": "mcp_call", "id": "mcp_1", "approval_request_id": "mcpr_1", "output": "TEXT_ordered", **MCP_CALL},
    {"type": "message", "role": "assistant", "id": "m", "content": [CITED, {"type": "refusal", "refusal": "TEXT_no"}]},
    {"type": "not_invented_yet", "big": 10**30, "nothing": None},
    {"id": "a reference to an item that the server keeps"},
]


def user(text):
    return {"role": "user", "content": text}


@pytest.fixture
def run(options):
    """Runs a scenario on a new sidecar, and always on the same database."""

    async def with_session(scenario):
        async with AsyncClient("test", **options) as client:
            return await scenario(ThreadkeepSession("s", client, cwd="/work/shop"), client)

    return lambda scenario: asyncio.run(with_session(scenario))


def test_items_come_back_exactly_and_a_limit_gives_the_latest(run):
    async def scenario(session, client):
        assert [await session.get_items(limit) for limit in (None, 99, 2, 0)] == [ITEMS, ITEMS, ITEMS[-2:], []]
        limited = ThreadkeepSession("s", client, session_settings=SessionSettings(limit=1))
        assert await limited.get_items() == ITEMS[-1:]

    run(lambda session, _: session.add_items(ITEMS))
    run(scenario)


def test_what_an_item_says_is_stored_once(run, other):
    run(lambda session, _: session.add_items(ITEMS))
    entries = other.session_entries(session_id="s")["entries"]
    assert [entry for entry in entries if "meta" in entry] == []
    assert json.dumps(entries).count("TEXT") == json.dumps(ITEMS).count("TEXT")


def test_a_hosted_call_that_waits_is_a_pending_approval(run, other):
    def pending():
        return [(each["callId"], each["name"]) for each in other.session_window(session_id="s")["pendingApprovals"]]

    run(lambda session, _: session.add_items([{"type": "mcp_approval_request", "id": "r", **MCP_CALL}]))
    assert pending() == [("r", "order")]
    denial = {"type": "mcp_approval_response", "approval_request_id": "r", "approve": False}
    run(lambda session, _: session.add_items([denial]))
    assert pending() == []


def test_a_session_of_the_first_release_reads_back_exactly_and_gets_a_config(run, other):
    reply = {"type": "message", "role": "assistant", "id": "m", "content": [CITED]}
    search = {"type": "web_search_call", "id": "ws_1"}
    other.session_create(session_id="s")
    entries = [
        {"kind": "event", "name": "web_search_call", "meta": {"responsesItem": search}},
        {"kind": "message", "role": "assistant", "content": "TEXT_cited", "meta": {"responsesItem": reply}},
    ]
    other.session_append(session_id="s", entries=entries)

    async def scenario(session, _):
        assert await session.open(CONFIG) == CONFIG
        await session.add_items([user("Thanks")])
        assert await session.get_items() == [search, reply, user("Thanks")]
        assert await session.open({**CONFIG, "model": "only for a new session"}) == CONFIG

    run(scenario)


def test_opening_keeps_the_apps_own_host_and_needs_a_session_or_a_config(run):
    async def scenario(session, client):
        await client.host_update(host={"maxApproval": "auto"})
        with pytest.raises(errors.NotFoundError):
            await session.open()
        await session.open(CONFIG)
        with pytest.raises(errors.InvalidConfigError):
            await session.open(overrides={"approval": "yolo"})
        return client.host

    confirmed = ["approval", "sandbox", "provider", "baseUrl", "settings"]
    assert run(scenario) == {"maxApproval": "auto", "confirm": confirmed}


def test_popping_does_not_undo_a_handoff(run):
    async def scenario(session, client):
        await session.add_items([user("old"), user("kept")])
        kept = (await client.session_entries(session_id="s"))["entries"][1]["id"]
        handoff = {"kind": "anchor", "anchorType": "handoff", "content": "summary", "keepFrom": kept}
        await client.session_append(session_id="s", entries=[handoff])
        await session.add_items([user("new")])
        return [await session.pop_item() for _ in range(4)]

    assert run(scenario) == [user("new"), user("kept"), user("summary"), None]


def test_only_the_leading_system_messages_outlast_a_handoff(run):
    first, second, late = ({"role": role, "content": "Rule"} for role in ("system", "developer", "system"))

    async def scenario(session, client):
        await session.add_items([first])
        await session.add_items([second, user("old"), late])
        await session.add_items([late])
        assert await session.get_items() == [first, second, user("old"), late, late]
        handoff = {"kind": "anchor", "anchorType": "handoff", "content": "summary"}
        await client.session_append(session_id="s", entries=[handoff])
        return await session.get_items()

    assert run(scenario) == [first, second, user("summary")]


def test_another_clients_entries_become_items(run, other):
    png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
    image = {"type": "image", "mimeType": "image/png", "data": png}
    thought = {"type": "thinking", "text": "Hm", "signature": "s", "provider": "anthropic"}
    entries = [
        {"kind": "message", "role": "user", "content": [{"type": "text", "text": "Count"}, image]},
        {"kind": "message", "role": "assistant", "content": [thought, {"type": "text", "text": "Right"}]},
        {"kind": "toolCall", "callId": "c", "name": "count", "input": {"n": 1}},
        {"kind": "approval", "callId": "c", "decision": "allow"},
        {"kind": "toolResult", "callId": "c", "content": {"count": 7}},
        {"kind": "event", "name": "note"},
        {"kind": "message", "role": "system", "content": "Be brief", "pinned": True},
    ]
    other.session_create(session_id="s")
    other.session_append(session_id="s", entries=entries)
    seen = {"type": "input_image", "image_url": f"data:image/png;base64,{png}", "detail": "auto"}
    assert run(lambda session, _: session.get_items()) == [
        {"role": "system", "content": "Be brief"},
        user([{"type": "input_text", "text": "Count"}, seen]),
        {"role": "assistant", "content": "Right"},
        {"type": "function_call", "call_id": "c", "name": "count", "arguments": '{"n": 1}'},
        {"type": "function_call_output", "call_id": "c", "output": '{"count": 7}'},
    ]


def test_erased_entries_of_every_kind_say_nothing_more(run):
    async def scenario(session, client):
        await session.add_items(ITEMS)
        for entry in (await client.session_entries(session_id="s"))["entries"]:
            await client.session_erase(session_id="s", entry_id=entry["id"])
        return await session.get_items()

    assert "TEXT" not in json.dumps(run(scenario))


def test_each_item_is_popped_once_and_clearing_lasts(run):
    async def scenario(session, _):
        await session.clear_session()
        assert (await session.pop_item(), await session.get_items()) == (None, [])
        await session.add_items(ITEMS)
        assert [await session.pop_item() for _ in ITEMS[3:]] == ITEMS[3:][::-1]
        popped = await asyncio.gather(*(session.pop_item() for _ in range(4)))
        assert [popped.count(item) for item in [*ITEMS[:3], None]] == [1, 1, 1, 1]
        await session.add_items(ITEMS)
        await session.clear_session()
        await session.add_items(ITEMS[:1])

    run(scenario)
    assert run(lambda session, _: session.get_items()) == ITEMS[:1]


def test_it_follows_what_other_clients_do(run):
    async def scenario(session, client):
        await session.add_items([{"role": "user", "content": text} for text in ("my secret", "noise")])
        secret, noise = (entry["id"] for entry in (await client.session_entries(session_id="s"))["entries"])
        await client.session_erase(session_id="s", entry_id=secret)
        await client.session_exclude(session_id="s", entry_ids=[noise])
        await client.session_append(session_id="s", entries=[{"kind": "message", "role": "user", "content": "Hi"}])
        assert await session.get_items(2) == [{"role": "user", "content": text} for text in ("[erased]", "Hi")]

        await client.session_delete(session_id="s")
        assert await session.get_items() == []
        with pytest.raises(errors.NotFoundError, match="trash"):
            await session.add_items(ITEMS)

    run(scenario)
