//! Which version of each agent's reader made a session's records. It is the attribute [`key::READERS`].

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::attribute::{Attribute, key};
use super::json::Json;

/// The reader's version for each agent. Version 1 is left out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Readers(BTreeMap<String, u32>);

/// Decides between two logs of a session that different readers have made: the one with the higher rank wins.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// How many versions above the first its readers have had at most, over all agents.
    newness: u64,
    /// How often its readers have changed.
    changes: u32,
}

impl Readers {
    /// `history` has every version of a session's attributes, in the order that a bundle has them.
    pub fn current(history: &[Attribute]) -> Self {
        versions(history).next_back().map(|(_, readers)| readers).unwrap_or_default()
    }

    pub fn version(&self, agent: &str) -> u32 {
        self.0.get(agent).copied().unwrap_or(1)
    }

    pub fn with(mut self, agent: &str, version: u32) -> Self {
        if version > 1 {
            self.0.insert(agent.to_owned(), version);
        } else {
            self.0.remove(agent);
        }
        self
    }

    /// The readers of a log that has records by both. The lower version counts, so that it is read again.
    pub fn mixed_with(&self, other: &Self) -> Self {
        self.0.iter().fold(Self::default(), |all, (agent, &version)| all.with(agent, version.min(other.version(agent))))
    }

    /// The version that makes these the session's readers, and raises its rank.
    pub fn to_next_attribute(&self, history: &[Attribute]) -> Attribute {
        let counter = Rank::of(history).changes.saturating_add(1);
        Attribute { key: key::READERS.to_owned(), counter, at: None, value: Json::of(self) }
    }
}

impl Rank {
    pub fn of(history: &[Attribute]) -> Self {
        let newness =
            |readers: Readers| readers.0.into_values().map(|version| u64::from(version.saturating_sub(1))).sum();
        versions(history).fold(Self::default(), |rank, (counter, readers)| Self {
            newness: rank.newness.max(newness(readers)),
            changes: rank.changes.max(counter),
        })
    }
}

fn versions(history: &[Attribute]) -> impl DoubleEndedIterator<Item = (u32, Readers)> {
    let of_readers = history.iter().filter(|version| version.key == key::READERS);
    of_readers.map(|version| (version.counter, version.value.decode().unwrap_or_default()))
}
