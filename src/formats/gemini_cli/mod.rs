//! Gemini CLI: a log of edits to a list of messages, in `.gemini/tmp/<project>/chats/session-*.jsonl`.
//!
//! Older versions wrote the list itself, as one JSON document.

mod files;
mod history;
mod message;
mod project;
mod read;
mod write;

pub(super) use write::EXPORTER;

use super::Format;
use super::importer::{Importer, Recognition};
use crate::model::json::Object;
use crate::model::time::Time;

const ROOT: &str = ".gemini/tmp";
const CHATS: &str = "chats";
const PROVIDER: &str = "google";
/// The reply that the agent puts after a summary. Nothing else marks a compression.
const ACKNOWLEDGEMENT: &str = "Got it. Thanks for the additional context!";

pub(super) const IMPORTER: Importer = Importer {
    format: Format::GeminiCli,
    roots: &[".gemini/tmp/*/chats"],
    names_transcript,
    has_sidecar_folder: false,
    recognise,
    claims: |_, _| false,
    gather: files::gather,
};

fn names_transcript(name: &str) -> bool {
    let is_dated = name.strip_prefix("session-").is_some_and(|rest| rest.get(10..11) == Some("T"));
    is_dated && (name.ends_with(".json") || name.ends_with(".jsonl"))
}

/// Each start of the agent writes a header and its context, so those alone make no session.
fn recognise(record: &Object<'_>) -> Recognition {
    let is_message = record.has("id") && record.has("content");
    let messages = match record.get("$set").as_object() {
        Some(changes) => changes.get("messages"),
        None if is_header(record) => record.get("messages"),
        None if is_message && is_conversation(record) => return Recognition::Session,
        None if is_message && ["user", "info", "warning", "error"].contains(&&*record.tag("type")) => {
            return Recognition::Bookkeeping;
        }
        None if record.has("$patch") || record.has("$rewindTo") => return Recognition::Bookkeeping,
        None => return Recognition::Foreign,
    };
    let has_conversation = messages.array().into_iter().any(|message| is_conversation(&message.object()));
    if has_conversation { Recognition::Session } else { Recognition::Bookkeeping }
}

fn is_header(record: &Object<'_>) -> bool {
    record.has("sessionId") && record.has("projectHash")
}

fn is_conversation(message: &Object<'_>) -> bool {
    match &*message.tag("type") {
        "user" => !message::is_context(&message::text(message.get("content"))),
        kind => kind == "gemini",
    }
}

/// The name that the agent gives a session's file, without its extension.
fn file_stem(id: &str, started: &Time) -> String {
    let minute = started.instant().strftime("%Y-%m-%dT%H-%M");
    format!("session-{minute}-{}", file_safe(id).chars().take(8).collect::<String>())
}

/// An id as the agent spells it in a path.
fn file_safe(id: &str) -> String {
    id.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect()
}
