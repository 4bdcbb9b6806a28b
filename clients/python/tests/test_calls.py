import queue

import pytest
from threadkeep import BinaryNotFoundError, Client, SidecarError, errors, find_binary


def prompt(text):
    return {"kind": "message", "role": "user", "content": text}


def test_pages_follow_the_cursor(keep):
    entries = [prompt(text) for text in "abcde"]
    keep.session_append(session_id="s", entries=entries)
    pages = keep.session_entries_pages(session_id="s", limit=2)
    assert [[entry["content"] for entry in page["entries"]] for page in pages] == [["a", "b"], ["c", "d"], ["e"]]
    assert entries == [prompt(text) for text in "abcde"]


def test_a_refusal_has_its_class_and_problems(keep):
    with pytest.raises(errors.InvalidConfigError) as refusal:
        keep.session_switch(session_id="s", overrides={"provider": "nobody", "model": " "})
    assert (refusal.value.kind, refusal.value.code) == ("invalidConfig", 1001)
    assert [problem["field"] for problem in refusal.value.problems] == ["provider", "model"]


def test_none_clears_and_absence_leaves(keep):
    keep.session_patch(session_id="s", title="Cart", persona="reviewer", metadata={"snake_key": 2**80})
    session = keep.session_patch(session_id="s", title=None)["session"]
    assert (session["title"], session["persona"], session["metadata"]) == (None, "reviewer", {"snake_key": 2**80})


def test_text_survives(keep):
    keep.session_append(session_id="s", entries=[prompt("é😀\u2028\r\n\r\n\ud800")])
    assert keep.session_entries(session_id="s")["entries"][0]["content"] == "é😀\u2028\r\n\r\n\ufffd"


def test_messages_up_to_the_limit_travel_both_ways(keep):
    event = {"kind": "event", "name": "big", "data": "x" * (63 << 20)}
    keep.session_append(session_id="s", entries=[event])
    assert len(keep.session_entries(session_id="s")["entries"][0]["data"]) == 63 << 20
    with pytest.raises(errors.TooLargeError):
        keep.session_append(session_id="s", entries=[event, event])


def test_nesting_around_the_limit_is_always_answered(keep):
    nested, refused = [], []
    for depth in range(1, 135):
        try:
            keep.session_patch(session_id="s", metadata={"deep": nested})
        except errors.TooLargeError:
            refused.append(depth)
        nested = [nested]
    assert 120 < refused[0] and refused == list(range(refused[0], 135))


def test_a_subscriber_hears_of_another_process_and_may_make_calls(keep, options):
    titles = queue.Queue()

    def on_change(changes):
        for change in changes["changes"]:
            if change["sessionId"] == "new":
                titles.put(keep.session_get(session_id="new")["session"]["title"])

    unsubscribe = keep.subscribe(on_change)
    with Client("other", **options) as other:
        other.session_create(session_id="new", title="From elsewhere")
    assert titles.get(timeout=30) == "From elsewhere"
    unsubscribe()


def test_a_closed_client_says_so(keep):
    keep.close()
    with pytest.raises(SidecarError, match="closed"):
        keep.session_list()


def test_a_database_that_cannot_be_opened_fails_the_start(options, tmp_path):
    with pytest.raises(errors.StorageError):
        Client("test", **{**options, "db": tmp_path})


def test_another_version_of_the_protocol_fails_the_start(options, monkeypatch):
    monkeypatch.setattr("threadkeep._async.PROTOCOL_VERSION", 0)
    with pytest.raises(SidecarError) as failure:
        Client("test", **options)
    assert str(failure.value) == f"{options['binary']} speaks protocol 1, and this client 0; update the older one"


def test_the_methods_of_a_remote_can_be_called_and_paged(keep, tmp_path):
    def remote_list(**params):
        return list(keep.remote_list_pages(**params))

    for call in (keep.remote_push, keep.remote_pull, keep.remote_sync, remote_list):
        with pytest.raises(errors.RemoteError) as refusal:
            call(remote=f"postgres://w@/db?host={tmp_path}", on_progress=lambda _: None)
        assert (refusal.value.code, refusal.value.data) == (1010, {"kind": "remote"})


def test_the_binary_is_looked_for_in_order(tmp_path, monkeypatch):
    monkeypatch.delenv("THREADKEEP_BIN", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "path"))

    def install(folder):
        binary = tmp_path / folder / "threadkeep"
        binary.parent.mkdir(parents=True)
        binary.touch(0o700)
        return str(binary)

    with pytest.raises(BinaryNotFoundError, match="cargo install --locked --path"):
        find_binary()
    assert install(".cargo/bin") == find_binary()
    assert install("path") == find_binary()
    monkeypatch.setenv("THREADKEEP_BIN", named := install("named"))
    assert find_binary() == named
    assert find_binary(given := install("given")) == given
    with pytest.raises(BinaryNotFoundError, match="absent is not an executable"):
        find_binary(tmp_path / "absent")


def test_a_session_is_resumed_in_an_agent_and_known_there(keep, tmp_path):
    keep.session_append(session_id="s", entries=[prompt("Hello")])
    assert "pi" in [each["agent"] for each in keep.agent_list()["agents"] if each["canResume"]]
    with pytest.raises(errors.InvalidParamsError) as refusal:
        keep.session_resume(session_id="s", agent="pi")
    assert [problem["code"] for problem in refusal.value.problems] == ["folderMissing"]

    ready = keep.session_resume(session_id="s", agent="pi", cwd=str(tmp_path))
    assert ready["resume"]["commands"][0][:3] == ["pi", "--session", ready["nativeId"]]
    imported = keep.agent_import(agent="pi")["sessions"]
    assert [(each["sessionId"], each["status"]) for each in imported] == [("s", "unchanged")]
