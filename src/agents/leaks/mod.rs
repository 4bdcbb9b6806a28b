//! Finds the agents' own files that still hold an erased secret, and masks it there.

mod in_bytes;
mod in_database;

pub use in_bytes::{are_in, were_masked_in};

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::discover::{discover, searched_listing};
use super::kit::{
    COMPRESSED, DiskFile, FileOrFolder, Folder, Listing, SearchScope, database, is_named_like_credentials, walk,
};
use super::{AGENTS, Agent, Format};
use crate::formats::input::unreadable;
use crate::model::error::{Error, Result};
use crate::model::masking::{Masking, Patch, Secrets};
use crate::model::report::Skipped;

/// The files that hold a secret, and the places that could not be searched.
#[derive(Default)]
pub struct Leaks {
    pub files: Vec<(&'static dyn Agent, DiskFile)>,
    pub failures: Vec<Error>,
}

/// Searches all that the agents keep of conversations, imported or not. Their settings and logins are left alone.
pub fn find(secrets: &Secrets, check_cancelled: &dyn Fn() -> Result<()>) -> Result<Leaks> {
    let mut leaks = Leaks::default();
    for &agent in AGENTS {
        for file in files_of(agent, &mut leaks.failures) {
            check_cancelled()?;
            match holds(agent, &file, secrets) {
                Ok(true) if leaks.files.iter().all(|(_, known)| known.path() != file.path()) => {
                    leaks.files.push((agent, file));
                }
                Ok(_) => {}
                Err(failure) => leaks.failures.push(failure),
            }
        }
    }
    Ok(leaks)
}

/// Masks the secrets in `file`, and changes nothing else. It fails if a secret is still there afterwards.
pub fn mask(agent: &'static dyn Agent, file: &DiskFile, secrets: &Secrets) -> Result<()> {
    if database::is_database(file)? {
        if agent.layout().is_among_editor_state {
            let editor = agent.display_name();
            return Err(Error::export(format!("an editor's database is never changed; delete the chat in {editor}")));
        }
        in_database::mask(file, secrets)?;
    } else if file.name().ends_with(COMPRESSED) {
        mask_compressed(file, secrets).map_err(Error::export)?;
    } else {
        mask_in_place(file, &in_bytes::patches(&file.input(), secrets)?).map_err(Error::export)?;
    }
    match file.folder.look_up(&file.name())?.files.first() {
        Some(now) if holds(agent, now, secrets)? => {
            Err(Error::export("it is still there; stop the agent, and try again"))
        }
        _ => Ok(()),
    }
}

fn holds(agent: &'static dyn Agent, file: &DiskFile, secrets: &Secrets) -> Result<bool> {
    if !database::is_database(file)? {
        are_in(&file.input(), secrets)
    } else if agent.layout().is_among_editor_state {
        sessions_hold(agent, file, secrets)
    } else {
        in_database::holds(file, secrets)
    }
}

/// Searches the sessions in a database, and nothing else of it.
fn sessions_hold(agent: &'static dyn Agent, database: &DiskFile, secrets: &Secrets) -> Result<bool> {
    let findings = discover(&database.path(), Some(Format::Agent(agent)), SearchScope::All, &|_| Ok(None))?;
    for tree in findings.trees {
        for source in tree.copies().flat_map(|copy| &copy.sources) {
            if are_in(&source.input, secrets)? {
                return Ok(true);
            }
        }
    }
    match findings.failures.into_iter().next() {
        Some(failure) => Err(failure),
        None => Ok(false),
    }
}

/// All of the agent's files that may hold text from conversations.
fn files_of(agent: &dyn Agent, failures: &mut Vec<Error>) -> Vec<DiskFile> {
    let (layout, mut files) = (agent.layout(), Vec::new());
    let Ok((places, conversation_paths)) = layout.paths().and_then(|places| Ok((places, layout.conversation_paths()?)))
    else {
        return files;
    };
    let other_places = places.iter().filter(|place| !conversation_paths.contains(place));
    let roots: Vec<_> = other_places.chain(&conversation_paths).filter(|path| path.exists()).collect();
    let real_roots = Vec::from_iter(roots.iter().filter_map(|root| root.canonicalize().ok()));
    for path in roots {
        // Some folders may hold anything: one that a setting names, or one that an editor shares with its other data.
        // Only the files that look like sessions are searched there.
        let holds_only_conversation = conversation_paths.contains(path) && agent.program().is_some();
        let is_wanted = |file: &DiskFile| {
            let name = file.name();
            // A database's log is searched with it, and is masked only through SQLite.
            holds_only_conversation && !layout.is_part_of_database(&name)
                || name.contains(".json") && !is_named_like_credentials(&name)
                || agent.recognises_by_path(file)
        };
        let list = |folder: &Folder| -> Result<Listing> {
            let mut listing =
                if layout.is_among_editor_state { searched_listing(folder)? } else { folder.list_where(|_| true)? };
            listing.files.retain(is_wanted);
            Ok(listing)
        };
        let mut passed_over = Vec::new();
        match walk::open(path) {
            Ok(FileOrFolder::File(file)) => files.push(file),
            Ok(FileOrFolder::Folder(folder)) => add_files_below(&folder, &list, &mut files, &mut passed_over, failures),
            Err(failure) => failures.push(failure),
        }
        passed_over.retain(|link| holds_only_conversation && leads_out_of(Path::new(&link.path), &real_roots));
        failures.extend(passed_over.into_iter().map(|link| unreadable(&link.path, io::Error::other(link.reason))));
    }
    files
}

/// Whether `link` leads to a file or a folder outside all `roots`, which the search therefore misses.
fn leads_out_of(link: &Path, roots: &[PathBuf]) -> bool {
    let target = link.canonicalize().ok().filter(|target| target.is_file() || target.is_dir());
    target.is_some_and(|target| !roots.iter().any(|root| target.starts_with(root)))
}

fn add_files_below(
    folder: &Folder,
    list: &dyn Fn(&Folder) -> Result<Listing>,
    files: &mut Vec<DiskFile>,
    passed_over: &mut Vec<Skipped>,
    failures: &mut Vec<Error>,
) {
    match list(folder) {
        Ok(listing) => {
            files.extend(listing.files);
            passed_over.extend(listing.passed_over);
            for below in &listing.folders {
                add_files_below(below, list, files, passed_over, failures);
            }
        }
        Err(failure) => failures.push(failure),
    }
}

/// Overwrites only the secrets' bytes. The file keeps its inode and its length, so an agent that has it open loses
/// nothing.
fn mask_in_place(file: &DiskFile, patches: &[Patch]) -> io::Result<()> {
    let mut opened = file.open_to_change()?;
    let metadata = opened.metadata()?;
    for Patch { offset, before, after } in patches {
        let mut found = vec![0; before.len()];
        opened.seek(SeekFrom::Start(*offset)).and_then(|_| opened.read_exact(&mut found))?;
        if found != *before {
            return Err(io::Error::other("its agent is rewriting it; stop the agent, and try again"));
        }
        opened.seek(SeekFrom::Start(*offset)).and_then(|_| opened.write_all(after))?;
    }
    // Agents list their sessions by this time. Only a file's owner may set it.
    if opened.metadata()?.len() == metadata.len() {
        opened.set_modified(metadata.modified()?).ok();
    }
    opened.sync_all()
}

/// Replaces the file whole. That is safe because an agent compresses only the transcripts that it has finished.
fn mask_compressed(file: &DiskFile, secrets: &Secrets) -> io::Result<()> {
    let (opened, path) = (file.open_to_change()?, file.path());
    let metadata = opened.metadata()?;
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    let plain = io::BufReader::new(zstd::Decoder::new(opened)?);
    zstd::stream::copy_encode(Masking::new(plain, secrets.clone()), &mut new, zstd::DEFAULT_COMPRESSION_LEVEL)?;
    new.as_file().set_permissions(metadata.permissions())?;
    new.as_file().set_modified(metadata.modified()?)?;
    new.as_file().sync_all()?;
    Ok(new.persist(path).map(drop)?)
}
