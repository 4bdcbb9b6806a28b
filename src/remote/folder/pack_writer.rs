//! Writing a pack. A second thread encrypts it, while the caller reads and checks what goes into it.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};

use age::Encryptor;
use tempfile::NamedTempFile;
use zstd::bulk::Compressor;

use super::files::{self, PackFile, PackId};
use super::item::{Item, ItemId, Kind};
use super::key::Key;
use super::pack::{Contents, Cover, FIRST_LINE, Pack};
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::sync::Packed;

const ZSTD_LEVEL: i32 = 1;
const FRAMES_IN_FLIGHT: usize = 64;

/// If it is dropped unfinished, it leaves no file.
pub struct PackWriter {
    frames: SyncSender<Vec<u8>>,
    /// None once its failure has been reported.
    thread: Option<JoinHandle<io::Result<blake3::Hash>>>,
    file: NamedTempFile,
    folder: PathBuf,
    is_encrypted: bool,
    compressor: Compressor<'static>,
    /// Where the next item starts, and how far its bytes go so far.
    start: u64,
    end: u64,
    items: Vec<Item>,
}

impl PackWriter {
    pub fn create(folder: &Path, writer: &str, key: Option<&Key>) -> io::Result<Self> {
        let file = files::unfinished_file(folder, writer, key.is_some())?;
        let output = file.as_file().try_clone()?;
        let encryptor = key.map(Key::encryptor).transpose()?;
        let (frames, received) = mpsc::sync_channel(FRAMES_IN_FLIGHT);
        let thread = thread::Builder::new().spawn(move || write_file(output, encryptor, &received))?;
        let start = FIRST_LINE.len() as u64;
        Ok(Self {
            frames,
            thread: Some(thread),
            file,
            folder: folder.to_owned(),
            is_encrypted: key.is_some(),
            compressor: Compressor::new(ZSTD_LEVEL)?,
            start,
            end: start,
            items: Vec::new(),
        })
    }

    /// Adds bytes to the next item.
    pub fn add(&mut self, bytes: &[u8]) -> io::Result<()> {
        let frame = self.compressor.compress(bytes)?;
        self.add_frames(frame)
    }

    pub fn add_packed(&mut self, packed: Packed) -> io::Result<()> {
        match packed {
            Packed::Plain(bytes) => self.add(&bytes),
            Packed::Compressed { frames, .. } => self.add_frames(frames),
        }
    }

    /// Adds bytes that are compressed already.
    pub fn add_frames(&mut self, frames: Vec<u8>) -> io::Result<()> {
        self.end += frames.len() as u64;
        match self.frames.send(frames) {
            Ok(()) => Ok(()),
            // The thread only stops early when it has failed.
            Err(_) => join(self.thread.take()).and(Err(io::ErrorKind::BrokenPipe.into())),
        }
    }

    /// Makes an item of the bytes that were added since the last one.
    pub fn end_item(&mut self, id: ItemId, session: &SessionId, kind: Kind) {
        let offset = std::mem::replace(&mut self.start, self.end);
        self.items.push(Item { id, session: session.clone(), offset, length: self.end - offset, kind });
    }

    /// Forgets the items after the first `count`. Their bytes stay in the file, and nothing points at them.
    pub fn keep_items(&mut self, count: usize) {
        self.items.truncate(count);
        self.start = self.end;
    }

    pub fn item_count(&self) -> usize {
        self.items.len()
    }

    /// Gives the file its name, once it is safe on disk.
    pub fn finish(mut self, cover: Cover) -> io::Result<(Pack, Vec<Item>)> {
        let contents = Contents { cover, items: std::mem::take(&mut self.items) };
        self.add(Json::of(&contents).text().as_bytes())?;
        self.add_frames((self.end - self.start).to_le_bytes().to_vec())?;
        let Self { frames, thread, file, folder, is_encrypted, .. } = self;
        drop(frames);
        let id = PackId::of(join(thread)?);
        file.as_file().sync_all()?;
        let name = id.file_name(is_encrypted);
        let metadata = file.persist(folder.join(&name))?.metadata()?;
        files::flush_names(&folder);
        Ok((Pack { id, file: PackFile::of(name, &metadata), is_encrypted, cover: contents.cover }, contents.items))
    }
}

fn join(thread: Option<JoinHandle<io::Result<blake3::Hash>>>) -> io::Result<blake3::Hash> {
    thread.and_then(|thread| thread.join().ok()).unwrap_or_else(|| Err(io::Error::other("writing has failed before")))
}

/// Returns the hash of the file.
fn write_file(file: File, encryptor: Option<Encryptor>, frames: &Receiver<Vec<u8>>) -> io::Result<blake3::Hash> {
    let write_all = |output: &mut dyn Write| {
        output.write_all(FIRST_LINE)?;
        frames.iter().try_for_each(|frame| output.write_all(&frame))
    };
    // Whole buffers hash several times faster than the odd lengths that age writes.
    let mut output = BufWriter::with_capacity(1 << 20, HashedFile { file, hasher: blake3::Hasher::new() });
    match encryptor {
        Some(encryptor) => {
            let mut encrypted = encryptor.wrap_output(&mut output)?;
            write_all(&mut encrypted)?;
            encrypted.finish()?;
        }
        None => write_all(&mut output)?,
    }
    Ok(output.into_inner()?.hasher.finalize())
}

struct HashedFile {
    file: File,
    hasher: blake3::Hasher,
}

impl Write for HashedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
