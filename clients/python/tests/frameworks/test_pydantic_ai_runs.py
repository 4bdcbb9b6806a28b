"""Real agents with the real Anthropic client, against the mock model."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from anthropic import AsyncAnthropic
from messages_api import MODEL, text, thinking, tool_use
from pydantic_ai import (
    Agent,
    BinaryImage,
    CachePoint,
    CallDeferred,
    Conversation,
    DeferredToolRequests,
    ModelRetry,
    PartDeltaEvent,
    ToolDenied,
    UserError,
)
from pydantic_ai.conversation_store import ConversationConflict
from pydantic_ai.messages import repair_messages
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from sessions import CONFIG, FOREIGN_TURN, copies, kill, move, outline, said, window
from threadkeep import AsyncClient, Client, errors
from threadkeep.pydantic_ai import LiveSave, ThreadkeepStore

PHOTO = BinaryImage(b"\x89PNG\xff\xfe\xfb", media_type="image/png")
PROMPT = ["Look at this shelf", PHOTO, CachePoint()]
REPLIES = [
    [thinking("Stock first"), text("One moment"), tool_use("c1", "count", thing="teapots"), tool_use("c2", "photo")],
    [{"type": "redacted_thinking", "data": "aGlkZGVu"}, tool_use("c3", "count", thing="")],
    [tool_use("c4", "order", thing="kettles"), tool_use("c5", "ask_owner")],
    [text("All is ordered")],
    [text("Goodbye")],
]


@asynccontextmanager
async def clerk(api):
    async with AsyncAnthropic(base_url=api.url, api_key="dummy", max_retries=0) as anthropic:
        agent = Agent(
            AnthropicModel(MODEL, provider=AnthropicProvider(anthropic_client=anthropic)),
            system_prompt="You keep a shop",
            instructions="Be brief",
            output_type=[str, DeferredToolRequests],
        )

        @agent.tool_plain
        def count(thing: str) -> dict:
            if not thing:
                raise ModelRetry("Name a thing")
            return {"shelf": "topmost", "count": 7}

        @agent.tool_plain
        def photo() -> list:
            return ["A photograph", PHOTO]

        @agent.tool_plain(requires_approval=True)
        def order(thing: str) -> int:
            return 12

        @agent.tool_plain
        def ask_owner() -> str:
            raise CallDeferred(metadata={"desk": 3})

        yield agent


@pytest.fixture
def run(api, options):
    """Runs a scenario with an agent, a store and its client, on a new sidecar."""

    async def start(scenario, options):
        async with clerk(api) as agent, AsyncClient("test", **options) as client:
            return await scenario(agent, ThreadkeepStore(client), client)

    return lambda scenario, options=options: asyncio.run(start(scenario, options))


@pytest.fixture
def ask(run, api):
    """Runs one turn of a conversation, and returns what the model was sent."""

    def turn(prompt, reply, conversation_id="c"):
        async def scenario(agent, store, _):
            conversation = await store.load(conversation_id) or Conversation(conversation_id=conversation_id)
            await store.save(await agent.run(prompt, conversation=conversation))

        api.script([text(reply)])
        run(scenario)
        return api.requests[0]

    return turn


def answers(conversation):
    return conversation.deferred_tool_requests.build_results(approvals={"c4": True}, calls={"c5": "Go ahead"})


async def drain(_, events):
    async for _ in events:
        pass


@pytest.mark.parametrize("is_live", [False, True])
def test_after_a_kill_and_a_move_the_model_gets_what_it_would_without_threadkeep(is_live, run, api, options, elsewhere):
    async def control(agent, *_):
        streaming = {"event_stream_handler": drain} if is_live else {}
        paused = (await agent.run(PROMPT, **streaming)).conversation
        resumed = await agent.run(conversation=paused, deferred_tool_results=answers(paused), **streaming)
        await agent.run("Thanks", conversation=resumed.conversation, **streaming)

    async def turn(agent, store, conversation, **arguments):
        capabilities = [LiveSave(store, conversation, interval=0)] if is_live else []
        result = await agent.run(conversation=conversation, capabilities=capabilities, **arguments)
        await store.save(result)
        assert await store.load("c") == result.conversation
        return result.conversation

    async def pause(agent, store, client):
        await turn(agent, store, Conversation(conversation_id="c"), user_prompt=PROMPT)
        await kill(client)

    async def resume(agent, store, _):
        paused = await store.load("c")
        await turn(agent, store, paused, deferred_tool_results=answers(paused))
        await turn(agent, store, await store.load("c"), user_prompt="Thanks")

    api.script(*REPLIES)
    run(control)
    expected = api.requests
    api.script(*REPLIES)
    run(pause)
    move("c", options, elsewhere)
    with Client("reader", **elsewhere) as reader:
        [waiting] = reader.session_window(session_id="c")["pendingApprovals"]
        assert (waiting["callId"], waiting["name"], waiting["input"]) == ("c4", "order", {"thing": "kettles"})
        run(resume, elsewhere)
        assert api.requests == expected

        phrases = [
            "You keep a shop",
            "Look at",
            "Stock first",
            "One moment",
            "teapots",
            "topmost",
            "kettles",
            "Goodbye",
        ]
        assert copies(reader, "c", phrases) == dict.fromkeys(phrases, (1, 0))
        assert copies(reader, "c", ["Be brief"]) == {"Be brief": (1, 1)}
        assert outline(reader.session_entries(session_id="c")["entries"]) == [
            "event: pydantic-ai/instructions",
            "system: You keep a shop",
            "user: Look at this shelf image opaque",
            "assistant: Stock first One moment",
            *["toolCall: c1", "toolCall: c2", "toolResult: c1", "toolResult: c2"],
            *["assistant: ", "toolCall: c3", "toolResult: c3"],
            *["toolCall: c4", "toolCall: c5", "approval: c4", "event: pydantic-ai/external-call"],
            *["approval: c4 allow", "toolResult: c4", "toolResult: c5"],
            *["assistant: All is ordered", "user: Thanks", "assistant: Goodbye"],
        ]
        assert len(reader.session_branches(session_id="c")["branches"]) == 1
        usage = reader.session_get(session_id="c")["session"]["usage"]
        assert (usage["inputTokens"], usage["cacheReadTokens"], usage["outputTokens"]) == (50, 20, 35)


def test_a_reply_that_was_streaming_survives_a_kill(run, api, ask, other):
    class Crash(Exception):
        pass

    async def scenario(agent, store, client):
        conversation = Conversation(conversation_id="c")
        live = LiveSave(store, conversation, interval=0)
        async with agent.iter("Tell a story", conversation=conversation, capabilities=[live]) as agent_run:
            async for node in agent_run:
                if Agent.is_model_request_node(node):
                    async with node.stream(agent_run.ctx) as events:
                        async for event in events:
                            if isinstance(event, PartDeltaEvent) and event.delta.content_delta == " a":
                                await kill(client)
                                raise Crash

    api.script([text("Once upon a time")])
    with pytest.raises(Crash):
        run(scenario)
    assert [entry.get("partial") for entry in window(other, "c")] == [None, None, True]
    assert said(ask("Go on", "The end")) == ["Tell a story", "Once upon a", "Go on"]


def test_run_stream_is_saved_too_and_a_stale_conversation_never_reaches_the_model(run, api, other):
    async def scenario(agent, store, _):
        stale = Conversation(conversation_id="c")
        async with agent.run_stream("Hi", conversation=stale, capabilities=[LiveSave(store, stale, scope="ann")]) as s:
            await s.get_output()
        assert (await store.load("c", scope="ann")).messages == s.all_messages()
        with pytest.raises(ConversationConflict):
            await agent.run("Again", conversation=stale, capabilities=[LiveSave(store, stale)])

    api.script([text("Good day")])
    run(scenario)
    assert outline(window(other, "c")) == ["system: You keep a shop", "user: Hi", "assistant: Good day"]
    assert len(api.requests) == 1


def test_a_live_run_stops_when_another_frontend_writes(run, api, other):
    async def scenario(agent, store, _):
        @agent.tool_plain
        def wait() -> None:
            other.session_append(session_id="c", entries=FOREIGN_TURN[:1])

        conversation = Conversation(conversation_id="c")
        await agent.run("Wait", conversation=conversation, capabilities=[LiveSave(store, conversation)])

    api.script([tool_use("c1", "wait")], [text("Never saved")])
    with pytest.raises(ConversationConflict):
        run(scenario)
    assert outline(window(other, "c")) == [
        "system: You keep a shop",
        "user: Wait",
        "toolCall: c1",
        "user: Count the cups",
    ]


def test_a_denial_answers_the_approval(run, api, other):
    async def scenario(agent, store, _):
        await store.save(await agent.run("Order", conversation=Conversation(conversation_id="c")))
        paused = await store.load("c")
        denial = paused.deferred_tool_requests.build_results(approvals={"c1": ToolDenied("Too dear")})
        await store.save(await agent.run(conversation=paused, deferred_tool_results=denial))
        assert (await store.load("c")).deferred_tool_requests is None

    api.script([tool_use("c1", "order", thing="gold")], [text("Very well")])
    run(scenario)
    assert outline(other.session_entries(session_id="c")["entries"])[-4:] == [
        "approval: c1",
        "approval: c1 deny",
        "toolResult: c1",
        "assistant: Very well",
    ]


def test_a_rewind_an_exclusion_an_erasure_a_fork_and_a_handoff_reach_the_model(ask, other):
    for number in "123":
        ask(f"Q{number}", f"A{number}")
    _, q1, a1, q2, a2, *_ = (entry["id"] for entry in window(other, "c"))
    other.session_rewind(session_id="c", entry_id=a2)
    assert said(ask("Q4", "A4")) == ["Q1", "A1", "Q2", "A2", "Q4"]

    other.session_fork(session_id="c", new_session_id="fork", at_entry_id=a1)
    other.session_exclude(session_id="c", entry_ids=[q1, a1])
    other.session_erase(session_id="c", entry_id=q2)
    assert said(ask("Q5", "A5")) == ["[erased]", "A2", "Q4", "A4", "Q5"]
    assert said(ask("Q6", "A6", "fork")) == ["Q1", "A1", "Q6"]

    other.session_append(session_id="c", entries=[{"kind": "anchor", "anchorType": "handoff", "content": "So far"}])
    request = ask("Q7", "A7")
    assert said(request) == ["So far", "Q7"]
    assert [block["text"] for block in request["system"]] == ["You keep a shop", "Be brief"]


def test_it_continues_another_frontends_session_and_other_agents_can_take_over(ask, other, tmp_path):
    other.session_create(session_id="c", cwd=str(tmp_path))
    other.session_append(session_id="c", entries=FOREIGN_TURN)
    assert said(ask("And saucers?", "None left")) == [
        *["Count the cups", "Counting.", "tool_use f1", "tool_result f1", "Three."],
        "And saucers?",
    ]
    assert [hit["role"] for hit in other.session_search(query="saucers")["hits"]] == ["user"]
    for agent in "claude-code", "codex":
        export = other.session_export(session_id="c", format=agent, path=str(tmp_path / agent))
        exported = Path(export["files"][0]).read_text()
        assert ("And saucers?" in exported, "None left" in exported) == (True, True)


def test_it_runs_a_call_that_waits_in_another_frontends_session(run, api, other):
    async def scenario(agent, store, _):
        paused = await store.load("c")
        results = paused.deferred_tool_requests.build_results(approve_all=True)
        await store.save(await agent.run(conversation=paused, deferred_tool_results=results))

    call = {"kind": "toolCall", "callId": "f1", "name": "order", "input": {"thing": "cups"}}
    other.session_create(session_id="c")
    other.session_append(session_id="c", entries=[FOREIGN_TURN[0], call, {"kind": "approval", "callId": "f1"}])
    api.script([text("Ordered")])
    run(scenario)
    assert window(other, "c")[2]["content"] == [{"type": "json", "value": 12}]
    assert other.session_window(session_id="c")["pendingApprovals"] == []


@pytest.mark.parametrize("ending", [[], [{"kind": "approval", "callId": "f1"}]], ids=["killed", "waiting"])
@pytest.mark.parametrize("way", ["no prompt", "repair"])
def test_the_ways_on_from_a_call_without_a_result(way, ending, run, api, other):
    async def scenario(agent, store, _):
        chat = await store.load("c")
        with pytest.raises(UserError, match="unprocessed tool calls"):
            await agent.run("Well?", conversation=chat)
        if way == "repair":
            chat = replace(chat, messages=repair_messages(chat.messages), deferred_tool_requests=None)
        prompt = "Well?" if way == "repair" else None
        await agent.run(prompt, conversation=chat, capabilities=[LiveSave(store, chat)])

    other.session_create(session_id="c")
    other.session_append(session_id="c", entries=[*FOREIGN_TURN[:3], *ending])
    api.script([text("Done")])
    run(scenario)
    assert said(api.requests[-1])[:4] == ["Count the cups", "Counting.", "tool_use f1", "tool_result f1"]
    assert ("topmost" in str(api.requests[-1])) == (way == "no prompt")
    assert outline(window(other, "c"))[-1] == "assistant: Done"


def test_a_config_that_another_client_loosened_needs_consent(run, other):
    assert run(lambda _, store, __: store.open("c", CONFIG)) == CONFIG
    loosened = {**CONFIG, "approval": "yolo"}
    other.session_patch(session_id="c", config=loosened)
    with pytest.raises(errors.ConsentRequiredError) as refusal:
        run(lambda _, store, __: store.open("c", CONFIG))
    assert [problem["field"] for problem in refusal.value.problems] == ["approval"]
    assert run(lambda _, store, __: store.open("c", accept=["approval"])) == loosened
