"""The store under the real SDK and the CLI that it bundles, against the mock model."""

import json
import re
from pathlib import Path

import pytest
from sandbox import SHOP, run_python
from threadkeep import Client, find_binary

TURN = Path(__file__).with_name("claude_turn.py")


def turn(home, prompt, project=SHOP, **flags):
    """Returns the SDK's id for the session, and the turn's first request."""
    args = [f"--{name}" if value is True else f"--{name}={value}" for name, value in flags.items()]
    native_id, requests = run_python(home, TURN, prompt, *args, project=project)
    return native_id, requests[0]


def comparable(request):
    """Without what differs between any two runs: the ids of the device, the session and the calls, and the day."""
    text = json.dumps({key: value for key, value in request.items() if key != "metadata"})
    return json.loads(re.sub(r"toolu_\w+|\d{4}-\d\d-\d\d", "", text))


def words(value):
    """The words of the mock's script in it."""
    return re.findall(r"\b(?:ASK|THK|PRE|OUT|ANS|SUM)_[a-z0-9]+", json.dumps(value))


def said(request):
    return words(request["messages"])


def entry_that_says(keep, session_id, word):
    [entry] = [each for each in keep.session_entries(session_id=session_id)["entries"] if word in json.dumps(each)]
    return entry["id"]


@pytest.fixture(scope="module")
def two_turns(tmp_path_factory):
    """The SDK's id and the bundle of a session whose sidecar was killed in its first turn."""
    folder = tmp_path_factory.mktemp("first")
    db = folder / "sessions.db"
    native_id, _ = turn(folder / "home", "ASK_one #think #tool", db=db, kill=True)
    turn(folder / "home", "ASK_two", db=db, resume=native_id)
    with Client("test", binary=find_binary(), db=db, env={"HOME": str(folder)}) as keep:
        [session] = keep.session_list()["sessions"]
        return native_id, keep.session_export(session_id=session["sessionId"], inline=True)["content"]


@pytest.fixture
def session_id(other, two_turns):
    """That session, imported into this test's database."""
    [imported] = other.session_import(content=two_turns[1])["sessions"]
    return imported["sessionId"]


@pytest.fixture
def ask(options, tmp_path, two_turns, session_id):
    """Goes on with that session in a new process, in a home that has never seen it. Returns the request."""

    def resume(prompt, resume=two_turns[0], **flags):
        return turn(tmp_path / "home", prompt, db=options["db"], resume=resume, **flags)[1]

    return resume


ONE = ["ASK_one", "THK_one", "PRE_one", "OUT_one", "ANS_one"]
TWO = ["ASK_two", "ANS_two"]


def test_after_a_kill_an_export_and_an_import_the_request_is_the_controls(ask, other, session_id, tmp_path):
    control_id, _ = turn(tmp_path / "control", "ASK_one #think #tool")
    turn(tmp_path / "control", "ASK_two", resume=control_id)
    _, control = turn(tmp_path / "control", "ASK_three", resume=control_id)

    assert said(control) == [*ONE, *TWO, "ASK_three"]
    assert comparable(ask("ASK_three")) == comparable(control)
    assert [entry for entry in other.session_entries(session_id=session_id)["entries"] if "meta" in entry] == []


def test_after_a_rewind_the_agent_goes_on_in_the_same_session(ask, other, session_id):
    other.session_rewind(session_id=session_id, entry_id=entry_that_says(other, session_id, "ANS_one"))
    assert said(ask("ASK_three", unchecked=True)) == [*ONE, "ASK_three"]
    assert said(ask("ASK_four")) == [*ONE, "ASK_three", "ANS_three", "ASK_four"]
    assert [each["sessionId"] for each in other.session_list()["sessions"]] == [session_id]
    assert words(other.session_window(session_id=session_id)) == [
        *ONE,
        "ASK_three",
        "ANS_three",
        "ASK_four",
        "ANS_four",
    ]


def test_after_a_rewind_to_the_start_the_agents_local_file_is_not_resumed(other, options, tmp_path):
    native_id, _ = turn(tmp_path / "home", "ASK_one", db=options["db"])
    [session] = other.session_list()["sessions"]
    other.session_rewind(session_id=session["sessionId"], entry_id=None, keep_config=True)
    for prompt, history in ("ASK_two", []), ("ASK_three", TWO):
        assert said(turn(tmp_path / "home", prompt, db=options["db"], resume=native_id)[1]) == [*history, prompt]


def test_excluded_entries_are_not_sent(ask, other, session_id):
    other.session_exclude(session_id=session_id, entry_ids=[entry_that_says(other, session_id, word) for word in TWO])
    assert said(ask("ASK_three")) == [*ONE, "ASK_three"]


@pytest.mark.parametrize("erases_entry", [False, True])
def test_after_an_erasure_the_agent_goes_on_without_the_text(ask, other, session_id, erases_entry):
    ask("ASK_secret")
    if erases_entry:
        other.session_erase(session_id=session_id, entry_id=entry_that_says(other, session_id, "ASK_secret"))
    else:
        other.store_erase(secret="ASK_secret")
    history = [*ONE, *TWO, "ANS_secret", "ASK_four"]
    assert said(ask("ASK_four")) == history
    assert said(ask("ASK_five")) == [*history, "ANS_four", "ASK_five"]
    assert [each["sessionId"] for each in other.session_list()["sessions"]] == [session_id]


def test_a_handoff_replaces_the_turns_before_it(ask, other, session_id):
    kept = entry_that_says(other, session_id, "ASK_two")
    handoff = {"kind": "anchor", "anchorType": "handoff", "content": "SUM_01", "keepFrom": kept}
    other.session_append(session_id=session_id, entries=[handoff])
    assert said(ask("ASK_three")) == ["SUM_01", *TWO, "ASK_three"]


def test_a_fork_goes_on_by_itself(ask, other, session_id):
    fork = other.session_fork(session_id=session_id, at_entry_id=entry_that_says(other, session_id, "ANS_one"))
    fork_id = fork["session"]["sessionId"]
    assert said(ask("ASK_three", resume=fork_id)) == [*ONE, "ASK_three"]
    assert said(ask("ASK_four", resume=fork_id)) == [*ONE, "ASK_three", "ANS_three", "ASK_four"]
    assert {each["sessionId"] for each in other.session_list()["sessions"]} == {session_id, fork_id}
    assert words(other.session_window(session_id=session_id)) == [*ONE, *TWO]


def test_a_moved_project_keeps_its_session(ask, other, session_id):
    other.project_relocate(from_=SHOP, to="/home/dev/store")
    assert said(ask("ASK_three", project="/home/dev/store")) == [*ONE, *TWO, "ASK_three"]
    listed = [(each["sessionId"], each["cwd"], each["promptCount"]) for each in other.session_list()["sessions"]]
    assert listed == [(session_id, "/home/dev/store", 3)]
