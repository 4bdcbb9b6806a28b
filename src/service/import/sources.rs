//! Compares the files of an import with the kept ones, byte for byte, and stores what is new of them.

use std::io::{BufReader, Read};

use super::base_session::BaseSession;
use crate::formats::input::{Input, Source};
use crate::model::error::{Error, Result};
use crate::model::growing_hash::GrowingHash;
use crate::model::hash::Hash;
use crate::model::merge::Bytes;
use crate::model::source::{SourceInfo, read_chunks};
use crate::service::task::Meter;
use crate::store::{Log, Packer, SharedStore, Store};

/// How much of each end of a file is compared where the rest is trusted.
const BLOCK_BYTES: u64 = 4 << 10;

/// A file whose new end is to be stored. `hash` covers the start that the store has already.
pub struct NewBytes {
    pub source: Source,
    pub hash: GrowingHash,
    /// The kept version, if that is to be set aside and not simply replaced.
    pub displaces: Option<SourceInfo>,
}

impl NewBytes {
    pub fn whole(source: Source) -> Self {
        Self { source, hash: GrowingHash::default(), displaces: None }
    }

    pub fn store(&mut self, packer: &mut Packer<'_>, meter: &Meter<'_>) -> Result<()> {
        let Source { name, input, .. } = &self.source;
        let bytes = BufReader::new(meter.reading(input.read_from(self.hash.size())?));
        packer.store_source(name, &mut self.hash, bytes, |error| meter.cancelled_or(input.unreadable(error)))
    }

    /// Describes the whole file. Call it after [`Self::store`].
    pub fn info(&self) -> SourceInfo {
        let Source { name, path, covers, .. } = self.source.clone();
        SourceInfo { name, path, size: self.hash.size(), hash: self.hash.hash(), covers }
    }
}

/// Compares `source` with the file of the same name that `base` keeps. A file that is not kept yet counts as longer.
pub fn compare(store: &Store, base: &BaseSession, source: Source) -> Result<(Bytes, NewBytes)> {
    let (input, mut new) = (source.input.clone(), NewBytes::whole(source));
    let Some(kept) = base.source(&new.source.name) else { return Ok((Bytes::Longer, new)) };
    let mut start = GrowingHash::default();
    start.add_all(input.read_from(0)?.take(kept.size)).map_err(|error| input.unreadable(error))?;
    let kept_start = if start.size() == kept.size {
        kept.hash
    } else {
        // The file is shorter than the kept one, so we compare it with as much of that.
        Hash::of_reader(store.open_source(&base.log, kept).take(start.size())).map_err(Error::of_reading)?
    };
    if start.hash() != kept_start {
        return Ok((Bytes::Rewritten, new));
    }
    new.hash = start;
    Ok((if input.size() > kept.size { Bytes::Longer } else { Bytes::Contained }, new))
}

/// Whether `input` has the first and the last block of `kept`, in their places.
pub fn has_ends_of(input: &Input, kept: &Input) -> Result<bool> {
    let length = BLOCK_BYTES.min(kept.size());
    let has_block = |offset| Ok::<_, Error>(input.read_range(offset, length)? == kept.read_range(offset, length)?);
    Ok(has_block(0)? && has_block(kept.size() - length)?)
}

/// A kept file, to be read as one on disk is. `place` names it in a report.
pub fn kept_source(store: &SharedStore, log: &Log, kept: &SourceInfo, place: &str) -> Source {
    let store = store.clone();
    let log = log.clone();
    let name = kept.name.clone();
    let input = Input::new(place.to_owned(), kept.size, move |offset| {
        let store = store.clone();
        let log = log.clone();
        let name = name.clone();
        Ok(Box::new(read_chunks(offset, move |offset| store.read(|reader| reader.chunk(&log, &name, offset)))))
    });
    Source { name: kept.name.clone(), path: kept.path.clone(), covers: kept.covers, input }
}
