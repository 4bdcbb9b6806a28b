//! Composes Claude Code transcripts.

use serde_json::{Value, json};

use super::with;

pub const ID: &str = "aaaaaaaa-aaaa-4aaa-8aaa-aaaaaaaaaaaa";

/// Names that transcript for `source/append`.
pub fn key() -> Value {
    json!({"format": "claude-code", "project": "-work-shop", "nativeId": ID})
}

/// A record whose uuid is also its text. An empty `parent` is null.
pub fn record(kind: &str, uuid: &str, parent: &str) -> Value {
    json!({
        "type": kind,
        "uuid": uuid,
        "parentUuid": (!parent.is_empty()).then_some(parent),
        "sessionId": ID,
        "cwd": "/work/shop",
        "timestamp": "2026-03-01T10:00:00.000Z",
        "message": {"role": kind, "content": uuid, "model": (kind == "assistant").then_some("model-a")},
    })
}

/// `record` with these members set in its message.
pub fn saying(mut record: Value, message: Value) -> Value {
    record["message"] = with(record["message"].take(), message);
    record
}

pub fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// A conversation in which the user and the assistant take turns to say `texts`.
pub fn chat(texts: &[&str]) -> String {
    let parents = std::iter::once(&"").chain(texts);
    let turns = texts.iter().zip(parents).zip(["user", "assistant"].iter().cycle());
    lines(&turns.map(|((text, parent), kind)| record(kind, text, parent)).collect::<Vec<_>>())
}

/// A conversation of `turns` records of about 4 KB each. A longer one starts with a shorter one.
pub fn long_chat(turns: usize) -> String {
    let turn = |index: usize| {
        let parent = index.checked_sub(1).map(|previous| previous.to_string()).unwrap_or_default();
        let words: String = (0..500).map(|word| format!("w{} ", (index * 7919 + word * 104_729) % 999_983)).collect();
        saying(record(["user", "assistant"][index % 2], &index.to_string(), &parent), json!({"content": words}))
    };
    lines(&(0..turns).map(turn).collect::<Vec<_>>())
}

/// `transcript` as if its session had been in `folder`.
pub fn in_folder(transcript: &str, folder: impl AsRef<std::path::Path>) -> String {
    transcript.replace("/work/shop", json!(folder.as_ref()).to_string().trim_matches('"'))
}
