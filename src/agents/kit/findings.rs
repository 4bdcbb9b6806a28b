//! What a search has found: sessions, failures, and the files that it passed over.

use super::database;
use rusqlite::Connection;
use std::collections::HashSet;
use std::path::Path;

use super::copy::{AgentCopy, Detail, Tree};
use super::walk::{DiskFile, Folder, Listing};
use crate::formats::input::Input;
use crate::model::backfill::Member;
use crate::model::error::{Error, Result};
use crate::model::report::Skipped;

/// Everything at a path.
#[derive(Default)]
pub struct Findings {
    pub trees: Vec<Tree>,
    pub bundles: Vec<Input>,
    /// What could not be read. Each fails the import.
    pub failures: Vec<Error>,
    pub skipped: Vec<Skipped>,
    pub unread: Vec<UnreadData>,
    pub member_lists: Vec<MemberList>,
    /// The user named one file, so its neighbours have not been looked at.
    pub is_single_file: bool,
    pub depth: SearchScope,
}

/// What no reader has taken. Among an agent's sessions, it may be the sign of a new format.
pub enum UnreadData {
    File(DiskFile),
    /// With the latest version of the agent that any of them records.
    Tables {
        database: DiskFile,
        names: Vec<String>,
        version: Option<String>,
    },
}

impl UnreadData {
    /// The tables that have rows, among those that `is_unknown` picks.
    pub fn tables(connection: &Connection, file: &DiskFile, is_unknown: impl Fn(&str) -> bool) -> Result<Option<Self>> {
        let (mut names, mut version) = (Vec::new(), None);
        for name in database::table_names(connection).map_err(|error| file.input().unreadable(error))? {
            let table = format!("\"{}\"", name.replace('"', "\"\""));
            if is_unknown(&name) && connection.query_row(&format!("SELECT 1 FROM {table}"), [], |_| Ok(())).is_ok() {
                let latest =
                    format!("SELECT version FROM {table} WHERE version GLOB '[0-9]*.[0-9]*' ORDER BY rowid DESC");
                version = version.or_else(|| connection.query_row(&latest, [], |row| row.get(0)).ok());
                names.push(name);
            }
        }
        Ok((!names.is_empty()).then(|| Self::Tables { database: file.clone(), names, version }))
    }
}

/// Which of the sessions in a database, or beside the files that it is given, a search is to find.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum SearchScope {
    #[default]
    All,
    /// Those that were active last will do. A watch asks for them at each change, and for all now and then.
    Latest,
}

/// People or roles from which a missing binding of an agent's sessions can be filled in. It is read only on request.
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
        let full = self.trees.iter().filter(|tree| !is_abridged(tree)).flat_map(Tree::copies);
        let full: HashSet<_> = full.map(|copy| copy.id.clone()).collect();
        let dropped = self.trees.extract_if(.., |tree| is_abridged(tree) && full.contains(&tree.root.id));
        let left: Vec<_> = dropped.flat_map(|tree| tree.subagents).filter(|copy| !full.contains(&copy.id)).collect();
        self.trees.extend(left.into_iter().map(AgentCopy::into_tree));
    }

    pub fn add(&mut self, tree: Result<Tree>) {
        if let Some(tree) = self.note_failure(tree) {
            self.trees.push(tree);
        }
    }

    pub fn note_failure<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.failures.push(error)).ok()
    }

    pub fn skip(&mut self, path: &Path, reason: &str) {
        self.skipped.push(Skipped { path: path.to_string_lossy().into_owned(), reason: reason.to_owned() });
    }

    /// Reports the links in `listing`, and returns the rest.
    pub fn without_links(&mut self, listing: Listing) -> (Vec<DiskFile>, Vec<Folder>) {
        self.skipped.extend(listing.passed_over);
        (listing.files, listing.folders)
    }
}
