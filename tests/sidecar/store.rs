//! The database file, and the `sessions` view that users may query.

use crate::support::claude::chat;
use pretty_assertions::assert_eq;
use serde_json::json;

use crate::support::{Home, Sidecar, assistant, config, files, texts, user, with, write};

#[cfg(target_os = "linux")]
#[test]
fn the_database_is_made_in_the_state_folder_for_its_owner_alone() {
    use std::os::unix::fs::PermissionsExt;

    let home = Home::new();
    let mut command = home.command();
    command.env_remove("THREADKEEP_DB");
    home.spawn(command).initialized(json!({})).create("s", &[]);
    let mode =
        |name| home.path(&format!(".local/state/threadkeep/{name}")).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["", "sessions.db", "sessions.db-wal"].map(mode), [0o700, 0o600, 0o600]);
}

#[test]
fn the_sessions_view_follows_every_append() {
    let mut sidecar = Sidecar::start();
    let params =
        json!({"sessionId": "s", "config": config(), "persona": "reviewer", "cwd": "/w", "metadata": {"a": 1}});
    let created = sidecar.ok("session/create", params)["session"]["createdAt"].take();
    let home = sidecar.home.clone();
    let row = || home.query("SELECT * FROM sessions")[0].take();
    let before = row();

    let last_used: jiff::Timestamp = before["last_used"].as_str().unwrap().parse().unwrap();
    let has_ticked = || jiff::Timestamp::now().as_millisecond() > last_used.as_millisecond();
    crate::support::eventually(|| has_ticked().then_some(()).ok_or("the clock stands"));
    let reply = with(assistant("a"), json!({"usage": {"inputTokens": 5, "costUsd": 0.25}}));
    sidecar.append("s", &[with(user("u"), json!({"content": "Fix the\ncart"})), reply, user("again")]);
    let after = row();
    assert!(after["last_used"].as_str() > before["last_used"].as_str());
    after["last_used"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let expected = json!({
        "id": "s", "persona_name": "reviewer", "actor_identity": "anthropic/model-a", "title": "Fix the cart",
        "prompt_count": 2, "total_cost": 0.25, "created_at": created, "last_used": after["last_used"],
        "project_path": "/w", "meta_json": r#"{"a":1}"#, "parent_id": null,
    });
    assert_eq!(after, expected);

    sidecar.ok("session/patch", json!({"sessionId": "s", "title": "Given", "cwd": null, "metadata": null}));
    assert_eq!(
        row(),
        with(
            expected,
            json!({"title": "Given", "project_path": null, "meta_json": "{}", "last_used": row()["last_used"]})
        )
    );
}

#[test]
fn a_file_that_is_not_ours_to_change_is_refused_and_left_untouched() {
    let newer = |home: &Home| {
        home.sidecar().create("s", &[]);
        home.query("PRAGMA user_version = 99");
    };
    let foreign = |home: &Home| {
        write(home.database(), "");
        home.query("CREATE TABLE notes (text)");
    };
    let garbage = |home: &Home| drop(write(home.database(), "not a database, but somebody's notes"));
    let cases = [
        (
            newer as fn(&Home),
            "version 99",
            json!({"kind": "schemaTooNew", "requiredVersion": 99, "supportedVersion": 2}),
        ),
        (foreign, "another program's", json!({"kind": "storage"})),
        (garbage, "not a database", json!({"kind": "storage"})),
    ];

    for (prepare, cause, data) in cases {
        let home = Home::new();
        prepare(&home);
        let before = std::fs::read(home.database()).unwrap();
        let error = home.spawn(home.command()).error("initialize", json!({"clientInfo": {"name": "test"}}));
        assert_eq!(error["data"], data);
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
        assert!(files(&home.path("state"))[std::path::Path::new("sessions.db")] == before);
    }
}

#[test]
fn a_later_schema_that_only_adds_things_locks_nobody_out() {
    let mut running = Sidecar::start();
    running.create("s", &[user("a")]);
    let home = running.home.clone();
    for step in [
        "CREATE TABLE later (x)",
        "CREATE INDEX later_index ON links (agent)",
        "UPDATE schema_version SET version = 99",
    ] {
        home.query(step);
    }
    running.append("s", &[user("b")]);
    let mut started = home.sidecar();
    started.import_one(write(home.path("chat.jsonl"), chat(&["c"])));
    assert_eq!(texts(&started.entries("s")), ["a", "b"]);
    assert_eq!(home.query("SELECT version FROM schema_version"), json!([{"version": 99}]));
}

#[test]
fn a_schema_that_becomes_newer_stops_a_running_sidecar() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[]);
    let version = sidecar.home.query("PRAGMA user_version")[0]["user_version"].take();
    sidecar.home.query("PRAGMA user_version = 99");
    assert_eq!(
        sidecar.refusal("session/append", json!({"sessionId": "s", "entries": [user("u")]})),
        json!(["schemaTooNew"])
    );

    sidecar.home.query(&format!("PRAGMA user_version = {version}"));
    assert_eq!(sidecar.entries("s"), json!([]));
}

#[test]
fn fields_that_a_later_version_added_to_records_are_kept() {
    let pair = |a: &[u8], b: &[u8]| {
        blake3::hash(&[&(a.len() as u64).to_le_bytes(), a, &(b.len() as u64).to_le_bytes(), b].concat())
    };
    let (mut head, mut records) = (blake3::Hash::from([0; 32]), String::new());
    for (header, body) in [
        (r#"{"op":"config"}"#, r#"{"provider":"openai","model":"m","approval":"auto","later":1}"#),
        (
            r#"{"op":"entry","id":"u","parent":null,"later":2}"#,
            r#"{"kind":"message","role":"user","content":"tea","usage":{"inputTokens":3,"later":3},"later":4}"#,
        ),
    ] {
        head = pair(head.as_bytes(), pair(header.as_bytes(), blake3::hash(body.as_bytes()).as_bytes()).as_bytes());
        records += &format!("{{\"record\":{{\"header\":{header},\"body\":{body},\"hash\":\"{head}\"}}}}\n");
    }
    let plans = r#"{"attribute":{"key":"plans","counter":1,"value":[{"planId":"p","later":5}]}}"#;
    let lines = format!(
        "{{\"threadkeepBundle\":{{\"version\":1}}}}\n{{\"session\":{{\"id\":\"s\",\"head\":\"{head}\"}}}}\n{plans}\n{records}"
    );
    let (counts, checksum) =
        (r#"{"sessions":1,"attributes":1,"records":2,"sources":0}"#, blake3::hash(lines.as_bytes()));
    let bundle = format!("{lines}{{\"end\":{{\"counts\":{counts},\"checksum\":\"{checksum}\"}}}}\n");

    let mut sidecar = Sidecar::start();
    sidecar.ok("session/import", json!({"content": bundle}));
    let session = sidecar.get("s");
    assert_eq!(
        json!([session["config"]["model"], session["plans"], session["usage"]["inputTokens"]]),
        json!(["m", [{"planId": "p"}], 3])
    );
    assert_eq!(sidecar.ok("store/verify", json!({}))["problems"], json!([]));
    assert_eq!(sidecar.all("session/search", json!({"query": "tea"}), "hits")[0]["entryId"], "u");
    assert_eq!(sidecar.bundle("s"), bundle);
}
