//! Three stores make random changes and sync at random. `SYNC_SEEDS=200` tries more histories.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::machine::converge;
use crate::server::Server;
use crate::support::{Sidecar, config, handoff, user, with};

const STEPS: usize = 70;

#[test]
fn three_stores_converge_and_lose_nothing() {
    let server = Server::start();
    for seed in 0..std::env::var("SYNC_SEEDS").map_or(10, |count| count.parse().unwrap()) {
        eprintln!("seed {seed}");
        server.sql("DROP SCHEMA IF EXISTS threadkeep CASCADE");
        let (mut machines, mut rng) = (server.sharing::<3>(&["start"]), Rng::with_seed(seed));
        let mut history = History::default();
        for step in 0..STEPS {
            let machine = rng.usize(..3);
            eprint!("{machine}: ");
            history.act(&mut machines[machine], &format!("n{step}"), &mut rng);
        }
        converge(&server, &mut machines.each_mut());

        let all = String::from_iter(machines[0].bundles().into_values());
        let has = |name: &&String| all.contains(&format!("said {name}."));
        let lost: Vec<_> = history.said.difference(&history.removed).filter(|name| !has(name)).collect();
        let unmasked = history.masked.iter().filter(|name| all.contains(&secret_of(name)));
        let revived: Vec<_> = history.erased.iter().filter(has).chain(unmasked).collect();
        assert_eq!((lost, revived), (vec![], vec![]), "seed {seed}");
    }
}

fn secret_of(prompt: &str) -> String {
    format!("key-of-{prompt}-only")
}

#[derive(Default)]
struct History {
    said: BTreeSet<String>,
    /// What a user had before them when they purged a session or erased an entry.
    removed: BTreeSet<String>,
    erased: BTreeSet<String>,
    /// The prompts whose secret was erased.
    masked: BTreeSet<String>,
}

impl History {
    fn act(&mut self, machine: &mut Sidecar, name: &str, rng: &mut Rng) {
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
