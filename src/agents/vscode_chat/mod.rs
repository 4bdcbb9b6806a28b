//! VS Code's chat: a list of requests, each with its response, in `User/workspaceStorage/<hash>/chatSessions`.
//!
//! A `.json` file is that list in one object, and a `.jsonl` file is a log of edits to the object.

mod edit_log;
mod files;
mod private;
mod read;
mod rounds;
mod shown;

use super::kit::{AgentCopy, DiskFile, Findings, Tool, Transcript, editor};
use super::{Agent, Confidence, Layout};
use crate::model::error::Result;
use crate::model::json::{Node, Object};

/// The two folders with chats in each of these folders of user data.
macro_rules! chat_folders {
    ($($data:literal,)*) => {
        &[$(
            concat!($data, "/User/workspaceStorage/*/chatSessions"),
            concat!($data, "/User/globalStorage/emptyWindowChatSessions"),
        )*]
    };
}

const CHAT_FOLDERS: &[&str] = chat_folders![
    ".config/Code",
    ".config/Code - Insiders",
    ".config/VSCodium",
    "Library/Application Support/Code",
    "Library/Application Support/Code - Insiders",
    "Library/Application Support/VSCodium",
    "AppData/Roaming/Code",
    "AppData/Roaming/Code - Insiders",
    "AppData/Roaming/VSCodium",
];

pub struct VscodeChat;

impl Agent for VscodeChat {
    fn name(&self) -> &'static str {
        "vscode-chat"
    }

    fn display_name(&self) -> &'static str {
        "VS Code chat"
    }

    /// Each chat that is opened gets a file, so one without a request makes no session.
    fn recognise(&self, record: &Object<'_>) -> Confidence {
        match (record.get("kind").u64(), record.get("k").array().first()) {
            (None, _) => recognise_chat(record),
            (Some(0), None) => recognise_chat(&record.get("v").object()),
            (Some(1..=3), Some(key)) if key.text() == r#""requests""# && starts_with_request(record.get("v")) => {
                Confidence::Sure
            }
            (Some(1..=3), Some(_)) => Confidence::Bookkeeping,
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
        let chat = edit_log::replay(transcript, copy.main()?)?;
        read::read(transcript, &chat)
    }

    fn titles_itself(&self) -> bool {
        true
    }

    fn layout(&self) -> Layout {
        Layout {
            session_folders: CHAT_FOLDERS,
            follow_settings: Some(editor::follow_variables),
            is_among_editor_state: true,
            ..Layout::default()
        }
    }

    fn claims_unrecognised_file(&self, file: &DiskFile, _: bool) -> bool {
        files::is_damaged_chat(file)
    }

    fn tools(&self) -> &'static [Tool] {
        &[
            Tool::Edit("create_file", "filePath"),
            Tool::Edit("edit_notebook_file", "filePath"),
            Tool::Edit("insert_edit_into_file", "filePath"),
            Tool::Edit("replace_string_in_file", "filePath"),
            Tool::EditEach("multi_replace_string_in_file", "replacements", "filePath"),
            Tool::Patch("apply_patch"),
            Tool::Read("read_file", "filePath"),
            Tool::Shell("run_in_terminal", "command"),
            Tool::ShellOutput("get_terminal_output"),
            Tool::SetTodos("manage_todo_list", "todoList", "title"),
            // Calls that are known only from what was shown of them.
            Tool::Read("copilot_readFile", "filePath"),
            Tool::Edit("notebookEditGroup", "filePath"),
            Tool::Edit("textEditGroup", "filePath"),
        ]
    }
}

fn recognise_chat(chat: &Object<'_>) -> Confidence {
    let is_marked = ["responderUsername", "initialLocation", "creationDate"].iter().any(|key| chat.has(key));
    match chat.get("requests") {
        requests if starts_with_request(requests) && (is_marked || chat.has("sessionId")) => Confidence::Sure,
        requests if is_marked && requests.text().starts_with('[') => Confidence::Bookkeeping,
        _ => Confidence::Foreign,
    }
}

fn starts_with_request(list: Node<'_>) -> bool {
    let first = list.items().next().map(Node::object).unwrap_or_default();
    first.has("message") && ["requestId", "response", "variableData"].iter().any(|key| first.has(key))
}
