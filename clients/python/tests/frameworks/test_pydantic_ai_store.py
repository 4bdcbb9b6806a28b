"""pydantic-ai has no conformance suite, so each scenario here runs on its own in-memory store too."""

import asyncio
from dataclasses import replace

import pytest
from pydantic_ai import Conversation, RequestUsage, RunUsage, UserError
from pydantic_ai import messages as m
from pydantic_ai.conversation_store import ConversationConflict, InMemoryConversationStore
from sessions import window
from threadkeep import AsyncClient
from threadkeep.pydantic_ai import ThreadkeepStore

PDF = m.BinaryContent(b"%PDF\xff\xfe\xfb", media_type="application/pdf")
LINK = m.ImageUrl("https://shop.test/shelf.png", vendor_metadata={"detail": "low"})
ARGUMENTS = ['{"a":1}', '{"a": "é"}', '{ "a" :1.50 }', '{"a": ', "", None, {"b": 1, "a": None}]
RESULTS = ["", None, 1.5, [], ["a", "b"], {"z": 1, "a": [None]}, PDF, [LINK], ["see", PDF, {"page": 2}]]
EVERY_KIND = [
    m.ModelRequest(
        [
            m.SystemPromptPart("Rules", dynamic_ref="rules"),
            m.UserPromptPart([m.TextContent("Hi", metadata={"a": 1}), PDF, LINK, m.CachePoint(ttl="1h")]),
            m.UserPromptPart([m.UploadedFile("file-1", "openai")]),
            m.UserPromptPart(""),
        ],
        instructions="Be brief",
        metadata={"tenant": "a"},
    ),
    m.ModelResponse(
        [
            m.ThinkingPart("Hm", id="rs_1", signature="sig", provider_name="openai", provider_details={"raw": [1]}),
            m.NativeToolCallPart("web_search", {"query": "tea"}, "n1", provider_name="openai"),
            m.NativeToolReturnPart("web_search", {"status": "done"}, "n1", provider_name="openai"),
            *(m.ToolCallPart("look", args, f"c{number}") for number, args in enumerate(ARGUMENTS)),
            m.TextPart("Found", id="msg_1", provider_name="openai"),
            m.FilePart(m.BinaryImage(b"\xff\xfe", media_type="image/png"), id="img_1", provider_name="openai"),
            m.ToolCallPart("look", {}, "signed", provider_name="google", provider_details={"thought_signature": "s"}),
        ],
        usage=RequestUsage(input_tokens=9, cache_read_tokens=4, output_tokens=5, output_reasoning_tokens=3),
        model_name="gpt-5",
    ),
    m.ModelRequest([m.ToolReturnPart("look", result, f"c{number}") for number, result in enumerate(RESULTS)]),
    m.ModelResponse([]),
    m.ModelRequest([]),
    m.ModelRequest(
        [m.SystemPromptPart("New rules"), m.CompactionPart("So far"), m.ToolAvailabilityDeltaPart(tools_added=["a"])]
    ),
]


def turn(number):
    return [m.ModelRequest([m.UserPromptPart(f"Q{number}")]), m.ModelResponse([m.TextPart(f"A{number}")])]


def texts(conversation):
    return [part.content for message in conversation.messages for part in message.parts]


async def add_turn(store, conversation_id, number, **arguments):
    conversation = await store.load(conversation_id) or Conversation(conversation_id=conversation_id)
    conversation.messages += turn(number)
    return await store.save(conversation, **arguments)


@pytest.fixture
def on_threadkeep(options):
    async def start(scenario):
        async with AsyncClient("test", **options) as client:
            await scenario(ThreadkeepStore(client))

    return lambda scenario: asyncio.run(start(scenario))


@pytest.fixture(params=["in memory", "threadkeep"])
def run(request, on_threadkeep):
    if request.param == "threadkeep":
        return on_threadkeep
    return lambda scenario: asyncio.run(scenario(InMemoryConversationStore()))


def test_every_kind_of_part_comes_back_as_it_was(run):
    async def scenario(store):
        conversation = Conversation(conversation_id="c", messages=list(EVERY_KIND), usage=RunUsage(tool_calls=2))
        saved = await store.save(conversation)
        loaded = await store.load("c")
        assert loaded == conversation
        assert m.ModelMessagesTypeAdapter.dump_json(loaded.messages) == m.ModelMessagesTypeAdapter.dump_json(EVERY_KIND)
        assert await store.load_entries("c") == saved
        assert await store.load_entries("c", limit=2) == saved[-2:]
        assert await store.read_entry(saved[1].id) == saved[1]

    run(scenario)


def test_only_the_first_system_prompt_is_pinned_and_reasoning_tokens_count(on_threadkeep, other):
    on_threadkeep(lambda store: store.save(Conversation(conversation_id="c", messages=list(EVERY_KIND))))
    entries = window(other, "c")
    assert [entry["content"] for entry in entries if entry.get("pinned")] == ["Rules"]
    usage = next(entry["usage"] for entry in entries if "usage" in entry)
    counts = {"inputTokens": 5, "cacheReadTokens": 4, "outputTokens": 5, "reasoningTokens": 3}
    assert {name: usage[name] for name in counts} == counts


def test_a_stale_copy_cannot_be_saved(run):
    async def scenario(store):
        await add_turn(store, "c", 1)
        first, second = await store.load("c"), await store.load("c")
        first.messages += turn(2)
        second.messages += turn(3)
        outcomes = await asyncio.gather(store.save(first), store.save(second), return_exceptions=True)
        assert [type(outcome) for outcome in outcomes] == [list, ConversationConflict]
        with pytest.raises(ConversationConflict):
            await store.save(Conversation(conversation_id="c"))

        await store.delete("c")
        assert await store.load("c") is None
        await add_turn(store, "c", 4)
        with pytest.raises(ConversationConflict):
            await store.save(first)
        assert texts(await store.load("c")) == ["Q4", "A4"]

    run(scenario)


def test_a_branch_or_a_rewrite_keeps_what_it_leaves(run):
    async def scenario(store):
        await add_turn(store, "c", 1)
        left = await add_turn(store, "c", 2)
        branched = await store.branch("c", at=2, expected_revision=(await store.load("c")).revision)
        assert texts(branched) == ["Q1", "A1"]
        await add_turn(store, "c", 3)
        record = await store.read_record("c")
        assert record.branches == [left[-1].id]
        with pytest.raises(ConversationConflict):
            await store.branch("c", at=0, expected_revision=branched.revision)
        for wrong in {}, {"at": 9}, {"from_entry": "unknown"}, {"at": 1, "from_entry": left[0].id}:
            with pytest.raises(UserError):
                await store.branch("c", expected_revision=record.revision, **wrong)

        back = await store.branch("c", from_entry=left[-1].id, expected_revision=record.revision)
        assert texts(back) == ["Q1", "A1", "Q2", "A2"]
        await store.save(replace(back, messages=[*back.messages[:2], *turn(4)], new_message_index=None))
        assert texts(await store.load("c")) == ["Q1", "A1", "Q4", "A4"]

    run(scenario)


def test_forks_go_their_own_way(run):
    async def scenario(store):
        first = await add_turn(store, "c", 1, scope="ann")
        await add_turn(store, "c", 2)
        assert texts(await store.fork("c", at=0)) == []
        assert texts(await store.fork("c")) == ["Q1", "A1", "Q2", "A2"]
        await store.fork("c", at=2, new_conversation_id="f", scope="bob", source_scope="ann")
        await add_turn(store, "f", 3)
        record = await store.read_record("f")
        assert (record.forked_from, record.forked_at, record.scope) == ("c", first[-1].id, "bob")
        with pytest.raises(ConversationConflict):
            await store.fork("c", new_conversation_id="f")
        with pytest.raises(UserError):
            await store.fork("c", scope="bob")
        await store.delete("c")
        assert texts(await store.load("f")) == ["Q1", "A1", "Q3", "A3"]

    run(scenario)


def test_scopes_titles_and_metadata(run):
    async def scenario(store):
        await add_turn(store, "a", 1, scope="ann")
        await add_turn(store, "b", 1, scope="bob")
        assert [record.conversation_id for record in await store.list_conversations(scope="ann")] == ["a"]
        assert [len(await store.list_conversations(limit=limit)) for limit in (None, 1, 0)] == [2, 1, 0]
        assert await store.load("a", scope="bob") is None

        loaded = await store.load("a")
        await store.update("a", title="Tea", metadata={"pick": None}, expected_title=None)
        with pytest.raises(ConversationConflict):
            await store.update("a", title="Coffee", expected_title=None)
        loaded.messages += turn(2)
        await store.save(loaded)
        record = await store.read_record("a")
        assert (record.title, record.metadata, record.scope) == ("Tea", {"pick": None}, "ann")
        cleared = await store.update("a", title=None, metadata=None)
        assert (cleared.title, cleared.metadata) == (None, None)
        assert await store.read_record("a") == cleared

    run(scenario)
