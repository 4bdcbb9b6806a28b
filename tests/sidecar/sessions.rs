//! Creating, reading, patching and listing sessions.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, config, each, pick, user, with};

fn every_field() -> Value {
    json!({
        "sessionId": "s", "config": with(config(), json!({"maxSteps": 0, "settings": {"effort": "high"}})),
        "cwd": "/w/shop", "title": "Cart", "persona": "reviewer", "bindings": {"staffId": "st-7"},
        "plans": [{"planId": "p1", "phase": "execute", "state": "processing"}], "tags": ["billing"], "metadata": {"a": [1]},
    })
}

#[test]
fn all_that_a_session_is_created_with_survives_a_kill() {
    let mut sidecar = Sidecar::start();
    let created = sidecar.ok("session/create", every_field())["session"].take();
    let derived = json!({
        "head": created["head"], "createdAt": created["createdAt"], "updatedAt": created["createdAt"],
        "client": "test", "displayTitle": "Cart", "preview": null, "promptCount": 0, "entryCount": 0, "inheritedUsage": null,
        "usage": {"inputTokens": 0, "outputTokens": 0, "cacheReadTokens": 0, "cacheWriteTokens": 0, "costUsd": 0.0},
        "parentSessionId": null, "forkedFrom": null, "origin": null, "archived": false, "trashedAt": null,
    });
    assert_eq!(created, with(every_field(), derived));
    assert_eq!(sidecar.ok("session/active", json!({})), json!({"sessionId": null, "config": null}));
    assert_eq!(sidecar.restart().get("s"), created);
}

#[test]
fn a_patch_leaves_what_is_absent_and_clears_what_is_null() {
    let mut sidecar = Sidecar::start();
    let created = sidecar.ok("session/create", every_field())["session"].take();
    let patch = json!({"sessionId": "s", "persona": null, "bindings": {"goalId": "g"}, "plans": null, "cwd": "/w/new"});
    let patched = sidecar.ok("session/patch", patch.clone())["session"].take();
    assert_eq!(patched, with(with(created, patch), json!({"plans": [], "updatedAt": patched["updatedAt"]})));

    let mut sidecar = sidecar.restart();
    assert_eq!(sidecar.get("s"), patched);
    assert_eq!(
        sidecar.ok("session/patch", json!({"sessionId": "s", "config": null}))["session"]["config"],
        Value::Null
    );
}

#[test]
fn bad_params_are_named_and_change_nothing() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[]);
    let before = sidecar.list(json!({}));
    let invalid = with(config(), json!({"provider": "nope", "maxSteps": -1}));
    let cases = [
        ("session/create", json!({"bindngs": {}}), json!(["invalidParams", "bindngs"])),
        ("session/create", json!({"session_id": "t"}), json!(["invalidParams", "session_id"])),
        ("session/create", json!({"sessionId": ""}), json!(["invalidParams", "sessionId"])),
        ("session/create", json!({"config": {"apiKey": "k"}}), json!(["invalidParams", "config.apiKey"])),
        ("session/create", json!({"plans": [{"phase": "a"}]}), json!(["invalidParams", "plans[0].planId"])),
        ("session/create", json!({"bindings": {"a=b": "c"}}), json!(["invalidParams", "bindings"])),
        ("session/create", json!({"bindings": {"sessionId": "c"}}), json!(["invalidParams", "bindings"])),
        (
            "session/create",
            json!({"bindings": {"staffId": "a", "staff_id": "b"}}),
            json!(["invalidParams", "bindings"]),
        ),
        ("session/create", json!({"sessionId": "s"}), json!(["conflict"])),
        ("session/create", json!({"parentSessionId": "t"}), json!(["notFound"])),
        ("session/create", json!({"config": invalid}), json!(["invalidConfig", "provider", "maxSteps"])),
        (
            "session/patch",
            json!({"sessionId": "s", "title": "t", "config": invalid}),
            json!(["invalidConfig", "provider", "maxSteps"]),
        ),
        ("session/patch", json!({"sessionId": "t", "title": "t"}), json!(["notFound"])),
        ("session/get", json!({}), json!(["invalidParams", "sessionId"])),
        ("session/list", json!({"limit": 0}), json!(["invalidParams", "limit"])),
        ("session/list", json!({"cursor": "x"}), json!(["invalidParams", "cursor"])),
    ];
    for (method, params, expected) in cases {
        assert_eq!(sidecar.refusal(method, params), expected);
    }
    assert_eq!(sidecar.list(json!({})), before);
}

#[test]
fn a_list_has_the_last_used_first_and_subagents_only_under_their_parent() {
    let mut sidecar = Sidecar::start();
    for (id, cwd) in [("a", "/w/shop"), ("b", "/w/blog"), ("c", "/w/shop/"), ("d", "/w/shop")] {
        sidecar.ok("session/create", json!({"sessionId": id, "cwd": cwd, "config": config()}));
    }
    sidecar.ok("session/create", json!({"sessionId": "child", "parentSessionId": "a", "cwd": "/w/shop"}));
    sidecar.append("b", &[user("u")]);
    sidecar.ok("session/switch", json!({"sessionId": "a"}));

    let mut ids = |params| each(&sidecar.list(params), "sessionId");
    assert_eq!(ids(json!({"limit": 1})), json!(["a", "b", "d", "c"]));
    assert_eq!(ids(json!({"cwd": "/w/shop", "limit": 2})), json!(["a", "d", "c"]));
    assert_eq!(ids(json!({"parentSessionId": "a"})), json!(["child"]));
    assert_eq!(sidecar.ok("session/list", json!({"limit": 4}))["nextCursor"], Value::Null);
}

#[test]
fn cost_is_the_reported_one_else_an_estimate_else_unknown() {
    let mut sidecar = Sidecar::start();
    let mut cost_of = |usages: Value| {
        let id = sidecar.ok("session/create", json!({"config": config()}))["session"]["sessionId"].take();
        let entries =
            usages.as_array().unwrap().iter().map(|usage| json!({"kind": "event", "name": "n", "usage": usage}));
        sidecar.append(id.as_str().unwrap(), &entries.collect::<Vec<_>>());
        pick(&sidecar.get(id.as_str().unwrap())["usage"], &["costUsd", "costEstimated", "costIncomplete"])
    };
    let cost = |usd: Value, estimated: Value, incomplete: Value| json!({"costUsd": usd, "costEstimated": estimated, "costIncomplete": incomplete});
    let (reported, unpriced) = (json!({"outputTokens": 9, "costUsd": 0.5}), json!({"outputTokens": 9}));
    let listed = json!({"outputTokens": 100_000, "model": "claude-3-5-haiku-20241022"});

    assert_eq!(cost_of(json!([reported, reported])), cost(json!(1.0), Value::Null, Value::Null));
    assert_eq!(cost_of(json!([listed])), cost(json!(0.4), json!(true), Value::Null));
    assert_eq!(cost_of(json!([unpriced])), cost(Value::Null, Value::Null, json!(true)));
    assert_eq!(cost_of(json!([unpriced, reported])), cost(json!(0.5), Value::Null, json!(true)));
}
