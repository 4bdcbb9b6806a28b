//! What a session's tool calls say of its work: the files that were changed, and the todos that are open.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::entry::Item;
use crate::model::json::{Json, Node, Object};

/// One row of an agent's table of tools. Each starts with the tool's name.
#[derive(Clone, Copy)]
pub enum Tool {
    /// It changes the file whose path is under this key.
    Edit(&'static str, &'static str),
    /// Its input may hold a patch in OpenAI's format, or a script that applies one or calls `update_plan`.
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

pub struct Work {
    tools: Vec<Tool>,
    /// The calls of those tools that have had no result yet, by their ids.
    running: HashMap<String, (String, Json)>,
    /// Each with the number of its last change.
    changed_files: HashMap<String, usize>,
    changes: usize,
    todos: Vec<Todo>,
}

impl Work {
    pub fn new(tools: impl IntoIterator<Item = Tool>) -> Self {
        let (running, changed_files, todos) = Default::default();
        Self { tools: tools.into_iter().collect(), running, changed_files, changes: 0, todos }
    }

    /// Whether a tool's result could tell anything now.
    pub fn awaits_result(&self) -> bool {
        !self.running.is_empty()
    }

    /// Takes in the next item of the conversation. A call counts once it has succeeded.
    pub fn follow(&mut self, item: &Item) {
        match item {
            Item::ToolCall { call_id, name, input } if self.tools.iter().any(|tool| tool.name() == name) => {
                self.running.insert(call_id.clone(), (name.clone(), input.clone()));
            }
            Item::ToolResult { call_id, content, is_error } => {
                let Some((name, input)) = self.running.remove(call_id).filter(|_| *is_error != Some(true)) else {
                    return;
                };
                for tool in self.tools.clone().into_iter().filter(|tool| tool.name() == name) {
                    self.apply(tool, input.node(), content.texts().next().unwrap_or_default());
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
        open.map(|todo| (todo.text.as_str(), todo.status == "in_progress")).collect()
    }

    fn apply(&mut self, tool: Tool, input: Node<'_>, result: &str) {
        let fields = input.object();
        match tool {
            Tool::Edit(_, key) => fields.get(key).string().into_iter().for_each(|path| self.change(path)),
            Tool::Script(_) => self.apply_script(input),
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

    fn apply_script(&mut self, input: Node<'_>) {
        // In a script's string, a line ends with an escape.
        static PATCHED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\*\*\* (?:Add File|Update File|Delete File|Move to): ([^\n]+?)(?:\\+n[-+@* ]|\n|$)")
                .expect("it is valid")
        });
        static STEP: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"step\W*:\s*["'`](.+?)["'`]\s*,\s*\W?status\W*:\s*\W(\w+)"#).expect("it is valid")
        });
        let script = strings_in(input).join("\n");
        let mut from = 0;
        while let Some(path) = PATCHED.captures_at(&script, from).and_then(|found| found.get(1)) {
            self.change(path.as_str().trim().to_owned());
            from = path.end();
        }
        if let Some((_, plan)) = script.rsplit_once("update_plan(") {
            self.todos = STEP.captures_iter(plan).map(|step| Todo::new(step[1].to_owned(), &step[2])).collect();
        }
    }

    fn change(&mut self, path: String) {
        self.changes += 1;
        self.changed_files.insert(path, self.changes);
    }
}

fn strings_in(value: Node<'_>) -> Vec<String> {
    let members = value.array().into_iter().chain(Vec::from_iter(value.object().iter().map(|(_, member)| member)));
    value.string().into_iter().chain(members.flat_map(strings_in)).collect()
}

impl Tool {
    fn name(self) -> &'static str {
        let (Self::Edit(name, _)
        | Self::Script(name)
        | Self::SetTodos(name, ..)
        | Self::AddTodo(name)
        | Self::UpdateTodo(name)) = self;
        name
    }
}

impl Todo {
    fn new(text: String, status: &str) -> Self {
        Self { number: String::new(), text, status: status.to_owned() }
    }
}
