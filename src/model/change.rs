//! What subscribers are told of a change to a session.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::attribute::key;
use super::hash::Hash;
use super::id::SessionId;
use super::record::Op;
use super::{checkpoint, partial};

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionChange {
    pub session_id: SessionId,
    pub kind: ChangeKind,
    /// The session's head now, unless it is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<Hash>,
    /// What has changed. It is empty if the session was only used.
    pub fields: BTreeSet<ChangedField>,
    /// The name of the client that made the change. It is absent if several did, or if none is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ChangeKind {
    /// It is new, or back from the trash.
    Created,
    Changed,
    /// It is in the trash, or gone for good.
    Deleted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ChangedField {
    /// An entry was added, revised or excluded, or another branch became the active one.
    Entries,
    Config,
    /// Usage that belongs to no entry.
    Usage,
    /// The given title, or the agent's own.
    Title,
    Cwd,
    Persona,
    Bindings,
    Plans,
    Tags,
    Metadata,
    Checkpoints,
    ParentSessionId,
    Archived,
    TrashedAt,
}

impl ChangedField {
    pub fn of_record(op: &Op) -> Self {
        match op {
            Op::Config => Self::Config,
            _ if op.is_conversation() => Self::Entries,
            _ => Self::Usage,
        }
    }

    /// `None` for an attribute that callers do not see change.
    pub fn of_attribute(name: &str) -> Option<Self> {
        Some(match name {
            key::TITLE | key::AUTO_TITLE => Self::Title,
            key::CWD => Self::Cwd,
            key::PERSONA => Self::Persona,
            key::BINDINGS => Self::Bindings,
            key::PLANS => Self::Plans,
            key::TAGS => Self::Tags,
            key::METADATA => Self::Metadata,
            key::PARENT => Self::ParentSessionId,
            key::ARCHIVED => Self::Archived,
            key::TRASHED_AT => Self::TrashedAt,
            _ if name.starts_with(checkpoint::KEY_PREFIX) => Self::Checkpoints,
            _ if name.starts_with(partial::KEY_PREFIX) => Self::Entries,
            _ => return None,
        })
    }
}

impl SessionChange {
    /// Takes in a later change to the same session.
    pub fn absorb(&mut self, later: Self) {
        // A session that was created and then changed is still new to the client.
        if later.kind != ChangeKind::Changed {
            self.kind = later.kind;
        }
        self.fields.extend(later.fields);
        if self.client != later.client {
            self.client = None;
        }
    }
}
