//! Turns random numbers into a move that makes sense for the sessions there are, or just fails to.

use std::fmt;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::reference::{APPROVALS, ATTRIBUTES, Reference};
use super::session::{Session, State};
use crate::support::{assistant, config, handoff, user, with};

pub enum Move {
    Call(&'static str, Value),
    /// Export this session, and import it into the other store.
    Send(String),
    Restart,
}

/// All the chance that one move needs.
#[derive(Debug, Clone)]
pub struct Dice(u128);

pub fn choose(reference: &Reference, mut dice: Dice) -> (usize, Move) {
    let store = dice.below(2);
    let (sessions, new_id) = (&reference.stores[store].sessions, format!("n{}", reference.turn));
    if sessions.is_empty() || dice.one_in(80) {
        let config = (!dice.one_in(4)).then(|| dice.valid_config());
        return (store, Move::Call("session/create", json!({"sessionId": new_id, "config": config})));
    }
    // The first is preferred, so that one session gets a long history.
    let (id, session) = sessions.iter().nth(dice.below(sessions.len()) * dice.below(2)).unwrap();
    let mut chooser = Chooser { dice, session, state: session.state(), new_id };
    let (method, params) = match chooser.dice.below(36) {
        0 => return (store, Move::Restart),
        1..=5 => return (store, Move::Send(id.clone())),
        6..=12 => ("session/append", chooser.append()),
        13..=15 => ("session/append", chooser.compaction()),
        16..=17 => ("session/patch", chooser.patch()),
        18..=20 => ("session/rewind", chooser.rewind()),
        21..=22 => ("session/exclude", chooser.exclusion()),
        23 => ("session/fork", chooser.fork(id)),
        24 => ("session/window", json!({"windowStart": chooser.position()})),
        25..=27 => ("session/switch", chooser.switch()),
        _ => chooser.checkpoint(),
    };
    (store, Move::Call(method, with(json!({"sessionId": id}), params)))
}

struct Chooser<'a> {
    dice: Dice,
    session: &'a Session,
    state: State,
    new_id: String,
}

impl Chooser<'_> {
    fn append(&mut self) -> Value {
        let entries: Vec<_> = (0..=self.dice.below(3)).map(|index| self.entry(index)).collect();
        self.guarded(json!({"entries": entries}))
    }

    fn entry(&mut self, index: usize) -> Value {
        let id = format!("{}e{index}", self.new_id);
        let known = self.dice.pick(&self.state.nodes).map(|node| node.entry);
        let usage = json!({"inputTokens": self.dice.below(9), "outputTokens": 1, "costUsd": 0.25});
        match (self.dice.below(16), known) {
            (0..=2, Some(retried)) => retried,
            (3, Some(known)) => with(known, json!({"meta": id})),
            (4, _) => json!({"id": id, "kind": "event", "name": "note"}),
            (5, _) => with(handoff(&id, json!({})), json!({"anchorType": "topic"})),
            (6, _) => json!({"id": id, "kind": "toolResult", "callId": "c", "content": id, "excluded": true}),
            (7..=10, _) => with(assistant(&id), json!({"usage": usage})),
            _ => user(&id),
        }
    }

    fn compaction(&mut self) -> Value {
        let branch: Vec<_> = self.state.branch(&self.state.tip).iter().map(|entry| entry["id"].clone()).collect();
        let mut keepable = [branch.clone(), vec![json!(self.new_id)]].concat();
        let kept = match (self.dice.below(8), self.dice.pick(&branch)) {
            (0, _) => json!({"keepFrom": self.entry_id()}),
            (1..=3, Some(first)) => json!({"keepFrom": first}),
            (4..=6, _) => {
                let count = self.dice.below(keepable.len().min(4) + 1);
                json!({"keep": (0..count).map(|_| keepable.remove(self.dice.below(keepable.len()))).collect::<Value>()})
            }
            _ => json!({}),
        };
        json!({"entries": [handoff(&self.new_id, kept)]})
    }

    fn patch(&mut self) -> Value {
        let (key, text) = (self.dice.pick(&ATTRIBUTES).unwrap(), &self.new_id);
        let value = match key {
            _ if self.dice.one_in(5) => Value::Null,
            "bindings" => json!({"staffId": text}),
            "plans" => json!([{"planId": text, "phase": "apply", "state": "queued"}]),
            "tags" => json!([text]),
            "metadata" => json!({"big": u64::MAX, "text": text}),
            _ => json!(text),
        };
        match self.dice.below(8) {
            0 => json!({key: value, "config": null}),
            1 => json!({key: value, "config": with(config(), json!({"provider": "nobody"}))}),
            2..=5 => json!({key: value, "config": self.dice.valid_config()}),
            _ => json!({key: value}),
        }
    }

    fn rewind(&mut self) -> Value {
        let to = if self.dice.one_in(10) { Value::Null } else { self.entry_id() };
        let params = json!({"entryId": to, "keepConfig": self.dice.one_in(3)});
        self.with_terms(params)
    }

    fn exclusion(&mut self) -> Value {
        json!({"entryIds": [self.entry_id(), self.entry_id()], "excluded": !self.dice.one_in(3)})
    }

    fn fork(&mut self, original: &str) -> Value {
        let params = json!({"newSessionId": if self.dice.one_in(10) { original } else { &self.new_id }});
        match self.dice.pick(&self.state.nodes).filter(|_| !self.dice.one_in(3)) {
            Some(last) => with(params, json!({"atEntryId": last.entry["id"]})),
            None => params,
        }
    }

    fn switch(&mut self) -> Value {
        let mut params = json!({"dryRun": self.dice.one_in(6)});
        if self.dice.one_in(5) {
            params["requireBindings"] = json!(["staffId"]);
        }
        self.with_terms(params)
    }

    fn checkpoint(&mut self) -> (&'static str, Value) {
        let name = if self.dice.one_in(8) { "rare" } else { "usual" };
        let (params, exists) = (json!({"name": name}), !self.session.get(&format!("checkpoints/{name}")).is_null());
        match (exists != self.dice.one_in(10), self.dice.below(6)) {
            (true, 0) => ("checkpoint/delete", params),
            (true, _) => ("checkpoint/restore", self.with_terms(params)),
            (false, 0..=2) => ("checkpoint/create", params),
            (false, _) => ("checkpoint/create", with(params, json!({"windowStart": self.position()}))),
        }
    }

    /// What a caller may add to a call that restores a config.
    fn with_terms(&mut self, params: Value) -> Value {
        let terms = match self.dice.below(10) {
            0 => json!({"overrides": {"model": " "}}),
            1 => json!({"overrides": {"model": "model-c"}}),
            2 => json!({"overrides": self.dice.valid_config()}),
            3..=4 => json!({"accept": ["approval"]}),
            _ => json!({}),
        };
        self.guarded(with(params, terms))
    }

    /// Now and then expects a head: the present one, or that of the log without its last step.
    fn guarded(&mut self, params: Value) -> Value {
        let mut expected = self.session.clone();
        match self.dice.below(8) {
            0 => drop(expected.log.pop()),
            1..=2 => {}
            _ => return params,
        }
        with(params, json!({"expectedHead": expected.head()}))
    }

    /// An entry on any branch, or rarely one that is not there.
    fn entry_id(&mut self) -> Value {
        let node = self.dice.pick(&self.state.nodes).filter(|_| !self.dice.one_in(16));
        node.map_or(json!("missing"), |node| node.entry["id"].clone())
    }

    /// A position on the active branch, or one too far.
    fn position(&mut self) -> usize {
        self.dice.below(self.state.branch(&self.state.tip).len() + 2)
    }
}

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        let thrown = self.0 % bound as u128;
        self.0 /= bound as u128;
        thrown as usize
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.below(items.len().max(1))).cloned()
    }

    fn valid_config(&mut self) -> Value {
        with(config(), json!({"model": self.pick(&["model-a", "model-b"]), "approval": self.pick(&APPROVALS)}))
    }
}

impl Arbitrary for Dice {
    type Parameters = ();
    type Strategy = BoxedStrategy<Self>;

    /// A failure shrinks by losing moves. A smaller number would only be another move.
    fn arbitrary_with((): ()) -> Self::Strategy {
        any::<u128>().prop_map(Self).no_shrink().boxed()
    }
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(method, params) => write!(f, "{method} {params}"),
            Self::Send(id) => write!(f, "send {id} to the other store"),
            Self::Restart => f.write_str("kill and restart"),
        }
    }
}
