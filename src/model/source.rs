//! Kept sources: the bytes of the files that a session was imported from.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::hash::Hash;
use super::id::SessionId;

const CONTINUATIONS: &str = "(continued)/";

/// A `/`-separated path that stays below the folder it is joined to, on every platform.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct SafePath(String);

impl SafePath {
    pub fn new(path: impl Into<String>) -> Result<Self, String> {
        let path = path.into();
        let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.contains(['\\', '\0']);
        let has_drive = |part: &str| part.as_bytes().get(1) == Some(&b':');
        if path.split('/').all(|part| is_plain(part) && !has_drive(part)) {
            Ok(Self(path))
        } else {
            Err(format!("{path:?} is not a plain relative path"))
        }
    }

    /// The name under which a session keeps a file of `copy`, in which an agent continued its export.
    pub fn continuation(copy: &SessionId, name: &SafePath) -> Result<Self, String> {
        Self::new(format!("{CONTINUATIONS}{copy}/{name}"))
    }

    pub fn is_continuation(&self) -> bool {
        self.0.starts_with(CONTINUATIONS)
    }

    /// The names that lead from `folder` to the file, if it lies in there.
    pub fn names_below(&self, folder: &str) -> Option<Vec<&str>> {
        Some(self.0.strip_prefix(folder)?.strip_prefix('/')?.split('/').collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for SafePath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        Self::new(path)
    }
}

impl fmt::Display for SafePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Describes one kept file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceInfo {
    /// Identifies the file within its session, wherever it was found.
    pub name: SafePath,
    /// Where its agent looks for it, below the home folder.
    pub path: SafePath,
    pub size: u64,
    pub hash: Hash,
    /// Present on the main file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub covers: Option<Coverage>,
}

impl SourceInfo {
    /// A file of lines under a name of its own, for when another version takes its place and lacks some of them.
    pub fn set_aside(&self) -> Option<Self> {
        let name = SafePath(format!("(replaced)/{}/{}", self.hash, self.name));
        self.name.0.ends_with(".jsonl").then(|| Self { path: name.clone(), name, covers: None, ..*self })
    }
}

/// How much of a session its kept sources account for. The rest was added since.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Coverage {
    /// The number of conversation records that they yield.
    pub records: u64,
    /// The body hash of the last config that they yield.
    pub config: Option<Hash>,
}
