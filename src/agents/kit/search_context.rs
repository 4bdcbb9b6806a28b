//! What an agent's `gather` can tell an import about a copy, besides the bytes of its files.

use crate::model::attribute::Change;
use crate::model::problem::FileProblem;
use crate::model::time::Time;

/// What the search has learnt about a copy from outside its sources, such as from the name of its folder or an index.
/// A reader cannot find this out again, because those other files are not stored with the session.
#[derive(Clone, Default)]
pub struct SearchContext {
    /// Attributes to set after the reader has set its own.
    pub attributes: Vec<Change>,
    pub problems: Vec<FileProblem>,
    /// When the main file was last written. A new session whose records have no time gets this one.
    pub written_at: Option<Time>,
    /// A counter that rises whenever the agent rewrites the document which holds the session.
    pub revision: Option<u64>,
    /// Whether it is known to be a session, so that it is imported even if none of its lines is understood.
    pub is_vouched_for: bool,
    /// Present if the agent may keep the same session twice, once in full and once abridged.
    pub detail: Option<Detail>,
}

/// How much of a session a copy holds. If an import finds both kinds, it takes the full one. The reader of a full copy
/// has to call `Transcript::set_document_version`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Abridged,
    Full,
}
