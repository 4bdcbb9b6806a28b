//! Tells a file's format from its content.

use std::ops::ControlFlow;

use super::Format;
use super::importer::{Importer, Recognition};
use super::lines::{self, Found, Lines};
use super::walk::DiskFile;
use crate::model::error::Result;
use crate::model::json::Node;

/// How far to look into a file that nothing marks as a transcript.
const LINES_OF_A_STRANGER: u64 = 500;

pub(super) enum Identity {
    Session(Format),
    NoConversation(&'static str),
    /// With the first damaged line, if there is one.
    Unrecognised(Option<(u64, String)>),
}

/// Reads `file` until a record gives its format away.
pub(super) fn identify(file: &DiskFile, importers: &[&Importer], is_expected: bool) -> Result<Identity> {
    if let Some(identity) = identify_document(file, importers)? {
        return Ok(identity);
    }
    let mut verdict = Identity::NoConversation("it is empty");
    let format = lines::each_record(&file.input(), |line, found| {
        let answers = |record| importers.iter().map(move |each| (each.format, (each.recognise)(record)));
        match found {
            _ if line > LINES_OF_A_STRANGER && !is_expected => return Ok(ControlFlow::Break(None)),
            Found::Record(record) => {
                if let Some((format, _)) = answers(record).find(|(_, answer)| *answer == Recognition::Session) {
                    return Ok(ControlFlow::Break(Some(format)));
                }
                let is_known = answers(record).any(|(_, answer)| answer == Recognition::Bookkeeping);
                if let Identity::NoConversation(_) = verdict {
                    let harmless = Identity::NoConversation("it holds no conversation");
                    verdict = if is_known { harmless } else { Identity::Unrecognised(None) };
                }
            }
            Found::Damage(_) if matches!(verdict, Identity::Unrecognised(Some(_))) => {}
            Found::Damage(cause) => verdict = Identity::Unrecognised(Some((line, cause.to_owned()))),
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(format.flatten().map_or(verdict, Identity::Session))
}

/// What a file is that holds one JSON value on many lines, or an array. An array goes by its first object.
fn identify_document(file: &DiskFile, importers: &[&Importer]) -> Result<Option<Identity>> {
    let input = file.input();
    let mut lines = Lines::open(&input)?;
    let starts_one = |line: &[u8]| line.starts_with(b"[") || line.starts_with(b"{") && !line.ends_with(b"}");
    let is_named_so = file.name().ends_with(".json");
    match lines.next_line()? {
        Some((_, line)) if line == b"{" || line == b"[" || is_named_so && starts_one(line) => {}
        _ => return Ok(None),
    }
    let document = match lines::document(&input)? {
        Ok(document) => document,
        Err(_) if !is_named_so => return Ok(None),
        Err(error) => {
            let cause = lines::describe_invalid(&error);
            return Ok(Some(Identity::Unrecognised(Some((error.line() as u64, cause)))));
        }
    };
    let first = || document.node().array().into_iter().find_map(Node::as_object);
    let record = document.node().as_object().or_else(first).unwrap_or_default();
    let importer = importers.iter().find(|importer| (importer.recognise)(&record) == Recognition::Session);
    Ok(Some(importer.map_or(Identity::Unrecognised(None), |importer| Identity::Session(importer.format))))
}
