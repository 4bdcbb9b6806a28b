//! Joins two logs of one session that different readers have made, on two machines or at two times.

use std::collections::HashSet;

use super::record_info::{RecordInfo, conversation_length, entries_of, index_after};
use super::splice::{OldReading, Splice};
use super::{Bytes, NewTurns, Relation, relate};
use crate::model::source::Coverage;

/// One of the two logs, with what its kept files tell about it.
pub struct Side<'a> {
    log: &'a [RecordInfo],
    /// How much of it comes from bytes that the other side has read too.
    read_by_both: Option<u64>,
    /// Whether both sides keep a file that it was read from.
    has_files: bool,
}

impl<'a> Side<'a> {
    pub fn new(log: &'a [RecordInfo]) -> Self {
        Self { log, read_by_both: None, has_files: false }
    }

    /// Takes account of a main file that both sides keep. `is_contained` says whether the other side has all of its
    /// bytes.
    pub fn add_file(&mut self, covers: Coverage, is_contained: bool) {
        self.has_files = true;
        self.read_by_both = self.read_by_both.max(is_contained.then_some(covers.records));
    }

    /// Joins the `newer` log with what only this one has. If both have new turns, it fails with the index of each
    /// side's first.
    pub fn splice_into(&self, newer: &Side<'_>) -> Result<Splice, (usize, usize)> {
        let reading = OldReading { start: 0, end: self.read_by_both, has_source: self.has_files, is_fork: false };
        let mut splice = Splice::of(self.log, newer.log, &reading);
        let (entries, digests): (_, HashSet<_>) =
            (entries_of(self.log), self.log.iter().map(|record| record.digest).collect());
        let last_shared =
            newer.log.iter().rposition(|record| record.entry().is_some_and(|id| entries.contains_key(id)));
        let from = last_shared.map_or(0, |last| last + 1).max(index_after(newer.log, newer.read_by_both.unwrap_or(0)));
        let newer_turn = (from..newer.log.len())
            .find(|&at| newer.log[at].is_conversation() && !digests.contains(&newer.log[at].digest));
        let new_turns = NewTurns { theirs: newer_turn.is_some(), ours: splice.first_local_turn.is_some() };
        splice.end_of_old -= conversation_length(&newer.log[newer_turn.unwrap_or(newer.log.len())..]);
        match (relate(Bytes::Longer, new_turns), splice.first_local_turn.zip(newer_turn)) {
            (Relation::Forked, Some(first_turns)) => Err(first_turns),
            _ => Ok(splice),
        }
    }
}
