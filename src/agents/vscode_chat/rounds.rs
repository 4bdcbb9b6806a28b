//! A response as Copilot sends it to the model again: rounds of text and tool calls, and the calls' results.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Deserialize;

use super::shown::{self, Response};
use crate::agents::kit::{editor, embedded_json};
use crate::model::entry::Item;
use crate::model::json::{Node, Object};

/// What the model gave in answer to one call of its API.
pub struct Round {
    pub id: String,
    pub items: Vec<Item>,
}

/// A tool's result as a tree of pieces of text.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Element<'a> {
    #[serde(default, borrow)]
    text: Cow<'a, str>,
    #[serde(default)]
    line_break_before: bool,
    #[serde(default, borrow)]
    children: Vec<Element<'a>>,
}

/// The rounds in a request's `metadata`. It is empty if the response is known only as it was `shown`. Otherwise `shown`
/// fills in what the rounds lack.
pub fn of(metadata: &Object<'_>, shown: &Response<'_>) -> Vec<Round> {
    let recorded: Vec<_> = metadata.get("toolCallRounds").items().map(Node::object).collect();
    let has_calls = |round: &Object<'_>| round.get("toolCalls").items().next().is_some();
    if recorded.iter().all(|round| !has_calls(round) && round.tag("response").is_empty()) {
        return Vec::new();
    }
    let results = metadata.get("toolCallResults").object();
    let results: HashMap<_, _> = results.iter().collect();
    let has_thinking = recorded.iter().any(|round| round.has("thinking"));
    let mut shown_thinking = (!has_thinking).then(|| shown.thinking());

    let mut rounds = Vec::new();
    for (index, round) in recorded.iter().enumerate() {
        let thinking =
            shown_thinking.take().unwrap_or_else(|| shown::joined(round.get("thinking").object().get("text")));
        let mut items = Vec::from_iter(editor::reply(thinking, round.tag("response").into_owned()));
        let calls: Vec<_> = round.get("toolCalls").items().map(Node::object).collect();
        items.extend(calls.iter().map(|call| Item::ToolCall {
            call_id: call.tag("id").into_owned(),
            name: call.tag("name").into_owned(),
            input: embedded_json(call.get("arguments")),
        }));
        let is_last = index + 1 == recorded.len();
        for call_id in calls.iter().map(|call| call.tag("id").into_owned()) {
            let text = results.get(&*call_id).map(|result| text_of_result(&result.object()));
            let text = text.or_else(|| (!is_last).then(|| editor::UNRECORDED_RESULT.to_owned()));
            items.extend(text.map(|text| Item::ToolResult { call_id, content: text.into(), is_error: None }));
        }
        if is_last && !calls.is_empty() {
            // A round that was cut off is not recorded.
            let text = shown.closing_text();
            if text.trim() != round.tag("response").trim() {
                items.extend(editor::reply(String::new(), text));
            }
        }
        rounds.push(Round { id: round.tag("id").into_owned(), items });
    }
    rounds
}

fn text_of_result(result: &Object<'_>) -> String {
    let mut text = String::new();
    for part in result.get("content").items().map(Node::object) {
        let value = part.get("value");
        start_line(&mut text);
        match serde_json::from_str::<Element<'_>>(value.object().get("node").text()) {
            Ok(tree) => tree.write(&mut text),
            Err(_) if part.has("mimeType") => text.push_str(&format!("[attachment: {}]", part.tag("mimeType"))),
            Err(_) => text.push_str(&value.to_plain_text()),
        }
    }
    text
}

impl Element<'_> {
    fn write(&self, text: &mut String) {
        if self.line_break_before {
            start_line(text);
        }
        text.push_str(&self.text);
        for child in &self.children {
            child.write(text);
        }
    }
}

fn start_line(text: &mut String) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
}
