//! What a release wrote stays readable, and what it offered stays on offer.

mod sample;
mod surface;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::released::Release;
use crate::support::{Sidecar, each, files, rounded, user, with};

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

/// The head that each recorded session imports with, by its id and the version of its reader if that is not 1.
fn imported_heads() -> Value {
    let mut sidecar = Sidecar::start();
    crate::recorded::cases().iter().for_each(|(case, _)| drop(sidecar.import(case)));
    let head = |each: &Value| {
        let id = each["sessionId"].as_str().unwrap();
        let readers =
            sidecar.home.query(&format!("SELECT value FROM attributes WHERE session_id = '{id}' AND key = 'readers'"));
        (id.to_owned() + readers[0]["value"].as_str().unwrap_or_default(), each["head"].clone())
    };
    let sessions = sidecar.home.sidecar().list(json!({}));
    sessions.as_array().unwrap().iter().map(head).collect()
}

/// Otherwise stored sessions would not be read again, and would not match their files.
#[test]
fn a_reader_makes_the_same_records_as_at_its_release_or_has_a_new_version() {
    let now = imported_heads();
    for release in Release::all() {
        let mut then = release.json("heads.json");
        then.as_object_mut().unwrap().retain(|reading, _| now.get(reading).is_some());
        assert_eq!(with(now.clone(), then), now);
    }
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
