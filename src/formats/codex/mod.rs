//! Codex: logs in `.codex/sessions/<year>/<month>/<day>/rollout-*.jsonl`, which may continue one another.

mod files;
mod history;
mod item;
mod read;
mod rollout;
mod settings;
mod site;
mod usage;
mod write;

pub(super) use write::EXPORTER;

use super::Format;
use super::importer::{Importer, Recognition};
use crate::model::json::Object;

const ROOT: &str = ".codex/sessions";
const ARCHIVE: &str = ".codex/archived_sessions";
/// Holds the titles of all threads.
const INDEX: &str = ".codex/session_index.jsonl";
const DEFAULT_PROVIDER: &str = "openai";

pub(super) const IMPORTER: Importer = Importer {
    format: Format::Codex,
    roots: &[ROOT, ARCHIVE],
    names_transcript: is_rollout_name,
    has_sidecar_folder: false,
    recognise,
    claims: |_, _| false,
    gather: files::gather,
};

/// Record types that say nothing to a model, or whose content the agent makes anew on resume.
const BOOKKEEPING: &[&str] =
    &["event_msg", "inter_agent_communication_metadata", "token_usage_record", "turn_context", "world_state"];

fn recognise(record: &Object<'_>) -> Recognition {
    match &*record.tag("type") {
        _ if meta_of(record).is_some() => Recognition::Session,
        "response_item" if record.has("payload") => Recognition::Session,
        kind if BOOKKEEPING.contains(&kind) => Recognition::Bookkeeping,
        _ => Recognition::Foreign,
    }
}

fn is_rollout_name(name: &str) -> bool {
    name.starts_with("rollout-") && name.ends_with(".jsonl")
}

/// The fields of a record that opens a thread. The earliest versions wrote them bare.
fn meta_of<'a>(record: &Object<'a>) -> Option<Object<'a>> {
    let meta = match &*record.tag("type") {
        "session_meta" => record.get("payload").object(),
        "" if record.member("instructions").is_some() && record.has("timestamp") => record.clone(),
        _ => return None,
    };
    (!meta.tag("id").is_empty()).then_some(meta)
}
