//! Finds the prompts, the replies, the calls and the results in a task's messages.
//!
//! In a task, most of these are plain text with tags. The model even talks to the user through tools, and the user's
//! answer comes as such a tool's result.

use std::collections::{HashMap, HashSet};

use super::written_calls::{Piece, pieces};
use crate::agents::cline::wrappers::ENVIRONMENT_TAG;
use crate::agents::cline::{PROVIDERS, blocks};
use crate::agents::kit::Transcript;
use crate::formats::blocks::add_to_message;
use crate::model::content::{Block, Content, Part};
use crate::model::entry::{Item, Role};
use crate::model::json::{Json, Object};

/// The tools that only say something to the user, each with the argument that has the words.
const TALKING_TOOLS: [(&str, &str); 5] = [
    ("act_mode_respond", "response"),
    ("ask_followup_question", "question"),
    ("attempt_completion", "result"),
    ("plan_mode_respond", "response"),
    ("plan_mode_response", "response"),
];
/// The elements that hold what a person typed.
const TYPED_TAGS: [&str; 4] = ["task", "user_message", "feedback", "answer"];
/// How the first line of a result ends. It starts with `[` and the tool's name.
const RESULT_HEADING_END: &str = "] Result:";
/// What a person said on approving or denying a call follows this, in the call's result.
const FEEDBACK_HEADING: &str = "The user provided the following feedback:";
const FAILURES: [&str; 2] = ["The tool execution failed", "The user denied this operation"];

#[derive(Default)]
pub struct Conversation {
    /// For each tool, the ids of the last reply's calls in text that have no result yet, in reverse order.
    open_calls: HashMap<String, Vec<String>>,
    /// The ids of the calls that became text, or were cut from the window. Their results become text too.
    hidden_calls: HashSet<String>,
    /// The ids of the last reply's calls.
    last_calls: Vec<String>,
}

/// A user message, taken apart.
#[derive(Default)]
struct UserMessage {
    results: Vec<Item>,
    typed: Vec<Block>,
    /// What the agent has added.
    context: Vec<Block>,
}

impl Conversation {
    pub fn items(&mut self, transcript: &mut Transcript<'_>, index: usize, message: &Object<'_>) -> Vec<Item> {
        let Some(role) = blocks::role(transcript, message) else { return Vec::new() };
        let provider = message.get("modelInfo").object().get("providerId").str();
        let items = blocks::items(
            transcript,
            role,
            message.get("content"),
            provider.as_deref().map(|name| PROVIDERS.our_name(name)),
        );
        if role == Role::User { self.input(items) } else { self.reply(index, items) }
    }

    /// Notes that all so far has been cut out of the window. A result that follows is then only text.
    pub fn cut(&mut self) {
        self.open_calls.clear();
        self.hidden_calls.extend(self.last_calls.drain(..));
    }

    fn reply(&mut self, index: usize, stored: Vec<Item>) -> Vec<Item> {
        self.open_calls.clear();
        self.last_calls.clear();
        let mut items = Vec::new();
        for item in stored {
            match item {
                Item::ToolCall { call_id, name, input } => self.add_call(&mut items, call_id, name, input),
                Item::Message { content: Content::Blocks(blocks), .. } => {
                    for block in blocks {
                        self.add_block(&mut items, index, block);
                    }
                }
                other => items.push(other),
            }
        }
        for ids in self.open_calls.values_mut() {
            ids.reverse();
        }
        items
    }

    fn add_block(&mut self, items: &mut Vec<Item>, index: usize, block: Block) {
        let Part::Text { text } = &block.part else { return add_to_message(items, Role::Assistant, block) };
        for piece in pieces(text) {
            match piece {
                Piece::Text(text) => add_to_message(items, Role::Assistant, Block::text(text.trim())),
                Piece::Call { name, input } => {
                    let id = format!("call_{index}_{}", items.len());
                    if text_for_user(name, &input).is_none() {
                        self.open_calls.entry(name.to_owned()).or_default().push(id.clone());
                    }
                    self.add_call(items, id, name.to_owned(), input);
                }
            }
        }
    }

    fn add_call(&mut self, items: &mut Vec<Item>, call_id: String, name: String, input: Json) {
        if let Some(words) = text_for_user(&name, &input) {
            add_to_message(items, Role::Assistant, Block::text(words));
            self.hidden_calls.insert(call_id);
        } else {
            self.hidden_calls.remove(&call_id);
            self.last_calls.push(call_id.clone());
            items.push(Item::ToolCall { call_id, name, input });
        }
    }

    fn input(&mut self, stored: Vec<Item>) -> Vec<Item> {
        let mut input = UserMessage::default();
        for item in stored {
            match item {
                Item::ToolResult { call_id, content, .. } if self.hidden_calls.contains(&call_id) => {
                    self.sort_user_blocks(&mut input, content.blocks().into_owned());
                }
                Item::ToolResult { call_id, content: Content::Text(text), is_error: None | Some(false) } => {
                    input.add_result(call_id, &text);
                }
                Item::Message { content: Content::Blocks(blocks), .. } => self.sort_user_blocks(&mut input, blocks),
                other => input.results.push(other),
            }
        }
        let UserMessage { results: mut items, typed, context } = input;
        if !typed.is_empty() {
            items.push(Item::message(Role::User, Content::Blocks(typed)));
        }
        if !context.is_empty() {
            items.push(Item::synthetic(Role::User, Content::Blocks(context)));
        }
        items
    }

    fn sort_user_blocks(&mut self, input: &mut UserMessage, blocks: Vec<Block>) {
        let mut blocks = blocks.into_iter().peekable();
        while let Some(block) = blocks.next() {
            let Part::Text { text } = &block.part else {
                let owner = if input.typed.is_empty() { &mut input.context } else { &mut input.typed };
                owner.push(block);
                continue;
            };
            let Some((tool, output)) = result_in(text) else {
                input.add_text(text);
                continue;
            };
            // Older versions give the heading a block of its own.
            let next = blocks.next_if(|next| output.is_empty() && matches!(next.part, Part::Text { .. }));
            let output = next.map_or_else(|| output.to_owned(), |next| next.part.to_text());
            match self.open_calls.get_mut(tool).and_then(Vec::pop) {
                Some(call_id) => input.add_result(call_id, &output),
                None if TALKING_TOOLS.iter().any(|(name, _)| *name == tool) => input.add_text(&output),
                None => input.context.push(Block::text(format!("[{tool}{RESULT_HEADING_END}\n{output}"))),
            }
        }
    }
}

impl UserMessage {
    fn add_result(&mut self, call_id: String, text: &str) {
        let text = result_in(text).map_or(text, |(_, output)| output);
        let feedback =
            text.rsplit_once(FEEDBACK_HEADING).filter(|(_, rest)| rest.trim_start().starts_with("<feedback>"));
        let output = feedback.map_or(text, |(output, _)| output.trim_end());
        let is_error = FAILURES.iter().any(|start| output.starts_with(start)).then_some(true);
        self.results.push(Item::ToolResult { call_id, content: output.to_owned().into(), is_error });
        if let Some((_, feedback)) = feedback {
            self.add_text(feedback);
        }
    }

    fn add_text(&mut self, text: &str) {
        let parts = match typed_in(text) {
            Some((before, typed, after)) => {
                self.typed.push(Block::text(typed));
                [before, after]
            }
            None => [text, ""],
        };
        self.context.extend(parts.into_iter().map(str::trim).filter(|part| !part.is_empty()).map(Block::text));
    }
}

/// What the model says to the user with this call, if that is all that the call does.
fn text_for_user(tool: &str, input: &Json) -> Option<String> {
    let (_, key) = TALKING_TOOLS.iter().find(|(name, _)| *name == tool)?;
    let arguments = input.node().object();
    let words = arguments.get(key).string()?;
    match arguments.get("options").json() {
        Some(options) => Some(format!("{words}\n{}", options.node().to_plain_text())),
        None => Some(words),
    }
}

/// The tool's name and its output, if `text` is a result.
fn result_in(text: &str) -> Option<(&str, &str)> {
    let (heading, output) = text.strip_prefix('[')?.split_once(RESULT_HEADING_END)?;
    let tool = heading.split(' ').next()?;
    let is_name = tool.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    is_name.then(|| (tool, output.strip_prefix('\n').unwrap_or(output)))
}

/// What a person typed, with what comes before and after its element. The agent gives each tag a line of its own.
fn typed_in(text: &str) -> Option<(&str, &str, &str)> {
    // A terminal's output or an attached file may have such an element too.
    if [ENVIRONMENT_TAG, "<file_content"].iter().any(|start| text.trim_start().starts_with(start)) {
        return None;
    }
    let openings = TYPED_TAGS.iter().filter_map(|tag| Some((text.find(&format!("<{tag}>\n"))?, tag)));
    let (start, tag) = openings.min()?;
    let (typed, after) = text[start + tag.len() + 2..].split_once(&format!("\n</{tag}>"))?;
    Some((&text[..start], typed.trim(), after)).filter(|(_, typed, _)| !typed.is_empty())
}
