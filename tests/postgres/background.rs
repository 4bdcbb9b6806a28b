//! A sidecar that syncs by itself.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::server::Server;
use crate::support::{Sidecar, config, eventually, user};

const SETTINGS: &str = "[sync]\nprojects = ['/work/shop']\ninterval_seconds = 1";

fn await_conversations(machine: &mut Sidecar, expected: &[&str]) {
    eventually(|| Some(machine.conversations()).filter(|found| found != expected).map_or(Ok(()), Err));
}

fn create(machine: &mut Sidecar, id: &str, cwd: &str) {
    machine.ok("session/create", json!({"sessionId": id, "cwd": cwd, "config": config()}));
    machine.append(id, &[user(id)]);
}

#[test]
fn only_the_chosen_projects_travel_and_an_outage_is_made_up_for() {
    let mut server = Server::start();
    let [mut laptop, mut desktop] = [(); 2].map(|()| server.home(SETTINGS).sidecar());
    create(&mut laptop, "diary", "/home/diary");
    create(&mut laptop, "shop", "/work/shop");
    await_conversations(&mut desktop, &["shop"]);

    server.crash();
    desktop.say("shop", "offline");
    server.restart(&[], "");
    await_conversations(&mut laptop, &["diary", "shop offline"]);
    assert_eq!(server.sql("SELECT id FROM threadkeep.sessions"), "shop");
}

#[test]
fn a_session_in_use_keeps_its_history_when_it_has_diverged() {
    let server = Server::start();
    let (mut laptop, home) = (server.machine(), server.home(""));
    let mut desktop = home.sidecar();
    create(&mut laptop, "s", "/work/shop");
    laptop.push();
    desktop.pull();
    laptop.say("s", "laptop");
    laptop.push();
    desktop.say("s", "desktop");

    let settings = home.path(".config/threadkeep/config.toml");
    std::fs::write(&settings, std::fs::read_to_string(&settings).unwrap() + SETTINGS).unwrap();
    let mut desktop = desktop.restart();
    await_conversations(&mut desktop, &["s desktop", "s desktop"]);
    eventually(|| {
        laptop.pull();
        Some(laptop.conversations()).filter(|found| found != &["s desktop", "s laptop"]).map_or(Ok(()), Err)
    });
    desktop.sync();
    assert_eq!(desktop.bundles(), laptop.bundles());
}
