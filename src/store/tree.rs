//! The tree of entries that a log describes: finding its branches, and keeping it in step with the log's records.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use rusqlite::params;

use super::checksums::{self, Checksum, entry_checksum};
use super::sql::{damaged, first_column};
use super::{Log, Reader, Writer};
use crate::model::error::{Error, Result};
use crate::model::id::EntryId;
use crate::model::log::Tip;
use crate::model::record::{Facts, Group, Header, Op, Record, Visibility};
use crate::model::window::WindowMarks;

/// Where an entry stands in the tree.
pub struct Node {
    pub parent: Option<EntryId>,
    pub is_active: bool,
    /// The record that added it.
    pub seq: u64,
    /// The branch that ends with it.
    pub tip: Tip,
}

/// All that the tree needs to know of a record. It is small, so that an import can keep many for later.
pub(super) struct TreeChange {
    header: Header,
    seq: u64,
    /// The config that was in force.
    config_seq: Option<u64>,
    /// Present if the record holds an entry.
    body: Option<BodyFacts>,
}

#[derive(Clone, Copy)]
struct BodyFacts {
    visibility: Visibility,
    group: Option<Group>,
    is_partial: bool,
    checksum: Checksum,
}

impl TreeChange {
    /// For the `record` that `log` has just taken in.
    pub fn of(log: &Log, record: &Record) -> Self {
        let body = match record.facts() {
            Facts::Entry(facts) => Some(BodyFacts {
                visibility: facts.visibility,
                group: facts.group,
                is_partial: facts.is_partial,
                checksum: checksums::of(record.body().text().as_bytes()),
            }),
            _ => None,
        };
        Self { header: record.header().clone(), seq: log.state.records, config_seq: log.state.config_seq, body }
    }
}

/// An entry off the active branch.
struct AbandonedEntry {
    id: EntryId,
    parent: Option<EntryId>,
    seq: u64,
}

struct PathToActiveBranch {
    /// The entries on the way, latest first, each with the record that added it.
    abandoned: Vec<(EntryId, u64)>,
    /// The part of the active branch that they follow, if any.
    reached: Option<Tip>,
}

impl Reader<'_> {
    pub fn node(&self, log: &Log, id: &EntryId) -> Result<Option<Node>> {
        let sql = "SELECT parent, is_active, position, handoff, pinned_start, seq FROM entries
                   WHERE log = ?1 AND seq <= ?2 AND id = ?3";
        self.row_in_spans(log.key, sql, &[id], |row| {
            let marks = WindowMarks { handoff: row.get(3)?, restored_start: row.get(4)? };
            let tip = Tip { entry: Some(id.clone()), length: row.get::<_, u64>(2)? + 1, marks };
            Ok(Node { parent: row.get(0)?, is_active: row.get(1)?, seq: row.get(5)?, tip })
        })
    }

    /// The entry `id`, which a caller has named.
    pub fn named_node(&self, log: &Log, id: &EntryId) -> Result<Node> {
        self.node(log, id)?.ok_or_else(|| no_entry(id))
    }

    /// Up to `limit` entries that end a branch and were added before the record `before`, latest first.
    pub fn branch_ends(&self, log: &Log, before: u64, limit: usize) -> Result<Vec<EntryId>> {
        let abandoned = self.abandoned_entries(log)?;
        let parents: HashSet<_> = abandoned.iter().filter_map(|entry| entry.parent.as_ref()).collect();
        let childless = abandoned.iter().filter(|entry| !parents.contains(&entry.id));
        let mut ends: Vec<_> = childless.map(|entry| (entry.seq, entry.id.clone())).collect();
        if let Some(tip) = &log.state.tip.entry
            && let Some(node) = self.node(log, tip)?
        {
            ends.push((node.seq, tip.clone()));
        }
        ends.retain(|(seq, _)| *seq < before);
        ends.sort_by_key(|(seq, _)| Reverse(*seq));
        Ok(ends.into_iter().take(limit).map(|(_, id)| id).collect())
    }

    /// The entries off the active branch, oldest first.
    fn abandoned_entries(&self, log: &Log) -> Result<Vec<AbandonedEntry>> {
        let sql = "SELECT id, parent, seq FROM entries WHERE log = ?1 AND seq <= ?2 AND NOT is_active ORDER BY seq";
        self.rows_in_spans(log.key, sql, &[], |row| {
            Ok(AbandonedEntry { id: row.get(0)?, parent: row.get(1)?, seq: row.get(2)? })
        })
    }

    /// The last entry that the branch ending with `end` shares with the active one.
    pub fn branch_point(&self, log: &Log, end: &EntryId) -> Result<Option<EntryId>> {
        Ok(self.path_to_active_branch(log, Some(end))?.reached.and_then(|tip| tip.entry))
    }

    /// Follows `start`'s parents until one is on the active branch.
    fn path_to_active_branch(&self, log: &Log, start: Option<&EntryId>) -> Result<PathToActiveBranch> {
        let mut abandoned = Vec::<(EntryId, u64)>::new();
        let mut next = start.cloned();
        while let Some(id) = next {
            // A parent is older than its child. Without that check, damage could make this loop for ever.
            let is_older = |node: &Node| abandoned.last().is_none_or(|(_, child_seq)| node.seq < *child_seq);
            let node = self.node(log, &id)?.filter(is_older).ok_or_else(|| damaged("an entry's parent is missing"))?;
            if node.is_active {
                return Ok(PathToActiveBranch { abandoned, reached: Some(node.tip) });
            }
            abandoned.push((id, node.seq));
            next = node.parent;
        }
        Ok(PathToActiveBranch { abandoned, reached: None })
    }

    /// The abandoned entries before and after `id` on its branch, in order. Where an entry has several children, it
    /// follows the latest.
    pub fn abandoned_branch(&self, log: &Log, id: &EntryId) -> Result<Vec<EntryId>> {
        let abandoned = self.abandoned_entries(log)?;
        // An entry is added after its parent, so one pass backwards finds all that lead to it.
        let (mut branch, mut wanted) = (Vec::new(), Some(id));
        for entry in abandoned.iter().rev() {
            if wanted == Some(&entry.id) {
                branch.push(entry.id.clone());
                wanted = entry.parent.as_ref();
            }
        }
        branch.reverse();
        let mut last_children: HashMap<_, _> = abandoned.into_iter().map(|entry| (entry.parent, entry.id)).collect();
        while let Some(child) = branch.last().and_then(|last| last_children.remove(&Some(last.clone()))) {
            branch.push(child);
        }
        Ok(branch)
    }
}

impl Writer<'_> {
    /// Brings the tree and the tip up to date with one more record. The changes have to come in their records' order.
    pub(super) fn update_tree(&self, log: &mut Log, change: &TreeChange) -> Result<()> {
        let seq = change.seq;
        match (&change.header.op, change.body) {
            (Op::Entry { id, parent, excluded }, Some(facts)) => {
                if *parent != log.state.tip.entry {
                    log.state.tip = self.activate(log, parent.as_ref())?;
                }
                // The table's own index refuses an id only among the rows that are stored under this log.
                let is_shared_id = self.spans(log.key)?.len() > 1 && self.node(log, id)?.is_some();
                let tip = log.state.tip.followed_by(id.clone(), facts.visibility);
                let added = self.execute(
                    "INSERT OR IGNORE INTO entries (log, id, parent, position, is_active, excluded, visibility, at,
                                                    seq, body_seq, config_seq, handoff, pinned_start, window_group, is_partial,
                                                    checksum)
                     VALUES (?1, ?2, ?3, ?4, 1, ?5, ?6, ?7, ?8, ?8, ?9, ?10, ?11, ?12, ?13,
                             checksum(?14, ?1, ?2, ?4, ?5, ?6, ?7, ?8, ?12, ?13))",
                    params![
                        log.key,
                        id,
                        parent,
                        log.state.tip.length,
                        excluded,
                        facts.visibility,
                        change.header.at,
                        seq,
                        change.config_seq,
                        tip.marks.handoff,
                        tip.marks.restored_start,
                        facts.group,
                        facts.is_partial,
                        facts.checksum,
                    ],
                )?;
                log.state.tip = tip;
                consistent(added == 1 && !is_shared_id, || format!("entry {id} is added twice"))
            }
            (Op::Revise { id, .. }, Some(facts)) => {
                self.unshare_entry(log, id)?;
                let sql = "UPDATE entries SET body_seq = ?, window_group = ?, is_partial = ?
                           WHERE log = ? AND id = ? AND visibility = ?";
                let revised =
                    self.execute(sql, params![seq, facts.group, facts.is_partial, log.key, id, facts.visibility])?;
                self.set_entry_checksum(log, (id, seq), facts.checksum)?;
                consistent(revised == 1, || format!("a revision does not match any entry {id}"))
            }
            (Op::Exclude { id, excluded }, _) => {
                self.unshare_entry(log, id)?;
                let sql = concat!(
                    "UPDATE entries AS e SET excluded = ?1, checksum = checksum(",
                    entry_checksum!("e.checksum"),
                    ", log, id, position, ?1, visibility, at, body_seq, window_group, is_partial)
                     WHERE log = ?2 AND id = ?3"
                );
                consistent(self.execute(sql, params![excluded, log.key, id])? == 1, || {
                    format!("there is no entry {id}")
                })
            }
            (Op::Rewind { to, window_start }, _) => {
                log.state.tip = self.activate(log, to.as_ref())?;
                let tip = &mut log.state.tip;
                tip.marks.restored_start = window_start.or(tip.marks.restored_start);
                consistent(window_start.unwrap_or(0) <= tip.length, || "a window starts past its end".to_owned())
            }
            _ => Ok(()),
        }
    }

    /// Updates the checksum of the entry `id` after the body in the record `seq` has changed. It does nothing unless
    /// that is the entry's latest body.
    pub(super) fn set_entry_checksum(&self, log: &Log, (id, seq): (&EntryId, u64), of_body: Checksum) -> Result<()> {
        let sql = concat!(
            "UPDATE entries AS e SET checksum = ",
            entry_checksum!("?"),
            " WHERE log = ? AND id = ? AND body_seq = ?"
        );
        self.execute(sql, params![of_body, log.key, id, seq]).map(drop)
    }

    fn unshare_entry(&self, log: &Log, id: &EntryId) -> Result<()> {
        match self.node(log, id)? {
            Some(node) => self.unshare(log.key, node.seq),
            None => Ok(()),
        }
    }

    /// Makes the branch that ends with `end` the active one. The cost is that of the two branches' difference.
    pub(super) fn activate(&self, log: &Log, end: Option<&EntryId>) -> Result<Tip> {
        let tip = match end {
            Some(id) => self.node(log, id)?.ok_or_else(|| inconsistent(format!("there is no entry {id}")))?.tip,
            None => Tip::default(),
        };
        let PathToActiveBranch { abandoned: joining, reached } = self.path_to_active_branch(log, end)?;
        // How many entries the two branches have in common.
        let staying = reached.map_or(0, |reached| reached.length);

        let sql = "SELECT seq FROM entries WHERE log = ?1 AND seq <= ?2 AND is_active AND position = ?3";
        let first_leaving = self.row_in_spans(log.key, sql, &[&staying], first_column::<u64>)?;
        let first_joining = joining.last().map(|(_, seq)| *seq);
        if let Some(first_changed) = first_leaving.into_iter().chain(first_joining).min() {
            self.unshare(log.key, first_changed)?;
        }
        let sql = "UPDATE entries SET is_active = 0 WHERE log = ? AND is_active AND position >= ?";
        self.execute(sql, params![log.key, staying])?;
        for (id, _) in joining {
            self.execute("UPDATE entries SET is_active = 1 WHERE log = ? AND id = ?", params![log.key, id])?;
        }
        Ok(tip)
    }
}

pub(super) fn no_entry(id: &EntryId) -> Error {
    Error::not_found(format!("the session has no entry {id}"))
}

fn consistent(holds: bool, violation: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(inconsistent(violation())) }
}

/// The service checks a caller's records beforehand, so only an imported log can contradict itself.
fn inconsistent(violation: String) -> Error {
    Error::import(format!("the log contradicts itself: {violation}"))
}
