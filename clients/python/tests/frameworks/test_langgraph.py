"""Real graphs. Most scenarios also run on LangGraph's own in-memory checkpointer, which is the control."""

import asyncio
import operator
import threading
from datetime import date
from typing import Annotated, TypedDict

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, Send, interrupt
from messages_api import MODEL, text, thinking, tool_use
from sessions import CONFIG, FOREIGN_TURN, copies, kill, move, outline, said, window
from threadkeep import Client, errors
from threadkeep.langgraph import ThreadkeepSaver

THREAD = {"configurable": {"thread_id": "t"}}


@pytest.fixture
def saver(keep):
    return ThreadkeepSaver(keep)


def graph_of(node, saver=None, state=MessagesState):
    return StateGraph(state).add_node("node", node).add_edge(START, "node").compile(saver)


def echo(state):
    return {"messages": [AIMessage(f"Re: {state['messages'][-1].content}")]}


def say(graph, words, config=THREAD):
    """Runs one turn, and returns the texts of the messages after it."""
    # Otherwise a node that takes no time may be saved before its input, and the entries' order would vary.
    result = graph.invoke({"messages": [("user", words)]}, config, durability="sync")
    return [message.content for message in result["messages"]]


def history(graph):
    states = graph.get_state_history(THREAD)
    return [
        ([each.content for each in state.values["messages"]], state.next, state.metadata["step"]) for state in states
    ]


def test_the_conformance_suite_passes_with_every_optional_capability(saver):
    @checkpointer_test(name="ThreadkeepSaver")
    async def factory():
        yield saver

    results = asyncio.run(validate(factory)).results
    capabilities = "put put_writes get_tuple list delete_thread delete_for_runs copy_thread prune".split()
    outcomes = {name: (result.passed, result.failures) for name, result in results.items()}
    assert outcomes == dict.fromkeys(capabilities, (True, []))


@tool(response_format="content_and_artifact")
def count(thing: str):
    """Counts things."""
    return "seven in stock", {"counted": date(2020, 1, 2)}


@tool
def order(thing: str):
    """Orders things, if the owner agrees."""
    return f"The owner said {interrupt('Order them?')}"


def clerk(api, saver, streaming=False):
    model = ChatAnthropic(model=MODEL, base_url=api.url, api_key="dummy", max_retries=0, streaming=streaming)
    builder = StateGraph(MessagesState)
    builder.add_node("model", lambda state: {"messages": [model.bind_tools([count, order]).invoke(state["messages"])]})
    builder.add_node("tools", ToolNode([count, order]))
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return builder.compile(saver)


@pytest.mark.parametrize("streaming", [False, True])
def test_after_a_kill_and_a_move_the_model_gets_what_it_would_without_threadkeep(streaming, api, options, elsewhere):
    photo = {"type": "image", "base64": "iVBORw==", "mime_type": "image/png"}
    prompt = {"role": "user", "content": [text("Look at this shelf", cache_control={"type": "ephemeral"}), photo]}
    replies = [
        [thinking("Stock first"), text("One moment"), tool_use("c1", "count", thing="teapots")],
        [{"type": "redacted_thinking", "data": "aGlkZGVu"}, tool_use("c2", "order", thing="kettles")],
        [text("All is ordered")],
        [text("Goodbye")],
    ]

    def pause(saver):
        api.script(*replies)
        clerk(api, saver, streaming).invoke({"messages": [("system", "You keep a shop"), prompt]}, THREAD)

    def resume(saver):
        graph = clerk(api, saver, streaming)
        assert [each.value for each in graph.get_state(THREAD).interrupts] == ["Order them?"]
        graph.invoke(Command(resume="yes"), THREAD)
        say(graph, "Thanks")
        return api.requests

    control = InMemorySaver()
    pause(control)
    expected = resume(control)
    with Client("test", **options) as client:
        pause(ThreadkeepSaver(client))
        kill(client)
    move("t", options, elsewhere)
    with Client("test", **elsewhere) as client:
        assert resume(ThreadkeepSaver(client)) == expected

        phrases = [
            "You keep a shop",
            "Look at",
            "Stock first",
            "One moment",
            "teapots",
            "in stock",
            "Thanks",
            "Goodbye",
        ]
        assert copies(client, "t", phrases) == dict.fromkeys(phrases, (1, 0))
        assert outline(entry for entry in window(client, "t") if entry["kind"] != "anchor") == [
            *["system: You keep a shop", "user: Look at this shelf image"],
            *["assistant: Stock first One moment", "toolCall: c1", "toolResult: c1"],
            *["assistant: opaque", "toolCall: c2", "toolResult: c2"],
            *["assistant: All is ordered", "user: Thanks", "assistant: Goodbye"],
        ]
        assert [hit["role"] for hit in client.session_search(query="seven")["hits"]] == ["tool"]
        [session] = client.session_list()["sessions"]
        assert (session["displayTitle"], session["usage"]["outputTokens"]) == ("Look at this shelf", 28)


class LateWithResults(ThreadkeepSaver):
    """Saves a tool's result only after the next reply, as LangGraph's background saving may."""

    def __init__(self, client):
        super().__init__(client)
        self.has_next_reply = threading.Event()

    def put(self, config, checkpoint, metadata, new_versions):
        self.hold_back(checkpoint["channel_values"].get("messages", []))
        return super().put(config, checkpoint, metadata, new_versions)

    def put_writes(self, config, writes, task_id, task_path=""):
        messages = [message for channel, value in writes if channel == "messages" for message in value]
        self.hold_back(messages)
        super().put_writes(config, writes, task_id, task_path)
        if any(isinstance(message, AIMessage) and not message.tool_calls for message in messages):
            self.has_next_reply.set()

    def hold_back(self, messages):
        if any(isinstance(message, ToolMessage) for message in messages):
            assert self.has_next_reply.wait(60)


def test_a_result_that_is_saved_late_still_follows_its_call_in_the_window(api, keep):
    api.script([tool_use("c1", "count", thing="teapots")], [text("Seven")])
    clerk(api, LateWithResults(keep)).invoke({"messages": [("user", "Count")]}, {**THREAD, "max_concurrency": 16})
    in_window = outline(entry for entry in window(keep, "t") if entry["kind"] != "anchor")
    assert in_window == ["user: Count", "toolCall: c1", "toolResult: c1", "assistant: Seven"]


def test_a_summary_outlasts_a_new_order_of_the_messages_until_it_is_removed(saver, other):
    graph = graph_of(echo, saver)
    say(graph, "one")
    other.session_append(session_id="t", entries=[{"kind": "anchor", "anchorType": "handoff", "content": "So far"}])
    say(graph, "two")
    summary, two, reply = graph.get_state(THREAD).values["messages"]
    graph.update_state(THREAD, {"messages": [RemoveMessage(id=REMOVE_ALL_MESSAGES), summary, reply, two]})
    assert say(graph, "three") == ["So far", "Re: two", "two", "three", "Re: three"]
    assert outline(window(other, "t"))[:3] == ["anchor: So far", "assistant: Re: two", "user: two"]

    graph.update_state(THREAD, {"messages": [RemoveMessage(id=summary.id)]})
    assert shown(other) == ["Re: two", "two", "three", "Re: three"]


def test_every_kind_of_message_comes_back_as_it_was(saver):
    call = {"id": "c1", "name": "look", "args": {"z": 1.5, "a": None}}
    messages = [
        SystemMessage([text("Rules")], name="owner"),
        HumanMessage(
            ["bare", {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA==", "detail": "low"}}]
        ),
        HumanMessage([{"type": "file", "url": "https://shop.test/a.pdf", "mime_type": "application/pdf"}], mood="calm"),
        AIMessage([], tool_calls=[call]),
        AIMessage("", tool_calls=[call], additional_kwargs={"day": date(2020, 1, 2)}),
        AIMessage([{"type": "tool_call", **call}, {"type": "reasoning", "reasoning": "Hm"}], tool_calls=[call]),
        AIMessage("", invalid_tool_calls=[{"id": "c2", "name": "look", "args": "{", "error": None}]),
        ToolMessage("", tool_call_id="c1", status="error", artifact=b"\x00"),
    ]
    graph = graph_of(lambda _: {}, saver)
    for more in messages, [ChatMessage("Aside", role="narrator")]:
        result = graph.invoke({"messages": more}, THREAD)
        assert graph.get_state(THREAD).values == result


def test_time_travel_moves_the_window_and_keeps_both_pasts(saver, keep):
    def travel(graph):
        say(graph, "one")
        after_one = graph.get_state(THREAD).config
        say(graph, "two")
        after_two = graph.get_state(THREAD).config
        return say(graph, "three", after_one), say(graph, "four", after_two), history(graph)

    assert travel(graph_of(echo, saver)) == travel(graph_of(echo, InMemorySaver()))
    assert shown(keep) == ["one", "Re: one", "two", "Re: two", "four", "Re: four"]


def shown(client):
    """What another agent would be given of the thread."""
    messages = client.session_window(session_id="t", format="openai-chat")["messages"]
    return [each["content"] if isinstance(each["content"], str) else each["content"][0]["text"] for each in messages]


def test_removals_and_edits_reach_the_window(saver, keep):
    graph = graph_of(echo, saver)

    def update(*messages):
        graph.update_state(THREAD, {"messages": list(messages)})
        state = graph.get_state(THREAD).values["messages"]
        assert shown(keep) == [message.content for message in state]
        return shown(keep)

    say(graph, "one")
    say(graph, "two")
    one, re_one, two, re_two = graph.get_state(THREAD).values["messages"]
    assert update(RemoveMessage(id=one.id), RemoveMessage(id=re_one.id)) == ["two", "Re: two"]
    assert update(HumanMessage("edited", id=two.id)) == ["edited", "Re: two"]
    assert update(RemoveMessage(id=REMOVE_ALL_MESSAGES), HumanMessage("summary"), re_two) == ["summary", "Re: two"]
    assert update(RemoveMessage(id=REMOVE_ALL_MESSAGES)) == []
    assert say(graph, "three") == shown(keep) == ["three", "Re: three"]


def test_an_interrupt_in_a_subgraph_is_resumed_by_the_async_api(keep):
    def confirm(state):
        return {"messages": [AIMessage(f"You said {interrupt('Sure?')}")]}

    async def scenario(new_saver):
        inner = StateGraph(MessagesState).add_sequence([echo, confirm]).add_edge(START, "echo").compile()
        await graph_of(inner, new_saver()).ainvoke({"messages": [("user", "one")]}, THREAD, durability="sync")
        graph = graph_of(inner, new_saver())
        [task] = (await graph.aget_state(THREAD, subgraphs=True)).tasks
        result = await graph.ainvoke(Command(resume="yes"), THREAD)
        steps = [state.metadata["step"] async for state in graph.aget_state_history(THREAD)]
        return [[each.content for each in state["messages"]] for state in (task.state.values, result)], steps

    control = InMemorySaver()
    assert asyncio.run(scenario(lambda: ThreadkeepSaver(keep))) == asyncio.run(scenario(lambda: control))
    assert outline(window(keep, "t")) == ["user: one", "assistant: Re: one", "assistant: You said yes"]


def test_a_late_turn_takes_no_more_space_than_an_early_one(saver, keep):
    # A `Send` and a subgraph each pass the whole history on.
    builder = StateGraph(MessagesState).add_node("inner", graph_of(echo))
    graph = builder.add_conditional_edges(START, lambda state: [Send("inner", state)]).compile(saver)

    def cost_of_a_turn():
        before = len(keep.session_export(session_id="t", inline=True)["content"])
        graph.invoke({"messages": [("user", "more")]}, THREAD, durability="sync")
        return len(keep.session_export(session_id="t", inline=True)["content"]) - before

    say(graph, "first")
    early = cost_of_a_turn()
    graph.invoke({"messages": [("user", f"filler {number}") for number in range(200)]}, THREAD)
    assert cost_of_a_turn() < early * 1.05


def test_pruning_keeps_what_a_delta_channel_is_rebuilt_from(saver):
    class State(TypedDict):
        messages: Annotated[list, DeltaChannel(lambda old, writes: sum(writes, old))]
        turns: Annotated[int, operator.add]

    graph = graph_of(lambda state: {**echo(state), "turns": 1}, saver, State)
    for words in "one", "two":
        result = graph.invoke({"messages": [HumanMessage(words)]}, THREAD)
    saver.prune(["t"])
    assert graph.get_state(THREAD).values == result


def test_a_rewind_an_exclusion_an_erasure_a_fork_and_a_handoff_reach_the_graph(saver, other):
    graph = graph_of(echo, saver)
    for words in "123":
        say(graph, words)
    q1, a1, q2, a2, *_ = (entry["id"] for entry in window(other, "t"))
    other.session_rewind(session_id="t", entry_id=a2)
    assert say(graph, "4") == ["1", "Re: 1", "2", "Re: 2", "4", "Re: 4"]

    other.session_fork(session_id="t", new_session_id="fork", at_entry_id=a1)
    other.session_exclude(session_id="t", entry_ids=[q1, a1])
    assert say(graph, "5") == ["2", "Re: 2", "4", "Re: 4", "5", "Re: 5"]
    other.session_erase(session_id="t", entry_id=q2)
    assert say(graph, "6")[:2] == ["[erased]", "Re: 2"]
    assert say(graph, "7", {"configurable": {"thread_id": "fork"}}) == ["1", "Re: 1", "7", "Re: 7"]

    other.session_append(session_id="t", entries=[{"kind": "anchor", "anchorType": "handoff", "content": "So far"}])
    assert say(graph, "8") == ["So far", "8", "Re: 8"]
    assert outline(window(other, "t")) == ["anchor: So far", "user: 8", "assistant: Re: 8"]


def test_a_fork_in_the_middle_of_a_step_keeps_what_was_said_before(saver, other):
    inner = StateGraph(MessagesState).add_sequence([("a", echo), ("b", echo), ("c", echo)]).add_edge(START, "a")
    say(graph_of(inner.compile(), saver), "1")
    other.session_fork(session_id="t", new_session_id="fork", at_entry_id=window(other, "t")[2]["id"])
    forked = say(graph_of(echo, saver), "2", {"configurable": {"thread_id": "fork"}})
    assert forked == ["1", "Re: 1", "Re: Re: 1", "2", "Re: 2"]


def test_it_continues_another_frontends_session(saver, other, api):
    other.session_create(session_id="t")
    other.session_append(session_id="t", entries=FOREIGN_TURN)
    api.script([text("None left")], [text("Goodbye")])
    say(clerk(api, saver), "And saucers?")
    other.session_append(session_id="t", entries=[{"kind": "message", "role": "user", "content": "From elsewhere"}])
    say(clerk(api, saver), "Thanks")
    assert said(api.requests[-1]) == [
        *["Count the cups", "Counting.", "tool_use f1", "tool_result f1", "Three."],
        *["And saucers?", "None left", "From elsewhere", "Thanks"],
    ]
    assert copies(other, "t", ["Count the cups"]) == {"Count the cups": (1, 0)}


@pytest.mark.parametrize(
    ("kind", "left"), [("toolCall", []), ("toolResult", ["tool_use c1", "tool_result c1"])], ids=["call", "result"]
)
def test_an_exclusion_leaves_no_call_or_result_alone(kind, left, saver, other, api):
    api.script([tool_use("c1", "count", thing="cups")], [text("Seven")], [text("Welcome")], [text("Goodbye")])
    graph = clerk(api, saver)
    say(graph, "Count")
    other.session_exclude(session_id="t", entry_ids=[each["id"] for each in window(other, "t") if each["kind"] == kind])
    say(graph, "Thanks")
    assert said(api.requests[-1]) == ["Count", *left, "Seven", "Thanks"]
    say(graph, "Bye")
    assert said(api.requests[-1]) == ["Count", *left, "Seven", "Thanks", "Welcome", "Bye"]
    assert "in stock" not in str(api.requests[-1])


@pytest.mark.parametrize("ending", [[], [{"kind": "approval", "callId": "f1"}]], ids=["killed", "waiting"])
def test_another_frontends_open_call_gets_an_error_result(ending, saver, other, api):
    other.session_create(session_id="t")
    other.session_append(session_id="t", entries=[*FOREIGN_TURN[:3], *ending])
    api.script([text("Sorry")], [text("Goodbye")])
    say(clerk(api, saver), "Well?")
    say(clerk(api, saver), "Bye")
    expected = ["Count the cups", "Counting.", "tool_use f1", "tool_result f1", "Well?", "Sorry", "Bye"]
    assert said(api.requests[-1]) == expected
    result = api.requests[-1]["messages"][2]["content"][0]
    assert result["is_error"] and "interrupted" in result["content"]


def test_the_graphs_own_open_call_stays_open_when_the_window_changes(saver, other, api):
    api.script([text("Hello")], [tool_use("c1", "order", thing="cups")], [text("Ordered")])
    graph = clerk(api, saver)
    say(graph, "Hi")
    say(graph, "Order")
    other.session_exclude(session_id="t", entry_ids=[each["id"] for each in window(other, "t")[:2]])
    graph.invoke(Command(resume="yes"), THREAD)
    assert said(api.requests[-1]) == ["Order", "tool_use c1", "tool_result c1"]
    assert "The owner said yes" in str(api.requests[-1])


@pytest.mark.parametrize(
    "start",
    [
        [("system", "Rules"), ("user", "one")],
        [("system", "Rules"), {"role": "user", "content": "one"}],
        [{"role": "developer", "content": "Rules"}, {"role": "user", "content": "one"}],
        [SystemMessage("Rules"), HumanMessage("one")],
    ],
    ids=["tuples", "mixed", "dicts", "objects"],
)
def test_only_a_leading_system_message_outlasts_a_handoff(start, saver, other):
    graph = graph_of(echo, saver)
    graph.invoke({"messages": start}, THREAD, durability="sync")
    graph.invoke({"messages": [SystemMessage("Late")]}, THREAD, durability="sync")
    assert shown(other) == ["Rules", "one", "Re: one", "Late", "Re: Late"]
    other.session_append(session_id="t", entries=[{"kind": "anchor", "anchorType": "handoff", "content": "So far"}])
    assert say(graph, "two") == ["Rules", "So far", "two", "Re: two"]
    assert say(graph, "three") == ["Rules", "So far", "two", "Re: two", "three", "Re: three"]


def test_a_pinned_message_leaves_the_window_when_the_graph_replaces_it(saver, keep):
    graph = graph_of(echo, saver)
    graph.invoke({"messages": [SystemMessage("Rules"), HumanMessage("one")]}, THREAD, durability="sync")
    _, one, reply = graph.get_state(THREAD).values["messages"]
    graph.update_state(THREAD, {"messages": [RemoveMessage(id=REMOVE_ALL_MESSAGES), reply, one]})
    assert shown(keep) == ["Re: one", "one"]


def test_a_deleted_thread_starts_anew(saver):
    graph = graph_of(echo, saver)
    say(graph, "one")
    saver.delete_thread("t")
    assert say(graph, "two") == ["two", "Re: two"]


def test_a_config_that_another_client_loosened_needs_consent(saver, other):
    assert saver.open("t", CONFIG) == CONFIG
    loosened = {**CONFIG, "approval": "yolo"}
    other.session_patch(session_id="t", config=loosened)
    with pytest.raises(errors.ConsentRequiredError) as refusal:
        saver.open("t", CONFIG)
    assert [problem["field"] for problem in refusal.value.problems] == ["approval"]
    assert asyncio.run(saver.aopen("t", accept=["approval"])) == loosened
