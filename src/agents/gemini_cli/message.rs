//! What one message says, cut into the pieces that become entries.

use super::wrappers::CONTEXT;
use crate::agents::kit::typed_text;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::PROVIDER;
use crate::agents::kit::Transcript;
use crate::model::content::{Block, Content, Media, Part, Thinking};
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
        let input = call.get("args").json().unwrap_or_else(|| Json::of(&object! {}));
        let item = Item::ToolCall { call_id: call_id(call), name: call.tag("name").into(), input };
        self.push(Slot::Call(call_id(call), 0), item);
    }

    /// `call` is the call as its reply lists it, if the result was found there.
    fn result(&mut self, call_id: String, blocks: Vec<Block>, is_error: bool, call: &Object<'_>) {
        let slot = Slot::Result(call_id.clone(), 0);
        let item = Item::ToolResult { call_id, content: content(blocks), is_error: Some(is_error) };
        let meta = call.get("agentId").string().map(|agent| Json::of(&object! {"subagent": agent}));
        self.push(slot, Entry { at: call.get("timestamp").time(), meta, ..item.into() });
    }
}

/// The pieces of a `gemini` message, or of a patch to one.
///
/// Each call is followed by its result, because an older file grows by one finished call at a time.
pub fn reply(transcript: &mut Transcript<'_>, message: &Object<'_>) -> Vec<Piece> {
    let (mut pieces, mut thoughts, mut said, mut calls) = (Pieces::default(), Vec::new(), Vec::new(), Vec::new());
    for part in parts(message.get("content")) {
        let fields = part.object();
        if let Some(call) = fields.get("functionCall").as_object() {
            calls.push(call);
        } else if fields.get("thought").is_true() {
            thoughts.push(thinking(fields.tag("text").into(), fields.get("thoughtSignature").string()));
        } else {
            said.extend(block(transcript, part));
        }
    }
    if thoughts.is_empty() {
        thoughts.extend(message.get("thoughts").array().into_iter().map(|thought| listed_thought(&thought.object())));
    }
    if !thoughts.is_empty() {
        pieces.push(Slot::Thinking, Item::message(Role::Assistant, Content::Blocks(thoughts)));
    }
    if !said.is_empty() {
        pieces.push(Slot::Text, Item::message(Role::Assistant, content(said)));
    }

    calls.iter().for_each(|call| pieces.call(call));
    for call in message.get("toolCalls").array().into_iter().map(Node::object) {
        if calls.is_empty() && call.has("name") {
            pieces.call(&call);
        }
        if let Some((blocks, is_error)) = recorded_result(transcript, &call) {
            pieces.result(call_id(&call), blocks, is_error, &call);
        }
    }
    pieces.list
}

/// The tool results in a `user` message, and whatever else it says.
pub fn input(transcript: &mut Transcript<'_>, content: Node<'_>) -> (Vec<Piece>, Option<Content>) {
    let (mut results, mut said) = (Vec::<(String, Vec<Block>, bool)>::new(), Vec::new());
    for part in parts(content) {
        if let Some(answer) = part.object().get("functionResponse").as_object() {
            let (blocks, is_error) = response(transcript, &answer);
            results.push((call_id(&answer), blocks, is_error));
        } else if let Some(block) = block(transcript, part) {
            // A file that a tool has read follows that tool's response.
            match results.last_mut().filter(|_| !matches!(block.part, Part::Text { .. })) {
                Some((_, blocks, _)) => blocks.push(block),
                None => said.push(block),
            }
        }
    }
    let mut pieces = Pieces::default();
    results.into_iter().for_each(|(id, blocks, is_error)| pieces.result(id, blocks, is_error, &Object::default()));
    (pieces.list, (!said.is_empty()).then(|| self::content(said)))
}

/// The result that a listed call holds. After a patch, the results of its parallel calls are there too.
fn recorded_result(transcript: &mut Transcript<'_>, call: &Object<'_>) -> Option<(Vec<Block>, bool)> {
    let parts = parts(call.get("result"));
    let answer_in = |part: &Node<'_>| part.object().get("functionResponse").as_object().map(|own| call_id(&own));
    let start = parts.iter().position(|part| answer_in(part) == Some(call_id(call))).unwrap_or(0);
    let (first, rest) = parts[start..].split_first()?;
    let (mut blocks, is_error) = match first.object().get("functionResponse").as_object() {
        Some(answer) => response(transcript, &answer),
        None => (block(transcript, *first).into_iter().collect(), call.tag("status") == "error"),
    };
    blocks.extend(rest.iter().take_while(|part| answer_in(part).is_none()).filter_map(|part| block(transcript, *part)));
    Some((blocks, is_error))
}

/// A `functionResponse` as blocks, and whether it is an error.
fn response(transcript: &mut Transcript<'_>, answer: &Object<'_>) -> (Vec<Block>, bool) {
    let body = answer.get("response");
    let fields = body.object();
    let plain = |(key, value): (&str, Node<'_>)| value.string().filter(|_| key == "output" || key == "error");
    let text = match fields.iter().map(plain).collect::<Option<Vec<_>>>() {
        Some(texts) => body.string().unwrap_or_else(|| texts.join("\n")),
        None => body.to_json().to_string(),
    };
    let attached = parts(answer.get("parts")).into_iter().filter_map(|part| block(transcript, part));
    (std::iter::once(Block::text(text)).chain(attached).collect(), !fields.get("error").is_null())
}

/// The API matches a call without an id by its name.
fn call_id(call: &Object<'_>) -> String {
    call.get("id").string().filter(|id| !id.is_empty()).unwrap_or_else(|| call.tag("name").into())
}

/// Content is a string, a part, or a list of either.
fn parts(content: Node<'_>) -> Vec<Node<'_>> {
    content.as_array().unwrap_or_else(|| if content.is_null() { Vec::new() } else { vec![content] })
}

fn text_in(part: Node<'_>) -> Option<String> {
    part.string().or_else(|| part.object().get("text").string())
}

pub fn text(content: Node<'_>) -> String {
    parts(content).into_iter().filter_map(text_in).collect()
}

fn block(transcript: &mut Transcript<'_>, part: Node<'_>) -> Option<Block> {
    if let Some(text) = text_in(part) {
        return (!text.is_empty()).then(|| Block::text(text));
    }
    let fields = part.object();
    let Some(source) = fields.get("inlineData").as_object().or_else(|| fields.get("fileData").as_object()) else {
        if let Some((kind, _)) = fields.iter().find(|(key, _)| *key != "thoughtSignature") {
            transcript.unknown(&format!("block:{kind}"));
        }
        return None;
    };
    let media = Media {
        mime_type: source.get("mimeType").string(),
        data: source.get("data").string(),
        uri: source.get("fileUri").string(),
        name: source.get("displayName").string(),
    };
    Some(if source.tag("mimeType").starts_with("image/") { Part::Image(media) } else { Part::File(media) }.into())
}

/// The agent rewrites a string as a list of one part. Both give the same content, so that is no revision.
fn content(blocks: Vec<Block>) -> Content {
    match &blocks[..] {
        [Block { part: Part::Text { text }, .. }] => Content::Text(text.clone()),
        _ => Content::Blocks(blocks),
    }
}

/// Spelled as the agent does when it moves a thought into the content.
fn listed_thought(thought: &Object<'_>) -> Block {
    let (subject, description) = (thought.tag("subject"), thought.tag("description"));
    thinking(if subject.is_empty() { description.into() } else { format!("**{subject}** {description}") }, None)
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

/// Whether user text is a slash command, which a path is not.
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
