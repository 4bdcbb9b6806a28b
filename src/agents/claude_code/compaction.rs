//! What a compaction keeps. A boundary record says that, and the summary follows it.

use serde::{Deserialize, Serialize};

use super::links::{Link, Links, key_of};
use crate::agents::kit::{AddedEntry, Key, Transcript};
use crate::model::entry::Kept;
use crate::model::json::{Node, Object};

#[derive(Serialize, Deserialize)]
pub struct Boundary {
    kept: Vec<AddedEntry>,
    summary_last: bool,
    pub last_kept: Option<Key>,
}

impl Boundary {
    /// Reads a boundary's record, and links it after all that it keeps.
    pub fn read(transcript: &Transcript<'_>, links: &mut Links, record: &Object<'_>) -> Self {
        let metadata = record.get("compactMetadata").object();
        let (listed, segment) = (metadata.get("preservedMessages").object(), metadata.get("preservedSegment").object());
        let entries_of = |uuid: Node<'_>| {
            let link = key_of(uuid).and_then(|key| links.get(key)).unwrap_or_default();
            transcript.last_entries(link.end, link.entries as usize)
        };
        let uuids = listed.get("uuids").array();
        let last_kept = uuids.last().copied().or(segment.member("tailUuid")).and_then(key_of);
        let mut kept: Vec<_> = uuids.into_iter().flat_map(entries_of).collect();
        if !listed.has("uuids")
            && let Some(&head) = entries_of(segment.get("headUuid")).first()
            && let Some(tail) = last_kept.and_then(|key| links.resolve(key))
        {
            kept = transcript.branch(tail.end).take_while(|&entry| entry >= head).collect();
            kept.reverse();
        }

        let logical_parent = key_of(record.get("logicalParentUuid")).and_then(|key| links.resolve(key));
        // Before a second compaction the agent may write old records again, and name one of those.
        let end = logical_parent
            .filter(|link| !link.is_out_of_order)
            .map_or(transcript.tip(), |link| link.end)
            .max(kept.iter().copied().max());
        let anchor = listed.member("anchorUuid").or(segment.member("anchorUuid")).and_then(key_of);
        let own = key_of(record.get("uuid"));
        links.insert(own.unwrap_or_default(), Link { end, ..Link::default() });
        Self { kept, summary_last: anchor.is_some() && anchor == own, last_kept }
    }

    /// What the summary that follows `parent`, and is made from `uuid`, keeps.
    pub fn kept(&self, transcript: &Transcript<'_>, parent: Option<AddedEntry>, uuid: &str) -> Kept {
        let on_branch = self.kept.iter().filter(|&&entry| transcript.leads_to(entry, parent));
        let mut keep: Vec<_> = on_branch.map(|&entry| transcript.id(entry)).collect();
        if keep.is_empty() {
            return Kept::Nothing {};
        }
        keep.extend(self.summary_last.then(|| transcript.next_id(uuid)));
        Kept::Listed { keep }
    }
}
