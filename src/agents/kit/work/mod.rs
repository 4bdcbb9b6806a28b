//! Works out what a session's tool calls did: which files they changed or read, what they committed, and which todos
//! are still open.
//!
//! Each agent describes its tools in a table of [`Tool`]. `call` uses that to make a [`CallIntent`] of one call, with
//! `shell` for a command and `script` for JavaScript. [`WorkSummary`] adds up a whole conversation.

mod call;
mod command_line;
mod intent;
mod script;
mod shell;

use std::collections::HashMap;

pub use intent::CallIntent;

use crate::model::entry::{Entry, Item};
use crate::model::json::{Json, Node, Object};

/// Describes one of an agent's tools. The first field is the tool's name, and the others are keys in a call's input.
/// For example, `Edit("Write", "file_path")` says that the tool `Write` changes the file named by `file_path`.
#[derive(Clone, Copy)]
pub enum Tool {
    /// It changes the file whose path is under this key.
    Edit(&'static str, &'static str),
    /// It changes several files: the key of the list, and that of an item's path.
    EditEach(&'static str, &'static str, &'static str),
    /// It reads the file, or the list of files, under this key.
    Read(&'static str, &'static str),
    /// Its input holds a patch in OpenAI's format.
    Patch(&'static str),
    /// It runs the command under this key, which is a line for a shell or a list of words.
    Shell(&'static str, &'static str),
    /// It runs each of the list of commands under this key. An item is a line, or has a `command` and its `args`.
    ShellEach(&'static str, &'static str),
    /// It fetches more output of a command that an earlier call has started.
    ShellOutput(&'static str),
    /// Its input is JavaScript, which may apply patches, run commands and call `update_plan`.
    Script(&'static str),
    /// It replaces the todo list: the key of the list, and that of an item's text.
    SetTodos(&'static str, &'static str, &'static str),
    /// It adds a todo with the `subject`, and its result gives that a number.
    AddTodo(&'static str),
    /// It changes the `status` or the `subject` of the todo with the `taskId`.
    UpdateTodo(&'static str),
}

struct Todo {
    number: String,
    text: String,
    status: String,
}

struct RunningCall {
    name: String,
    /// Its input, if it may change the todos.
    todo_input: Option<Json>,
    intent: CallIntent,
}

/// Collects the changed files and the todos of a conversation, one entry at a time.
pub struct WorkSummary {
    tools: Vec<Tool>,
    /// The calls that may change files or todos and have no result yet, by call id.
    running: HashMap<String, RunningCall>,
    /// Each changed file, with the value that `change_count` had at its last change.
    changed_files: HashMap<String, usize>,
    change_count: usize,
    todos: Vec<Todo>,
}

impl WorkSummary {
    pub fn new(tools: Vec<Tool>) -> Self {
        Self { tools, running: HashMap::new(), changed_files: HashMap::new(), change_count: 0, todos: Vec::new() }
    }

    /// Whether a call is waiting for its result. If none is, the caller can skip tool results.
    pub fn awaits_result(&self) -> bool {
        !self.running.is_empty()
    }

    /// Takes in the next entry of the conversation. A call counts once it has succeeded.
    pub fn follow(&mut self, entry: &Entry) {
        match &entry.item {
            Item::ToolCall { call_id, name, input } => {
                let intent = CallIntent::of(&self.tools, entry);
                let todo_input = self.may_change_todos(name).then(|| input.clone());
                if intent.may_change_files() || todo_input.is_some() {
                    self.running.insert(call_id.clone(), RunningCall { name: name.clone(), todo_input, intent });
                }
            }
            Item::ToolResult { call_id, content, is_error } => {
                let Some(RunningCall { name, todo_input, intent }) = self.running.remove(call_id) else { return };
                for path in intent.effects(Some(entry)).changed {
                    self.change_count += 1;
                    self.changed_files.insert(path, self.change_count);
                }
                if let Some(input) = todo_input
                    && *is_error != Some(true)
                {
                    for tool in self.tools.clone().into_iter().filter(|tool| tool.name() == name) {
                        self.update_todos(tool, input.node(), content.texts().next().unwrap_or_default());
                    }
                }
            }
            _ => {}
        }
    }

    /// The changed files, with the most recently changed first.
    pub fn changed_files(&self) -> Vec<&str> {
        let mut files: Vec<_> = self.changed_files.iter().collect();
        files.sort_by_key(|(_, change)| std::cmp::Reverse(**change));
        files.into_iter().map(|(path, _)| path.as_str()).collect()
    }

    /// The text of each open todo, and whether it has been started.
    pub fn open_todos(&self) -> Vec<(&str, bool)> {
        let open = self.todos.iter().filter(|todo| !["cancelled", "completed", "deleted"].contains(&&*todo.status));
        open.map(|todo| (todo.text.as_str(), matches!(&*todo.status, "in_progress" | "in-progress"))).collect()
    }

    fn may_change_todos(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.name() == name && tool.keeps_todos())
    }

    fn update_todos(&mut self, tool: Tool, input: Node<'_>, result: &str) {
        let fields = input.object();
        match tool {
            Tool::Edit(..)
            | Tool::EditEach(..)
            | Tool::Read(..)
            | Tool::Patch(_)
            | Tool::Shell(..)
            | Tool::ShellEach(..)
            | Tool::ShellOutput(_) => {}
            Tool::Script(_) => {
                if let Some(steps) = script::last_plan(&call::text_of(input)) {
                    self.todos = steps.into_iter().map(|(text, status)| Todo::new(text, &status)).collect();
                }
            }
            Tool::SetTodos(_, list, text) => {
                let items = fields.get(list).array().into_iter().map(Node::object);
                let todo = |item: Object<'_>| Some(Todo::new(item.get(text).string()?, &item.tag("status")));
                self.todos = items.filter_map(todo).collect();
            }
            Tool::AddTodo(_) => {
                let Some(text) = fields.get("subject").string() else { return };
                let number = match result.split_once('#') {
                    Some((_, after_sign)) => after_sign.chars().take_while(char::is_ascii_digit).collect(),
                    None => (self.todos.len() + 1).to_string(),
                };
                self.todos.push(Todo { number, ..Todo::new(text, "") });
            }
            Tool::UpdateTodo(_) => {
                let number = fields.get("taskId").to_plain_text();
                let Some(todo) = self.todos.iter_mut().rfind(|todo| todo.number == number) else { return };
                if let Some(status) = fields.get("status").string() {
                    todo.status = status;
                }
                if let Some(text) = fields.get("subject").string() {
                    todo.text = text;
                }
            }
        }
    }
}

impl Tool {
    fn name(self) -> &'static str {
        let (Self::Edit(name, _)
        | Self::EditEach(name, ..)
        | Self::Read(name, _)
        | Self::Patch(name)
        | Self::Shell(name, _)
        | Self::ShellEach(name, _)
        | Self::ShellOutput(name)
        | Self::Script(name)
        | Self::SetTodos(name, ..)
        | Self::AddTodo(name)
        | Self::UpdateTodo(name)) = self;
        name
    }

    fn keeps_todos(self) -> bool {
        matches!(self, Self::Script(_) | Self::SetTodos(..) | Self::AddTodo(_) | Self::UpdateTodo(_))
    }
}

impl Todo {
    fn new(text: String, status: &str) -> Self {
        Self { number: String::new(), text, status: status.to_owned() }
    }
}
