//! What a release wrote stays readable, and what it offered stays on offer.

mod readings;
mod sample;
mod surface;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::released::Release;
use crate::support::{Sidecar, each, files, rounded, user};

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

#[test]
fn each_released_database_opens_whole_and_can_be_continued() {
    for release in Release::all() {
        let mut sidecar = release.home().sidecar();
        assert_eq!(sidecar.every_session(), release.json("sessions.json"));
        assert_eq!(rounded(local_state(&mut sidecar)), rounded(release.json("local.json")));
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
