//! The blocks of a message, which have Anthropic's shapes with a few changes.

use super::wrappers;
use crate::agents::kit::{Transcript, embedded_json};
use crate::formats::blocks::add_to_message;
use crate::model::content::{Block, Content, Media, Part, Thinking};
use crate::model::entry::{Item, Role};
use crate::model::json::{Node, Object};

/// None for a message that cannot be read, which is reported.
pub fn role(transcript: &mut Transcript<'_>, message: &Object<'_>) -> Option<Role> {
    let has_content = message.get("content").text().starts_with(['[', '"']);
    match &*message.tag("role") {
        "user" if has_content => return Some(Role::User),
        "assistant" if has_content => return Some(Role::Assistant),
        "" | "user" | "assistant" => transcript.problem("a message has no role or no content, and is left out"),
        role => transcript.unknown(&format!("role:{role}")),
    }
    None
}

/// Each call and each result becomes an item, and each run of other blocks one message. `provider` is the one that
/// signed any reasoning.
pub fn items(transcript: &mut Transcript<'_>, role: Role, content: Node<'_>, provider: Option<&str>) -> Vec<Item> {
    let mut items = Vec::new();
    let text = |text: String| Block::text(if role == Role::User { wrappers::as_sent(text) } else { text });
    if let Some(whole) = content.string() {
        add_to_message(&mut items, role, text(whole));
    }
    for block in content.items().map(Node::object) {
        match &*block.tag("type") {
            "text" => add_to_message(&mut items, role, text(block.tag("text").into_owned())),
            "tool_use" => items.push(Item::ToolCall {
                call_id: block.tag("id").into(),
                name: block.tag("name").into(),
                input: block.get("input").to_json(),
            }),
            "tool_result" => items.push(result(&block)),
            kind => match thinking(&block, provider).or_else(|| attachment(&block)) {
                Some(part) => add_to_message(&mut items, role, part.into()),
                None => transcript.unknown(&format!("block:{kind}")),
            },
        }
    }
    items
}

fn thinking(block: &Object<'_>, provider: Option<&str>) -> Option<Part> {
    let (redacted, signature) = match &*block.tag("type") {
        "thinking" => (false, block.get("signature")),
        "redacted_thinking" => (true, block.get("data")),
        _ => return None,
    };
    let signature = signature.string().filter(|signature| !signature.is_empty());
    let provider = signature.as_ref().and(provider).map(str::to_owned);
    Some(Part::Thinking(Thinking { text: block.tag("thinking").into(), signature, provider, redacted, id: None }))
}

fn attachment(block: &Object<'_>) -> Option<Part> {
    let media = |fields: &Object<'_>| {
        let source = fields.get("source").as_object().unwrap_or_else(|| fields.clone());
        Media {
            mime_type: fields.get("mediaType").string().or_else(|| source.get("media_type").string()),
            data: source.get("data").string(),
            uri: source.get("url").string(),
            name: fields.get("name").string(),
        }
    };
    Some(match &*block.tag("type") {
        "image" => Part::Image(media(block)),
        "document" => Part::File(media(block)),
        // What a model has generated.
        "media" => match block.get("media").object() {
            made if made.tag("modality") == "image" => Part::Image(media(&made)),
            made => Part::File(media(&made)),
        },
        // A file that the user has mentioned.
        "file" => {
            let (path, content) = (block.tag("path"), block.tag("content"));
            Part::Text { text: format!("<file_content path=\"{path}\">\n{content}\n</file_content>") }
        }
        _ => return None,
    })
}

/// Reads a tool result. Cline's built-in tools never set `is_error`. They give a report on each operation, so the
/// result counts as an error if all of those failed.
fn result(block: &Object<'_>) -> Item {
    let content = block.get("content");
    let mut output = ToolOutput::default();
    match content.str() {
        // A single report is kept as a string of JSON.
        Some(text) if text.starts_with(r#"{"query":"#) => match embedded_json(content).node().as_object() {
            Some(report) if is_report(&report) => output.add_report(&report),
            _ => output.blocks.push(Block::text(text)),
        },
        Some(text) => output.blocks.push(Block::text(text)),
        None => output.add(content),
    }
    let has_failed = output.failures > 0 && output.successes == 0;
    Item::ToolResult {
        call_id: block.tag("tool_use_id").into(),
        is_error: if has_failed { Some(true) } else { block.get("is_error").bool() },
        content: match output.blocks.as_mut_slice() {
            [Block { part: Part::Text { text }, .. }] => std::mem::take(text).into(),
            _ => Content::Blocks(output.blocks),
        },
    }
}

fn is_report(value: &Object<'_>) -> bool {
    value.has("query") && value.member("result").is_some() && value.get("success").bool().is_some()
}

#[derive(Default)]
struct ToolOutput {
    blocks: Vec<Block>,
    successes: usize,
    failures: usize,
}

impl ToolOutput {
    fn add(&mut self, value: Node<'_>) {
        let Some(pieces) = value.as_array() else { return self.add_piece(value) };
        for &piece in &pieces {
            // The outputs of several operations are told apart by what was asked.
            if pieces.len() > 1
                && let Some(query) = piece.object().get("query").str()
            {
                self.blocks.push(Block::text(format!("> {query}")));
            }
            self.add_piece(piece);
        }
    }

    fn add_piece(&mut self, piece: Node<'_>) {
        match piece.as_object() {
            Some(report) if is_report(&report) => self.add_report(&report),
            Some(block) if block.tag("type") == "text" => self.blocks.push(Block::text(block.tag("text"))),
            Some(block) => {
                let part = attachment(&block).unwrap_or_else(|| Part::Json { value: piece.to_json() });
                self.blocks.push(part.into());
            }
            None if piece.is_null() || piece.text() == r#""""# => {}
            None => self.blocks.push(Block::text(piece.to_plain_text())),
        }
    }

    fn add_report(&mut self, report: &Object<'_>) {
        let result = report.get("result");
        self.add(result);
        if report.get("success").is_true() {
            self.successes += 1;
        } else {
            self.failures += 1;
            let error = report.get("error").string().filter(|error| !result.text().contains(error.as_str()));
            self.blocks.extend(error.map(Block::text));
        }
    }
}
