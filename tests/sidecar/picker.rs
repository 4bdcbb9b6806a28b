//! What a session picker needs: filters, stable paging, relocation and live changes.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, assistant, claude, config, each, fixture, user, with, write};

fn ids(sidecar: &mut Sidecar, params: Value) -> Value {
    each(&sidecar.list(params), "sessionId")
}

#[test]
fn each_filter_narrows_the_list_and_none_applies_by_default() {
    let mut sidecar = Sidecar::fresh().initialized(json!({"host": {"providers": [{"id": "openai"}]}}));
    let (imported, _) = sidecar.import_one(fixture("recorded/claude-code/minimal-handbuilt"));
    let full = json!({
        "sessionId": "a", "config": with(config(), json!({"provider": "openai"})), "persona": "reviewer", "title": "Größe 100%",
        "bindings": {"staffId": "7"}, "plans": [{"planId": "p"}], "tags": ["x", "y"], "cwd": r"C:\Work\Shop",
    });
    sidecar.ok("session/create", full);
    sidecar.ok("session/create", json!({"sessionId": "b", "bindings": {"staffId": "8", "goalId": ""}}));
    sidecar.append("b", &[user("first prompt"), with(assistant("r"), json!({"content": "latest\nreply"}))]);
    assert_eq!(sidecar.list(json!({}))[0]["preview"], "latest reply");

    let cases = [
        (json!({}), json!(["b", "a", imported])),
        (json!({"cwd": r"\\?\c:\work\shop\"}), json!(["a"])),
        (json!({"agent": "claude-code"}), json!([imported])),
        (json!({"provider": "anthropic"}), json!([imported])),
        (json!({"persona": "reviewer", "planId": "p", "tag": "y"}), json!(["a"])),
        (json!({"planId": "q"}), json!([])),
        (json!({"tag": "x' OR '1"}), json!([])),
        (json!({"binding": {"name": "staffId"}}), json!(["b", "a"])),
        (json!({"binding": {"name": "staffId", "value": "7"}}), json!(["a"])),
        (json!({"binding": {"name": "goalId"}}), json!([])),
        (json!({"title": "GRÖ"}), json!(["a"])),
        (json!({"title": "%"}), json!(["a"])),
        (json!({"title": "prompt"}), json!(["b"])),
        (json!({"since": sidecar.get("a")["createdAt"], "before": "9999-01-01T00:00:00Z"}), json!(["b", "a"])),
        (json!({"before": sidecar.get("a")["createdAt"]}), json!([imported])),
    ];
    for (filter, expected) in cases {
        assert_eq!(ids(&mut sidecar, with(json!({"limit": 1}), filter.clone())), expected, "{filter}");
    }
}

#[test]
fn paging_neither_skips_nor_repeats_while_another_process_writes() {
    let mut writer = Sidecar::start();
    let all = ["h", "g", "f", "e", "d", "c", "b", "a"];
    all.iter().rev().for_each(|id| writer.create(id, &[]));
    let (mut params, mut seen) = (json!({"limit": 2}), Vec::new());
    for round in 0..4 {
        let page = writer.home.sidecar().ok("session/list", params.clone());
        seen.extend(each(&page["sessions"], "sessionId").as_array().unwrap().clone());
        params["cursor"] = page["nextCursor"].clone();
        for id in ["a", "h", "e", "a"] {
            writer.append(id, &[json!({"kind": "event", "name": "used"})]);
        }
        writer.create(&format!("new{round}"), &[]);
    }
    assert_eq!((json!(seen), &params["cursor"]), (json!(all), &Value::Null));

    let cursor = writer.ok("session/list", json!({"limit": 1}))["nextCursor"].take();
    writer.create("later", &[user("u")]);
    writer.home.query("DELETE FROM changes WHERE seq < (SELECT max(seq) FROM changes)");
    assert_eq!(writer.refusal("session/list", json!({"cursor": cursor})), json!(["conflict"]));
}

#[test]
fn a_project_is_relocated_with_the_folders_below_it() {
    let mut sidecar = Sidecar::start();
    for (id, cwd) in [("a", r"C:\Old"), ("b", r"\\?\c:\old\Sub Dir\"), ("c", r"C:\Older")] {
        sidecar.ok("session/create", json!({"sessionId": id, "cwd": cwd}));
    }
    let (params, before) = (json!({"from": "c:/old/", "to": "/w/new"}), sidecar.list(json!({})));
    let moved = json!({"sessions": [{"sessionId": "a", "cwd": "/w/new"}, {"sessionId": "b", "cwd": "/w/new/Sub Dir"}]});
    assert_eq!(sidecar.ok("project/relocate", with(params.clone(), json!({"dryRun": true}))), moved);
    assert_eq!(sidecar.refusal("project/relocate", json!({"from": "", "to": "/w"})), json!(["invalidParams", "from"]));
    assert_eq!(sidecar.list(json!({})), before);

    assert_eq!(sidecar.ok("project/relocate", params), moved);
    let mut sidecar = sidecar.assert_durable("b");
    assert_eq!(each(&sidecar.list(json!({})), "cwd"), json!([r"C:\Older", "/w/new/Sub Dir", "/w/new"]));
    assert_eq!(ids(&mut sidecar, json!({"cwd": "/w/new"})), json!(["a"]));
}

#[test]
fn a_subscriber_hears_of_another_process_until_it_unsubscribes() {
    let mut writer = Sidecar::start();
    writer.create("old", &[]);
    let mut listener = writer.home.sidecar();
    listener.ok("session/subscribe", json!({}));
    let steps = [
        ("session/create", json!({}), "created", json!([])),
        ("session/append", json!({"entries": [user("u")]}), "changed", json!(["entries"])),
        (
            "session/patch",
            json!({"title": "t", "config": crate::support::config()}),
            "changed",
            json!(["config", "title"]),
        ),
        ("session/delete", json!({}), "deleted", json!(["trashedAt"])),
        ("session/undelete", json!({}), "created", json!(["trashedAt"])),
        ("session/delete", json!({}), "deleted", json!(["trashedAt"])),
        ("session/purge", json!({}), "deleted", json!([])),
    ];
    for (method, params, kind, fields) in steps {
        writer.ok(method, with(json!({"sessionId": "s"}), params));
        let mut change = json!({"sessionId": "s", "kind": kind, "fields": fields, "client": "test"});
        if method != "session/purge" {
            change["head"] = writer.get("s")["head"].take();
        }
        let params = json!({"changes": [change], "overflowed": false});
        assert_eq!(listener.receive(), json!({"jsonrpc": "2.0", "method": "session/changed", "params": params}));
    }

    listener.ok("session/unsubscribe", json!({}));
    writer.create("unheard", &[]);
    listener.ok("session/subscribe", json!({}));
    // Two changes in one transaction, of which the journal has already lost the first.
    let insert = "INSERT INTO changes (seq, session_id, kind) SELECT max(seq) + 2, 'late', '\"changed\"' FROM changes";
    let database = rusqlite::Connection::open(writer.home.database()).unwrap();
    database
        .execute_batch(&format!("BEGIN; {insert}; DELETE FROM changes WHERE session_id <> 'late'; COMMIT"))
        .unwrap();
    assert_eq!(
        listener.receive()["params"],
        json!({"changes": [{"sessionId": "late", "kind": "changed", "fields": []}], "overflowed": true})
    );
}

#[test]
fn moving_a_project_is_no_work_on_its_sessions() {
    let mut sidecar = Sidecar::start();
    let (imported, _) = sidecar.import_one(write(sidecar.home.path("old.jsonl"), claude::chat(&["q"])));
    sidecar.ok("session/create", json!({"sessionId": "made"}));
    sidecar.ok("session/patch", json!({"sessionId": "made", "cwd": "/work/shop"}));
    let before = [&*imported, "made"].map(|id| with(sidecar.get(id), json!({"cwd": "/moved/shop"})));
    sidecar.ok("project/relocate", json!({"from": "/work", "to": "/moved"}));
    assert_eq!([&*imported, "made"].map(|id| sidecar.get(id)), before);
}

#[test]
fn a_subscriber_to_some_sessions_hears_of_no_others() {
    let mut writer = Sidecar::start();
    ["a", "b", "c"].iter().for_each(|id| writer.create(id, &[]));
    let mut listener = writer.home.sidecar();
    ["a", "b"].iter().for_each(|id| drop(listener.ok("session/subscribe", json!({"sessionId": id}))));
    listener.ok("session/unsubscribe", json!({"sessionId": "a"}));
    ["a", "c", "b"].iter().for_each(|id| drop(writer.append(id, &[user("u")])));
    assert_eq!(each(&listener.receive()["params"]["changes"], "sessionId"), json!(["b"]));
}
