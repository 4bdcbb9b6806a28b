//! Tells a purged session's old files from those in which its agent has gone on.

use super::intake::Intake;
use crate::agents::kit::AgentCopy;
use crate::model::error::Result;
use crate::model::id::SessionId;

#[derive(PartialEq, Eq)]
pub enum PurgeState {
    NotPurged,
    /// The copy has no more than the user purged.
    Stands,
    IsOvertaken,
}

pub fn state(intake: &Intake<'_>, copy: &AgentCopy, id: &SessionId) -> Result<PurgeState> {
    let Some(purged_size) = intake.store.read(|reader| reader.purged_size(id))? else {
        return Ok(PurgeState::NotPurged);
    };
    let size = copy.sources.iter().map(|source| source.input.size()).sum();
    let has_grown = match purged_size {
        Some(purged_size) => size > purged_size,
        // No bytes were kept by then, so only the purge's outline can tell.
        None => {
            let (marks, _) = intake.survey(&|sink| copy.read(sink))?;
            let purge = intake.store.read(|reader| reader.last_purge(id))?;
            let has_grown = purge.is_some_and(|purge| purge.outline.is_exceeded_by(&marks));
            if !has_grown {
                intake.store.write(|writer| writer.set_purged_size(id, id, Some(size)))?;
            }
            has_grown
        }
    };
    Ok(if has_grown { PurgeState::IsOvertaken } else { PurgeState::Stands })
}
