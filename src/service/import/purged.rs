//! Decides whether a purged session comes back.
//!
//! Its agent still has the files after a purge, and the next import must not undo the purge. But if the user has gone
//! on with the session in that agent, it does come back.

use super::importer::Importer;
use crate::agents::kit::{AgentCopy, Reading};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::link::PurgedCopy;

#[derive(PartialEq, Eq)]
pub enum PurgeState {
    NotPurged,
    /// The copy has no more than the user purged.
    Stands,
    /// The agent has gone on with the copy since the purge.
    IsOvertaken,
}

/// Compares `copy` with what was purged. It has overtaken the purge only if it has other bytes and also ends with a new
/// entry. Neither is enough alone: an agent adds bookkeeping lines as soon as it opens a session, and a newer reader
/// may see another last entry in the same bytes.
pub fn state(importer: &Importer<'_>, copy: &AgentCopy, id: &SessionId) -> Result<PurgeState> {
    let purges = importer.store.read(|reader| reader.purges_of(id))?;
    let Some(purged_bytes) = purges.iter().map(|purged| purged.bytes).max() else { return Ok(PurgeState::NotPurged) };
    let bytes = Some(copy.sources.iter().map(|source| source.input.size()).sum());
    if bytes == purged_bytes || purged_bytes == Some(PurgedCopy::FOR_GOOD) {
        return Ok(PurgeState::Stands);
    }
    let copy = copy.without(&importer.erasures.secrets);
    let (infos, Reading { last_entry, .. }) = importer.read_record_infos(&|sink| copy.read(sink))?;
    let known: Vec<_> = purges.iter().filter_map(|purged| purged.last_entry.as_ref()).collect();
    // Where the links did not know the bytes or the last entry, the outline of the purged log stands in.
    let outline = importer.store.read(|reader| reader.last_purge(id))?.map(|purge| purge.outline);
    let has_more = match purged_bytes {
        None => outline.as_ref().is_none_or(|outline| outline.is_shorter_than(&infos)),
        // After an undo, a file may be shorter and yet have a new turn.
        Some(_) => bytes > purged_bytes || outline.as_ref().is_some_and(|outline| outline.lacks_end_of(&infos)),
    };
    let ends_anew = match &outline {
        _ if !known.is_empty() => last_entry.as_ref().is_some_and(|last| !known.contains(&last)),
        Some(outline) => outline.lacks_end_of(&infos),
        None => purged_bytes.is_some(),
    };
    if has_more && ends_anew {
        return Ok(PurgeState::IsOvertaken);
    }
    if bytes > purged_bytes {
        importer.store.write(|writer| writer.note_purged_copy(id, id, &PurgedCopy { bytes, last_entry }))?;
    }
    Ok(PurgeState::Stands)
}
