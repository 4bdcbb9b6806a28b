//! The one error type. Its kind tells a caller what it can do next.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hash::Hash;
use super::id::SessionId;
use super::problem::{FieldProblem, FileProblem, ProblemCode};
use super::report::ImportReport;
use super::sync_report::SyncReport;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ErrorKind {
    /// The message is not JSON, or not UTF-8.
    ParseError,
    /// The message is not a JSON-RPC request, or comes at the wrong point of the lifecycle.
    InvalidRequest,
    MethodNotFound,
    /// A param is missing, unknown or malformed.
    InvalidParams,
    /// `initialize` has not succeeded yet.
    NotInitialized,
    Cancelled,
    /// A bug in Threadkeep.
    Internal,
    /// Repair the fields in `problems`, with `overrides` or a patch.
    InvalidConfig,
    /// Ask the user, then name the fields of `problems` in `accept`.
    ConsentRequired,
    /// The session lacks a binding that `requireBindings` names.
    MissingBinding,
    NotFound,
    /// The session is not as the caller believed. Read it again.
    Conflict,
    /// Another process holds the session. Try again once it has let go, or switch without `exclusive`.
    Busy,
    ImportFailed,
    ExportFailed,
    TooLarge,
    /// The database cannot be read or written. Nothing was changed.
    Storage,
    /// The remote cannot be reached, or refuses us. Both sides are whole, and a retry is harmless.
    Remote,
    /// The sessions in `problems` could not be moved. The others were.
    SyncFailed,
    /// `config.toml` cannot be read. The message names the line.
    InvalidSettings,
    /// A later version has changed the database so that this one cannot use it. Nothing was changed.
    SchemaTooNew,
}

/// What an error carries besides its kind.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Details {
    Fields {
        problems: Vec<FieldProblem>,
    },
    Import(ImportReport),
    Sync(SyncReport),
    Head {
        /// The session's actual head.
        head: Hash,
    },
    #[serde(rename_all = "camelCase")]
    Versions {
        /// The oldest schema version that may use the database.
        required_version: usize,
        /// The schema version of this Threadkeep.
        supported_version: usize,
    },
    None {},
}

/// What to do about an error, where the protocol and the command line have different words for that.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Advice {
    ListSessions,
    ListRemote,
    NameRemote,
    Undelete,
    Overwrite,
    BridgeDamage,
}

impl Advice {
    fn in_protocol(self) -> &'static str {
        match self {
            Self::ListSessions => "session/list gives the ids",
            Self::ListRemote => "see remote/list",
            Self::NameRemote => "give `remote`, or set one in config.toml",
            Self::Undelete => "session/undelete brings it back",
            Self::Overwrite => "choose another path, or set `overwrite`",
            Self::BridgeDamage => "import it without `strict` to bridge the damage",
        }
    }
}

/// Where our own database is damaged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Damage {
    Somewhere,
    In(SessionId),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub advice: Option<Advice>,
    pub damage: Option<Damage>,
    pub details: Box<Details>,
}

impl std::error::Error for Error {}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match self.advice {
            Some(advice) => write!(f, "; {}", advice.in_protocol()),
            None => Ok(()),
        }
    }
}

impl From<ErrorKind> for ProblemCode {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::TooLarge => Self::TooLarge,
            ErrorKind::Conflict => Self::Conflict,
            _ => Self::Refused,
        }
    }
}

impl From<FileProblem> for Error {
    fn from(problem: FileProblem) -> Self {
        let error = Self::import(&problem);
        error.with_details(Details::Import(ImportReport { problems: vec![problem], ..ImportReport::default() }))
    }
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), advice: None, damage: None, details: Box::new(Details::None {}) }
    }

    pub fn with_details(self, details: Details) -> Self {
        Self { details: Box::new(details), ..self }
    }

    pub fn advising(self, advice: Advice) -> Self {
        Self { advice: Some(advice), ..self }
    }

    /// An error whose message lists every problem after `summary`.
    pub fn fields(kind: ErrorKind, summary: &str, problems: Vec<FieldProblem>) -> Self {
        let listed: Vec<_> = problems.iter().map(|p| format!("{}: {}", p.field, p.message)).collect();
        Self::new(kind, format!("{summary}: {}", listed.join("; "))).with_details(Details::Fields { problems })
    }

    pub fn invalid_param(field: impl Into<String>, message: impl Display) -> Self {
        Self::in_param(FieldProblem::new(field, ProblemCode::Invalid, message))
    }

    pub fn in_param(problem: FieldProblem) -> Self {
        Self::fields(ErrorKind::InvalidParams, "invalid params", vec![problem])
    }

    pub fn field_problems(&self) -> &[FieldProblem] {
        if let Details::Fields { problems } = &*self.details { problems } else { &[] }
    }

    pub fn file_problems(&self) -> &[FileProblem] {
        if let Details::Import(report) = &*self.details { &report.problems } else { &[] }
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn conflict(message: impl Display) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub fn import(message: impl Display) -> Self {
        Self::new(ErrorKind::ImportFailed, message)
    }

    pub fn export(message: impl Display) -> Self {
        Self::new(ErrorKind::ExportFailed, message)
    }

    pub fn too_large(message: impl Display) -> Self {
        Self::new(ErrorKind::TooLarge, message)
    }

    pub fn storage(message: impl Display) -> Self {
        Self::new(ErrorKind::Storage, message)
    }

    /// The error for damage to our database. The advice is in the message itself, so that it stays when the error
    /// becomes a line of a report.
    pub fn damaged(cause: impl Display) -> Self {
        let message = format!("the database is damaged ({cause}); `threadkeep restore` brings back what it can");
        Self { damage: Some(Damage::Somewhere), ..Self::storage(message) }
    }

    pub fn is_damage(&self) -> bool {
        self.damage.is_some()
    }

    /// Names the session that was being read, if the error is about damage and names none yet.
    pub fn in_session(self, id: &SessionId) -> Self {
        match self.damage {
            Some(Damage::Somewhere) => {
                Self { damage: Some(Damage::In(id.clone())), ..self.context(format_args!("session {id}")) }
            }
            _ => self,
        }
    }

    /// Whether it is about the whole call, so that going on with the next session is of no use.
    pub fn stops_all(&self) -> bool {
        use ErrorKind::{Cancelled, Remote, SchemaTooNew, Storage};
        matches!(self.kind, Cancelled | Storage | SchemaTooNew | Remote) && !self.is_damage()
    }

    pub fn sync(message: impl Display) -> Self {
        Self::new(ErrorKind::SyncFailed, message)
    }

    /// Unwraps the error of an `io::Read` whose bytes come from the store or the remote. Such a reader wraps our own
    /// errors.
    pub fn of_reading(error: std::io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::storage)
    }

    /// Names the file at fault, unless the error names one already.
    pub fn in_file(self, path: &str, line: Option<u64>) -> Self {
        if matches!(*self.details, Details::Import(_)) {
            return self;
        }
        Self { kind: self.kind, ..FileProblem::new(path, line, self.kind.into(), &self).into() }
    }

    /// Puts `context` in front of the message.
    pub fn context(self, context: impl Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }
}
