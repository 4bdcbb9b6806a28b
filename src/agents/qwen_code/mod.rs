//! Qwen Code: a tree of records in `.qwen/projects/<project>/chats/<session>.jsonl`. Its messages are made of parts in
//! the shape of Gemini's API.

mod early_chat;
mod files;
mod integration;
mod message;
mod read;
mod usage;
mod wrappers;
mod write;

use std::path::PathBuf;

use super::kit::{AgentCopy, DiskFile, Findings, Tool, Transcript, dashed_path};
use super::{Agent, AgentHome, Confidence, Integration, Layout, Program, TranscriptFile, TranscriptKey};
use crate::model::config::{Approval, Config};
use crate::model::content::Content;
use crate::model::error::Result;
use crate::model::json::{Json, Object};

const FOLDER: &str = ".qwen";
const ROOT: &str = ".qwen/projects";
const SETTINGS: &str = ".qwen/settings.json";
const CHATS: &str = "chats";
const ARCHIVE: &str = "archive";
const SUBAGENTS: &str = "subagents";
/// The names of a session's sources: its transcript, and what the agent has noted about a subagent's task.
const MAIN: &str = "chat";
const TASK: &str = "task";

const USUAL_PROVIDER: &str = "openai";
/// The agent's names for the APIs that it speaks, each with our name for the provider.
const AUTH_TYPES: [(&str, &str); 6] = [
    ("openai", "openai"),
    ("openai-responses", "openai"),
    ("qwen-oauth", "openai"),
    ("anthropic", "anthropic"),
    ("gemini", "google"),
    ("vertex-ai", "google-vertex"),
];

/// What it keeps among its sessions.
const OTHER_FILES: &[&str] = &[
    "*.ledger.jsonl",
    "*.output",
    "*.pr.json",
    "*.runtime.json",
    "*.worktree.json",
    "checkpoint*",
    "extract-cursor.json",
    "logs.json",
    "memory",
    "meta.json",
    "prompt-stash.json",
    "scheduled_tasks.*",
    "session-organization.*",
    "shell_history",
    "subagents",
    "tool-results",
    "workflows",
];

pub struct QwenCode;

impl Agent for QwenCode {
    fn name(&self) -> &'static str {
        "qwen-code"
    }

    fn display_name(&self) -> &'static str {
        "Qwen Code"
    }

    /// Claude Code's records look alike, but their messages have `content` in place of `parts`.
    fn recognise(&self, record: &Object<'_>) -> Confidence {
        match &*record.tag("type") {
            _ if early_chat::is_early_chat(record) => Confidence::Sure,
            _ if !record.has("uuid") || !record.has("sessionId") => Confidence::Foreign,
            "user" | "assistant" | "tool_result" if record.get("message").object().has("parts") => Confidence::Sure,
            "system" if record.get("systemPayload").object().has("compressedHistory") => Confidence::Sure,
            "system" if record.has("systemPayload") => Confidence::Bookkeeping,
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
        match copy.source(early_chat::SOURCE) {
            Some(document) => early_chat::read(transcript, document),
            None => read::read(transcript, copy),
        }
    }

    fn layout(&self) -> Layout {
        Layout {
            session_folders: &[".qwen/projects/*/chats", ".qwen/tmp/*/chats"],
            moved_by: Some(("QWEN_HOME", FOLDER)),
            follow_settings: Some(follow_runtime_folder),
            other_files: OTHER_FILES,
            other_conversation_files: &[".qwen/debug", ".qwen/file-history", ".qwen/plans", ".qwen/todos"],
            ..Layout::default()
        }
    }

    fn is_transcript_name(&self, name: &str) -> bool {
        name.strip_suffix(".jsonl").is_some_and(is_session_id)
    }

    fn transcript_file(&self, key: &TranscriptKey<'_>, first: &Object<'_>) -> Option<TranscriptFile> {
        key.subpath.is_none().then(|| TranscriptFile {
            project_folder: format!("{ROOT}/{}", key.project),
            name: MAIN.to_owned(),
            path: chat_path(key.project, key.native_id),
            recorded_id: first.get("sessionId").string(),
        })
    }

    fn project_of(&self, cwd: &str) -> Option<String> {
        Some(project_slug(cwd))
    }

    /// It also has the tools of Gemini CLI's table, under the same names.
    fn tools(&self) -> &'static [Tool] {
        &[
            Tool::Edit("edit", "file_path"),
            Tool::Edit("notebook_edit", "notebook_path"),
            Tool::SetTodos("todo_write", "todos", "content"),
        ]
    }

    fn calling_session(&self, client: &str, meta: &Object<'_>) -> Option<String> {
        let named = meta.get("qwen-code/invocation").object().get("sessionId").string();
        // Another agent that was started from this one's shell passes the variable on too.
        if named.is_some() || !client.starts_with("qwen-") {
            return named;
        }
        std::env::var("QWEN_CODE_SESSION_ID").ok()
    }

    fn typed_text(&self, message: &Content) -> Option<String> {
        wrappers::typed(message)
    }

    fn unwrap_injected_text(&self, injected: &str) -> Option<String> {
        wrappers::unwrap_summary(injected)
    }

    fn program(&self) -> Option<&dyn Program> {
        Some(self)
    }

    fn integration(&self) -> Option<&dyn Integration> {
        Some(self)
    }
}

/// A variable or a setting can move the sessions away from the settings. A relative path differs for each project.
fn follow_runtime_folder(home: &mut AgentHome) {
    let variable = std::env::var_os("QWEN_RUNTIME_DIR").filter(|value| !value.is_empty()).map(PathBuf::from);
    let named = variable.or_else(|| setting(home, "/advanced/runtimeOutputDir").map(PathBuf::from));
    if let Some(folder) = named.map(|named| home.expand(named)).filter(|folder| folder.is_absolute()) {
        home.move_folder(ROOT, folder.join("projects"));
        home.move_folder(early_chat::ROOT, folder.join("tmp"));
    }
}

fn setting(home: &AgentHome, pointer: &str) -> Option<String> {
    home.json_setting(SETTINGS, pointer)?.as_str().map(str::to_owned)
}

fn provider_of(auth_type: &str) -> Option<&'static str> {
    AUTH_TYPES.iter().find(|(listed, _)| *listed == auth_type).map(|(_, provider)| *provider)
}

/// Where a file names a model but no API, that is taken to be the usual one.
fn config(provider: Option<&str>, model: Option<&str>) -> Config {
    Config {
        provider: provider.or(model.and(Some(USUAL_PROVIDER))).map(Json::of),
        model: model.map(Json::of),
        approval: Some(Json::of(&Approval::Interactive)),
        ..Config::default()
    }
}

/// The agent lists and resumes only the files that are named so.
fn is_session_id(text: &str) -> bool {
    (32..=36).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

fn chat_path(project: &str, id: &str) -> String {
    format!("{ROOT}/{project}/{CHATS}/{id}.jsonl")
}

/// The name of the folder that holds the sessions of the project `cwd`.
fn project_slug(cwd: &str) -> String {
    let is_of_windows = cwd.get(1..2) == Some(":") || cwd.starts_with(r"\\");
    match cwd {
        "" => "-".to_owned(),
        _ if is_of_windows => dashed_path(&cwd.to_lowercase()),
        _ => dashed_path(cwd),
    }
}
