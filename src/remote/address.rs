//! Which remote a user means.

use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{folder, postgres};
use crate::model::error::{Error, Result};
use crate::os::paths;

/// A folder such as `~/Sync/threadkeep`. Or a PostgreSQL database: a URL such as
/// `postgres://user@host/database?sslmode=verify-full`, or libpq's `key=value` pairs.
// It may hold a password, so it cannot be printed.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct RemoteUrl(String);

impl From<String> for RemoteUrl {
    fn from(url: String) -> Self {
        Self(url)
    }
}

impl fmt::Debug for RemoteUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RemoteUrl")
    }
}

impl RemoteUrl {
    /// Whether it names a folder that depends on where the process runs.
    pub fn is_relative_folder(&self) -> bool {
        self.folder().is_some_and(|folder| folder.is_relative())
    }

    /// The folder that it names, if it names one. A bare name counts only if that folder exists. Otherwise a mistyped
    /// URL would become a folder's name, password and all.
    fn folder(&self) -> Option<PathBuf> {
        let path = Path::new(&self.0);
        if let Ok(below) = path.strip_prefix("~") {
            return Some(std::env::home_dir()?.join(below));
        }
        if self.0.starts_with("file://") {
            return url::Url::parse(&self.0).ok()?.to_file_path().ok();
        }
        let is_path = path.has_root() || path.starts_with(".") || path.starts_with("..");
        (is_path || path.is_dir()).then(|| path.to_owned())
    }
}

/// What this machine has for a folder, outside it.
#[derive(Debug, Clone)]
pub struct LocalFiles {
    /// The folder's index lies beside it.
    pub database: PathBuf,
    /// Where the key is, if there is one.
    pub key_file: Option<folder::KeyFile>,
}

pub enum Address {
    Postgres(Box<postgres::Address>),
    Folder(folder::Address),
}

impl Address {
    pub fn parse(url: &RemoteUrl, local: LocalFiles) -> Result<Self> {
        let Some(folder) = url.folder() else {
            return Ok(Self::Postgres(Box::new(postgres::Address::parse(&url.0)?)));
        };
        let absolute = std::path::absolute(folder).map_err(|error| Error::invalid_param("remote", error))?;
        let path = paths::usual_spelling(&PathBuf::from_iter(absolute.components()));
        Ok(Self::Folder(folder::Address { path, local }))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Postgres(address) => address.fmt(f),
            Self::Folder(address) => address.path.display().fmt(f),
        }
    }
}
