//! Works out which entries a compaction keeps. Claude Code writes a `compact_boundary` record that names them, and then
//! a record with the summary.

use serde::{Deserialize, Serialize};

use super::links::{Link, Links, key_of};
use crate::agents::kit::{AddedEntry, Key, Transcript};
use crate::model::entry::Kept;
use crate::model::json::{Node, Object};

#[derive(Serialize, Deserialize)]
pub struct Boundary {
    kept: Vec<AddedEntry>,
    /// Whether the model gets the summary after the kept entries, and not before them.
    summary_last: bool,
    pub last_kept: Option<Key>,
}

impl Boundary {
    /// Reads a `compact_boundary` record, and adds it to `links` after all the entries that it keeps.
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
        let parent_end = match logical_parent {
            Some(link) if !link.is_out_of_order => link.end,
            _ => transcript.tip(),
        };
        let end = parent_end.max(kept.iter().copied().max());
        let anchor = listed.member("anchorUuid").or(segment.member("anchorUuid")).and_then(key_of);
        let uuid = key_of(record.get("uuid"));
        links.insert(uuid.unwrap_or_default(), Link { end, ..Link::default() });
        Self { kept, summary_last: anchor.is_some() && anchor == uuid, last_kept }
    }

    /// What the handoff keeps. `parent` is the entry that it will follow, and `uuid` is that of the summary's record.
    pub fn kept(&self, transcript: &Transcript<'_>, parent: Option<AddedEntry>, uuid: &str) -> Kept {
        let on_branch = self.kept.iter().filter(|&&entry| transcript.leads_to(entry, parent));
        let mut keep: Vec<_> = on_branch.map(|&entry| transcript.id(entry)).collect();
        if keep.is_empty() {
            return Kept::Nothing {};
        }
        if self.summary_last {
            keep.push(transcript.next_id(uuid));
        }
        Kept::Listed { keep }
    }
}
