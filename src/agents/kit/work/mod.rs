//! What a session's tool calls say of its work: the files that were changed or read, the commits, and the open todos.

mod call;
mod command_line;
mod script;
mod shell;

use std::collections::HashMap;

pub use call::CallIntent;

use crate::model::entry::{Entry, Item};
use crate::model::json::{Json, Node, Object};

/// One row of an agent's table of tools. Each starts with the tool's name.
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

/// Follows a conversation, and keeps its changed files and its todos.
pub struct WorkSummary {
    tools: Vec<Tool>,
    /// The calls that may change either and have had no result yet, by their ids.
    running: HashMap<String, RunningCall>,
    /// Each with the number of its last change.
    changed_files: HashMap<String, usize>,
    changes: usize,
    todos: Vec<Todo>,
}

impl WorkSummary {
    pub fn new(tools: Vec<Tool>) -> Self {
        let (running, changed_files, todos) = Default::default();
        Self { tools, running, changed_files, changes: 0, todos }
    }

    /// Whether a tool's result could tell anything now.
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
                    self.changes += 1;
                    self.changed_files.insert(path, self.changes);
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

    /// The last one that was changed comes first.
    pub fn changed_files(&self) -> Vec<&str> {
        let mut files: Vec<_> = self.changed_files.iter().collect();
        files.sort_by_key(|(_, change)| std::cmp::Reverse(**change));
        files.into_iter().map(|(path, _)| path.as_str()).collect()
    }

    /// Each one's text, and whether it has been started.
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
                let given =
                    result.split_once('#').and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
                let number = given.map_or_else(|| (self.todos.len() + 1).to_string(), str::to_owned);
                self.todos.extend(fields.get("subject").string().map(|text| Todo { number, ..Todo::new(text, "") }));
            }
            Tool::UpdateTodo(_) => {
                let number = fields.get("taskId").to_plain_text();
                if let Some(todo) = self.todos.iter_mut().rfind(|todo| todo.number == number) {
                    fields.get("status").string().into_iter().for_each(|status| todo.status = status);
                    fields.get("subject").string().into_iter().for_each(|text| todo.text = text);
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
