//! [`Input`], the bytes that an import reads. They may come from a file, a database row or a bundle. They can be read
//! any number of times, and are the same each time.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::sync::{Arc, LazyLock};

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::hash::Hash;
use crate::model::masking::{Masking, Secrets};
use crate::model::problem::{FileProblem, ProblemCode};
use crate::model::source::{Coverage, SafePath};

type MakeBytes = dyn Fn() -> Result<Vec<u8>> + Send + Sync;
type OpenAtOffset = dyn Fn(u64) -> io::Result<Box<dyn Read>> + Send + Sync;

/// A file's bytes, up to the size that it had when it was found. What its agent appends later is left for the next
/// import.
#[derive(Clone)]
pub struct Input {
    /// What to call it in a report.
    pub path: String,
    size: Size,
    /// For a [lazy](Self::lazy) input, the function that makes its bytes.
    make_bytes: Option<Arc<MakeBytes>>,
    stamp: Option<Hash>,
    identity: Option<Hash>,
    open: Arc<OpenAtOffset>,
}

#[derive(Clone)]
enum Size {
    Known(u64),
    /// Finding it out costs as much as reading the bytes.
    Costly {
        guess: u64,
        measure: Arc<dyn Fn() -> u64 + Send + Sync>,
    },
}

impl Input {
    /// `open` gives the bytes from an offset on.
    pub fn new(
        path: String,
        size: u64,
        open: impl Fn(u64) -> io::Result<Box<dyn Read>> + Send + Sync + 'static,
    ) -> Self {
        Self { path, size: Size::Known(size), make_bytes: None, stamp: None, identity: None, open: Arc::new(open) }
    }

    pub fn marked(self, stamp: Option<Hash>, identity: Option<Hash>) -> Self {
        Self { stamp, identity, ..self }
    }

    /// A hash that stays the same while a file grows, and changes when another file takes its place.
    pub fn identity(&self) -> Option<Hash> {
        self.identity
    }

    /// A hash that changes whenever the bytes do, and is known without reading them. Not every input has one.
    pub fn stamp(&self) -> Option<Hash> {
        self.stamp
    }

    /// For bytes that can only be read from their start.
    pub fn sequential(
        path: String,
        size: u64,
        open: impl Fn() -> io::Result<Box<dyn Read>> + Send + Sync + 'static,
    ) -> Self {
        Self::new(path, size, move |offset| {
            let mut bytes = open()?;
            io::copy(&mut bytes.by_ref().take(offset), &mut io::sink()).map(|_| bytes)
        })
    }

    pub fn memory(path: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Self {
        let bytes = bytes.into();
        let stamp = Hash::of(&bytes);
        Self::new(path.into(), bytes.len() as u64, move |offset| Ok(from_offset(&bytes, offset)))
            .marked(Some(stamp), None)
    }

    /// Bytes that `make` produces when they, or their size, are first needed. They then stay in memory.
    pub fn lazy(path: String, stamp: Hash, make: Arc<MakeBytes>) -> Self {
        let make_bytes = Some(Arc::clone(&make));
        let made = Arc::new(LazyLock::new(move || make().map(Arc::<[u8]>::from)));
        let measured = Arc::clone(&made);
        let open = move |offset| {
            (**made).as_ref().map(|bytes| from_offset(bytes, offset)).map_err(|why| io::Error::other(why.clone()))
        };
        let measure = Arc::new(move || (**measured).as_ref().map_or(0, |bytes| bytes.len() as u64));
        let size = Size::Costly { guess: 64 << 10, measure };
        Self { size, make_bytes, ..Self::new(path, 0, open).marked(Some(stamp), None) }
    }

    /// A clone that does not share a lazy input's bytes, so that keeping it does not keep those in memory.
    pub fn detached(&self) -> Self {
        match self.make_bytes.clone().zip(self.stamp) {
            Some((make, stamp)) => Self::lazy(self.path.clone(), stamp, make),
            None => self.clone(),
        }
    }

    /// What these bytes give once zstd has decompressed them.
    pub fn decompressed(self) -> Self {
        const USUAL_RATIO: u64 = 8;
        let (guess, stamp) = (self.weight().saturating_mul(USUAL_RATIO), self.stamp);
        let plain = Self::sequential(self.path, 0, move || Ok(Box::new(zstd::Decoder::new((self.open)(0)?)?)));
        let open = Arc::clone(&plain.open);
        // For a damaged file the guess will do, since reading it reports the error.
        let size =
            LazyLock::new(move || open(0).and_then(|mut it| io::copy(&mut it, &mut io::sink())).unwrap_or(guess));
        Self { size: Size::Costly { guess, measure: Arc::new(move || *size) }, stamp, ..plain }
    }

    /// These bytes with `secrets` masked. Their size and their stamp stay.
    pub fn without(&self, secrets: &Secrets) -> Self {
        if secrets.is_empty() {
            return self.clone();
        }
        let (plain, secrets) = (self.clone(), secrets.clone());
        let open = move |offset: u64| {
            let start = plain.start_of_line(offset.saturating_sub(secrets.reach() as u64))?;
            let length = if let Size::Known(size) = plain.size { size.saturating_sub(start) } else { u64::MAX };
            let mut masked = Masking::new(BufReader::new((plain.open)(start)?.take(length)), secrets.clone());
            io::copy(&mut masked.by_ref().take(offset - start), &mut io::sink())?;
            Ok(Box::new(masked) as Box<dyn Read>)
        };
        Self { make_bytes: None, open: Arc::new(open), ..self.clone() }
    }

    fn start_of_line(&self, mut offset: u64) -> io::Result<u64> {
        let mut step = 4 << 10;
        while offset > 0 {
            let (start, mut before) = (offset.saturating_sub(step), Vec::new());
            (self.open)(start)?.take(offset - start).read_to_end(&mut before)?;
            if let Some(line_end) = memchr::memrchr(b'\n', &before) {
                return Ok(start + line_end as u64 + 1);
            }
            (offset, step) = (start, (2 * step).min(4 << 20));
        }
        Ok(0)
    }

    /// These bytes, and then `more`.
    pub fn followed_by(self, more: Vec<u8>) -> Self {
        let (size, more) = (self.size(), Arc::<[u8]>::from(more));
        Self::new(self.path, size + more.len() as u64, move |offset| {
            let start = (self.open)(offset.min(size))?.take(size.saturating_sub(offset));
            Ok(Box::new(start.chain(from_offset(&more, offset.saturating_sub(size)))))
        })
    }

    /// Copies `bytes` to a temporary file, so that they need not fit in memory.
    pub fn spool(path: &str, mut bytes: impl Read) -> Result<Self> {
        let mut file = tempfile::NamedTempFile::new().map_err(|error| unreadable(path, error))?;
        let size = io::copy(&mut bytes, &mut file).map_err(|error| unreadable(path, error))?;
        Ok(Self::new(path.to_owned(), size, move |offset| {
            let mut opened = file.reopen()?;
            opened.seek(SeekFrom::Start(offset))?;
            Ok(Box::new(opened))
        }))
    }

    /// Up to `length` bytes from `offset` on.
    pub fn read_range(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_from(offset)?.take(length).read_to_end(&mut bytes).map_err(|error| self.unreadable(error))?;
        Ok(bytes)
    }

    pub fn size(&self) -> u64 {
        match &self.size {
            Size::Known(size) => *size,
            Size::Costly { measure, .. } => measure(),
        }
    }

    /// The size if it is known without reading the bytes, and otherwise a guess.
    pub fn weight(&self) -> u64 {
        let (Size::Known(weight) | Size::Costly { guess: weight, .. }) = self.size;
        weight
    }

    pub fn read_from(&self, offset: u64) -> Result<impl BufRead + use<>> {
        let mut bytes = (self.open)(offset).map_err(|error| match error.downcast::<Error>() {
            // A lazy input could not make its bytes, and its error already says why.
            Ok(refusal) if refusal.kind == ErrorKind::TooLarge || !refusal.file_problems().is_empty() => refusal,
            Ok(error) => self.unreadable(error),
            Err(error) => self.unreadable(error),
        })?;
        let mut capacity = 64 << 10;
        if let Size::Known(size) = self.size {
            let left = size.saturating_sub(offset);
            (bytes, capacity) = (Box::new(ExactLengthReader(bytes.take(left))), left.clamp(1, capacity));
        }
        Ok(BufReader::with_capacity(capacity as usize, bytes))
    }

    pub fn unreadable(&self, cause: impl Display) -> Error {
        unreadable(&self.path, cause)
    }

    /// An error that refuses the file for its content.
    pub fn refuse(&self, line: Option<u64>, why: impl Display) -> Error {
        Error::import(why).in_file(&self.path, line)
    }
}

fn from_offset(bytes: &Arc<[u8]>, offset: u64) -> Box<dyn Read> {
    let mut cursor = Cursor::new(Arc::clone(bytes));
    cursor.set_position(offset);
    Box::new(cursor)
}

pub fn unreadable(path: &str, cause: impl Display) -> Error {
    FileProblem::new(path, None, ProblemCode::Unreadable, format_args!("cannot be read: {cause}")).into()
}

/// Makes an early end an error, so that a file that shrank is not taken for a short one.
struct ExactLengthReader(io::Take<Box<dyn Read>>);

impl Read for ExactLengthReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 && !buffer.is_empty() => Err(io::Error::other("it shrank while it was read")),
            count => Ok(count),
        }
    }
}

/// One of a session's files. The store keeps its bytes beside the records that were read from it.
#[derive(Clone)]
pub struct Source {
    /// Identifies the file among its session's files. It does not depend on where the file was found.
    pub name: SafePath,
    /// Where its agent looks for it, below the home folder.
    pub path: SafePath,
    /// How much of the log the file stands for. Only a bundle states this. For an agent's files, the import works it
    /// out.
    pub covers: Option<Coverage>,
    pub input: Input,
}

impl Source {
    pub fn new(name: &str, path: &str, input: Input) -> Result<Self> {
        let safe = |path| SafePath::new(path).map_err(|why| Error::import(why).in_file(&input.path, None));
        Ok(Self { name: safe(name)?, path: safe(path)?, covers: None, input })
    }

    pub fn without(&self, secrets: &Secrets) -> Self {
        Self { input: self.input.without(secrets), ..self.clone() }
    }
}
