//! What the editor and the agent have said in `initialize` that they can do.

use std::ffi::OsString;
use std::path::Path;

use super::mapping::replay::EditorFeatures;
use crate::model::id::derived_uuid;
use crate::model::json::{Json, Members, Object, with_member};

/// What every agent can do behind the proxy, besides `session/load`.
const ADDED_CAPABILITIES: [&str; 3] = ["list", "resume", "delete"];

pub struct Peers {
    /// Tells one agent from another, since their session ids and modes have nothing in common.
    pub agent: String,
    pub can_load: bool,
    pub can_resume: bool,
    pub can_list: bool,
    pub can_delete: bool,
    pub can_close: bool,
    pub editor: EditorFeatures,
}

impl Peers {
    /// `None` unless the two have agreed on protocol 1.
    pub fn new(params: &Object<'_>, result: &Object<'_>, command: &[OsString]) -> Option<Self> {
        if result.get("protocolVersion").u64() != Some(1) {
            return None;
        }
        let capabilities = result.get("agentCapabilities").object();
        let sessions = capabilities.get("sessionCapabilities").object();
        Some(Self {
            agent: result.get("agentInfo").object().get("name").string().unwrap_or_else(|| name_of(command)),
            can_load: capabilities.get("loadSession").is_true(),
            can_resume: sessions.has("resume"),
            can_list: sessions.has("list"),
            can_delete: sessions.has("delete"),
            can_close: sessions.has("close"),
            editor: EditorFeatures::of(&params.get("clientCapabilities").object()),
        })
    }
}

/// The agent's answer to `initialize`, with what the proxy adds.
pub fn advertise(result: &Object<'_>) -> Json {
    let capabilities = result.get("agentCapabilities").object();
    let mut sessions = capabilities.get("sessionCapabilities").to_json();
    for name in ADDED_CAPABILITIES {
        if !sessions.node().object().has(name) {
            let with_added = with_member(&sessions.node().object(), name, &Members::default());
            sessions = with_added;
        }
    }
    let capabilities = with_member(&capabilities, "sessionCapabilities", &sessions);
    with_member(result, "agentCapabilities", &with_member(&capabilities.node().object(), "loadSession", &true))
}

/// Makes up a name for an agent that gives none.
///
/// The arguments tell `node a.js` from `node b.js`. They may hold a key, so only a digest of them is kept.
fn name_of(command: &[OsString]) -> String {
    let program = command.first().and_then(|program| Path::new(program).file_name()).unwrap_or_default();
    let arguments: Vec<_> = command.iter().skip(1).map(|argument| argument.as_encoded_bytes()).collect();
    format!("{}-{}", program.display(), &derived_uuid(&arguments)[..8])
}
