//! Claude Code: a tree of records in `.claude/projects/<project>/<session>.jsonl`, with side files in a folder of the
//! same name.
//!
//! `files` finds a session's files. `read` turns its records into entries: `links` and `early_records` decide what
//! follows what, and `message` decodes the content. `write` goes the other way.

mod compaction;
mod early_records;
mod files;
mod integration;
mod links;
mod message;
mod read;
mod spilled_output;
mod usage;
mod wrappers;
mod write;

use super::kit::{AgentCopy, DiskFile, Findings, Tool, Transcript, dashed_path};
use super::{Agent, Confidence, Integration, Layout, Program, TranscriptFile, TranscriptKey};
use crate::model::config::Approval;
use crate::model::content::Content;
use crate::model::entry::Entry;
use crate::model::error::Result;
use crate::model::json::Object;

const ROOT: &str = ".claude/projects";
/// Has a folder for each session with a todo list, and in that a file for each item.
const TASKS: &str = ".claude/tasks";

pub struct ClaudeCode;

impl Agent for ClaudeCode {
    fn name(&self) -> &'static str {
        "claude-code"
    }

    fn display_name(&self) -> &'static str {
        "Claude Code"
    }

    fn recognise(&self, record: &Object<'_>) -> Confidence {
        match &*record.tag("type") {
            "user" | "assistant" if record.get("message").object().has("content") => {
                if record.has("uuid") || record.has("sessionId") { Confidence::Sure } else { Confidence::Likely }
            }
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
        3
    }

    fn layout(&self) -> Layout {
        Layout {
            session_folders: &[ROOT],
            moved_by: Some(("CLAUDE_CONFIG_DIR", ".claude")),
            has_side_file_folders: true,
            other_conversation_files: &[
                ".claude/history.jsonl",
                ".claude/paste-cache",
                ".claude/file-history",
                ".claude/shell-snapshots",
                ".claude/plans",
                ".claude/todos",
                ".claude/tasks",
                ".claude/debug",
            ],
            // Side files outlive their transcripts.
            other_files: &[
                "memory",
                "session-memory",
                "subagents",
                "tool-results",
                "workflows",
                "bridge-pointer.json",
                "custom-title.json",
                "sessions-index.json",
            ],
            ..Layout::default()
        }
    }

    fn is_transcript_name(&self, name: &str) -> bool {
        name.strip_suffix(".jsonl").is_some_and(|stem| is_uuid(stem) || stem.starts_with("agent-"))
    }

    fn transcript_file(&self, key: &TranscriptKey<'_>, _: &Object<'_>) -> Option<TranscriptFile> {
        let name = match key.subpath {
            Some(subpath) => format!("{}/{subpath}.jsonl", key.native_id),
            None => format!("{}.jsonl", key.native_id),
        };
        let project_folder = format!("{ROOT}/{}", key.project);
        Some(TranscriptFile { path: format!("{project_folder}/{name}"), project_folder, name, recorded_id: None })
    }

    fn project_of(&self, cwd: &str) -> Option<String> {
        Some(project_slug(cwd))
    }

    fn tools(&self) -> &'static [Tool] {
        &[
            Tool::Edit("Edit", "file_path"),
            Tool::Edit("MultiEdit", "file_path"),
            Tool::Edit("NotebookEdit", "notebook_path"),
            Tool::Edit("Write", "file_path"),
            Tool::Read("Read", "file_path"),
            Tool::Read("NotebookRead", "notebook_path"),
            Tool::Shell("Bash", "command"),
            Tool::Shell("PowerShell", "command"),
            Tool::ShellOutput("BashOutput"),
            Tool::SetTodos("TodoWrite", "todos", "content"),
            Tool::AddTodo("TaskCreate"),
            Tool::UpdateTodo("TaskUpdate"),
        ]
    }

    fn calling_session(&self, client: &str, _meta: &Object<'_>) -> Option<String> {
        // Another agent that was started from this one's shell passes the variable on too.
        let is_other_agent =
            super::AGENTS.iter().any(|agent| agent.name() != self.name() && client.starts_with(agent.name()));
        if is_other_agent {
            return None;
        }
        std::env::var("CLAUDE_CODE_SESSION_ID").ok()
    }

    fn rewrite_for_other_agents(&self, message: Entry) -> Option<Entry> {
        wrappers::without_command_marks(message)
    }

    fn typed_text(&self, message: &Content) -> Option<String> {
        wrappers::typed(message)
    }

    fn unwrap_tool_output(&self, result: &str) -> Option<String> {
        wrappers::unwrap_tool_output(result)
    }

    fn unwrap_injected_text(&self, injected: &str) -> Option<String> {
        wrappers::unwrap_injected_text(injected)
    }

    fn program(&self) -> Option<&dyn Program> {
        Some(self)
    }

    fn integration(&self) -> Option<&dyn Integration> {
        Some(self)
    }
}

/// Record types that say nothing to a model, or whose content the agent makes anew on resume.
const BOOKKEEPING: &[&str] = &[
    "agent-color",
    "agent-name",
    "agent-setting",
    "agent_metadata",
    "ai-title",
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "attachment",
    "attribution-snapshot",
    "call-started",
    "content-replacement",
    "cost-state",
    "custom-title",
    "file-history-delta",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "queue-operation",
    "relocated",
    "summary",
    "system",
    "tag",
    "tools-used",
    "worktree-state",
];

fn is_uuid(text: &str) -> bool {
    text.len() == 36 && uuid::Uuid::try_parse(text).is_ok()
}

/// `plan`, `dontAsk` and any mode that we do not know count as the strictest.
fn approval_of(permission_mode: &str) -> Approval {
    match permission_mode {
        "bypassPermissions" => Approval::Yolo,
        "acceptEdits" | "auto" => Approval::Auto,
        _ => Approval::Interactive,
    }
}

fn permission_mode_of(approval: Approval) -> &'static str {
    match approval {
        Approval::Interactive => "default",
        Approval::Auto => "acceptEdits",
        Approval::Yolo => "bypassPermissions",
    }
}

/// The name of the folder that holds the sessions of the project `cwd`.
fn project_slug(cwd: &str) -> String {
    const LONGEST: usize = 200;
    let slug = dashed_path(cwd);
    if slug.len() <= LONGEST {
        return if slug.is_empty() { "-".to_owned() } else { slug };
    }
    // Claude Code cuts a long name, and adds a hash of the path in base 36.
    let hash =
        cwd.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into())).unsigned_abs();
    let digits = std::iter::successors(Some(hash), |rest| Some(rest / 36).filter(|&rest| rest > 0));
    let base36: Vec<char> = digits.filter_map(|rest| char::from_digit(rest % 36, 36)).collect();
    format!("{}-{}", &slug[..LONGEST], base36.iter().rev().collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::project_slug;

    #[test]
    fn slugs_are_those_of_the_agent() {
        assert_eq!(project_slug("/home/dev/my_shop.v2"), "-home-dev-my-shop-v2");
        assert_eq!(project_slug("/home/dev/🍐s"), "-home-dev---s");
        assert_eq!(project_slug("/home/dev/café"), "-home-dev-caf-");
        assert_eq!(project_slug(&format!("/{}", "a".repeat(210))), format!("-{}-djaaup", "a".repeat(199)));
    }
}
