//! From ACP's messages to entries and back, with no I/O.

mod content;
mod draft;
pub mod recorder;
pub mod replay;
pub mod settings;
mod tools;
pub mod transcript;
pub mod turn;

use serde::{Serialize, Serializer};

use crate::model::entry::{Entry, Item};
use crate::model::json::{Json, Object};
use crate::model::recording::live_entry;

/// Starts the name of an event that holds an update as the agent sent it.
const UPDATE_EVENT: &str = "acp/";

/// Whether updates of this kind are history, rather than the present state or passing news.
pub fn is_conversation(kind: &str) -> bool {
    let is_state = matches!(kind, "current_mode_update" | "config_option_update" | "session_info_update");
    !(is_state || kind == "usage_update" || is_passing(kind))
}

fn is_passing(kind: &str) -> bool {
    matches!(kind, "notice" | "available_commands_update" | "prompt_suggestions_update" | "cursor_update")
}

/// `object` with `key` set to `value`, or without it if that is null. All else stays as it is.
pub fn with_member(object: &Object<'_>, key: &str, value: &impl Serialize) -> Json {
    struct InOrder<'a>(Vec<(&'a str, Json)>);

    impl Serialize for InOrder<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
        }
    }

    let mut value = Some(Json::of(value)).filter(|value| !value.is_null());
    let mut members = Vec::new();
    for (name, node) in object.iter() {
        members.extend(if name == key { value.take() } else { Some(node.to_json()) }.map(|value| (name, value)));
    }
    members.extend(value.map(|value| (key, value)));
    Json::of(&InOrder(members))
}

fn event(name: impl Into<String>, data: &impl Serialize) -> Entry {
    live_entry(Item::Event { name: name.into(), data: Some(Json::of(data)).filter(|data| !data.is_null()) })
}

/// What an entry's `meta` holds for ACP alone.
fn acp_meta(entry: &Entry) -> Object<'_> {
    entry.meta.as_ref().map(|meta| meta.node().object().get("acp").object()).unwrap_or_default()
}
