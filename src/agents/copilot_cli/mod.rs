//! GitHub Copilot CLI: a log of events in `.copilot/session-state/<id>/events.jsonl`. Subagents' events are in the same
//! log.
//!
//! Older versions wrote `session-state/<id>.jsonl`, and the oldest one JSON document in `history-session-state`.

mod call_order;
mod document;
mod event;
mod files;
mod integration;
mod message;
mod read;
mod subagents;
mod usage;
mod workspace;
mod write;

use super::kit::{AgentCopy, DiskFile, Findings, Tool, Transcript};
use super::{Agent, Confidence, Integration, Layout, Program};
use crate::model::error::Result;
use crate::model::json::Object;

const FOLDER: &str = ".copilot";
const ROOT: &str = ".copilot/session-state";
const DOCUMENTS: &str = ".copilot/history-session-state";
const SETTINGS: &str = ".copilot/settings.json";
/// Also the source's name in the older layouts, so that a session's newer file takes the place of its older one.
const EVENTS: &str = "events.jsonl";
const WORKSPACE: &str = "workspace.yaml";
/// The latest version of the format that we know.
const FILE_VERSION: u64 = 1;
/// The provider of every model, unless the user has brought a key of their own.
const GITHUB: &str = "github-copilot";

pub struct CopilotCli;

impl Agent for CopilotCli {
    fn name(&self) -> &'static str {
        "copilot-cli"
    }

    fn display_name(&self) -> &'static str {
        "GitHub Copilot CLI"
    }

    fn recognise(&self, record: &Object<'_>) -> Confidence {
        if document::is_session(record) {
            return if record.get("chatMessages").array().is_empty() {
                Confidence::Bookkeeping
            } else {
                Confidence::Sure
            };
        }
        if !record.get("data").text().starts_with('{') || !record.has("id") {
            return Confidence::Foreign;
        }
        match &*record.tag("type") {
            "user.message" | "assistant.message" | "session.import_legacy" => Confidence::Sure,
            kind if event::is_known(kind) => Confidence::Bookkeeping,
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
        read::read(transcript, copy)
    }

    fn layout(&self) -> Layout {
        Layout {
            // Beside the log lie the model's own files, and copies of the project's.
            session_folders: &[".copilot/session-state/*/events.jsonl", DOCUMENTS],
            moved_by: Some(("COPILOT_HOME", FOLDER)),
            other_files: &[
                WORKSPACE,
                "checkpoints",
                "files",
                "research",
                "rewind-file-snapshots",
                "rewind-snapshots",
                "session.db",
                "session.db-shm",
                "session.db-wal",
                "vscode.metadata.json",
            ],
            other_conversation_files: &[
                ".copilot/command-history-state.json",
                ".copilot/logs",
                ".copilot/session-store.db*",
            ],
            ..Layout::default()
        }
    }

    fn is_transcript_name(&self, name: &str) -> bool {
        let id = name.strip_prefix("session_").and_then(|rest| rest.strip_suffix(".json")?.split_once('_'));
        id.is_some_and(|(id, time)| uuid::Uuid::try_parse(id).is_ok() && time.parse::<u64>().is_ok())
    }

    fn tools(&self) -> &'static [Tool] {
        &[
            Tool::Edit("create", "path"),
            Tool::Edit("edit", "path"),
            Tool::Patch("apply_patch"),
            Tool::Read("view", "path"),
            Tool::Shell("bash", "command"),
            Tool::Shell("powershell", "command"),
            Tool::ShellOutput("read_bash"),
            Tool::ShellOutput("read_powershell"),
        ]
    }

    fn calling_session(&self, client: &str, _meta: &Object<'_>) -> Option<String> {
        // Another agent that was started from this one's shell passes the variable on too.
        if !client.contains("copilot") {
            return None;
        }
        std::env::var("COPILOT_AGENT_SESSION_ID").ok()
    }

    fn unwrap_tool_output(&self, result: &str) -> Option<String> {
        let (output, last_line) = result.rsplit_once('\n')?;
        let is_report = last_line.starts_with("<shellId: ") || last_line.starts_with("<exited ");
        (is_report && last_line.ends_with(" with exit code 0>")).then(|| output.to_owned())
    }

    fn program(&self) -> Option<&dyn Program> {
        Some(self)
    }

    fn integration(&self) -> Option<&dyn Integration> {
        Some(self)
    }
}
