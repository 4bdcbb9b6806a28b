//! What an importer hands to the service: sessions that can be read, and the files to keep for them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Format;
use super::input::Input;
use crate::model::attribute::{Attribute, Change};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::record::Record;
use crate::model::report::FileProblem;
use crate::model::source::{Coverage, SafePath};

/// Takes a session's records in order.
pub type Sink<'a> = &'a mut dyn FnMut(Record) -> Result<()>;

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

/// A file to keep beside the records that were read from it.
#[derive(Clone)]
pub struct Source {
    /// Identifies the file within its session, wherever it was found.
    pub name: SafePath,
    /// Where its agent looks for it, below the home folder.
    pub path: SafePath,
    /// Given by a bundle. For an agent's own files it follows from reading them.
    pub covers: Option<Coverage>,
    pub input: Input,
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

impl Source {
    pub fn new(name: &str, path: &str, input: Input) -> Result<Self> {
        let safe = |path| SafePath::new(path).map_err(|why| Error::import(why).in_file(&input.path, None));
        Ok(Self { name: safe(name)?, path: safe(path)?, covers: None, input })
    }
}
