//! Reads a part of a conversation for a person, as `threadkeep show` does. Only the entries asked for are read.

use std::ops::{ControlFlow, Range};

use crate::model::entry::EncodedEntry;
use crate::model::error::Result;
use crate::model::id::{EntryId, SessionId};
use crate::service::Service;
use crate::service::conversation::window::window_of;
use crate::store::{Log, Reader};

/// How many more entries are read on each side, so that a call at the edge is seen with its result.
const MARGIN: u64 = 24;

/// Which entries to read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Extent {
    Whole,
    Last(u64),
    /// The entry may be on any branch.
    Around {
        entry: EntryId,
        each_side: u64,
    },
}

/// Entries that follow each other on one branch. Positions count from the start of that branch.
pub struct EntryRange {
    /// The entries that were asked for, and a margin of their neighbours.
    pub entries: Vec<EncodedEntry>,
    /// The position of the first of `entries`.
    pub start: u64,
    /// The positions that were asked for.
    pub wanted: Range<u64>,
    /// The position of the entry that it is around.
    pub focus: Option<u64>,
    pub branch_length: u64,
    /// The position at which its branch leaves the active one, if it does.
    pub abandoned_from: Option<u64>,
    /// Where the window begins on the active branch.
    pub window_start: u64,
}

impl EntryRange {
    /// The entries without the margin.
    pub fn wanted_entries(&self) -> &[EncodedEntry] {
        &self.entries[(self.wanted.start - self.start) as usize..(self.wanted.end - self.start) as usize]
    }
}

impl Service {
    pub fn entry_range(&self, id: &SessionId, extent: &Extent) -> Result<EntryRange> {
        self.store().read(|reader| {
            let log = reader.session(id)?.log;
            let active = Branch { shared: log.state.tip.length, unshared: Vec::new() };
            let (wanted, focus, branch) = match extent {
                Extent::Whole => (0..active.length(), None, active),
                Extent::Last(count) => (active.length().saturating_sub(*count)..active.length(), None, active),
                Extent::Around { entry, each_side } => {
                    let node = reader.named_node(&log, entry)?;
                    let position = node.tip.length - 1;
                    let branch = if node.is_active { active } else { Branch::abandoned(reader, &log, entry)? };
                    (branch.widen(&(position..position + 1), *each_side), Some(position), branch)
                }
            };
            let positions = branch.widen(&wanted, MARGIN);
            Ok(EntryRange {
                start: positions.start,
                entries: branch.read(reader, &log, positions)?,
                wanted,
                focus,
                branch_length: branch.length(),
                abandoned_from: (!branch.unshared.is_empty()).then_some(branch.shared),
                window_start: window_of(reader, &log, None)?.start,
            })
        })
    }
}

struct Branch {
    /// How many entries it shares with the active branch.
    shared: u64,
    /// The entries that follow those.
    unshared: Vec<EntryId>,
}

impl Branch {
    fn abandoned(reader: &Reader<'_>, log: &Log, through: &EntryId) -> Result<Self> {
        let unshared = reader.abandoned_branch(log, through)?;
        let shared = reader.named_node(log, unshared.first().unwrap_or(through))?.tip.length - 1;
        Ok(Self { shared, unshared })
    }

    fn length(&self) -> u64 {
        self.shared + self.unshared.len() as u64
    }

    fn widen(&self, positions: &Range<u64>, each_side: u64) -> Range<u64> {
        positions.start.saturating_sub(each_side)..positions.end.saturating_add(each_side).min(self.length())
    }

    fn read(&self, reader: &Reader<'_>, log: &Log, positions: Range<u64>) -> Result<Vec<EncodedEntry>> {
        let mut entries = Vec::new();
        let shared = positions.start..positions.end.min(self.shared);
        reader.each_entry(log, &[shared], |entry| {
            entries.push(entry.into_encoded()?);
            Ok(ControlFlow::Continue(()))
        })?;
        for (_, id) in (self.shared..).zip(&self.unshared).filter(|(position, _)| positions.contains(position)) {
            entries.push(reader.named_stored_entry(log, id)?.into_encoded()?);
        }
        Ok(entries)
    }
}
