//! Where the database and the user's settings are.

use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::PathBuf;

use directories::ProjectDirs;
use serde::Deserialize;

use crate::model::error::{Error, ErrorKind, Result};

/// Paths that the user named. The platform's folders stand in for the others.
#[derive(Debug, Clone, Default)]
pub struct Locations {
    pub database: Option<PathBuf>,
    pub settings: Option<PathBuf>,
}

/// The contents of `config.toml`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Added to the built-in list.
    pub providers: Vec<String>,
}

impl Locations {
    pub fn database(&self) -> Result<PathBuf> {
        let default = || folders().map(|own| own.state_dir().unwrap_or(own.data_local_dir()).join("sessions.db"));
        let path = self.database.clone().or_else(default);
        path.ok_or_else(|| Error::storage("there is no home folder to keep sessions in; name a database with --db"))
    }

    pub fn settings(&self) -> Result<Settings> {
        let Some(path) = self.settings.clone().or_else(|| folders().map(|own| own.config_dir().join("config.toml")))
        else {
            return Ok(Settings::default());
        };
        let invalid = |cause: String| Error::new(ErrorKind::InvalidConfig, format!("{}: {cause}", path.display()));
        match std::fs::read_to_string(&path) {
            Ok(text) => toml::from_str(&text).map_err(|error| {
                // The library's own message quotes the line, which may hold a password.
                let before = text.get(..error.span().unwrap_or_default().start).unwrap_or_default();
                invalid(format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
            }),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) && self.settings.is_none() => {
                Ok(Settings::default())
            }
            Err(error) => Err(invalid(error.to_string())),
        }
    }
}

fn folders() -> Option<ProjectDirs> {
    ProjectDirs::from("", "", "threadkeep")
}
