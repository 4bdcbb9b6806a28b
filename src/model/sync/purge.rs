//! What is left of a purged session: enough to tell a stale replica from one with work that the user never saw.

use crate::model::attribute::Profile;
use crate::model::hash::Hash;
use crate::model::json::Json;
use crate::model::merge::Fingerprint;

const MARK_BYTES: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Purge {
    /// Which purge of this id it was, from 1.
    pub count: u32,
    pub outline: Outline,
}

/// A short hash of a session's time of creation, and one of each of its conversation records.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outline(pub Vec<u8>);

/// What a purge means for a replica that has not heard of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// All that was said in it was in the session that the user purged.
    Remove,
    /// It has more.
    Trash,
    /// It is another session that was given the same id.
    Keep,
}

impl Outline {
    pub fn of(profile: &Profile, log: &[Fingerprint]) -> Self {
        let created = Hash::of(Json::of(&profile.created_at).text().as_bytes());
        let said = log.iter().filter(|record| record.is_conversation).map(|record| record.digest);
        Self(std::iter::once(created).chain(said).flat_map(|hash| hash.prefix::<MARK_BYTES>()).collect())
    }

    fn parts(&self) -> (&[u8], &[u8]) {
        self.0.split_at_checked(MARK_BYTES).unwrap_or_default()
    }
}

impl Purge {
    pub fn fate_of(&self, replica: &Outline) -> Fate {
        let ((created, said), (its_created, it_said)) = (self.outline.parts(), replica.parts());
        let starts_alike = it_said.get(..MARK_BYTES).is_some_and(|first| said.starts_with(first));
        match created == its_created || starts_alike {
            true if said.starts_with(it_said) => Fate::Remove,
            true => Fate::Trash,
            false => Fate::Keep,
        }
    }
}
