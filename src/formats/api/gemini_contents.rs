//! The `systemInstruction` and `contents` of Google's generateContent.

use super::{OPENING_PROMPT, Piece, calls_with_results, encoded};
use crate::formats::blocks::{is_gemini_media, text_of};
use crate::model::content::{Block, Media, Part};
use crate::model::json::{Members, object};
use crate::model::replay::{Call, InputSource, Place, Repair, RepairKind, Replay, TurnBody};

const SIGNATURE: &str = "thoughtSignature";
/// Gemini 3 refuses a call in the current turn that has no signature. Google says to send this value for another
/// model's call.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub fn accepts(place: Place, part: &Part) -> bool {
    let has_place = match part {
        Part::Thinking(_) => true,
        Part::Opaque { .. } => matches!(place, Place::User | Place::Summary | Place::Reply),
        _ => place != Place::System,
    };
    has_place && part_of(part).is_some()
}

pub fn render(replay: &mut Replay) -> Vec<Piece> {
    let current_turn = replay.turns.iter().rposition(|turn| matches!(turn.body, TurnBody::Input { .. }));
    let first_reply = replay.turns.iter().position(|turn| matches!(turn.body, TurnBody::Reply { .. }));
    let (mut pieces, mut has_begun) = (Vec::new(), false);
    for (index, turn) in replay.turns.iter().enumerate() {
        match &turn.body {
            TurnBody::Input { source: InputSource::System, blocks }
                if first_reply.is_none_or(|first| index < first) =>
            {
                pieces.extend(encoded(parts(blocks)).into_iter().map(Piece::System));
                continue;
            }
            TurnBody::Input { blocks, .. } => pieces.push(Piece::messages([content("user", parts(blocks))])),
            TurnBody::Reply { blocks, calls } => {
                if !has_begun {
                    pieces.push(Piece::messages([content("user", parts(&[Block::text(OPENING_PROMPT)]))]));
                    replay.repairs.push(Repair { kind: RepairKind::AddedPrompt, entry_id: turn.id.clone() });
                }
                pieces.push(Piece::messages(reply(blocks, calls, Some(index) > current_turn)));
            }
        }
        has_begun = true;
    }
    pieces
}

/// The model's turn, and the user turn with the responses to its calls.
fn reply(blocks: &[Block], calls: &[Call], is_in_current_turn: bool) -> Vec<Members> {
    let mut model_parts = parts(blocks);
    model_parts.extend(calls.iter().enumerate().map(|(index, call)| {
        let part = object! {"functionCall": object! {"id": call.id, "name": call.name, "args": call.input}};
        let lacks_signature = is_in_current_turn && index == 0 && !call.call_fields.contains_key(SIGNATURE);
        part.with(SIGNATURE, &lacks_signature.then_some(NO_SIGNATURE)).or(&call.call_fields)
    }));
    let responses: Vec<_> = calls_with_results(calls).map(response).collect();
    let responses = (!responses.is_empty()).then(|| content("user", responses));
    std::iter::once(content("model", model_parts)).chain(responses).collect()
}

fn response(call: &Call) -> Members {
    let (texts, media): (Vec<_>, Vec<_>) =
        call.result.iter().cloned().partition(|block| matches!(block.part, Part::Text { .. }));
    let key = if call.is_error { "error" } else { "output" };
    let value = match &call.result_json {
        Some(json)
            if !call.is_error
                && let Some(object) = Members::of(json) =>
        {
            object
        }
        Some(json) => Members::default().with_nullable(key, json),
        None => Members::default().with(key, &text_of(&texts)),
    };
    let media = (!media.is_empty()).then(|| parts(&media));
    let response = object! {"id": call.id, "name": call.name, "response": value, "parts": media};
    object! {"functionResponse": response}.or(&call.result_fields)
}

fn content(role: &str, parts: Vec<Members>) -> Members {
    object! {"role": role, "parts": parts}
}

fn parts(blocks: &[Block]) -> Vec<Members> {
    blocks.iter().filter_map(|block| Some(part_of(&block.part)?.or(&block.extra))).collect()
}

fn part_of(part: &Part) -> Option<Members> {
    match part {
        Part::Text { text } => Some(object! {"text": text}),
        Part::Thinking(thinking) => {
            Some(object! {"text": thinking.text, "thought": true}.with(SIGNATURE, &thinking.signature))
        }
        Part::Image(media) | Part::File(media) => media_part(media),
        Part::Opaque { data, .. } => Members::of(data),
        Part::Json { .. } => None,
    }
}

fn media_part(media: &Media) -> Option<Members> {
    let mime_type = media.mime_type.as_deref().filter(|mime_type| is_gemini_media(mime_type))?;
    match (&media.data, &media.uri) {
        (Some(data), _) => Some(object! {"inlineData": object! {"mimeType": mime_type, "data": data}}),
        (None, Some(uri)) if uri.starts_with("https://") || uri.starts_with("gs://") => {
            Some(object! {"fileData": object! {"mimeType": mime_type, "fileUri": uri}})
        }
        _ => None,
    }
}
