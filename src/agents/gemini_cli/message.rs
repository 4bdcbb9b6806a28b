//! What one message says, cut into the pieces that become entries.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::PROVIDER;
use super::wrappers::CONTEXT;
use crate::agents::kit::gemini_parts::{self, Response};
use crate::agents::kit::{Transcript, typed_text};
use crate::model::content::{Block, Content, Part, Thinking};
use crate::model::entry::{Entry, Item, Role};
use crate::model::json::{Json, Node, Object, object};
use crate::model::usage::Tokens;

/// Which piece of its message an entry is. It stays the same while the message is rewritten.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Slot {
    Thinking,
    Text,
    /// By the call's id, and by how many calls of the message had that id before it.
    Call(String, usize),
    Result(String, usize),
}

pub struct Piece {
    pub slot: Slot,
    pub entry: Entry,
}

/// Gives each entry its slot.
#[derive(Default)]
struct Pieces {
    list: Vec<Piece>,
    repeats: HashMap<Slot, usize>,
}

impl Pieces {
    fn push(&mut self, slot: Slot, entry: impl Into<Entry>) {
        let earlier = *self.repeats.entry(slot.clone()).and_modify(|count| *count += 1).or_default();
        let slot = match slot {
            Slot::Call(id, _) => Slot::Call(id, earlier),
            Slot::Result(id, _) => Slot::Result(id, earlier),
            slot => slot,
        };
        self.list.push(Piece { slot, entry: entry.into() });
    }

    fn call(&mut self, call: &Object<'_>) {
        self.push(Slot::Call(gemini_parts::call_id(call), 0), gemini_parts::call(call));
    }

    /// `call` is the call as its reply lists it, if the result was found there.
    fn result(&mut self, response: Response, call: &Object<'_>) {
        let slot = Slot::Result(response.call_id.clone(), 0);
        let meta = call.get("agentId").string().map(|agent| Json::of(&object! {"subagent": agent}));
        self.push(slot, Entry { at: call.get("timestamp").time(), meta, ..response.into_item().into() });
    }
}

/// The pieces of a `gemini` message, or of a patch to one.
///
/// Each call is followed by its result, because an older file grows by one finished call at a time.
pub fn reply(transcript: &mut Transcript<'_>, message: &Object<'_>) -> Vec<Piece> {
    let (mut pieces, mut thoughts, mut said, mut calls) = (Pieces::default(), Vec::new(), Vec::new(), Vec::new());
    for part in gemini_parts::parts(message.get("content")) {
        let fields = part.object();
        if let Some(call) = fields.get("functionCall").as_object() {
            calls.push(call);
        } else if fields.get("thought").is_true() {
            thoughts.push(thinking(fields.tag("text").into(), fields.get("thoughtSignature").string()));
        } else {
            said.extend(gemini_parts::block(transcript, part));
        }
    }
    if thoughts.is_empty() {
        let listed = message.get("thoughts").array().into_iter().map(Node::object);
        thoughts.extend(listed.map(|thought| thinking(gemini_parts::listed_thought(&thought), None)));
    }
    if !thoughts.is_empty() {
        pieces.push(Slot::Thinking, Item::message(Role::Assistant, Content::Blocks(thoughts)));
    }
    if !said.is_empty() {
        pieces.push(Slot::Text, Item::message(Role::Assistant, gemini_parts::content(said)));
    }

    for call in &calls {
        pieces.call(call);
    }
    for call in message.get("toolCalls").array().into_iter().map(Node::object) {
        if calls.is_empty() && call.has("name") {
            pieces.call(&call);
        }
        if let Some(response) = Response::of_listed_call(transcript, &call) {
            pieces.result(response, &call);
        }
    }
    pieces.list
}

/// The tool results in a `user` message, and whatever else it says.
pub fn input(transcript: &mut Transcript<'_>, content: Node<'_>) -> (Vec<Piece>, Option<Content>) {
    let (responses, said) = gemini_parts::input(transcript, content);
    let mut pieces = Pieces::default();
    for response in responses {
        pieces.result(response, &Object::default());
    }
    (pieces.list, said)
}

fn thinking(text: String, signature: Option<String>) -> Block {
    Part::Thinking(Thinking { text, signature, provider: Some(PROVIDER.to_owned()), ..Thinking::default() }).into()
}

/// Whether all of a user's text is context that the agent makes anew on each start.
pub fn is_context(text: &str) -> bool {
    text.trim_start().starts_with('<') && typed_text(&text.to_owned().into(), CONTEXT).is_none()
}

/// Whether the agent leaves a user message with this text out when it resumes.
pub fn is_dropped_on_resume(text: &str) -> bool {
    ["/", "?", "<session_context>", "<hook_context>"].iter().any(|start| text.trim_start().starts_with(start))
}

/// Whether a user's text is a slash command, such as `/help`. A path such as `/tmp/a.txt` is not one.
pub fn is_command(text: &str) -> bool {
    let name = text.split_whitespace().next().and_then(|word| word.strip_prefix(['/', '?']));
    name.is_some_and(|name| !name.contains(['/', '.']))
}

/// `input` includes the cached tokens. Thoughts are billed as output, and a tool's prompt as input.
pub fn tokens(usage: &Object<'_>) -> Tokens {
    let count = |key| usage.get(key).u64().unwrap_or(0);
    Tokens {
        input_tokens: count("input").saturating_sub(count("cached")).saturating_add(count("tool")),
        output_tokens: count("output").saturating_add(count("thoughts")),
        reasoning_tokens: count("thoughts"),
        cache_write_1h_tokens: 0,
        cache_read_tokens: count("cached"),
        cache_write_tokens: 0,
    }
}
