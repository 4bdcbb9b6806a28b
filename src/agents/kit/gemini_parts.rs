//! Reads and writes message parts in the shape of Gemini's API. Gemini CLI and its forks store messages that way.

use super::{Losses, Transcript};
use crate::formats::blocks::is_gemini_media;
use crate::model::content::{Block, Content, Media, Part};
use crate::model::entry::Item;
use crate::model::json::{Json, Members, Node, Object, object};
use crate::model::replay::Call;

/// The reply that these agents put after a summary.
pub const ACKNOWLEDGEMENT: &str = "Got it. Thanks for the additional context!";

/// What a tool gave back.
pub struct Response {
    pub call_id: String,
    blocks: Vec<Block>,
    is_error: bool,
}

impl Response {
    /// Reads a `functionResponse`.
    fn of(transcript: &mut Transcript<'_>, answer: &Object<'_>) -> Self {
        let body = answer.get("response");
        let fields = body.object();
        // A body with nothing but the strings `output` and `error` becomes text. Any other stays JSON.
        let plain = |(key, value): (&str, Node<'_>)| match key {
            "output" | "error" => value.string(),
            _ => None,
        };
        let text = match fields.iter().map(plain).collect::<Option<Vec<_>>>() {
            Some(texts) => body.string().unwrap_or_else(|| texts.join("\n")),
            None => body.to_json().to_string(),
        };
        let attached = parts(answer.get("parts")).into_iter().filter_map(|part| block(transcript, part));
        let blocks = std::iter::once(Block::text(text)).chain(attached).collect();
        Self { call_id: call_id(answer), blocks, is_error: !fields.get("error").is_null() }
    }

    /// Reads the response that is stored inside a call of a reply's `toolCalls`. The responses of parallel calls may be
    /// stored there too, and are left out.
    pub fn of_listed_call(transcript: &mut Transcript<'_>, call: &Object<'_>) -> Option<Self> {
        let (parts, wanted_id) = (parts(call.get("result")), call_id(call));
        let answered_call_id =
            |part: &Node<'_>| part.object().get("functionResponse").as_object().map(|response| call_id(&response));
        let start = parts.iter().position(|part| answered_call_id(part).as_ref() == Some(&wanted_id)).unwrap_or(0);
        let (first, rest) = parts[start..].split_first()?;
        let mut response = match first.object().get("functionResponse").as_object() {
            Some(answer) => Self { call_id: wanted_id, ..Self::of(transcript, &answer) },
            None => Self {
                call_id: wanted_id,
                blocks: block(transcript, *first).into_iter().collect(),
                is_error: call.tag("status") == "error",
            },
        };
        let attached = rest.iter().take_while(|part| answered_call_id(part).is_none());
        response.blocks.extend(attached.filter_map(|part| block(transcript, *part)));
        Some(response)
    }

    pub fn into_item(self) -> Item {
        Item::ToolResult { call_id: self.call_id, content: content(self.blocks), is_error: Some(self.is_error) }
    }
}

/// The tool results in a user's message, and whatever else it says.
pub fn input(transcript: &mut Transcript<'_>, message: Node<'_>) -> (Vec<Response>, Option<Content>) {
    let (mut responses, mut other_blocks) = (Vec::<Response>::new(), Vec::new());
    for part in parts(message) {
        if let Some(answer) = part.object().get("functionResponse").as_object() {
            responses.push(Response::of(transcript, &answer));
        } else if let Some(block) = block(transcript, part) {
            // A file that a tool has read follows that tool's response.
            let is_file = !matches!(block.part, Part::Text { .. });
            match responses.last_mut() {
                Some(response) if is_file => response.blocks.push(block),
                _ => other_blocks.push(block),
            }
        }
    }
    (responses, (!other_blocks.is_empty()).then(|| content(other_blocks)))
}

/// Reads a `functionCall`, or a call in a reply's `toolCalls`.
pub fn call(call: &Object<'_>) -> Item {
    let input = call.get("args").json().unwrap_or_else(|| Json::of(&object! {}));
    Item::ToolCall { call_id: call_id(call), name: call.tag("name").into(), input }
}

/// A call's id, or its name if it has none. Gemini's API matches calls and responses in the same way.
pub fn call_id(call: &Object<'_>) -> String {
    call.get("id").string().filter(|id| !id.is_empty()).unwrap_or_else(|| call.tag("name").into())
}

/// The parts of a message, which may be a string, one part, or a list of either.
pub fn parts(message: Node<'_>) -> Vec<Node<'_>> {
    message.as_array().unwrap_or_else(|| if message.is_null() { Vec::new() } else { vec![message] })
}

fn text_in(part: Node<'_>) -> Option<String> {
    part.string().or_else(|| part.object().get("text").string())
}

pub fn text(message: Node<'_>) -> String {
    parts(message).into_iter().filter_map(text_in).collect()
}

/// Reads a part that is text or a file.
pub fn block(transcript: &mut Transcript<'_>, part: Node<'_>) -> Option<Block> {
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

/// The content for `blocks`. One text block becomes a plain string, so that an agent which rewrites a string as a list
/// of one part does not seem to have changed the message.
pub fn content(mut blocks: Vec<Block>) -> Content {
    match &mut blocks[..] {
        [Block { part: Part::Text { text }, .. }] => Content::Text(std::mem::take(text)),
        _ => Content::Blocks(blocks),
    }
}

/// The text of one of a reply's `thoughts`, spelled as it is in a part.
pub fn listed_thought(thought: &Object<'_>) -> String {
    let (subject, description) = (thought.tag("subject"), thought.tag("description"));
    if subject.is_empty() { description.into() } else { format!("**{subject}** {description}") }
}

/// Writes a call's response, followed by the files that it gave.
pub fn response_parts(call: &Call, losses: &mut Losses) -> Vec<Members> {
    let others: Vec<_> = call.result.iter().filter(|block| inline_data(block).is_none()).cloned().collect();
    let body = object! {}.with(if call.is_error { "error" } else { "output" }, &losses.text_of(&others));
    let response = object! {"functionResponse": object! {"id": call.id, "name": call.name, "response": body}};
    std::iter::once(response).chain(call.result.iter().filter_map(inline_data)).collect()
}

/// Writes a block that is a file. The API fetches only its own files, so a link cannot be handed over.
pub fn inline_data(block: &Block) -> Option<Members> {
    let (Part::Image(media) | Part::File(media)) = &block.part else { return None };
    let mime_type =
        media.mime_type.as_deref().filter(|mime_type| is_gemini_media(mime_type) || mime_type.starts_with("text/"))?;
    Some(object! {"inlineData": object! {"mimeType": mime_type, "data": media.data.as_ref()?}})
}
