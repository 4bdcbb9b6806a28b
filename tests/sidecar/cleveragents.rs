//! cleveragents exports. The samples were built from public descriptions, with checksums from Python.

use std::path::PathBuf;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, each, fixture, pick, texts, write};

const PLAN: &str = "01KNVRD8GCS9FJXG9RK8XZSW9Q";

fn sample(name: &str) -> PathBuf {
    fixture(&format!("systems/cleveragents/{name}.json"))
}

fn plain() -> Value {
    serde_json::from_slice(&std::fs::read(sample("plain")).unwrap()).unwrap()
}

/// Imports an export without its checksum, and returns the status.
fn import_unchecked(sidecar: &mut Sidecar, mut export: Value) -> (String, Value) {
    export["checksum"].take();
    let report = sidecar.import(write(sidecar.home.path("export.json"), export.to_string()));
    let warning = "the export has no checksum, so it could not be verified";
    assert_eq!(each(&report["problems"], "message"), json!([warning]));
    let session = &report["sessions"][0];
    (session["sessionId"].as_str().unwrap().to_owned(), session["status"].clone())
}

#[test]
fn every_intact_export_keeps_its_messages_plans_and_usage() {
    let bare = json!({"planId": PLAN});
    let linked = json!({"planId": PLAN, "phase": "execute", "state": "complete"});
    for (name, plan) in
        [("plain", &bare), ("prefixed-checksum", &bare), ("version-v3", &bare), ("with-linked-plans", &linked)]
    {
        let mut sidecar = Sidecar::start();
        let (id, _) = sidecar.import_one(sample(name));
        let expected = json!({
            "persona": "local/orchestrator", "plans": [plan], "promptCount": 1, "config": {"approval": "interactive"},
            "metadata": {"project": "/home/dev/shop", "ratio": 1e-5},
            "createdAt": "2026-04-02T09:00:00.000Z", "updatedAt": "2026-04-02T09:00:09.100Z",
            "usage": {"inputTokens": 340, "outputTokens": 85, "cacheReadTokens": 0, "cacheWriteTokens": 0, "costUsd": 0.0},
        });
        let keys: Vec<_> = expected.as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(pick(&sidecar.moved(&id).get(&id), &keys), expected);
        let entries = sidecar.entries(&id);
        assert_eq!(json!(texts(&entries)), each(&plain()["messages"], "content"));
        assert_eq!(each(&entries, "role"), json!(["system", "user", "assistant", null, "assistant"]));
        assert_eq!(each(&entries, "callId"), json!([null, null, null, "call_1", null]));
    }
}

#[test]
fn a_changed_export_is_refused_and_a_respelled_one_is_not() {
    let mut sidecar = Sidecar::start();
    let error = sidecar.error("session/import", json!({"path": sample("tampered")}));
    assert!(error["message"].as_str().unwrap().contains("the checksum does not match"), "{error}");
    assert_eq!(sidecar.list(json!({})), json!([]));

    let (id, _) = sidecar.import_one(sample("plain"));
    let utf16 = format!("\u{feff}{:#}", plain()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [plain().to_string().into_bytes(), utf16] {
        let path = write(sidecar.home.path("respelled.json"), bytes);
        assert_eq!(sidecar.import_one(path).0, id);
    }
}

#[test]
fn a_later_export_extends_the_session_and_its_usage_is_counted_once() {
    let mut sidecar = Sidecar::start();
    sidecar.import_one(sample("plain"));
    let mut later = plain();
    later["messages"].as_array_mut().unwrap().push(json!({"role": "user", "content": "Thanks", "sequence": 5}));
    later["token_usage"] = json!({"input_tokens": 500, "output_tokens": 100, "estimated_cost": 0.25});
    let (id, status) = import_unchecked(&mut sidecar, later);
    assert_eq!(status, "extended");
    assert_eq!(
        pick(&sidecar.get(&id)["usage"], &["inputTokens", "outputTokens", "costUsd"]),
        json!({"inputTokens": 500, "outputTokens": 100, "costUsd": 0.25})
    );
}

#[test]
fn messages_may_use_other_keys_and_come_in_any_order() {
    let mut sidecar = Sidecar::start();
    let messages = json!([
        {"id": "b", "role": "ASSISTANT", "text": "second", "sequence_number": 2},
        {"id": "a", "role": "user", "text": "first", "sequence_number": 1, "created_at": "2026-04-02T09:00:00", "meta": {"k": 1}},
    ]);
    let (id, _) = import_unchecked(&mut sidecar, json!({"schema_version": 2, "session_id": "s", "messages": messages}));
    let entries = sidecar.entries(&id);
    assert_eq!(texts(&entries), ["first", "second"]);
    assert_eq!(pick(&entries[0], &["at", "meta"]), json!({"at": "2026-04-02T09:00:00", "meta": {"k": 1}}));
}
