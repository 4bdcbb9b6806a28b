//! The key that a folder's files are encrypted with. We use `age` for all cryptography, and for the key's file format.

use std::fs;
use std::io::{self, ErrorKind as IoKind, Write};
use std::path::{Path, PathBuf};

use age::secrecy::ExposeSecret;
use age::{Encryptor, Identity, IdentityFile, Recipient};

use crate::model::error::{Error, ErrorKind, Result};

const HEADING: &str = "# Threadkeep encrypts the folders that it syncs through with this key.
# Copy this file to your other machines, but never through such a folder.";

#[derive(Debug, Clone)]
pub struct KeyFile {
    pub path: PathBuf,
    /// A file that the settings name has to be there. Its user must never sync without it by accident.
    pub is_required: bool,
}

/// All the keys of one file. Each of them opens a pack that is written with it.
pub struct Key {
    identities: Vec<Box<dyn Identity + Send + Sync>>,
    recipients: Vec<Box<dyn Recipient + Send>>,
}

impl KeyFile {
    /// None if there is no such file.
    pub(super) fn load(&self) -> Result<Option<Key>> {
        let path = &self.path;
        let bytes = match fs::read(path) {
            Ok(bytes) => bytes,
            Err(error) if matches!(error.kind(), IoKind::NotFound | IoKind::NotADirectory) && !self.is_required => {
                return Ok(None);
            }
            Err(error) => return Err(failure(path, error)),
        };
        // The library's message could quote a line of the file.
        let not_a_key = || failure(path, "it holds no key of age; copy it again from the machine that made it");
        // It may have been pasted into an editor, or saved by PowerShell as UTF-16.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let lines = Vec::from_iter(text.lines().map(str::trim)).join("\n");
        let file = IdentityFile::from_buffer(lines.as_bytes()).map_err(|_| not_a_key())?;
        let recipients = file.to_recipients().map_err(|_| not_a_key())?;
        let identities = file.into_identities().map_err(|_| not_a_key())?;
        let key = Key { identities, recipients };
        match key.identities.len() {
            0 => Err(not_a_key()),
            2.. if key.encryptor().is_err() => Err(failure(path, "age cannot mix its kinds of keys; keep one of them")),
            _ => Ok(Some(key)),
        }
    }

    /// Writes a new key for its owner alone, unless the file exists. Returns whether it did.
    pub fn create(&self) -> Result<bool> {
        let path = &self.path;
        let write = || -> io::Result<()> {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            writeln!(file, "{HEADING}\n{}", age::pq::Identity::generate().to_string().expose_secret())?;
            file.as_file().sync_all()?;
            file.persist_noclobber(path)?;
            super::files::flush_names(folder);
            Ok(())
        };
        if path.exists() {
            // A file that holds no usable key is an error.
            self.load()?;
            return Ok(false);
        }
        write().map_err(|error| failure(path, error))?;
        Ok(true)
    }
}

impl Key {
    pub(super) fn identities(&self) -> impl Iterator<Item = &dyn Identity> {
        self.identities.iter().map(|identity| identity.as_ref() as &dyn Identity)
    }

    pub(super) fn encryptor(&self) -> io::Result<Encryptor> {
        let recipients = self.recipients.iter().map(|recipient| recipient.as_ref() as &dyn Recipient);
        Encryptor::with_recipients(recipients).map_err(io::Error::other)
    }
}

fn failure(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Remote, format!("the key file {}: {why}", path.display()))
}
