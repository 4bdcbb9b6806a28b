//! Where the database and the user's settings are.

use crate::model::models::UserContexts;
use crate::model::price::UserPrices;
use std::collections::BTreeMap;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::num::NonZeroU32;
use std::path::PathBuf;

use directories::ProjectDirs;
use serde::Deserialize;

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::frontend::CommandTemplate;
use crate::model::project::{self, FolderMap};
use crate::model::redact::UserPatterns;
use crate::os::paths;
use crate::remote::RemoteUrl;
use crate::remote::folder::KeyFile;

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
    /// Where this machine has the folders that other machines' sessions name.
    pub folders: BTreeMap<String, Folder>,
    /// How to start each frontend, by its client name.
    pub frontends: BTreeMap<String, Frontend>,
    pub prices: UserPrices,
    pub contexts: UserContexts,
    pub remote: Option<RemoteUrl>,
    /// The key for a remote that is a folder.
    pub key_file: Option<Folder>,
    pub sync: BackgroundSync,
    pub redact: RedactSettings,
    pub backups: BackupSettings,
    pub import: ImportSettings,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImportSettings {
    /// Whether commands that show sessions first take in what the agents have written.
    pub catch_up: bool,
}

impl Default for ImportSettings {
    fn default() -> Self {
        Self { catch_up: true }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RedactSettings {
    pub patterns: UserPatterns,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BackgroundSync {
    /// The folders whose sessions a sidecar syncs by itself.
    pub projects: Vec<Folder>,
    /// How often it looks for the other machines' changes.
    pub interval_seconds: NonZeroU32,
    /// How long a process that ends may take to push its last changes.
    pub exit_wait_seconds: u32,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BackupSettings {
    pub enabled: bool,
    /// What the automatic backups may take together.
    pub max_megabytes: u64,
}

impl Default for BackupSettings {
    fn default() -> Self {
        Self { enabled: true, max_megabytes: 4096 }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Frontend {
    pub command: CommandTemplate,
}

/// An absolute path, which the file may give as `~/...`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Folder(pub String);

impl TryFrom<String> for Folder {
    type Error = &'static str;

    fn try_from(path: String) -> Result<Self, Self::Error> {
        let in_home =
            |below: &str| Some(paths::usual_spelling(&std::env::home_dir()?.join(below)).to_str()?.to_owned());
        let path = path.strip_prefix("~/").and_then(in_home).unwrap_or(path);
        if !project::is_absolute(&path) {
            return Err("a folder must be absolute, or start with ~/");
        }
        Ok(Self(path))
    }
}

impl Settings {
    pub fn folder_map(&self) -> FolderMap {
        FolderMap(self.folders.iter().map(|(theirs, Folder(ours))| (theirs.clone(), ours.clone())).collect())
    }
}

impl Default for BackgroundSync {
    fn default() -> Self {
        Self { projects: Vec::new(), interval_seconds: const { NonZeroU32::new(30).unwrap() }, exit_wait_seconds: 5 }
    }
}

impl Locations {
    pub fn database(&self) -> Result<PathBuf> {
        let default = || state_folder().map(|folder| folder.join("sessions.db"));
        let path = self.database.clone().or_else(default);
        path.ok_or_else(|| Error::storage("there is no home folder to keep sessions in; name a database with --db"))
    }

    /// The key file for a synced folder: the one that `settings` name, or else `sync.key` beside `config.toml`.
    pub fn key_file(&self, settings: &Settings) -> Option<KeyFile> {
        Some(match &settings.key_file {
            Some(Folder(path)) => KeyFile { path: path.into(), is_required: true },
            None => KeyFile { path: self.settings_file()?.with_file_name("sync.key"), is_required: false },
        })
    }

    fn settings_file(&self) -> Option<PathBuf> {
        self.settings.clone().or_else(|| config_folder().map(|folder| folder.join("config.toml")))
    }

    pub fn settings(&self) -> Result<Settings> {
        let Some(path) = self.settings_file() else { return Ok(Settings::default()) };
        let invalid = |cause: String| Error::new(ErrorKind::InvalidSettings, format!("{}: {cause}", path.display()));
        match std::fs::read_to_string(&path) {
            Ok(text) => toml::from_str(&text).map_err(|error| {
                // The library's own message quotes the line, which may hold a password.
                let before = text.get(..error.span().unwrap_or_default().start).unwrap_or_default();
                let cause = if error.message().contains("://") {
                    "a URL belongs in `remote`, above the first [table]"
                } else {
                    error.message()
                };
                invalid(format!("line {}: {cause}", before.matches('\n').count() + 1))
            }),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) && self.settings.is_none() => {
                Ok(Settings::default())
            }
            Err(error) => Err(invalid(error.to_string())),
        }
    }
}

pub fn state_folder() -> Option<PathBuf> {
    let usual = || folders().map(|folders| folders.state_dir().unwrap_or(folders.data_local_dir()).to_owned());
    named_on_windows("LOCALAPPDATA", "data").or_else(usual)
}

fn config_folder() -> Option<PathBuf> {
    named_on_windows("APPDATA", "config").or_else(|| folders().map(|folders| folders.config_dir().to_owned()))
}

/// On Windows, finds our folder below the one that `variable` names. The `directories` crate asks Windows itself, and
/// would miss a variable that moves the folder. The agents follow such a variable.
fn named_on_windows(variable: &str, name: &str) -> Option<PathBuf> {
    let folder = PathBuf::from(std::env::var_os(variable)?);
    (cfg!(windows) && folder.is_absolute()).then(|| folder.join("threadkeep").join(name))
}

fn folders() -> Option<ProjectDirs> {
    ProjectDirs::from("", "", "threadkeep")
}
