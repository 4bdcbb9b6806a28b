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
