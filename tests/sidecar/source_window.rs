//! `source/window`: an agent SDK sees the session's window, and what it adds continues that session.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, claude, config, each, handoff, pick, texts, with};

/// A sidecar with two turns of the agent's own lines, and their session's id.
fn two_turns() -> (Sidecar, String) {
    let mut sidecar = Sidecar::start();
    let lines: Vec<Value> = claude::chat(&["q1", "a1", "q2", "a2"]).lines().map(|line| line.parse().unwrap()).collect();
    let appended = sidecar.ok("source/append", json!({"key": claude::key(), "lines": lines}));
    (sidecar, appended["sessionId"].as_str().unwrap().to_owned())
}

fn said(window: &Value) -> Vec<String> {
    let messages = window["lines"].as_array().unwrap().iter().filter_map(|line| line.get("message").cloned());
    texts(&messages.collect())
}

/// Adds a prompt as an SDK's store does.
fn go_on(sidecar: &mut Sidecar, window: &Value, prompt: &str) -> Value {
    let loaded = window["lines"].as_array().unwrap();
    let last = loaded.iter().rev().find_map(|line| line["uuid"].as_str()).unwrap();
    let mut lines = if window["isKept"] == true { Vec::new() } else { loaded.clone() };
    lines.push(claude::record("user", prompt, last));
    sidecar.ok("source/append", json!({"key": window["key"], "lines": lines, "uniqueBy": "uuid"}))["sessionId"].take()
}

#[test]
fn the_agent_gets_the_window_after_any_change_and_goes_on_in_the_same_session() {
    let ids = each(&two_turns().0.entries(&two_turns().1), "id");
    let cases: [(_, _, &[&str]); 4] = [
        ("session/patch", json!({"title": "T"}), &["q1", "a1", "q2", "a2"]),
        ("session/rewind", json!({"entryId": ids[1]}), &["q1", "a1"]),
        ("session/exclude", json!({"entryIds": [ids[0], ids[1]]}), &["q2", "a2"]),
        ("session/append", json!({"entries": [handoff("summary", json!({}))]}), &["summary"]),
    ];
    for (method, params, expected) in cases {
        let (mut sidecar, id) = two_turns();
        sidecar.ok(method, with(params, json!({"sessionId": id})));
        let mut expected = expected.to_vec();
        for prompt in ["q3", "q4"] {
            let window = sidecar.ok("source/window", json!({"key": claude::key()}));
            assert_eq!(said(&window), expected);
            assert_eq!(window["isKept"], method == "session/patch" || prompt == "q4");
            assert_eq!(go_on(&mut sidecar, &window, prompt), id);
            expected.push(prompt);
        }
        assert_eq!(texts(&sidecar.window(&id)), expected);
        assert_eq!(each(&sidecar.list(json!({})), "promptCount"), json!([4]));
        assert_eq!(
            said(&sidecar.assert_durable(&id).moved(&id).ok("source/window", json!({"key": claude::key()}))),
            expected
        );
    }
}

#[test]
fn a_fork_and_a_moved_session_are_found_under_their_folder() {
    let (mut sidecar, id) = two_turns();
    sidecar.ok("project/relocate", json!({"from": "/work", "to": "/moved"}));
    sidecar.ok("session/fork", json!({"sessionId": id, "newSessionId": "fork"}));
    let listed = sidecar.ok("source/list", json!({"format": "claude-code", "project": "-moved-shop", "forks": true}));
    assert_eq!(each(&listed["sources"], "nativeId"), json!([claude::ID, "fork"]));

    for (native_id, session) in [(claude::ID, id.as_str()), ("fork", "fork")] {
        let key = with(claude::key(), json!({"project": "-moved-shop", "nativeId": native_id}));
        let window = sidecar.ok("source/window", json!({"key": key}));
        assert_eq!(go_on(&mut sidecar, &window, session), session);
        assert_eq!(texts(&sidecar.window(session)), ["q1", "a1", "q2", "a2", session]);
    }
    assert_eq!(sidecar.list(json!({})).as_array().unwrap().len(), 2);
}

#[test]
fn lines_for_a_conversion_must_begin_with_it() {
    let (mut sidecar, id) = two_turns();
    sidecar.append(&id, &[handoff("summary", json!({}))]);
    let key = sidecar.ok("source/window", json!({"key": claude::key()}))["key"].take();
    let before = sidecar.list(json!({}));
    let params = json!({"key": key, "lines": [claude::record("user", "q3", "")]});
    assert_eq!(sidecar.refusal("source/append", params), json!(["invalidParams", "lines"]));
    assert_eq!(sidecar.list(json!({})), before);

    let unknown = sidecar.ok("source/window", json!({"key": with(claude::key(), json!({"nativeId": "none"}))}));
    assert_eq!(pick(&unknown, &["sessionId", "lines"]), json!({"sessionId": null, "lines": []}));
}

#[test]
fn the_agents_lines_never_replace_a_config_that_a_caller_set() {
    let (mut sidecar, id) = two_turns();
    let chosen =
        with(config(), json!({"provider": "bedrock", "baseUrl": "https://gateway.example", "sandbox": "readOnly"}));
    sidecar.ok("session/patch", json!({"sessionId": id, "config": chosen}));
    for (uuid, parent) in [("a3", "a2"), ("a4", "a3")] {
        let reply = claude::saying(claude::record("assistant", uuid, parent), json!({"model": uuid}));
        sidecar.ok("source/append", json!({"key": claude::key(), "lines": [reply]}));
        assert_eq!(sidecar.get(&id)["config"], chosen);
    }
    sidecar.assert_durable(&id);
}
