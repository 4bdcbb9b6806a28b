//! Attributes: the facts about a session that are kept outside its log, such as its title and its folder.
//!
//! Every version of a key is kept, and the one with the highest counter counts. Its hash breaks a tie. So two copies of
//! a session merge by taking all versions of both, in any order, and a rename never collides with a turn.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checkpoint::{self, Checkpoint};
use super::entry::Entry;
use super::hash::Hash;
use super::id::{EntryId, SessionId};
use super::json::{self, Json, Node};
use super::limits;
use super::masking::Secrets;
use super::partial;
use super::time::Time;

/// The attribute keys that this version understands. Others are kept and passed on.
pub mod key {
    /// The session of an ACP agent in which this one last went on.
    pub const ACP: &str = "acp";
    /// The folders beside its own that an ACP editor has opened the session with.
    pub const ADDITIONAL_DIRECTORIES: &str = "additionalDirectories";
    pub const ARCHIVED: &str = "archived";
    pub const AUTO_TITLE: &str = "autoTitle";
    pub const BINDINGS: &str = "bindings";
    /// The name of the client that created the session.
    pub const CLIENT: &str = "client";
    pub const CREATED_AT: &str = "createdAt";
    pub const CWD: &str = "cwd";
    /// The latest [version](crate::model::document_version) of the document that the session was imported from.
    pub const DOCUMENT_VERSION: &str = "edition";
    pub const FORKED_FROM: &str = "forkedFrom";
    pub const METADATA: &str = "metadata";
    pub const ORIGIN: &str = "origin";
    /// Set on a fork whose original was not among its agent's files.
    pub const ORIGINAL_LOST: &str = "originalLost";
    pub const PARENT: &str = "parentSessionId";
    pub const PERSONA: &str = "persona";
    pub const PLANS: &str = "plans";
    /// Set once something has been erased. No source is kept for the session from then on.
    pub const SOURCES_DROPPED: &str = "sourcesDropped";
    pub const READERS: &str = "readers";
    pub const REDACTED: &str = "redacted";
    /// Where machines have had the session's project.
    pub const SIGHTINGS: &str = "sightings";
    pub const TAGS: &str = "tags";
    pub const TITLE: &str = "title";
    pub const TRASHED_AT: &str = "trashedAt";
}

/// One version of one key. A null value clears it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attribute {
    pub key: String,
    pub counter: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    pub value: Json,
}

impl Attribute {
    /// Breaks a tie between versions with the same counter.
    pub fn hash(&self) -> Hash {
        Hash::of(Json::of(self).text().as_bytes())
    }

    /// Returns the attribute with `secrets` masked. It is `None` if there is nothing to mask, or if a mask would make
    /// the value unreadable.
    pub fn masked(&self, secrets: &Secrets) -> Option<Self> {
        let (key, value) = (self.masked_key(secrets), secrets.masked_json(&self.value));
        if key.is_none() && value.is_none() {
            return None;
        }
        let key = key.unwrap_or(self.key.clone());
        let value = value.unwrap_or(self.value.clone());
        let masked = Self { key, value, at: self.at.clone(), ..*self };
        Profile::default().absorb(&masked).is_ok().then_some(masked)
    }

    pub fn without(self, secrets: &Secrets) -> Self {
        self.masked(secrets).unwrap_or(self)
    }

    /// Of all keys, only a checkpoint's holds a user's words.
    fn masked_key(&self, secrets: &Secrets) -> Option<String> {
        let name = secrets.masked_text(self.key.strip_prefix(checkpoint::KEY_PREFIX)?)?;
        Some(format!("{}{name}", checkpoint::KEY_PREFIX))
    }
}

/// A new value for a key, before it is given a counter.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub key: String,
    pub value: Json,
}

impl Change {
    pub fn hash(&self) -> Hash {
        Hash::of_parts(&[self.key.as_bytes(), self.value.text().as_bytes()])
    }

    pub fn new(key: &str, value: &impl Serialize) -> Self {
        Self { key: key.to_owned(), value: Json::of(value) }
    }
}

/// Of the changes that an agent's file records, returns those that `history` does not have yet.
///
/// So an old title in the file never undoes a later rename here, while a new one still arrives.
pub fn unseen(history: &[Attribute], observed: Vec<Change>) -> Vec<Change> {
    let mut unmatched: Vec<_> = history.iter().collect();
    let mut unseen = Vec::new();
    for change in observed {
        match unmatched.iter().position(|version| version.key == change.key && version.value == change.value) {
            Some(index) => {
                unmatched.swap_remove(index);
            }
            None => unseen.push(change),
        }
    }
    unseen
}

/// Leaves only the latest version of each partial entry's state. `attributes` are in a bundle's order.
pub fn keep_latest_partial_states(attributes: &mut Vec<Attribute>) {
    attributes.reverse();
    attributes.dedup_by(|older, newer| older.key == newer.key && older.key.starts_with(partial::KEY_PREFIX));
    attributes.reverse();
}

/// Whether `version` is a partial entry's state that a later one in `history` has replaced.
pub fn is_superseded_partial_state(version: &Attribute, history: &[Attribute]) -> bool {
    let rank = |state: &Attribute| (state.counter, state.hash().0);
    let is_later = |other: &Attribute| other.key == version.key && rank(other) > rank(version);
    version.key.starts_with(partial::KEY_PREFIX) && history.iter().any(is_later)
}

/// Names that tie a session to things in its host, such as `staffId`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Bindings(BTreeMap<String, String>);

impl Bindings {
    const SESSION_VARIABLE: &str = "SESSION_ID";

    /// Whether `name` is bound. An empty value binds nothing.
    pub fn has(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| !value.is_empty())
    }

    pub fn with(&self, name: &str, value: &str) -> Result<Self, String> {
        let mut bindings = self.0.clone();
        bindings.insert(name.to_owned(), value.to_owned());
        bindings.try_into()
    }

    pub fn as_map(&self) -> &BTreeMap<String, String> {
        &self.0
    }

    /// The environment of an agent that runs in this session.
    pub fn env(&self, session: &SessionId, prefix: &str) -> BTreeMap<String, String> {
        let bound = self.0.iter().map(|(name, value)| (variable(name), value.clone()));
        let all = bound.chain([(Self::SESSION_VARIABLE.to_owned(), session.to_string())]);
        all.map(|(name, value)| (format!("{prefix}{name}"), value)).collect()
    }
}

/// `staffId` gives `STAFF_ID`, and `apiURLBase` gives `API_URL_BASE`.
fn variable(name: &str) -> String {
    let characters: Vec<char> = name.chars().collect();
    let mut variable = String::new();
    for (index, &character) in characters.iter().enumerate() {
        let before = index.checked_sub(1).map(|previous| characters[previous]);
        let ends_acronym = characters.get(index + 1).is_some_and(char::is_ascii_lowercase);
        let starts_word =
            before.is_some_and(|c| c.is_ascii_alphanumeric() && (!c.is_ascii_uppercase() || ends_acronym));
        if character.is_ascii_uppercase() && starts_word {
            variable.push('_');
        }
        variable.push(if character.is_ascii_alphanumeric() { character.to_ascii_uppercase() } else { '_' });
    }
    variable
}

impl TryFrom<BTreeMap<String, String>> for Bindings {
    type Error = String;

    fn try_from(bindings: BTreeMap<String, String>) -> Result<Self, String> {
        if bindings.len() > limits::BINDINGS {
            return Err("a session has at most 1,000 bindings".to_owned());
        }
        let mut taken = HashSet::from([Self::SESSION_VARIABLE.to_owned()]);
        for (name, value) in &bindings {
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
                return Err(format!("binding name {name:?} must be ASCII letters, digits, `_`, `-` or `.`"));
            }
            if value.contains('\0') {
                return Err(format!("binding `{name}` holds a NUL, which no environment variable can"));
            }
            if !taken.insert(variable(name)) {
                return Err(format!("binding `{name}` would overwrite the variable {}", variable(name)));
            }
        }
        Ok(Self(bindings))
    }
}

/// A plan that the session works on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Plan {
    pub plan_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
}

/// Where an imported session was written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(deny_unknown_fields)]
pub struct Origin {
    pub format: String,
    pub native_id: String,
}

/// The session that a fork came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(deny_unknown_fields)]
pub struct ForkOrigin {
    pub session_id: SessionId,
    /// The last entry that both share, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry_id: Option<EntryId>,
}

/// The current value of each attribute.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Profile {
    pub title: Option<String>,
    /// A title that an agent made up. A given one hides it.
    pub auto_title: Option<String>,
    pub cwd: Option<String>,
    pub persona: Option<String>,
    pub client: Option<String>,
    pub bindings: Bindings,
    pub plans: Vec<Plan>,
    pub tags: Vec<String>,
    pub metadata: Option<Json>,
    pub parent: Option<SessionId>,
    pub origin: Option<Origin>,
    pub forked_from: Option<ForkOrigin>,
    pub original_lost: bool,
    pub redacted: bool,
    pub created_at: Option<Time>,
    pub archived: bool,
    pub trashed_at: Option<Time>,
    pub sources_dropped: bool,
    /// When an attribute last changed.
    pub updated_at: Option<Time>,
}

impl Profile {
    /// Takes in the current version of a key, or says why its value is of the wrong shape.
    pub fn absorb(&mut self, attribute: &Attribute) -> Result<(), String> {
        let value = &attribute.value;
        match attribute.key.as_str() {
            key::TITLE => self.title = value.decode()?,
            key::AUTO_TITLE => self.auto_title = value.decode()?,
            key::CWD => self.cwd = value.decode()?,
            key::PERSONA => self.persona = value.decode()?,
            key::CLIENT => self.client = value.decode()?,
            key::BINDINGS => self.bindings = value.decode::<Option<_>>()?.unwrap_or_default(),
            key::PLANS => {
                let plans = value.decode::<Option<Vec<Node<'_>>>>()?.unwrap_or_default();
                self.plans = plans.into_iter().map(json::decode_known).collect::<Result<_, _>>()?;
            }
            key::TAGS => self.tags = value.decode::<Option<_>>()?.unwrap_or_default(),
            key::METADATA => self.metadata = value.decode()?,
            key::PARENT => self.parent = value.decode()?,
            key::ORIGIN => self.origin = value.decode()?,
            key::FORKED_FROM => self.forked_from = value.decode()?,
            key::ORIGINAL_LOST => self.original_lost = value.decode::<Option<_>>()?.unwrap_or_default(),
            key::REDACTED => self.redacted = value.decode::<Option<_>>()?.unwrap_or_default(),
            key::CREATED_AT => self.created_at = value.decode()?,
            key::ARCHIVED => self.archived = value.decode::<Option<_>>()?.unwrap_or_default(),
            key::TRASHED_AT => self.trashed_at = value.decode()?,
            key::SOURCES_DROPPED => self.sources_dropped = value.decode::<Option<_>>()?.unwrap_or_default(),
            // A profile does not hold these two kinds. They are decoded only to check their shape.
            name if name.starts_with(checkpoint::KEY_PREFIX) => drop(value.decode::<Option<Checkpoint>>()?),
            name if name.starts_with(partial::KEY_PREFIX) => drop(Entry::from_body(value)?),
            _ => {}
        }
        // Archiving or deleting a session does not count as an update, or it would save the session from a prune.
        if ![key::ARCHIVED, key::TRASHED_AT].contains(&attribute.key.as_str()) {
            self.updated_at = Time::latest(self.updated_at.as_ref(), attribute.at.as_ref());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::variable;

    #[test]
    fn binding_names_become_variables() {
        let names = ["staffId", "apiURLBase", "goal_id", "team-lead.id", "s3Key", "TASK_ID"];
        assert_eq!(names.map(variable), ["STAFF_ID", "API_URL_BASE", "GOAL_ID", "TEAM_LEAD_ID", "S3_KEY", "TASK_ID"]);
    }
}
