//! Reads JSON and JSON Lines files in any state that we meet them in: with a byte order mark, in UTF-16, with any line
//! ends or blank lines, or damaged.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};

use super::input::Input;
use crate::model::error::{Error, Result};
use crate::model::json::{self, Json, Object};
use crate::model::limits;
use crate::model::problem::{FileProblem, ProblemCode};

/// The most JSON values in a line. The margin is for a bundle, whose lines have a record's header besides its body.
const LINE_VALUES: usize = limits::MESSAGE_VALUES + 64;

/// A position between two lines of a file, from which reading can go on.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Place {
    /// In bytes of UTF-8, after any BOM.
    offset: u64,
    /// How many lines come before it.
    pub line: u64,
}

/// The lines of a file that are not blank, one at a time.
pub struct Lines {
    input: Input,
    reader: Box<dyn BufRead>,
    /// Lines that were read together with an earlier one, because they end with a bare carriage return.
    read_ahead: Cursor<Vec<u8>>,
    buffer: Vec<u8>,
    place: Place,
    max_line_bytes: usize,
    max_nesting: usize,
}

impl Lines {
    pub fn open(input: &Input) -> Result<Self> {
        Self::open_at(input, Place::default())
    }

    pub fn open_at(input: &Input, place: Place) -> Result<Self> {
        Ok(Self {
            input: input.clone(),
            reader: utf8_from(input, place.offset)?,
            read_ahead: Cursor::default(),
            buffer: Vec::new(),
            place,
            max_line_bytes: limits::MESSAGE_BYTES,
            max_nesting: limits::NESTING,
        })
    }

    /// The lines of a bundle from `place` on. Their limits are a little higher, because a line wraps a stored value
    /// that may itself be as large and as deep as is allowed.
    pub fn of_bundle(input: &Input, place: Place) -> Result<Self> {
        let (max_line_bytes, max_nesting) = (limits::MESSAGE_BYTES + (64 << 10), limits::STORED_NESTING);
        Ok(Self { max_line_bytes, max_nesting, ..Self::open_at(input, place)? })
    }

    pub fn path(&self) -> &str {
        &self.input.path
    }

    /// Parses the current line, and calls `visit` with its damage, if any, and its records. A sound line has one
    /// record. A damaged line may have none, or several.
    pub fn with_records<T>(&self, visit: impl FnOnce(Option<FileProblem>, &[Object<'_>]) -> T) -> T {
        let bytes = self.buffer.trim_ascii();
        let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
        let (damage, records) = match Object::parse(&text) {
            Ok(record) if text.as_bytes() == bytes => (None, vec![record]),
            Ok(record) => (Some("the line is not valid UTF-8; its bad bytes were replaced".to_owned()), vec![record]),
            Err(error) => {
                let records = whole_records_in(&text);
                (Some(describe_damaged_line(&text, &error, records.len())), records)
            }
        };
        let code = if self.is_line_whole() { ProblemCode::Damaged } else { ProblemCode::Unfinished };
        visit(damage.map(|cause| FileProblem::new(self.path(), Some(self.place.line), code, cause)), &records)
    }

    /// Whether the last line that was read has its line break.
    pub fn is_line_whole(&self) -> bool {
        self.buffer.ends_with(b"\n")
    }

    pub fn place(&self) -> Place {
        self.place
    }

    /// The place from which the current line is read.
    pub fn start_of_line(&self) -> Place {
        Place { offset: self.place.offset - self.buffer.len() as u64, line: self.place.line.saturating_sub(1) }
    }

    /// The next line, trimmed and with lone surrogates replaced, and its number.
    pub fn next_line(&mut self) -> Result<Option<(u64, &[u8])>> {
        Ok(self.advance()?.then(|| (self.place.line, self.buffer.trim_ascii())))
    }

    /// Moves on to the next line, and returns whether there is one.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            self.buffer.clear();
            let rest = self.read_ahead.by_ref().chain(self.reader.by_ref());
            let read = rest.take(self.max_line_bytes as u64 + 3).read_until(b'\n', &mut self.buffer);
            if read.map_err(|error| self.input.unreadable(error))? == 0 {
                return Ok(false);
            }
            if let Some(end) = replace_bare_returns(&mut self.buffer) {
                self.read_ahead = Cursor::new(self.buffer.split_off(end + 1));
            }
            self.place = Place { offset: self.place.offset + self.buffer.len() as u64, line: self.place.line + 1 };
            if let Some(excess) = self.exceeded_limit() {
                return Err(Error::too_large(excess).in_file(&self.input.path, Some(self.place.line)));
            }
            if !self.buffer.trim_ascii().is_empty() {
                json::replace_lone_surrogates(&mut self.buffer);
                return Ok(true);
            }
        }
    }

    /// Says which limit the current line exceeds, if any.
    fn exceeded_limit(&self) -> Option<&'static str> {
        let line_end_bytes = self.buffer.iter().rev().take(2).take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        if self.buffer.len() - line_end_bytes > self.max_line_bytes {
            Some("the line is longer than 64 MiB")
        } else if json::has_more_values_than(&self.buffer, LINE_VALUES) {
            Some("the line holds more than 1,000,000 JSON values")
        } else if json::nests_deeper_than(&self.buffer, self.max_nesting) {
            Some("the line nests more than 128 deep")
        } else {
            None
        }
    }
}

/// Replaces the carriage returns between two records with line feeds, and returns the offset of the first. A carriage
/// return inside a record is only white space, and stays.
fn replace_bare_returns(bytes: &mut [u8]) -> Option<usize> {
    let (mut first, mut end) = (None, 0);
    while let Some(start) = memchr::memchr(b'\r', &bytes[end..]).map(|at| end + at) {
        end = start + bytes[start..].iter().take_while(|&&byte| byte == b'\r').count();
        if bytes.get(end) == Some(&b'{') && !matches!(bytes[..start].trim_ascii_end().last(), Some(b':' | b',' | b'['))
        {
            bytes[start..end].fill(b'\n');
            first.get_or_insert(start);
        }
    }
    first
}

/// The file's text from `offset` on, whatever its encoding.
pub fn utf8_from(input: &Input, offset: u64) -> Result<Box<dyn BufRead>> {
    let mut raw = input.read_from(0)?;
    let head = raw.fill_buf().map_err(|error| input.unreadable(error))?;
    let (encoding, bom) = Encoding::for_bom(head).unwrap_or(match head {
        [b'{' | b'[', 0, _, 0, ..] => (UTF_16LE, 0),
        [0, b'{' | b'[', 0, ..] => (UTF_16BE, 0),
        _ => (UTF_8, 0),
    });
    raw.consume(bom);
    if encoding == UTF_8 {
        return Ok(if offset == 0 { Box::new(raw) } else { Box::new(input.read_from(bom as u64 + offset)?) });
    }
    let mut decoded = BufReader::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(raw));
    io::copy(&mut decoded.by_ref().take(offset), &mut io::sink()).map_err(|error| input.unreadable(error))?;
    Ok(Box::new(decoded))
}

/// Calls `find` with each record of `input`, until it returns a value.
pub fn find_in_records<T>(input: &Input, mut find: impl FnMut(&Object<'_>) -> Option<T>) -> Result<Option<T>> {
    let mut lines = Lines::open(input)?;
    while lines.advance()? {
        if let Some(answer) = lines.with_records(|_, records| records.iter().find_map(&mut find)) {
            return Ok(Some(answer));
        }
    }
    Ok(None)
}

/// Calls `visit` with each record of `input`, and passes over damage.
pub fn for_each_record(input: &Input, mut visit: impl FnMut(&Object<'_>)) -> Result<()> {
    let visit_and_go_on = |record: &Object<'_>| {
        visit(record);
        None::<()>
    };
    find_in_records(input, visit_and_go_on).map(drop)
}

/// Reads a file that is one JSON value. The inner error says where it is not.
pub fn document(input: &Input) -> Result<serde_json::Result<Json>> {
    document_at(input, 0)
}

/// The same for a file whose value starts after `offset` bytes of its text.
pub fn document_at(input: &Input, offset: u64) -> Result<serde_json::Result<Json>> {
    let too_large = |excess| Err(Error::too_large(excess).in_file(&input.path, None));
    if input.size() > limits::DOCUMENT_BYTES {
        return too_large("the JSON document is larger than 128 MiB");
    }
    let mut bytes = Vec::with_capacity(input.size() as usize);
    utf8_from(input, offset)?.read_to_end(&mut bytes).map_err(|error| input.unreadable(error))?;
    if json::nests_too_deep(&bytes) {
        return too_large("the JSON document nests more than 128 deep");
    }
    if json::has_more_values_than(&bytes, limits::DOCUMENT_VALUES) {
        return too_large("the JSON document holds more than 4,000,000 values");
    }
    json::replace_lone_surrogates(&mut bytes);
    Ok(serde_json::from_slice(&bytes))
}

/// The message for the inner error of [`document`].
pub fn describe_invalid(error: &serde_json::Error) -> String {
    format!("the file is not valid JSON ({})", json::without_position(error))
}

fn describe_damaged_line(line: &str, error: &serde_json::Error, salvaged: usize) -> String {
    let cause = match error {
        _ if line.contains('\0') => "the line holds NUL bytes".to_owned(),
        _ if error.is_eof() => "the line is cut short".to_owned(),
        _ if error.is_data() => "the line is not a JSON object".to_owned(),
        _ => format!("the line is not valid JSON ({} at column {})", json::without_position(error), error.column()),
    };
    if salvaged == 0 { cause } else { format!("{cause}; {salvaged} whole record(s) in it were read") }
}

/// The whole records at the start and the end of a damaged line.
///
/// Such lines come about when a write fails halfway, and the agent appends its next record without a line break.
fn whole_records_in(line: &str) -> Vec<Object<'_>> {
    /// Each attempt may scan the rest of the line.
    const ATTEMPTS: usize = 64;

    let line = line.trim_matches('\0');
    let mut stream = serde_json::Deserializer::from_str(line).into_iter();
    let mut records: Vec<Object<'_>> = stream.by_ref().map_while(Result::ok).collect();
    let rest = &line[stream.byte_offset()..];
    let parse_from = |start: usize| Object::parse(&rest[start..]).ok();
    let object_starts = rest.match_indices("{\"").map(|(start, _)| start);

    // An object after one of these characters is probably a value inside the torn record.
    let is_nested = |start: usize| rest[..start].trim_end().ends_with([':', ',', '[']);
    let not_nested = object_starts.clone().filter(|&start| !is_nested(start)).take(ATTEMPTS).find_map(parse_from);
    // The record may have been torn just after such a character. Then a timestamp tells a record from a nested value.
    let with_timestamp = || object_starts.take(ATTEMPTS).filter_map(parse_from).find(|record| record.has("timestamp"));
    records.extend(not_nested.or_else(with_timestamp));
    records
}
