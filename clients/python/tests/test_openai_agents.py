import asyncio
from pathlib import Path

import pytest
from agents import Agent, RunConfig, Runner, SessionSettings, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call
from threadkeep import AsyncClient, errors
from threadkeep.openai_agents import ThreadkeepSession

ITEMS = [
    {"role": "user", "content": [{"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "low"}]},
    {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm"}], "encrypted_content": "e"},
    {"type": "function_call", "call_id": "c1", "name": "count", "arguments": '{"n":  NaN}'},
    {"type": "function_call_output", "call_id": "c1", "output": [{"type": "input_text", "text": "7"}]},
    {"type": "not_invented_yet", "big": 10**30, "nothing": None},
]


@function_tool
def count(thing: str) -> str:
    """Counts things."""
    return f"seven {thing}"


@pytest.fixture
def run(options):
    """Runs a scenario on a new sidecar, and always on the same database."""

    async def with_session(scenario):
        async with AsyncClient("test", **options) as client:
            return await scenario(ThreadkeepSession("s", client, cwd="/work/shop"), client)

    return lambda scenario: asyncio.run(with_session(scenario))


def test_the_runner_resumes_after_a_restart_and_other_agents_can_take_over(run, tmp_path):
    def ask(prompt, model):
        agent, config = Agent(name="Clerk", model=model, tools=[count]), RunConfig(tracing_disabled=True)
        return run(lambda session, _: Runner.run(agent, prompt, session=session, run_config=config))

    steps = [[function_call("count", '{"thing": "teapots"}', call_id="c1")], [assistant_message("Seven.")]]
    history = ask("How many?", ScriptedModel(steps)).to_input_list()
    assert run(lambda session, _: session.get_items()) == history
    model = ScriptedModel([[assistant_message("Yes.", item_id="m2")]])
    ask("Sure?", model)
    assert model.calls[0].input == [*history, {"role": "user", "content": "Sure?"}]

    async def inspect(_, client):
        [listed] = (await client.session_list(cwd="/work/shop"))["sessions"]
        assert (listed["displayTitle"], listed["promptCount"], listed["entryCount"]) == ("How many?", 2, 6)
        assert {hit["sessionId"] for hit in (await client.session_search(query="teapots"))["hits"]} == {"s"}
        for agent in "claude-code", "codex", "gemini-cli", "pi", "opencode":
            export = await client.session_export(session_id="s", format=agent, path=str(tmp_path / agent))
            text = Path(export["files"][0]).read_text()
            assert all(said in text for said in ("How many?", "seven teapots", "Yes."))

    run(inspect)


def test_items_come_back_exactly_and_a_limit_gives_the_latest(run):
    async def scenario(session, client):
        assert [await session.get_items(limit) for limit in (None, 9, 2, 0)] == [ITEMS, ITEMS, ITEMS[-2:], []]
        limited = ThreadkeepSession("s", client, session_settings=SessionSettings(limit=1))
        assert await limited.get_items() == ITEMS[-1:]

    run(lambda session, _: session.add_items(ITEMS))
    run(scenario)


def test_each_item_is_popped_once_and_clearing_lasts(run):
    async def scenario(session, _):
        await session.clear_session()
        assert (await session.pop_item(), await session.get_items()) == (None, [])
        await session.add_items(ITEMS)
        assert await session.pop_item() == ITEMS[-1]
        popped = await asyncio.gather(*(session.pop_item() for _ in ITEMS))
        assert sorted(popped, key=str) == sorted([*ITEMS[:-1], None], key=str)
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
