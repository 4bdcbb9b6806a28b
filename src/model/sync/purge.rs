//! What is remembered of a purged session. It is enough to tell a stale replica, which may be removed, from one with
//! work that the user never saw.

use std::collections::HashMap;

use crate::model::attribute::{Attribute, Profile, key};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::merge::{Fingerprint, RecordInfo, conversation_length};

const SHORT_HASH_BYTES: usize = 8;
const COUNT_BYTES: usize = size_of::<u32>();

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Purge {
    /// Which purge of this id it was, from 1.
    pub count: u32,
    pub outline: Outline,
}

/// Short hashes of a session's time of creation, of each of its conversation records, and of each time that somebody
/// chose to keep it. The number of those last ones follows, unless there are none.
///
/// Version 0.1.0 takes all after the first hash for conversation, and so finds the same start in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outline(pub Vec<u8>);

/// What a purge means for a replica that has not heard of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// All that was said in it was in the session that the user purged.
    Remove,
    /// It has more.
    Trash,
    /// Somebody has archived it or taken it out of the trash, and the user did not know. It stays where it is.
    Spare,
    /// It is another session that was given the same id.
    Keep,
}

/// The parts of an [`Outline`].
struct Parts<'a> {
    created: &'a [u8],
    said: &'a [u8],
    kept: &'a [u8],
}

impl Outline {
    /// `attributes` are all versions of each.
    pub fn of(profile: &Profile, attributes: &[Attribute], log: &[Fingerprint]) -> Self {
        let created = Hash::of(Json::of(&profile.created_at).text().as_bytes());
        let said = log.iter().filter(|record| record.is_conversation).map(|record| record.digest);
        let kept = Vec::from_iter(attributes.iter().filter(|version| is_choice_to_keep(version)).map(Attribute::hash));
        let count = (!kept.is_empty()).then_some((kept.len() as u32).to_be_bytes());
        let hashes =
            std::iter::once(created).chain(said).chain(kept).flat_map(|hash| hash.prefix::<SHORT_HASH_BYTES>());
        Self(hashes.chain(count.into_iter().flatten()).collect())
    }

    pub fn is_shorter_than(&self, log: &[RecordInfo]) -> bool {
        conversation_length(log) > self.parts().said.chunks(SHORT_HASH_BYTES).len() as u64
    }

    /// Only the last conversation record is looked for, since another reader may have made others of the rest.
    pub fn lacks_end_of(&self, log: &[RecordInfo]) -> bool {
        let is_new = |last: &RecordInfo| {
            self.parts().said.chunks(SHORT_HASH_BYTES).all(|known| known != last.digest.prefix::<SHORT_HASH_BYTES>())
        };
        log.iter().rfind(|record| record.is_conversation()).is_some_and(is_new)
    }

    fn parts(&self) -> Parts<'_> {
        let (hashes, kept_bytes) = match self.0.split_last_chunk::<COUNT_BYTES>() {
            Some((hashes, count)) if hashes.len().is_multiple_of(SHORT_HASH_BYTES) => {
                (hashes, (u32::from_be_bytes(*count) as usize).saturating_mul(SHORT_HASH_BYTES))
            }
            _ => (&self.0[..], 0),
        };
        let (created, rest) = hashes.split_at_checked(SHORT_HASH_BYTES).unwrap_or_default();
        let (said, kept) = rest.split_at(rest.len().saturating_sub(kept_bytes));
        Parts { created, said, kept }
    }
}

fn is_choice_to_keep(version: &Attribute) -> bool {
    matches!((version.key.as_str(), version.value.text()), (key::ARCHIVED, "true") | (key::TRASHED_AT, "null"))
}

impl Purge {
    pub fn fate_of(&self, replica: &Outline) -> Fate {
        let (purged, replica) = (self.outline.parts(), replica.parts());
        let starts_alike = replica.said.get(..SHORT_HASH_BYTES).is_some_and(|first| purged.said.starts_with(first));
        let is_unseen = |choice: &[u8]| purged.kept.chunks(SHORT_HASH_BYTES).all(|seen| seen != choice);
        if purged.created != replica.created && !starts_alike {
            Fate::Keep
        } else if replica.kept.chunks(SHORT_HASH_BYTES).any(is_unseen) {
            Fate::Spare
        } else if purged.said.starts_with(replica.said) {
            Fate::Remove
        } else {
            Fate::Trash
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

/// Gives all sessions of a purged tree the same fate. The tree is spared if any of them is. Otherwise it goes to the
/// trash if any has something that the user never saw.
pub fn fates_of_trees<'a>(members: &[Member<'a>]) -> Vec<(&'a SessionId, Fate)> {
    let by_id: HashMap<_, _> = members.iter().map(|member| (member.id, member)).collect();
    let top_of = |member: &Member<'a>| {
        // Sessions may name each other as parents, so the walk up is bounded.
        let line = std::iter::successors(Some(member), |each| by_id.get(each.parent?).copied()).take(members.len());
        let purged = line.take_while(|each| each.fate != Some(Fate::Keep)).filter(|each| each.fate.is_some());
        purged.last().map(|top| top.id)
    };
    let unseen = Vec::from_iter(members.iter().filter(|member| member.fate != Some(Fate::Remove)).filter_map(top_of));
    let spared = Vec::from_iter(members.iter().filter(|member| member.fate == Some(Fate::Spare)).filter_map(top_of));
    let fate = |member: &Member<'a>| match top_of(member) {
        Some(top) if spared.contains(&top) => Some((member.id, Fate::Spare)),
        Some(top) if unseen.contains(&top) => Some((member.id, Fate::Trash)),
        _ => Some((member.id, member.fate?)),
    };
    members.iter().filter_map(fate).collect()
}
