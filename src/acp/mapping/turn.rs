//! The entries that begin and end a turn. A turn that has begun and not ended shows that the proxy crashed.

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
    let error = error.map(|error| object! {"code": error.get("code").json(), "message": error.get("message").string()});
    let data = object! {"stopReason": result.get("stopReason").string(), "error": error, "context": context};
    Entry { usage: usage(&result), ..event(TURN_ENDED, &data) }
}

/// Reads a turn's token counts.
///
/// Some agents count cached tokens as input, and some leave reasoning out of the output. We tell from the total.
fn usage(result: &Object<'_>) -> Option<Usage> {
    let counts = result.get("usage").as_object()?;
    let given = |key| counts.get(key).u64();
    let [input, output, thought, read, written, total] =
        ["inputTokens", "outputTokens", "thoughtTokens", "cachedReadTokens", "cachedWriteTokens", "totalTokens"]
            .map(|key| given(key).unwrap_or(0));
    let cached = read.saturating_add(written);
    let rest_of_total = total.checked_sub(input.saturating_add(output));
    let includes_cache =
        cached <= input && rest_of_total.is_some_and(|rest| rest == 0 || rest == thought && rest != cached);
    let cached_apart = if includes_cache { 0 } else { cached };
    // An agent that reports a `quota` leaves its reasoning out of the total as well.
    let lacks_reasoning = thought > output
        || rest_of_total == Some(cached_apart.saturating_add(thought))
        || result.get("_meta").object().has("quota");
    Some(Usage {
        input_tokens: given("inputTokens").map(|input| if includes_cache { input - cached } else { input }),
        output_tokens: given("outputTokens")
            .map(|output| if lacks_reasoning { output.saturating_add(thought) } else { output }),
        reasoning_tokens: given("thoughtTokens"),
        cache_read_tokens: given("cachedReadTokens"),
        cache_write_tokens: given("cachedWriteTokens"),
        ..Usage::default()
    })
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

/// Returns the entries that close a turn which a crash has left open. `last` is the log from its last boundary on.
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
    // Each state of a call's input is a whole value, and the last one is all that there will be.
    let unsettled = last.iter().filter(|entry| entry.partial && matches!(entry.item, Item::ToolCall { .. }));
    let settled = unsettled.map(|call| Entry { partial: false, ..call.clone() });
    settled.chain(unanswered.into_iter().map(interrupted_result)).chain([interruption()]).collect()
}
