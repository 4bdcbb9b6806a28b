//! What is left of a purged session: enough to tell a stale replica from one with work that the user never saw.

use std::collections::HashMap;

use crate::model::attribute::Profile;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::merge::{Fingerprint, Mark, conversation_length};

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

    pub fn is_shorter_than(&self, log: &[Mark]) -> bool {
        conversation_length(log) > self.parts().1.chunks(MARK_BYTES).len() as u64
    }

    /// Only the last conversation record is looked for, since another reader may have made others of the rest.
    pub fn lacks_end_of(&self, log: &[Mark]) -> bool {
        let is_new =
            |last: &Mark| self.parts().1.chunks(MARK_BYTES).all(|known| known != last.digest.prefix::<MARK_BYTES>());
        log.iter().rfind(|mark| mark.is_conversation()).is_some_and(is_new)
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

/// A session on the side that hears of purges.
pub struct Member<'a> {
    pub id: &'a SessionId,
    pub parent: Option<&'a SessionId>,
    /// None if no purge names it.
    pub fate: Option<Fate>,
}

/// A purged tree goes whole: into the trash, if any of its sessions has something that the user never saw.
pub fn fates_of_trees<'a>(members: &[Member<'a>]) -> Vec<(&'a SessionId, Fate)> {
    let by_id: HashMap<_, _> = members.iter().map(|member| (member.id, member)).collect();
    let top_of = |member: &Member<'a>| {
        // The way up may be a ring.
        let line = std::iter::successors(Some(member), |each| by_id.get(each.parent?).copied()).take(members.len());
        let purged = line.take_while(|each| each.fate != Some(Fate::Keep)).filter(|each| each.fate.is_some());
        purged.last().map(|top| top.id)
    };
    let unseen = Vec::from_iter(members.iter().filter(|member| member.fate != Some(Fate::Remove)).filter_map(top_of));
    let fate = |member: &Member<'a>| match top_of(member) {
        Some(top) if unseen.contains(&top) => Some((member.id, Fate::Trash)),
        _ => Some((member.id, member.fate?)),
    };
    members.iter().filter_map(fate).collect()
}
