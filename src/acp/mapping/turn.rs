//! The entries that begin and end a turn. One that has begun and not ended tells of a crash.

use super::{acp_meta, content, event};
use crate::model::entry::{Entry, Item, Role};
use crate::model::json::{Json, Node, Object, object};
use crate::model::recording::live_entry;
use crate::model::replay::INTERRUPTED;
use crate::model::usage::Usage;

pub const TURN_ENDED: &str = "turnEnded";
pub const TURN_INTERRUPTED: &str = "turnInterrupted";
pub const GAP: &str = "recordingGap";

pub fn prompt(blocks: &[Node<'_>]) -> Entry {
    let item = Item::message(Role::User, content::content(blocks.iter().copied().map(content::block).collect()));
    Entry { meta: Some(Json::of(&object! {"acp": object! {"startsTurn": true}})), ..live_entry(item) }
}

/// `outcome` is the prompt's result or error, and `context` the last word on how full the model's context is.
pub fn end(outcome: Result<&Json, &Json>, context: Option<Json>) -> Entry {
    let result = outcome.map(|result| result.node().object()).unwrap_or_default();
    let error = outcome.err().map(|error| error.node().object());
    // An error's data may quote the agent's servers and their keys.
    let error = error.map(|it| object! {"code": it.get("code").json(), "message": it.get("message").string()});
    let data = object! {"stopReason": result.get("stopReason").string(), "error": error, "context": context};
    Entry { usage: result.get("usage").as_object().as_ref().map(usage), ..event(TURN_ENDED, &data) }
}

fn usage(tokens: &Object<'_>) -> Usage {
    Usage {
        input_tokens: tokens.get("inputTokens").u64(),
        output_tokens: tokens.get("outputTokens").u64(),
        reasoning_tokens: tokens.get("thoughtTokens").u64(),
        cache_read_tokens: tokens.get("cachedReadTokens").u64(),
        cache_write_tokens: tokens.get("cachedWriteTokens").u64(),
        ..Usage::default()
    }
}

pub fn interruption() -> Entry {
    event(TURN_INTERRUPTED, &Json::null())
}

pub fn interrupted_result(call_id: &str) -> Entry {
    let content = INTERRUPTED.to_owned().into();
    live_entry(Item::ToolResult { call_id: call_id.to_owned(), content, is_error: Some(true) })
}

pub fn is_boundary(entry: &Entry) -> bool {
    match &entry.item {
        Item::Event { name, .. } => name == TURN_ENDED || name == TURN_INTERRUPTED,
        item => item.as_prompt().is_some(),
    }
}

/// The entries that close `last`, the log from its last boundary on, if that is an open turn.
pub fn after_crash(last: &[Entry]) -> Vec<Entry> {
    if !last.first().is_some_and(|first| acp_meta(first).get("startsTurn").is_true()) {
        return Vec::new();
    }
    let mut unanswered = Vec::new();
    for entry in last {
        match &entry.item {
            Item::ToolCall { call_id, .. } => unanswered.push(call_id.as_str()),
            Item::ToolResult { call_id, .. } => unanswered.retain(|id| id != call_id),
            _ => {}
        }
    }
    unanswered.into_iter().map(interrupted_result).chain([interruption()]).collect()
}
