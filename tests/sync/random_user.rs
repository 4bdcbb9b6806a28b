//! A user who changes sessions and syncs at random, and remembers what has to be there in the end.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Sidecar, config, handoff, user, with};

/// The first few. `SYNC_SEEDS=200` tries more histories, and `SYNC_SEEDS=17..18` only one.
pub fn seeds() -> Range<u64> {
    let seeds = std::env::var("SYNC_SEEDS").unwrap_or("5".to_owned());
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    first.parse().unwrap()..end.parse().unwrap()
}

fn secret_of(prompt: &str) -> String {
    format!("key-of-{prompt}-only")
}

#[derive(Default)]
pub struct RandomUser {
    said: BTreeSet<String>,
    /// What a user had before them when they purged a session or erased an entry.
    removed: BTreeSet<String>,
    erased: BTreeSet<String>,
    /// The prompts whose secret was erased.
    masked: BTreeSet<String>,
}

impl RandomUser {
    /// All that was said and not removed is on the machine, and nothing that was erased.
    #[track_caller]
    pub fn assert_nothing_is_lost(&self, machine: &mut Sidecar) {
        let all = String::from_iter(machine.bundles().into_values());
        let has = |name: &&String| all.contains(&format!("said {name}."));
        let lost: Vec<_> = self.said.difference(&self.removed).filter(|name| !has(name)).collect();
        let unmasked = self.masked.iter().filter(|name| all.contains(&secret_of(name)));
        let revived: Vec<_> = self.erased.iter().filter(has).chain(unmasked).collect();
        assert_eq!((lost, revived), (vec![], vec![]));
    }

    #[allow(dead_code, reason = "only a folder is searched for them")]
    pub fn erased_texts(&self) -> Vec<String> {
        let entries = self.erased.iter().map(|name| format!("said {name}."));
        entries.chain(self.masked.iter().map(|name| secret_of(name))).collect()
    }

    pub fn act(&mut self, machine: &mut Sidecar, name: &str, rng: &mut Rng) {
        // Ids of forks depend on the clock, so sessions are chosen by what they say.
        let mut sessions: Vec<_> = machine.ids_on(&["active", "archived"]);
        sessions.sort_by_cached_key(|id| crate::support::texts(&machine.entries(id)));
        let prompt = with(
            user(name),
            json!({"content": format!("said {name}. {}", secret_of(name)), "partial": rng.u8(..3) == 0}),
        );
        let Some(id) = rng.choice(sessions).filter(|_| rng.u8(..25) > 0) else {
            eprintln!("create {name}");
            self.said.insert(name.to_owned());
            return machine.create(name, &[prompt]);
        };
        let entry = rng.choice(machine.entries(&id).as_array().unwrap()).map(|entry| entry["id"].clone()).unwrap();
        let trashed = rng.choice(machine.ids_on(&["trashed"]));
        let mut entries = machine.entries(&id);
        let partial =
            entries.as_array_mut().unwrap().iter_mut().rfind(|entry| entry["partial"] == true).map(Value::take);
        let (method, params) = match rng.u8(..46) {
            40.. if let Some(partial) = partial => {
                let (id, is_finished) = (partial["id"].as_str().unwrap(), rng.bool());
                let content = format!("said {id}. {}", if is_finished { "That is all." } else { name });
                let state = with(user(id), json!({"content": content, "partial": !is_finished}));
                ("session/revise", json!({"entryId": id, "entry": state}))
            }
            0..=11 => {
                self.said.insert(name.to_owned());
                ("session/append", json!({"entries": [prompt]}))
            }
            12 => ("session/append", json!({"entries": [handoff(name, json!({"keepFrom": entry}))]})),
            13 | 14 => ("session/patch", json!({"title": name})),
            15 | 16 => ("session/patch", json!({"config": with(config(), json!({"model": name}))})),
            17 => ("session/rewind", json!({"entryId": entry})),
            18 => ("session/fork", json!({"atEntryId": entry})),
            19 => ("checkpoint/create", json!({"name": name})),
            20 => ("session/archive", json!({})),
            21 | 22 => ("session/delete", json!({})),
            23 if trashed.is_some() => ("session/undelete", json!({"sessionId": trashed})),
            24 | 25 if let Some(trashed) = trashed => {
                let bundle = machine.bundle(&trashed);
                self.removed.extend(self.said.iter().filter(|name| bundle.contains(&format!("said {name}."))).cloned());
                ("session/purge", json!({"sessionId": trashed}))
            }
            26 => {
                self.erased.extend(entry.as_str().map(str::to_owned));
                self.removed.extend(self.erased.clone());
                ("session/erase", json!({"entryId": entry}))
            }
            27 => ("remote/sync", json!({})),
            28 => {
                let Some(name) = rng.choice(&self.said) else { return };
                self.masked.insert(name.clone());
                eprintln!("store/erase {name}");
                return drop(machine.ok("store/erase", json!({"secret": secret_of(name)})));
            }
            _ => (["remote/push", "remote/pull", "remote/sync"][rng.usize(..3)], json!({"sessionId": Value::Null})),
        };
        let params = with(json!({"sessionId": id}), params);
        eprintln!("{method} {params}");
        machine.ok(method, params);
    }
}
