//! What a restore has made of each session.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::service::import::repair::session::{Losses, Mended};
use crate::store::Reader;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RestoreReport {
    /// Subagents and the trash included.
    pub sessions: Vec<RestoredSession>,
    /// Where the file is kept as it was, if it had to be rebuilt.
    pub damaged_file: Option<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RestoredSession {
    pub session_id: SessionId,
    pub status: Wholeness,
    pub display_title: Option<String>,
    /// The copies that gave some or all of it.
    pub filled_from: BTreeSet<String>,
    /// What a partial one lacks, in words.
    pub lacks: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Wholeness {
    Whole,
    Partial,
    Lost,
}

/// Each session of the store as it is now, and each that `mended` knows to be lost.
pub(super) fn sessions(reader: &Reader<'_>, mut mended: BTreeMap<SessionId, Mended>) -> Result<Vec<RestoredSession>> {
    for id in reader.every_id()? {
        mended.entry(id).or_default();
    }
    let describe = |(session_id, Mended { mut losses, filled_from, .. }): (SessionId, Mended)| {
        let Some(session) = reader.find(&session_id)? else {
            let (status, lacks) = (Wholeness::Lost, Vec::new());
            return Ok(RestoredSession { session_id, status, display_title: None, filled_from, lacks });
        };
        // An import may have brought a kept file back since.
        let kept = reader.sources(&session.log)?;
        losses.files.retain(|name| kept.iter().all(|file| file.name != *name));
        let status = if losses.are_none() { Wholeness::Whole } else { Wholeness::Partial };
        let display_title = reader.describe(session)?.display_title;
        Ok(RestoredSession { session_id, status, display_title, filled_from, lacks: in_words(&losses) })
    };
    mended.into_iter().map(describe).collect()
}

fn in_words(losses: &Losses) -> Vec<String> {
    let records = match losses.records {
        0 => None,
        1 => Some("1 entry or other record".to_owned()),
        count => Some(format!("{count} entries or other records")),
    };
    let end = losses.may_lack_end.then(|| "perhaps its last entries".to_owned());
    let attributes = losses.may_lack_attributes.then(|| "perhaps its title, folder or other details".to_owned());
    let files = losses.files.iter().map(|name| format!("the kept file {name}"));
    let unknown = losses.is_from_damaged_copy.then(|| "what was damaged in that file".to_owned());
    let more_files = losses.may_lack_files.then(|| "perhaps some of its kept files".to_owned());
    records.into_iter().chain(unknown).chain(end).chain(attributes).chain(files).chain(more_files).collect()
}
