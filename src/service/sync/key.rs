//! Making the key that encrypts a folder.

use serde::Serialize;

use crate::model::error::{Error, ErrorKind, Result};
use crate::service::connection::locations::Locations;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MadeKey {
    pub path: String,
    /// A key is never replaced, since a folder may need it.
    pub is_new: bool,
}

pub fn make_key(locations: &Locations) -> Result<MadeKey> {
    let file = locations.key_file(&locations.settings()?).ok_or_else(|| {
        Error::new(
            ErrorKind::InvalidSettings,
            "there is no home folder to keep a key in; name a config.toml with --config",
        )
    })?;
    Ok(MadeKey { is_new: file.create()?, path: file.path.to_string_lossy().into_owned() })
}
