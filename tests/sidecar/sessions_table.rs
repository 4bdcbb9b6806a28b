//! Importing another program's SQLite file that has the ten columns of our `sessions` view.

use std::path::PathBuf;

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::support::{Home, Sidecar, each, pick};

const COLUMNS: &str =
    "id, persona_name, actor_identity, title, prompt_count, total_cost, created_at, last_used, project_path, meta_json";

fn execute(home: &Home, sql: &str) -> PathBuf {
    rusqlite::Connection::open(home.path("theirs.db")).unwrap().execute_batch(sql).unwrap();
    home.path("theirs.db")
}

/// A file with one session.
pub fn database(home: &Home) -> PathBuf {
    let row = r#"'a', 'reviewer', 'openrouter/meta/llama', 'Tea', 7, 0.25, '2026-01-01T10:00:00.000Z',
                 '2026-01-02T10:00:00.000Z', '/work/shop', '{"big":18446744073709551617}'"#;
    execute(home, &format!("CREATE TABLE sessions ({COLUMNS}); INSERT INTO sessions VALUES ({row})"))
}

fn rows(home: &Home) -> serde_json::Value {
    home.query(&format!("SELECT {} FROM sessions ORDER BY title", COLUMNS.trim_start_matches("id, ")))
}

#[test]
fn a_row_reads_back_from_our_view_and_follows_later_changes() {
    let mut sidecar = Sidecar::start();
    let (home, path) = (sidecar.home.clone(), database(&sidecar.home));
    let (id, _) = sidecar.import_one(&path);
    let mut expected = json!([{
        "persona_name": "reviewer", "actor_identity": "openrouter/meta/llama", "title": "Tea", "prompt_count": 7,
        "total_cost": 0.25, "created_at": "2026-01-01T10:00:00.000Z", "last_used": "2026-01-02T10:00:00.000Z",
        "project_path": "/work/shop", "meta_json": r#"{"big":18446744073709551617}"#,
    }]);
    assert_eq!(rows(&home), expected);
    assert_eq!(sidecar.import_one(&path), (id.clone(), "unchanged".to_owned()));

    execute(
        &home,
        "UPDATE sessions SET title = 'More', prompt_count = 9, total_cost = 1.5, last_used = '2026-01-03 10:00:00'",
    );
    assert_eq!(sidecar.import_one(&path), (id.clone(), "extended".to_owned()));
    let changed =
        json!({"title": "More", "prompt_count": 9, "total_cost": 1.5, "last_used": "2026-01-03T10:00:00.000Z"});
    expected[0] = crate::support::with(expected[0].take(), changed);
    assert_eq!(rows(&home), expected);
    let config = sidecar.assert_durable(&id).ok("session/switch", json!({"sessionId": id}))["config"].take();
    assert_eq!(config, json!({"provider": "openrouter", "model": "meta/llama", "approval": "interactive"}));
}

#[test]
fn odd_cells_are_read_as_far_as_they_can_be_and_the_rest_is_named() {
    let mut sidecar = Sidecar::start();
    let sql = format!(
        "CREATE TABLE Sessions ({COLUMNS}, extra); CREATE TABLE messages (text);
         INSERT INTO sessions VALUES (7, NULL, 'gpt-5', 'Odd', '3', 'free', 1767261600, 1767348000000, NULL, '{{oops', 1)"
    );
    let report = sidecar.import(execute(&sidecar.home, &sql));
    let left_out = |column| format!("`{column}` has a value that it cannot have, which was left out");
    assert_eq!(each(&report["problems"], "message"), json!(["meta_json", "total_cost"].map(left_out)));
    assert_eq!(each(&report["skipped"], "reason"), json!(["only its table `sessions` is read, and not messages"]));
    let expected = json!({
        "origin": {"format": "sessions-table", "nativeId": "7"}, "config": {"model": "gpt-5", "approval": "interactive"},
        "promptCount": 3, "createdAt": "2026-01-01T10:00:00.000Z", "updatedAt": "2026-01-02T10:00:00.000Z",
    });
    assert_eq!(
        pick(&sidecar.list(json!({}))[0], &["origin", "config", "promptCount", "createdAt", "updatedAt"]),
        expected
    );

    let path = execute(&sidecar.home, "ALTER TABLE sessions DROP COLUMN title");
    assert_eq!(sidecar.error("session/import", json!({"path": path}))["data"]["problems"][0]["code"], "unrecognised");
}
