//! Lets a fork use the rows of the log that it was forked from, instead of copies of them.
//!
//! A row of `shares` says that a log's first records are those of another log, its *base*. The same goes for the entries
//! and the charges that those records made. The base may have a base too, so a log is read as a list of [`Span`]s.
//!
//! For example, B shares 10 records with A, and C shares 15 with B. Then C has three spans: A's rows up to record 10,
//! B's rows up to record 15, and all rows that are stored under C. A and B may have later rows, which C must not see.
//! So a query for a log's `records`, `entries` or `charges` goes through [`Reader::rows_in_spans`] or one like it.
//!
//! A shared row never changes. Whoever is about to change one calls [`Writer::unshare`] first, which makes copies.
//! Three more rules keep reading simple:
//!
//! - A base is always a session's log, and never a staged one. So the search index has its entries.
//! - An entry is shared with all its bodies, or not at all. A partial entry, whose state is its session's, is not shared.
//! - A log shares more records with its base than that base shares with its own. So no span is empty.

use std::rc::Rc;

use rusqlite::{Row, ToSql, params, params_from_iter};

use super::sql::{damaged, first_column};
use super::{Log, Reader, Writer, checksums};
use crate::model::error::Result;

/// A record number that is later than any real one. It is SQLite's largest integer.
pub(super) const NO_END: u64 = i64::MAX as u64;

/// The rows that are stored under the log `owner`, up to those of the record `until`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    pub owner: i64,
    pub until: u64,
}

impl Span {
    /// All rows that are stored under `log`.
    pub fn all_of(log: i64) -> Self {
        Self { owner: log, until: NO_END }
    }
}

impl Reader<'_> {
    /// Where the rows of `log` are, in the order of its records. The last span is that of the log itself.
    pub(super) fn spans(&self, log: i64) -> Result<Rc<[Span]>> {
        if let Some(known) = self.known_spans.borrow().get(&log) {
            return Ok(Rc::clone(known));
        }
        let mut spans = Vec::new();
        let mut next = Some(Span::all_of(log));
        while let Some(span) = next {
            spans.push(span);
            next = self.share_of(span.owner)?;
            if next.is_some_and(|earlier| earlier.until >= span.until) {
                return Err(damaged("the logs that a fork shares are out of order"));
            }
        }
        let spans: Rc<[Span]> = spans.into_iter().rev().collect();
        self.known_spans.borrow_mut().insert(log, Rc::clone(&spans));
        Ok(spans)
    }

    /// Whether `log` shares its first records with another log.
    pub fn has_base(&self, log: &Log) -> Result<bool> {
        Ok(self.share_of(log.key)?.is_some())
    }

    /// What `log` shares of its base, if it has one.
    pub(super) fn share_of(&self, log: i64) -> Result<Option<Span>> {
        let sql = "SELECT base, records, checksum = checksum(0, log, base, records) FROM shares WHERE log = ?";
        self.row(sql, [log], |row| {
            checksums::require(row.get(2)?, "a fork's tie to its original")?;
            Ok(Span { owner: row.get(0)?, until: row.get(1)? })
        })
    }

    /// Runs `sql` on each span of `log`, oldest first. `?1` and `?2` are the span's owner and end, and `more` follow.
    pub(super) fn rows_in_spans<T>(
        &self,
        log: i64,
        sql: &str,
        more: &[&dyn ToSql],
        mut decode: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for span in self.spans(log)?.iter() {
            let values = [&span.owner as &dyn ToSql, &span.until].into_iter().chain(more.iter().copied());
            all.append(&mut self.rows(sql, params_from_iter(values), &mut decode)?);
        }
        Ok(all)
    }

    /// The first row that `sql` finds, looking in the newest span first. Its params are those of [`Self::rows_in_spans`].
    pub(super) fn row_in_spans<T>(
        &self,
        log: i64,
        sql: &str,
        more: &[&dyn ToSql],
        mut decode: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        for span in self.spans(log)?.iter().rev() {
            let values = [&span.owner as &dyn ToSql, &span.until].into_iter().chain(more.iter().copied());
            if let Some(found) = self.row(sql, params_from_iter(values), &mut decode)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// The sum of the counts that `sql` gives for each span.
    pub(super) fn count_in_spans(&self, log: i64, sql: &str, more: &[&dyn ToSql]) -> Result<u64> {
        Ok(self.rows_in_spans(log, sql, more, first_column::<u64>)?.into_iter().sum())
    }

    /// Whether `sql` finds a row in any span.
    pub(super) fn exists_in_spans(&self, log: i64, sql: &str, more: &[&dyn ToSql]) -> Result<bool> {
        Ok(self.row_in_spans(log, sql, more, |_| Ok(()))?.is_some())
    }

    /// `owner`, and every log that shares its record `seq`.
    pub(super) fn logs_sharing(&self, owner: i64, seq: u64) -> Result<Vec<i64>> {
        let sql = "WITH RECURSIVE sharing (log) AS (
                       SELECT ?1
                       UNION SELECT s.log FROM sharing CROSS JOIN shares s ON s.base = sharing.log AND s.records >= ?2)
                   SELECT log FROM sharing";
        self.values(sql, params![owner, seq])
    }

    /// The most records, up to `wanted`, that `log` can share without parting an entry from one of its bodies.
    fn shareable_records(&self, log: i64, wanted: u64) -> Result<u64> {
        let sql = "SELECT seq, iif(is_partial, ?3, body_seq) FROM entries
                   WHERE log = ?1 AND seq <= ?2 AND (body_seq > seq OR is_partial) ORDER BY seq";
        let revised: Vec<(u64, u64)> = self.rows_in_spans(log, sql, &[&NO_END], |row| Ok(row.try_into()?))?;
        let mut records = wanted;
        // Latest first, since giving up one entry may also part an earlier one from its revision.
        for (added_at, last_revised_at) in revised.into_iter().rev() {
            if added_at <= records && last_revised_at > records {
                records = added_at.saturating_sub(1);
            }
        }
        Ok(records)
    }
}

impl Writer<'_> {
    /// Makes the rows of the record `seq` and of all later ones belong to `log` alone, so that they may be changed.
    pub(super) fn unshare(&self, log: i64, seq: u64) -> Result<()> {
        self.shorten_share(log, seq.saturating_sub(1))?;
        self.detach_forks(log, seq)
    }

    /// Lets no other log depend on `log`, which is about to stop being a session's.
    pub(super) fn release_forks(&self, log: i64) -> Result<()> {
        // The records that `log` shares with its base need no copies, since its forks can share them with that base. If
        // its row in `shares` is damaged, they are all copied.
        let inherited = self.share_of(log).ok().flatten().map_or(0, |share| share.until);
        self.detach_forks(log, inherited + 1)
    }

    /// Lets no other log share the record `seq` of `base`, or a later one.
    fn detach_forks(&self, base: i64, seq: u64) -> Result<()> {
        // One fork gets copies, and the others then share that one's. So the cost does not grow with their number.
        let sql = "SELECT s.log, s.records, l.staged FROM shares s CROSS JOIN logs l ON l.key = s.log
                   WHERE s.base = ? AND s.records >= ? ORDER BY l.staged, s.records DESC, s.log";
        let forks: Vec<(i64, u64, bool)> = self.rows(sql, params![base, seq], |row| Ok(row.try_into()?))?;
        let mut new_base = None::<Span>;
        for (fork, records, is_staged) in forks {
            if let Some(new_base) = new_base
                && records <= new_base.until
            {
                self.share(fork, Span { owner: new_base.owner, until: records })?;
                continue;
            }
            self.shorten_share(fork, seq.saturating_sub(1))?;
            if !is_staged {
                new_base = Some(Span { owner: fork, until: records });
            }
        }
        Ok(())
    }

    /// Makes `log` share the records of `start`. The caller makes sure that `log` stores no rows for those.
    pub(super) fn share(&self, log: i64, mut start: Span) -> Result<()> {
        if start.until == 0 {
            return self.end_share(log);
        }
        // The base has to be the log that stores the last shared record, so that no span is empty.
        let spans = self.spans(start.owner)?;
        if let Some(last_span) = spans.iter().find(|span| span.until >= start.until) {
            start.owner = last_span.owner;
        }
        self.known_spans.borrow_mut().clear();
        let sql = "REPLACE INTO shares VALUES (?1, ?2, ?3, checksum(0, ?1, ?2, ?3))";
        self.execute(sql, params![log, start.owner, start.until]).map(drop)
    }

    pub(super) fn end_share(&self, log: i64) -> Result<()> {
        self.known_spans.borrow_mut().clear();
        self.execute("DELETE FROM shares WHERE log = ?", [log]).map(drop)
    }

    /// Lets `log` share at most its first `records`, and gives it copies of the rest.
    pub(super) fn shorten_share(&self, log: i64, records: u64) -> Result<()> {
        let spans = self.spans(log)?;
        let shared_spans = &spans[..spans.len() - 1];
        let Some(base) = shared_spans.last().filter(|base| base.until > records) else { return Ok(()) };
        let kept = self.shareable_records(log, records)?;
        for span in shared_spans.iter().filter(|span| span.until > kept) {
            for sql in COPY_ROWS {
                self.execute(sql, params![span.owner, span.until, kept, log])?;
            }
        }
        // The copied entries have new keys, so the search index has to read them again.
        let sql = "UPDATE logs SET indexed = min(indexed, ?), is_behind = 1, generation = generation + 1 WHERE key = ?";
        self.execute(sql, params![kept, log])?;
        self.share(log, Span { until: kept, ..*base })
    }
}

/// Copies the rows of a span (`?1`, `?2`) that follow the record `?3` to the log `?4`.
///
/// An entry's checksum covers its log. It is converted and not made anew, so that a damaged row stays known as such.
const COPY_ROWS: [&str; 3] = [
    "INSERT INTO records (log, seq, header, is_conversation, is_erased, body_hash, hash, blob, offset, size,
                          stand_in_checksum, masked_hash)
     SELECT ?4, seq, header, is_conversation, is_erased, body_hash, hash, blob, offset, size, stand_in_checksum, masked_hash
     FROM records WHERE log = ?1 AND seq <= ?2 AND seq > ?3",
    "INSERT INTO entries (log, id, parent, position, is_active, excluded, visibility, at, seq, body_seq, config_seq,
                          handoff, pinned_start, window_group, is_partial, checksum)
     SELECT ?4, id, parent, position, is_active, excluded, visibility, at, seq, body_seq, config_seq,
            handoff, pinned_start, window_group, is_partial,
            checksum(checksum(checksum, log, id, position, excluded, visibility, at, body_seq, window_group, is_partial),
                     ?4, id, position, excluded, visibility, at, body_seq, window_group, is_partial)
     FROM entries WHERE log = ?1 AND seq <= ?2 AND seq > ?3 ORDER BY seq",
    "INSERT INTO charges
     SELECT ?4, seq, at, reply, likeness, agent, model, cost, is_estimated,
            input, output, reasoning, cache_read, cache_write, cache_write_1h
     FROM charges WHERE log = ?1 AND seq <= ?2 AND seq > ?3",
];
