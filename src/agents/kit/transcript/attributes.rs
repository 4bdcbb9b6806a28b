//! Collects the attributes that a reader finds, such as the title, with each change to them.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::Transcript;
use crate::model::attribute::{Change, key};
use crate::model::config::Config;
use crate::model::document_version::DocumentVersion;
use crate::model::escapes::without_escapes;
use crate::model::time::Time;

#[derive(Default, Serialize, Deserialize)]
pub struct ObservedAttributes {
    changes: Vec<Change>,
    /// For each attribute, the index of its last change in `changes`.
    latest_change: HashMap<String, usize>,
    edition: Option<DocumentVersion>,
}

impl Transcript<'_> {
    /// Sets an attribute. Setting the value that it already has does nothing.
    pub fn set(&mut self, key: &str, value: &impl Serialize) {
        self.state.observed.change(Change::new(key, value));
    }

    /// Sets the attributes of a session whose agent rewrites its file whole. `updated_at` and `revision` make up the
    /// file's [`DocumentVersion`], by which an import tells a newer version of the file from an older one.
    pub fn set_document_version(&mut self, updated_at: Option<Time>, revision: Option<u64>, attributes: Vec<Change>) {
        let mut values = BTreeMap::new();
        for change in attributes.into_iter().filter(|change| !change.value.is_null()) {
            values.insert(change.key.clone(), change.hash());
            self.state.observed.change(change);
        }
        self.state.observed.edition =
            Some(DocumentVersion { updated_at: updated_at.map(|at| at.normalized()), revision, values, config: None });
    }

    /// Sets an attribute, unless it already has a value.
    pub fn set_once(&mut self, key: &str, value: &impl Serialize) {
        if !self.state.observed.latest_change.contains_key(key) {
            self.set(key, value);
        }
    }
}

impl ObservedAttributes {
    /// `config` is the one that the session ends with.
    pub fn finish(mut self, config: Option<&Config>) -> Vec<Change> {
        if let Some(edition) = self.edition.take() {
            let config = config.map(Config::hash);
            self.change(Change::new(key::DOCUMENT_VERSION, &DocumentVersion { config, ..edition }));
        }
        self.changes
    }

    fn change(&mut self, mut change: Change) {
        let is_title = change.key == key::TITLE || change.key == key::AUTO_TITLE;
        // A title that was taken from a terminal's output may hold escape sequences.
        if is_title
            && let Some(title) = change.value.node().string()
            && title.contains('\u{1b}')
        {
            change = Change::new(&change.key, &without_escapes(&title));
        }
        let is_new_value = match self.latest_change.get(&change.key) {
            Some(&index) => self.changes[index] != change,
            None => !change.value.is_null(),
        };
        if is_new_value {
            self.latest_change.insert(change.key.clone(), self.changes.len());
            self.changes.push(change);
        }
    }
}
