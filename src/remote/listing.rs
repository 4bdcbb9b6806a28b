//! What a remote derives from a session, to choose sessions and to list them without reading their logs.

use serde::{Deserialize, Serialize};

use super::Summary;
use super::checks::damaged;
use crate::model::attribute::Origin;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::log::LogState;
use crate::model::masking::Secrets;
use crate::model::price::UserPrices;
use crate::model::project;
use crate::model::record::{Facts, Record};
use crate::model::session::{Session, Shelf};
use crate::model::sync::Manifest;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    pub parent: Option<SessionId>,
    /// The key of its folder.
    pub project: Option<String>,
    pub shelf: Shelf,
    pub cwd: Option<String>,
    pub title: Option<String>,
    pub origin: Option<Origin>,
    // These three come from the pusher's log, which may be only a part of the remote's, or none of it.
    pub first_prompt: Option<String>,
    pub prompt_count: u64,
    /// In milliseconds since the epoch.
    pub updated_at: i64,
}

impl Listing {
    pub fn of(Summary { replica, manifest, log }: &Summary<'_>) -> Result<Self> {
        Self::derive(&replica.id, manifest, log.cloned().unwrap_or_default())
    }

    /// Updates the listing after an erasure: from the cleaned `manifest`, and by masking `secrets`. `manifest` is
    /// `None` for a purged session.
    pub fn follow_erasure(&mut self, id: &SessionId, manifest: Option<&Manifest>, secrets: &Secrets) -> Result<()> {
        if let Some(manifest) = manifest {
            let Self { project, cwd, title, origin, .. } = Self::derive(id, manifest, LogState::default())?;
            (self.project, self.cwd, self.title, self.origin) = (project, cwd, title, origin);
        }
        for text in [&mut self.first_prompt, &mut self.project].into_iter().flatten() {
            if let Some(masked) = secrets.masked_text(text) {
                *text = masked;
            }
        }
        Ok(())
    }

    fn derive(id: &SessionId, manifest: &Manifest, mut log: LogState) -> Result<Self> {
        let first_prompt = log.first_prompt.take();
        let profile = manifest.profile().map_err(damaged)?;
        let session = Session::new(id.clone(), log, profile, &UserPrices::default());
        Ok(Self {
            project: session.cwd.as_deref().map(project::key),
            shelf: session.shelf(),
            first_prompt,
            prompt_count: session.prompt_count,
            updated_at: session.updated_at.millis(),
            parent: session.parent_session_id,
            cwd: session.cwd,
            title: session.display_title,
            origin: session.origin,
        })
    }

    /// That of a session which is not there.
    pub fn blank() -> Self {
        Self {
            parent: None,
            project: None,
            shelf: Shelf::Active,
            cwd: None,
            title: None,
            origin: None,
            first_prompt: None,
            prompt_count: 0,
            updated_at: 0,
        }
    }
}

/// What a record gives as a session's first prompt, if it is that.
pub fn excerpt_of(record: &Record) -> Option<&str> {
    match record.facts() {
        Facts::Entry(entry) => entry.excerpt.as_deref(),
        _ => None,
    }
}
