//! What an agent's folder is given to export a session, with its subagents, as one file that nothing resumes.

use std::io::Write;

use crate::formats::losses::Losses;
use crate::model::entry::Entry;
use crate::model::error::Result;
use crate::model::session::Session;
use crate::model::usage::Usage;

pub type WriteDocument = fn(&mut dyn ExportedSessions, &mut dyn Write) -> Result<Losses>;

/// The sessions of one export, masked if that was asked for.
pub trait ExportedSessions {
    /// The session, then its subagents, each after its parent.
    fn members(&self) -> Vec<Member>;

    /// The active branch of the member with this index.
    fn history(&mut self, index: usize) -> Result<History>;

    /// Writes a file at `path` below the document's folder. Returns false if the document has no folder.
    fn attach(&mut self, path: &str, bytes: &[u8]) -> Result<bool>;
}

#[derive(Clone)]
pub struct Member {
    pub session: Session,
    /// The index of the member that started it.
    pub parent: Option<usize>,
    /// Its agent has reported one cost for it and its subagents.
    pub pays_for_subagents: bool,
}

pub struct History {
    pub entries: Vec<Entry>,
    /// One for each entry.
    pub entry_contexts: Vec<EntryContext>,
    pub on_other_branches: u64,
}

/// What the log says around an entry.
#[derive(Default)]
pub struct EntryContext {
    /// The model of the config that was in force.
    pub model: Option<String>,
    /// A fork has copied it from its original.
    pub is_inherited: bool,
    /// The usage that belongs to no entry, and was recorded between this entry and the next.
    pub usage_after: Vec<Usage>,
}
