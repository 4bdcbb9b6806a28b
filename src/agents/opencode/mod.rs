//! opencode: sessions in an SQLite database, and the JSON documents that it exports and imports.
//!
//! Versions 1 and 2 have different tables and documents, and a folder each here.

mod conversation;
mod database;
mod document_writer;
mod files;
mod integration;
mod permission;
mod program;
mod rows;
mod v1;
mod v2;

use std::io::Read;

use super::kit::{AgentCopy, DiskFile, Findings, Input, Tool, Transcript, text_of_tag};
use super::{Agent, AgentHome, Confidence, Integration, Layout, Program};
use crate::formats::lines;
use crate::model::error::Result;
use crate::model::json::{Json, Object};
use conversation::Conversation;
use rusqlite::Connection;

/// Where documents for `opencode import` are put, below a home folder.
const EXPORTS: &str = "export";
const DATA: &str = ".local/share/opencode";
const SETTINGS: &str = ".config/opencode";
/// The name of the source that holds a session of version 2 as version 1 has it.
const BEFORE_UPGRADE: &str = "before-upgrade.json";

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
        let (main, old) = (document(copy.main()?)?, copy.source(BEFORE_UPGRADE).map(document).transpose()?);
        let (main, old) = (main.node().object(), old.as_ref().map(|old| old.node().object()));
        let mut conversation = Conversation::start(transcript, &main.get("info").object());
        if is_version_2(&main) {
            v2::read::read(&mut conversation, &main, old.as_ref())
        } else {
            v1::read::read(&mut conversation, &main)
        }
    }

    fn reader_version(&self) -> u32 {
        2
    }

    fn titles_itself(&self) -> bool {
        true
    }

    fn layout(&self) -> Layout {
        Layout {
            // A build from another channel has that in its database's name.
            databases: &[".local/share/opencode/opencode*.db"],
            other_conversation_files: &[
                ".local/share/opencode/storage",
                ".local/share/opencode/tool-output",
                ".local/share/opencode/log",
                ".local/state/opencode/prompt-history.jsonl",
            ],
            follow_settings: Some(follow_variables),
            moved_by: Some(("XDG_DATA_HOME", ".local/share")),
            inbox: Some((EXPORTS, ".local/share/opencode/from-threadkeep")),
            ..Layout::default()
        }
    }

    fn is_transcript_name(&self, name: &str) -> bool {
        name.starts_with("ses_") && name.ends_with(".json")
    }

    fn claims_unrecognised_file(&self, file: &DiskFile, _: bool) -> bool {
        length_of_banner(&file.input()).is_ok_and(|length| length > 0)
    }

    fn gather_database(&self, database: &Connection, file: &DiskFile, findings: &mut Findings) -> Result<bool> {
        database::gather(database, file, findings)
    }

    fn tools(&self) -> &'static [Tool] {
        &[
            Tool::Edit("edit", "filePath"),
            Tool::Edit("multiedit", "filePath"),
            Tool::Edit("write", "filePath"),
            Tool::Read("read", "filePath"),
            Tool::Shell("bash", "command"),
            // Version 2 has other names.
            Tool::Read("read", "path"),
            Tool::Shell("shell", "command"),
            Tool::Edit("edit", "path"),
            Tool::Edit("write", "path"),
            Tool::Patch("apply_patch"),
            Tool::Patch("patch"),
            Tool::SetTodos("todowrite", "todos", "content"),
        ]
    }

    /// A subagent's answer and a file's text each come in an element.
    fn unwrap_tool_output(&self, result: &str) -> Option<String> {
        let elements = [("<task id=", "task_result"), ("<path>", "content")];
        let (_, tag) = elements.into_iter().find(|(start, _)| result.starts_with(start))?;
        text_of_tag(result, tag).map(str::to_owned)
    }

    fn program(&self) -> Option<&dyn Program> {
        Some(self)
    }

    fn integration(&self) -> Option<&dyn Integration> {
        Some(self)
    }
}

fn path_of(native_id: &str) -> String {
    format!("{EXPORTS}/{native_id}.json")
}

fn follow_variables(home: &mut AgentHome) {
    if let Some(named) = std::env::var_os("XDG_CONFIG_HOME").filter(|named| !named.is_empty()) {
        home.move_folder(SETTINGS, home.expand(named).join("opencode"));
    }
    if let Some(named) = std::env::var_os("OPENCODE_DB").filter(|named| !named.is_empty()) {
        home.add_database(home.locate(DATA).join(named));
    }
}

fn is_version_2(document: &Object<'_>) -> bool {
    document.get("info").object().has("location")
}

fn document(input: &Input) -> Result<Json> {
    let document = lines::document_at(input, length_of_banner(input)?)?;
    document.map_err(|error| input.refuse(Some(error.line() as u64), lines::describe_invalid(&error)))
}

/// `opencode export` says what it is doing before the document, and people save that with it.
fn length_of_banner(input: &Input) -> Result<u64> {
    let mut start = Vec::new();
    lines::utf8_from(input, 0)?.take(1024).read_to_end(&mut start).map_err(|error| input.unreadable(error))?;
    let before = &start[..start.iter().position(|&byte| byte == b'{').unwrap_or(0)];
    Ok(if String::from_utf8_lossy(before).contains("Exporting session") { before.len() as u64 } else { 0 })
}
