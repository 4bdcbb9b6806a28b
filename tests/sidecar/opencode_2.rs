//! opencode 2's database, and a database that it has taken over from version 1.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::recorded::{cases, markers};
use crate::support::{Sidecar, database, each, fixture, pick};

const DATABASE: &str = ".local/share/opencode/opencode.db";

/// Replaces the home's database, and imports it. Returns the status of each session.
fn import(sidecar: &mut Sidecar, script: &str, changes: &str) -> Value {
    database(sidecar.home.path(DATABASE), fixture(script)).execute_batch(changes).unwrap();
    let report = sidecar.ok("agent/import", json!({"agent": "opencode"}));
    assert_eq!(pick(&report, &["problems", "warnings"]), json!({"problems": [], "warnings": null}));
    each(&report["sessions"], "status")
}

fn case(name: &str) -> (String, Value) {
    let (_, expected) = cases().into_iter().find(|(case, _)| case.ends_with(name)).unwrap();
    (format!("recorded/opencode/{name}/opencode.db.sql"), expected)
}

fn id_of(sidecar: &mut Sidecar, expected: &Value) -> String {
    let sessions = sidecar.list(json!({}));
    let own = sessions.as_array().unwrap().iter().find(|it| it["origin"]["nativeId"] == expected["session_id"]);
    own.unwrap()["sessionId"].as_str().unwrap().to_owned()
}

#[test]
fn the_database_gives_the_same_session_as_its_export() {
    let cases: Vec<_> = cases().into_iter().filter(|(case, _)| case.join("opencode.db.sql").exists()).collect();
    assert_eq!(cases.len(), 12);
    for (case, expected) in cases {
        let (mut from_rows, mut from_export) = (Sidecar::start(), Sidecar::start());
        import(&mut from_rows, case.join("opencode.db.sql").to_str().unwrap(), "");
        let id = crate::recorded::import(&mut from_export, &case, &expected);
        assert_eq!(json!(markers(&from_rows.window(&id), &expected)), expected["in_window"], "{case:?}");
        if !case.to_str().unwrap().contains("upgraded") {
            assert_eq!(from_rows.snapshot(&id), from_export.snapshot(&id), "{case:?}");
        }
        let verdict = from_rows.ok("store/verify", json!({}));
        assert_eq!(verdict["problems"], json!([]));
    }
}

#[test]
fn a_session_imported_before_the_upgrade_only_grows() {
    let ((script, expected), mut sidecar) = (case("v2-upgraded"), Sidecar::start());
    assert_eq!(import(&mut sidecar, &script, "DROP TABLE session_v2; DROP TABLE kv"), json!(["created", "created"]));
    let id = id_of(&mut sidecar, &expected);
    let before = sidecar.entries(&id).as_array().unwrap().clone();

    assert!(!import(&mut sidecar, &script, "").as_array().unwrap().contains(&json!("forked")));
    assert_eq!(sidecar.entries(&id).as_array().unwrap()[..before.len()], before);
    assert_eq!(json!(markers(&sidecar.window(&id), &expected)), expected["in_window"]);
    assert_eq!((sidecar.branches(&id).len(), &sidecar.get(&id)["promptCount"]), (1, &expected["user_prompts"]));
    assert_eq!(sidecar.get(&id)["usage"]["inputTokens"], expected["usage"]["inputTokens"]);
}

#[test]
fn what_version_1_wrote_after_the_upgrade_is_kept_too() {
    let ((script, _), mut sidecar) = (case("v2-upgraded-then-v1"), Sidecar::start());
    assert_eq!(import(&mut sidecar, &script, ""), json!(["created", "created", "created"]));
    for query in ["ASK_cedar", "ASK_dune", "ASK_elm", "ASK_fir"] {
        assert_eq!(
            sidecar.all("session/search", json!({"query": query}), "hits").as_array().unwrap().len(),
            1,
            "{query}"
        );
    }
}

#[test]
fn a_session_deleted_in_version_2_does_not_return_from_the_old_tables() {
    let ((script, expected), mut sidecar) = (case("v2-upgraded"), Sidecar::start());
    let id = expected["session_id"].as_str().unwrap();
    let delete =
        format!("DELETE FROM session_v2 WHERE id = '{id}'; DELETE FROM event_sequence WHERE aggregate_id = '{id}'");
    assert_eq!(import(&mut sidecar, &script, &delete), json!(["created"]));
}

#[test]
fn an_upgraded_session_does_not_need_all_the_old_tables() {
    let ((script, expected), mut sidecar) = (case("v2-upgraded"), Sidecar::start());
    assert_eq!(import(&mut sidecar, &script, "DROP TABLE part"), json!(["created", "created"]));
    let id = id_of(&mut sidecar, &expected);
    assert_eq!(json!(markers(&sidecar.window(&id), &expected)), expected["in_window"]);
}

#[test]
fn undone_turns_stay_as_a_branch() {
    let ((script, expected), mut sidecar) = (case("v2-undo"), Sidecar::start());
    import(&mut sidecar, "opencode/v2-before-undo.sql", "");
    assert_eq!(import(&mut sidecar, &script, ""), json!(["extended"]));
    let id = id_of(&mut sidecar, &expected);
    assert_eq!(json!(markers(&sidecar.window(&id), &expected)), expected["in_window"]);
    assert_eq!(sidecar.branches(&id).len(), 2);
}

#[test]
fn a_running_reply_comes_once_it_is_complete() {
    let ((script, expected), mut growing, mut whole) = (case("v2-tools"), Sidecar::start(), Sidecar::start());
    let running =
        "DELETE FROM session_message WHERE seq > (SELECT max(seq) FROM session_message WHERE type = 'assistant');
        UPDATE session_message SET data = json_set(json_remove(data, '$.time.completed'), '$.content[1].text', '')
        WHERE seq = (SELECT max(seq) FROM session_message)";
    import(&mut growing, &script, running);
    assert_eq!(import(&mut growing, &script, ""), json!(["extended"]));
    import(&mut whole, &script, "");
    let id = id_of(&mut whole, &expected);
    assert_eq!(growing.entries(&id), whole.entries(&id));
    assert_eq!(growing.get(&id)["usage"], whole.get(&id)["usage"]);
}

#[test]
fn the_variable_names_a_database_in_the_data_folder_or_anywhere() {
    for (variable, path) in [("work.sqlite", ".local/share/opencode/work.sqlite"), ("{home}/oc", "oc")] {
        let mut sidecar = Sidecar::start();
        database(sidecar.home.path(path), fixture(&case("v2-tools").0));
        let variable = variable.replace("{home}", sidecar.home.path("").to_str().unwrap());
        assert!(
            sidecar
                .home
                .command()
                .env("OPENCODE_DB", variable)
                .args(["import", "--all"])
                .output()
                .unwrap()
                .status
                .success()
        );
        assert_eq!(each(&sidecar.list(json!({})), "title"), json!(["Café checkout"]));
    }
}
