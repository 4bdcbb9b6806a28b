//! The `messages` of OpenAI's Chat Completions API, which has no place for reasoning.

use super::{Piece, calls_with_results};
use crate::formats::blocks::text_of;
use crate::formats::openai::Attachment;
use crate::model::content::{Block, Part};
use crate::model::json::{Json, Members, object};
use crate::model::replay::{Call, InputSource, Place, Turn, TurnBody};

/// The most calls that the API takes in one message.
const CALLS_PER_MESSAGE: usize = 128;

pub fn accepts(place: Place, part: &Part) -> bool {
    // An opaque summary is an item of the Responses API.
    let has_place = place == Place::User || place == Place::Summary && !matches!(part, Part::Opaque { .. });
    has_place && user_part(part).is_some()
}

pub fn render(turns: &[Turn]) -> Vec<Piece> {
    let messages = |turn: &Turn| match &turn.body {
        TurnBody::Input { source: InputSource::System, blocks } => {
            vec![object! {"role": "system", "content": text_of(blocks)}.or(fields_of(blocks))]
        }
        TurnBody::Input { blocks, .. } => {
            // A `name` is the one option that belongs to the message, and not to a part.
            let is_name = |(key, _): &(&String, &Json)| *key == "name";
            let part =
                |block: &Block| Some(user_part(&block.part)?.or(block.extra.iter().filter(|field| !is_name(field))));
            let parts: Vec<_> = blocks.iter().filter_map(part).collect();
            vec![object! {"role": "user", "content": parts}.or(fields_of(blocks).filter(is_name))]
        }
        TurnBody::Reply { blocks, calls } => {
            let mut batches = calls.chunks(CALLS_PER_MESSAGE);
            let mut messages = reply(blocks, batches.next().unwrap_or_default());
            messages.extend(batches.flat_map(|calls| reply(&[], calls)));
            messages
        }
    };
    turns.iter().map(messages).map(Piece::messages).collect()
}

fn reply(blocks: &[Block], calls: &[Call]) -> Vec<Members> {
    let tool_call = |call: &Call| {
        object! {"id": call.id, "type": "function", "function": object! {"name": call.name, "arguments": call.input.text()}}.or(&call.call_fields)
    };
    let assistant_message = object! {"role": "assistant"}
        .with_nullable("content", &(!blocks.is_empty()).then(|| text_of(blocks)))
        .with("tool_calls", &(!calls.is_empty()).then(|| calls.iter().map(tool_call).collect::<Vec<_>>()))
        .or(fields_of(blocks));
    let results = calls_with_results(calls).map(|call| {
        object! {"role": "tool", "tool_call_id": call.id, "content": text_of(&call.result)}.or(&call.result_fields)
    });
    std::iter::once(assistant_message).chain(results).collect()
}

/// The provider's fields of blocks that become one string.
fn fields_of(blocks: &[Block]) -> impl Iterator<Item = (&String, &Json)> {
    blocks.iter().flat_map(|block| &block.extra)
}

fn user_part(part: &Part) -> Option<Members> {
    match part {
        Part::Text { text } => return Some(object! {"type": "text", "text": text}),
        Part::Opaque { data, .. } => return Members::of(data),
        _ => {}
    }
    match Attachment::of(part)? {
        Attachment::Image(url) => Some(object! {"type": "image_url", "image_url": object! {"url": url}}),
        Attachment::Pdf(file) => Some(object! {"type": "file", "file": file}),
        Attachment::PdfLink(_) => None,
    }
}
