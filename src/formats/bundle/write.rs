//! Writes a bundle. The same session gives the same bytes.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Line, Tally, VERSION};
use crate::formats::output::write_failed;
use crate::model::attribute::Attribute;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::record::Record;
use crate::model::source::SourceInfo;

const CHUNK_BYTES: u64 = 768 << 10;

/// Takes each session, followed by its attributes, records and sources.
pub struct BundleWriter<'a> {
    out: &'a mut dyn Write,
    tally: Tally,
}

impl<'a> BundleWriter<'a> {
    pub fn new(out: &'a mut dyn Write, redacted: bool) -> Result<Self> {
        let mut writer = Self { out, tally: Tally::default() };
        writer.write(&Line::ThreadkeepBundle { version: VERSION, redacted }).map(|()| writer)
    }

    pub fn session(&mut self, id: &SessionId, head: Hash) -> Result<()> {
        self.write(&Line::Session { id: id.clone(), head })
    }

    pub fn attribute(&mut self, attribute: Attribute) -> Result<()> {
        self.write(&Line::Attribute(attribute))
    }

    pub fn record(&mut self, record: &Record, hash: Hash) -> Result<()> {
        let erased = record.is_erased().then(|| record.body_hash());
        let masked = record.masked_hash().map(|_| record.body_hash());
        let (header, body) = (record.header_text().clone(), record.body().clone());
        self.write(&Line::Record { header, body, hash, erased, masked })
    }

    pub fn source(&mut self, info: SourceInfo, mut bytes: impl Read) -> Result<()> {
        self.write(&Line::Source(info))?;
        let mut chunk = Vec::new();
        while bytes.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk).map_err(Error::storage)? > 0 {
            self.write(&Line::Chunk(BASE64_STANDARD.encode(&chunk)))?;
            chunk.clear();
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.write(&Line::End { counts: self.tally.counts, checksum: self.tally.checksum.finalize().into() })
    }

    fn write(&mut self, line: &Line) -> Result<()> {
        let mut text = serde_json::to_vec(line).map_err(Error::export)?;
        self.tally.add(line, &text);
        text.push(b'\n');
        self.out.write_all(&text).map_err(write_failed)
    }
}
