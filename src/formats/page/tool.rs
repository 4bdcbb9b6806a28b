//! How a tool call is laid out. It goes by the argument names that agents share, not by a list of tools.

use std::collections::{HashMap, VecDeque};

use crate::model::content::excerpt;
use crate::model::entry::{Entry, Item};
use crate::model::json::{Json, Node};

const COMMANDS: [&str; 2] = ["command", "cmd"];
const PATHS: [&str; 4] = ["file_path", "filePath", "path", "absolute_path"];
const TOPICS: [&str; 5] = ["pattern", "query", "url", "description", "prompt"];

pub struct Argument {
    pub label: String,
    pub language: String,
    pub text: String,
}

/// The position of each call's result, by the call's position. Some agents use one id again and again.
pub fn results_by_call(entries: &[Entry]) -> HashMap<usize, usize> {
    let (mut unanswered, mut results) = (HashMap::<&str, VecDeque<usize>>::new(), HashMap::new());
    for (position, entry) in entries.iter().enumerate() {
        match &entry.item {
            Item::ToolCall { call_id, .. } => unanswered.entry(call_id).or_default().push_back(position),
            Item::ToolResult { call_id, .. } => {
                let call = unanswered.get_mut(call_id.as_str()).and_then(|calls| {
                    // Calls with one id that were made together are answered in order. An earlier one never was.
                    let last = *calls.back()?;
                    let together = calls.iter().rev().zip((0..=last).rev()).take_while(|(a, b)| *a == b).count();
                    calls.remove(calls.len() - together)
                });
                results.extend(call.map(|call| (call, position)));
            }
            _ => {}
        }
    }
    results
}

/// What a call is about, on one line.
pub fn gist(input: &Json) -> String {
    let object = input.node().object();
    let named = COMMANDS.iter().chain(&PATHS).chain(&TOPICS).filter_map(|key| object.member(key));
    let mut values = named.chain(object.iter().map(|(_, value)| value)).chain([input.node()]);
    values.find_map(words).map(|text| excerpt(&text)).unwrap_or_default()
}

/// A string, or a command given as a list of them.
fn words(value: Node<'_>) -> Option<String> {
    let listed = || value.as_array()?.into_iter().map(Node::string).collect::<Option<Vec<_>>>();
    value.string().or_else(|| listed().map(shell_words::join))
}

/// The short arguments as one list, then each command or text of several lines by itself.
pub fn arguments(input: &Json) -> Vec<Argument> {
    let argument =
        |label: &str, language: &str, text| Argument { label: label.into(), language: language.into(), text };
    let Some(object) = input.node().as_object() else {
        let text = input.node().string().unwrap_or_else(|| input.to_string());
        return vec![argument("input", language_of_output(&text), text)];
    };
    let path = PATHS.iter().find_map(|key| object.get(key).string()).unwrap_or_default();
    let extension = path.rsplit(['.', '/', '\\']).next().unwrap_or_default();

    let (mut short, mut long) = (Vec::new(), Vec::new());
    for (key, value) in object.iter() {
        match (words(value).filter(|_| COMMANDS.contains(&key)), value.string()) {
            (Some(command), _) => long.push(argument(key, "sh", command)),
            (None, Some(text)) if text.contains('\n') => {
                let language = if extension.is_empty() { language_of_output(&text) } else { extension };
                long.push(argument(key, language, text));
            }
            _ => short.push(format!("{key}: {}", value.text())),
        }
    }
    let short = (!short.is_empty()).then(|| argument("", "yaml", short.join("\n")));
    short.into_iter().chain(long).collect()
}

pub fn language_of_output(text: &str) -> &'static str {
    if ["diff --git ", "--- a/", "*** Begin Patch"].iter().any(|start| text.starts_with(start)) { "diff" } else { "" }
}
