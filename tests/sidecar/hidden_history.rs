//! Ways in which a session that is intact on disk could drop out of sight.

use std::fs::File;
use std::time::SystemTime;

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::support::claude::{ID, chat, lines, long_chat, record};
use crate::support::{Sidecar, each, texts, with, write};

#[test]
fn a_folder_name_and_an_agents_index_decide_nothing() {
    let mut sidecar = Sidecar::start();
    let project = sidecar.home.path(".claude/projects/-w-a-b");
    write(project.join("sessions-index.json"), r#"{"version":1,"entries":[]}"#);
    let folders = [("/w/a-b", ID.to_owned()), ("/w/a/b", ID.replace('a', "b"))];
    for (cwd, id) in &folders {
        let prompt = with(record("user", cwd, ""), json!({"cwd": cwd, "sessionId": id}));
        write(project.join(format!("{id}.jsonl")), lines(&[prompt]));
    }
    sidecar.import(sidecar.home.path(""));
    for (cwd, _) in folders {
        assert_eq!(each(&sidecar.list(json!({"cwd": cwd})), "displayTitle"), json!([cwd]));
    }
}

#[test]
fn the_users_last_title_wins_however_far_from_the_end_it_is() {
    let mut sidecar = Sidecar::start();
    let titles = lines(&[
        json!({"type": "custom-title", "customTitle": "first"}),
        json!({"type": "custom-title", "customTitle": "second"}),
        json!({"type": "ai-title", "aiTitle": "the agent's"}),
    ]);
    sidecar.import_one(write(sidecar.home.path(&format!("{ID}.jsonl")), titles + &long_chat(40)));
    assert_eq!(each(&sidecar.list(json!({})), "displayTitle"), json!(["second"]));
}

#[test]
fn a_source_that_is_old_emptied_or_gone_takes_nothing_with_it() {
    let mut sidecar = Sidecar::start();
    let path = write(sidecar.home.path(&format!("p/{ID}.jsonl")), chat(&["a", "b"]));
    File::options().write(true).open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let (id, _) = sidecar.import_one(&path);
    let before = sidecar.bundle(&id);

    write(&path, lines(&[json!({"type": "permission-mode", "permissionMode": "default", "sessionId": ID})]));
    sidecar.call("session/import", json!({"path": path})).ok();
    std::fs::remove_file(&path).unwrap();
    sidecar.error("session/import", json!({"path": path.parent()}));

    let mut sidecar = sidecar.restart();
    assert_eq!(each(&sidecar.list(json!({})), "sessionId"), json!([id]));
    assert_eq!(texts(&sidecar.window(&id)), ["a", "b"]);
    assert_eq!(sidecar.bundle(&id), before);
}

#[test]
fn records_out_of_order_cost_no_turn() {
    // Each is `uuid<parent`, and the uuid's first letter tells its type.
    let compose = |link: &str| {
        let (uuid, parent) = link.split_once('<').unwrap_or((link, ""));
        match &uuid[..1] {
            "a" => record("assistant", uuid, parent),
            "e" => with(record("system", uuid, parent), json!({"subtype": "api_error"})),
            "h" => record("attachment", uuid, parent),
            "m" => with(record("user", uuid, parent), json!({"isMeta": true})),
            _ => record("user", uuid, parent),
        }
    };
    let cases = [
        ("q1 a1<q1 e<q1 m<e q2<m a2<q2", "q1 m q2 a2", "q1 a1 m q2 a2"),
        ("q1 e<q1 a1<q1 q2<e a2<q2", "q1 q2 a2", "q1 a1 q2 a2"),
        ("h<q1 q1 a1<h", "q1 a1", "q1 a1"),
        ("q1 a1<q1 a2<q2 q2<a1 q3<a2", "q1 a1 q2 a2 q3", "q1 a1 q2 a2 q3"),
        ("q1 a1<lost", "q1 a1", "q1 a1"),
    ];
    for (links, window, history) in cases {
        let mut sidecar = Sidecar::start();
        let records: Vec<_> = links.split(' ').map(compose).collect();
        let report = sidecar.import(write(sidecar.home.path("chat.jsonl"), lines(&records)));
        let id = report["sessions"][0]["sessionId"].as_str().unwrap().to_owned();
        let mut entries = sidecar.entries(&id);
        entries.as_array_mut().unwrap().retain(|entry| entry["kind"] == "message");
        assert_eq!([texts(&sidecar.window(&id)).join(" "), texts(&entries).join(" ")], [window, history], "{links}");
    }
}
