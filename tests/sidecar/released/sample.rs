//! A small store with every feature in it. `RELEASE=1 cargo test sample` keeps it as this version's.

use std::collections::BTreeSet;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use super::{local_state, surface};
use crate::support::released::Release;
use crate::support::{Sidecar, assistant, claude, config, fixture, handoff, schema, user, with, write};

#[test]
fn the_sample_uses_every_table_record_and_attribute() {
    let mut sidecar = sample();
    let (sessions, local, home) = (sidecar.every_session(), local_state(&mut sidecar), sidecar.home.clone());

    let names = |sql: &str| -> BTreeSet<String> {
        serde_json::from_value(crate::support::each(&home.query(sql), "name")).unwrap()
    };
    let mut empty = names("SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'");
    empty.retain(|table| home.query(&format!("SELECT 1 FROM {table}")) == json!([]));
    // A backup may have been made by now. Only damage or a sync fills the others.
    empty.remove("backup_marks");
    assert_eq!(Vec::from_iter(empty), ["gaps", "own_forks", "stale_entries", "sync_marks"]);

    let specification = include_str!("../../../protocol/bundle.md");
    let section = |heading: &str| specification.split(heading).nth(1).unwrap().split("\n## ").next().unwrap();
    let ops = section("| `op` |").lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    assert_eq!(names("SELECT header ->> 'op' AS name FROM records"), ops.map(str::to_owned).collect());
    let keys = section("## Attributes").split("outside the chain").next().unwrap().split('`').skip(1).step_by(2);
    assert_eq!(
        names("SELECT key AS name FROM attributes"),
        keys.map(|key| key.replace("<name>", "mark").replace("<id>", "reply")).collect()
    );

    let Some(Release(folder)) = Release::being_written() else { return };
    assert!(!folder.exists(), "a release's files never change");
    let keep = |name: &str, value: &Value| write(folder.join(name), format!("{value:#}\n"));
    for id in sessions.as_object().unwrap().keys() {
        write(folder.join(format!("bundles/{id}.bundle")), sidecar.bundle(id));
    }
    keep("sessions.json", &sessions);
    keep("heads.json", &super::readings::imported_heads());
    keep("local.json", &local);
    keep("commands.json", &json!(surface::commands()));
    write(folder.join("openrpc.json"), format!("{}\n", *schema::DOCUMENT));
    write(folder.join("tour.rpc"), include_str!("../../../protocol/examples/tour.rpc"));
    sidecar.ok("store/backup", json!({"path": folder.join("sessions.db")}));
}

fn sample() -> Sidecar {
    let mut sidecar = crate::acp::home_with_session(json!({})).sidecar();
    for case in ["recorded/gemini-cli/compress-rewind", "recorded/opencode/tools-subagent-model"] {
        sidecar.import(fixture(case));
    }
    sidecar.import(fixture("recorded/pi/compact-twice"));
    sidecar.import(fixture("systems/cleveragents/with-linked-plans.json"));
    let revised = claude::saying(claude::record("user", "u", ""), json!({"content": "Count the teapots."}));
    let lines = [
        claude::record("user", "u", ""),
        revised,
        json!({"type": "ai-title", "aiTitle": "Counting"}),
        json!({"type": "cost-state", "totalCostUSD": 0.5}),
    ];
    sidecar.ok("source/append", json!({"key": claude::key(), "batchId": "b1", "lines": lines}));

    sidecar.import(crate::sessions_table::database(&sidecar.home));
    sidecar.create("streaming", &[with(assistant("reply"), json!({"partial": true}))]);
    // As `~/shop` it would take in the recorded sessions, and the totals would differ once this home is gone.
    sidecar.create_in(&sidecar.home.clone_of("git@example.com:acme/tea.git", "tea"), "sighted", &[user("here")]);

    write_history(&mut sidecar);
    let copy = sidecar.ok("session/export", json!({"sessionId": "s", "inline": true, "redact": true}));
    sidecar.ok("session/import", json!({"content": copy["content"]}));
    sidecar.ok("session/export", json!({"sessionId": "full", "format": "pi", "path": sidecar.home.path("pi")}));

    for id in ["purged", "trashed", "erased"] {
        sidecar.create(id, &[user(id)]);
    }
    sidecar.ok("session/erase", json!({"sessionId": "erased", "entryId": "erased"}));
    sidecar.append("erased", &[with(user("masked"), json!({"content": "use zq7hunter2xk9w4mv"}))]);
    sidecar.ok("store/erase", json!({"secret": "zq7hunter2xk9w4mv"}));
    sidecar.ok("session/archive", json!({"sessionId": "erased"}));
    ["purged", "trashed"].iter().for_each(|id| drop(sidecar.ok("session/delete", json!({"sessionId": id}))));
    sidecar.ok("session/purge", json!({"sessionId": "purged"}));

    let mut elsewhere = Sidecar::start();
    for id in ["accepted", "unaccepted"] {
        elsewhere.ok("session/create", json!({"sessionId": id, "config": with(config(), json!({"approval": "yolo"}))}));
        sidecar.ok("session/import", json!({"content": elsewhere.bundle(id)}));
    }
    sidecar.ok("session/switch", json!({"sessionId": "accepted", "accept": ["approval"]}));
    sidecar.import(fixture("recorded/codex/minimal-handbuilt"));
    sidecar.ok("agent/import", json!({"agent": "pi"}));
    sidecar
}

/// The session `full`, which has every field and kind of entry, and two forks of it.
fn write_history(sidecar: &mut Sidecar) {
    let more =
        json!({"baseUrl": "https://gateway.example", "maxSteps": 9, "sandbox": "readOnly", "settings": {"a": 1}});
    let fields = json!({
        "sessionId": "full", "config": with(config(), more), "cwd": "/work/shop", "title": "Tea", "persona": "reviewer",
        "bindings": {"staffId": "st-7"}, "plans": [{"planId": "p", "phase": "apply", "state": "running"}],
        "tags": ["demo"], "metadata": {"big": u64::MAX},
    });
    let blocks = json!([
        {"type": "text", "text": "Count the teapots. 茶"},
        {"type": "thinking", "text": "Hm.", "signature": "c2ln"},
        {"type": "image", "mimeType": "image/png", "data": "iVBORw0K".repeat(2_100)},
        {"type": "file", "uri": "file:///work/shop/a.txt", "name": "a.txt"},
    ]);
    let usage =
        json!({"inputTokens": 1, "outputTokens": 2, "cacheReadTokens": 3, "cacheWriteTokens": 4, "costUsd": 0.25});
    let entries = json!([
        user("u1"),
        with(assistant("a1"), json!({"content": blocks, "usage": usage, "meta": {"k": [null]}})),
        {"id": "call", "kind": "toolCall", "callId": "c", "name": "ls", "input": {"path": "."}},
        {"id": "result", "kind": "toolResult", "callId": "c", "content": "no", "isError": true},
        {"id": "event", "kind": "event", "name": "noted", "data": {"n": 1}},
        handoff("h1", json!({"keepFrom": "call"})),
        user("abandoned"),
    ]);
    sidecar.ok("session/create", fields);
    for (method, params) in [
        ("session/append", json!({"entries": entries})),
        ("session/rewind", json!({"entryId": "h1"})),
        ("checkpoint/create", json!({"name": "mark"})),
        ("session/append", json!({"entries": [user("u2"), handoff("h2", json!({"keep": ["u2", "h2", "u1"]}))]})),
        ("session/exclude", json!({"entryIds": ["u1"]})),
        ("session/patch", json!({"title": "Teapots", "config": config()})),
        ("session/fork", json!({"atEntryId": "u1"})),
        ("session/fork", json!({"newSessionId": "sharing"})),
    ] {
        sidecar.ok(method, with(params, json!({"sessionId": "full"})));
    }
}
