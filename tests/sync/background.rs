//! A sidecar that syncs by itself.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use pretty_assertions::assert_eq;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::agents::open_in_editor;
use crate::Remote;
use crate::support::{Home, Sidecar, config, eventually, user, write};

pub const BACKGROUND_SETTINGS: &str = "[sync]\nprojects = ['/work/shop']\ninterval_seconds = 1";

fn await_conversations(machine: &mut Sidecar, expected: &[&str]) {
    eventually(|| Some(machine.conversations()).filter(|found| found != expected).map_or(Ok(()), Err));
}

fn create(machine: &mut Sidecar, id: &str, cwd: &str) {
    machine.ok("session/create", json!({"sessionId": id, "cwd": cwd, "config": config()}));
    machine.append(id, &[user(id)]);
}

#[test]
fn only_the_chosen_projects_travel_and_an_outage_is_made_up_for() {
    let mut remote = Remote::start();
    let [mut laptop, mut desktop] = [(); 2].map(|()| remote.home(BACKGROUND_SETTINGS).sidecar());
    create(&mut laptop, "diary", "/home/diary");
    create(&mut laptop, "shop", "/work/shop");
    await_conversations(&mut desktop, &["shop"]);

    remote.go_offline();
    desktop.say("shop", "offline");
    remote.come_back();
    await_conversations(&mut laptop, &["diary", "shop offline"]);
    assert_eq!(remote.session_ids(), ["shop"]);
}

#[test]
fn a_session_in_use_keeps_its_history_when_it_has_diverged() {
    let remote = Remote::start();
    let (mut laptop, home) = (remote.machine(), remote.home(""));
    let mut desktop = home.sidecar();
    create(&mut laptop, "s", "/work/shop");
    laptop.push();
    desktop.pull();
    laptop.say("s", "laptop");
    laptop.push();
    desktop.say("s", "desktop");

    let settings = home.path(".config/threadkeep/config.toml");
    std::fs::write(&settings, std::fs::read_to_string(&settings).unwrap() + BACKGROUND_SETTINGS).unwrap();
    let mut desktop = desktop.restart();
    await_conversations(&mut desktop, &["s desktop", "s desktop"]);
    eventually(|| {
        laptop.pull();
        Some(laptop.conversations()).filter(|found| found != &["s desktop", "s laptop"]).map_or(Ok(()), Err)
    });
    desktop.sync();
    assert_eq!(desktop.bundles(), laptop.bundles());
}

/// While the test holds this, no process syncs that home in the background, so only its last push can send anything.
fn sync_lock(home: &Home) -> std::fs::File {
    let lock = std::fs::File::create(write(home.path("state/sessions.db-sync"), "")).unwrap();
    lock.lock().unwrap();
    lock
}

#[test]
fn a_sidecar_pushes_its_last_turn_as_it_ends() {
    let endings: [fn(&mut Sidecar); 2] = [
        |sidecar| {
            sidecar.ok("shutdown", json!({}));
            sidecar.send("exit", json!({}));
        },
        |sidecar| drop(sidecar.process.stdin.take()),
    ];
    let remote = Remote::start();
    let (home, mut desktop) =
        (remote.home(&format!("{BACKGROUND_SETTINGS}\nexit_wait_seconds = 60")), remote.machine());
    let _lock = sync_lock(&home);
    for (end, id) in endings.into_iter().zip(["a", "b"]) {
        let mut laptop = home.sidecar();
        create(&mut laptop, id, "/work/shop");
        create(&mut laptop, &format!("diary-{id}"), "/home/diary");
        end(&mut laptop);
        assert!(laptop.wait().success());
        assert_eq!(desktop.pull(), [format!("pulled {id} created")]);
    }
}

#[test]
fn a_watch_and_an_editor_s_proxy_push_as_they_end() {
    let remote = Remote::start();
    let (home, mut desktop) =
        (remote.home(&format!("{BACKGROUND_SETTINGS}\nexit_wait_seconds = 60")), remote.machine());
    let _lock = sync_lock(&home);

    let mut watch = home.command().args(["import", "--watch"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut remarks = BufReader::new(watch.stderr.take().unwrap()).lines();
    remarks.find(|line| line.as_ref().unwrap().contains("watching")).unwrap().unwrap();
    create(&mut home.sidecar(), "watched", "/work/shop");
    kill_process(Pid::from_child(&watch), Signal::INT).unwrap();
    assert!(watch.wait().unwrap().success());
    assert_eq!(desktop.pull(), ["pulled watched created"]);

    let mut proxy = open_in_editor(&home, "/work/shop");
    home.sidecar().say("s", "last");
    proxy.wait().unwrap();
    assert_eq!(desktop.pull(), ["pulled s created"]);
}
