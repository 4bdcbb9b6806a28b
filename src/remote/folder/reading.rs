//! Reading the bytes of an item.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, ErrorKind as IoKind, Read};
use std::rc::Rc;

use super::Folder;
use super::files::PackId;
use super::history::PlacedItem;
use super::pack::{self, Pack, PackReader, Unreadable};
use crate::model::error::{Error, Result};
use crate::model::source::read_chunks;
use crate::remote::checks::damaged;

const READERS_KEPT: usize = 64;
const CHUNK_BYTES: u64 = 256 << 10;

/// The bytes of an item as they lie in its pack, compressed.
pub struct Frames {
    pack: Rc<RefCell<PackReader>>,
    offset: u64,
    left: u64,
}

impl Read for Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = buffer.len().min(usize::try_from(self.left).unwrap_or(usize::MAX));
        if wanted == 0 {
            return Ok(0);
        }
        let count = self.pack.borrow_mut().read_at(self.offset, &mut buffer[..wanted])?;
        self.offset += count as u64;
        self.left -= count as u64;
        if count == 0 { Err(IoKind::UnexpectedEof.into()) } else { Ok(count) }
    }
}

impl Folder {
    /// All the bytes of an item that fits in memory.
    pub(super) fn bytes(&self, placed: &PlacedItem) -> Result<Vec<u8>> {
        pack::decompressed(self.frames(placed)?).map_err(|error| self.failed_reading(&placed.pack, error.into()))
    }

    /// The bytes of a file's piece. The reader's errors wrap our own.
    pub(super) fn stream<'a>(&'a self, placed: &PlacedItem) -> Result<impl Read + use<'a>> {
        let size = placed.item.piece().map_or(0, |piece| piece.to.count().saturating_sub(piece.from.count()));
        let pack = placed.pack.clone();
        let failed = move |error: io::Error| self.failed_reading(&pack, error.into());
        let mut bytes = zstd::Decoder::new(self.frames(placed)?).map_err(&failed)?.take(size);
        Ok(read_chunks(0, move |_| {
            (self.check_cancelled)()?;
            let mut chunk = Vec::new();
            bytes.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk).map_err(&failed)?;
            Ok(chunk)
        }))
    }

    /// Gives `visit` the item's bytes without decompressing them.
    pub(super) fn each_frame_part(
        &self,
        placed: &PlacedItem,
        mut visit: impl FnMut(Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let mut frames = self.frames(placed)?;
        while frames.left > 0 {
            (self.check_cancelled)()?;
            let mut part = Vec::new();
            let read = frames.by_ref().take(CHUNK_BYTES).read_to_end(&mut part);
            read.map_err(|error| self.failed_reading(&placed.pack, error.into()))?;
            visit(part)?;
        }
        Ok(())
    }

    pub(super) fn check_whole(&self, pack: &Pack) -> Result<()> {
        match pack::is_whole(&self.path.join(&pack.file.name), &pack.id) {
            Ok(true) => Ok(()),
            Ok(false) => Err(self.failed_reading(&pack.id, Unreadable::NotWhole)),
            Err(error) => Err(self.failed_reading(&pack.id, error.into())),
        }
    }

    /// The error for a pack whose bytes are not what they should be. It was whole once, so it is checked again.
    pub(super) fn damaged_pack(&self, pack: &PackId, cause: impl Display) -> Error {
        self.distrust(pack).err().unwrap_or_else(|| damaged(cause))
    }

    fn frames(&self, placed: &PlacedItem) -> Result<Frames> {
        Ok(Frames { pack: self.reader(&placed.pack)?, offset: placed.item.offset, left: placed.item.length })
    }

    fn reader(&self, id: &PackId) -> Result<Rc<RefCell<PackReader>>> {
        if let Some(reader) = self.readers.borrow().get(id) {
            return Ok(Rc::clone(reader));
        }
        let name = self.packs.borrow().get(id).map(|pack| pack.file.name.clone()).ok_or_else(has_gone)?;
        let reader = PackReader::open(&self.path.join(name), self.key.as_ref());
        let reader = Rc::new(RefCell::new(reader.map_err(|why| self.failed_reading(id, why))?));
        let mut readers = self.readers.borrow_mut();
        if readers.len() >= READERS_KEPT {
            readers.clear();
        }
        readers.insert(id.clone(), Rc::clone(&reader));
        Ok(reader)
    }

    fn failed_reading(&self, pack: &PackId, why: Unreadable) -> Error {
        let name = self.packs.borrow().get(pack).map(|pack| pack.file.name.clone()).unwrap_or_default();
        match why {
            Unreadable::Failed(error) if matches!(error.kind(), IoKind::NotFound | IoKind::StaleNetworkFileHandle) => {
                has_gone()
            }
            Unreadable::NotWhole => self.damaged_pack(pack, format_args!("the file {name}")),
            _ => self.refusal(&name, why),
        }
    }
}

/// Another machine has put the file's items into a new one.
fn has_gone() -> Error {
    Error::conflict("a file of the folder was replaced meanwhile; try again")
}
