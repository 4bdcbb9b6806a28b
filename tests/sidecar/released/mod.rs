//! What a release wrote stays readable, and what it offered stays on offer.

mod sample;
mod surface;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::released::Release;
use crate::support::{Sidecar, each, files, user, with};

/// What a store knows besides its sessions.
fn local_state(sidecar: &mut Sidecar) -> Value {
    let mut other = sidecar.home.spawn(sidecar.home.command());
    let mut switch = |id| sidecar.call("session/switch", json!({"sessionId": id, "dryRun": true})).map(drop).err();
    json!({
        "consent": [switch("accepted"), switch("unaccepted")],
        "lastSessionId": other.ok("initialize", json!({"clientInfo": {"name": "test"}}))["lastSessionId"],
        "order": each(&sidecar.list(json!({})), "sessionId"),
        "hits": sidecar.all("session/search", json!({"query": "teapots"}), "hits"),
        "usage": sidecar.ok("usage/totals", json!({"groupBy": ["day", "cwd", "model", "agent"]})),
        "view": sidecar.home.query("SELECT * FROM sessions ORDER BY id"),
    })
}

/// The head that each recorded session imports with.
fn imported_heads() -> Value {
    let mut sidecar = Sidecar::start();
    crate::recorded::cases().iter().for_each(|(case, _)| drop(sidecar.import(case)));
    let head = |each: &Value| (each["sessionId"].as_str().unwrap().to_owned(), each["head"].clone());
    sidecar.list(json!({})).as_array().unwrap().iter().map(head).collect()
}

/// Otherwise an upgrade would make a fork of every session that is imported again.
#[test]
fn the_readers_make_the_same_records_as_when_they_were_released() {
    let now = imported_heads();
    for release in Release::all() {
        assert_eq!(with(now.clone(), release.json("heads.json")), now);
    }
}

#[test]
fn each_released_database_opens_whole_and_can_be_continued() {
    for release in Release::all() {
        let mut sidecar = release.home().sidecar();
        assert_eq!(sidecar.every_session(), release.json("sessions.json"));
        assert_eq!(local_state(&mut sidecar), release.json("local.json"));
        for (name, bundle) in files(&release.0.join("bundles")) {
            assert!(sidecar.bundle(name.file_stem().unwrap().to_str().unwrap()).as_bytes() == bundle, "{name:?}");
        }
        sidecar.append("full", &[user("later")]);
        sidecar.assert_durable("full");
    }
}

#[test]
fn each_released_bundle_opens_whole() {
    for release in Release::all() {
        let mut sidecar = Sidecar::start();
        sidecar.import(release.0.join("bundles"));
        assert_eq!(sidecar.every_session(), release.json("sessions.json"));
    }
}
