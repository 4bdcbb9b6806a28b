//! Fork, rewind, branches, checkpoints and exclusion.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, assistant, config, each, fixture, handoff, pick, texts, user, with};

fn model(name: &str) -> Value {
    with(config(), json!({"model": name}))
}

/// `a b h c`, where `h` compacts all but `b`, `b` costs a dollar, and the model changes before `h`.
fn compacted() -> Sidecar {
    let mut sidecar = Sidecar::start();
    sidecar.ok(
        "session/create",
        json!({"sessionId": "s", "config": model("first"), "bindings": {"staffId": "7"}, "title": "T"}),
    );
    sidecar.append("s", &[user("a"), with(assistant("b"), json!({"usage": {"outputTokens": 5, "costUsd": 1.0}}))]);
    sidecar.ok("session/patch", json!({"sessionId": "s", "config": model("second")}));
    sidecar.append("s", &[handoff("h", json!({"keepFrom": "b"})), user("c")]);
    sidecar
}

/// A session's model, window start and window.
fn state(sidecar: &mut Sidecar, id: &str) -> Value {
    let snapshot = sidecar.snapshot(id);
    json!([snapshot["session"]["config"]["model"], snapshot["windowStart"], texts(&snapshot["window"])])
}

#[test]
fn a_fork_has_the_window_and_config_as_of_its_entry_and_does_not_pay_twice() {
    let mut sidecar = compacted();
    let original = sidecar.snapshot("s");
    let cases = [
        (json!("a"), json!(["first", 0, ["a"]])),
        (json!("b"), json!(["first", 0, ["a", "b"]])),
        (json!("h"), json!(["second", 1, ["h", "b"]])),
        (Value::Null, json!(["second", 1, ["h", "b", "c"]])),
    ];
    for (at, expected) in cases {
        let fork = sidecar.ok("session/fork", json!({"sessionId": "s", "atEntryId": at}))["session"].take();
        let id = fork["sessionId"].as_str().unwrap();
        assert_eq!(state(&mut sidecar, id), expected);
        assert_eq!(fork["forkedFrom"], json!({"sessionId": "s", "entryId": at.as_str().unwrap_or("c")}));
        assert_eq!(pick(&fork, &["title", "bindings"]), pick(&original["session"], &["title", "bindings"]));
        assert_eq!(
            [&fork["usage"]["costUsd"], &fork["inheritedUsage"]["costUsd"]],
            [0.0, if at == "a" { 0.0 } else { 1.0 }]
        );
        sidecar.append(id, &[user("own")]);
        sidecar = sidecar.assert_durable(id);
    }
    assert_eq!(sidecar.snapshot("s"), original);
    assert_eq!(sidecar.ok("usage/totals", json!({}))["total"], original["session"]["usage"]);
}

#[test]
fn a_fork_inherits_consent_or_its_absence() {
    let mut own = Sidecar::start();
    own.ok("session/create", json!({"sessionId": "s", "config": with(config(), json!({"approval": "yolo"}))}));
    for (mut sidecar, has_consent) in [(own.moved("s"), false), (own, true)] {
        sidecar.ok("session/fork", json!({"sessionId": "s", "newSessionId": "f"}));
        assert_eq!(sidecar.call("session/switch", json!({"sessionId": "f"})).is_ok(), has_consent);
    }
}

#[test]
fn a_rewind_undoes_a_compaction_and_the_old_branch_can_be_returned_to() {
    let mut sidecar = compacted();
    sidecar.ok("session/switch", json!({"sessionId": "s"}));
    sidecar.ok("session/rewind", json!({"sessionId": "s", "entryId": "b"}));
    assert_eq!(sidecar.ok("session/active", json!({}))["config"], model("first"));
    sidecar.append("s", &[user("d")]);
    assert_eq!(state(&mut sidecar, "s"), json!(["first", 0, ["a", "b", "d"]]));

    let mut sidecar = sidecar.assert_durable("s").moved("s");
    let branches = sidecar.all("session/branches", json!({"sessionId": "s", "limit": 1}), "branches");
    let describe =
        |branch: &Value| json!(["entryId", "entryCount", "active", "branchPoint", "preview"].map(|key| &branch[key]));
    assert_eq!(
        branches.as_array().unwrap().iter().map(describe).collect::<Value>(),
        json!([["d", 3, true, "d", "d"], ["c", 4, false, "b", "c"]])
    );

    sidecar.ok("session/rewind", json!({"sessionId": "s", "entryId": "c"}));
    assert_eq!(state(&mut sidecar, "s"), json!(["second", 1, ["h", "b", "c"]]));
    sidecar.ok("session/rewind", json!({"sessionId": "s", "entryId": "a", "keepConfig": true}));
    assert_eq!(state(&mut sidecar, "s"), json!(["second", 0, ["a"]]));
    let emptied = sidecar.ok("session/rewind", json!({"sessionId": "s", "entryId": null}));
    assert_eq!(pick(&emptied["session"], &["entryCount", "promptCount"]), json!({"entryCount": 0, "promptCount": 3}));
}

#[test]
fn a_checkpoint_restores_its_config_and_its_own_window_until_the_next_handoff() {
    let mut sidecar = compacted();
    sidecar.ok("checkpoint/create", json!({"sessionId": "s", "name": "plain"}));
    sidecar.ok("checkpoint/create", json!({"sessionId": "s", "name": "wide", "windowStart": 0}));
    sidecar.ok("session/patch", json!({"sessionId": "s", "config": model("third")}));
    sidecar.append("s", &[handoff("later", json!({}))]);
    let listed = sidecar.ok("checkpoint/list", json!({"sessionId": "s"}));
    assert_eq!(each(&listed["checkpoints"], "name"), json!(["plain", "wide"]));

    let mut sidecar = sidecar.moved("s");
    assert_eq!(sidecar.ok("checkpoint/list", json!({"sessionId": "s"})), listed);
    sidecar.ok("checkpoint/restore", json!({"sessionId": "s", "name": "wide"}));
    sidecar.append("s", &[user("d")]);
    sidecar.ok("session/fork", json!({"sessionId": "s", "atEntryId": "d", "newSessionId": "f"}));
    let mut sidecar = sidecar.assert_durable("s");
    assert_eq!(
        [state(&mut sidecar, "s"), state(&mut sidecar, "f")],
        [(); 2].map(|()| json!(["second", 0, ["a", "b", "h", "c", "d"]]))
    );
    sidecar.append("s", &[handoff("next", json!({}))]);
    assert_eq!(state(&mut sidecar, "s"), json!(["second", 5, ["next"]]));

    sidecar.ok("checkpoint/restore", json!({"sessionId": "s", "name": "plain"}));
    assert_eq!(state(&mut sidecar, "s"), json!(["second", 1, ["h", "b", "c"]]));
    sidecar.ok("checkpoint/delete", json!({"sessionId": "s", "name": "plain"}));
    assert_eq!(
        sidecar.ok("checkpoint/list", json!({"sessionId": "s"}))["checkpoints"],
        json!([listed["checkpoints"][1]])
    );
}

#[test]
fn every_imported_agentkit_checkpoint_restores_its_stored_window_and_config() {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(fixture("systems/agentkit/data"));
    let checkpoints = sidecar.ok("checkpoint/list", json!({"sessionId": id}))["checkpoints"].take();
    assert_eq!(checkpoints.as_array().unwrap().len(), 3);
    for checkpoint in checkpoints.as_array().unwrap() {
        let accept = ["approval", "baseUrl"];
        let restored =
            sidecar.ok("checkpoint/restore", json!({"sessionId": id, "name": checkpoint["name"], "accept": accept}));
        assert_eq!(
            [&restored["window"]["windowStart"], &restored["session"]["config"]],
            [&checkpoint["windowStart"], &checkpoint["config"]]
        );
    }
}

#[test]
fn a_refused_way_back_changes_nothing() {
    let mut elsewhere = Sidecar::start();
    elsewhere.ok("session/create", json!({"sessionId": "s", "config": with(config(), json!({"approval": "yolo"}))}));
    elsewhere.append("s", &[user("loose")]);
    elsewhere.ok("checkpoint/create", json!({"sessionId": "s", "name": "loose"}));
    elsewhere.ok("session/patch", json!({"sessionId": "s", "config": config()}));
    elsewhere.append("s", &[user("strict")]);
    let mut sidecar = elsewhere.moved("s");
    sidecar.create("other", &[user("foreign")]);
    sidecar.ok("session/switch", json!({"sessionId": "s"}));

    let everything = |sidecar: &mut Sidecar| {
        json!([sidecar.bundle("s"), sidecar.list(json!({})), sidecar.ok("session/active", json!({}))])
    };
    let before = everything(&mut sidecar);
    let cases = [
        ("session/rewind", json!({"entryId": "loose"}), json!(["consentRequired", "approval"])),
        ("checkpoint/restore", json!({"name": "loose"}), json!(["consentRequired", "approval"])),
        (
            "checkpoint/restore",
            json!({"name": "loose", "accept": ["approval"], "overrides": {"model": ""}}),
            json!(["invalidConfig", "model"]),
        ),
        ("checkpoint/restore", json!({"name": "nope"}), json!(["notFound"])),
        ("checkpoint/create", json!({"name": "loose"}), json!(["conflict"])),
        ("checkpoint/create", json!({"name": " "}), json!(["invalidParams", "name"])),
        ("checkpoint/create", json!({"name": "n", "windowStart": 3}), json!(["invalidParams", "windowStart"])),
        ("session/rewind", json!({}), json!(["invalidParams", "entryId"])),
        ("session/rewind", json!({"entryId": "foreign"}), json!(["notFound"])),
        ("session/rewind", json!({"entryId": null, "expectedHead": "0".repeat(64)}), json!(["conflict"])),
        ("session/fork", json!({"atEntryId": "foreign"}), json!(["notFound"])),
        ("session/fork", json!({"newSessionId": "other"}), json!(["conflict"])),
        ("session/exclude", json!({"entryIds": ["strict", "foreign"]}), json!(["notFound"])),
    ];
    for (method, params, expected) in cases {
        assert_eq!(sidecar.refusal(method, with(json!({"sessionId": "s"}), params)), expected);
    }
    assert_eq!(everything(&mut sidecar), before);

    let restored = sidecar.ok("checkpoint/restore", json!({"sessionId": "s", "name": "loose", "accept": ["approval"]}));
    assert_eq!(each(&restored["warnings"], "kind"), json!(["approvalLoosened"]));
}

#[test]
fn an_excluded_entry_leaves_the_window_and_stays_in_the_history() {
    let mut sidecar = compacted();
    sidecar.ok("session/exclude", json!({"sessionId": "s", "entryIds": ["b"]}));
    sidecar.ok("session/fork", json!({"sessionId": "s", "atEntryId": "b", "newSessionId": "f"}));
    let mut sidecar = sidecar.assert_durable("s");
    assert_eq!([texts(&sidecar.window("s")), texts(&sidecar.window("f"))], [vec!["h", "c"], vec!["a"]]);
    assert_eq!(each(&sidecar.entries("s"), "excluded"), json!([null, true, null, null]));
    sidecar.ok("session/exclude", json!({"sessionId": "s", "entryIds": ["b"], "excluded": false}));
    assert_eq!(texts(&sidecar.window("s")), ["h", "b", "c"]);
}

#[test]
fn entries_page_backwards_and_a_rewind_makes_a_cursor_stale() {
    let mut sidecar = compacted();
    let last = sidecar.ok("session/entries", json!({"sessionId": "s", "fromEnd": true, "limit": 3}));
    sidecar.append("s", &[user("d")]);
    let earlier = json!({"sessionId": "s", "cursor": last["nextCursor"]});
    let first = sidecar.ok("session/entries", earlier.clone());
    assert_eq!(
        json!([texts(&last["entries"]), texts(&first["entries"]), first["nextCursor"]]),
        json!([["b", "h", "c"], ["a"], null])
    );
    sidecar.ok("session/rewind", json!({"sessionId": "s", "entryId": null}));
    assert_eq!(sidecar.refusal("session/entries", earlier), json!(["conflict"]));
}
