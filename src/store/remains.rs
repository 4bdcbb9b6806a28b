//! What can still be read of one session, where any row may be missing or wrong.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;

use rusqlite::params;

use super::attributes::{self, ATTRIBUTE_COLUMNS};
use super::blobs::Bodies;
use super::checksums::{self, attribute_term};
use super::records::{LOG_COLUMNS, RECORD_COLUMNS, RecordRow};
use super::shares::Span;
use super::sources::{self, SOURCE_COLUMNS};
use super::sql::{self, damaged};
use super::{Log, Reader};
use crate::model::attribute::{Attribute, key};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::log::LogState;
use crate::model::mend::{End, Gaps, Row, Skeleton};
use crate::model::record::{self, Record};
use crate::model::source::{SafePath, SourceInfo, read_chunks};

/// What the catalog said of a session.
#[derive(Clone)]
pub struct CatalogRow {
    pub id: SessionId,
    pub(super) log: i64,
    pub(super) last_used: Option<i64>,
    pub(super) attribute_sum: Option<i64>,
    /// These three say that the table has lost no page. They are used where the checksum or the state that would tell
    /// what is missing is itself lost.
    pub(super) has_all_records: bool,
    pub(super) has_all_attributes: bool,
    pub(super) has_all_file_names: bool,
}

/// All that could be read of one session.
pub struct Remains {
    pub catalog_row: CatalogRow,
    pub skeleton: Skeleton,
    /// What an earlier mending could not fill.
    pub gaps: Option<Gaps>,
    /// For each body that can be read, by its hash: the log and the sequence number of a row that has it.
    bodies: HashMap<Hash, (i64, u64)>,
    /// The versions that match their hashes.
    pub attributes: Vec<Attribute>,
    has_unreadable_attribute: bool,
    pub files: BTreeMap<SafePath, FileRemains>,
}

pub enum FileRemains {
    Whole(SourceInfo),
    BytesDamaged(SourceInfo),
    DescriptionLost,
}

impl Remains {
    pub fn has_body(&self, hash: Hash) -> bool {
        self.bodies.contains_key(&hash)
    }

    /// Whether `versions`, of which no two are the same, are known to be all that the session had.
    pub fn are_all_attributes(&self, versions: &[Attribute]) -> bool {
        match self.catalog_row.attribute_sum {
            Some(sum) => sum == versions.iter().map(|version| attribute_term(version.hash())).sum::<i64>(),
            None => self.catalog_row.has_all_attributes && !self.has_unreadable_attribute,
        }
    }

    /// Whether kept files may have been lost without a trace. Only a session that an agent has had keeps files.
    pub fn may_lack_files(&self) -> bool {
        let is_from_agent = |version: &Attribute| [key::ORIGIN, key::READERS].contains(&version.key.as_str());
        !self.catalog_row.has_all_file_names && (!self.files.is_empty() || self.attributes.iter().any(is_from_agent))
    }

    fn log(&self) -> Log {
        Log { key: self.catalog_row.log, state: LogState::default() }
    }

    pub fn open_file<'a>(&self, reader: &'a Reader<'_>, file: &'a SourceInfo) -> impl Read + use<'a> {
        let log = self.log();
        read_chunks(0, move |offset| reader.chunk(&log, &file.name, offset)).take(file.size)
    }

    /// Gives a record for the hash of each body that [`Self::has_body`] knows.
    pub fn records_by_body<'a>(&'a self, reader: &'a Reader<'_>) -> impl FnMut(Hash) -> Result<Option<Record>> + 'a {
        let (sql, mut bodies) =
            (format!("SELECT {RECORD_COLUMNS} FROM records WHERE log = ? AND seq = ?"), Bodies::default());
        move |hash| {
            let Some(&place) = self.bodies.get(&hash) else { return Ok(None) };
            reader.row(&sql, place, |row| RecordRow::from_row(row)?.record(reader, &mut bodies))
        }
    }
}

impl Reader<'_> {
    /// Reads a session's row from a database whose structure is sound. [`super::Salvage`] reads those of a broken one.
    pub fn catalog_row(&self, id: &SessionId) -> Result<CatalogRow> {
        let sql =
            "SELECT log, last_used, attribute_sum, checksum = checksum(0, id, log, shelf) FROM catalog WHERE id = ?";
        let found = self.row(sql, [id], |row| {
            let (log, last_used, attribute_sum, is_right) = row.try_into()?;
            checksums::require(is_right, "a session's row")?;
            Ok(CatalogRow {
                id: id.clone(),
                log,
                last_used,
                attribute_sum,
                has_all_records: true,
                has_all_attributes: true,
                has_all_file_names: true,
            })
        });
        found?.ok_or_else(|| damaged("a session's row is missing"))
    }

    pub fn remains(&self, catalog_row: CatalogRow) -> Result<Remains> {
        let sql =
            format!("SELECT {ATTRIBUTE_COLUMNS} FROM attributes a WHERE session_id = ? ORDER BY key, counter, hash");
        let attributes = self.rows(&sql, [&catalog_row.id], |row| Ok(attributes::decode(row).ok()))?;
        let gaps = self
            .row("SELECT gaps FROM gaps WHERE session_id = ?", [&catalog_row.id], |row| Ok(sql::json(row, 0).ok()))?;
        let mut remains = Remains {
            catalog_row,
            skeleton: Skeleton::default(),
            gaps: gaps.flatten(),
            bodies: HashMap::new(),
            has_unreadable_attribute: attributes.contains(&None),
            attributes: attributes.into_iter().flatten().collect(),
            files: BTreeMap::new(),
        };
        self.add_records(&mut remains)?;
        self.add_files(&mut remains)?;
        Ok(remains)
    }

    fn add_records(&self, Remains { catalog_row, skeleton, bodies: readable, .. }: &mut Remains) -> Result<()> {
        let sql = format!("SELECT {RECORD_COLUMNS} FROM records WHERE log = ? AND seq <= ? ORDER BY seq");
        let (mut bodies, mut next) = (Bodies::default(), Some(Span::all_of(catalog_row.log)));
        while let Some(span) = next {
            self.rows(&sql, params![span.owner, span.until], |row| {
                if let Ok(row) = RecordRow::from_row(row) {
                    if row.record(self, &mut bodies).is_ok() {
                        readable.insert(row.body_hash, (span.owner, row.seq));
                    }
                    let found = Row { header: row.header, body_hash: row.body_hash, head: row.hash };
                    skeleton.rows.entry(row.seq).or_insert(found);
                }
                Ok(())
            })?;
            next = match self.share_of(span.owner) {
                Ok(Some(share)) => Some(share),
                Ok(None) | Err(_) => self.share_by_hashes(span.owner)?,
            };
            // Damage could otherwise make the logs share in a ring.
            if next.is_some_and(|earlier| earlier.until >= span.until) {
                next = None;
            }
        }
        let sql = format!("SELECT {LOG_COLUMNS} FROM logs l WHERE key = ?");
        let log = self.row(&sql, [catalog_row.log], |row| Ok(Log::from_row(row, 0).ok()))?.flatten();
        let stated_end = log.map(|log| End { records: log.state.records, head: log.state.head });
        skeleton.end = stated_end.or_else(|| catalog_row.has_all_records.then(|| skeleton.last()));
        Ok(())
    }

    /// Finds a log's base when its row in `shares` is lost. The base is the log whose hash chain this log's first row
    /// continues.
    fn share_by_hashes(&self, log: i64) -> Result<Option<Span>> {
        let sql = format!("SELECT {RECORD_COLUMNS} FROM records WHERE log = ? ORDER BY seq");
        let first = self.row(&sql, [log], |row| Ok(RecordRow::from_row(row).ok()))?.flatten();
        let Some(first) = first.filter(|first| first.seq > 1) else { return Ok(None) };
        let (until, digest) = (first.seq - 1, first.digest());
        let sql =
            "SELECT r.log, r.hash FROM logs l CROSS JOIN records r ON r.log = l.key AND r.seq = ? WHERE NOT l.staged";
        let heads = self.rows(sql, [until], |row| Ok(<(i64, Hash)>::try_from(row).ok()))?;
        let base = heads.into_iter().flatten().find(|&(_, head)| record::chain(head, digest) == first.hash);
        Ok(base.map(|(owner, _)| Span { owner, until }))
    }

    fn add_files(&self, remains: &mut Remains) -> Result<()> {
        let sql = format!("SELECT {SOURCE_COLUMNS} FROM sources s WHERE log = ?");
        let descriptions = self.rows(&sql, [remains.catalog_row.log], |row| Ok(sources::decode(row).ok()))?;
        for info in descriptions.into_iter().flatten() {
            let name = info.name.clone();
            let is_whole = self.is_source_whole(&remains.log(), &info);
            let file = if is_whole { FileRemains::Whole(info) } else { FileRemains::BytesDamaged(info) };
            remains.files.insert(name, file);
        }
        let sql = "SELECT name FROM sources WHERE log = ?1 UNION SELECT name FROM source_chunks WHERE log = ?1";
        for name in self.rows(sql, [remains.catalog_row.log], |row| Ok(row.get(0).ok()))?.into_iter().flatten() {
            remains.files.entry(name).or_insert(FileRemains::DescriptionLost);
        }
        Ok(())
    }

    pub fn sessions_with_gaps(&self) -> Result<Vec<SessionId>> {
        self.values("SELECT session_id FROM gaps", [])
    }
}
