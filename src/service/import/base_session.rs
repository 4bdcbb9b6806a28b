//! A stored session as an import found it. The import compares with this, and starts again if it has changed since.

use crate::model::attribute::{Attribute, Profile};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::source::{SafePath, SourceInfo};
use crate::store::{Log, Reader, StoredSession};

/// A session as it was when it was compared.
#[derive(Clone)]
pub struct BaseSession {
    pub id: SessionId,
    pub log: Log,
    pub sources: Vec<SourceInfo>,
    /// Every version of its attributes.
    pub history: Vec<Attribute>,
    pub profile: Profile,
}

impl BaseSession {
    pub fn load(reader: &Reader<'_>, id: &SessionId) -> Result<Option<Self>> {
        let Some(StoredSession { id, log, .. }) = reader.find(id)? else { return Ok(None) };
        Ok(Some(Self {
            sources: reader.sources(&log)?,
            history: reader.attributes(&id)?,
            profile: reader.profile(&id)?,
            id,
            log,
        }))
    }

    pub fn source(&self, name: &SafePath) -> Option<&SourceInfo> {
        self.sources.iter().find(|source| source.name == *name)
    }
}
