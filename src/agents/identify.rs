//! Tells a file's format from its content. Every format is asked, and the surest wins.

use std::cmp::Reverse;

use super::Format;
use super::agent::Confidence;
use super::kit::DiskFile;
use crate::formats::lines::{self, Lines};
use crate::model::error::Result;
use crate::model::json::{Node, Object};
use crate::model::problem::{FileProblem, ProblemCode};

/// How many lines to read of a file whose name does not suggest a transcript.
const MAX_LINES_OF_UNEXPECTED_FILE: u64 = 500;
/// A file that starts with more damaged lines than this is taken for other text, which may only quote a transcript.
const DAMAGED_FIRST_LINES: usize = 2;

/// What a file has turned out to be.
pub(super) enum Identity {
    Session(Format),
    /// The file is empty, or has only an agent's bookkeeping. The text is the reason to give the user.
    NoConversation(&'static str),
    /// With the first damaged line, if there is one.
    Unrecognised(Option<FileProblem>),
}

/// Reads `file` until a record shows which of `formats` it has. `is_expected` says that the file's name, or the user,
/// suggests a transcript. Such a file is read to its end if need be.
pub(super) fn identify(file: &DiskFile, formats: &[Format], is_expected: bool) -> Result<Identity> {
    if let Some(identity) = identify_document(file, formats)? {
        return Ok(identity);
    }
    let (mut lines, mut first_damage) = (Lines::open(&file.input())?, None);
    let (mut damaged, mut foreign, mut bookkeeping) = (0, 0, 0);
    while lines.advance()? && (is_expected || lines.place().line <= MAX_LINES_OF_UNEXPECTED_FILE) {
        let answers: Vec<_> = lines.with_records(|damage, records| {
            damaged += usize::from(damage.is_some());
            first_damage = first_damage.take().or(damage);
            records.iter().map(|record| surest(formats, record)).collect()
        });
        for (format, confidence) in answers {
            let is_expected_format = formats.len() == 1 || format.is_file_name(&file.name());
            // If the file starts with damage, the lost line may be the header that would have made us sure.
            let has_lost_header = foreign == 0 && (1..=DAMAGED_FIRST_LINES).contains(&damaged);
            match confidence {
                Confidence::Sure if is_expected_format || damaged <= DAMAGED_FIRST_LINES => {
                    return Ok(Identity::Session(format));
                }
                Confidence::Likely if is_expected_format || has_lost_header => return Ok(Identity::Session(format)),
                Confidence::Bookkeeping => bookkeeping += 1,
                _ => foreign += 1,
            }
        }
    }
    Ok(match (damaged + foreign, bookkeeping) {
        (0, 0) => Identity::NoConversation("it is empty"),
        (0, _) => Identity::NoConversation("it holds no conversation"),
        _ => Identity::Unrecognised(first_damage),
    })
}

/// The format that is surest of `record`. Of formats that are equally sure, the first wins.
fn surest(formats: &[Format], record: &Object<'_>) -> (Format, Confidence) {
    let answers = formats.iter().map(|&format| (format, format.recognise(record)));
    answers.min_by_key(|&(_, confidence)| Reverse(confidence)).unwrap_or((Format::Bundle, Confidence::Foreign))
}

/// Identifies a file that is one JSON document, and returns `None` for JSON Lines. An array is judged by its first
/// object.
fn identify_document(file: &DiskFile, formats: &[Format]) -> Result<Option<Identity>> {
    let input = file.input();
    let mut lines = Lines::open(&input)?;
    let opens_document = |line: &[u8]| line.starts_with(b"[") || line.starts_with(b"{") && !line.ends_with(b"}");
    let has_json_extension = file.name().ends_with(".json");
    match lines.next_line()? {
        Some((_, line)) if line == b"{" || line == b"[" || has_json_extension && opens_document(line) => {}
        _ => return Ok(None),
    }
    let document = match lines::document(&input)? {
        Ok(document) => document,
        Err(_) if !has_json_extension => return Ok(None),
        Err(error) => {
            let cause = lines::describe_invalid(&error);
            let code = if error.is_eof() { ProblemCode::Unfinished } else { ProblemCode::Damaged };
            let problem = FileProblem::new(&input.path, Some(error.line() as u64), code, cause);
            return Ok(Some(Identity::Unrecognised(Some(problem))));
        }
    };
    let first = || document.node().array().into_iter().find_map(Node::as_object);
    let record = document.node().as_object().or_else(first).unwrap_or_default();
    Ok(Some(match surest(formats, &record) {
        (format, Confidence::Sure) => Identity::Session(format),
        (_, Confidence::Bookkeeping) if document.text().starts_with('{') => {
            Identity::NoConversation("it holds no conversation")
        }
        _ => Identity::Unrecognised(None),
    }))
}
