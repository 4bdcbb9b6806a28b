//! A pack: one file of the folder, which is written once and never changed.
//!
//! It is a line that names the format, the bytes of its items, its [`Contents`] as compressed JSON, and the length of
//! those as eight bytes, lowest first. With a key, the file is all of that encrypted by age.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use age::{DecryptError, Decryptor};
use serde::{Deserialize, Serialize};

use super::erasures::Erasures;
use super::files::{PackFile, PackId};
use super::item::Item;
use super::key::Key;
use crate::model::hash::Hash;
use crate::model::limits;

pub const FIRST_LINE: &[u8] = b"threadkeep pack 1\n";
const ANY_FORMAT: &[u8] = b"threadkeep pack ";
const ENCRYPTED: &[u8] = b"age-encryption.org/";
/// The most that is decompressed into memory at once.
const MOST_BYTES: u64 = 4 * limits::MESSAGE_BYTES as u64;

#[derive(Serialize, Deserialize)]
pub struct Contents {
    pub cover: Cover,
    pub items: Vec<Item>,
}

/// What a pack says of itself.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cover {
    /// The id of the machine that wrote it.
    pub writer: String,
    /// It is higher than that of any pack whose items this one has taken over. Of two copies of an item, the one with
    /// the higher generation counts.
    pub generation: u64,
    /// The packs that are of no more use once this one is there.
    pub replaces: Vec<PackId>,
    /// The erasures that it passes on.
    pub erasures: Erasures,
    /// The digest of all the erasures that its writer knew of. It holds nothing that those erase.
    pub free_of: Hash,
}

/// A pack that was found whole.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pack {
    pub id: PackId,
    pub file: PackFile,
    pub is_encrypted: bool,
    pub cover: Cover,
}

#[derive(Debug)]
pub enum Unreadable {
    MissingKey,
    WrongKey,
    NewerFormat,
    /// It is cut short or damaged.
    NotWhole,
    Failed(io::Error),
}

impl From<io::Error> for Unreadable {
    fn from(error: io::Error) -> Self {
        // Errors of age and zstd about the bytes come without a number from the system.
        if error.raw_os_error().is_some() { Self::Failed(error) } else { Self::NotWhole }
    }
}

trait Plaintext: Read + Seek {}

impl<T: Read + Seek> Plaintext for T {}

pub struct PackReader {
    plaintext: Box<dyn Plaintext>,
    pub is_encrypted: bool,
}

impl PackReader {
    pub fn open(path: &Path, key: Option<&Key>) -> Result<Self, Unreadable> {
        let mut file = BufReader::new(File::open(path)?);
        let is_encrypted = file.fill_buf()?.starts_with(ENCRYPTED);
        let mut plaintext: Box<dyn Plaintext> = match key {
            _ if !is_encrypted => Box::new(file),
            None => return Err(Unreadable::MissingKey),
            Some(key) => match Decryptor::new_buffered(file).and_then(|header| header.decrypt(key.identities())) {
                Ok(decrypted) => Box::new(decrypted),
                Err(DecryptError::NoMatchingKeys) => return Err(Unreadable::WrongKey),
                Err(DecryptError::Io(error)) => return Err(error.into()),
                Err(_) => return Err(Unreadable::NotWhole),
            },
        };
        let mut first_line = [0; FIRST_LINE.len()];
        plaintext.read_exact(&mut first_line)?;
        match &first_line[..] {
            FIRST_LINE => Ok(Self { plaintext, is_encrypted }),
            other if other.starts_with(ANY_FORMAT) => Err(Unreadable::NewerFormat),
            _ => Err(Unreadable::NotWhole),
        }
    }

    pub fn contents(&mut self) -> Result<Contents, Unreadable> {
        let mut length = [0; size_of::<u64>()];
        let end = self.plaintext.seek(SeekFrom::End(-(length.len() as i64)))?;
        self.plaintext.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        self.plaintext.seek(SeekFrom::Start(end.checked_sub(length).ok_or(Unreadable::NotWhole)?))?;
        let text = decompressed(self.plaintext.by_ref().take(length))?;
        serde_json::from_slice(&text).map_err(|_| Unreadable::NotWhole)
    }

    pub fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.plaintext.seek(SeekFrom::Start(offset))?;
        self.plaintext.read(buffer)
    }
}

/// Whether the file has the bytes that its name says.
pub fn is_whole(path: &Path, id: &PackId) -> io::Result<bool> {
    Ok(PackId::of(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize()) == *id)
}

/// All that some zstd frames hold.
pub fn decompressed(frames: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    zstd::Decoder::new(frames)?.take(MOST_BYTES).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == MOST_BYTES { Err(io::Error::other("a value is too large")) } else { Ok(bytes) }
}
