//! Cursor: chats in the editor's database, and transcripts in `.cursor/projects/<project>/agent-transcripts`.
//!
//! A transcript has no results or models. So where both hold a chat, the database counts.

mod bubbles;
mod database;
mod files;
mod rows;
mod text_transcript;
mod transcript;
mod workspaces;

use rusqlite::Connection;

use super::kit::{AgentCopy, DiskFile, Findings, Tool, Transcript, editor};
use super::{Agent, Confidence, Layout};
use crate::model::config::{Approval, Config};
use crate::model::content::Content;
use crate::model::error::Result;
use crate::model::json::Object;

const PROJECTS: &str = ".cursor/projects";
const TRANSCRIPTS: &str = "agent-transcripts";
/// One name serves all forms, so that the database's rows take the place of a transcript.
const MAIN: &str = "chat";

pub struct Cursor;

impl Agent for Cursor {
    fn name(&self) -> &'static str {
        "cursor"
    }

    fn display_name(&self) -> &'static str {
        "Cursor"
    }

    fn recognise(&self, record: &Object<'_>) -> Confidence {
        if record.tag("type") == "turn_ended" && record.has("status") {
            return Confidence::Bookkeeping;
        }
        if record.has("type") || !matches!(&*record.tag("role"), "user" | "assistant") {
            return Confidence::Foreign;
        }
        let content = record.get("message").object().get("content");
        match content.text() {
            "null" => Confidence::Foreign,
            text if text.contains("<user_query>") || text.starts_with('[') && record.iter().count() == 2 => {
                Confidence::Sure
            }
            _ => Confidence::Likely,
        }
    }

    fn gather(&self, files: Vec<DiskFile>, findings: &mut Findings) {
        files::gather(files, findings);
    }

    fn read(&self, copy: &AgentCopy, transcript: &mut Transcript<'_>) -> Result<()> {
        match copy.sources.first().map_or("", |main| main.path.as_str()) {
            path if path.starts_with(database::ROWS_FOLDER) => bubbles::read(transcript, copy),
            path if path.ends_with(".txt") => text_transcript::read(transcript, copy),
            _ => transcript::read(transcript, copy),
        }
    }

    fn titles_itself(&self) -> bool {
        true
    }

    fn layout(&self) -> Layout {
        Layout {
            session_folders: &[".cursor/projects/*/agent-transcripts"],
            databases: &[
                ".config/Cursor/User/globalStorage/state.vscdb",
                "Library/Application Support/Cursor/User/globalStorage/state.vscdb",
                "AppData/Roaming/Cursor/User/globalStorage/state.vscdb",
            ],
            follow_settings: Some(editor::follow_variables),
            is_among_editor_state: true,
            ..Layout::default()
        }
    }

    fn is_transcript_name(&self, name: &str) -> bool {
        name.strip_suffix(".jsonl").is_some_and(|stem| uuid::Uuid::try_parse(stem).is_ok())
    }

    fn recognises_by_path(&self, file: &DiskFile) -> bool {
        file.name().ends_with(".txt") && files::project_storage(&file.path()).is_some() && file.input().size() > 0
    }

    fn gather_database(&self, database: &Connection, file: &DiskFile, findings: &mut Findings) -> Result<bool> {
        database::gather(database, file, findings)
    }

    fn tools(&self) -> &'static [Tool] {
        &[
            Tool::Edit("delete_file", "target_file"),
            Tool::Edit("edit_file", "target_file"),
            Tool::Edit("edit_file", "relativeWorkspacePath"),
            Tool::Edit("edit_file_v2", "relativeWorkspacePath"),
            Tool::Edit("search_replace", "file_path"),
            Tool::Edit("write", "file_path"),
            Tool::Read("read_file", "target_file"),
            Tool::Read("read_file", "relative_workspace_path"),
            Tool::Read("read_file_v2", "targetFile"),
            Tool::Shell("run_terminal_cmd", "command"),
            Tool::Shell("run_terminal_command_v2", "command"),
            // Transcripts have other names.
            Tool::Edit("Delete", "path"),
            Tool::Edit("StrReplace", "path"),
            Tool::Edit("Write", "path"),
            Tool::Patch("ApplyPatch"),
            Tool::Read("Read", "path"),
            Tool::Shell("Shell", "command"),
        ]
    }

    fn typed_text(&self, message: &Content) -> Option<String> {
        transcript::query(message)
    }
}

/// A chat does not say which commands may run unasked.
fn config(model: Option<&str>) -> Config {
    editor::config(Some("cursor"), model, Approval::Interactive)
}
