//! How the records that an import or a pull has staged reach their session.

use crate::model::attribute::ForkOrigin;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::record::Record;
use crate::store::{Log, Writer};

const APPENDED_BYTES: usize = 4 << 20;
const APPENDED_BYTES_A_RECORD: usize = 2 << 10;

/// What the publishing transaction may still append to live logs. Beyond that, a log is rebuilt unseen and swapped in.
pub struct Room(usize);

impl Default for Room {
    fn default() -> Self {
        Self(APPENDED_BYTES)
    }
}

impl Room {
    /// Whether records with bodies of these sizes all fit.
    pub fn take(&mut self, sizes: impl IntoIterator<Item = usize>) -> bool {
        let weight = sizes.into_iter().map(|size| size + APPENDED_BYTES_A_RECORD).sum();
        self.0.checked_sub(weight).map(|left| self.0 = left).is_some()
    }
}

/// What a draft holds besides sources.
pub enum Content {
    New(Option<ForkOrigin>),
    /// A log to stand in place of this one.
    Rebuilt(Log),
    /// Nothing: these records are appended to the log itself.
    Tail(Log, Vec<Record>),
}

impl Content {
    /// The log to publish, with the draft's sources and the session's others. It fails if the session has changed.
    pub fn land(self, writer: &Writer<'_>, id: &SessionId, draft: Log) -> Result<Log> {
        match (self, writer.find(id)?) {
            (Self::New(_), None) => Ok(draft),
            (Self::Rebuilt(planned), Some(now)) if now.log.is_still(&planned) => {
                let replaced = writer.sources(&draft)?;
                for kept in writer.sources(&planned)? {
                    if replaced.iter().all(|source| source.name != kept.name) {
                        writer.move_source(&kept.name, &planned, &draft)?;
                    }
                }
                Ok(draft)
            }
            (Self::Tail(planned, tail), Some(now)) if now.log.is_still(&planned) => {
                let mut log = now.log;
                writer.append(&mut log, tail)?;
                writer.sources(&draft)?.iter().try_for_each(|source| writer.move_source(&source.name, &draft, &log))?;
                writer.discard_small(draft).map(|()| log)
            }
            _ => Err(kept_changing(id)),
        }
    }
}

pub fn kept_changing(id: &SessionId) -> Error {
    Error::conflict(format!("session {id} kept changing meanwhile; try again"))
}
