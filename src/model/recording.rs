//! What is kept of a session that an ACP agent runs, as it happens.

use serde::{Deserialize, Serialize};

use super::config::Config;
use super::entry::{Entry, Item};
use super::id::{EntryId, SessionId};
use super::time::Time;
use super::usage::Usd;

/// Tells the entries that a live agent has seen from those that were added elsewhere.
const ID_PREFIX: &str = "acp-";

/// The agent's own session in which one of ours goes on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AcpLink {
    pub agent: String,
    pub agent_session_id: String,
    pub memory: Memory,
    /// What had been spent when the agent's running total was last zero.
    pub cost_before: f64,
}

/// How the agent's session knows the conversation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Memory {
    /// It was there from the start.
    Native,
    /// It has yet to be given a transcript.
    Lacking,
    Transcript,
}

/// What a new session starts with.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Start {
    pub cwd: Option<String>,
    /// The folders beside `cwd` that the agent may work in.
    pub directories: Vec<String>,
    pub parent: Option<SessionId>,
}

/// The changes of one commit.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Batch {
    /// Present until the session has been created.
    pub start: Option<Start>,
    pub link: Option<AcpLink>,
    pub config: Option<Config>,
    /// Present if it is to be set or cleared.
    pub title: Option<Option<String>>,
    pub directories: Option<Vec<String>>,
    /// One with an id that the log has is a revision.
    pub entries: Vec<Entry>,
    pub total_cost: Option<Usd>,
}

impl Batch {
    /// Adds `entry`, or replaces its earlier version.
    pub fn put(&mut self, entry: Entry) {
        match self.entries.iter_mut().rev().find(|earlier| earlier.id == entry.id) {
            Some(earlier) => *earlier = entry,
            None => self.entries.push(entry),
        }
    }

    pub fn put_all(&mut self, entries: impl IntoIterator<Item = Entry>) {
        for entry in entries {
            self.put(entry);
        }
    }
}

/// An entry for something that happens now.
pub fn live_entry(item: Item) -> Entry {
    let id = EntryId::try_from(format!("{ID_PREFIX}{}", EntryId::generate())).ok();
    Entry { id, at: Some(Time::now()), ..item.into() }
}

pub fn is_live(id: &EntryId) -> bool {
    id.as_str().starts_with(ID_PREFIX)
}

/// The kind that an ACP agent gave a tool call, such as `edit` or `read`.
pub fn acp_kind(call: &Entry) -> Option<String> {
    call.meta.as_ref()?.node().object().get("acp").object().get("kind").string()
}

/// The files that an ACP agent reported beside a tool call's input, or of which it sent diffs with a result.
pub fn acp_paths(entry: &Entry) -> Vec<String> {
    // The indexer asks this of every entry, and most have other data here.
    let Some(meta) = entry.meta.as_ref().filter(|meta| meta.text().contains("\"acp\"")) else { return Vec::new() };
    let files = meta.node().object().get("acp").object().first_of(&["locations", "diffs"]).array();
    files.into_iter().filter_map(|file| file.object().get("path").string()).collect()
}
