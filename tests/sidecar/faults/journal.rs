//! The rollback journal, which a database on a network file system gets. With it, a read holds up every writer.

use std::io::Read;
use std::process::Stdio;

use pretty_assertions::assert_eq;
use serde_json::json;

use super::crowd::together;
use super::{hello, transcript};
use crate::support::claude::{lines, record};
use crate::support::{Home, Sidecar, files, texts, user, with};

pub fn start_with(home: &Home, journal: &str) -> Sidecar {
    let mut command = home.command();
    command.env("THREADKEEP_JOURNAL", journal);
    home.spawn(command)
}

fn is_in_wal(home: &Home) -> bool {
    home.query("PRAGMA journal_mode") == json!([{"journal_mode": "wal"}])
}

#[test]
fn a_database_leaves_wal_for_every_process_until_one_is_told_to_return() {
    let home = Home::new();
    home.sidecar().create("s", &[user("in the wal")]);
    let error = start_with(&home, "off").error("initialize", hello());
    assert!(error["message"].as_str().unwrap().contains("must be `wal` or `rollback`"), "{error}");
    start_with(&home, "rollback").initialized(json!({})).append("s", &[user("told")]);

    let mut command = home.command();
    command.env_remove("THREADKEEP_LOG").stderr(Stdio::piped());
    let mut untold = home.spawn(command).initialized(json!({}));
    untold.append("s", &[user("untold")]);
    let (mut stderr, mut log) = (untold.process.stderr.take().unwrap(), String::new());
    drop(untold);
    stderr.read_to_string(&mut log).unwrap();
    assert_eq!((is_in_wal(&home), log.matches("rollback journal").count()), (false, 1));

    start_with(&home, "wal").initialized(json!({}));
    assert_eq!(texts(&home.sidecar().entries("s")), ["in the wal", "told", "untold"]);
    assert!(is_in_wal(&home));
}

#[test]
fn long_calls_of_several_processes_do_not_deadlock() {
    let home = Home::new();
    let mut sidecars: Vec<_> = (0..4).map(|_| start_with(&home, "rollback")).collect();
    together(&mut sidecars, |number, sidecar| {
        let (id, fork, secret) = (format!("s{number}"), format!("f{number}"), format!("hunter{number}"));
        sidecar.ok("initialize", hello());
        sidecar.create(&id, &[user("u"), with(user("key"), json!({"content": secret}))]);
        let backup = home.path(&format!("{id}.db"));
        for (method, params) in [
            ("session/switch", json!({"sessionId": id})),
            ("session/fork", json!({"sessionId": id, "newSessionId": fork})),
            ("session/search", json!({"query": secret})),
            ("session/export", json!({"sessionId": id, "path": home.path(&id), "format": "codex", "cwd": "/w"})),
            ("session/import", json!({"path": home.path(&id)})),
            ("store/backup", json!({"path": backup})),
            ("session/import", json!({"path": backup, "only": id})),
            ("session/erase", json!({"sessionId": id, "entryId": "key", "secret": secret})),
            ("session/delete", json!({"sessionId": fork})),
            ("session/purge", json!({"sessionId": fork})),
            ("store/rebuild", json!({})),
        ] {
            sidecar.ok(method, params);
        }
        sidecar.assert_verifies();
    });
    assert!(!is_in_wal(&home));
    assert!(files(&home.path("state")).values().all(|bytes| memchr::memmem::find(bytes, b"hunter").is_none()));
}

#[test]
fn an_import_that_copies_from_the_store_does_not_wait_for_its_own_read() {
    let home = Home::new();
    let mut sidecar = start_with(&home, "rollback").initialized(json!({}));
    let (id, _) = sidecar.import_one(transcript(&home, 8));
    let export = json!({"sessionId": id, "path": home.path("agent"), "format": "claude-code", "cwd": "/elsewhere"});
    let exported = sidecar.ok("session/export", export);

    // Both sides go on, so the import makes a fork, whose start is read from the store while it is staged.
    sidecar.append(&id, &[user("here")]);
    let main = exported["files"][0].as_str().unwrap();
    let text = std::fs::read_to_string(main).unwrap();
    let records = text.lines().rev().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let last = records.into_iter().find_map(|record| record["uuid"].as_str().map(str::to_owned)).unwrap();
    let there = with(record("user", "there", &last), json!({"sessionId": exported["nativeId"]}));
    std::fs::write(main, text + &lines(&[there])).unwrap();

    let (fork, status) = sidecar.import_one(main);
    assert_eq!(status, "forked");
    assert_eq!(sidecar.get(&fork)["entryCount"], sidecar.get(&id)["entryCount"]);
}
