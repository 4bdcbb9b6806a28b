//! goose: sessions in an SQLite database, the JSON documents that it exports and imports, and its early `.jsonl` files.
//!
//! goose's session ids are not unique, so `identity` derives ours from more than the id.

mod content;
mod database;
mod document;
mod files;
mod identity;
mod integration;
mod message;
mod program;
mod read;
mod usage;
mod write;

use std::path::PathBuf;

use rusqlite::Connection;

use super::discover::discover;
use super::kit::{AgentCopy, DiskFile, Findings, ProviderNames, SearchScope, Tool, Transcript, Tree};
use super::{Agent, AgentHome, Confidence, Format, Integration, Layout, Program};
use crate::model::entry::{Entry, Item};
use crate::model::error::Result;
use crate::model::json::Object;

const DATA: &str = ".local/share/goose";
const SESSIONS: &str = ".local/share/goose/sessions";
const DATABASE: &str = ".local/share/goose/sessions/sessions.db";
const SETTINGS: &str = ".config/goose";
const STATE: &str = ".local/state/goose";
const PLUGINS: &str = ".agents/plugins";
/// Where documents for `goose session import` are put, below a home folder, and how our names for them end.
const EXPORTS: &str = "export";
const EXPORT_ENDING: &str = ".goose.json";

const PROVIDERS: ProviderNames = ProviderNames(&[
    ("aws_bedrock", "amazon-bedrock"),
    ("chatgpt_codex", "openai-codex"),
    ("gcp_vertex_ai", "google-vertex"),
    ("github_copilot", "github-copilot"),
]);

pub struct Goose;

impl Agent for Goose {
    fn name(&self) -> &'static str {
        "goose"
    }

    fn display_name(&self) -> &'static str {
        "goose"
    }

    fn recognise(&self, record: &Object<'_>) -> Confidence {
        if document::is_export(record) || message::is_message(record) {
            Confidence::Sure
        } else if document::is_header(record) {
            Confidence::Bookkeeping
        } else {
            Confidence::Foreign
        }
    }

    fn gather(&self, files: Vec<DiskFile>, findings: &mut Findings) {
        files::gather(files, findings);
    }

    fn finds_related_files(&self) -> bool {
        true
    }

    fn gather_database(&self, database: &Connection, file: &DiskFile, findings: &mut Findings) -> Result<bool> {
        database::gather(database, file, findings).map_err(|error| file.input().unreadable(error))
    }

    fn read(&self, copy: &AgentCopy, transcript: &mut Transcript<'_>) -> Result<()> {
        read::read(transcript, copy)
    }

    fn layout(&self) -> Layout {
        Layout {
            session_folders: &[SESSIONS],
            databases: &[DATABASE],
            moved_by: Some(("XDG_DATA_HOME", ".local/share")),
            follow_settings: Some(follow_variables),
            other_files: &["sessions.db*", "*.backup", "*.tmp"],
            other_conversation_files: &[
                ".local/state/goose/logs",
                ".local/state/goose/history.txt",
                ".config/goose/history.txt",
            ],
            inbox: Some((EXPORTS, ".local/share/goose/from-threadkeep")),
            ..Layout::default()
        }
    }

    fn is_transcript_name(&self, name: &str) -> bool {
        name.ends_with(EXPORT_ENDING)
    }

    fn tools(&self) -> &'static [Tool] {
        &[
            Tool::Edit("edit", "path"),
            Tool::Edit("write", "path"),
            Tool::Shell("shell", "command"),
            // Earlier versions put the extension's name first.
            Tool::Edit("developer__edit", "path"),
            Tool::Edit("developer__write", "path"),
            Tool::Shell("developer__shell", "command"),
        ]
    }

    /// Other machines' sessions may have the id that it gives, so that is looked up in this machine's database.
    fn calling_session(&self, _client: &str, meta: &Object<'_>) -> Option<String> {
        let id = meta.get("agent-session-id").str()?;
        let database = self.layout().home().ok()?.locate(DATABASE);
        let latest = discover(&database, Some(Format::Agent(&Goose)), SearchScope::Latest, &|_| Ok(None)).ok()?;
        latest.trees.iter().flat_map(Tree::copies).find(|copy| copy.native_id == id).map(|copy| copy.id.to_string())
    }

    /// The time and the folder that goose notes after each prompt would mislead another agent.
    fn rewrite_for_other_agents(&self, message: Entry) -> Option<Entry> {
        let is_turn_context = matches!(&message.item, Item::Message { content, synthetic: true, .. }
            if content.texts().next().is_some_and(|text| text.starts_with("<turn-context>")));
        (!is_turn_context).then_some(message)
    }

    fn program(&self) -> Option<&dyn Program> {
        Some(self)
    }

    fn integration(&self) -> Option<&dyn Integration> {
        Some(self)
    }
}

/// goose ignores a variable that is not an absolute path.
fn follow_variables(home: &mut AgentHome) {
    let named = |variable: &str| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    if let Some(root) = named("GOOSE_PATH_ROOT") {
        for (usual, name) in [(DATA, "data"), (SETTINGS, "config"), (STATE, "state"), (PLUGINS, PLUGINS)] {
            home.move_folder(usual, root.join(name));
        }
    } else if cfg!(windows) {
        let root = named("APPDATA").unwrap_or_else(|| home.locate("AppData/Roaming")).join("Block/goose");
        for (usual, name) in [(DATA, "data"), (SETTINGS, "config"), (STATE, "data")] {
            home.move_folder(usual, root.join(name));
        }
    } else {
        for (usual, variable) in [(SETTINGS, "XDG_CONFIG_HOME"), (STATE, "XDG_STATE_HOME")] {
            if let Some(folder) = named(variable) {
                home.move_folder(usual, folder.join("goose"));
            }
        }
    }
    home.move_folder(EXPORTS, home.locate(DATA).join("from-threadkeep"));
}
