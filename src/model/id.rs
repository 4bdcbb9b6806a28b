//! Session and entry ids: chosen by a caller, generated, or derived so that every machine agrees.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::hash::Hash;
use super::limits;

macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            /// A new UUIDv7.
            pub fn generate() -> Self {
                Self(Uuid::now_v7().to_string())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                check(text).map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

id_type! {
    /// Names a session: 1 to 256 bytes of text without control characters.
    SessionId
}
id_type! {
    /// Names an entry within its session: 1 to 256 bytes of text without control characters.
    EntryId
}

fn check(text: String) -> Result<String, String> {
    if text.is_empty() || text.len() > limits::ID_BYTES || text.contains(char::is_control) {
        return Err(format!("an id is 1 to {} bytes of text without control characters", limits::ID_BYTES));
    }
    Ok(text)
}

/// A UUID that depends on `parts` alone. It is marked as version 4, which every agent accepts.
pub fn derived_uuid(parts: &[&[u8]]) -> String {
    uuid::Builder::from_random_bytes(Hash::of_parts(parts).prefix()).into_uuid().to_string()
}

impl SessionId {
    /// The id of an imported session. `subpath` is empty except for a subagent without an id of its own.
    pub fn imported(format: &str, native_id: &str, subpath: &str) -> Self {
        Self(derived_uuid(&[b"import", format.as_bytes(), native_id.as_bytes(), subpath.as_bytes()]))
    }

    /// The id of the fork that leaves this session with the record `first_difference`.
    pub fn diverged_at(&self, first_difference: &Hash) -> Self {
        Self(derived_uuid(&[b"divergence", self.0.as_bytes(), &first_difference.0]))
    }

    /// The id of this session's redacted copy, which must never be taken for a version of it.
    pub fn redacted(&self) -> Self {
        Self(derived_uuid(&[b"redacted", self.0.as_bytes()]))
    }

    /// The id of the session in `project` that has the same native id as this one, which lies in another.
    pub fn in_project(&self, project: &str) -> Self {
        Self(derived_uuid(&[b"project", self.0.as_bytes(), project.as_bytes()]))
    }

    /// The id of this subagent's copy under a fork of its parent.
    pub fn under(&self, fork: &SessionId) -> Self {
        Self(derived_uuid(&[b"subagent", fork.0.as_bytes(), self.0.as_bytes()]))
    }
}

impl EntryId {
    /// The id of an imported entry, from the first bytes of a hash.
    pub fn from_bytes(bytes: [u8; 8]) -> Self {
        Self(format!("{:016x}", u64::from_be_bytes(bytes)))
    }

    /// Whether it has the form that [`Self::from_bytes`] gives.
    pub fn is_derived(&self) -> bool {
        self.0.len() == 16 && self.0.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    }

    /// The id for the record `digest`, to which a rewritten file has given this entry's id.
    pub fn rewritten_as(&self, digest: &Hash) -> Self {
        Self::from_bytes(Hash::of_parts(&[b"rewritten", self.0.as_bytes(), &digest.0]).prefix())
    }
}
