//! A sidecar whose settings name a remote, and what the tests ask of it.

use std::collections::BTreeMap;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::Remote;
use crate::support::{Home, Sidecar, texts, user};

impl Remote {
    pub fn home(&self, more_settings: &str) -> Home {
        let home = self.home_with_access();
        home.set_settings(&format!("remote = {:?}\n{more_settings}", self.url()));
        home
    }

    pub fn machine(&self) -> Sidecar {
        self.home("").sidecar()
    }

    /// Machines that all have the session `s`, with these prompts.
    pub fn sharing<const N: usize>(&self, prompts: &[&str]) -> [Sidecar; N] {
        let mut machines = [(); N].map(|()| self.machine());
        machines[0].create("s", &Vec::from_iter(prompts.iter().copied().map(user)));
        machines.iter_mut().for_each(|machine| drop(machine.sync()));
        machines
    }
}

impl Sidecar {
    #[track_caller]
    pub fn push(&mut self) -> Vec<String> {
        moves(&self.ok("remote/push", json!({})))
    }

    #[track_caller]
    pub fn pull(&mut self) -> Vec<String> {
        moves(&self.ok("remote/pull", json!({})))
    }

    #[track_caller]
    pub fn sync(&mut self) -> Vec<String> {
        moves(&self.ok("remote/sync", json!({})))
    }

    pub fn say(&mut self, id: &str, prompt: &str) {
        self.append(id, &[user(prompt)]);
    }

    pub fn purge(&mut self, id: &str) {
        self.ok("session/delete", json!({"sessionId": id}));
        self.ok("session/purge", json!({"sessionId": id}));
    }

    /// The ids of the top-level sessions on these shelves, in order.
    pub fn ids_on(&mut self, shelves: &[&str]) -> Vec<String> {
        let listed = self.list(json!({"shelves": shelves}));
        let mut ids: Vec<String> = serde_json::from_value(crate::support::each(&listed, "sessionId")).unwrap();
        ids.sort();
        ids
    }

    pub fn ids(&mut self) -> Vec<String> {
        self.ids_on(&["active", "archived", "trashed"])
    }

    pub fn bundles(&mut self) -> BTreeMap<String, String> {
        self.ids().into_iter().map(|id| (id.clone(), self.bundle(&id))).collect()
    }

    /// What each session says, in order.
    pub fn conversations(&mut self) -> Vec<String> {
        let mut all: Vec<_> = self.ids().iter().map(|id| texts(&self.entries(id)).join(" ")).collect();
        all.sort();
        all
    }
}

/// A report as lines such as `pulled s created`.
pub fn moves(report: &Value) -> Vec<String> {
    let lines = |way: &str| {
        let line = |each: &Value| format!("{way} {} {}", each["sessionId"], each["status"]).replace('"', "");
        Vec::from_iter(report[way].as_array().unwrap().iter().map(line))
    };
    [lines("pulled"), lines("pushed")].concat()
}

/// Lets the machines sync in turn until none has anything to move, and asserts that they and a new one are the same.
#[track_caller]
pub fn converge(remote: &Remote, machines: &mut [&mut Sidecar]) {
    let mut round = || machines.iter_mut().flat_map(|machine| machine.sync()).collect::<Vec<_>>();
    let rounds = [round(), round(), round(), round()];
    assert!(rounds[3].is_empty(), "they do not come to rest: {rounds:#?}");

    let mut newcomer = remote.machine();
    newcomer.pull();
    let expected = newcomer.bundles();
    for machine in machines {
        assert_eq!(machine.bundles(), expected);
        assert_eq!(machine.ok("store/verify", json!({}))["problems"], json!([]));
    }
}
