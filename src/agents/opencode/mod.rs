//! opencode: sessions in an SQLite database, and the JSON documents of `opencode export` and `opencode import`.

mod database;
mod files;
mod model;
mod parts;
mod permission;
mod read;
mod write;

use rusqlite::Connection;

use super::Agent;
use super::Layout;
use super::kit::{AgentCopy, DiskFile, Findings, Input, Transcript};
use super::{Confidence, Program};
use crate::formats::lines;
use crate::model::error::Result;
use crate::model::json::{Json, Object};

/// Where documents for `opencode import` are put, below a home folder.
const EXPORTS: &str = "export";

pub struct Opencode;

impl Agent for Opencode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn display_name(&self) -> &'static str {
        "opencode"
    }

    fn recognise(&self, document: &Object<'_>) -> Confidence {
        let has_messages = document.get("messages").text().starts_with('[');
        let is_session = has_messages && document.get("info").object().tag("id").starts_with("ses");
        if is_session { Confidence::Sure } else { Confidence::Foreign }
    }

    fn gather(&self, files: Vec<DiskFile>, findings: &mut Findings) {
        files::gather(files, findings);
    }

    fn read(&self, copy: &AgentCopy, transcript: &mut Transcript<'_>) -> Result<()> {
        read::read(transcript, &document(copy.main()?)?.node().object())
    }

    fn layout(&self) -> Layout {
        Layout {
            databases: &[".local/share/opencode/opencode.db"],
            moved_by: Some(("XDG_DATA_HOME", ".local/share")),
            inbox: Some((EXPORTS, ".local/share/opencode/from-threadkeep")),
            ..Layout::default()
        }
    }

    fn names_transcript(&self, name: &str) -> bool {
        name.starts_with("ses_") && name.ends_with(".json")
    }

    fn gather_database(&self, database: &Connection, file: &DiskFile, findings: &mut Findings) -> Result<bool> {
        database::gather(database, file, findings)
    }

    fn program(&self) -> Option<&dyn Program> {
        Some(self)
    }
}

fn path_of(native_id: &str) -> String {
    format!("{EXPORTS}/{native_id}.json")
}

fn document(input: &Input) -> Result<Json> {
    lines::document(input)?.map_err(|error| input.refuse(Some(error.line() as u64), lines::describe_invalid(&error)))
}
