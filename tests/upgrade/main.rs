//! The upgrade from version 0.1.0, with that version's own binary. `tests/upgrade/run` builds it and runs these.
#![cfg(unix)]

#[expect(unused, reason = "the sync tests use the rest")]
#[path = "../sync/machine.rs"]
mod machine;
#[expect(unused, reason = "the sync tests use the rest")]
#[path = "../postgres/server.rs"]
mod server;
#[expect(unused, reason = "the sidecar tests use the rest")]
#[path = "../sidecar/support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use machine::converge;
use pretty_assertions::assert_eq;
use serde_json::{Value, json};
use server::Server as Remote;
use support::misread::{REPAIRED, transcript};
use support::{Home, Sidecar, claude, config, each, fixture, rounded, texts, user, write};

/// Version 0.1.0 refuses a setting for backups, so its homes have none.
fn released_on(home: &Home) -> Sidecar {
    let mut sidecar = home.spawn(home.command_of(&PathBuf::from(std::env::var_os("RELEASED_BIN").unwrap())));
    sidecar.is_checked = false;
    sidecar
}

fn released(home: &Home) -> Sidecar {
    released_on(home).initialized(json!({}))
}

/// Version 0.1.0 has no reader for these, so their sessions would rightly be new after an upgrade.
const NEWER_FORMATS: [&str; 7] = ["atif", "cline", "copilot-cli", "cursor", "goose", "qwen-code", "vscode-chat"];

/// Imports every case that 0.1.0 can read, damaged ones too, and returns the sessions' reports.
fn import_everything(sidecar: &mut Sidecar) -> Vec<Value> {
    let corpus = std::env::var_os("THREADKEEP_CORPUS").map(|folder| std::path::absolute(folder).unwrap());
    let mut reports = Vec::new();
    let listed = ["recorded", "systems"].into_iter().flat_map(|name| std::fs::read_dir(fixture(name)).unwrap());
    let mut folders = Vec::from_iter(listed.map(|entry| entry.unwrap().path()));
    folders.retain(|path| path.is_dir() && !NEWER_FORMATS.iter().any(|format| path.ends_with(format)));
    folders.sort();
    for path in folders.into_iter().chain(corpus) {
        let report =
            sidecar.call("session/import", json!({"path": path})).unwrap_or_else(|mut error| error["data"].take());
        reports.extend_from_slice(report["sessions"].as_array().unwrap());
    }
    reports
}

/// A store that 0.1.0 has filled, and what that version reads from it.
struct Filled {
    backup: Vec<u8>,
    sessions: Value,
    bundles: BTreeMap<String, String>,
}

static FILLED: LazyLock<Filled> = LazyLock::new(|| {
    let mut old = released(&Home::with_backups());
    import_everything(&mut old);
    old.ok("store/backup", json!({"path": old.home.path("backup.db")}));
    let backup = std::fs::read(old.home.path("backup.db")).unwrap();
    Filled { backup, sessions: old.every_session(), bundles: old.bundles() }
});

fn filled_home(home: Home) -> Home {
    write(home.database(), &FILLED.backup);
    home
}

#[track_caller]
fn assert_whole(sidecar: &mut Sidecar) {
    assert_eq!(sidecar.ok("store/verify", json!({}))["problems"], json!([]));
    assert!(sidecar.bundles() == FILLED.bundles);
    let mut sessions = sidecar.every_session();
    forget_new_prices(&mut sessions, &FILLED.sessions);
    for (id, before) in FILLED.sessions.as_object().unwrap() {
        assert_eq!(rounded(sessions[id].take()), rounded(before.clone()));
    }
}

/// A usage that 0.1.0 could not price in full costs more now, since the table of prices knows more models.
fn forget_new_prices(now: &mut Value, before: &Value) {
    if let Some(items) = now.as_array_mut() {
        return items.iter_mut().enumerate().for_each(|(index, item)| forget_new_prices(item, &before[index]));
    }
    let Some(members) = now.as_object_mut() else { return };
    if before["costIncomplete"] == true {
        assert!(members["costUsd"].as_f64().unwrap_or(0.0) + 1e-9 >= before["costUsd"].as_f64().unwrap_or(0.0));
        members.retain(|name, _| !name.starts_with("cost"));
        let costs = before.as_object().unwrap().iter().filter(|(name, _)| name.starts_with("cost"));
        members.extend(costs.map(|(name, value)| (name.clone(), value.clone())));
    }
    members.iter_mut().for_each(|(name, value)| forget_new_prices(value, &before[name]));
}

#[test]
fn its_database_opens_whole_and_meets_the_same_files_without_a_fork() {
    let mut upgraded = filled_home(Home::with_backups()).sidecar();
    assert_whole(&mut upgraded);
    let mut news = import_everything(&mut upgraded);
    news.retain(|report| report["status"] == "created" || report["status"] == "forked");
    assert_eq!(news, [] as [Value; 0]);
    assert_eq!(upgraded.ids(), Vec::from_iter(FILLED.bundles.keys().cloned()));
    assert_eq!(upgraded.ok("store/verify", json!({}))["problems"], json!([]));
}

#[test]
fn its_backups_bundles_and_remote_open_whole() {
    let mut from_backup = Sidecar::start();
    from_backup.import(write(from_backup.home.path("backup.db"), &FILLED.backup));
    assert_whole(&mut from_backup);

    let mut from_bundles = Sidecar::start();
    for bundle in FILLED.bundles.values() {
        from_bundles.import(write(from_bundles.home.path("one.bundle"), bundle));
    }
    assert_whole(&mut from_bundles);

    let server = Remote::start();
    released(&filled_home(server.home(""))).push();
    let mut from_remote = server.machine();
    from_remote.pull();
    assert_whole(&mut from_remote);
}

#[test]
fn an_upgrade_that_is_killed_is_whole_or_absent() {
    let home = filled_home(Home::with_backups());
    let mut kills = 0;
    // Each attempt lives a little longer, until one has got through.
    while home.query("PRAGMA user_version") == json!([{"user_version": 1}]) {
        assert_eq!(released(&home).ids().len(), FILLED.bundles.len());
        let mut upgrading = home.spawn(home.command());
        upgrading.send("initialize", json!({"clientInfo": {"name": "test"}}));
        std::thread::sleep(Duration::from_millis(2 * kills));
        drop(upgrading);
        kills += 1;
    }
    assert!(kills > 3, "it was through after {kills} kills");
    assert_whole(&mut home.sidecar());
}

#[test]
fn it_refuses_an_upgraded_database_also_while_it_runs() {
    let home = Home::with_backups();
    let mut old = released(&home);
    old.create("s", &[user("a")]);
    let mut new = home.sidecar();
    let refusals = [
        old.error("session/append", json!({"sessionId": "s", "entries": [user("b")]})),
        released_on(&home).error("initialize", json!({"clientInfo": {"name": "test"}})),
    ];
    assert!(refusals.iter().all(|error| error["message"].as_str().unwrap().contains("newer")), "{refusals:?}");
    assert_eq!(texts(&new.entries("s")), ["a"]);
}

#[test]
fn its_exports_and_purges_are_remembered() {
    let home = Home::with_backups();
    let mut old = released(&home);
    old.ok("session/create", json!({"sessionId": "s", "cwd": "/work/shop", "config": config()}));
    old.say("s", "a");
    let exported = old.ok("session/export", json!({"sessionId": "s", "format": "pi", "path": home.path("")}));
    old.give_claude(&claude::chat(&["gone"]));
    let (purged, _) = old.import_one(home.path(".claude"));
    old.purge(&purged);
    drop(old);

    let path = exported["files"][0].as_str().unwrap();
    let text = std::fs::read_to_string(path).unwrap();
    let last: Value = serde_json::from_str(text.lines().last().unwrap()).unwrap();
    let line =
        json!({"type": "message", "id": "b", "parentId": last["id"], "message": {"role": "user", "content": "b"}});
    write(path, text + &claude::lines(&[line]));
    let mut new = home.sidecar();
    assert_eq!(new.import_agents(), json!([{"status": "extended"}]));
    assert_eq!(new.conversations(), ["a b"]);
}

#[test]
fn a_session_that_it_misread_is_repaired_on_two_synced_machines() {
    let server = Remote::start();
    let [mut laptop, mut desk] = [(); 2].map(|()| released(&server.home("")));
    laptop.give_claude(&transcript());
    let (id, _) = laptop.import_one(laptop.home.path(".claude"));
    laptop.work_on(&id);
    let secret = laptop.entries(&id)[0]["id"].take();
    laptop.ok("session/erase", json!({"sessionId": id, "entryId": secret}));
    laptop.sync();
    desk.sync();
    let own_work = desk.own_work(&id);

    let mut laptop = laptop.restart();
    assert_eq!(laptop.import_agents(), json!([{"status": "unchanged", "reread": true}]));
    laptop.sync();
    let refusal = desk.error("remote/sync", json!({}))["message"].take();
    assert!(refusal.as_str().unwrap().contains("upgrade it"), "{refusal}");
    desk.say(&id, "while it waited");

    let mut desk = desk.restart();
    assert_eq!(desk.own_work(&id)[1], own_work[1]);
    let own_work = desk.own_work(&id);
    converge(&server, &mut [&mut desk, &mut laptop]);
    assert_eq!(each(&desk.list(json!({})), "sessionId"), json!([id]));
    assert_eq!(texts(&desk.window(&id))[1..], [&REPAIRED[1..], &["added here", "while it waited"]].concat());
    assert_eq!(laptop.own_work(&id), own_work);
    assert!(!desk.bundle(&id).contains("xyzzyplugh"));
}
