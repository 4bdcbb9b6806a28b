//! The problems that an error or a report lists. Programs go by a problem's code; its message is for people.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::SessionId;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ProblemCode {
    /// A config field or a binding is required, and absent.
    Missing,
    /// A param or a config field is absent, unknown, or has a value that it cannot have.
    Invalid,
    /// The provider is neither built in nor named in `config.toml`.
    UnknownProvider,
    /// The host did not declare this provider or model, or the agent would not take this setting.
    NotOffered,
    /// The approval or the sandbox is looser than the host allows.
    AboveMaximum,
    /// The value looks like a key or a password, which are never stored.
    HoldsCredential,
    /// The value came from outside, and the user has not accepted it.
    NeedsConsent,
    /// The session has no folder, or it is not on this machine.
    FolderMissing,
    /// The file could not be opened or read.
    Unreadable,
    /// No reader is sure that the file is its agent's.
    Unrecognised,
    /// A part of the file is damaged, or contradicts the rest.
    Damaged,
    /// The file ends in the middle of a line, as it does while an agent writes to it.
    Unfinished,
    TooLarge,
    /// The session kept changing, or is open elsewhere. Try again later.
    Conflict,
    /// The file or the session was understood, but cannot be taken as it is.
    Refused,
}

/// One field at fault.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct FieldProblem {
    pub field: String,
    pub code: ProblemCode,
    pub message: String,
    /// With `needsConsent`: the value to ask the user about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

impl FieldProblem {
    pub fn new(field: impl Into<String>, code: ProblemCode, message: impl Display) -> Self {
        Self { field: field.into(), code, message: message.to_string(), value: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileProblem {
    pub path: String,
    /// Counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    pub code: ProblemCode,
    pub message: String,
}

impl FileProblem {
    pub fn new(path: &str, line: Option<u64>, code: ProblemCode, message: impl Display) -> Self {
        Self { path: path.to_owned(), line, code, message: message.to_string() }
    }
}

impl Display for FileProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.path, self.message),
            None => write!(f, "{}: {}", self.path, self.message),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionProblem {
    pub session_id: SessionId,
    pub code: ProblemCode,
    pub message: String,
}
