//! The items that one message makes, or a whole history that a record holds.

use super::wrappers;
use crate::agents::kit::Transcript;
use crate::agents::kit::gemini_parts::{self, ACKNOWLEDGEMENT, Response};
use crate::formats::blocks::add_to_message;
use crate::model::content::{Content, Part, Thinking};
use crate::model::entry::{Item, Kept, Role};
use crate::model::json::{Node, Object};

/// What a model said, and the calls that it made.
pub fn reply(transcript: &mut Transcript<'_>, parts: &[Node<'_>], model: Option<&str>) -> Vec<Item> {
    let mut items = Vec::new();
    for &part in parts {
        let fields = part.object();
        if let Some(call) = fields.get("functionCall").as_object() {
            items.push(gemini_parts::call(&call));
        } else if fields.get("thought").is_true() {
            add_to_message(&mut items, Role::Assistant, Part::Thinking(thinking(&fields, model)).into());
        } else if let Some(block) = gemini_parts::block(transcript, part) {
            add_to_message(&mut items, Role::Assistant, block);
        }
    }
    for content in items.iter_mut().filter_map(Item::content_mut) {
        if let Content::Blocks(blocks) = content {
            *content = gemini_parts::content(std::mem::take(blocks));
        }
    }
    items
}

/// Many providers offer Anthropic's API, so only the model's name shows who has signed the reasoning.
fn thinking(part: &Object<'_>, model: Option<&str>) -> Thinking {
    let makers = [("claude", "anthropic"), ("gemini", "google")];
    let maker = makers.into_iter().find(|(family, _)| model.is_some_and(|model| model.contains(family)));
    let (signature, provider) = part.get("thoughtSignature").string().zip(maker.map(|(_, it)| it.to_owned())).unzip();
    Thinking { text: part.tag("text").into(), signature, provider, ..Thinking::default() }
}

/// What a model was told: the results of its calls, and then the rest as a synthetic message.
pub fn input(transcript: &mut Transcript<'_>, parts: Node<'_>) -> Vec<Item> {
    let (responses, said) = gemini_parts::input(transcript, parts);
    responses.into_iter().map(Response::into_item).chain(said.map(|said| Item::synthetic(Role::User, said))).collect()
}

/// A handoff, and after it copies of what the compression has kept. `/compress-fast` keeps all and has no summary.
pub fn compression(transcript: &mut Transcript<'_>, history: &[Node<'_>]) -> Vec<Item> {
    // The agent's own context may come before the summary, as one message or as two.
    let summary_at = history.iter().skip(1).take(3).position(|&next| calls_after_acknowledgement(next).is_some());
    let (summary, calls, kept) = match summary_at {
        Some(at) => (
            gemini_parts::text(history[at].object().get("parts")),
            calls_after_acknowledgement(history[at + 1]).unwrap_or_default(),
            &history[at + 2..],
        ),
        None => (String::new(), Vec::new(), history),
    };
    let mut items = vec![Item::handoff(summary, Kept::Nothing {})];
    items.extend(reply(transcript, &calls, None));
    items.extend(copies(transcript, kept));
    items
}

/// The parts that follow the agent's usual answer to a summary, if `message` is that answer.
fn calls_after_acknowledgement(message: Node<'_>) -> Option<Vec<Node<'_>>> {
    let fields = message.object();
    let parts = fields.get("parts").array();
    let (first, rest) = parts.split_first()?;
    (fields.tag("role") == "model" && gemini_parts::text(*first) == ACKNOWLEDGEMENT).then(|| rest.to_vec())
}

/// The items for earlier messages that a record repeats. They are all synthetic, so that no prompt counts twice.
pub fn copies(transcript: &mut Transcript<'_>, history: &[Node<'_>]) -> Vec<Item> {
    let mut items = Vec::new();
    for (position, message) in history.iter().map(|message| message.object()).enumerate() {
        let parts = message.get("parts");
        if message.tag("role") == "model" {
            items.extend(reply(transcript, &parts.array(), None));
        } else if position > 0 || !is_startup_context(&gemini_parts::text(parts)) {
            items.extend(input(transcript, parts));
        }
    }
    items
}

/// The agent makes it anew on each start.
fn is_startup_context(text: &str) -> bool {
    text.contains("We are setting up the context for our chat.") && wrappers::typed(&text.to_owned().into()).is_none()
}

/// Turns a synthetic message into a prompt, unless the agent has written all of it. Returns what was typed.
pub fn make_prompt(item: &mut Item) -> Option<(&Content, String)> {
    let Item::Message { content, synthetic, .. } = item else { return None };
    let typed = wrappers::typed(content)?;
    *synthetic = false;
    Some((content, typed))
}
