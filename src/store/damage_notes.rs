//! Remembers the sessions in which a read has met damage, so that an import can heal them without checking all others.

use std::collections::BTreeSet;

use super::Store;
use super::files::create_private;
use crate::model::error::{Damage, Error};
use crate::model::id::SessionId;
use crate::os::paths::with_suffix;

/// The suffix of a file beside the database, which has one session id a line.
const DAMAGE_NOTES: &str = "-damaged";

impl Store {
    /// The sessions in which a read has met damage since they were last mended.
    pub fn noted_as_damaged(&self) -> BTreeSet<SessionId> {
        let notes = std::fs::read_to_string(with_suffix(&self.path, DAMAGE_NOTES)).unwrap_or_default();
        notes.lines().filter_map(|line| line.to_owned().try_into().ok()).collect()
    }

    /// The notes are only a hint, so a failure to save them is ignored.
    pub fn change_damage_notes(&self, change: impl FnOnce(&mut BTreeSet<SessionId>)) {
        if self.opened.is_none() {
            return;
        }
        let (path, before) = (with_suffix(&self.path, DAMAGE_NOTES), self.noted_as_damaged());
        let mut ids = before.clone();
        change(&mut ids);
        let lines: Vec<_> = ids.iter().map(SessionId::as_str).collect();
        if ids.is_empty() {
            std::fs::remove_file(path).ok();
        } else if ids != before {
            create_private(&path).and_then(|()| std::fs::write(&path, lines.join("\n"))).ok();
        }
    }

    pub(super) fn note_damage(&self, error: &Error) {
        if let Some(Damage::In(id)) = &error.damage {
            self.change_damage_notes(|ids| ids.extend([id.clone()]));
        }
    }
}
