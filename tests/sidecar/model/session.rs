//! The reference's session: a list of steps, which every question replays from its start.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::support::with;

#[derive(Clone, PartialEq)]
pub enum Step {
    Entry(Value),
    Exclude {
        id: Value,
        excluded: bool,
    },
    Rewind {
        to: Value,
        start: Option<usize>,
    },
    Config(Value),
    /// What was used so far is another session's.
    Inherit,
}

/// A step and its number among all that were made, which tells two like steps apart as their times do.
pub type Stamped = (u32, Step);

#[derive(Clone, Default)]
pub struct Session {
    pub log: Vec<Stamped>,
    /// The counter and the value of each attribute.
    pub attributes: BTreeMap<String, (u32, Value)>,
    /// The turn and key of each version of an attribute that it has seen.
    pub versions: BTreeSet<(u32, String)>,
    pub consents_to_yolo: bool,
    /// The config that this store's client last switched to or set.
    pub known_config: Value,
}

/// An entry, and how things stood once it was added.
#[derive(Clone)]
pub struct Node {
    pub entry: Value,
    pub parent: Value,
    pub config: Value,
    pub start: Option<usize>,
}

#[derive(Default)]
pub struct State {
    /// The entries of all branches, oldest first.
    pub nodes: Vec<Node>,
    pub tip: Value,
    pub config: Value,
    /// The start of a restored checkpoint.
    pub start: Option<usize>,
    /// How many of the nodes a fork was given.
    inherited: Option<usize>,
}

impl Step {
    pub fn is_conversation(&self) -> bool {
        !matches!(self, Self::Config(_) | Self::Inherit)
    }
}

impl Session {
    pub fn state(&self) -> State {
        let mut state = State::default();
        for (_, step) in self.log.clone() {
            match step {
                Step::Entry(entry) => {
                    state.start = state.start.filter(|_| !is_handoff(&entry));
                    let parent = std::mem::replace(&mut state.tip, entry["id"].clone());
                    state.nodes.push(Node { entry, parent, config: state.config.clone(), start: state.start });
                }
                Step::Exclude { id, excluded } => {
                    let entry = &mut state.nodes.iter_mut().find(|node| node.entry["id"] == id).unwrap().entry;
                    entry["excluded"] = true.into();
                    entry.as_object_mut().unwrap().retain(|key, _| excluded || key != "excluded");
                }
                Step::Rewind { to, start } => {
                    state.start = start.or_else(|| state.node(&to)?.start);
                    state.tip = to;
                }
                Step::Config(config) => state.config = config,
                Step::Inherit => state.inherited = Some(state.nodes.len()),
            }
        }
        state
    }

    /// Two logs have one name only if they are the same.
    pub fn head(&self) -> String {
        self.log.iter().map(|(stamp, _)| format!("{stamp}.")).collect()
    }

    pub fn get(&self, key: &str) -> Value {
        self.attributes.get(key).map_or(Value::Null, |(_, value)| value.clone())
    }

    pub fn set(&mut self, turn: u32, key: &str, value: Value) {
        if self.get(key) != value {
            let counter = self.attributes.get(key).map_or(0, |(counter, _)| *counter) + 1;
            self.attributes.insert(key.to_owned(), (counter, value));
            self.versions.insert((turn, key.to_owned()));
        }
    }

    pub fn describe(&self, id: &str) -> Value {
        let state = self.state();
        let messages = || state.nodes.iter().map(|node| &node.entry).filter(|entry| entry["kind"] == "message");
        let prompts = || messages().filter(|entry| entry["role"] == "user");
        let or = |key: &str, default: Value| Some(self.get(key)).filter(|value| !value.is_null()).unwrap_or(default);
        let (inherited, own) = state.nodes.split_at(state.inherited.unwrap_or(0));
        json!({
            "sessionId": id,
            "head": self.head(),
            "config": state.config,
            "title": self.get("title"),
            "displayTitle": or("title", json!(prompts().next().map(|entry| &entry["content"]))),
            "preview": messages().next_back().map(|entry| &entry["content"]),
            "persona": self.get("persona"),
            "bindings": or("bindings", json!({})),
            "plans": or("plans", json!([])),
            "tags": or("tags", json!([])),
            "metadata": self.get("metadata"),
            "promptCount": prompts().count(),
            "entryCount": state.branch(&state.tip).len(),
            "usage": usage(own),
            "inheritedUsage": state.inherited.map(|_| usage(inherited)),
            "forkedFrom": self.get("forkedFrom"),
            "client": "test",
            "cwd": null, "parentSessionId": null, "origin": null, "archived": false, "trashedAt": null,
        })
    }

    pub fn view(&self, id: &str) -> Value {
        let state = self.state();
        let checkpoints = self.attributes.iter().filter(|(_, (_, value))| !value.is_null());
        let checkpoints =
            checkpoints.filter_map(|(key, (_, value))| Some((key.strip_prefix("checkpoints/")?, value.clone())));
        json!({
            "session": self.describe(id),
            "entries": state.branch(&state.tip),
            "window": state.window(None),
            "branches": state.branches(),
            "checkpoints": checkpoints.collect::<Value>(),
        })
    }
}

impl State {
    pub fn node(&self, id: &Value) -> Option<&Node> {
        self.nodes.iter().find(|node| node.entry["id"] == *id)
    }

    /// The entries from the first to `end`.
    pub fn branch(&self, end: &Value) -> Vec<Value> {
        let upwards = std::iter::successors(self.node(end), |node| self.node(&node.parent));
        let mut entries: Vec<_> = upwards.map(|node| node.entry.clone()).collect();
        entries.reverse();
        entries
    }

    pub fn window(&self, explicit_start: Option<usize>) -> Value {
        let branch = self.branch(&self.tip);
        let position = |id: &Value| branch.iter().position(|entry| entry["id"] == *id).unwrap();
        let handoff = branch.iter().rposition(is_handoff);
        let (start, order): (_, Vec<usize>) = match (explicit_start.or(self.start), handoff) {
            (None, Some(anchor)) => {
                let mut kept: Vec<_> = match (&branch[anchor]["keepFrom"], &branch[anchor]["keep"]) {
                    (Value::Null, keep) => keep.as_array().into_iter().flatten().map(position).collect(),
                    (first, _) => (position(first)..anchor).collect(),
                };
                if !kept.contains(&anchor) {
                    kept.insert(0, anchor);
                }
                (*kept.iter().min().unwrap(), kept.into_iter().chain(anchor + 1..branch.len()).collect())
            }
            (start, _) => (start.unwrap_or(0), (start.unwrap_or(0)..branch.len()).collect()),
        };
        let is_seen = |at: &usize| {
            let entry = &branch[*at];
            entry["kind"] != "event" && entry["excluded"] != true && (!is_handoff(entry) || handoff == Some(*at))
        };
        let entries: Vec<_> = order.into_iter().filter(is_seen).map(|at| &branch[at]).collect();
        json!({"entries": entries, "windowStart": start, "nextCursor": null})
    }

    fn branches(&self) -> Value {
        let active = self.branch(&self.tip);
        let is_end = |id: &Value| *id == self.tip || self.nodes.iter().all(|node| node.parent != *id);
        let describe = |end: &Value| {
            let branch = self.branch(&end["id"]);
            let point = branch.iter().rfind(|entry| active.contains(entry)).map(|entry| &entry["id"]);
            let place = json!({"entryCount": branch.len(), "active": end["id"] == self.tip, "branchPoint": point});
            with(place, json!({"entryId": end["id"], "preview": end["content"].as_str().unwrap_or_default()}))
        };
        self.nodes.iter().rev().map(|node| &node.entry).filter(|entry| is_end(&entry["id"])).map(describe).collect()
    }
}

fn is_handoff(entry: &Value) -> bool {
    entry["anchorType"] == "handoff"
}

fn usage(nodes: &[Node]) -> Value {
    let of = |key: &'static str| nodes.iter().map(move |node| &node.entry["usage"][key]);
    let tokens = |key| of(key).filter_map(Value::as_u64).sum::<u64>();
    json!({
        "inputTokens": tokens("inputTokens"),
        "outputTokens": tokens("outputTokens"),
        "cacheReadTokens": 0,
        "cacheWriteTokens": 0,
        "costUsd": of("costUsd").filter_map(Value::as_f64).fold(0.0, |sum, cost| sum + cost),
    })
}
