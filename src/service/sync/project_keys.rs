//! The keys that one project's sessions have, since each machine may have it in another folder.

use crate::model::error::Result;
use crate::remote::Remote;
use crate::service::projects::{self, Viewpoint};
use crate::store::Store;

/// Those of the sessions that are here.
pub fn here(store: &Store, folder: &str) -> Result<Vec<String>> {
    Ok(store.read(|reader| projects::load(reader, Viewpoint::Asked(folder)))?.keys_of(folder))
}

/// Those of the sessions that are here or on the remote.
pub fn on_both_sides(store: &Store, remote: &dyn Remote, folder: &str) -> Result<Vec<String>> {
    let mut projects = store.read(|reader| projects::load(reader, Viewpoint::Asked(folder)))?;
    projects.extend(remote.distinct_folders()?);
    Ok(projects.keys_of(folder))
}
