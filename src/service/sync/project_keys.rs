//! Finds the keys of all folders that belong to one project. There may be several, since each machine can have it in
//! another folder.

use crate::model::error::Result;
use crate::remote::Remote;
use crate::service::projects::{self, Viewpoint};
use crate::store::Store;

/// The keys that the sessions here have.
pub fn here(store: &Store, folder: &str) -> Result<Vec<String>> {
    Ok(store.read(|reader| projects::load(reader, Viewpoint::Asked(folder)))?.keys_of(folder))
}

/// The keys that the sessions here and on the remote have.
pub fn on_both_sides(store: &Store, remote: &dyn Remote, folder: &str) -> Result<Vec<String>> {
    let mut projects = store.read(|reader| projects::load(reader, Viewpoint::Asked(folder)))?;
    projects.extend(remote.distinct_folders()?);
    Ok(projects.keys_of(folder))
}
