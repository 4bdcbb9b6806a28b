//! What a search has found: sessions, failures, and the files that it passed over.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::Connection;

use super::copy::{AgentCopy, Tree};
use super::database;
use super::search_context::Detail;
use super::walk::{DiskFile, Folder, Listing};
use crate::formats::input::Input;
use crate::model::backfill::Member;
use crate::model::error::{Error, Result};
use crate::model::report::Skipped;

/// The result of searching a path. Each agent's `gather` adds to it.
#[derive(Default)]
pub struct Findings {
    pub trees: Vec<Tree>,
    pub bundles: Vec<Input>,
    /// What could not be read. Any of these makes the import fail.
    pub failures: Vec<Error>,
    /// The files that were left out without an error, each with the reason.
    pub skipped: Vec<Skipped>,
    pub unread: Vec<UnreadData>,
    pub member_lists: Vec<MemberList>,
    /// Whether the user named one file and not a folder. The search has then not looked at the files beside it.
    pub is_single_file: bool,
    pub scope: SearchScope,
}

/// A file or table that no agent has taken. If it lies among an agent's sessions, the agent may have a new format.
pub enum UnreadData {
    File(DiskFile),
    /// `version` is the agent's version according to the newest row that names one.
    Tables {
        database: DiskFile,
        names: Vec<String>,
        version: Option<String>,
    },
}

impl UnreadData {
    /// Finds the tables for which `is_unknown` is true, and which are not empty.
    pub fn tables(connection: &Connection, file: &DiskFile, is_unknown: impl Fn(&str) -> bool) -> Result<Option<Self>> {
        let (mut names, mut version) = (Vec::new(), None);
        for name in database::table_names(connection).map_err(|error| file.input().unreadable(error))? {
            let table = format!("\"{}\"", name.replace('"', "\"\""));
            let has_rows = || connection.query_row(&format!("SELECT 1 FROM {table}"), [], |_| Ok(())).is_ok();
            if !is_unknown(&name) || !has_rows() {
                continue;
            }
            if version.is_none() {
                let sql = format!("SELECT version FROM {table} WHERE version GLOB '[0-9]*.[0-9]*' ORDER BY rowid DESC");
                version = connection.query_row(&sql, [], |row| row.get(0)).ok();
            }
            names.push(name);
        }
        Ok((!names.is_empty()).then(|| Self::Tables { database: file.clone(), names, version }))
    }
}

/// How many sessions a search has to find, where a database or a folder holds many.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum SearchScope {
    #[default]
    All,
    /// Only those that were active last, which is much faster. A watch asks for these after each change, and for all
    /// sessions now and then.
    Latest,
}

/// An agent's list of people or roles, from which a backfill can give its sessions a missing binding. `read` is called
/// only if the user asks for a backfill.
pub struct MemberList {
    pub agent: &'static str,
    pub binding: &'static str,
    pub read: Box<dyn Fn() -> Result<Vec<Member>>>,
}

impl Findings {
    pub fn absorb(&mut self, other: Self) {
        self.trees.extend(other.trees);
        self.failures.extend(other.failures);
        self.skipped.extend(other.skipped);
        self.unread.extend(other.unread);
    }

    /// Drops each abridged copy of a session that has also been found in full.
    pub fn prefer_full_copies(&mut self) {
        let is_abridged = |tree: &Tree| tree.root.search_context.detail == Some(Detail::Abridged);
        if !self.trees.iter().any(is_abridged) {
            return;
        }
        let full_copies = self.trees.iter().filter(|tree| !is_abridged(tree)).flat_map(Tree::copies);
        let full_ids: HashSet<_> = full_copies.map(|copy| copy.id.clone()).collect();
        let dropped = self.trees.extract_if(.., |tree| is_abridged(tree) && full_ids.contains(&tree.root.id));
        // A subagent of a dropped tree is kept if there is no full copy of it.
        let orphans: Vec<_> =
            dropped.flat_map(|tree| tree.subagents).filter(|copy| !full_ids.contains(&copy.id)).collect();
        self.trees.extend(orphans.into_iter().map(AgentCopy::into_tree));
    }

    /// Adds a session tree, or the error that came of gathering it.
    pub fn add(&mut self, tree: Result<Tree>) {
        if let Some(tree) = self.note_failure(tree) {
            self.trees.push(tree);
        }
    }

    /// Turns an error into a failure of the import, so that the search can go on with the next file.
    pub fn note_failure<T>(&mut self, result: Result<T>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.failures.push(error);
                None
            }
        }
    }

    pub fn skip(&mut self, path: &Path, reason: &str) {
        self.skipped.push(Skipped { path: path.to_string_lossy().into_owned(), reason: reason.to_owned() });
    }

    /// Reports the links in `listing` as skipped, and returns its files and its folders.
    pub fn without_links(&mut self, listing: Listing) -> (Vec<DiskFile>, Vec<Folder>) {
        self.skipped.extend(listing.passed_over);
        (listing.files, listing.folders)
    }

    /// The files in `listing`. Its links are reported as skipped.
    pub fn files_in(&mut self, listing: Listing) -> Vec<DiskFile> {
        let (files, _) = self.without_links(listing);
        files
    }

    /// The file `name` in `folder`, if it is there. A link of that name is reported as skipped.
    pub fn find_file(&mut self, folder: &Folder, name: &str) -> Result<Option<DiskFile>> {
        Ok(self.files_in(folder.look_up(name)?).pop())
    }

    /// The folder `name` in `folder`, if it is there. A link of that name is reported as skipped.
    pub fn find_folder(&mut self, folder: &Folder, name: &str) -> Result<Option<Folder>> {
        let (_, mut folders) = self.without_links(folder.look_up(name)?);
        Ok(folders.pop())
    }
}
