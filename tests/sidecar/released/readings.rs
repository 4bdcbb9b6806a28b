//! A reader that makes other records needs a new version. Otherwise stored sessions would not be read again, and would
//! not match their files.

use std::collections::BTreeSet;
use std::path::Path;

use pretty_assertions::assert_eq;
use serde_json::{Map, Value};

use crate::support::released::Release;
use crate::support::{Sidecar, database, fixture, schema, with, write};

/// Inputs below `tests/fixtures`, for the formats and databases that have no recorded cases.
const MORE_INPUTS: &[&str] = &[
    "recorded/goose/subagent-compact/sessions.db.sql",
    "recorded/opencode/v2-subagent/opencode.db.sql",
    "reported/opencode-channel-database/home/.local/share/opencode/opencode-stable.db.sql",
    "systems/agentkit/data",
    "systems/agentkit/simple-session",
    "systems/agentkit/tapes/several-handoffs.jsonl",
    "systems/atif",
    "systems/bobbit/state",
    "systems/bobbit/v1-array",
    "systems/cleveragents/plain.json",
    "systems/cleveragents/with-linked-plans.json",
    "systems/cline",
    "systems/cursor/projects",
    "systems/cursor/state.sql",
    "systems/qwen-code",
    "systems/sessions-table/sessions.sql",
    "systems/vscode-chat",
];

#[derive(Default)]
struct Readings {
    heads: Map<String, Value>,
    formats: BTreeSet<String>,
    subagents: usize,
}

impl Readings {
    fn of_all_inputs() -> Self {
        let (mut readings, mut sidecar) = (Self::default(), Sidecar::start());
        crate::recorded::cases().iter().for_each(|(case, _)| drop(sidecar.import(case)));
        readings.add("", &mut sidecar);
        for input in MORE_INPUTS {
            let (mut sidecar, mut path) = (Sidecar::start(), fixture(input));
            if input.ends_with(".sql") {
                let script = std::mem::replace(&mut path, sidecar.home.path("theirs.db"));
                database(&path, script);
            }
            sidecar.import(path);
            readings.add(&format!("{input} "), &mut sidecar);
        }
        readings
    }

    /// Each head is named by `prefix`, its session's id, and the version of its reader if that is not 1.
    fn add(&mut self, prefix: &str, sidecar: &mut Sidecar) {
        let all = "SELECT id, (SELECT value FROM attributes WHERE session_id = id AND key = 'readers') AS readers FROM sessions";
        for row in sidecar.home.query(all).as_array().unwrap() {
            let (id, readers) = (row["id"].as_str().unwrap(), row["readers"].as_str().unwrap_or_default());
            let session = sidecar.get(id);
            self.heads.insert(format!("{prefix}{id}{readers}"), session["head"].clone());
            self.formats.insert(session["origin"]["format"].as_str().unwrap().to_owned());
            self.subagents += usize::from(session["parentSessionId"].is_string());
        }
    }
}

pub fn imported_heads() -> Value {
    Readings::of_all_inputs().heads.into()
}

#[test]
fn a_reader_makes_the_same_records_as_at_its_release_or_has_a_new_version() {
    let Readings { heads, formats, subagents } = Readings::of_all_inputs();
    let now = Value::from(heads);
    for release in Release::all() {
        let mut then = release.json("heads.json");
        then.as_object_mut().unwrap().retain(|reading, _| now.get(reading).is_some());
        assert_eq!(with(now.clone(), then), now);
    }

    // A release says nothing of a later reader, or of an input that it did not have.
    let pinned = fixture("heads.json");
    if std::env::var_os("UPDATE_HEADS").is_some() {
        write(&pinned, format!("{now:#}\n"));
    }
    let advice = "raise the reader's version if it has been released, and run `UPDATE_HEADS=1 cargo test readings`";
    assert_eq!(now, read_json(&pinned), "{advice}");

    let ours = ["bundle", "html", "markdown"].map(str::to_owned);
    let all = schema::DOCUMENT["components"]["schemas"]["Format"]["enum"].clone();
    assert_eq!(&formats | &ours.into(), serde_json::from_value(all).unwrap());
    assert!(subagents > 0);
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}
