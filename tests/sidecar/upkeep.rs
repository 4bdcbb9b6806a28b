//! Totals, verify, rebuild, backup, and importing another database.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, assistant, config, each, files, fixture, handoff, user, with};

#[test]
fn usage_is_summed_by_day_project_model_and_agent() {
    let mut sidecar = Sidecar::start();
    let spent = |id, at: &str, usage: Value| {
        with(assistant(id), json!({"at": at, "usage": with(json!({"outputTokens": 10}), usage)}))
    };
    for (id, cwd) in [("a", "/w/shop"), ("b", "/w/shop/"), ("c", "/w/web")] {
        sidecar.ok("session/create", json!({"sessionId": id, "cwd": cwd, "config": config()}));
    }
    sidecar.append("a", &[spent("1", "2026-01-01T23:30:00Z", json!({"costUsd": 1.0}))]);
    sidecar.append("b", &[spent("2", "2026-01-02T10:00:00Z", json!({"costUsd": 2.0, "model": "model-b"}))]);
    sidecar.append("c", &[spent("3", "2026-01-02T11:00:00Z", json!({}))]);
    let mut groups = |key: &str, params: Value| {
        let groups = sidecar.ok("usage/totals", params)["groups"].take();
        groups
            .as_array()
            .unwrap()
            .iter()
            .map(|g| json!([g[key], g["usage"]["outputTokens"], g["usage"]["costUsd"]]))
            .collect::<Value>()
    };
    assert_eq!(groups("day", json!({"groupBy": ["day"]})), json!([["2026-01-01", 10, 1.0], ["2026-01-02", 20, 2.0]]));
    assert_eq!(
        groups("day", json!({"groupBy": ["day"], "timeZone": "Asia/Kolkata"})),
        json!([["2026-01-02", 30, 3.0]])
    );
    assert_eq!(
        groups("model", json!({"groupBy": ["model"], "cwd": "/w/shop"})),
        json!([["model-a", 10, 1.0], ["model-b", 10, 2.0]])
    );
    assert_eq!(
        groups("cwd", json!({"groupBy": ["cwd"], "since": "2026-01-02T00:00:00Z"})),
        json!([["/w/shop/", 10, 2.0], ["/w/web", 10, null]])
    );
    assert_eq!(groups("agent", json!({"groupBy": ["agent", "cwd"]})), json!([[null, 20, 3.0], [null, 10, null]]));
    assert_eq!(sidecar.refusal("usage/totals", json!({"timeZone": "Mars"})), json!(["invalidParams", "timeZone"]));
}

#[test]
fn a_subagents_cost_is_not_added_to_a_total_that_includes_it() {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(fixture("recorded/claude-code/subagent-bigoutput"));
    let (parent, child) =
        (sidecar.get(&id)["usage"].take(), sidecar.list(json!({"parentSessionId": id}))[0]["usage"].take());
    let total = sidecar.ok("usage/totals", json!({"agent": "claude-code"}))["total"].take();
    assert_eq!(
        total["outputTokens"],
        parent["outputTokens"].as_u64().unwrap() + child["outputTokens"].as_u64().unwrap()
    );
    assert!(
        (total["costUsd"].as_f64().unwrap() - parent["costUsd"].as_f64().unwrap()).abs() < 1e-12,
        "{total} {parent}"
    );
}

fn filled() -> Sidecar {
    let mut sidecar = Sidecar::start();
    sidecar.ok("session/create", json!({"sessionId": "s", "config": config(), "title": "old"}));
    sidecar.ok("session/patch", json!({"sessionId": "s", "title": "new"}));
    sidecar.append(
        "s",
        &[user("word"), with(assistant("b"), json!({"usage": {"costUsd": 1.0}})), handoff("h", json!({}))],
    );
    sidecar.ok("session/search", json!({"query": "word"}));
    sidecar
}

fn everything(sidecar: &mut Sidecar) -> Value {
    let (hits, totals) =
        (sidecar.ok("session/search", json!({"query": "word"})), sidecar.ok("usage/totals", json!({})));
    json!([sidecar.snapshot("s"), hits, totals, sidecar.home.query("SELECT * FROM sessions")])
}

#[test]
fn an_estimate_from_other_list_prices_is_no_fault() {
    let mut sidecar = Sidecar::start();
    let usage = json!({"inputTokens": 1_000, "model": "claude-sonnet-4-5"});
    sidecar.create("s", &[with(user("u"), json!({"usage": usage}))]);
    assert_eq!(sidecar.get("s")["usage"]["costEstimated"], true);
    sidecar.home.query("UPDATE charges SET cost = 7");
    sidecar.home.query("UPDATE catalog SET total_cost = 7");
    sidecar
        .home
        .query("UPDATE logs SET state = json_set(state, '$.accounts.own[0].cost.estimated', 7), checksum = NULL");
    assert_eq!(sidecar.ok("store/verify", json!({}))["problems"], json!([]));
}

#[test]
fn verify_finds_each_derived_fault_and_rebuild_repairs_it() {
    let mut sidecar = filled();
    let before = everything(&mut sidecar);
    let faults = [
        ("UPDATE catalog SET prompt_count = 9", "its derived row"),
        ("UPDATE logs SET state = 'garbage'", "its derived state"),
        ("DELETE FROM entries WHERE id = 'b'", "its derived entry tree"),
        ("DELETE FROM charges", "its derived usage"),
        ("UPDATE attributes SET is_current = NOT is_current WHERE key = 'title'", "its derived attributes"),
        ("DELETE FROM segments", "the database is damaged (the search index lacks"),
        ("DELETE FROM indexed", "the database is damaged (the search index lacks"),
    ];
    for (fault, finding) in faults {
        sidecar.home.query(fault);
        let problems = sidecar.ok("store/verify", json!({}))["problems"].take();
        assert!(problems[0]["message"].as_str().unwrap().starts_with(finding), "{fault}: {problems}");
        for method in ["store/rebuild", "store/verify"] {
            assert_eq!(sidecar.ok(method, json!({})), json!({"sessionCount": 1, "problems": []}), "{fault}");
        }
        assert_eq!(everything(&mut sidecar), before, "{fault}");
    }
}

#[test]
fn damage_to_the_log_itself_is_found_and_never_papered_over() {
    let faults = [
        "UPDATE blobs SET data = cast(replace(cast(data AS TEXT), 'word', 'ward') AS BLOB)",
        "UPDATE records SET header = replace(header, '20', '21') WHERE seq = 3",
        "DELETE FROM records WHERE seq = 1",
        "DELETE FROM records WHERE seq = 4",
    ];
    for fault in faults {
        let mut sidecar = filled();
        sidecar.ok("session/create", json!({"sessionId": "sound"}));
        sidecar.home.query(fault);
        for method in ["store/verify", "store/rebuild", "store/verify"] {
            let mut named = each(&sidecar.ok(method, json!({}))["problems"], "sessionId").as_array().unwrap().clone();
            named.dedup();
            assert_eq!(named, ["s"], "{fault}");
        }
        assert_eq!(sidecar.ok("session/search", json!({"query": "absent"}))["hits"], json!([]), "{fault}");
    }
}

#[test]
fn a_backup_or_a_live_database_is_imported_whole_or_one_session_at_a_time() {
    let mut source = filled();
    let (imported, _) = source.import_one(fixture("recorded/claude-code/subagent-bigoutput"));
    let path = source.home.path("backups/it's.db");
    let backup = source.ok("store/backup", json!({"path": path}));
    assert_eq!(backup, json!({"path": path, "bytes": path.metadata().unwrap().len()}));
    for params in [json!({"path": path}), json!({"path": source.home.database(), "overwrite": true})] {
        assert_eq!(source.refusal("store/backup", params), json!(["exportFailed"]));
    }
    assert_eq!(
        source.refusal("session/import", json!({"path": source.home.database()})),
        json!(["invalidParams", "path"])
    );

    let untouched = files(path.parent().unwrap());
    for database in [path.clone(), source.home.database()] {
        let mut target = Sidecar::start();
        assert_eq!(target.refusal("session/import", json!({"path": database, "only": "nope"})), json!(["notFound"]));
        assert_eq!(
            each(&target.ok("session/import", json!({"path": database, "only": "s"}))["sessions"], "sessionId"),
            json!(["s"])
        );
        assert_eq!(each(&target.import(&database)["sessions"], "status"), json!(["created", "unchanged"]));
        assert!(["s", &imported].iter().all(|id| target.bundle(id) == source.bundle(id)));
    }
    assert!(files(path.parent().unwrap()) == untouched);

    let mut command = source.home.command();
    command.env("THREADKEEP_DB", &path);
    let mut restored = source.home.spawn(command).initialized(json!({}));
    assert_eq!(restored.list(json!({})), source.list(json!({})));
    let space = restored.ok("store/space", json!({}));
    let parts = ["entryBytes", "sourceBytes", "searchIndexBytes"].map(|part| space[part].as_u64().unwrap());
    assert!(!parts.contains(&0) && Some(parts.iter().sum()) < space["totalBytes"].as_u64(), "{space}");
}
