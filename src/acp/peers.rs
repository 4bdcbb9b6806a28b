//! What the editor and the agent have said in `initialize` that they can do.

use std::ffi::OsString;
use std::path::Path;

use super::mapping::replay::Display;
use crate::model::id::derived_uuid;
use crate::model::json::{Json, Members, Object, with_member};

/// What every agent can do behind the proxy, besides `session/load`.
const ADDED: [&str; 3] = ["list", "resume", "delete"];

pub struct Peers {
    /// Tells one agent from another, since their session ids and modes have nothing in common.
    pub agent: String,
    pub loads: bool,
    pub resumes: bool,
    pub lists: bool,
    pub deletes: bool,
    pub closes: bool,
    pub display: Display,
}

impl Peers {
    /// `None` unless the two have agreed on protocol 1.
    pub fn new(params: &Object<'_>, result: &Object<'_>, command: &[OsString]) -> Option<Self> {
        result.get("protocolVersion").u64().filter(|&version| version == 1)?;
        let capabilities = result.get("agentCapabilities").object();
        let sessions = capabilities.get("sessionCapabilities").object();
        Some(Self {
            agent: result.get("agentInfo").object().get("name").string().unwrap_or_else(|| name_of(command)),
            loads: capabilities.get("loadSession").is_true(),
            resumes: sessions.has("resume"),
            lists: sessions.has("list"),
            deletes: sessions.has("delete"),
            closes: sessions.has("close"),
            display: Display::of(&params.get("clientCapabilities").object()),
        })
    }
}

/// The agent's answer to `initialize`, with what the proxy adds.
pub fn advertise(result: &Object<'_>) -> Json {
    let capabilities = result.get("agentCapabilities").object();
    let sessions = ADDED.iter().fold(capabilities.get("sessionCapabilities").to_json(), |sessions, name| {
        let members = sessions.node().object();
        if members.has(name) { sessions.clone() } else { with_member(&members, name, &Members::default()) }
    });
    let capabilities = with_member(&capabilities, "sessionCapabilities", &sessions);
    with_member(result, "agentCapabilities", &with_member(&capabilities.node().object(), "loadSession", &true))
}

/// The arguments tell `node a.js` from `node b.js`. They may hold a key, so only a digest of them is kept.
fn name_of(command: &[OsString]) -> String {
    let program = command.first().and_then(|program| Path::new(program).file_name()).unwrap_or_default();
    let arguments: Vec<_> = command.iter().skip(1).map(|argument| argument.as_encoded_bytes()).collect();
    format!("{}-{}", program.display(), &derived_uuid(&arguments)[..8])
}
