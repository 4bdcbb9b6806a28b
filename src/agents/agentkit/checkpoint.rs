//! A checkpoint's three files: its meta, a full copy of the tape, and its state with the config.

use std::collections::HashSet;
use std::path::PathBuf;

use super::{config_of, tape};
use crate::agents::kit::{AddedEntry, AgentCopy, DiskFile, Findings, Input, Source, Transcript};
use crate::formats::lines;
use crate::model::checkpoint::Checkpoint;
use crate::model::error::Result;
use crate::model::time::Time;

pub const META: &str = ".meta.json";
const ENTRIES: &str = ".entries.jsonl";
const STATE: &str = ".state.json";

/// The checkpoint id in the name of one of its files.
pub fn id_in(file_name: &str) -> Option<&str> {
    [META, ENTRIES, STATE].iter().find_map(|ending| file_name.strip_suffix(ending))
}

/// The path of the meta file of the checkpoint `id`, of which `file` is a part.
pub fn meta_path(file: &DiskFile, id: &str) -> PathBuf {
    file.folder.path().join(format!("{id}{META}"))
}

/// A checkpoint on disk.
#[derive(Clone)]
pub struct CheckpointFiles {
    pub id: String,
    pub tape_id: String,
    pub created_at: Time,
    pub meta: Input,
    pub entries: Option<Input>,
    state: Option<Input>,
    label: Option<String>,
    entry_count: Option<u64>,
    window_start: Option<u64>,
}

impl CheckpointFiles {
    /// The checkpoint that `file` is part of. It exists only once its meta file does.
    pub fn open(file: &DiskFile, id: &str, findings: &mut Findings) -> Result<Option<Self>> {
        let mut part = |ending| findings.find_file(&file.folder, &format!("{id}{ending}"));
        let (meta, entries, state) = (part(META)?, part(ENTRIES)?, part(STATE)?);
        let Some(meta) = meta else {
            findings.skip(&file.path(), "part of a checkpoint that has no meta file");
            return Ok(None);
        };
        let saved =
            Self::parse(id, meta.input(), entries.as_ref().map(DiskFile::input), state.as_ref().map(DiskFile::input))?;
        if saved.is_none() {
            findings.skip(&meta.path(), "a checkpoint's meta file that is damaged or names no tape");
        }
        Ok(saved)
    }

    /// The checkpoints among a session's sources, oldest first.
    pub fn from_sources(copy: &AgentCopy) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for meta in &copy.sources {
            let Some(stem) = meta.name.as_str().strip_suffix(META) else { continue };
            let [entries, state] = [ENTRIES, STATE].map(|ending| copy.source(&format!("{stem}{ending}")).cloned());
            all.extend(Self::parse(stem.trim_start_matches("checkpoints/"), meta.input.clone(), entries, state)?);
        }
        all.sort_by_key(Self::sort_key);
        Ok(all)
    }

    pub fn sort_key(&self) -> (jiff::Timestamp, String) {
        (self.created_at.instant(), self.id.clone())
    }

    fn parse(id: &str, meta: Input, entries: Option<Input>, state: Option<Input>) -> Result<Option<Self>> {
        let document = lines::document(&meta)?.ok();
        let fields = document.as_ref().map(|document| document.node().object()).unwrap_or_default();
        Ok(fields.get("tape_id").string().map(|tape_id| Self {
            id: id.to_owned(),
            tape_id,
            created_at: fields.get("created_at").time().unwrap_or_default(),
            meta,
            entries,
            state,
            label: fields.get("label").string().filter(|label| !label.trim().is_empty()),
            entry_count: fields.get("entry_count").u64(),
            window_start: fields.get("window_start").u64(),
        }))
    }

    pub fn sources(&self) -> impl Iterator<Item = Result<Source>> {
        let parts = [(META, Some(self.meta.clone())), (ENTRIES, self.entries.clone()), (STATE, self.state.clone())];
        parts.into_iter().filter_map(|(ending, input)| {
            let name = format!("checkpoints/{}{ending}", self.id);
            Some(Source::new(&name, &format!("data/{name}"), input?))
        })
    }

    /// The checkpoint as a point on `tape`, or `None` if nothing says where that is.
    fn read(&self, transcript: &mut Transcript<'_>, tape: &[AddedEntry], name: String) -> Result<Option<Checkpoint>> {
        let mut problem = |message: &str| transcript.problem_in(self.meta.path.clone(), None, message);
        let copied_lines = self.entries.as_ref().map(tape::digests).transpose()?.map(|lines| lines.len());
        let stated = self.entry_count.and_then(|count| usize::try_from(count).ok());
        let Some(entries) = copied_lines.or(stated).and_then(|count| tape.get(..count)) else {
            problem("the checkpoint's entries are neither in their file nor on the tape, so it is left out");
            return Ok(None);
        };
        if copied_lines != stated {
            problem("the checkpoint's entries file is missing, or does not hold `entry_count` entries");
        }
        let window_start = self.window_start.filter(|&start| start <= entries.len() as u64);
        if window_start.is_none() {
            problem("the checkpoint's `window_start` is not among its entries; its anchors decide the window");
        }
        if self.state.is_none() {
            problem("the checkpoint's state file is missing, so it has no config");
        }
        let config = transcript.read_side_file(self.state.as_ref())?.and_then(|state| {
            let settings = state.node().object().get("extra").object().get("session_restart_config");
            settings.as_object().as_ref().map(config_of)
        });
        let entry_id = entries.last().map(|&last| transcript.id(last));
        Ok(Some(Checkpoint { name, entry_id, window_start, config, created_at: self.created_at.clone() }))
    }
}

/// Sets an attribute for each checkpoint, and returns them. If two have the same label, the older gets it as its name,
/// and the newer is named by its id.
pub fn read_all(
    transcript: &mut Transcript<'_>,
    tape: &[AddedEntry],
    saved: &[CheckpointFiles],
) -> Result<Vec<Checkpoint>> {
    // No label may be used as a name if it is another checkpoint's id.
    let mut taken: HashSet<_> = saved.iter().map(|files| &files.id).collect();
    let mut checkpoints = Vec::new();
    for files in saved {
        let name = files.label.as_ref().filter(|&label| taken.insert(label)).unwrap_or(&files.id);
        if let Some(checkpoint) = files.read(transcript, tape, name.clone())? {
            transcript.set(&checkpoint.key(), &checkpoint);
            checkpoints.push(checkpoint);
        }
    }
    Ok(checkpoints)
}
