//! Decides how imported or pulled records get into their session: as a new log, or appended to the log that it has.

use super::Writer;
use super::packing::Packer;
use super::records::Log;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::record::Record;

/// Appending happens in the publishing transaction, while other writers wait. So it is limited to this.
const MOST_APPENDED_BYTES: usize = 4 << 20;
const OVERHEAD_BYTES_PER_RECORD: usize = 2 << 10;

/// How many bytes the publishing transaction is to append to live logs, while other writers wait.
#[derive(Default)]
pub struct AppendedBytes(usize);

pub enum Destination {
    /// The draft becomes a new session.
    New,
    /// The draft takes the place of this log.
    Replace(Log),
    /// The draft holds only sources, and these records are appended to the log itself.
    Append(Log, Vec<Record>),
}

impl Destination {
    /// Adds the next record. Once there are too many to append, it switches to building a new log that replaces the
    /// old.
    pub fn push(&mut self, record: Record, packer: &mut Packer<'_>, appended: &mut AppendedBytes) -> Result<()> {
        if let Self::Append(log, tail) = self {
            appended.0 += record.body().text().len() + OVERHEAD_BYTES_PER_RECORD;
            if appended.0 <= MOST_APPENDED_BYTES {
                tail.push(record);
                return Ok(());
            }
            packer.copy(log, log.all())?;
            for earlier in tail.drain(..) {
                packer.push(earlier)?;
            }
            *self = Self::Replace(log.clone());
        }
        packer.push(record)
    }

    /// The log to publish, with the draft's sources and the session's others. It fails if the session has changed.
    pub fn into_final_log(self, writer: &Writer<'_>, id: &SessionId, draft: Log) -> Result<Log> {
        match (self, writer.find(id)?) {
            (Self::New, None) => Ok(draft),
            (Self::Replace(planned), Some(now)) if now.log.is_still(&planned) => {
                // The new files first replace their old versions, and then all files move to the new log.
                writer.move_sources(&draft, &planned)?;
                writer.move_sources(&planned, &draft)?;
                Ok(draft)
            }
            (Self::Append(planned, tail), Some(now)) if now.log.is_still(&planned) => {
                let mut log = now.log;
                writer.append(&mut log, tail)?;
                writer.move_sources(&draft, &log)?;
                writer.discard_small(draft)?;
                Ok(log)
            }
            _ => Err(kept_changing(id)),
        }
    }
}

pub fn kept_changing(id: &SessionId) -> Error {
    Error::conflict(format!("session {id} kept changing meanwhile; try again"))
}
