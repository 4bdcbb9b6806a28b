//! A disk that is full, closed or damaged: a clear error, nothing lost, and the same process goes on afterwards.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use pretty_assertions::assert_eq;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Value, json};

use super::{hello, sized, transcript, words};
use crate::support::{Home, Sidecar, each, files, texts, user, with};

/// A limit on the size of files stands in for a full disk, because it needs no privileges.
fn limit_files(sidecar: &Sidecar, bytes: Option<u64>) {
    let limit = Rlimit { current: bytes, maximum: None };
    prlimit(Some(Pid::from_child(&sidecar.process)), Resource::Fsize, limit).unwrap();
}

#[track_caller]
fn assert_says(error: &Value, kind: &str, cause: &str) {
    assert!(error["data"]["kind"] == kind && error["message"].as_str().unwrap().contains(cause), "{error}");
}

#[test]
fn appends_to_a_full_disk_are_refused_or_kept_and_go_on_once_there_is_room() {
    let text = words(20_000);
    for step in 0..sized(2, 40) {
        let mut sidecar = Sidecar::start();
        sidecar.create("s", &[]);
        let used = sidecar.home.path("state/sessions.db-wal").metadata().unwrap().len();
        limit_files(&sidecar, Some(used + 70_001 * step / sized(1, 10)));

        // They are sent together, so that some share the commit that fails.
        let entries: Vec<_> = (0..20).map(|n| with(user(&format!("e{n}")), json!({"content": text[n..]}))).collect();
        entries
            .iter()
            .for_each(|entry| _ = sidecar.send("session/append", json!({"sessionId": "s", "entries": [entry]})));
        let (kept, refused): (Vec<_>, Vec<_>) = entries.into_iter().partition(|_| {
            let reply = sidecar.receive();
            reply.get("error").inspect(|error| assert_says(error, "storage", "free space")).is_none()
        });
        assert!(!refused.is_empty());
        for reader in [&mut sidecar.home.sidecar(), &mut sidecar] {
            assert_eq!(each(&reader.entries("s"), "id"), each(&json!(kept), "id"));
        }

        limit_files(&sidecar, None);
        sidecar.append("s", &refused);
        assert_eq!(each(&sidecar.assert_durable("s").entries("s"), "id"), each(&json!([kept, refused].concat()), "id"));
    }
}

#[test]
fn a_start_an_import_an_export_and_a_backup_on_a_full_disk_leave_nothing_and_work_later() {
    let mut sidecar = Sidecar::fresh();
    let (source, out) = (transcript(&sidecar.home, 1), sidecar.home.path("out"));
    sidecar.error("session/active", json!({}));
    limit_files(&sidecar, Some(40_000));
    assert_says(&sidecar.error("initialize", hello()), "storage", "free space");
    limit_files(&sidecar, Some(600_000));
    sidecar.ok("initialize", hello());

    assert_says(&sidecar.error("session/import", json!({"path": source})), "storage", "free space");
    assert_eq!(sidecar.list(json!({})), json!([]));
    limit_files(&sidecar, None);
    let (id, status) = sidecar.import_one(&source);
    assert_eq!(status, "created");

    let calls = [
        ("session/export", json!({"sessionId": id, "path": out.join("s.bundle")})),
        ("session/export", json!({"sessionId": id, "path": out, "format": "claude-code"})),
        ("store/backup", json!({"path": out.join("backup.db")})),
    ];
    limit_files(&sidecar, Some(100_000));
    for (method, params) in &calls {
        assert_says(&sidecar.error(method, params.clone()), "exportFailed", "cannot write");
        assert_eq!(files(&out).len(), 0);
    }
    limit_files(&sidecar, None);
    calls.into_iter().for_each(|(method, params)| _ = sidecar.ok(method, params));
    sidecar.assert_verifies();
}

fn set_mode(path: &Path, mode: u32) {
    std::fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn what_is_read_only_is_refused_until_it_is_writable() {
    let home = Home::new();
    let start = || home.spawn(home.unprivileged_command());
    let mut first = start();
    set_mode(&home.path(""), 0o500);
    assert_says(&first.error("initialize", hello()), "storage", "Permission denied");
    set_mode(&home.path(""), 0o700);
    first.ok("initialize", hello());
    first.create("s", &[user("kept")]);

    let export = json!({"sessionId": "s", "path": home.path("s.bundle")});
    set_mode(&home.path(""), 0o500);
    assert_says(&first.error("session/export", export.clone()), "exportFailed", "Permission denied");
    set_mode(&home.path(""), 0o700);
    first.ok("session/export", export);
    first.process.stdin.take();
    first.wait();

    for (path, closed, open) in [(home.path("state"), 0o500, 0o700), (home.database(), 0o400, 0o600)] {
        // The last connection to close takes the WAL with it.
        home.query("SELECT id FROM sessions");
        let mut sidecar = start();
        set_mode(&path, closed);
        assert_says(&sidecar.error("initialize", hello()), "storage", "writable");
        set_mode(&path, open);
        sidecar.ok("initialize", hello());
        sidecar.append("s", &[user("later")]);
        assert_eq!(texts(&sidecar.entries("s")), ["kept", "later"]);
    }
}

#[test]
fn a_damaged_file_is_reported_and_left_as_it_is_until_a_backup_replaces_it() {
    let mut original = Sidecar::start();
    original.create("s", &[user("kept")]);
    let backup = original.home.path("backup.db");
    original.ok("store/backup", json!({"path": backup}));
    let intact = std::fs::read(backup).unwrap();

    let scribbled = |from: usize| [&intact[..from], &vec![0xAA; intact.len() - from]].concat();
    for damaged in [intact[..intact.len() / 2].to_vec(), scribbled(0), scribbled(100), scribbled(4096)] {
        let mut sidecar = Sidecar::fresh();
        let database = crate::support::write(sidecar.home.database(), &damaged);
        let error = sidecar.error("initialize", hello());
        assert_eq!(error["data"], json!({"kind": "storage"}), "{error}");
        assert!(std::fs::read(&database).unwrap() == damaged);

        std::fs::write(&database, &intact).unwrap();
        sidecar.ok("initialize", hello());
        assert_eq!(texts(&sidecar.entries("s")), ["kept"]);
    }
}
