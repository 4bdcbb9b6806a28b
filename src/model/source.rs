//! Kept sources: the bytes of the files that a session was imported from.

use std::fmt;
use std::io::{self, Cursor, Read};

use serde::{Deserialize, Serialize};

use super::error::Error;
use super::hash::Hash;
use super::id::SessionId;
use super::record::{Op, Record};

const CONTINUATIONS: &str = "(continued)/";
const REPLACED: &str = "(replaced)/";

/// A `/`-separated path that stays below the folder it is joined to, on every platform.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct SafePath(String);

impl SafePath {
    pub fn new(path: impl Into<String>) -> Result<Self, String> {
        let path = path.into();
        let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.contains(['\\', '\0']);
        let has_drive = |part: &str| part.as_bytes().get(1) == Some(&b':');
        if path.split('/').all(|part| is_plain(part) && !has_drive(part)) {
            Ok(Self(path))
        } else {
            Err(format!("{path:?} is not a plain relative path"))
        }
    }

    /// The name under which a session keeps this file of `copy`, in which an agent continued its export.
    pub fn continued_in(&self, copy: &SessionId) -> Self {
        // An agent's copy has a derived id, which is a plain name.
        Self(format!("{CONTINUATIONS}{copy}/{self}"))
    }

    /// The inverse of [`Self::continued_in`].
    pub fn name_in(&self, copy: &SessionId) -> Option<Self> {
        Some(Self(self.0.strip_prefix(CONTINUATIONS)?.strip_prefix(copy.as_str())?.strip_prefix('/')?.to_owned()))
    }

    /// Whether it names a file of the copy that the session was imported from, in its latest version.
    pub fn is_original(&self) -> bool {
        !self.0.starts_with(CONTINUATIONS) && !self.0.starts_with(REPLACED)
    }

    /// The names that lead from `folder` to the file, if it lies in there.
    pub fn names_below(&self, folder: &str) -> Option<Vec<&str>> {
        Some(self.0.strip_prefix(folder)?.strip_prefix('/')?.split('/').collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for SafePath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        Self::new(path)
    }
}

impl fmt::Display for SafePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Describes one kept file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceInfo {
    /// Identifies the file within its session, wherever it was found.
    pub name: SafePath,
    /// Where its agent looks for it, below the home folder.
    pub path: SafePath,
    pub size: u64,
    pub hash: Hash,
    /// Present on the main file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub covers: Option<Coverage>,
}

impl SourceInfo {
    /// The file under a name of its own, for when another version takes its place and lacks some of it.
    pub fn set_aside(&self) -> Self {
        let name = SafePath(format!("{REPLACED}{}/{}", self.hash, self.name));
        Self { path: name.clone(), name, covers: None, ..*self }
    }

    /// Whether its agent only ever adds lines to it.
    pub fn has_lines(&self) -> bool {
        self.path.0.ends_with(".jsonl")
    }
}

/// How much of a session its kept sources account for. The rest was added since.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Coverage {
    /// How many conversation records the session had when it last had all of them.
    pub records: u64,
    /// The body hash of the last config that they yield.
    pub config: Option<Hash>,
}

impl Coverage {
    pub fn add(&mut self, record: &Record) {
        self.records += u64::from(record.header().op.is_conversation());
        if record.header().op == Op::Config {
            self.config = Some(record.body_hash());
        }
    }
}

/// Reads a file that comes in chunks. `next` gives the one at an offset, and an empty one at the end.
///
/// [`Error::of_reading`] interprets the reader's errors.
pub fn read_chunks(mut offset: u64, mut next: impl FnMut(u64) -> Result<Vec<u8>, Error>) -> impl Read {
    struct Chunks<F>(F, Cursor<Vec<u8>>);

    impl<F: FnMut() -> io::Result<Vec<u8>>> Read for Chunks<F> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            if self.1.position() == self.1.get_ref().len() as u64 {
                self.1 = Cursor::new((self.0)()?);
            }
            self.1.read(buffer)
        }
    }

    Chunks(
        move || next(offset).inspect(|chunk| offset += chunk.len() as u64).map_err(io::Error::other),
        Cursor::default(),
    )
}
