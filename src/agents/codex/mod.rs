//! Codex: JSON Lines files in `.codex/sessions/<year>/<month>/<day>/rollout-*.jsonl`.
//!
//! This module uses Codex's words. A *thread* is a session, and a *rollout* is one of its files. When the user reverts
//! a thread, Codex starts a further file for it, called a *segment*. A segment, a fork or a subagent may not copy the
//! history before it, but name the rollout that holds it, its *base*. An *ordinal* is a record's number.

mod files;
mod history;
mod integration;
mod item;
mod prompts;
mod read;
mod relatives;
mod rollout;
mod search_root;
mod settings;
mod usage;
mod wrappers;
mod write;

use super::kit::{AgentCopy, DiskFile, Findings, Tool, Transcript, walk};
use super::{Agent, Confidence, Integration, Layout, Program, TranscriptFile, TranscriptKey};
use crate::model::content::Content;
use crate::model::error::Result;
use crate::model::json::Object;

const ROOT: &str = ".codex/sessions";
const ARCHIVE: &str = ".codex/archived_sessions";
/// Holds the titles of all threads.
const INDEX: &str = ".codex/session_index.jsonl";
/// The source name of a thread's newest rollout. It is always the same, so a later segment replaces the main file.
const MAIN: &str = "rollout.jsonl";
const DEFAULT_PROVIDER: &str = "openai";

pub struct Codex;

impl Agent for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn display_name(&self) -> &'static str {
        "Codex"
    }

    fn recognise(&self, record: &Object<'_>) -> Confidence {
        match &*record.tag("type") {
            _ if meta_of(record).is_some() => Confidence::Sure,
            "response_item" if record.has("payload") => Confidence::Sure,
            kind if BOOKKEEPING.contains(&kind) => Confidence::Bookkeeping,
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

    fn reader_version(&self) -> u32 {
        2
    }

    fn titles_itself(&self) -> bool {
        true
    }

    fn layout(&self) -> Layout {
        Layout {
            session_folders: &[ROOT, ARCHIVE],
            moved_by: Some(("CODEX_HOME", ".codex")),
            shared_files: &[INDEX],
            other_conversation_files: &[
                ".codex/history.jsonl",
                ".codex/*.sqlite",
                ".codex/log",
                ".codex/shell_snapshots",
                ".codex/memories",
            ],
            ..Layout::default()
        }
    }

    fn is_transcript_name(&self, name: &str) -> bool {
        is_rollout_name(name)
    }

    fn transcript_file(&self, key: &TranscriptKey<'_>, first: &Object<'_>) -> Option<TranscriptFile> {
        let meta = meta_of(first).unwrap_or_default();
        let path =
            rollout::dated_path(&rollout::file_name(&meta.get("timestamp").time().unwrap_or_default(), key.native_id));
        // The agent files its threads by day, whatever their project.
        let (project_folder, name) = (".codex".to_owned(), MAIN.to_owned());
        key.subpath.is_none().then(|| TranscriptFile {
            project_folder,
            name,
            path,
            recorded_id: meta.get("id").string(),
        })
    }

    fn tools(&self) -> &'static [Tool] {
        &[
            Tool::Patch("apply_patch"),
            Tool::Script("exec"),
            Tool::Shell("exec_command", "cmd"),
            Tool::Shell("local_shell", "command"),
            Tool::Shell("shell", "command"),
            Tool::Shell("shell_command", "command"),
            Tool::ShellOutput("write_stdin"),
            Tool::ShellOutput("wait"),
            Tool::Read("view_image", "path"),
            Tool::SetTodos("update_plan", "plan", "step"),
        ]
    }

    fn typed_text(&self, message: &Content) -> Option<String> {
        item::typed(message)
    }

    fn unwrap_tool_output(&self, result: &str) -> Option<String> {
        wrappers::unwrap_tool_output(result)
    }

    fn unwrap_injected_text(&self, injected: &str) -> Option<String> {
        wrappers::unwrap_injected_text(injected)
    }

    fn calling_session(&self, _client: &str, meta: &Object<'_>) -> Option<String> {
        meta.get("x-codex-turn-metadata").object().get("thread_id").string()
    }

    fn program(&self) -> Option<&dyn Program> {
        Some(self)
    }

    fn integration(&self) -> Option<&dyn Integration> {
        Some(self)
    }
}

/// Record types that say nothing to a model, or whose content the agent makes anew on resume.
const BOOKKEEPING: &[&str] =
    &["event_msg", "inter_agent_communication_metadata", "token_usage_record", "turn_context", "world_state"];

fn is_rollout_name(name: &str) -> bool {
    name.starts_with("rollout-") && name.trim_end_matches(walk::COMPRESSED).ends_with(".jsonl")
}

/// The fields of a record that opens a thread. The earliest versions wrote them bare.
fn meta_of<'a>(record: &Object<'a>) -> Option<Object<'a>> {
    let meta = match &*record.tag("type") {
        "session_meta" => record.get("payload").object(),
        "" if record.member("instructions").is_some() && record.has("timestamp") => record.clone(),
        _ => return None,
    };
    (!meta.tag("id").is_empty()).then_some(meta)
}
