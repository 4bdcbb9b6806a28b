//! What an importer hands to the service: sessions that can be read, and the files to keep for them.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::agents::Format;
use crate::agents::kit::{self, AgentCopy};
use crate::formats::bundle::{self, SavedSession};
use crate::formats::input::{Input, Source};
use crate::model::attribute::{Attribute, Change};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::problem::FileProblem;
use crate::model::record::Sink;

/// Reads a session. It may be called more than once, and gives the same records each time.
pub type Read = Arc<dyn Fn(Sink<'_>) -> Result<Reading> + Send + Sync>;

/// A session with its subagents. It appears in the store at once or not at all.
pub struct Tree {
    pub format: Format,
    pub root: Incoming,
    /// Each after its parent.
    pub subagents: Vec<Incoming>,
}

#[derive(Clone)]
pub struct Incoming {
    pub id: SessionId,
    pub native_id: String,
    /// It need not be in the same tree, or anywhere.
    pub parent: Option<SessionId>,
    /// The file to name in a report.
    pub path: String,
    /// The main file first.
    pub sources: Vec<Source>,
    pub read: Read,
}

/// What reading found, besides the records.
pub struct Reading {
    pub attributes: Attributes,
    /// Damage that was bridged.
    pub problems: Vec<FileProblem>,
    pub unknown_records: BTreeMap<String, u64>,
}

pub enum Attributes {
    /// Each change that an agent's file shows, in order.
    Observed(Vec<Change>),
    /// Versions from another Threadkeep store.
    Exact(Vec<Attribute>),
}

impl Tree {
    pub fn sessions(&self) -> impl Iterator<Item = &Incoming> {
        std::iter::once(&self.root).chain(&self.subagents)
    }

    /// How many bytes its files have.
    pub fn size(&self) -> u64 {
        self.sessions().flat_map(|session| &session.sources).map(|source| source.input.size()).sum()
    }
}

impl From<AgentCopy> for Incoming {
    fn from(copy: AgentCopy) -> Self {
        let AgentCopy { id, native_id, parent, sources, .. } = copy.clone();
        let path = copy.path().to_owned();
        let read = Arc::new(move |sink: Sink<'_>| {
            let kit::Reading { attributes, problems, unknown_records, .. } = copy.read(sink)?;
            Ok(Reading { attributes: Attributes::Observed(attributes), problems, unknown_records })
        });
        Self { id, native_id, parent, path, sources, read }
    }
}

impl From<kit::Tree> for Tree {
    fn from(tree: kit::Tree) -> Self {
        let subagents = tree.subagents.into_iter().map(Incoming::from).collect();
        Self { format: Format::Agent(tree.root.agent), root: tree.root.into(), subagents }
    }
}

pub fn open_bundle(input: &Input) -> Result<Tree> {
    let incoming = |SavedSession { id, path, profile, attributes, sources, records }| {
        let read = Arc::new(move |sink: Sink<'_>| {
            records(sink)?;
            let attributes = Attributes::Exact(attributes.clone());
            Ok(Reading { attributes, problems: Vec::new(), unknown_records: BTreeMap::new() })
        });
        let native_id = profile.origin.map_or_else(|| id.to_string(), |origin| origin.native_id);
        Incoming { id, native_id, parent: profile.parent, path, sources, read }
    };
    let mut sessions: Vec<_> = bundle::open(input)?.into_iter().map(incoming).collect();
    Ok(Tree { format: Format::Bundle, root: sessions.remove(0), subagents: sessions })
}
