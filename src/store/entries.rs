//! The tree of entries that a log describes, and its active branch.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};

use rusqlite::{Row, Rows, params};

use super::blobs::{Bodies, BodyPlace};
use super::checksums::{self, Checksum, entry_checksum};
use super::sql::damaged;
use super::{Log, Reader, Writer};
use crate::model::config::Config;
use crate::model::entry::{EncodedEntry, Entry, EntryText};
use crate::model::error::{Error, Result};
use crate::model::id::EntryId;
use crate::model::log::Tip;
use crate::model::record::{Facts, Op, Record, Visibility};
use crate::model::window::Group;
use crate::model::window::WindowMarks;

/// An entry with its latest body.
pub struct StoredEntry {
    pub id: EntryId,
    /// Its 0-based place on its branch.
    pub position: u64,
    pub visibility: Visibility,
    pub excluded: bool,
    pub is_approval: bool,
    pub text: EntryText,
}

impl StoredEntry {
    pub fn decode(&self) -> Result<Entry> {
        self.text.decode().map_err(damaged)
    }

    pub fn into_encoded(self) -> Result<EncodedEntry> {
        self.text.into_encoded().map_err(damaged)
    }
}

/// Where an entry stands in the tree.
pub struct Node {
    pub parent: Option<EntryId>,
    pub is_active: bool,
    /// The record that added it.
    pub seq: u64,
    /// The branch that ends with it.
    pub tip: Tip,
}

/// What `decode_entry` reads of an entry `e` and the record `r` that has its body.
macro_rules! entry_columns {
    () => {
        concat!(
            "e.id, e.position, e.visibility, e.excluded, e.at, r.blob, r.offset, r.size, e.is_partial, e.log,
             e.window_group, ",
            entry_checksum!("e.checksum")
        )
    };
}
pub(super) use entry_columns;

macro_rules! select_entries {
    ($rest:literal) => {
        concat!(
            "SELECT ",
            entry_columns!(),
            " FROM entries e JOIN records r ON r.log = e.log AND r.seq = e.body_seq WHERE e.log = ? AND ",
            $rest
        )
    };
}

impl Reader<'_> {
    pub fn node(&self, log: &Log, id: &EntryId) -> Result<Option<Node>> {
        let sql =
            "SELECT parent, is_active, position, handoff, pinned_start, seq FROM entries WHERE log = ? AND id = ?";
        self.row(sql, params![log.key, id], |row| {
            let marks = WindowMarks { handoff: row.get(3)?, restored_start: row.get(4)? };
            let tip = Tip { entry: Some(id.clone()), length: row.get::<_, u64>(2)? + 1, marks };
            Ok(Node { parent: row.get(0)?, is_active: row.get(1)?, seq: row.get(5)?, tip })
        })
    }

    /// The entry `id`, which a caller has named.
    pub fn named_node(&self, log: &Log, id: &EntryId) -> Result<Node> {
        self.node(log, id)?.ok_or_else(|| no_entry(id))
    }

    pub fn named_entry(&self, log: &Log, id: &EntryId) -> Result<Entry> {
        self.named_stored_entry(log, id)?.decode()
    }

    pub fn named_stored_entry(&self, log: &Log, id: &EntryId) -> Result<StoredEntry> {
        self.entry(log, id)?.ok_or_else(|| no_entry(id))
    }

    /// Up to `limit` entries that end a branch and were added before the record `before`, latest first.
    pub fn branch_ends(&self, log: &Log, before: u64, limit: usize) -> Result<Vec<EntryId>> {
        self.values(
            "SELECT id FROM entries WHERE log = ?1 AND seq < ?2
             AND (id = ?3 OR id NOT IN (SELECT parent FROM entries WHERE log = ?1 AND parent IS NOT NULL))
             ORDER BY seq DESC LIMIT ?4",
            params![log.key, before, log.state.tip.entry, limit],
        )
    }

    /// The last entry that the branch ending with `end` shares with the active one.
    pub fn branch_point(&self, log: &Log, end: &EntryId) -> Result<Option<EntryId>> {
        self.value(
            "WITH RECURSIVE up (id, parent, is_active) AS (
                 SELECT id, parent, is_active FROM entries WHERE log = ?1 AND id = ?2
                 UNION SELECT e.id, e.parent, e.is_active FROM up
                 CROSS JOIN entries e ON e.log = ?1 AND e.id = up.parent WHERE NOT up.is_active)
             SELECT id FROM up WHERE is_active",
            params![log.key, end],
        )
    }

    /// The entries off the active branch that lead to `id` and on from it, in order. At a fork, it takes the later one.
    pub fn abandoned_branch(&self, log: &Log, id: &EntryId) -> Result<Vec<EntryId>> {
        let sql = "SELECT id, parent FROM entries WHERE log = ? AND NOT is_active ORDER BY seq";
        let abandoned: Vec<(EntryId, Option<EntryId>)> = self.rows(sql, [log.key], |row| Ok(row.try_into()?))?;
        // An entry is added after its parent, so one pass backwards finds all that lead to it.
        let (mut branch, mut wanted) = (Vec::new(), Some(id));
        for (own, parent) in abandoned.iter().rev() {
            if wanted == Some(own) {
                branch.push(own.clone());
                wanted = parent.as_ref();
            }
        }
        branch.reverse();
        let mut last_children: HashMap<_, _> = abandoned.into_iter().map(|(own, parent)| (parent, own)).collect();
        while let Some(child) = branch.last().and_then(|last| last_children.remove(&Some(last.clone()))) {
            branch.push(child);
        }
        Ok(branch)
    }

    /// How many entries it has, on all branches.
    pub fn entry_count(&self, log: &Log) -> Result<u64> {
        Ok(self.value("SELECT count(*) FROM entries WHERE log = ?", [log.key])?.unwrap_or(0))
    }

    pub fn has_excluded_entries(&self, log: &Log) -> Result<bool> {
        Ok(self
            .value::<u8>("SELECT 1 FROM entries WHERE log = ? AND is_active AND excluded LIMIT 1", [log.key])?
            .is_some())
    }

    /// Up to `limit` ids of entries that start with `prefix`, in order.
    pub fn entry_ids_starting_with(&self, log: &Log, prefix: &str, limit: usize) -> Result<Vec<EntryId>> {
        let sql = "SELECT id FROM entries WHERE log = ? AND id >= ? ORDER BY id LIMIT ?";
        let mut ids: Vec<EntryId> = self.values(sql, params![log.key, prefix, limit])?;
        ids.retain(|id| id.as_str().starts_with(prefix));
        Ok(ids)
    }

    /// The position of `id`, if it is on the active branch.
    pub fn position(&self, log: &Log, id: &EntryId) -> Result<Option<u64>> {
        self.value("SELECT position FROM entries WHERE log = ? AND id = ? AND is_active", params![log.key, id])
    }

    /// The active branch's entries of `group` at `positions`, in order and without the excluded ones.
    pub fn group(&self, log: &Log, group: Group, positions: Range<u64>) -> Result<Vec<(u64, EntryId)>> {
        let sql = "SELECT position, id FROM entries INDEXED BY entries_by_group
                   WHERE log = ? AND window_group = ? AND position >= ? AND position < ? AND is_active AND NOT excluded
                   ORDER BY position";
        self.rows(sql, params![log.key, group, positions.start, positions.end], |row| Ok(row.try_into()?))
    }

    /// The config that was in force when the entry `id` was added.
    pub fn config_at(&self, log: &Log, id: &EntryId) -> Result<Option<Config>> {
        let sql = "SELECT config_seq FROM entries WHERE log = ? AND id = ? AND config_seq IS NOT NULL";
        let Some(seq) = self.value::<u64>(sql, params![log.key, id])? else { return Ok(None) };
        let mut found = None;
        self.each_record(log, seq..=seq, |stored| {
            if let Facts::Config(config) = stored.record.facts() {
                found.clone_from(config);
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// The entry `id`, on whichever branch.
    pub fn entry(&self, log: &Log, id: &EntryId) -> Result<Option<StoredEntry>> {
        self.naming_session(log.key, || {
            self.row(select_entries!("e.id = ?"), params![log.key, id], |row| {
                self.decode_entry(row, &mut Bodies::default())
            })
        })
    }

    pub fn entry_at(&self, log: &Log, position: u64) -> Result<StoredEntry> {
        let sql = select_entries!("e.is_active AND e.position = ?");
        self.naming_session(log.key, || {
            self.row(sql, params![log.key, position], |row| self.decode_entry(row, &mut Bodies::default()))?
                .ok_or_else(|| self.lacks(log.key, "an entry"))
        })
    }

    /// Calls `visit` with the active branch's entries at the positions in `runs`, until it breaks.
    pub fn each_entry(
        &self,
        log: &Log,
        runs: &[Range<u64>],
        mut visit: impl FnMut(StoredEntry) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let sql = select_entries!("e.is_active AND e.position >= ? AND e.position < ? ORDER BY e.position");
        self.naming_session(log.key, || {
            let (mut statement, mut bodies) = (self.db.prepare_cached(sql)?, Bodies::default());
            for run in runs {
                let mut rows = statement.query(params![log.key, run.start, run.end])?;
                for position in run.start..run.end.min(log.state.tip.length) {
                    if visit(self.next_entry(&mut rows, (log, position), &mut bodies)?)?.is_break() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        })
    }

    /// Calls `visit` with the active branch's entries before `end`, last first, until it breaks.
    pub fn each_entry_before(
        &self,
        log: &Log,
        end: u64,
        mut visit: impl FnMut(StoredEntry) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let sql = select_entries!("e.is_active AND e.position < ? ORDER BY e.position DESC");
        let end = end.min(log.state.tip.length);
        self.naming_session(log.key, || {
            let (mut statement, mut bodies) = (self.db.prepare_cached(sql)?, Bodies::default());
            let mut rows = statement.query(params![log.key, end])?;
            for position in (0..end).rev() {
                if visit(self.next_entry(&mut rows, (log, position), &mut bodies)?)?.is_break() {
                    break;
                }
            }
            Ok(())
        })
    }

    /// The entry in the next of `rows`, which has to be the one at `position`.
    fn next_entry(
        &self,
        rows: &mut Rows<'_>,
        (log, position): (&Log, u64),
        bodies: &mut Bodies,
    ) -> Result<StoredEntry> {
        let entry = rows.next()?.map(|row| self.decode_entry(row, bodies)).transpose()?;
        entry.filter(|entry| entry.position == position).ok_or_else(|| self.lacks(log.key, "an entry"))
    }

    pub(super) fn decode_entry(&self, row: &Row<'_>, bodies: &mut Bodies) -> Result<StoredEntry> {
        let (id, excluded) = (row.get(0)?, row.get(3)?);
        let at = row.get_ref(4)?.as_str_or_null().map_err(damaged)?;
        let state = if row.get(8)? { self.partial_state(row.get(9)?, &id)? } else { None };
        let body = bodies.get(self, BodyPlace::from_row(row, 5)?)?;
        let checksum: Option<Checksum> = row.get(11)?;
        checksums::check(checksum, body.as_bytes(), "an entry")?;
        let text = EntryText::new(&id, at, excluded, state.as_deref().unwrap_or(body)).map_err(damaged)?;
        let text = if checksum.is_some() && state.is_none() { text.vouched_for() } else { text };
        let is_approval = row.get::<_, Option<u8>>(10)? == Some(Group::Approval as u8);
        Ok(StoredEntry { id, position: row.get(1)?, visibility: row.get(2)?, excluded, is_approval, text })
    }
}

impl Writer<'_> {
    /// Brings the tree and the tip up to date with `record`, which `log` has just taken in.
    pub(super) fn update_tree(&self, log: &mut Log, record: &Record) -> Result<()> {
        let seq = log.state.records;
        let body_checksum = || checksums::of(record.body().text().as_bytes());
        match (&record.header().op, record.facts()) {
            (Op::Entry { id, parent, excluded }, Facts::Entry(facts)) => {
                if *parent != log.state.tip.entry {
                    log.state.tip = self.activate(log, parent.as_ref())?;
                }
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
                        record.header().at,
                        seq,
                        log.state.config_seq,
                        tip.marks.handoff,
                        tip.marks.restored_start,
                        facts.group,
                        facts.is_partial,
                        body_checksum(),
                    ],
                )?;
                log.state.tip = tip;
                consistent(added == 1, || format!("entry {id} is added twice"))
            }
            (Op::Revise { id, .. }, Facts::Entry(facts)) => {
                let sql = "UPDATE entries SET body_seq = ?, window_group = ?, is_partial = ?
                           WHERE log = ? AND id = ? AND visibility = ?";
                let revised =
                    self.execute(sql, params![seq, facts.group, facts.is_partial, log.key, id, facts.visibility])?;
                self.set_entry_checksum(log, (id, seq), body_checksum())?;
                consistent(revised == 1, || format!("a revision does not match any entry {id}"))
            }
            (Op::Exclude { id, excluded }, _) => {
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

    /// Follows a change to the body in the record `seq`, if that is the latest of the entry `id`.
    pub(super) fn set_entry_checksum(&self, log: &Log, (id, seq): (&EntryId, u64), of_body: Checksum) -> Result<()> {
        let sql = concat!(
            "UPDATE entries AS e SET checksum = ",
            entry_checksum!("?"),
            " WHERE log = ? AND id = ? AND body_seq = ?"
        );
        self.execute(sql, params![of_body, log.key, id, seq]).map(drop)
    }

    /// Makes the branch that ends with `end` the active one. The cost is that of the two branches' difference.
    fn activate(&self, log: &Log, end: Option<&EntryId>) -> Result<Tip> {
        let node = |id| self.node(log, id)?.ok_or_else(|| inconsistent(format!("there is no entry {id}")));
        let tip = end.map(node).transpose()?.map(|node| node.tip).unwrap_or_default();

        let (mut joining, mut shared, mut next) = (Vec::new(), 0, end.cloned());
        while let Some(id) = next.take() {
            match self.node(log, &id)?.ok_or_else(|| damaged("an entry's parent is missing"))? {
                node if node.is_active => shared = node.tip.length,
                node => {
                    joining.push(id);
                    next = node.parent;
                }
            }
        }
        let sql = "UPDATE entries SET is_active = 0 WHERE log = ? AND is_active AND position >= ?";
        self.execute(sql, params![log.key, shared])?;
        for id in joining {
            self.execute("UPDATE entries SET is_active = 1 WHERE log = ? AND id = ?", params![log.key, id])?;
        }
        Ok(tip)
    }
}

fn no_entry(id: &EntryId) -> Error {
    Error::not_found(format!("the session has no entry {id}"))
}

fn consistent(holds: bool, violation: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(inconsistent(violation())) }
}

/// The service checks a caller's records beforehand, so only an imported log can contradict itself.
fn inconsistent(violation: String) -> Error {
    Error::import(format!("the log contradicts itself: {violation}"))
}
