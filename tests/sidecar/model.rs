//! Plays random calls against two real stores and a plain reference, and compares all that a client can read.
//!
//! `THREADKEEP_MODEL_CASES=1000 cargo test --test sidecar model::` plays more.

mod moves;
mod reference;
mod session;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use pretty_assertions::assert_eq;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::support::{Sidecar, each, with};
use moves::{Dice, Move};
use reference::Reference;

/// What the cases together have to reach, or the test would pass without having compared it.
const OUTCOMES: &[&str] = &[
    "checkpoint/create conflict",
    "checkpoint/create ok",
    "checkpoint/delete ok",
    "checkpoint/restore consentRequired",
    "checkpoint/restore ok",
    "import created",
    "import extended",
    "import forked",
    "import unchanged",
    "restart",
    "session/append conflict",
    "session/append invalidParams",
    "session/append ok",
    "session/create ok",
    "session/exclude notFound",
    "session/exclude ok",
    "session/fork ok",
    "session/patch invalidConfig",
    "session/patch ok",
    "session/rewind ok",
    "session/switch invalidConfig",
    "session/switch ok",
    "session/window ok",
];

#[test]
fn random_calls_do_what_the_reference_does() {
    let cases = std::env::var("THREADKEEP_MODEL_CASES").map_or(32, |cases| cases.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(5),
        max_shrink_iters: 100,
        failure_persistence: None,
        ..Config::default()
    };
    let played = RefCell::new(BTreeSet::new());
    let outcome = TestRunner::new(config).run(&prop::collection::vec(any::<Dice>(), 0..120), |throws| {
        let mut game = Game::new();
        throws.into_iter().for_each(|dice| game.play(dice));
        played.borrow_mut().append(&mut game.outcomes);
        game.finish();
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    let played = played.into_inner();
    let missed = Vec::from_iter(OUTCOMES.iter().copied().filter(|outcome| !played.contains(*outcome)));
    assert_eq!(missed, [] as [&str; 0], "the cases are too few to reach these");
}

struct Game {
    sidecars: [Sidecar; 2],
    reference: Reference,
    /// The reference has its own names for heads. Each has to stand for exactly one hash.
    hashes: HashMap<String, Value>,
    /// What has been played, to explain a failure.
    story: String,
    /// Each kind of move that has been played, with how it ended.
    outcomes: BTreeSet<String>,
}

impl Game {
    fn new() -> Self {
        let sidecars = [Sidecar::start(), Sidecar::start()];
        let (story, outcomes) = Default::default();
        Self { sidecars, reference: Reference::default(), hashes: HashMap::new(), story, outcomes }
    }

    fn play(&mut self, dice: Dice) {
        let (store, next) = moves::choose(&self.reference, dice);
        self.story += &format!("\nstore {store}: {next}");
        match next {
            Move::Call(method, params) => self.call(store, method, params),
            Move::Send(id) => self.send(store, &id),
            Move::Restart => self.restart(store),
        }
    }

    fn call(&mut self, store: usize, method: &str, params: Value) {
        let mut sent = params.clone();
        if let Some(head) = params["expectedHead"].as_str() {
            sent["expectedHead"] = self.hashes.get(head).cloned().unwrap_or("f".repeat(64).into());
        }
        let expected = self.reference.call(store, method, &params);
        let before = expected.is_err().then(|| self.sidecars[store].list(json!({})));
        let actual = self.sidecars[store].call(method, sent);
        let ending = actual.as_ref().map_or_else(|error| error["data"]["kind"].as_str().unwrap(), |_| "ok");
        self.outcomes.insert(format!("{method} {ending}"));
        self.compare(
            actual.unwrap_or_else(|error| json!({"refused": error["data"]["kind"]})),
            expected.unwrap_or_else(|kind| json!({"refused": kind})),
        );
        if let Some(before) = before {
            assert_eq!(self.sidecars[store].list(json!({})), before, "a refusal changed a time or the order");
        }
        self.compare_store(store, params["newSessionId"].as_str().or(params["sessionId"].as_str()).unwrap());
    }

    /// Exports a session, and imports it into the other store.
    fn send(&mut self, from: usize, id: &str) {
        let bundle = self.sidecars[from].bundle(id);
        let receiver = &mut self.sidecars[1 - from];
        let imported = receiver.ok("session/import", json!({"content": bundle}))["sessions"][0].take();
        let landed = imported["sessionId"].as_str().unwrap();
        self.outcomes.insert(format!("import {}", imported["status"].as_str().unwrap()));
        if imported["status"] == "created" {
            assert_eq!(receiver.bundle(landed), bundle);
        }
        let observed = timeless(view(receiver, landed));
        let expected = self.reference.send(from, id, &observed);
        self.compare(json!([landed, imported["status"]]), expected);
        self.compare_store(1 - from, landed);
    }

    fn restart(&mut self, store: usize) {
        let ids: Vec<_> = self.reference.stores[store].sessions.keys().collect();
        let everything = |sidecar: &mut Sidecar| {
            (ids.iter().map(|id| view(sidecar, id)).collect::<Value>(), sidecar.list(json!({})))
        };
        let sidecar = &mut self.sidecars[store];
        let before = everything(sidecar);
        sidecar.process.kill().unwrap();
        self.outcomes.insert("restart".to_owned());
        *sidecar = sidecar.home.spawn(sidecar.home.command());
        let offered = sidecar.ok("initialize", json!({"clientInfo": {"name": "test"}}))["lastSessionId"].take();
        assert_eq!(everything(sidecar), before, "{}", self.story);
        let expected = self.reference.restart(store);
        self.compare(offered, expected);
    }

    fn finish(mut self) {
        for store in 0..2 {
            let ids: Vec<_> = self.reference.stores[store].sessions.keys().cloned().collect();
            ids.iter().for_each(|id| self.compare_store(store, id));
            assert_eq!(self.sidecars[store].ok("store/verify", json!({}))["problems"], json!([]), "{}", self.story);
        }
    }

    /// Compares the list, the active session, and all of the session `id`.
    fn compare_store(&mut self, store: usize, id: &str) {
        let sidecar = &mut self.sidecars[store];
        let mut listed = sidecar.list(json!({}));
        listed.as_array_mut().unwrap().sort_by_key(|session| session["sessionId"].as_str().unwrap().to_owned());
        let active = sidecar.ok("session/active", json!({}));
        let actual = json!({"listed": listed, "active": active, "view": view(sidecar, id)});
        self.compare(actual, self.reference.stores[store].view(id));
    }

    fn compare(&mut self, actual: Value, mut expected: Value) {
        let actual = timeless(actual);
        self.name_heads(&mut expected, &actual);
        assert_eq!(actual, expected, "{}", self.story);
    }

    /// Puts hashes in place of the reference's heads, and learns those that are new.
    fn name_heads(&mut self, expected: &mut Value, actual: &Value) {
        if let Some(head) = expected["head"].as_str() {
            if !self.hashes.values().any(|hash| *hash == actual["head"]) {
                self.hashes.entry(head.to_owned()).or_insert(actual["head"].clone());
            }
            expected["head"] = self.hashes.get(head).cloned().unwrap_or("the hash of no other log".into());
        }
        match expected {
            Value::Object(members) => members.iter_mut().for_each(|(key, value)| self.name_heads(value, &actual[key])),
            Value::Array(items) => {
                items.iter_mut().enumerate().for_each(|(at, item)| self.name_heads(item, &actual[at]))
            }
            _ => {}
        }
    }
}

fn view(sidecar: &mut Sidecar, id: &str) -> Value {
    let params = json!({"sessionId": id});
    let checkpoints = sidecar.ok("checkpoint/list", params.clone())["checkpoints"].take();
    let by_name = |checkpoint: &Value| (checkpoint["name"].as_str().unwrap().to_owned(), checkpoint.clone());
    json!({
        "session": sidecar.get(id),
        "entries": sidecar.all("session/entries", with(params.clone(), json!({"limit": 7})), "entries"),
        "window": sidecar.ok("session/window", params.clone()),
        "branches": sidecar.all("session/branches", params, "branches"),
        "checkpoints": checkpoints.as_array().unwrap().iter().map(by_name).collect::<Value>(),
    })
}

/// Without what the reference does not know: the clock, the origins of config values, and the wording of warnings.
fn timeless(value: Value) -> Value {
    let member = |(key, value): (String, Value)| match key.as_str() {
        "at" | "createdAt" | "updatedAt" | "origins" => None,
        "warnings" => Some((key, each(&value, "kind"))),
        _ => Some((key, timeless(value))),
    };
    match value {
        Value::Object(members) => members.into_iter().filter_map(member).collect(),
        Value::Array(items) => items.into_iter().map(timeless).collect(),
        other => other,
    }
}
