//! bobbit's registry, against what its own loaders make of the same files.

use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, each, files, fixture, pick, texts, with, write};

const LINEAR: &str = "2026-12-25T02-36-19-747Z_01a2ab0e-6fa3-73b4-8205-ac9ba88782d2.jsonl";

fn sample(path: &str) -> PathBuf {
    fixture("systems/bobbit").join(path)
}

fn copy(from: &str, to: &Path) {
    files(&sample(from)).iter().for_each(|(path, bytes)| drop(write(to.join(path), bytes)));
}

fn upstream(pointer: &str) -> Value {
    let all: Value = serde_json::from_slice(&std::fs::read(sample("expected.json")).unwrap()).unwrap();
    all.pointer(pointer).unwrap().clone()
}

fn ids(report: &Value) -> Vec<String> {
    serde_json::from_value(each(&report["sessions"], "sessionId")).unwrap()
}

fn registry(sidecar: &Sidecar, rows: Value) -> PathBuf {
    let document = json!({"version": 2, "epoch": 1, "sessions": rows});
    write(sidecar.home.path("shop/.bobbit/state/sessions.json"), document.to_string())
}

#[test]
fn rows_are_joined_to_their_transcripts() {
    let mut sidecar = Sidecar::start();
    ["state", "transcripts"].iter().for_each(|name| copy(name, &sidecar.home.path("copy").join(name)));
    let report = sidecar.import(sidecar.home.path("copy"));
    let (ids, rows) = (ids(&report), upstream("/stores/state/sessions"));
    assert_eq!((each(&report["sessions"], "nativeId"), &report["problems"]), (each(&rows, "id"), &json!([])));
    for (id, row) in ids.iter().zip(rows.as_array().unwrap()) {
        let staff = row["staffId_before"].as_str().filter(|staff| !staff.is_empty());
        assert_eq!(sidecar.get(id)["bindings"]["staffId"], json!(staff));
    }

    let linear = ["Read the cart module", "read", "def total(): ...", "It sums prices."];
    assert_eq!(texts(&sidecar.window(&ids[0])), linear);
    assert_eq!(texts(&sidecar.window(&ids[2])), [&linear[..], &["Try plan B", "B works"]].concat());
    assert_eq!(texts(&sidecar.window(&ids[12])), ["Read cart.py", "Add a test", "Added.", "Run it", "Green."]);
    assert_eq!(sidecar.get(&ids[0])["metadata"]["worktreePath"], "/home/dev/shop-wt/s0");
    assert_eq!(pick(&sidecar.get(&ids[2]), &["title"]), json!({"title": "Reviewer"}));
    assert_eq!(
        pick(&sidecar.get(&ids[12]), &["cwd", "createdAt", "config", "bindings", "tags"]),
        json!({
            "cwd": "/home/dev/shop", "createdAt": "2026-04-12T13:20:13.000Z", "tags": ["billing"],
            "config": {"provider": "anthropic", "model": "model-a", "approval": "interactive"},
            "bindings": {
                "projectId": "proj-cart",
                "goalId": "dd8f061d-1cc1-4c04-83ab-552ceec7f946",
                "taskId": "950fdbc6-49cc-4adc-8b1e-388439780471",
            },
        })
    );
    assert_eq!(sidecar.moved(&ids[12]).snapshot(&ids[12]), sidecar.snapshot(&ids[12]));
}

#[test]
fn a_project_its_state_folder_and_its_registry_give_the_same_session() {
    let mut first = Sidecar::start();
    let project = first.home.path("shop");
    copy("state", &project.join(".bobbit/state"));
    copy("transcripts", &project.join(".bobbit/headquarters/agent/sessions/--home-dev-shop--"));
    let expected = ids(&first.import(&project));
    assert_eq!(expected.len(), 13);
    for path in ["", ".bobbit", ".bobbit/state", ".bobbit/state/sessions.json"] {
        for format in [json!(null), json!("bobbit")] {
            let mut other = Sidecar::start();
            let report = other.ok("session/import", json!({"path": project.join(path), "format": format}));
            assert_eq!((&ids(&report), &report["problems"]), (&expected, &json!([])), "{path}");
            assert!(other.bundle(&expected[0]) == first.bundle(&expected[0]), "{path}");
        }
    }
}

#[test]
fn the_older_array_is_upgraded_as_bobbit_does() {
    let mut sidecar = Sidecar::start();
    let report = sidecar.import(sample("v1-array"));
    assert_eq!(each(&report["skipped"], "reason"), json!(["row 3 has no id", "row 4 has no id"]));
    let loaded = ids(&report).into_iter().map(|id| {
        let session = sidecar.get(&id);
        let millis = |key: &str| session[key].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond();
        let own = json!({"id": session["origin"]["nativeId"], "createdAt": millis("createdAt"), "lastActivity": millis("updatedAt")});
        let parts = [&session["bindings"], &session["metadata"], &own].into_iter().filter(|part| part.is_object());
        parts.cloned().fold(pick(&session, &["title", "cwd"]), with)
    });
    assert_eq!(loaded.collect::<Value>(), upstream("/stores/v1-array/loaded"));
}

#[test]
fn an_unusable_registry_falls_back_to_a_backup_or_is_an_error() {
    let mut sidecar = Sidecar::start();
    let report = sidecar.import(sample("edited-corrupt-primary"));
    assert_eq!(each(&report["sessions"], "nativeId"), each(&upstream("/stores/edited-corrupt-primary/loaded"), "id"));
    let message = report["problems"][0]["message"].as_str().unwrap();
    assert!(message.contains("is read from sessions.json.bak.1, because the file is not valid JSON"), "{message}");

    let folder = sidecar.home.path("state");
    copy("edited-unknown-version", &folder);
    write(folder.join("sessions.json.bak.1"), "{");
    let error = sidecar.error("session/import", json!({"path": folder}));
    assert_eq!(
        each(&error["data"]["problems"], "message"),
        json!(["the file has version 3, which is unknown, and there is no usable backup beside it"])
    );
    write(folder.join("sessions.json.bak.3"), r#"[{"id": "saved"}]"#);
    assert_eq!(each(&sidecar.import(&folder)["sessions"], "nativeId"), json!(["saved"]));
}

#[test]
fn a_path_in_a_row_is_never_opened_and_a_transcript_found_later_extends_the_session() {
    let mut sidecar = Sidecar::start();
    copy("transcripts", &sidecar.home.path("shop/outside"));
    let paths = [json!(sidecar.home.path("shop/outside").join(LINEAR)), json!(format!("../../outside/{LINEAR}"))];
    let rows = json!([{"id": "a", "agentSessionFile": paths[0]}, {"id": "b", "agentSessionFile": paths[1]}]);
    let path = registry(&sidecar, rows);
    let report = sidecar.import(&path);
    let missing = |id| format!("session {id} has no entries, because its transcript \"{LINEAR}\" was not found");
    assert_eq!(each(&report["problems"], "message"), json!([missing("a"), missing("b")]));
    assert_eq!(sidecar.entries(&ids(&report)[0]), json!([]));

    copy("transcripts", &sidecar.home.path("shop/.bobbit/agent/sessions/--shop--"));
    assert_eq!(each(&sidecar.import(&path)["sessions"], "status"), json!(["extended", "extended"]));
    assert_eq!(sidecar.get(&ids(&report)[0])["entryCount"], 4);
}

#[test]
fn a_session_keeps_only_its_own_row_and_follows_changes_to_it() {
    let (mut sidecar, mut alone) = (Sidecar::start(), Sidecar::start());
    let own = json!({"id": "a", "title": "One", "staffId": "7", "readOnly": true, "lastActivity": 1000});
    let id = ids(&sidecar.import(registry(&sidecar, json!([own, {"id": "b"}])))).remove(0);
    alone.import(registry(&alone, json!([own])));
    assert!(sidecar.bundle(&id) == alone.bundle(&id));

    let path = registry(&sidecar, json!([with(own, json!({"title": "Two", "lastActivity": 2000}))]));
    assert_eq!(sidecar.import_one(path), (id.clone(), "extended".to_owned()));
    assert_eq!(
        pick(&sidecar.get(&id), &["title", "updatedAt", "bindings", "config"]),
        json!({
            "title": "Two", "updatedAt": "1970-01-01T00:00:02.000Z", "bindings": {"staffId": "7"},
            "config": {"approval": "interactive", "sandbox": "readOnly"},
        })
    );
}

#[test]
fn delegates_are_subagents_and_a_cycle_is_broken() {
    let mut sidecar = Sidecar::start();
    let rows = [("grandchild", "child"), ("child", "lead"), ("lead", ""), ("x", "y"), ("y", "x"), ("orphan", "gone")];
    let rows = rows.map(|(id, parent)| json!({"id": id, "title": id, "delegateOf": parent}));
    let report = sidecar.import(registry(&sidecar, json!(rows)));
    assert_eq!(each(&report["sessions"], "nativeId"), json!(["lead", "orphan", "x"]));
    assert_eq!(each(&report["sessions"], "subagentCount"), json!([2, 0, 1]));
    let children = sidecar.list(json!({"parentSessionId": ids(&report)[0]}));
    let grandchildren = sidecar.list(json!({"parentSessionId": children[0]["sessionId"]}));
    assert_eq!([each(&children, "title"), each(&grandchildren, "title")], [json!(["child"]), json!(["grandchild"])]);
}
