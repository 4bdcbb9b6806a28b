//! Exporting a session and its subagents as one file, in a format that no program resumes, such as ATIF.

use std::io::Write;

use crate::formats::losses::Losses;
use crate::model::entry::Entry;
use crate::model::error::Result;
use crate::model::session::Session;
use crate::model::usage::Usage;

/// Writes the sessions as one document, and returns what the format had no place for.
pub type WriteDocument = fn(&mut dyn ExportedSessions, &mut dyn Write) -> Result<Losses>;

/// Gives a [`WriteDocument`] the sessions to write. They are already redacted, if the user asked for that.
pub trait ExportedSessions {
    /// The session, then its subagents, each after its parent.
    fn members(&self) -> Vec<Member>;

    /// The active branch of the member with this index.
    fn history(&mut self, index: usize) -> Result<History>;

    /// Writes a file at `path` below the document's folder. Returns false if the document has no folder.
    fn attach(&mut self, path: &str, bytes: &[u8]) -> Result<bool>;
}

/// The exported session, or one of its subagents.
#[derive(Clone)]
pub struct Member {
    pub session: Session,
    /// The index of the member that started it.
    pub parent: Option<usize>,
    /// Whether the session's cost already includes that of its subagents.
    pub pays_for_subagents: bool,
}

/// The active branch of one session.
pub struct History {
    pub entries: Vec<Entry>,
    /// One for each entry.
    pub entry_contexts: Vec<EntryContext>,
    /// How many entries are left out because they are on other branches.
    pub on_other_branches: u64,
}

/// What the log says about an entry, besides the entry itself.
#[derive(Default)]
pub struct EntryContext {
    /// The model of the config that was in force.
    pub model: Option<String>,
    /// Whether the session is a fork, and has copied the entry from its original.
    pub is_inherited: bool,
    /// The usage that belongs to no entry, and was recorded between this entry and the next.
    pub usage_after: Vec<Usage>,
}
