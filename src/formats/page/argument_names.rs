//! The names that most agents give to their tools' arguments. A page lays out a call by these, whatever its tool.

use crate::model::json::Object;

pub const COMMANDS: [&str; 2] = ["command", "cmd"];
pub const PATHS: [&str; 5] = ["file_path", "filePath", "path", "absolute_path", "notebook_path"];
/// Lists of commands or of files.
pub const LISTS: [&str; 2] = ["commands", "files"];
pub const SEARCHES: [&str; 2] = ["pattern", "query"];
/// Other arguments that say what a call is about.
pub const TOPICS: [&str; 3] = ["url", "description", "prompt"];
pub const TODO_LISTS: [&str; 2] = ["todos", "plan"];
/// The text of one item in a todo list.
pub const TODO_TEXTS: [&str; 3] = ["content", "step", "description"];

/// The file that a call's `arguments` name.
pub fn path_in(arguments: &Object<'_>) -> Option<String> {
    PATHS.iter().find_map(|key| arguments.get(key).string())
}
