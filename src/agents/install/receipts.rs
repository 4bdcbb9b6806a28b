//! What setup remembers of each file that it has changed, so that an undo can give back the same bytes.
//!
//! It keeps no copy of a file, because agents' settings hold keys.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::disk;
use super::entries::PresentBeforeSetup;
use crate::model::hash::Hash;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipts {
    #[serde(skip)]
    path: PathBuf,
    pub(super) files: BTreeMap<PathBuf, Receipt>,
    made_folders: BTreeSet<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Receipt {
    pub agent: String,
    /// The hash of the text that setup wrote.
    written: Hash,
    /// The edits that turn the written text back into the original. `None` if setup created the file.
    way_back: Option<Vec<Replacement>>,
    #[serde(rename = "usersOwn")]
    pub present_before_setup: PresentBeforeSetup,
}

#[derive(Clone, Serialize, Deserialize)]
struct Replacement {
    start: usize,
    end: usize,
    bytes: Vec<u8>,
}

impl Receipts {
    /// Without readable receipts, an undo still finds our entries by their content.
    pub fn load(path: PathBuf) -> Self {
        let kept = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { path, ..kept.unwrap_or_default() }
    }

    /// Call it before writing to `file`.
    pub(super) fn note_missing_folders(&mut self, file: &Path) {
        let missing = file.ancestors().skip(1).take_while(|folder| !folder.exists());
        self.made_folders.extend(missing.map(Path::to_owned));
    }

    pub(super) fn save(&mut self) -> Result<()> {
        let path = self.path.clone();
        self.note_missing_folders(&path);
        let saved = serde_json::to_string(self).map_err(Into::into).and_then(|text| disk::write(&path, &text));
        saved.with_context(|| format!("cannot keep the receipts for an undo in {}", path.display()))
    }

    /// Removes the folders that setup made if they are empty, and the receipts once none is left.
    pub fn tidy_up(mut self) {
        if self.files.is_empty() {
            std::fs::remove_file(&self.path).ok();
        }
        for folder in std::mem::take(&mut self.made_folders).iter().rev() {
            std::fs::remove_dir(folder).ok();
        }
    }
}

impl Receipt {
    pub fn new(agent: &str, written: &str, original: Option<&str>, present_before_setup: PresentBeforeSetup) -> Self {
        let way_back = original.map(str::as_bytes).map(|original| {
            let steps = capture_diff_slices(Algorithm::Myers, written.as_bytes(), original);
            let changes = steps.iter().map(|step| step.as_tag_tuple()).filter(|(tag, ..)| *tag != DiffTag::Equal);
            changes
                .map(|(_, from, to)| Replacement { start: from.start, end: from.end, bytes: original[to].into() })
                .collect()
        });
        Self { agent: agent.to_owned(), written: Hash::of(written.as_bytes()), way_back, present_before_setup }
    }

    pub fn matches_written_text(&self, text: &str) -> bool {
        self.written == Hash::of(text.as_bytes())
    }

    pub fn has_made_file(&self) -> bool {
        self.way_back.is_none()
    }

    /// The file as it was, if there was one and `text` is still what setup wrote.
    pub fn original(&self, text: &str) -> Option<String> {
        if !self.matches_written_text(text) {
            return None;
        }
        let (written, mut original, mut done) = (text.as_bytes(), Vec::new(), 0);
        for Replacement { start, end, bytes } in self.way_back.as_ref()? {
            original.extend(written.get(done..*start)?.iter().chain(bytes));
            done = *end;
        }
        original.extend(written.get(done..)?);
        String::from_utf8(original).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn any_original_comes_back(original in "[ab é\n]{0,40}", written in "[ab è\n]{0,40}") {
            let receipt = Receipt::new("pi", &written, Some(&original), PresentBeforeSetup::new());
            assert_eq!(receipt.original(&written), Some(original));
        }
    }
}
