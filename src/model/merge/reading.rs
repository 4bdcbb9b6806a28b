//! Finds what a reading of an agent's files adds to a log that the same reader has filled.

use std::collections::HashMap;
use std::collections::VecDeque;

use super::record_info::{RecordInfo, entries_of, index_after, tip_of};
use crate::model::aliases::Aliases;
use crate::model::hash::Hash;
use crate::model::id::EntryId;
use crate::model::record::{Op, Visibility};

pub struct ReadingDifference {
    /// For each record of the reading, whether the log lacks it.
    pub missing: Vec<bool>,
    /// A rewritten file may use an id again for another entry. The new entry then gets a new id, and both stay.
    pub renames: Aliases,
    /// The first conversation record that the log lacks, and how many it lacks.
    pub first_new_turn: Option<RecordInfo>,
    pub new_turns: u64,
    /// How many of the log's records lead up to the last turn that the reading has too, with its usage.
    pub shared: usize,
    /// The end of the reading's active branch.
    pub tip: Option<EntryId>,
    /// Whether the reading has the entry that ends the log's active branch.
    pub has_our_tip: bool,
    /// Whether the log, once it has taken what is missing, ends with another entry than the reading.
    pub ends_elsewhere: bool,
    /// Whether the log has entries that the reading lacks, and that no rewind has marked as left behind.
    pub leaves_entries: bool,
}

impl ReadingDifference {
    /// Compares `reading` with `log`. The reading goes on from the log's first `start` conversation records, after the
    /// entry `first_parent`.
    pub fn of(log: &[RecordInfo], reading: &[RecordInfo], start: u64, first_parent: Option<&EntryId>) -> Self {
        let (entries, start) = (entries_of(log), index_after(log, start));
        // Records that add no entry are told apart only by how often they come.
        let mut others = HashMap::<Hash, VecDeque<usize>>::new();
        for (index, record) in
            log.iter().enumerate().filter(|(index, record)| *index >= start || record.is_conversation())
        {
            others.entry(record.digest).or_default().push_back(index);
        }
        let mut renames = Aliases::default();
        // For each record of the log, whether the reading has it too.
        let mut is_read = vec![false; log.len()];
        let mut missing = Vec::new();
        let mut new = Vec::new();
        let mut tip = first_parent.cloned();
        let last_handoff = reading.iter().rposition(|record| record.visibility == Some(Visibility::Handoff));
        for (position, original) in reading.iter().enumerate() {
            let mut record = original.with_op(renames.apply(&original.header.op));
            let mut counterpart = match record.entry() {
                Some(id) => entries.get(id).copied(),
                None => others.get_mut(&record.digest).and_then(VecDeque::pop_front),
            };
            // An agent may keep only its last compaction. What followed an earlier one is still the same entry.
            if Some(position) < last_handoff
                && let Some(ours) = counterpart.map(|index| &log[index])
                && let Some(&before) = ours.parent().and_then(|parent| entries.get(parent))
                && is_same_but_for_handoff(ours, &log[before], &record)
            {
                is_read[before] = true;
            } else if let (Some(id), Some(index)) = (original.entry(), counterpart)
                && !is_same_entry(&log[index], &record, &renames)
            {
                let new_id = id.rewritten_as(&record.digest);
                counterpart = entries.get(&new_id).copied();
                renames.insert(id.clone(), Some(new_id));
                record = original.with_op(renames.apply(&original.header.op));
            }
            if let Some(moved) = record.tip() {
                tip = moved.cloned();
            }
            missing.push(counterpart.is_none());
            match counterpart {
                Some(index) => is_read[index] = true,
                None if record.is_conversation() => new.push(record),
                None => {}
            }
        }

        let our_tip = tip_of(log).flatten();
        let is_unread_entry = |index: usize| log[index].entry().is_some() && !is_read[index];
        let is_marker = |index: usize| log[index].entry().is_none() && log[index].tip().is_some() && !is_read[index];
        Self {
            shared: shared_start(log, &is_read, start),
            has_our_tip: our_tip == first_parent
                || our_tip.is_none_or(|id| entries.get(id).is_some_and(|&at| is_read[at])),
            ends_elsewhere: tip_of(&new).unwrap_or(our_tip) != tip.as_ref(),
            leaves_entries: (start..log.len()).rev().take_while(|&index| !is_marker(index)).any(is_unread_entry),
            new_turns: new.len() as u64,
            first_new_turn: new.into_iter().next(),
            missing,
            renames,
            tip,
        }
    }

    /// Ignores the missing records of `reading` if they only revise events. No model sees an event, so they are not
    /// worth a fork.
    pub fn forgo_revised_events(&mut self, reading: &[RecordInfo]) {
        let entries = entries_of(reading);
        let is_event =
            |id: &EntryId| entries.get(id).is_some_and(|&at| reading[at].visibility == Some(Visibility::Never));
        let revises_event = |record: &RecordInfo| matches!(&record.header.op, Op::Revise { id, .. } if is_event(id));
        let turns: Vec<_> =
            (0..reading.len()).filter(|&at| self.missing[at] && reading[at].is_conversation()).collect();
        if turns.iter().all(|&at| revises_event(&reading[at])) {
            for at in turns {
                self.missing[at] = false;
            }
            (self.new_turns, self.first_new_turn) = (0, None);
        }
    }
}

fn is_same_entry(ours: &RecordInfo, theirs: &RecordInfo, renames: &Aliases) -> bool {
    // The same entry can have another body in three cases. It has been erased. Or it has masks, which differ between
    // overlapping secrets that were erased one by one and those that are read together. Or it is a handoff, and names
    // an entry that has been renamed.
    let body_may_differ = ours.is_erased
        || ours.masked_hash.is_some()
        || ours.visibility == Some(Visibility::Handoff) && !renames.is_empty();
    ours.digest == theirs.digest || body_may_differ && ours.parent() == theirs.parent()
}

/// Whether `ours` differs from `theirs` only in that its `parent`, a handoff, has come in between.
fn is_same_but_for_handoff(ours: &RecordInfo, parent: &RecordInfo, theirs: &RecordInfo) -> bool {
    parent.visibility == Some(Visibility::Handoff)
        && parent.parent() == theirs.parent()
        && (ours.body_hash == theirs.body_hash || ours.is_erased || ours.masked_hash.is_some())
}

/// Counts the records at the start of `log` that lead up to the last turn which the reading has too, with the usage and
/// config after it.
fn shared_start(log: &[RecordInfo], is_read: &[bool], start: usize) -> usize {
    let last_turn = (start..log.len()).rfind(|&index| is_read[index] && log[index].is_conversation());
    let from = last_turn.map_or(start, |index| index + 1);
    // A copy that we wrote has the config that followed its last turn. Otherwise that may be a choice made here.
    let is_written = last_turn.is_none() && start > 0;
    let following = (from..log.len()).take_while(|&index| !log[index].is_conversation());
    following.filter(|&index| is_written || is_read[index]).last().map_or(from, |index| index + 1)
}
