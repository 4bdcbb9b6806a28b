//! How a tool call is laid out. It goes by the argument names that agents share, not by a list of tools.

use std::collections::{HashMap, VecDeque};
use std::sync::LazyLock;

use regex::Regex;

use super::argument_names::{COMMANDS, LISTS, PATHS, SEARCHES, TODO_LISTS, TODO_TEXTS, TOPICS, path_in};
use super::edit::{self, Action, Edit};
use crate::formats::patch::{self, STRING_LITERAL};
use crate::model::content::excerpt;
use crate::model::entry::{Entry, Item};
use crate::model::json::{Json, Node};
use crate::model::session::Session;
use crate::model::shell_quoting;

pub struct Argument {
    pub label: String,
    pub language: String,
    pub text: String,
}

/// Maps the position of each call to that of its result. Ids alone are not enough, because some agents reuse them.
pub fn results_by_call(entries: &[Entry]) -> HashMap<usize, usize> {
    let (mut unanswered, mut results) = (HashMap::<&str, VecDeque<usize>>::new(), HashMap::new());
    for (position, entry) in entries.iter().enumerate() {
        match &entry.item {
            Item::ToolCall { call_id, .. } => unanswered.entry(call_id).or_default().push_back(position),
            Item::ToolResult { call_id, .. } => {
                if let Some(calls) = unanswered.get_mut(call_id.as_str())
                    && let Some(call) = take_answered_call(calls)
                {
                    results.insert(call, position);
                }
            }
            _ => {}
        }
    }
    results
}

/// Takes the call that the next result answers out of `calls`, the positions of the open calls with one id.
///
/// Adjacent calls were made together, and are answered in order. A call before the last such run never got a result.
fn take_answered_call(calls: &mut VecDeque<usize>) -> Option<usize> {
    let mut first_of_run = calls.len().checked_sub(1)?;
    while first_of_run > 0 && calls[first_of_run - 1] + 1 == calls[first_of_run] {
        first_of_run -= 1;
    }
    calls.remove(first_of_run)
}

/// Whether `result` is the answer of `subagent`. Readers put the subagent's native id into such a result's `meta`.
pub fn is_result_of_subagent(result: &Entry, subagent: &Session) -> bool {
    let id = result.meta.as_ref().and_then(|meta| meta.node().object().get("subagent").string());
    let is_named = |native: &str, id: &str| native == id || native.rsplit('/').next() == Some(id);
    id.zip(subagent.origin.as_ref()).is_some_and(|(id, origin)| is_named(&origin.native_id, &id))
}

/// What a call is about, on one line.
pub fn gist(input: &Json) -> String {
    excerpt(&subject(input))
}

/// What a call is about: its command, its file, or whatever else it names first.
pub fn subject(input: &Json) -> String {
    let object = input.node().object();
    // One call may run several commands, or read several files.
    let listed = object.first_of(&LISTS).items();
    let listed: Vec<_> = listed.filter_map(|item| item.string().or_else(|| path_in(&item.object()))).collect();
    if !listed.is_empty() {
        return listed.join("\n");
    }
    let named = COMMANDS.iter().chain(&SEARCHES).chain(&PATHS).chain(&TOPICS).filter_map(|key| object.member(key));
    let members = named.chain(object.iter().map(|(_, value)| value));
    let subject = members.chain([input.node()]).find_map(string_or_command).unwrap_or_default();
    let is_script = input.node().str().is_some();
    let commands = if is_script && !patch::is_patch(&subject) { commands_of_script(&subject) } else { Vec::new() };
    if !commands.is_empty() {
        return commands.join("\n");
    }
    let is_about_patch = patch::is_patch(&subject) || is_script && !patch::patches_in(&subject).is_empty();
    if is_about_patch {
        return edit::edits(input).iter().map(Edit::label).collect::<Vec<_>>().join(", ");
    }
    subject
}

/// The shell commands that a script hands to its tools.
fn commands_of_script(script: &str) -> Vec<String> {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = format!(r#"[{{,]\s*["']?(?:{})["']?\s*:\s*({STRING_LITERAL})"#, COMMANDS.join("|"));
        Regex::new(&pattern).expect("it is valid")
    });
    COMMAND.captures_iter(script).map(|found| patch::unquote(&found[1])).collect()
}

/// The items of the todo list that a call sets, and whether each is done.
pub fn todos(input: &Json) -> Vec<(String, bool)> {
    let items = input.node().object().first_of(&TODO_LISTS).array().into_iter().map(Node::object);
    items.filter_map(|item| Some((item.first_of(&TODO_TEXTS).string()?, item.tag("status") == "completed"))).collect()
}

/// A string, or a command given as a list of them.
fn string_or_command(value: Node<'_>) -> Option<String> {
    let listed = || value.as_array()?.into_iter().map(Node::string).collect::<Option<Vec<_>>>();
    value.string().or_else(|| listed().map(shell_quoting::join))
}

/// A call's arguments, with diffs in place of those that spell an edit.
pub fn arguments_with_diffs(input: &Json) -> Vec<Argument> {
    let edits = edit::edits(input);
    let as_argument = |edit: &Edit| {
        // A new file reads better in its own language's colours.
        let (language, lines): (_, Vec<_>) = if edit.action == Action::Write {
            (extension(&edit.path), edit.lines.iter().map(|line| line.strip_prefix('+').unwrap_or(line)).collect())
        } else {
            ("diff", edit.lines.iter().map(String::as_str).collect())
        };
        Argument { label: edit.label(), language: language.to_owned(), text: lines.join("\n") }
    };
    arguments_beside(input, &edits).into_iter().chain(edits.iter().map(as_argument)).collect()
}

/// A call's arguments, without those that are shown as its `edits`.
pub fn arguments_beside(input: &Json, edits: &[Edit]) -> Vec<Argument> {
    if edits.iter().all(|edit| edit.lines.is_empty()) {
        return arguments(input);
    }
    let rest = input.node().as_object().map(|object| object.keeping(|name| !edit::is_edit_argument(name)));
    let mut arguments = arguments(rest.as_ref().unwrap_or(input));
    arguments.retain(|argument| !patch::is_patch(&argument.text));
    arguments
}

/// The short arguments as one list, then each command or text of several lines by itself.
pub fn arguments(input: &Json) -> Vec<Argument> {
    let argument =
        |label: &str, language: &str, text| Argument { label: label.into(), language: language.into(), text };
    let Some(object) = input.node().as_object() else {
        let text = input.node().string().unwrap_or_else(|| input.to_string());
        return vec![argument("input", language_of_output(&text), text)];
    };
    let path = path_in(&object).unwrap_or_default();
    let extension = extension(&path);

    let (mut short, mut long) = (Vec::new(), Vec::new());
    for (key, value) in object.iter() {
        if COMMANDS.contains(&key)
            && let Some(command) = string_or_command(value)
        {
            long.push(argument(key, "sh", command));
        } else if let Some(text) = value.string()
            && text.contains('\n')
        {
            let language = if extension.is_empty() { language_of_output(&text) } else { extension };
            long.push(argument(key, language, text));
        } else {
            short.push(format!("{key}: {}", value.text()));
        }
    }
    let short = (!short.is_empty()).then(|| argument("", "yaml", short.join("\n")));
    short.into_iter().chain(long).collect()
}

fn extension(path: &str) -> &str {
    path.rsplit(['.', '/', '\\']).next().unwrap_or_default()
}

pub fn language_of_output(text: &str) -> &'static str {
    if ["diff --git ", "--- a/", "*** Begin Patch"].iter().any(|start| text.starts_with(start)) { "diff" } else { "" }
}
