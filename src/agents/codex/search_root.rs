//! Finds the other rollouts that a thread may need: its segments, its bases and its subagents.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::relatives::Relatives;
use super::rollout::Rollout;
use super::{ARCHIVE, ROOT, is_rollout_name};
use crate::agents::kit::{DiskFile, FileOrFolder, Findings, Folder, SearchScope, is_named_like_credentials, walk};
use crate::model::error::Result;

/// Year, month and day.
const DATE_FOLDERS: usize = 3;

type NameFilter<'a> = &'a dyn Fn(&str) -> bool;

/// Where the relatives of a file are looked for.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum SearchRoot {
    /// The agent's own folder, whatever its name.
    Agent(PathBuf),
    /// Any other folder, with the date folders in it.
    OtherFolder(PathBuf),
}

impl SearchRoot {
    pub fn containing(folder: &Path) -> Self {
        let top = above_dates(folder);
        let is_session_folder = [ROOT, ARCHIVE].iter().any(|root| top.ends_with(last_name(root)));
        match top.parent() {
            Some(codex_folder) if is_session_folder => Self::Agent(codex_folder.to_owned()),
            _ => Self::OtherFolder(top.to_owned()),
        }
    }

    pub fn folder(&self) -> Result<Option<Folder>> {
        let (Self::Agent(path) | Self::OtherFolder(path)) = self;
        Ok(if let FileOrFolder::Folder(folder) = walk::open(path)? { Some(folder) } else { None })
    }

    /// The rollouts in its `folder` other than the files that were `found` there, the renamed ones last.
    /// A search for the latest sessions opens only those that may be related to the `opened` ones.
    pub fn neighbours(
        &self,
        folder: &Folder,
        found: &[DiskFile],
        opened: &[Rollout],
        findings: &mut Findings,
    ) -> Vec<Rollout> {
        let (mut known, mut rollouts): (BTreeSet<_>, _) = (found.iter().map(DiskFile::path).collect(), Vec::new());
        let mut relatives = if findings.scope == SearchScope::Latest { Relatives::of(opened) } else { None };
        loop {
            let is_wanted = |name: &str| relatives.as_ref().is_none_or(|relatives| relatives.may_include(name));
            let mut files = self.rollout_files(folder, found, &is_wanted, findings);
            files.retain(|file| known.insert(file.path()) && file.input().weight() > 0);
            rollouts.extend(self.open_neighbours(files, findings));
            // A relative may continue a rollout that has not been looked for yet.
            if !relatives.as_mut().is_some_and(|relatives| relatives.add_bases(&rollouts)) {
                break;
            }
        }
        if findings.is_single_file
            && let [file] = found
        {
            let is_candidate =
                |name: &str| name.ends_with(".jsonl") && !is_rollout_name(name) && !is_named_like_credentials(name);
            let others = note_once(findings, file.folder.list_where(is_candidate)).unwrap_or_default().files;
            // These may hold anything, and the user has not asked for them.
            let others = others.iter().filter(|other| !known.contains(&other.path()));
            rollouts.extend(others.filter_map(|other| self.open(other).ok()?.ok()));
        }
        rollouts
    }

    fn open_neighbours(&self, files: Vec<DiskFile>, findings: &mut Findings) -> Vec<Rollout> {
        let mut rollouts = Vec::new();
        for file in files {
            let Some(opened) = note_once(findings, self.open(&file)) else { continue };
            // The name tells which thread a file is of, but only its first record tells whose subagent that is.
            if !opened.as_ref().is_ok_and(|rollout| rollout.header.is_some() || rollout.is_segment()) {
                findings.skip(&file.path(), "its first record is damaged, so it may be a subagent that is left out");
            }
            rollouts.extend(opened);
        }
        rollouts
    }

    fn rollout_files(
        &self,
        folder: &Folder,
        found: &[DiskFile],
        is_wanted: NameFilter<'_>,
        findings: &mut Findings,
    ) -> Vec<DiskFile> {
        let mut files = Vec::new();
        let Self::Agent(path) = self else {
            collect(folder, DATE_FOLDERS, is_wanted, &mut files, findings);
            return files;
        };
        for name in [ROOT, ARCHIVE].map(last_name) {
            // A root may be a link only if the search came through it.
            let root = if found.iter().any(|file| file.path().starts_with(path.join(name))) {
                folder.open_following_links(name)
            } else {
                findings.find_folder(folder, name)
            };
            if let Some(root) = note_once(findings, root).flatten() {
                collect(&root, DATE_FOLDERS, is_wanted, &mut files, findings);
            }
        }
        files
    }

    /// The inner error says why the file is no rollout.
    pub fn open(&self, file: &DiskFile) -> Result<Result<Rollout, &'static str>> {
        let folder = file.folder.path();
        let below_home = match self {
            Self::Agent(codex_folder) => folder.strip_prefix(codex_folder).ok(),
            Self::OtherFolder(_) => None,
        };
        let below_home = below_home
            .map(|path| path.iter().fold(".codex".to_owned(), |path, name| format!("{path}/{}", name.display())));
        Rollout::open(file.input(), &file.name(), below_home.as_deref())
    }
}

/// `CODEX_HOME` can give the agent's own folder any name, so only the archive's counts.
pub fn is_in_archive(file: &Path) -> bool {
    file.parent().is_some_and(|folder| above_dates(folder).ends_with(last_name(ARCHIVE)))
}

fn above_dates(folder: &Path) -> &Path {
    let is_dated = |folder: &Path| folder.file_name().is_some_and(|name| is_number(&name.to_string_lossy()));
    folder.ancestors().take(DATE_FOLDERS + 1).find(|folder| !is_dated(folder)).unwrap_or(folder)
}

fn is_number(name: &str) -> bool {
    matches!(name.len(), 2 | 4) && name.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn collect(
    folder: &Folder,
    depth: usize,
    is_wanted: NameFilter<'_>,
    files: &mut Vec<DiskFile>,
    findings: &mut Findings,
) {
    let listing = folder.list_where(|name| is_rollout_name(name) && is_wanted(name) || depth > 0 && is_number(name));
    let listing = note_once(findings, listing).unwrap_or_default();
    let (found, folders) = findings.without_links(listing);
    files.extend(found.into_iter().filter(|file| is_rollout_name(&file.name())));
    for folder in folders.iter().filter(|folder| is_number(&folder.name())) {
        collect(folder, depth - 1, is_wanted, files, findings);
    }
}

/// Notes a failure, unless the search has met it already.
fn note_once<T>(findings: &mut Findings, result: Result<T>) -> Option<T> {
    match result {
        Err(error) if findings.failures.contains(&error) => None,
        result => findings.note_failure(result),
    }
}
