//! The log itself: adding records, and reading them back.

use std::ops::{ControlFlow, RangeInclusive};

use rusqlite::{Row, params};

use super::blobs::{Blob, BlobId, Bodies, BodyPlace};
use super::checksums::{self, Checksum};
use super::sql::{self, damaged};
use super::tree::TreeChange;
use super::{Reader, Writer};
use crate::model::config::Config;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::json::{self, Json};
use crate::model::limits;
use crate::model::log::LogState;
use crate::model::merge::{Fingerprint, RecordInfo};
use crate::model::record::Facts;
use crate::model::record::{self, BodyState, Record};
use crate::model::sync::{RecordRun, RunRow};

/// Bodies that are written together share a blob up to this size. Reading one of them decompresses the whole blob.
pub const PACK_BYTES: usize = 128 << 10;

/// What [`Log::from_row`] reads of the row `l` of `logs`.
pub(super) const LOG_COLUMNS: &str = "l.key, l.state, l.checksum = checksum(0, l.key, l.state)";
/// What [`RecordRow::from_row`] reads of `records`.
pub(super) const RECORD_COLUMNS: &str =
    "seq, header, body_hash, hash, blob, offset, size, is_erased, stand_in_checksum, masked_hash";

/// A log and its state as of the transaction that read it.
#[derive(Debug, Clone)]
pub struct Log {
    pub(super) key: i64,
    pub state: LogState,
}

/// Records whose bodies are ready to be stored as one blob.
pub struct Pack {
    records: Vec<Record>,
    blob: Blob,
}

impl Pack {
    pub fn new(records: Vec<Record>) -> Result<Self> {
        let bodies: Vec<_> = records.iter().map(|record| record.body().text()).collect();
        for body in &bodies {
            check_fits_a_bundle("an entry", body)?;
        }
        Ok(Self { blob: Blob::new(bodies.concat().as_bytes()), records })
    }

    pub fn bodies(&self) -> impl Iterator<Item = &str> {
        self.records.iter().map(|record| record.body().text())
    }
}

/// Refuses a text that is too large for a line of a bundle, since its session could then never be exported.
pub(super) fn check_fits_a_bundle(what: &str, text: &str) -> Result<()> {
    if text.len() > limits::MESSAGE_BYTES {
        Err(Error::too_large(format!("{what} is larger than 64 MiB")))
    } else if json::has_more_values_than(text.as_bytes(), limits::MESSAGE_VALUES) {
        Err(Error::too_large(format!("{what} holds more than 1,000,000 JSON values")))
    } else {
        Ok(())
    }
}

/// A record as the log holds it.
pub struct StoredRecord {
    pub record: Record,
    /// The log's head after this record.
    pub hash: Hash,
    pub(super) place: BodyPlace,
}

/// A record's row, of which nothing has been checked yet.
#[derive(Clone)]
pub(super) struct RecordRow {
    pub seq: u64,
    pub header: String,
    pub body_hash: Hash,
    /// The log's head after this record.
    pub hash: Hash,
    place: BodyPlace,
    is_erased: bool,
    stand_in_checksum: Option<Checksum>,
    masked_hash: Option<Hash>,
}

impl RecordRow {
    pub fn from_row(row: &Row<'_>) -> Result<Self> {
        Ok(Self {
            seq: row.get(0)?,
            header: row.get(1)?,
            body_hash: row.get(2)?,
            hash: row.get(3)?,
            place: BodyPlace::from_row(row, 4)?,
            is_erased: row.get(7)?,
            stand_in_checksum: row.get(8)?,
            masked_hash: row.get(9)?,
        })
    }

    pub fn digest(&self) -> Hash {
        record::digest(&self.header, self.body_hash)
    }

    pub fn blob(&self) -> BlobId {
        self.place.blob
    }

    pub fn size(&self) -> usize {
        self.place.size
    }

    /// Whether its body is the one that it was added with, and lies at `offset` of `blob`.
    pub fn has_first_body_at(&self, blob: BlobId, offset: usize) -> bool {
        !self.is_erased && self.masked_hash.is_none() && (self.place.blob, self.place.offset) == (blob, offset)
    }

    /// Loads the body and checks it against its hash, as [`Self::record`] does, but leaves it undecoded.
    pub fn add_to(self, run: &mut RecordRun, reader: &Reader<'_>, bodies: &mut Bodies) -> Result<()> {
        if self.is_erased {
            // An erased record's stand-in has no hash to check it against, so it has to be decoded.
            run.push_record(&self.record(reader, bodies)?);
            return Ok(());
        }
        let body = bodies.get(reader, self.place)?.as_bytes();
        let state = self.masked_hash.map_or(BodyState::Whole, BodyState::Masked);
        if Hash::of(body) != self.masked_hash.unwrap_or(self.body_hash) {
            return Err(damaged("a record does not match its hash"));
        }
        run.push(RunRow { header: self.header, body_hash: self.body_hash, state, size: body.len() }, body);
        Ok(())
    }

    /// Loads the body, and checks it against its hash.
    pub fn record(&self, reader: &Reader<'_>, bodies: &mut Bodies) -> Result<Record> {
        let body = bodies.get(reader, self.place)?;
        checksums::check(self.stand_in_checksum, body.as_bytes(), "an erased record")?;
        let json = |text: &str| Json::from_compact(text.to_owned()).map_err(|_| damaged("a record is not JSON"));
        let record = Record::from_stored(json(&self.header)?, json(body)?, self.is_erased.then_some(self.body_hash));
        let record = record.ok().filter(|record| record.body_hash() == self.masked_hash.unwrap_or(self.body_hash));
        let record = record.ok_or_else(|| damaged("a record does not match its hash"))?;
        if self.masked_hash.is_some() { record.masked_from(self.body_hash).map_err(damaged) } else { Ok(record) }
    }
}

impl Log {
    /// Whether nothing has happened to the log since `earlier` was read.
    pub fn is_still(&self, earlier: &Log) -> bool {
        (self.key, self.state.head) == (earlier.key, earlier.state.head)
    }

    /// Reads [`LOG_COLUMNS`] from `first` on.
    pub(super) fn from_row(row: &Row<'_>, first: usize) -> Result<Self> {
        checksums::require(row.get(first + 2)?, "a log's state")?;
        Ok(Self { key: row.get(first)?, state: sql::json(row, first + 1)? })
    }

    /// The sequence numbers of all its records.
    pub fn all(&self) -> RangeInclusive<u64> {
        1..=self.state.records
    }
}

impl Reader<'_> {
    /// Calls `visit` with the records that have the sequence numbers `seqs`, checking each body and the chain.
    pub fn each_record(
        &self,
        log: &Log,
        seqs: RangeInclusive<u64>,
        mut visit: impl FnMut(StoredRecord) -> Result<()>,
    ) -> Result<()> {
        let mut bodies = Bodies::default();
        self.each_row_until(log, seqs, |row| {
            let record = row.record(self, &mut bodies)?;
            visit(StoredRecord { record, hash: row.hash, place: row.place }).map(ControlFlow::Continue)
        })
    }

    /// Calls `visit` with the rows of the records `seqs`, until it breaks. It checks their hash chain, and that none is
    /// missing.
    pub(super) fn each_row_until(
        &self,
        log: &Log,
        seqs: RangeInclusive<u64>,
        mut visit: impl FnMut(RecordRow) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        if seqs.is_empty() {
            return Ok(());
        }
        self.naming_session(log.key, || {
            let sql =
                format!("SELECT {RECORD_COLUMNS} FROM records WHERE log = ? AND seq BETWEEN ? AND ? ORDER BY seq");
            let mut statement = self.db.prepare_cached(&sql)?;
            let mut seq = seqs.start().saturating_sub(1);
            let mut head = if seq == 0 { Hash::default() } else { self.head_at(log, seq)? };
            for span in self.spans(log.key)?.iter().filter(|span| span.until >= *seqs.start()) {
                let mut rows = statement.query(params![span.owner, seqs.start(), span.until.min(*seqs.end())])?;
                while let Some(row) = rows.next()?.map(RecordRow::from_row).transpose()? {
                    seq += 1;
                    head = record::chain(head, row.digest());
                    if row.seq != seq {
                        return Err(self.lacks(log.key, "a record"));
                    } else if row.hash != head {
                        return Err(damaged(format_args!("the hash chain breaks at record {seq}")));
                    }
                    if visit(row)?.is_break() {
                        return Ok(());
                    }
                }
                if span.until >= *seqs.end() {
                    break;
                }
            }
            if seq < log.state.records.min(*seqs.end()) { Err(self.lacks(log.key, "a record")) } else { Ok(()) }
        })
    }

    pub fn record_infos(&self, log: &Log) -> Result<Vec<RecordInfo>> {
        let sql = "SELECT r.header, r.body_hash, r.is_erased, e.visibility, r.hash, r.masked_hash FROM records r
            LEFT JOIN entries e ON e.log = r.log AND e.id = r.header ->> 'id' AND e.seq = r.seq
            WHERE r.log = ?1 AND r.seq <= ?2 ORDER BY r.seq";
        let mut head = Hash::default();
        self.naming_session(log.key, || {
            self.rows_in_spans(log.key, sql, &[], |row| {
                let (header, body_hash) = (sql::json(row, 0)?, row.get(1)?);
                let digest = record::digest(sql::text(row, 0)?, body_hash);
                head = record::chain(head, digest);
                if head != row.get(4)? {
                    return Err(self.lacks(log.key, "a link of the hash chain"));
                }
                Ok(RecordInfo {
                    header,
                    digest,
                    body_hash,
                    is_erased: row.get(2)?,
                    visibility: row.get(3)?,
                    masked_hash: row.get(5)?,
                })
            })
        })
    }

    /// The record infos to compare with a reading of an agent's files.
    pub fn record_infos_as_read_now(&self, log: &Log) -> Result<Vec<RecordInfo>> {
        Ok(self.record_infos(log)?.into_iter().map(RecordInfo::into_read_now).collect())
    }

    /// Each config that the log has had, once.
    pub fn configs(&self, log: &Log) -> Result<Vec<Config>> {
        let sql = "SELECT body_hash, seq FROM records
                   WHERE log = ?1 AND seq <= ?2 AND NOT is_conversation AND header ->> 'op' = 'config'";
        let mut seqs: Vec<(Hash, u64)> = self.rows_in_spans(log.key, sql, &[], |row| Ok(row.try_into()?))?;
        seqs.sort_by_key(|(body_hash, _)| body_hash.0);
        seqs.dedup_by_key(|(body_hash, _)| *body_hash);
        let mut configs = Vec::new();
        for (_, seq) in seqs {
            self.each_record(log, seq..=seq, |stored| {
                if let Facts::Config(config) = stored.record.facts() {
                    configs.extend(config.clone());
                }
                Ok(())
            })?;
        }
        Ok(configs)
    }

    /// A number that changes whenever records are rewritten in place, as by an erasure, or their rows are copied.
    pub fn generation(&self, log: &Log) -> Result<i64> {
        Ok(self.value("SELECT generation FROM logs WHERE key = ?", [log.key])?.unwrap_or(0))
    }

    pub fn fingerprints(&self, log: &Log) -> Result<Vec<Fingerprint>> {
        self.rows_in_spans(
            log.key,
            "SELECT header, body_hash, is_conversation FROM records WHERE log = ?1 AND seq <= ?2 ORDER BY seq",
            &[],
            |row| {
                Ok(Fingerprint {
                    digest: record::digest(sql::text(row, 0)?, row.get(1)?),
                    is_conversation: row.get(2)?,
                })
            },
        )
    }
}

impl Writer<'_> {
    /// An empty log, which stays unseen until it is published.
    pub fn new_log(&self) -> Result<Log> {
        let state = LogState::default();
        self.execute("INSERT INTO logs (staged, state) VALUES (1, ?)", [Json::of(&state).text()])?;
        let key = self.db.last_insert_rowid();
        self.execute("UPDATE logs SET checksum = checksum(0, key, state) WHERE key = ?", [key])?;
        Ok(Log { key, state })
    }

    /// Adds `records` to `log`. The caller then publishes or refreshes its session.
    pub fn append(&self, log: &mut Log, records: Vec<Record>) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        self.append_unsaved(log, records)?;
        self.save_state(log)
    }

    /// As [`Self::append`], for a caller with more to add, who ends with [`Self::save_state`].
    pub fn append_unsaved(&self, log: &mut Log, records: Vec<Record>) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let (mut together, mut bytes) = (Vec::new(), 0);
        let secrets = self.erased_secrets()?;
        let mut records = records.into_iter().map(|record| record.without(&secrets)).peekable();
        while let Some(record) = records.next() {
            bytes += record.body().text().len();
            together.push(record);
            if bytes >= PACK_BYTES || records.peek().is_none() {
                for change in self.append_pack(log, &Pack::new(std::mem::take(&mut together))?)? {
                    self.update_tree(log, &change)?;
                }
                bytes = 0;
            }
        }
        Ok(())
    }

    /// Adds the records of `pack`, and returns what is left to do for them in the tree.
    pub(super) fn append_pack(&self, log: &mut Log, pack: &Pack) -> Result<Vec<TreeChange>> {
        let mut place = BodyPlace { blob: self.put_blob(&pack.blob)?, offset: 0, size: 0 };
        let append = |record: &Record| {
            place = BodyPlace { offset: place.offset + place.size, size: record.body().text().len(), ..place };
            self.append_without_tree(log, record, place)
        };
        pack.records.iter().map(append).collect()
    }

    /// Adds records of `from` to `log`. The two share their bodies.
    pub(super) fn append_copies(&self, log: &mut Log, from: &Log, seqs: RangeInclusive<u64>) -> Result<()> {
        self.each_record(from, seqs, |stored| self.append_record(log, &stored.record, stored.place))?;
        self.save_state(log)
    }

    pub(super) fn append_record(&self, log: &mut Log, record: &Record, place: BodyPlace) -> Result<()> {
        let change = self.append_without_tree(log, record, place)?;
        self.update_tree(log, &change)
    }

    fn append_without_tree(&self, log: &mut Log, record: &Record, place: BodyPlace) -> Result<TreeChange> {
        let change = self.derive_all_but_tree(log, record)?;
        self.execute(
            "INSERT INTO records (log, seq, header, is_conversation, is_erased, body_hash, hash, blob, offset, size,
                                  stand_in_checksum, masked_hash)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                log.key,
                log.state.records,
                record.header_text().text(),
                record.header().op.is_conversation(),
                record.is_erased(),
                record.body_hash(),
                log.state.head,
                place.blob,
                place.offset,
                place.size,
                record.is_erased().then(|| checksums::of(record.body().text().as_bytes())),
                record.masked_hash(),
            ],
        )?;
        Ok(change)
    }

    /// Makes `blob` the body of the record `seq` of `log`, which an erasure has turned into `record`.
    pub(super) fn point_at(&self, blob: BlobId, (log, seq): (&Log, u64), record: &Record) -> Result<()> {
        let (body, is_erased) = (record.body().text().as_bytes(), record.is_erased());
        let checksum = checksums::of(body);
        self.unshare(log.key, seq)?;
        self.execute(
            "UPDATE records SET is_erased = ?, stand_in_checksum = ?, masked_hash = ?, blob = ?, offset = 0, size = ?
             WHERE log = ? AND seq = ?",
            params![is_erased, is_erased.then_some(checksum), record.masked_hash(), blob, body.len(), log.key, seq],
        )?;
        if let Some(id) = record.entry_id() {
            self.set_entry_checksum(log, (id, seq), checksum)?;
        }
        Ok(())
    }

    /// Brings the state and the accounts up to date with the log's next record.
    pub(super) fn derive_all_but_tree(&self, log: &mut Log, record: &Record) -> Result<TreeChange> {
        self.touch_log(log, &record.header().op);
        if let Some(booking) = log.state.absorb(record) {
            self.book(log, booking)?;
        }
        Ok(TreeChange::of(log, record))
    }

    pub fn save_state(&self, log: &Log) -> Result<()> {
        let sql = "UPDATE logs SET state = ?1, checksum = checksum(0, key, ?1) WHERE key = ?2";
        self.execute(sql, params![Json::of(&log.state).text(), log.key])?;
        // This is a second statement, so that most appends do not write to the index `unindexed_logs`.
        self.execute("UPDATE logs SET is_behind = 1 WHERE key = ? AND NOT is_behind", [log.key])?;
        Ok(())
    }
}
