//! Cline: a JSON document of messages, rewritten whole, in `.cline/data/sessions/<id>/<id>.messages.json`.
//!
//! Before CLI 3 and extension 4 it kept each session as a `task`, in a folder with other files.

mod blocks;
mod compaction;
mod files;
mod integration;
mod manifest;
mod read;
mod task;
mod wrappers;
mod write;

use super::kit::{AgentCopy, DiskFile, Findings, ProviderNames, Tool, Transcript, editor};
use super::{Agent, AgentHome, Confidence, Integration, Layout, Program};
use crate::formats::input::Input;
use crate::formats::lines;
use crate::model::config::{Approval, Config};
use crate::model::content::Content;
use crate::model::entry::Entry;
use crate::model::error::Result;
use crate::model::json::{Json, Object};
use crate::model::problem::{FileProblem, ProblemCode};

const FOLDER: &str = ".cline";
const DATA: &str = ".cline/data";
const ROOT: &str = ".cline/data/sessions";
const FILE_VERSION: u64 = 1;

/// The names of a session's sources.
const MESSAGES: &str = "messages";
const MANIFEST: &str = "manifest";
const COMPACTION: &str = "compaction";
/// What their files have after the session's id.
const MESSAGES_ENDING: &str = ".messages.json";
const MANIFEST_ENDING: &str = ".json";
const COMPACTION_ENDING: &str = ".compaction.json";

const PROVIDERS: ProviderNames = ProviderNames(&[("gemini", "google"), ("openai-native", "openai")]);

/// What it keeps among its sessions, and what is left of a task that never sent a request.
const OTHER_FILES: &[&str] = &[
    "*hooks.jsonl",
    "*_messages.json",
    "checkpoints",
    "conversation_history_*",
    "sessions.*",
    "settings.json",
    "subagent-spawn-queue.json",
    "task_metadata.json",
    "taskHistory.json",
];

/// The command line's folders, and the extension's in each of these editors on each system.
macro_rules! session_folders {
    ($($editor:literal),*) => {
        &[
            ROOT,
            ".cline/data/tasks",
            ".vscode-server/data/User/globalStorage/saoudrizwan.claude-dev/tasks",
            $(
                concat!(".config/", $editor, "/User/globalStorage/saoudrizwan.claude-dev/tasks"),
                concat!("Library/Application Support/", $editor, "/User/globalStorage/saoudrizwan.claude-dev/tasks"),
                concat!("AppData/Roaming/", $editor, "/User/globalStorage/saoudrizwan.claude-dev/tasks"),
            )*
        ]
    };
}

pub struct Cline;

impl Agent for Cline {
    fn name(&self) -> &'static str {
        "cline"
    }

    fn display_name(&self) -> &'static str {
        "Cline"
    }

    fn recognise(&self, record: &Object<'_>) -> Confidence {
        let is_messages_file = ["lead", "subagent", "teammate"].contains(&&*record.tag("agent"))
            && record.has("version")
            && record.get("messages").text().starts_with('[');
        match record {
            _ if is_messages_file || task::is_first_message(record) => Confidence::Sure,
            _ if manifest::is_manifest(record) || record.has("source_message_count") => Confidence::Bookkeeping,
            _ => Confidence::Foreign,
        }
    }

    fn gather(&self, files: Vec<DiskFile>, findings: &mut Findings) {
        files::gather(files, findings);
    }

    fn finds_related_files(&self) -> bool {
        true
    }

    fn read(&self, copy: &AgentCopy, transcript: &mut Transcript<'_>) -> Result<()> {
        match copy.source(task::HISTORY) {
            Some(history) => task::read(transcript, copy, history),
            None => read::read(transcript, copy),
        }
    }

    fn layout(&self) -> Layout {
        Layout {
            session_folders: session_folders!["Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf"],
            moved_by: Some(("CLINE_DIR", FOLDER)),
            follow_settings: Some(follow_variables),
            other_files: OTHER_FILES,
            other_conversation_files: &[
                ".cline/data/cache/user_input_history.jsonl",
                ".cline/data/db/hub-*.db",
                ".cline/data/db/session*.db",
                ".cline/data/db/teams.db",
                ".cline/data/logs",
                ".cline/data/state/taskHistory.json",
                ".cline/data/teams",
            ],
            ..Layout::default()
        }
    }

    fn recognises_by_path(&self, file: &DiskFile) -> bool {
        files::is_in_session_folder(file) || task::is_in_task_folder(file)
    }

    /// Only `messages` has to be in such a file, which by itself could be any program's.
    fn claims_unrecognised_file(&self, file: &DiskFile, _: bool) -> bool {
        file.name().ends_with(MESSAGES_ENDING)
    }

    fn tools(&self) -> &'static [Tool] {
        &[
            Tool::Edit("editor", "path"),
            Tool::Patch("apply_patch"),
            Tool::Read("read_files", "files"),
            Tool::Read("read_files", "file_paths"),
            Tool::Read("read_files", "paths"),
            Tool::ShellEach("run_commands", "commands"),
            // Those of tasks.
            Tool::Edit("replace_in_file", "absolutePath"),
            Tool::Edit("replace_in_file", "path"),
            Tool::Edit("write_to_file", "absolutePath"),
            Tool::Edit("write_to_file", "path"),
            Tool::Read("read_file", "path"),
            Tool::Shell("execute_command", "command"),
        ]
    }

    fn rewrite_for_other_agents(&self, message: Entry) -> Option<Entry> {
        wrappers::without_reminders(message)
    }

    fn typed_text(&self, message: &Content) -> Option<String> {
        wrappers::typed(message)
    }

    fn unwrap_injected_text(&self, injected: &str) -> Option<String> {
        injected.strip_prefix(wrappers::SUMMARY_HEADING).map(str::to_owned)
    }

    fn program(&self) -> Option<&dyn Program> {
        Some(self)
    }

    fn integration(&self) -> Option<&dyn Integration> {
        Some(self)
    }
}

fn follow_variables(home: &mut AgentHome) {
    editor::follow_variables(home);
    for (variable, usual) in [("CLINE_DATA_DIR", DATA), ("CLINE_SESSION_DATA_DIR", ROOT)] {
        if let Some(folder) = std::env::var_os(variable).and_then(|named| std::path::absolute(named).ok()) {
            home.move_folder(usual, folder);
        }
    }
}

/// The JSON in a session's main file. The agent rewrites that in place, so one that ends early may be whole soon.
fn document(main: &Input) -> Result<Json> {
    lines::document(main)?.map_err(|error| {
        let code = if error.is_eof() { ProblemCode::Unfinished } else { ProblemCode::Damaged };
        FileProblem::new(&main.path, Some(error.line() as u64), code, lines::describe_invalid(&error)).into()
    })
}

/// The agent refuses a manifest without a provider or a model, so this stands for one that we do not know.
const UNNAMED: &str = "unknown";

/// No file records an approval mode.
fn config(provider: &str, model: &str) -> Config {
    let [provider, model] = [provider, model].map(|name| (!name.is_empty() && name != UNNAMED).then_some(name));
    editor::config(provider.map(|name| PROVIDERS.our_name(name)), model, Approval::Interactive)
}
