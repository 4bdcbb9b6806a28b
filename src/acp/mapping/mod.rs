//! Translates ACP's messages to entries and back. Nothing here does I/O.

pub mod chunks;
mod content;
mod draft;
pub mod recorder;
pub mod replay;
pub mod settings;
mod tools;
pub mod transcript;
pub mod turn;

use serde::Serialize;

use crate::model::entry::{Entry, Item};
use crate::model::json::{Json, Object};
use crate::model::recording::Start;
use crate::model::recording::live_entry;

/// Starts the name of an event that holds an update as the agent sent it.
const UPDATE_EVENT: &str = "acp/";

/// Whether updates of this kind are history, rather than the present state or a transient notice.
pub fn is_conversation(kind: &str) -> bool {
    let is_state = matches!(kind, "current_mode_update" | "config_option_update" | "session_info_update");
    !(is_state || kind == "usage_update" || is_transient(kind))
}

fn is_transient(kind: &str) -> bool {
    matches!(kind, "notice" | "available_commands_update" | "prompt_suggestions_update" | "cursor_update")
}

fn event(name: impl Into<String>, data: &impl Serialize) -> Entry {
    live_entry(Item::Event { name: name.into(), data: Some(Json::of(data)).filter(|data| !data.is_null()) })
}

/// What an entry's `meta` holds for ACP alone.
fn acp_meta(entry: &Entry) -> Object<'_> {
    entry.meta.as_ref().map(|meta| meta.node().object().get("acp").object()).unwrap_or_default()
}

/// Reads a session's folders from the params of the request that opens it.
pub fn start_of(params: &Object<'_>) -> Start {
    let directories = params.get("additionalDirectories").array().iter().filter_map(|folder| folder.string()).collect();
    Start { cwd: params.get("cwd").string(), directories, parent: None }
}
