//! Puts a newer reading of an agent's files in place of an older one, and keeps all else that the old log has.
//!
//! Entry ids come from the files, so they tell which records the two readings share.

use std::collections::VecDeque;
use std::collections::{HashMap, HashSet};

use super::record_info::{RecordInfo, conversation_length, entries_of, index_after, tip_of};
use crate::model::aliases::Aliases;
use crate::model::hash::Hash;
use crate::model::id::EntryId;
use crate::model::record::{Op, Visibility};

/// Where the older reading lies in its log, counted in conversation records.
pub struct OldReading {
    pub start: u64,
    /// How far the bytes behind the new reading reach in the old log. Unknown if none are kept.
    pub end: Option<u64>,
    /// Whether the bytes behind the old reading are kept, so that dropping one of its entries loses nothing.
    pub has_source: bool,
    /// Whether the log's last `inherit` is that of a fork made here, which no reader gives.
    pub is_fork: bool,
}

/// A record of the old log that stays.
pub struct Survivor {
    /// Its index in the old log.
    pub index: usize,
    /// The index of the new record that it goes before.
    pub before: usize,
    /// It may follow another entry than it did.
    pub record: RecordInfo,
}

/// The plan for a joined log: all of the new reading, and the records of the old log that survive.
pub struct Splice {
    /// In the order of `before`.
    pub survivors: Vec<Survivor>,
    /// For each entry that the new reading lacks, its nearest ancestor that stays.
    pub dropped: Aliases,
    /// Like `dropped`, and it also maps the last entry of the old reading to the last entry of the new.
    pub successors: Aliases,
    /// The joined log.
    pub joined: Vec<RecordInfo>,
    /// How many of its conversation records stand for the old log. Any more are new turns.
    pub end_of_old: u64,
    /// The index of the old log's first conversation record that lies beyond all of the new one.
    pub first_local_turn: Option<usize>,
}

impl Splice {
    pub fn of(old: &[RecordInfo], new: &[RecordInfo], reading: &OldReading) -> Self {
        let (fates, start) = (fates(old, new, reading), index_after(old, reading.start));
        let last_shared = (0..old.len()).rfind(|&at| old[at].entry().is_some() && matches!(fates[at], Fate::Shared(_)));
        let mut survivors = Vec::<Survivor>::new();
        let mut dropped = Aliases::default();
        let mut successors = Aliases::default();
        let mut before = 0;
        let mut old_tip = None;
        let mut first_local_turn = None;
        for (index, (record, fate)) in old.iter().zip(&fates).enumerate() {
            match (fate, record.entry()) {
                (Fate::Shared(at), _) if record.header.op != Op::Inherit => before = before.max(at + 1),
                (Fate::Dropped, Some(id)) => {
                    let ancestor = record.parent().and_then(|parent| dropped.resolve(parent));
                    dropped.insert(id.clone(), ancestor.clone());
                    successors.insert(id.clone(), ancestor);
                }
                _ => {}
            }
            if *fate != Fate::Survives {
                old_tip = record.tip().unwrap_or(old_tip);
                continue;
            }
            let is_beyond = Some(index) > last_shared && index >= start && record.is_conversation();
            if is_beyond && first_local_turn.is_none() {
                (first_local_turn, before) = (Some(index), new.len());
                follow_tip(&mut successors, old_tip, new);
            }
            survivors.push(Survivor {
                index,
                before,
                record: record.with_op(successors.apply_to_references(&record.header.op)),
            });
        }
        if first_local_turn.is_none() {
            follow_tip(&mut successors, old_tip, new);
        }
        // An exclusion cannot pass to another entry.
        survivors.retain(
            |each| !matches!(&each.record.header.op, Op::Exclude { id, .. } | Op::Revise { id, .. } if dropped.remaps(id)),
        );
        keep_chosen_config(old, new, &mut survivors);
        let joined = fit_windows(new, &mut survivors);
        Self { survivors, dropped, successors, end_of_old: conversation_length(&joined), joined, first_local_turn }
    }

    pub fn differs_from(&self, old: &[RecordInfo]) -> bool {
        self.joined.iter().map(|record| record.digest).ne(old.iter().map(|record| record.digest))
    }

    /// Where the point after `length` conversation records of `old` lies in the joined log.
    pub fn position(&self, old: &[RecordInfo], length: u64) -> u64 {
        let (entries, after) = (entries_of(&self.joined), &old[index_after(old, length)..]);
        let next = after.iter().enumerate().find_map(|(index, record)| Some((index, *entries.get(record.entry()?)?)));
        let (between, landmark) = next
            .map_or((after, self.end_of_old), |(index, at)| (&after[..index], conversation_length(&self.joined[..at])));
        let stays =
            |record: &&RecordInfo| record.is_conversation() && record.entry().is_none_or(|id| !self.dropped.remaps(id));
        landmark.saturating_sub(between.iter().filter(stays).count() as u64)
    }
}

#[derive(PartialEq, Eq)]
enum Fate {
    /// The new log has it, at this index.
    Shared(usize),
    /// The old reader made it, and the new one does not.
    Dropped,
    /// It came from elsewhere: a caller, another agent, or a version of the file that is gone.
    Survives,
}

/// What becomes of each record of `old`. One that the new log lacks is dropped only if the old reader made it, from
/// bytes that the new reader has read too.
fn fates(old: &[RecordInfo], new: &[RecordInfo], reading: &OldReading) -> Vec<Fate> {
    let (entries, start) = (entries_of(new), index_after(old, reading.start));
    let times: HashSet<_> = new.iter().filter_map(|record| Some(record.header.at.as_ref()?.instant())).collect();
    let mut others = HashMap::<Hash, VecDeque<usize>>::new();
    for (index, record) in new.iter().enumerate() {
        others.entry(record.digest).or_default().push_back(index);
    }
    let forks_inherit = old.iter().rposition(|record| reading.is_fork && record.header.op == Op::Inherit);
    let counterpart = |(index, record): (usize, &RecordInfo)| match record.entry() {
        Some(id) => entries.get(id).copied(),
        None if index < start || Some(index) == forks_inherit => None,
        None => others.get_mut(&record.digest)?.pop_front(),
    };
    let shared: Vec<_> = old.iter().enumerate().map(counterpart).collect();

    // Entries that the agent itself dropped are followed by a rewind that no reader made, and stay.
    let last_shared = (0..old.len()).rfind(|&index| shared[index].is_some() && old[index].entry().is_some());
    let end = reading.end.map_or(last_shared.unwrap_or(0), |end| index_after(old, end));
    let is_foreign =
        |&index: &usize| shared[index].is_none() && old[index].is_conversation() && !old[index].could_be_read();
    let replaced = (start..end).rfind(is_foreign).map_or(start, |index| index + 1)..end;

    // A record that adds no entry goes with the last entry before it that a reader made.
    let mut is_in_reading = reading.start == 0;
    let fate = |(index, record): (usize, &RecordInfo)| {
        if record.entry().is_some() && record.could_be_read() {
            let may_go = reading.has_source || record.visibility == Some(Visibility::Never);
            is_in_reading = shared[index].is_some() || replaced.contains(&index) && may_go;
        }
        let is_read_config = || record.header.at.as_ref().is_none_or(|at| times.contains(&at.instant()));
        match shared[index] {
            Some(at) => Fate::Shared(at),
            None if !is_in_reading || !record.could_be_read() || Some(index) == forks_inherit => Fate::Survives,
            None if record.header.op == Op::Config && !is_read_config() => Fate::Survives,
            None if record.is_conversation() && index >= end && reading.end.is_none() => Fate::Survives,
            None => Fate::Dropped,
        }
    };
    old.iter().enumerate().map(fate).collect()
}

/// What went on from the end of the old reading now goes on from the end of the new.
fn follow_tip(successors: &mut Aliases, old_tip: Option<&EntryId>, new: &[RecordInfo]) {
    if let Some((old_tip, new_tip)) = old_tip.zip(tip_of(new)) {
        successors.insert(old_tip.clone(), new_tip.cloned());
    }
}

/// A config that was chosen here, and was the last, has to stay the last.
fn keep_chosen_config(old: &[RecordInfo], new: &[RecordInfo], survivors: &mut Vec<Survivor>) {
    let last_config = |log: &[RecordInfo]| log.iter().rposition(|record| record.header.op == Op::Config);
    let last_old = last_config(old);
    let chosen = survivors.iter().find(|each| Some(each.index) == last_old);
    if let Some(chosen) = chosen.filter(|chosen| last_config(new).is_some_and(|last| last >= chosen.before)) {
        survivors.push(Survivor { index: chosen.index, before: new.len(), record: chosen.record.clone() });
    }
}

/// Builds the joined log. If a branch has become shorter, a checkpoint's window start is moved so that it does not lie
/// past the end.
fn fit_windows(new: &[RecordInfo], survivors: &mut [Survivor]) -> Vec<RecordInfo> {
    let (mut joined, mut taken) = (Vec::new(), 0);
    for each in survivors {
        joined.extend_from_slice(&new[taken..each.before]);
        taken = each.before;
        if let Op::Rewind { to, window_start: Some(start) } = &each.record.header.op {
            let entries = entries_of(&joined);
            let branch = std::iter::successors(to.as_ref(), |id| joined[*entries.get(id)?].parent());
            let window_start = Some(branch.take(joined.len().min(*start as usize)).count() as u64);
            each.record = each.record.with_op(Op::Rewind { to: to.clone(), window_start });
        }
        joined.push(each.record.clone());
    }
    joined.extend_from_slice(&new[taken..]);
    joined
}
