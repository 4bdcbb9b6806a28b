//! The transcripts that a row can be joined to.
//!
//! A row gives a path from another machine or a container, and may give any path at all. So that path
//! is never opened: only its last part is compared with the names of files that were found by listing.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use crate::agents::Agent;
use crate::agents::kit::{DiskFile, FileOrFolder, Findings, Folder, Input, Tree, walk};
use crate::agents::pi::{self, Pi};
use crate::model::error::Result;

/// Where the agents of a `.bobbit` folder write, today and formerly.
const SESSION_FOLDERS: [&str; 2] = ["headquarters/agent/sessions", "agent/sessions"];

#[derive(Default)]
pub struct Transcripts {
    by_name: HashMap<String, Input>,
    searched: HashSet<PathBuf>,
    joined: HashSet<String>,
}

impl Transcripts {
    /// Starts with the transcripts that the search has found, as loose `files` or as pi's `trees`.
    pub fn among(files: &[DiskFile], trees: &[Tree]) -> Self {
        let mut transcripts = Self::default();
        let sources =
            trees.iter().filter(|tree| tree.root.agent.name() == Pi.name()).flat_map(|tree| &tree.root.sources);
        let inputs = sources.map(|source| source.input.clone()).chain(files.iter().map(DiskFile::input));
        for input in inputs {
            transcripts.add(input);
        }
        transcripts
    }

    /// Adds those of the `.bobbit` folder whose state folder is `state`, if it is one.
    pub fn add_near(&mut self, state: &Folder, findings: &mut Findings) -> Result<()> {
        let path = state.path();
        let is_state = path.ends_with(".bobbit/state") || path.ends_with(".bobbit/headquarters/state");
        let bobbit_folder = path.ancestors().find(|folder| is_state && folder.ends_with(".bobbit"));
        let Some(bobbit_folder) = bobbit_folder.filter(|bobbit_folder| self.searched.insert(bobbit_folder.into()))
        else {
            return Ok(());
        };
        let FileOrFolder::Folder(bobbit_folder) = walk::open(bobbit_folder)? else { return Ok(()) };
        let mut waiting: Vec<_> =
            SESSION_FOLDERS.iter().filter_map(|folder| bobbit_folder.open_without_links(folder)).collect();
        while let Some(folder) = waiting.pop() {
            let (files, folders) = findings.without_links(folder.list_where(|name| !name.starts_with('.'))?);
            for file in files.iter().filter(|file| file.name().ends_with(".jsonl")) {
                self.add(file.input());
            }
            waiting.extend(folders);
        }
        Ok(())
    }

    /// Returns the transcript with this file name, and notes that a row has taken it.
    pub fn join(&mut self, name: &str) -> Option<Input> {
        let input = self.by_name.get(name)?;
        self.joined.insert(name.to_owned());
        Some(input.clone())
    }

    /// Whether the file at `path` has been joined, or a copy of it has.
    pub fn is_joined(&self, path: &str) -> bool {
        self.joined.contains(pi::base_name(path))
    }

    /// If two files have the same name, the larger is kept, because a transcript only grows.
    fn add(&mut self, input: Input) {
        let name = pi::base_name(&input.path);
        if self.by_name.get(name).is_none_or(|known| known.size() < input.size()) {
            self.by_name.insert(name.to_owned(), input);
        }
    }
}
