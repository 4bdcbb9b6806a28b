import asyncio
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from threadkeep import AsyncClient, OutcomeUnknownError, SidecarError, errors
from threadkeep._connection import Connection


def freeze(pid):
    """A signal takes effect only once the process runs, and its other threads could answer a call until then."""
    os.kill(pid, signal.SIGSTOP)
    while "State:\tT" not in Path(f"/proc/{pid}/status").read_text():
        time.sleep(0.001)


async def killed_during(client, *calls):
    """Sends the calls to a frozen sidecar, so that it is sure to die without answering them."""
    freeze(client.pid)
    tasks = [asyncio.ensure_future(call) for call in calls]
    await asyncio.sleep(0)
    os.kill(client.pid, signal.SIGKILL)
    return await asyncio.gather(*tasks, return_exceptions=True)


def test_a_restart_restores_state_and_repeats_only_what_is_safe(keep, options):
    async def scenario():
        async with AsyncClient("test", **options) as client:
            changes = asyncio.Queue()
            await client.session_switch(session_id="s", overrides={"model": "gpt-5-mini"})
            await client.subscribe(changes.put_nowait)
            appends = [
                client.session_append(session_id="s", entries=[{"kind": "event", "name": name}]) for name in "abc"
            ]
            fork, *_, active = await killed_during(
                client, client.session_fork(session_id="s"), *appends, client.session_active()
            )
            assert isinstance(fork, OutcomeUnknownError)
            assert (active["sessionId"], active["config"]["model"]) == ("s", "gpt-5-mini")
            assert [entry["name"] for entry in keep.session_entries(session_id="s")["entries"]] == ["a", "b", "c"]
            assert len(keep.session_list()["sessions"]) == 1
            while not (await changes.get())["overflowed"]:
                pass
            keep.session_create(session_id="later")
            while "later" not in [change["sessionId"] for change in (await changes.get())["changes"]]:
                pass

    asyncio.run(asyncio.wait_for(scenario(), 60))


def test_an_append_whose_reply_was_lost_is_stored_once(keep, monkeypatch):
    lost = []

    def die_instead(connection, message):
        lost.append(message["result"])
        monkeypatch.undo()
        connection.process.kill()

    head = keep.session_get(session_id="s")["session"]["head"]
    monkeypatch.setattr(Connection, "_receive", die_instead)
    result = keep.session_append(session_id="s", expected_head=head, entries=[{"kind": "event", "name": "once"}])
    assert lost == [result]
    assert [entry["name"] for entry in keep.session_entries(session_id="s")["entries"]] == ["once"]


def test_a_session_that_is_gone_is_not_restored(keep, other, caplog):
    keep.session_switch(session_id="s")
    other.session_delete(session_id="s")
    other.session_purge(session_id="s")
    os.kill(keep.pid, signal.SIGKILL)
    assert keep.session_active() == {"sessionId": None, "config": None}
    assert "No session is active" in caplog.text


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_the_sidecar_ends_with_a_program_that_never_closed_it(options, ending):
    program = f"import os, threadkeep; keep = threadkeep.Client('test'); print('started', flush=True); {ending}"
    env = {**options["env"], "THREADKEEP_BIN": options["binary"], "PYTHONPATH": os.pathsep.join(sys.path)}
    # The sidecar inherits stderr, so this returns only when it is gone too.
    ended = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True, timeout=60)
    assert ended.stdout == "started\n"
    assert "Traceback" not in ended.stderr


def test_restarts_are_bounded(options):
    async def scenario():
        async with AsyncClient("test", **options, max_restarts=1) as client:
            assert await killed_during(client, client.session_list()) == [{"sessions": [], "nextCursor": None}]
            [failure] = await killed_during(client, client.session_list())
            assert isinstance(failure, SidecarError)
            with pytest.raises(SidecarError, match="max_restarts"):
                await client.session_list()

    asyncio.run(asyncio.wait_for(scenario(), 60))


def test_closing_leaves_no_process(keep):
    pid = keep.pid
    keep.close()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_a_cancellation_is_not_lost_just_as_the_sidecar_ends(options):
    """If it were, a client that is closed at that moment would start another sidecar, and wait for it for ever."""

    async def scenario():
        connection = await Connection.spawn([options["binary"], "serve"], options["env"], lambda *_: None)

        async def cancel_at_the_end():
            del connection.process.wait
            await connection.process.wait()
            closing.cancel()

        connection.process.wait = cancel_at_the_end
        closing = asyncio.create_task(connection.close())
        await asyncio.wait([closing])
        return closing.cancelled()

    assert asyncio.run(scenario())


def test_a_mark_or_params_make_a_call_repeatable(keep, options, tmp_path):
    async def scenario():
        async with AsyncClient("test", **options) as client:
            return await killed_during(
                client,
                client.checkpoint_list(session_id="s"),
                client.remote_sync(remote=f"postgres://w@/db?host={tmp_path}"),
                client.session_switch(session_id="s", dry_run=True),
                client.session_switch(session_id="s"),
                client.session_export(session_id="s", inline=True),
                client.session_export(session_id="s", path=str(tmp_path / "s.jsonl")),
            )

    outcomes = [type(outcome) for outcome in asyncio.run(asyncio.wait_for(scenario(), 60))]
    assert outcomes == [dict, errors.RemoteError, dict, OutcomeUnknownError, dict, OutcomeUnknownError]


def test_a_call_that_keeps_killing_the_sidecar_is_given_up(keep, monkeypatch):
    receive, lost = Connection._receive, []

    def die_on_a_list(connection, message):
        if "sessions" in message.get("result", {}):
            lost.append(message["id"])
            connection.process.kill()
        else:
            receive(connection, message)

    monkeypatch.setattr(Connection, "_receive", die_on_a_list)
    with pytest.raises(OutcomeUnknownError):
        keep.session_list()
    assert (len(lost), keep.session_active()) == (3, {"sessionId": None, "config": None})
