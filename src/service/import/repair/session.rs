//! Mends one session: from what is left of it, and where that has gaps, from other copies.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::Read;

use super::copies::Copy;
use crate::model::attribute::{Attribute, key};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::mend::{Bridge, End, Gaps, Row, Skeleton};
use crate::model::record::Record;
use crate::model::source::{Coverage, SafePath, SourceInfo};
use crate::store::{FileRemains, Log, Reader, Remains, Store, Writer};

/// How many bytes of records are written together.
const BATCH_BYTES: usize = 4 << 20;

#[derive(Debug, Default)]
pub struct Mended {
    /// Nothing of its conversation is left, so it was not written.
    pub is_lost: bool,
    pub losses: Losses,
    /// How many records it has now.
    pub records: u64,
    /// The origins of the copies that gave something.
    pub filled_from: BTreeSet<String>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Losses {
    pub records: u64,
    /// Nothing tells how long the log was.
    pub may_lack_end: bool,
    pub may_lack_attributes: bool,
    pub files: Vec<SafePath>,
    /// Nothing tells which files it kept.
    pub may_lack_files: bool,
    /// It was taken whole from a file in which it lacked something.
    pub is_from_damaged_copy: bool,
}

impl Mended {
    pub fn lacks_anything(&self) -> bool {
        self.is_lost || !self.losses.are_none()
    }
}

impl Losses {
    pub fn are_none(&self) -> bool {
        *self == Self::default()
    }
}

/// Whether the session needs no copy.
pub fn is_whole(remains: &Remains) -> bool {
    let log = remains.skeleton.proven(&[]);
    remains.gaps.is_none()
        && remains.skeleton.end.is_some()
        && log.is_complete()
        && log.rows.values().all(|row| remains.has_body(row.body_hash))
        && remains.are_all_attributes(&remains.attributes)
        && !remains.may_lack_files()
        && remains.files.values().all(|file| matches!(file, FileRemains::Whole(_)))
}

/// Writes the session anew. `from` is where its remains are, which may be the store that `into` writes to.
pub fn mend(from: &Reader<'_>, remains: &Remains, copies: &[Copy], into: &Writer<'_>) -> Result<Mended> {
    let mut mending = Mending { from, remains, copies, into, mended: Mended::default() };
    let mut log = into.new_log()?;
    let written = mending.write_records(&mut log)?;
    mending.write_files(&log)?;
    let attributes = mending.attributes();

    let mut mended = mending.mended;
    let has_files = mended.losses.files.len() < remains.files.len();
    let has_lost_records = mended.losses.records > 0 || mended.losses.may_lack_end;
    mended.is_lost = has_lost_records && log.state.records == 0 && !has_files;
    if mended.is_lost {
        into.discard_small(log)?;
        return Ok(mended);
    }
    let bridged = End { records: log.state.records, head: log.state.head };
    let gaps = (mended.losses.records > 0).then_some(Gaps { original: written.original, bridged });
    into.publish_mended(&remains.catalog_row, &log, &attributes, gaps.as_ref())?;
    if has_lost_records {
        into.shorten_links(&remains.catalog_row.id, written.unchanged_conversation)?;
    }
    Ok(mended)
}

pub enum InPlace {
    Written(Mended),
    /// The copies would not have made it whole, or filled any of its gaps.
    LeftAsItWas(Losses),
}

/// Mends one session inside the live database, whose structure must be sound. It commits only if the session gains by
/// it.
pub fn mend_in_place(store: &Store, id: &SessionId, copies: &[Copy]) -> Result<InPlace> {
    let attempt = |writer: &Writer<'_>| {
        let remains = writer.remains(writer.catalog_row(id)?)?;
        let mended = mend(writer, &remains, copies, writer)?;
        let has_fewer_gaps = remains.gaps.is_some() && mended.records > remains.skeleton.last().records;
        Ok(if has_fewer_gaps || mended.losses.are_none() {
            InPlace::Written(mended)
        } else {
            InPlace::LeftAsItWas(mended.losses)
        })
    };
    store.write_if(attempt, |outcome| matches!(outcome, InPlace::Written(_)))
}

struct Mending<'a> {
    from: &'a Reader<'a>,
    remains: &'a Remains,
    copies: &'a [Copy],
    into: &'a Writer<'a>,
    mended: Mended,
}

struct Written {
    /// What is proven of the log as it was.
    original: Skeleton,
    /// How many conversation records come before the first gap.
    unchanged_conversation: u64,
}

impl Mending<'_> {
    fn write_records(&mut self, log: &mut Log) -> Result<Written> {
        let mut skeletons: Vec<_> = self.copies.iter().map(skeleton_of).collect();
        let mut now = self.remains.skeleton.proven(&skeletons);
        if self.remains.skeleton.end.is_none() {
            now.continue_from(&skeletons);
        }
        let original = match self.remains.gaps.as_ref().and_then(|gaps| gaps.continued_by(&now)) {
            // The bridged log may hold records that an earlier copy gave without proof.
            Some(before_bridging) => {
                skeletons.push(now);
                before_bridging.proven(&skeletons)
            }
            None => now,
        };
        let rows = original.filled(&skeletons);
        let from_copies = self.bodies_from_copies(&rows);

        let tombstones = self.into.tombstones()?;
        let mut surviving_record = self.remains.records_by_body(self.from);
        let (mut bridge, mut rewritten) = (Bridge::default(), Skeleton::default());
        let mut batch = Vec::new();
        let mut bytes = 0;
        let mut unchanged_conversation = 0;
        let mut found = 0;
        for row in rows {
            let body = surviving_record(row.body_hash)?.or_else(|| from_copies.get(&row.body_hash).cloned());
            let Some(record) = body.and_then(|record| record.with_header_text(&row.header).ok()) else { continue };
            found += 1;
            let Some(record) = bridge.join(record) else { continue };
            rewritten.push(&record);
            let End { records, head } = rewritten.last();
            let is_unchanged = original.rows.get(&records).is_some_and(|row| row.head == head);
            unchanged_conversation += u64::from(is_unchanged && record.header().op.is_conversation());

            bytes += record.body().text().len();
            batch.push(if record.is_among(&tombstones) { record.erased() } else { record });
            if bytes >= BATCH_BYTES {
                self.into.append_unsaved(log, std::mem::take(&mut batch))?;
                bytes = 0;
            }
        }
        self.into.append_unsaved(log, batch)?;
        self.into.save_state(log)?;

        self.mended.records = log.state.records;
        let missing = original.last().records - found;
        self.mended.losses.records = if original.is_complete() { missing } else { missing.max(1) };
        self.mended.losses.may_lack_end = self.remains.skeleton.end.is_none();
        Ok(Written { original, unchanged_conversation })
    }

    /// Looks in the copies for each body that `rows` need and the damaged session lacks. The result is keyed by body
    /// hash.
    fn bodies_from_copies(&mut self, rows: &[&Row]) -> HashMap<Hash, Record> {
        // Exclusions and rewinds all have the body `null`, so they need no copy.
        let mut found = HashMap::from([(Hash::of(Json::null().text().as_bytes()), Record::inherit())]);
        let is_lacking = |hash: &Hash| !self.remains.has_body(*hash) && !found.contains_key(hash);
        let mut wanted: HashSet<_> = rows.iter().map(|row| row.body_hash).filter(is_lacking).collect();
        for copy in self.copies {
            if wanted.is_empty() {
                break;
            }
            each_readable_record(copy, |record| {
                if wanted.remove(&record.body_hash()) {
                    self.mended.filled_from.insert(copy.origin.clone());
                    found.insert(record.body_hash(), record);
                }
            });
        }
        found
    }

    fn write_files(&mut self, log: &Log) -> Result<()> {
        let kept_as = |info: &SourceInfo| {
            let shortened =
                |covers: Coverage| Coverage { records: covers.records.min(log.state.conversation_length), ..covers };
            SourceInfo { covers: info.covers.map(shortened), ..info.clone() }
        };
        self.mended.losses.may_lack_files = self.remains.may_lack_files();
        for (name, file) in &self.remains.files {
            if let FileRemains::Whole(info) = file {
                self.into.keep_file(log, &kept_as(info), self.remains.open_file(self.from, info))?;
            } else if let FileRemains::BytesDamaged(info) = file
                && let Some((copy, bytes)) = self.copies.iter().find_map(|copy| Some((copy, bytes_of(copy, info)?)))
            {
                self.into.keep_file(log, &kept_as(info), bytes)?;
                self.mended.filled_from.insert(copy.origin.clone());
            } else {
                self.mended.losses.files.push(name.clone());
            }
        }
        Ok(())
    }

    /// Returns the session's attributes. If some versions are lost, it adds those of one copy that completes them, or
    /// else those of all copies.
    fn attributes(&mut self) -> Vec<Attribute> {
        let surviving = &self.remains.attributes;
        if self.remains.are_all_attributes(surviving) {
            return surviving.clone();
        }
        // A title that an agent made of an erased entry must not come back.
        let has_erasure = surviving.iter().any(|version| version.key == key::SOURCES_DROPPED);
        let with = |versions: &[Attribute], copy: &Copy| {
            let is_new =
                |version: &&Attribute| !(versions.contains(version) || has_erasure && version.key == key::AUTO_TITLE);
            Vec::from_iter(versions.iter().chain(copy.session.attributes.iter().filter(is_new)).cloned())
        };
        let completing = self.copies.iter().find(|copy| self.remains.are_all_attributes(&with(surviving, copy)));
        let mut all = surviving.clone();
        for copy in completing.map_or(self.copies, std::slice::from_ref) {
            let more = with(&all, copy);
            if more.len() > all.len() {
                self.mended.filled_from.insert(copy.origin.clone());
            }
            all = more;
        }
        self.mended.losses.may_lack_attributes = !self.remains.are_all_attributes(&all);
        all
    }
}

fn skeleton_of(copy: &Copy) -> Skeleton {
    let mut skeleton = Skeleton::default();
    each_readable_record(copy, |record| skeleton.push(&record));
    skeleton
}

/// A copy that is damaged too gives the records before its damage.
fn each_readable_record(copy: &Copy, mut visit: impl FnMut(Record)) {
    let read = (copy.session.records)(&mut |record| {
        visit(record);
        Ok::<_, Error>(())
    });
    if let Err(error) = read {
        tracing::warn!(%error, "a copy can be read only in part");
    }
}

/// Exactly the bytes that `info` describes, if one of the copy's files is that file or has grown from it.
fn bytes_of(copy: &Copy, info: &SourceInfo) -> Option<impl Read + use<>> {
    let mut same_place =
        copy.session.sources.iter().filter(|source| source.name == info.name || source.path == info.path);
    same_place.find_map(|source| {
        let start = || source.input.read_from(0).ok().map(|bytes| bytes.take(info.size));
        if Hash::of_reader(start()?).ok()? == info.hash { start() } else { None }
    })
}
