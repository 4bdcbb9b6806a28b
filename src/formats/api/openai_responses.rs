//! The `input` of OpenAI's Responses API.

use std::collections::HashSet;

use super::{Piece, drop_unfinished_reasoning, is_reasoning};
use crate::formats::blocks::text_of;
use crate::formats::openai::{Attachment, reasoning};
use crate::model::content::{Block, Part};
use crate::model::json::{Members, object};
use crate::model::replay::{Call, InputSource, Place, Repair, RepairKind, Replay, Turn, TurnBody};

pub fn carries(place: Place, part: &Part) -> bool {
    match part {
        Part::Thinking(thinking) => thinking.id.as_ref().is_some_and(|id| !id.is_empty()),
        _ => matches!(place, Place::User | Place::Result) && input_part(part).is_some(),
    }
}

pub fn render(replay: &mut Replay) -> Vec<Piece> {
    drop_unfinished_reasoning(replay);
    drop_repeated_reasoning(replay);
    let items = |turn: &Turn| match &turn.body {
        TurnBody::Input { source, blocks } => {
            let role = if *source == InputSource::System { "system" } else { "user" };
            vec![object! {"type": "message", "role": role, "content": input_parts(blocks)}]
        }
        TurnBody::Reply { blocks, calls } => {
            let runs = blocks.chunk_by(|a, b| !is_reasoning(a) && !is_reasoning(b));
            let said = runs.map(|run| match run {
                [Block { part: Part::Thinking(thinking), .. }] => reasoning(thinking),
                _ => object! {"type": "message", "role": "assistant", "content": text_of(run)},
            });
            said.chain(calls.iter().map(function_call)).chain(calls.iter().map(output)).collect()
        }
    };
    replay.turns.iter().map(items).map(Piece::messages).collect()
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

fn function_call(call: &Call) -> Members {
    object! {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.input.text()}
}

fn output(call: &Call) -> Members {
    let item = object! {"type": "function_call_output", "call_id": call.id};
    if call.result.iter().all(|block| matches!(block.part, Part::Text { .. })) {
        item.with("output", &text_of(&call.result))
    } else {
        item.with("output", &input_parts(&call.result))
    }
}

fn input_parts(blocks: &[Block]) -> Vec<Members> {
    blocks.iter().filter_map(|block| input_part(&block.part)).collect()
}

fn input_part(part: &Part) -> Option<Members> {
    if let Part::Text { text } = part {
        return Some(object! {"type": "input_text", "text": text});
    }
    Some(match Attachment::of(part)? {
        Attachment::Image(url) => object! {"type": "input_image", "image_url": url, "detail": "auto"},
        Attachment::Pdf(file) => object! {"type": "input_file"}.and(file),
        Attachment::PdfLink(url) => object! {"type": "input_file", "file_url": url},
    })
}
