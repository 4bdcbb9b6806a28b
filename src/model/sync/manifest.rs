//! A manifest: all of a session but the bytes of its records and files. A sync compares and merges manifests first, and
//! then moves only the bytes that a side lacks.

use std::cmp::Ordering;

use super::Joining;
use crate::model::attribute::{self, Attribute, Change, Profile, key};
use crate::model::checkpoint;
use crate::model::document_version::DocumentVersion;
use crate::model::hash::Hash;
use crate::model::id::EntryId;
use crate::model::json::Json;
use crate::model::masking::Secrets;
use crate::model::partial;
use crate::model::source::{SafePath, SourceInfo};
use crate::model::time::Time;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Manifest {
    pub records: u64,
    pub head: Hash,
    /// Every version, in the order that a bundle has them.
    pub attributes: Vec<Attribute>,
    /// By name.
    pub sources: Vec<SourceInfo>,
}

impl Manifest {
    /// Two replicas with the same digest and the same erasures give the same bundle.
    pub fn digest(&self) -> Hash {
        let (attributes, sources) = (Json::of(&self.attributes), Json::of(&self.sources));
        Hash::of_parts(&[&self.head.0, attributes.text().as_bytes(), sources.text().as_bytes()])
    }

    pub fn profile(&self) -> Result<Profile, String> {
        let mut profile = Profile::default();
        for current in self.attributes.chunk_by(|a, b| a.key == b.key).filter_map(<[_]>::last) {
            profile.absorb(current).map_err(|why| format!("attribute `{}`: {why}", current.key))?;
        }
        Ok(profile)
    }

    pub fn source(&self, name: &SafePath) -> Option<&SourceInfo> {
        self.sources.iter().find(|source| source.name == *name)
    }

    /// Merges `ours` into this manifest, which is the remote's.
    pub fn merged(&self, ours: &Self, joining: &Joining) -> Self {
        let mut merged = self.clone();
        // A fork takes with it what describes its conversation.
        let stays = |version: &&Attribute| !joining.is_fork() || !describes_conversation(&version.key);
        merged.attributes.extend(ours.attributes.iter().filter(stays).cloned());
        if !joining.is_fork() {
            let age =
                if let Joining::Supersede(_) = joining { Ordering::Greater } else { ours.compare_age_of_sources(self) };
            for source in &ours.sources {
                match merged.sources.iter_mut().find(|theirs| theirs.name == source.name) {
                    Some(theirs) if age.then_with(|| compare_files(source, theirs)).is_gt() => *theirs = source.clone(),
                    Some(_) => {}
                    None => merged.sources.push(source.clone()),
                }
            }
        }
        merged.normalize();
        merged
    }

    /// Whether `file` is to be kept under another name, when merging with `other` replaces it by another version.
    ///
    /// A file of lines always is. A document is not if it is simply older, since the newer one has taken over all of
    /// it.
    pub fn keeps_replaced(&self, other: &Self, file: &SourceInfo) -> bool {
        file.has_lines() || file.covers.is_some() && self.compare_age_of_sources(other).is_eq()
    }

    /// Gives a key a new value, unless it has that one.
    pub fn change(&mut self, Change { key, value }: Change, at: Option<Time>) {
        let current = self.current(&key);
        if current.is_none_or(|current| current.value != value) {
            let counter = current.map_or(0, |current| current.counter).saturating_add(1);
            self.attributes.push(Attribute { key, counter, at, value });
            self.normalize();
        }
    }

    pub fn mask_attributes(&mut self, secrets: &Secrets) {
        if !secrets.is_empty() {
            self.attributes = self.attributes.drain(..).map(|version| version.without(secrets)).collect();
            self.normalize();
        }
    }

    /// Once something has been erased, nothing that could quote it is kept.
    pub fn drop_sources(&mut self) {
        self.change(Change::new(key::SOURCES_DROPPED, &true), None);
    }

    /// Removes what `entry` has said so far, if it is still being streamed.
    pub fn drop_partial_state(&mut self, entry: &EntryId) {
        let key = partial::key(entry);
        self.attributes.retain(|version| version.key != key);
    }

    pub fn has_dropped_sources(&self) -> bool {
        self.current(key::SOURCES_DROPPED).is_some_and(|flag| flag.value.decode() == Ok(true))
    }

    /// Puts it into its one canonical form.
    pub fn normalize(&mut self) {
        self.attributes.sort_by_cached_key(|version| (version.key.clone(), version.counter, version.hash()));
        self.attributes.dedup();
        attribute::keep_latest_partial_states(&mut self.attributes);
        self.sources.sort_by(|a, b| a.name.cmp(&b.name));
        if self.has_dropped_sources() {
            self.sources.clear();
            self.attributes.retain(|version| version.key != key::AUTO_TITLE);
        }
    }

    fn current(&self, key: &str) -> Option<&Attribute> {
        self.attributes.iter().rfind(|version| version.key == key)
    }

    /// Which side's files are the newer. A file that is rewritten whole may shrink, so size alone does not tell.
    fn compare_age_of_sources(&self, other: &Self) -> Ordering {
        let covered = |side: &Self| side.sources.iter().filter_map(|each| Some(each.covers?.records)).max();
        let versions = || DocumentVersion::latest(&self.attributes).zip(DocumentVersion::latest(&other.attributes));
        covered(self).cmp(&covered(other)).then_with(|| versions().map_or(Ordering::Equal, |(a, b)| a.compare_age(&b)))
    }
}

fn describes_conversation(name: &str) -> bool {
    [checkpoint::KEY_PREFIX, partial::KEY_PREFIX].iter().any(|prefix| name.starts_with(prefix))
        || [key::ACP, key::AUTO_TITLE, key::DOCUMENT_VERSION, key::READERS].contains(&name)
}

/// Chooses between two versions of a file. The longer wins. Any rule will do for a tie, as long as every machine uses
/// the same.
fn compare_files(a: &SourceInfo, b: &SourceInfo) -> Ordering {
    a.size.cmp(&b.size).then_with(|| Json::of(a).text().cmp(Json::of(b).text()))
}
