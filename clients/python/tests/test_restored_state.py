"""What a new sidecar takes over from the one that died, and what it must not take from the database."""

import os
import queue
import signal

import pytest
from threadkeep import Client, errors
from threadkeep._connection import Connection

SAVED = {"provider": "openai", "model": "gpt-5", "approval": "auto"}
STRICT = {**SAVED, "approval": "interactive"}
LOOSE = {**SAVED, "approval": "yolo", "baseUrl": "https://gateway.test", "maxSteps": 9, "settings": {"web": True}}
NONE_ACTIVE = {"sessionId": None, "config": None}
EVENT = {"kind": "event", "name": "note"}


def active_after_a_crash(keep):
    os.kill(keep.pid, signal.SIGKILL)
    return keep.session_active()


def die_instead_of_answering(monkeypatch, member):
    """Loses the first result that has this member, and the sidecar with it."""
    receive = Connection._receive

    def lose(connection, message):
        if member in message.get("result", {}):
            monkeypatch.undo()
            connection.process.kill()
        else:
            receive(connection, message)

    monkeypatch.setattr(Connection, "_receive", lose)


def test_another_clients_config_is_neither_taken_on_nor_overwritten(keep, other):
    keep.session_switch(session_id="s")["config"]["approval"] = "yolo"
    other.session_patch(session_id="s", config=LOOSE)
    assert active_after_a_crash(keep) == {"sessionId": "s", "config": SAVED}
    assert other.session_get(session_id="s")["session"]["config"] == LOOSE


def test_a_restart_does_not_count_as_consent(keep, other):
    keep.host_update(host={"confirm": ["approval"]})
    keep.session_switch(session_id="s")
    other.session_patch(session_id="s", config=LOOSE)
    assert active_after_a_crash(keep) == {"sessionId": "s", "config": SAVED}
    with pytest.raises(errors.ConsentRequiredError) as refusal:
        keep.session_switch(session_id="s")
    assert [problem["field"] for problem in refusal.value.problems] == ["approval"]


@pytest.mark.parametrize(
    "tighten",
    [
        lambda keep: keep.session_switch(session_id="s", overrides={"approval": "interactive"}, save=False),
        lambda keep: keep.session_patch(session_id="s", config={"approval": "interactive"}, merge=True),
        lambda keep: keep.session_append(session_id="s", entries=[EVENT], patch={"config": STRICT}),
        lambda keep: keep.session_rewind(session_id="s", entry_id=None, overrides={"approval": "interactive"}),
        lambda keep: keep.checkpoint_restore(session_id="s", name="start", overrides={"approval": "interactive"}),
    ],
    ids=["switch", "patch", "append", "rewind", "checkpoint"],
)
def test_the_clients_own_change_is_kept(keep, other, tighten):
    keep.checkpoint_create(session_id="s", name="start")
    keep.session_switch(session_id="s")
    tighten(keep)
    other.session_patch(session_id="s", config=LOOSE)
    assert active_after_a_crash(keep) == {"sessionId": "s", "config": STRICT}


def test_a_session_that_the_client_deleted_stays_inactive(keep):
    keep.session_switch(session_id="s")
    keep.session_delete(session_id="s")
    keep.session_undelete(session_id="s")
    assert active_after_a_crash(keep) == NONE_ACTIVE


@pytest.mark.parametrize("lost", ["entryIds", "config"], ids=["the call's answer", "the active config"])
def test_a_crash_during_a_change_of_config_leaves_none_active(keep, monkeypatch, caplog, lost):
    keep.session_switch(session_id="s")
    die_instead_of_answering(monkeypatch, lost)
    keep.session_append(session_id="s", entries=[EVENT], patch={"config": STRICT})
    assert (keep.session_active(), keep.session_get(session_id="s")["session"]["config"]) == (NONE_ACTIVE, STRICT)
    assert "No session is active" in caplog.text


def test_the_latest_host_is_declared_again(keep):
    keep.host_update(host={"maxApproval": "interactive"})
    assert active_after_a_crash(keep) == NONE_ACTIVE
    with pytest.raises(errors.InvalidConfigError) as refusal:
        keep.session_switch(session_id="s")
    assert [(each["field"], each["code"]) for each in refusal.value.problems] == [("approval", "aboveMaximum")]


def test_a_missing_sandbox_needs_no_second_consent(keep, options):
    with Client("strict", **options, host={"maxSandbox": "readOnly", "confirm": ["sandbox"]}) as strict:
        strict.session_switch(session_id="s", accept=["sandbox"])
        assert active_after_a_crash(strict) == {"sessionId": "s", "config": SAVED}


def test_an_exclusive_session_is_held_again(keep, other):
    keep.session_switch(session_id="s", exclusive=True)
    assert active_after_a_crash(keep) == {"sessionId": "s", "config": SAVED}
    with pytest.raises(errors.BusyError):
        other.session_switch(session_id="s", exclusive=True)


@pytest.mark.parametrize(("switches", "is_held"), [("s", True), ("ss", True), ("ts", False)])
def test_a_hold_lasts_until_a_switch_to_another_session(keep, other, switches, is_held):
    def is_busy():
        try:
            other.session_switch(session_id="s", exclusive=True)
        except errors.BusyError:
            return True
        other.session_switch(session_id="t")
        return False

    keep.session_create(session_id="t", config=SAVED)
    keep.session_switch(session_id="s", exclusive=True)
    for session_id in switches:
        keep.session_switch(session_id=session_id)
    assert is_busy() == is_held
    active_after_a_crash(keep)
    assert is_busy() == is_held


@pytest.mark.parametrize("ending", [{"partial": True}, {}], ids=["partial", "finished"])
def test_a_revision_whose_answer_was_lost_is_sent_again(keep, monkeypatch, ending):
    reply = {"kind": "message", "role": "assistant", "id": "r", "at": "2026-03-01T10:00:00.000Z"}
    keep.session_append(session_id="s", entries=[{**reply, "content": "He", "partial": True}])
    die_instead_of_answering(monkeypatch, "head")
    keep.session_revise(session_id="s", entry_id="r", entry={**reply, "content": "Hello", **ending})
    assert keep.session_entries(session_id="s")["entries"] == [{**reply, "content": "Hello", **ending}]


def test_each_subscriber_hears_of_its_own_session_after_a_restart(keep, other):
    heard = {name: queue.Queue() for name in ("s", "t", "left")}
    other.session_create(session_id="t")
    keep.subscribe(heard["s"].put, session_id="s")
    keep.subscribe(heard["t"].put, session_id="t")
    leave = keep.subscribe(heard["left"].put, session_id="t")
    assert active_after_a_crash(keep) == NONE_ACTIVE
    for changes in heard.values():
        while not changes.get(timeout=30)["overflowed"]:
            pass
    leave()

    for name in "s", "t":
        head = other.session_patch(session_id=name, title="New")["session"]["head"]
        change = {"sessionId": name, "kind": "changed", "head": head, "fields": ["title"], "client": "other"}
        assert heard[name].get(timeout=30) == {"changes": [change], "overflowed": False}
    assert heard["left"].empty()
