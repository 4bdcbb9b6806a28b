//! The `input` of OpenAI's Responses API.

use std::collections::HashSet;

use super::{Piece, calls_with_results, drop_unfinished_reasoning};
use crate::formats::blocks::text_of;
use crate::formats::openai::{self, Attachment, reasoning};
use crate::model::content::{Block, Part};
use crate::model::json::{Members, object};
use crate::model::replay::{Call, InputSource, Place, Repair, RepairKind, Replay, Said, Turn, TurnBody, in_order};

/// The fields that belong to a text, and not to the message around it.
pub const PART_FIELDS: [&str; 2] = ["annotations", "logprobs"];

pub fn accepts(place: Place, part: &Part) -> bool {
    match part {
        Part::Thinking(thinking) => thinking.id.as_ref().is_some_and(|id| !id.is_empty()),
        Part::Opaque { .. } => input_part(part).is_some(),
        _ => !matches!(place, Place::System | Place::Reply) && input_part(part).is_some(),
    }
}

pub fn render(replay: &mut Replay) -> Vec<Piece> {
    drop_unfinished_reasoning(replay);
    drop_repeated_reasoning(replay);
    let items = |turn: &Turn| match &turn.body {
        TurnBody::Input { source: InputSource::Summary, blocks } if let Some(item) = openai::compaction(blocks) => {
            vec![item]
        }
        TurnBody::Input { source, blocks } => {
            let role = if *source == InputSource::System { "system" } else { "user" };
            vec![object! {"type": "message", "role": role, "content": input_parts(blocks)}]
        }
        TurnBody::Reply { blocks, calls } => {
            // Texts in a row make one item. The fields of a whole message, such as its id, are stored on its last text,
            // so a text with such a field ends the item.
            let is_text = |block: &Block| matches!(block.part, Part::Text { .. });
            let is_one_item =
                |a: &Block, b: &Block| is_text(a) && is_text(b) && a.extra.keys().all(|key| is_part_field(key));
            let items = |part| match part {
                Said::Blocks(blocks) => blocks.chunk_by(is_one_item).filter_map(output_item).collect(),
                Said::Call(call) => vec![openai::call(call)],
            };
            let said = openai::with_paired_ids(in_order(blocks, calls).into_iter().flat_map(items).collect());
            said.into_iter().chain(calls_with_results(calls).map(output)).collect()
        }
    };
    replay.turns.iter().map(items).map(Piece::messages).collect()
}

/// The item for one block of a reply, or for a run of texts.
fn output_item(run: &[Block]) -> Option<Members> {
    let message = object! {"type": "message", "role": "assistant"};
    match run {
        [Block { part: Part::Thinking(thinking), extra }] => Some(reasoning(thinking).or(extra)),
        [Block { part: Part::Opaque { data, .. }, .. }] => Members::of(data),
        _ if run.iter().all(|text| text.extra.is_empty()) => Some(message.with("content", &text_of(run))),
        _ => {
            // In this longer form the API demands `annotations` and `status`.
            let part = |text: &Block| {
                let extra_fields = text.extra.iter().filter(|(key, _)| is_part_field(key));
                object! {"type": "output_text", "text": text.part.to_text()}
                    .or(extra_fields)
                    .or_else("annotations", &[(); 0])
            };
            let extra_fields = run.iter().flat_map(|text| &text.extra).filter(|(key, _)| !is_part_field(key));
            Some(
                message
                    .with("content", &Vec::from_iter(run.iter().map(part)))
                    .or(extra_fields)
                    .or_else("status", "completed"),
            )
        }
    }
}

fn is_part_field(key: &str) -> bool {
    PART_FIELDS.contains(&key)
}

/// The API refuses two items with one id.
fn drop_repeated_reasoning(replay: &mut Replay) {
    let mut seen = HashSet::new();
    for turn in &mut replay.turns {
        let TurnBody::Reply { blocks, .. } = &mut turn.body else { continue };
        let is_repeat =
            |block: &mut Block| matches!(&block.part, Part::Thinking(thinking) if !seen.insert(thinking.id.clone()));
        let repair = Repair { kind: RepairKind::DroppedReasoning, entry_id: turn.id.clone() };
        replay.repairs.extend(blocks.extract_if(.., is_repeat).map(|_| repair.clone()));
    }
}

fn output(call: &Call) -> Members {
    let item = openai::output_for(call);
    let item = if call.result.iter().all(|block| matches!(block.part, Part::Text { .. })) {
        item.with("output", &text_of(&call.result))
    } else {
        item.with("output", &input_parts(&call.result))
    };
    item.or(&call.result_fields)
}

fn input_parts(blocks: &[Block]) -> Vec<Members> {
    blocks.iter().filter_map(|block| Some(input_part(&block.part)?.or(&block.extra))).collect()
}

fn input_part(part: &Part) -> Option<Members> {
    match part {
        Part::Text { text } => return Some(object! {"type": "input_text", "text": text}),
        Part::Opaque { data, .. } => return Members::of(data),
        _ => {}
    }
    Some(match Attachment::of(part)? {
        Attachment::Image(url) => object! {"type": "input_image", "image_url": url, "detail": "auto"},
        Attachment::Pdf(file) => object! {"type": "input_file"}.and(file),
        Attachment::PdfLink(url) => object! {"type": "input_file", "file_url": url},
    })
}
