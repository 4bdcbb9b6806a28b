//! Reads a tape. Each line gives exactly one entry, because agentkit counts windows in lines.

use crate::agents::kit::{AddedEntry, Input, Transcript};
use crate::formats::lines;
use crate::model::content::{Block, Content, Part, Thinking};
use crate::model::entry::{Entry, HANDOFF, Item, Kept, Role};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::json::{Json, Node, Object};
use crate::model::time::Time;

/// Tells one line from another.
pub type LineDigest = [u8; 16];

/// Adds the tape's entries, and returns them in order.
pub fn read(transcript: &mut Transcript<'_>, tape: &Input) -> Result<Vec<AddedEntry>> {
    let mut entries = Vec::new();
    transcript.read_lines(tape, |transcript, line| {
        let entry = entry(transcript, line);
        entries.push(transcript.add(transcript.tip(), &line.get("id").to_plain_text(), entry)?);
        Ok(())
    })?;
    Ok(entries)
}

/// A digest of each line. It ignores the spelling of the JSON, which changes when agentkit copies a tape into a
/// checkpoint.
pub fn digests(tape: &Input) -> Result<Vec<LineDigest>> {
    let mut digests = Vec::new();
    lines::for_each_record(tape, |line| {
        let [id, kind, payload] = ["id", "kind", "payload"].map(|key| {
            let spelled = line.get(key).text();
            serde_json::from_str(spelled).map_or_else(|_| spelled.to_owned(), |v: serde_json::Value| v.to_string())
        });
        digests.push(Hash::of_parts(&[id.as_bytes(), kind.as_bytes(), payload.as_bytes()]).prefix());
    })?;
    Ok(digests)
}

fn entry(transcript: &mut Transcript<'_>, line: &Object<'_>) -> Entry {
    let meta = line.get("meta").object();
    let is_from_child = is_truthy(meta.get("skip_context"));
    let item = item(transcript, line, is_from_child);
    let is_hidden_anchor = matches!(&item, Item::Anchor { anchor_type, .. }
        if matches!(anchor_type.as_str(), "fold" | "topic_end") || is_truthy(meta.get("skip")));
    let timestamp = line.get("timestamp");
    Entry {
        at: timestamp.f64().map_or_else(|| timestamp.time(), |seconds| Time::from_millis((seconds * 1e3) as i64)),
        excluded: is_from_child || is_hidden_anchor,
        meta: line.get("meta").json(),
        ..item.into()
    }
}

fn item(transcript: &mut Transcript<'_>, line: &Object<'_>, is_from_child: bool) -> Item {
    let (Some(kind), Some(payload)) = (line.get("kind").str(), line.get("payload").as_object()) else {
        transcript.problem("the line lacks its `kind` or `payload`; an event stands in its place");
        return Item::Event { name: "gap".to_owned(), data: line.get("payload").json() };
    };
    let event = |name: &str| Item::Event { name: name.to_owned(), data: line.get("payload").json() };
    // Where two keys are tried, the second is that of the tapes with integer ids.
    match &*kind {
        "message" if payload.tag("role") == "tool" && payload.has("tool_call_id") => tool_result(&payload),
        "message" => message(&payload, is_from_child),
        "tool_call" => Item::ToolCall {
            call_id: payload.first_of(&["id", "call_id"]).to_plain_text(),
            name: payload.first_of(&["name", "tool"]).to_plain_text(),
            input: payload.first_of(&["arguments", "args"]).json().unwrap_or_else(|| Json::of(&serde_json::Map::new())),
        },
        "tool_result" => tool_result(&payload),
        "anchor" => {
            let state = payload.get("state");
            let summaries = [payload.get("content"), state.object().get("summary"), state];
            Item::Anchor {
                anchor_type: anchor_type(transcript, line, &payload),
                content: summaries
                    .into_iter()
                    .find(|summary| !summary.is_null())
                    .map(Node::to_plain_text)
                    .unwrap_or_default()
                    .into(),
                kept: Kept::Nothing {},
            }
        }
        "event" => event(payload.get("name").str().as_deref().unwrap_or("event")),
        other => {
            transcript.unknown(other);
            event(other)
        }
    }
}

fn message(payload: &Object<'_>, is_from_child: bool) -> Item {
    let said = payload.get("content").to_plain_text();
    let content = match payload.get("reasoning_content").string().filter(|reasoning| !reasoning.is_empty()) {
        None => Content::Text(said),
        Some(text) => {
            let thinking = Block::from(Part::Thinking(Thinking { text, ..Thinking::default() }));
            Content::Blocks(std::iter::once(thinking).chain((!said.is_empty()).then(|| Block::text(said))).collect())
        }
    };
    match &*payload.tag("role") {
        "assistant" => Item::message(Role::Assistant, content),
        "system" => Item::message(Role::System, content),
        "user" if !is_from_child => Item::message(Role::User, content),
        _ => Item::synthetic(Role::User, content),
    }
}

fn tool_result(payload: &Object<'_>) -> Item {
    Item::ToolResult {
        call_id: payload.first_of(&["tool_call_id", "call_id"]).to_plain_text(),
        content: payload.first_of(&["content", "result"]).to_plain_text().into(),
        is_error: None,
    }
}

/// An anchor's type, found as agentkit finds it: an `anchor_type` comes before the flag `is_handoff`.
fn anchor_type(transcript: &mut Transcript<'_>, line: &Object<'_>, payload: &Object<'_>) -> String {
    let meta = line.get("meta").object();
    let stated = [line, &meta].into_iter().map(|holder| holder.get("anchor_type")).find(|stated| !stated.is_null());
    let has_integer_id = line.get("id").u64().is_some();
    let name = match stated.map(Node::str) {
        Some(Some(stated)) => stated,
        Some(None) => {
            transcript.problem("the anchor's type is not a string; it is read as `context`");
            "context".into()
        }
        None if is_truthy(meta.get("is_handoff")) || has_integer_id && payload.tag("name") == HANDOFF => HANDOFF.into(),
        None => "context".into(),
    };
    match &*name {
        "topic_initial" => "topic_start",
        "topic_finalized" => "topic_end",
        other => other,
    }
    .to_owned()
}

/// Whether Python takes the value for true.
fn is_truthy(value: Node<'_>) -> bool {
    !matches!(value.to_json().text(), "null" | "false" | "\"\"" | "[]" | "{}") && value.f64() != Some(0.0)
}
