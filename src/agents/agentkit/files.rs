//! Sorts agentkit's files by the tape that they belong to.
//!
//! A *tape* is agentkit's word for a transcript. A tape id that was read from a file is only compared with the names of
//! the files that were found. It is never used as a path.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::Shape;
use super::checkpoint::{self, CheckpointFiles};
use super::session::{Record, TapeFiles};
use crate::agents::kit::{DiskFile, FileOrFolder, Findings, walk};
use crate::formats::lines;
use crate::model::error::Result;

pub fn gather(files: Vec<DiskFile>, findings: &mut Findings) {
    let mut found = Found::default();
    for file in &files {
        let outcome = found.add(file, findings);
        findings.note_failure(outcome);
    }
    for parts in found.by_tape() {
        let trees = findings.note_failure(parts.into_trees());
        findings.trees.extend(trees.into_iter().flatten());
    }
}

#[derive(Default)]
struct Found {
    /// The tapes of each id. Copies of one may lie in several folders.
    tapes: BTreeMap<String, Vec<TapeFiles>>,
    records: Vec<Record>,
    checkpoints: Vec<CheckpointFiles>,
    /// The checkpoints within the path that the user named. Only those are imported without their tape.
    asked_for: HashSet<PathBuf>,
    /// The tapes, checkpoints and folders that have been looked at.
    seen: HashSet<PathBuf>,
}

impl Found {
    fn add(&mut self, file: &DiskFile, findings: &mut Findings) -> Result<()> {
        if let Some(id) = checkpoint::id_in(&file.name()) {
            self.asked_for.insert(checkpoint::meta_path(file, id));
            return self.add_checkpoint(file, id, findings);
        }
        let input = file.input();
        let tape_line = lines::find_in_records(&input, |line| Shape::of(line).filter(|&it| it == Shape::TapeLine))?;
        if tape_line.is_some() || input.size() == 0 {
            return self.add_tape(file, findings);
        }
        let document = lines::document(&input)?.ok();
        match (document.as_ref().and_then(|document| Shape::of(&document.node().object())), document) {
            (Some(Shape::Record), Some(fields)) => self.records.push(Record::new(file, fields)?),
            (Some(Shape::Status), _) => match file_with_extension(file, "jsonl", findings)? {
                Some(tape) => self.add_tape(&tape, findings)?,
                None => findings.skip(&file.path(), "the status of a session whose tape is not beside it"),
            },
            (Some(Shape::Checkpoint), _) => findings.skip(&file.path(), "part of a checkpoint under another name"),
            _ => return Err(input.refuse(None, "agentkit is read from tapes in JSON Lines, and one record a file")),
        }
        Ok(())
    }

    fn add_tape(&mut self, tape: &DiskFile, findings: &mut Findings) -> Result<()> {
        if !self.seen.insert(tape.path()) {
            return Ok(());
        }
        let mut parts = TapeFiles { id: tape.stem(), tape: Some(tape.clone()), ..TapeFiles::default() };
        if let Some(status) = file_with_extension(tape, "json", findings)?.filter(|status| status.name() != tape.name())
        {
            let document = lines::document(&status.input())?.ok();
            let is_status = document.is_some_and(|fields| Shape::of(&fields.node().object()) == Some(Shape::Status));
            parts.status = is_status.then_some(status);
        }
        self.tapes.entry(tape.stem()).or_default().push(parts);
        self.add_checkpoints_near(tape, findings)
    }

    /// Finds a data folder's checkpoints even if the user named only its `tapes`, or one file there.
    fn add_checkpoints_near(&mut self, tape: &DiskFile, findings: &mut Findings) -> Result<()> {
        let folder = tape.folder.path();
        let Some(data) = folder.parent() else { return Ok(()) };
        if tape.folder.name() != "tapes" || !self.seen.insert(folder.clone()) {
            return Ok(());
        }
        let FileOrFolder::Folder(data) = walk::open(data)? else { return Ok(()) };
        if let Some(folder) = findings.find_folder(&data, "checkpoints")? {
            let metas = findings.files_in(folder.list_where(|name| name.ends_with(checkpoint::META))?);
            for meta in metas {
                self.add_checkpoint(&meta, checkpoint::id_in(&meta.name()).unwrap_or_default(), findings)?;
            }
        }
        Ok(())
    }

    fn add_checkpoint(&mut self, file: &DiskFile, id: &str, findings: &mut Findings) -> Result<()> {
        if self.seen.insert(checkpoint::meta_path(file, id)) {
            self.checkpoints.extend(CheckpointFiles::open(file, id, findings)?);
        }
        Ok(())
    }

    fn by_tape(self) -> impl Iterator<Item = TapeFiles> {
        let Self { mut tapes, records, checkpoints, asked_for, .. } = self;
        for record in records {
            nearest_tape(&mut tapes, record.tape_id(), &record.file.path()).records.push(record);
        }
        for saved in checkpoints {
            let place = PathBuf::from(&saved.meta.path);
            if tapes.contains_key(&saved.tape_id) || asked_for.contains(&place) {
                nearest_tape(&mut tapes, saved.tape_id.clone(), &place).checkpoints.push(saved);
            }
        }
        tapes.into_values().flatten()
    }
}

/// Of the tapes with this `id`, the one that lies closest to `path`. If there is none, an entry without a tape is
/// added.
fn nearest_tape<'a>(tapes: &'a mut BTreeMap<String, Vec<TapeFiles>>, id: String, path: &Path) -> &'a mut TapeFiles {
    let copies = tapes.entry(id.clone()).or_insert_with(|| vec![TapeFiles { id, ..TapeFiles::default() }]);
    let shared_folders = |tape: &DiskFile| tape.path().iter().zip(path).take_while(|(a, b)| a == b).count();
    let closest = (0..copies.len()).max_by_key(|&index| copies[index].tape.as_ref().map(shared_folders));
    &mut copies[closest.unwrap_or(0)]
}

/// The file of the same stem with another extension.
fn file_with_extension(file: &DiskFile, extension: &str, findings: &mut Findings) -> Result<Option<DiskFile>> {
    findings.find_file(&file.folder, &format!("{}.{extension}", file.stem()))
}
