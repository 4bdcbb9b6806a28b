//! The `system` and `messages` of Anthropic's Messages API.

use super::{OPENING_PROMPT, Piece, bytes, calls_with_results, drop_unfinished_reasoning, encoded};
use crate::formats::anthropic;
use crate::model::content::{Block, Media, Part};
use crate::model::json::{Json, Members, object};
use crate::model::limits;
use crate::model::replay::{Call, InputSource, Place, Repair, RepairKind, Replay, Said, Turn, TurnBody, in_order};

/// The content for a failed call without output, because the API refuses an empty error.
const SILENT_FAILURE: &str = "The tool failed, and gave no output.";
const CACHE_MARK: &str = "cache_control";
/// The API refuses a request with more cache marks than this.
const MOST_CACHE_MARKS: usize = 4;

pub fn accepts(place: Place, part: &Part) -> bool {
    let has_place = match part {
        Part::Thinking(_) => true,
        Part::Opaque { .. } => !matches!(place, Place::System | Place::Failure),
        _ => matches!(place, Place::User | Place::Summary | Place::Result),
    };
    has_place && block(part).is_some()
}

pub fn render(replay: &mut Replay) -> Vec<Piece> {
    drop_unfinished_reasoning(replay);
    limit_cache_marks(replay);
    let (mut pieces, mut exchanges, mut current) = (Vec::new(), Vec::new(), Exchange::default());
    let mut has_replied = false;
    for turn in &mut replay.turns {
        let mut repair = |kind| replay.repairs.push(Repair { kind, entry_id: turn.id.clone() });
        match &mut turn.body {
            // Later instructions stay in their place, because `system` would apply them to earlier replies.
            TurnBody::Input { source: InputSource::System, blocks } if !has_replied => {
                pieces.extend(content(blocks).into_iter().map(Piece::System));
            }
            TurnBody::Input { blocks, .. } => {
                let user_blocks = content(blocks);
                // Inputs in a row are joined into one message, unless that would not fit on a page. The API accepts
                // both.
                if current.bytes + bytes(&user_blocks) > limits::PAGE_BYTES {
                    exchanges.push(std::mem::take(&mut current));
                }
                current.add_user_blocks(user_blocks);
            }
            TurnBody::Reply { blocks, calls } => {
                if !has_replied && current.user_blocks.is_empty() {
                    current.add_user_blocks(content(&[Block::text(OPENING_PROMPT)]));
                    repair(RepairKind::AddedPrompt);
                }
                has_replied = true;
                exchanges.push(std::mem::replace(&mut current, Exchange::of_reply(blocks, calls)));
            }
        }
    }
    pieces.extend(exchanges.into_iter().chain([current]).filter_map(Exchange::piece));
    pieces
}

/// Removes cache marks until the API's limit is met. A frontend marks each new turn, so they pile up. The first mark
/// stays, because it is the system prompt's, and so do the latest.
fn limit_cache_marks(replay: &mut Replay) {
    let mut marked = Vec::new();
    for Turn { id, body, .. } in &mut replay.turns {
        let (blocks, calls) = match body {
            TurnBody::Input { blocks, .. } => (blocks, &mut [][..]),
            TurnBody::Reply { blocks, calls } => (blocks, &mut calls[..]),
        };
        let of_calls = calls.iter_mut().flat_map(|call| {
            let of_result = call.result.iter_mut().map(|block| &mut block.extra);
            [&mut call.call_fields, &mut call.result_fields].into_iter().chain(of_result)
        });
        let all = blocks.iter_mut().map(|block| &mut block.extra).chain(of_calls);
        marked.extend(all.filter(|fields| fields.contains_key(CACHE_MARK)).map(|fields| (id.clone(), fields)));
    }
    let excess = marked.len().saturating_sub(MOST_CACHE_MARKS);
    for (entry_id, fields) in marked.into_iter().skip(1).take(excess) {
        fields.remove(CACHE_MARK);
        replay.repairs.push(Repair { kind: RepairKind::DroppedProviderData, entry_id });
    }
}

/// An assistant message and the user message after it. Either may be absent.
#[derive(Default)]
struct Exchange {
    assistant_blocks: Vec<Json>,
    user_blocks: Vec<Json>,
    bytes: usize,
}

impl Exchange {
    fn of_reply(blocks: &[Block], calls: &[Call]) -> Self {
        let encode = |part| match part {
            Said::Blocks(blocks) => content(blocks),
            Said::Call(call) => encoded([anthropic::tool_use(call).or(&call.call_fields)]),
        };
        let assistant_blocks: Vec<_> = in_order(blocks, calls).into_iter().flat_map(encode).collect();
        let mut exchange = Self { bytes: bytes(&assistant_blocks), assistant_blocks, user_blocks: Vec::new() };
        exchange.add_user_blocks(encoded(calls_with_results(calls).map(result)));
        exchange
    }

    fn add_user_blocks(&mut self, blocks: Vec<Json>) {
        self.bytes += bytes(&blocks);
        self.user_blocks.extend(blocks);
    }

    fn piece(self) -> Option<Piece> {
        if self.bytes == 0 {
            return None;
        }
        let messages = [("assistant", self.assistant_blocks), ("user", self.user_blocks)];
        let with_content = messages.into_iter().filter(|(_, blocks)| !blocks.is_empty());
        Some(Piece::messages(with_content.map(|(role, blocks)| object! {"role": role, "content": blocks})))
    }
}

fn result(call: &Call) -> Members {
    let content = match (&call.result[..], call.is_error) {
        ([], false) => None,
        ([], true) => Some(content(&[Block::text(SILENT_FAILURE)])),
        (blocks, _) => Some(content(blocks)),
    };
    object! {"type": "tool_result", "tool_use_id": call.id, "content": content, "is_error": call.is_error.then_some(true)}.or(&call.result_fields)
}

fn content(blocks: &[Block]) -> Vec<Json> {
    encoded(blocks.iter().filter_map(|each| Some(block(&each.part)?.or(&each.extra))))
}

fn block(part: &Part) -> Option<Members> {
    match part {
        Part::Text { text } => Some(object! {"type": "text", "text": text}),
        Part::Thinking(thinking) => Some(anthropic::thinking(thinking)),
        Part::Image(Media { mime_type: None, data: None, uri: Some(url), .. }) if url.starts_with("https://") => {
            Some(object! {"type": "image", "source": object! {"type": "url", "url": url}})
        }
        Part::Image(media) | Part::File(media) => anthropic::media(media),
        Part::Opaque { data, .. } => Members::of(data),
        Part::Json { .. } => None,
    }
}
