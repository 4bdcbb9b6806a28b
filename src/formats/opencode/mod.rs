//! opencode: sessions in an SQLite database, and the JSON documents of `opencode export` and `opencode import`.

mod database;
mod files;
mod model;
mod parts;
mod permission;
mod read;
mod write;

pub(super) use database::DATABASE;
pub(super) use write::EXPORTER;

use super::Format;
use super::importer::{Importer, Recognition};
use super::input::Input;
use super::lines;
use crate::model::error::Result;
use crate::model::json::{Json, Object};

/// Where documents for `opencode import` are put, below a home folder.
const EXPORTS: &str = "export";

pub(super) const IMPORTER: Importer = Importer {
    format: Format::Opencode,
    roots: &[],
    names_transcript,
    has_sidecar_folder: false,
    recognise,
    claims: |_, _| false,
    gather: files::gather,
};

fn names_transcript(name: &str) -> bool {
    name.starts_with("ses_") && name.ends_with(".json")
}

fn recognise(document: &Object<'_>) -> Recognition {
    let has_messages = document.get("messages").text().starts_with('[');
    let is_session = has_messages && document.get("info").object().tag("id").starts_with("ses");
    if is_session { Recognition::Session } else { Recognition::Foreign }
}

fn path_of(native_id: &str) -> String {
    format!("{EXPORTS}/{native_id}.json")
}

fn document(input: &Input) -> Result<Json> {
    lines::document(input)?.map_err(|error| input.refuse(Some(error.line() as u64), lines::describe_invalid(&error)))
}
