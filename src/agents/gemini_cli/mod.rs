//! Gemini CLI: a log of edits to a list of messages, in `.gemini/tmp/<project>/chats/session-*.jsonl`.
//!
//! Older versions wrote the list itself, as one JSON document.

mod files;
mod history;
mod integration;
mod message;
mod project;
mod read;
mod wrappers;
mod write;

use super::kit::{AgentCopy, DiskFile, Findings, Tool, Transcript, gemini_parts};
use super::{Agent, Confidence, Integration, Layout, Program, TranscriptFile, TranscriptKey};
use crate::model::content::Content;
use crate::model::error::Result;
use crate::model::json::{Node, Object};
use crate::model::time::Time;

const ROOT: &str = ".gemini/tmp";
const CHATS: &str = "chats";
/// One name serves both forms, so that a log takes the place of the document that it continues.
const MAIN: &str = "chat";
const PROVIDER: &str = "google";

pub struct GeminiCli;

impl Agent for GeminiCli {
    fn name(&self) -> &'static str {
        "gemini-cli"
    }

    fn display_name(&self) -> &'static str {
        "Gemini CLI"
    }

    /// Each start of the agent writes a header and its context, so those alone make no session.
    fn recognise(&self, record: &Object<'_>) -> Confidence {
        let is_message = record.has("id") && record.has("content");
        let messages = match record.get("$set").as_object() {
            Some(changes) => changes.get("messages"),
            None if is_header(record) => record.get("messages"),
            None if is_message && is_conversation(record) => return Confidence::Sure,
            None if is_message && ["user", "info", "warning", "error"].contains(&&*record.tag("type")) => {
                return Confidence::Bookkeeping;
            }
            None if record.has("$patch") || record.has("$rewindTo") => return Confidence::Bookkeeping,
            None => return Confidence::Foreign,
        };
        let messages: Vec<_> = messages.array().into_iter().map(Node::object).collect();
        // An agent that began as a copy of this one wrote the same document, with its own name on the replies.
        if messages.iter().any(|message| message.tag("type") == "qwen") {
            return Confidence::Foreign;
        }
        if messages.iter().any(is_conversation) { Confidence::Sure } else { Confidence::Bookkeeping }
    }

    fn gather(&self, files: Vec<DiskFile>, findings: &mut Findings) {
        files::gather(files, findings);
    }

    fn finds_related_files(&self) -> bool {
        true
    }

    fn read(&self, copy: &AgentCopy, transcript: &mut Transcript<'_>) -> Result<()> {
        read::read(transcript, copy.main()?, copy.parent.is_some())
    }

    fn reader_version(&self) -> u32 {
        2
    }

    fn layout(&self) -> Layout {
        Layout {
            session_folders: &[".gemini/tmp/*/chats"],
            moved_by: Some(("GEMINI_CLI_HOME", "")),
            ..Layout::default()
        }
    }

    fn is_transcript_name(&self, name: &str) -> bool {
        let is_dated = name.strip_prefix("session-").is_some_and(|rest| rest.get(10..11) == Some("T"));
        is_dated && (name.ends_with(".json") || name.ends_with(".jsonl"))
    }

    fn transcript_file(&self, key: &TranscriptKey<'_>, first: &Object<'_>) -> Option<TranscriptFile> {
        let project_folder = format!("{ROOT}/{}", key.project);
        let path = format!(
            "{project_folder}/{CHATS}/{}.jsonl",
            file_stem(key.native_id, &first.get("startTime").time().unwrap_or_default())
        );
        let recorded_id = first.get("sessionId").string();
        key.subpath.is_none().then(|| TranscriptFile { project_folder, name: MAIN.to_owned(), path, recorded_id })
    }

    fn tools(&self) -> &'static [Tool] {
        &[
            Tool::Edit("replace", "file_path"),
            Tool::Edit("write_file", "file_path"),
            Tool::Read("read_file", "file_path"),
            Tool::Read("read_many_files", "include"),
            Tool::Shell("run_shell_command", "command"),
            // Earlier versions had these keys.
            Tool::Read("read_file", "absolute_path"),
            Tool::Read("read_many_files", "paths"),
            Tool::SetTodos("write_todos", "todos", "description"),
        ]
    }

    fn typed_text(&self, message: &Content) -> Option<String> {
        wrappers::typed(message)
    }

    fn unwrap_tool_output(&self, result: &str) -> Option<String> {
        wrappers::unwrap_tool_output(result)
    }

    fn program(&self) -> Option<&dyn Program> {
        Some(self)
    }

    fn integration(&self) -> Option<&dyn Integration> {
        Some(self)
    }
}

fn is_header(record: &Object<'_>) -> bool {
    record.has("sessionId") && record.has("projectHash")
}

fn is_conversation(message: &Object<'_>) -> bool {
    match &*message.tag("type") {
        "user" => !message::is_context(&gemini_parts::text(message.get("content"))),
        kind => kind == "gemini",
    }
}

/// The name that the agent gives a session's file, without its extension.
fn file_stem(id: &str, started: &Time) -> String {
    let minute = started.instant().strftime("%Y-%m-%dT%H-%M");
    format!("session-{minute}-{}", file_safe(id).chars().take(8).collect::<String>())
}

/// An id as the agent spells it in a path.
fn file_safe(id: &str) -> String {
    id.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect()
}
