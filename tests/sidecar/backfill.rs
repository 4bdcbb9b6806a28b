//! Filling in bindings that were never stored.

use std::io::Read;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Home, Sidecar, fixture, with};

#[test]
fn a_session_is_healed_only_by_its_title_and_its_place_together() {
    let home = Home::new();
    let mut command = home.command();
    command.env("THREADKEEP_LOG", "warn").stderr(std::process::Stdio::piped());
    let mut sidecar = home.spawn(command).initialized(json!({}));
    let sessions = [
        ("ambiguous", json!({"title": "Twin", "cwd": "/w/shop"})),
        ("bound", json!({"title": "Ada", "cwd": "/w/shop", "bindings": {"staffId": "gone"}})),
        ("by-folder", json!({"title": "Ada", "cwd": "/w/shop", "bindings": {"goalId": "g"}})),
        ("by-worktree", json!({"title": "Ada", "cwd": "/x", "metadata": {"worktreePath": "/wt/ada"}})),
        ("in-worktree", json!({"title": "Ada", "cwd": "/wt/ada", "bindings": {"staffId": ""}})),
        ("other-case", json!({"title": "ada", "cwd": "/w/shop"})),
        ("title-only", json!({"title": "Ada", "cwd": "/x"})),
        ("without-place", json!({"title": "Nowhere"})),
    ];
    sessions
        .into_iter()
        .for_each(|(id, fields)| drop(sidecar.ok("session/create", with(fields, json!({"sessionId": id})))));
    let params = json!({"binding": "staffId", "registry": [
        {"id": "1", "name": "Ada", "worktree": "/wt/ada", "cwd": "/w/shop"},
        {"id": "2", "name": "Twin", "cwd": "/w/shop"}, {"id": "3", "name": "Twin", "cwd": "/w/shop"}, {"id": "4", "name": "Nowhere"},
    ]});
    let repaired = ["by-folder", "by-worktree", "in-worktree"].map(|id| json!({"sessionId": id, "value": "1"}));
    let report = json!({"repaired": repaired, "ambiguous": [{"sessionId": "ambiguous", "candidates": ["2", "3"]}]});

    let before = sidecar.list(json!({}));
    assert_eq!(sidecar.ok("session/backfill", with(params.clone(), json!({"dryRun": true}))), report);
    assert_eq!(sidecar.list(json!({})), before);
    assert_eq!(sidecar.ok("session/backfill", params.clone()), report);
    let after = sidecar.list(json!({}));
    assert_eq!(sidecar.ok("session/backfill", params), with(report, json!({"repaired": []})));
    assert_eq!(sidecar.list(json!({})), after);

    let (mut stderr, mut log) = (sidecar.process.stderr.take().unwrap(), String::new());
    assert_eq!(
        sidecar.assert_durable("by-folder").get("by-folder")["bindings"],
        json!({"goalId": "g", "staffId": "1"})
    );
    stderr.read_to_string(&mut log).unwrap();
    assert_eq!(log.lines().filter(|line| line.contains("WARN") && line.contains("staffId")).count(), 3, "{log}");
}

#[test]
fn a_bobbit_import_heals_from_its_staff_file_as_bobbit_does_but_never_guesses() {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(fixture("systems/bobbit/expected.json")).unwrap()).unwrap();
    let mut sidecar = Sidecar::start();
    let report = sidecar.ok("session/import", json!({"path": fixture("systems/bobbit/state"), "backfill": true}));
    assert_eq!(report["backfill"]["ambiguous"].as_array().unwrap().len(), 1);
    sidecar.import(fixture("systems/bobbit/state"));

    let listed = sidecar.list(json!({"shelves": ["active", "archived"]}));
    for row in expected["stores"]["state"]["sessions"].as_array().unwrap() {
        let session =
            listed.as_array().unwrap().iter().find(|session| session["origin"]["nativeId"] == row["id"]).unwrap();
        let staff = &session["bindings"]["staffId"];
        match row["case"].as_str().unwrap() {
            "two staff match" => assert_eq!(staff, &Value::Null),
            // To bobbit these are two folders, and to us one.
            "trailing slash" => assert!(staff.is_string()),
            case => assert_eq!(staff, &row["staffId_after"], "{case}"),
        }
    }
}
