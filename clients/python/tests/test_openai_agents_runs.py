"""The session under the real SDK and OpenAI's own client, against the mock model."""

import asyncio
import json
import os
import re
import signal
from pathlib import Path

import pytest
from agents import Agent, OpenAIResponsesModel, RunConfig, Runner, RunState, SQLiteSession, function_tool
from openai import AsyncOpenAI
from threadkeep import AsyncClient, Client, errors
from threadkeep.openai_agents import ThreadkeepSession

NO_TRACING = RunConfig(tracing_disabled=True)
ONE = ["ASK_one", "THK_one", "PRE_one", "OUT_one", "ANS_one"]
TWO = ["ASK_two", "ANS_two"]


def bash(command: str) -> str:
    """Stands in for a shell: the mock's commands end with their word."""
    return f"OUT_{command.split()[-1]}"


async def run_agent(config, session, prompt, needs_approval=False):
    """`prompt` may also be a run that was interrupted, as JSON. Its calls are then approved."""
    async with AsyncOpenAI(base_url=config["baseUrl"], api_key="dummy") as openai:
        model = OpenAIResponsesModel(config["model"], openai)
        agent = Agent(name="Clerk", model=model, tools=[function_tool(bash, needs_approval=needs_approval)])
        if isinstance(prompt, dict):
            prompt = await RunState.from_json(agent, prompt)
            for call in prompt.get_interruptions():
                prompt.approve(call)
        return await Runner.run(agent, prompt, session=session, run_config=NO_TRACING)


def said(request):
    """The words of the mock's script that the model was sent."""
    return re.findall(r"\b(?:ASK|THK|PRE|OUT|ANS|SUM)_[a-z0-9]+", json.dumps(request["input"]))


@pytest.fixture
def config(responses_api):
    return {"provider": "openai", "model": "gpt-5", "approval": "interactive", "baseUrl": responses_api.url}


@pytest.fixture
def turn(options, config):
    """One run in an app that has just started."""

    async def in_new_app(prompt, session_id="s", cwd="/work/shop", db=options["db"], accept=None, kill=False, **more):
        async with AsyncClient("test", **{**options, "db": db}) as client:
            session = ThreadkeepSession(session_id, client, cwd=cwd)
            checked = await session.open(config, accept=accept)
            if kill:
                os.kill(client.pid, signal.SIGKILL)
            result = await run_agent(checked, session, prompt, **more)
            if kill:
                os.kill(client.pid, signal.SIGKILL)
            return result

    return lambda prompt, **more: asyncio.run(in_new_app(prompt, **more))


@pytest.fixture
def ask(turn, responses_api):
    """Goes on after two turns, and returns what the model is sent."""
    turn("ASK_one #think #tool")
    turn("ASK_two")

    def next_request(prompt, **more):
        turn(prompt, **more)
        return said(responses_api.requests()[-1])

    return next_request


@pytest.fixture
def entry_ids(ask, other):
    """By the word that each entry says. The call says none."""
    entries = other.session_entries(session_id="s")["entries"]
    return dict(zip([*ONE[:3], "call", *ONE[3:], *TWO], [entry["id"] for entry in entries], strict=True))


@pytest.mark.parametrize("needs_approval", [False, True], ids=["finished", "waiting for approval"])
def test_after_a_kill_an_export_and_an_import_the_requests_are_the_controls(
    turn, config, responses_api, options, other, tmp_path, needs_approval
):
    def converse(first, later):
        responses_api.start_over()
        result = first("ASK_one #think #tool", needs_approval=needs_approval)
        assert len(result.interruptions) == needs_approval
        if needs_approval:
            later(result.to_state().to_json(), needs_approval=True)
        later("ASK_two")
        return responses_api.requests()

    def in_control(prompt, **more):
        return asyncio.run(run_agent(config, control_session, prompt, **more))

    def killed_and_moved(prompt, **more):
        result = turn(prompt, db=tmp_path / "first.db", kill=True, **more)
        with Client("test", **{**options, "db": tmp_path / "first.db"}) as first:
            other.session_import(content=first.session_export(session_id="s", inline=True)["content"])
        return result

    control_session = SQLiteSession("s", tmp_path / "control.db")
    control = converse(in_control, in_control)
    control_session.close()

    assert said(control[-1]) == [*ONE, "ASK_two"]
    assert converse(killed_and_moved, lambda prompt, **more: turn(prompt, accept=["baseUrl"], **more)) == control
    assert [entry for entry in other.session_entries(session_id="s")["entries"] if "meta" in entry] == []
    stored = json.dumps(other.session_entries(session_id="s"))
    assert [stored.count(word) for word in ONE] == [1] * len(ONE)


def test_a_rewind_drops_the_later_turns(ask, other, entry_ids):
    other.session_rewind(session_id="s", entry_id=entry_ids["ANS_one"])
    assert ask("ASK_three") == [*ONE, "ASK_three"]


@pytest.mark.parametrize(
    ("excluded", "left"),
    [
        (TWO, ONE),
        (["call"], ["ASK_one", "THK_one", "PRE_one", "ANS_one", *TWO]),
        (["PRE_one", "call", "ANS_one"], ["ASK_one", *TWO]),
    ],
    ids=["a turn", "a call takes its output along", "a reply takes its reasoning along"],
)
def test_excluded_entries_are_not_sent(ask, other, entry_ids, excluded, left):
    other.session_exclude(session_id="s", entry_ids=[entry_ids[word] for word in excluded])
    assert ask("ASK_three") == [*left, "ASK_three"]


def test_a_handoff_replaces_the_turns_before_it(ask, other, entry_ids):
    handoff = {"kind": "anchor", "anchorType": "handoff", "content": "SUM_01", "keepFrom": entry_ids["ASK_two"]}
    other.session_append(session_id="s", entries=[handoff])
    assert ask("ASK_three") == ["SUM_01", *TWO, "ASK_three"]


def test_a_fork_goes_on_by_itself(ask, other, entry_ids):
    other.session_fork(session_id="s", at_entry_id=entry_ids["ANS_one"], new_session_id="fork")
    assert ask("ASK_three", session_id="fork") == [*ONE, "ASK_three"]
    assert ask("ASK_four") == [*ONE, *TWO, "ASK_four"]


def test_a_moved_project_keeps_its_session(ask, other):
    other.project_relocate(from_="/work/shop", to="/work/store")
    assert ask("ASK_three", cwd="/work/store") == [*ONE, *TWO, "ASK_three"]
    assert [(each["sessionId"], each["cwd"]) for each in other.session_list()["sessions"]] == [("s", "/work/store")]


def test_a_config_that_another_client_changed_reaches_the_model_only_with_consent(ask, other, responses_api):
    other.session_patch(session_id="s", config={"model": "gpt-5-mini", "approval": "yolo"}, merge=True)
    responses_api.start_over()
    with pytest.raises(errors.ConsentRequiredError) as refusal:
        ask("ASK_three")
    assert [(problem["field"], problem["value"]) for problem in refusal.value.problems] == [("approval", "yolo")]
    ask("ASK_three", accept=["approval"])
    assert [request["model"] for request in responses_api.requests()] == ["gpt-5-mini"]


def test_it_is_an_ordinary_session_that_other_agents_can_take_over(ask, other, tmp_path):
    [listed] = other.session_list(cwd="/work/shop")["sessions"]
    assert (listed["displayTitle"], listed["promptCount"], listed["entryCount"]) == ("ASK_one #think #tool", 2, 8)
    assert [hit["sessionId"] for hit in other.session_search(query="OUT_one")["hits"]] == ["s"]
    for agent in "claude-code", "codex", "gemini-cli", "pi", "opencode":
        export = other.session_export(session_id="s", format=agent, path=str(tmp_path / agent))
        text = Path(export["files"][0]).read_text()
        assert [word for word in ("ASK_one", "OUT_one", "ANS_two") if word not in text] == []
