//! Finds a session's project folder on this machine, and helps other machines to find theirs.
//!
//! [`Projects`] has the rule, and this file gives it the facts about this machine. A session also stores *sightings*:
//! where each machine has had its project. `docs/projects.md` explains both.

use std::path::{Path, PathBuf};

use super::Service;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::project::{self, Disk, Machine, Projects, Repository, SessionFolder, Sighting};
use crate::os::{git, paths};
use crate::store::{Reader, Store, Writer, unless_damaged};

/// Where the user looks at the projects from. Of several clones, the one that holds this folder is preferred.
#[derive(Clone, Copy)]
pub enum Viewpoint<'a> {
    /// This process's folder.
    Current,
    /// Any path.
    Near(&'a str),
    /// A project that the user has named, whose folder may not have been made yet.
    Asked(&'a str),
    /// A folder that has moved, as things were before that.
    Moved(&'a str),
}

/// Gathers what [`Projects`] needs to know: this machine's home and folders, and the folders that sessions name.
pub fn load(reader: &Reader<'_>, viewpoint: Viewpoint<'_>) -> Result<Projects> {
    let (folder, asked, moved) = match viewpoint {
        Viewpoint::Current => (std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned(), None, None),
        Viewpoint::Near(path) => (path.to_owned(), None, None),
        Viewpoint::Asked(folder) => (folder.to_owned(), Some(folder.to_owned()), None),
        Viewpoint::Moved(folder) => (folder.to_owned(), None, Some(folder.to_owned())),
    };
    let machine = Machine {
        homes: homes(&folder),
        map: reader.folder_map.clone(),
        current_clone: repository_of(&folder),
        asked,
        disk: Box::new(LocalDisk { moved }),
    };
    Ok(Projects::new(machine, reader.distinct_folders()?))
}

/// Where a session's `folder` is on this machine.
pub fn local_folder(reader: &Reader<'_>, folder: Option<&str>) -> Result<Option<String>> {
    folder.map(|folder| Ok(load(reader, Viewpoint::Current)?.local_folder(folder))).transpose()
}

impl Service {
    /// For finding many sessions' folders on this machine.
    pub fn projects(&self) -> Result<Projects> {
        self.store().read(|reader| load(reader, Viewpoint::Current))
    }

    /// The keys for a filter on the project in `folder`, if one is named.
    pub(super) fn project_keys(&self, folder: Option<&str>) -> Result<Option<Vec<String>>> {
        let Some(folder) = folder else { return Ok(None) };
        Ok(Some(self.store().read(|reader| load(reader, Viewpoint::Asked(folder)))?.keys_of(folder)))
    }
}

/// Stores a sighting of a session's folder, if it has none yet and the folder is on this machine. The caller then
/// publishes the session.
pub fn add_sighting(writer: &Writer<'_>, id: &SessionId) -> Result<()> {
    let Some(mut folder) = writer.folder_of(id)?.filter(lacks_sighting) else { return Ok(()) };
    folder.add(sight(&folder.path));
    // A sighting is no work on the session, so it carries no time.
    writer.change_attributes(id, vec![folder.to_change()], None)
}

/// Calls [`add_sighting`] for the sessions that an older version stored without one.
pub fn add_missing_sightings(store: &Store) -> Result<()> {
    let unsighted = store.read(|reader| {
        let mut ids = Vec::new();
        // A folder that is not here is left to the machine that has it, which can say more.
        for lacking in reader.distinct_folders()?.into_iter().filter(|it| is_folder(&it.path) && lacks_sighting(it)) {
            for (id, folder) in unless_damaged(reader.folders(Some(&lacking.path)))?.unwrap_or_default() {
                let read_whole = || reader.session(&id).and_then(|session| reader.describe(session));
                if folder == lacking && unless_damaged(read_whole())?.is_some() {
                    ids.push(id);
                }
            }
        }
        Ok(ids)
    })?;
    // Other writers get their turn between the batches.
    for ids in unsighted.chunks(200) {
        unless_damaged(store.write(|writer| {
            for session in ids.iter().filter_map(|id| writer.find(id).transpose()) {
                let session = session?;
                add_sighting(writer, &session.id)?;
                writer.publish(&session.id, &session.log)?;
            }
            Ok(())
        }))?;
    }
    Ok(())
}

/// Stores that a session is resumed in the folder `cwd`, if that is where this machine has its project.
pub fn add_sighting_on_resume(writer: &Writer<'_>, id: &SessionId, cwd: &str) -> Result<()> {
    let Some(before) = writer.folder_of(id)? else { return Ok(()) };
    let mut folder = before.clone();
    folder.add_visit(sight(cwd));
    if folder != before
        && project::key(&load(writer, Viewpoint::Near(cwd))?.local_folder(&folder.path)) == project::key(cwd)
    {
        writer.change_attributes(id, vec![folder.to_change()], None)?;
        writer.publish(id, &writer.session(id)?.log)?;
    }
    Ok(())
}

/// Describes `folder` as this machine sees it: with the user's home, and the git repository that it is in.
pub fn sight(folder: &str) -> Sighting {
    let repository = if is_folder(folder) { repository_of(folder) } else { None };
    Sighting { folder: folder.to_owned(), home: homes(folder).into_iter().next(), repository, is_visit: false }
}

/// Whether this machine should add a sighting of `folder`. It must not if the session was imported from another
/// machine's files, since it knows nothing of that machine's folders.
fn lacks_sighting(folder: &SessionFolder) -> bool {
    let is_ours = |home: &String| project::contains(home, &folder.path) || is_folder(&folder.path);
    folder.homes().next().is_none() && homes(&folder.path).first().is_some_and(is_ours)
}

/// Returns the spellings of the user's home: with its links resolved, and as it is set. One that holds `folder` comes
/// first.
fn homes(folder: &str) -> Vec<String> {
    let home = std::env::home_dir().filter(|home| home.is_absolute());
    let spellings = home.iter().filter_map(|home| paths::real(home).ok()).chain(home.clone());
    let spellings = spellings.filter(|home| home.parent().is_some()).map(PathBuf::into_os_string);
    let mut homes = Vec::from_iter(spellings.filter_map(|home| home.into_string().ok()));
    homes.sort_by_key(|home| !project::contains(home, folder));
    homes
}

/// Whether `folder` exists here. A path of another system, such as `C:\work` on Linux, must not be read as relative.
fn is_folder(folder: &str) -> bool {
    Path::new(folder).is_absolute() && Path::new(folder).is_dir()
}

fn repository_of(folder: &str) -> Option<Repository> {
    let path = Path::new(folder);
    if !path.is_absolute() {
        return None;
    }
    let top = git::top_of(path)?;
    let top_text = top.to_str()?;
    // A home may be a repository of settings, to which the projects below it do not belong.
    if homes(folder).iter().any(|home| project::key(home) == project::key(top_text)) {
        return None;
    }
    Repository::new(top_text.to_owned(), &git::config(top)?)
}

struct LocalDisk {
    /// A folder that has been moved, and that we pretend is still there.
    moved: Option<String>,
}

impl Disk for LocalDisk {
    fn has_folder(&self, folder: &str) -> bool {
        self.moved.as_ref().is_some_and(|moved| project::contains(moved, folder)) || is_folder(folder)
    }

    fn repository_of(&self, folder: &str) -> Option<Repository> {
        repository_of(folder)
    }
}
