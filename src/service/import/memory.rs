//! Remembers which files an import found in order, so that the next one need not open them.

use serde::{Deserialize, Serialize};

use super::incoming::Tree;
use crate::agents::Format;
use crate::formats::input::Input;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::json::Json;
use crate::model::report::{ImportStatus, Imported};
use crate::store::{SeenFiles, Store};

/// Notes are saved this many at a time. One that is lost only costs a second reading.
const NOTES_AT_ONCE: usize = 1_000;

#[derive(Serialize, Deserialize)]
struct Note {
    format: Format,
    /// Changes with any file of the tree, and with our own version, whose readers may see more.
    tree: Hash,
    imported: Imported,
}

pub struct Memory<'a> {
    store: &'a Store,
    unsaved: Vec<SeenFiles>,
}

impl<'a> Memory<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, unsaved: Vec::new() }
    }

    /// The format of a main file that has not changed since it was imported.
    pub fn format_of(&self, file: &Input) -> Result<Option<Format>> {
        Ok(self.note_on(file)?.map(|note| note.format))
    }

    /// What to report for `tree`, if none of its files has changed since it was imported without problems.
    pub fn unchanged(&self, tree: &Tree) -> Result<Option<Imported>> {
        let note = tree.root.sources.first().map(|main| self.note_on(&main.input)).transpose()?.flatten();
        let note = note.filter(|note| Some(note.tree) == stamp_of(tree));
        Ok(note.map(|note| Imported { status: ImportStatus::Unchanged, ..note.imported }))
    }

    pub fn remember(&mut self, tree: &Tree, imported: &Imported) -> Result<()> {
        // An empty file has a format only for as long as the user names one.
        let main = tree.root.sources.first().map(|main| &main.input).filter(|main| main.size() > 0);
        if let (Some(main), Some(stamp)) = (main.and_then(Input::stamp), stamp_of(tree)) {
            self.unsaved.push(SeenFiles {
                main,
                place: Hash::of_parts(&[tree.root.path.as_bytes(), tree.root.id.as_str().as_bytes()]),
                session: imported.session_id.clone(),
                note: Json::of(&Note { format: tree.format, tree: stamp, imported: imported.clone() }),
            });
        }
        if self.unsaved.len() < NOTES_AT_ONCE { Ok(()) } else { self.save() }
    }

    pub fn save(&mut self) -> Result<()> {
        match std::mem::take(&mut self.unsaved) {
            notes if notes.is_empty() => Ok(()),
            notes => self.store.write(|writer| notes.iter().try_for_each(|seen| writer.remember_files(seen))),
        }
    }

    fn note_on(&self, file: &Input) -> Result<Option<Note>> {
        let note = file.stamp().map(|stamp| self.store.read(|reader| reader.note_on_file(stamp))).transpose()?;
        Ok(note.flatten().and_then(|note| serde_json::from_str(&note).ok()))
    }
}

fn stamp_of(tree: &Tree) -> Option<Hash> {
    let mut hasher = blake3::Hasher::new();
    hasher.update(env!("CARGO_PKG_VERSION").as_bytes());
    for session in tree.sessions() {
        hasher.update(session.id.as_str().as_bytes());
        for source in &session.sources {
            hasher.update(&source.input.stamp()?.0);
        }
    }
    Some(hasher.finalize().into())
}
