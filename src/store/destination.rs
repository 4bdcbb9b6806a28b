//! How staged records reach their session: in a log of their own, or at the end of the one that it has.

use super::Writer;
use super::packing::Packer;
use super::records::Log;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::record::Record;

const APPENDED_BYTES: usize = 4 << 20;
const APPENDED_BYTES_A_RECORD: usize = 2 << 10;

/// How many bytes the publishing transaction is to append to live logs, while other writers wait.
#[derive(Default)]
pub struct Appended(usize);

pub enum Destination {
    /// The draft becomes a new session.
    New,
    /// The draft takes the place of this log.
    Replace(Log),
    /// The draft holds only sources, and these records are appended to the log itself.
    Append(Log, Vec<Record>),
}

impl Destination {
    /// Adds the next record. Once there are too many to append, the log is built anew unseen, and swapped in.
    pub fn push(&mut self, record: Record, packer: &mut Packer<'_>, appended: &mut Appended) -> Result<()> {
        if let Self::Append(log, tail) = self {
            appended.0 += record.body().text().len() + APPENDED_BYTES_A_RECORD;
            if appended.0 <= APPENDED_BYTES {
                tail.push(record);
                return Ok(());
            }
            packer.copy(log, log.all())?;
            tail.drain(..).try_for_each(|earlier| packer.push(earlier))?;
            *self = Self::Replace(log.clone());
        }
        packer.push(record)
    }

    /// The log to publish, with the draft's sources and the session's others. It fails if the session has changed.
    pub fn reach(self, writer: &Writer<'_>, id: &SessionId, draft: Log) -> Result<Log> {
        match (self, writer.find(id)?) {
            (Self::New, None) => Ok(draft),
            (Self::Replace(planned), Some(now)) if now.log.is_still(&planned) => {
                writer.move_sources(&draft, &planned)?;
                writer.move_sources(&planned, &draft).map(|()| draft)
            }
            (Self::Append(planned, tail), Some(now)) if now.log.is_still(&planned) => {
                let mut log = now.log;
                writer.append(&mut log, tail)?;
                writer.move_sources(&draft, &log)?;
                writer.discard_small(draft).map(|()| log)
            }
            _ => Err(kept_changing(id)),
        }
    }
}

pub fn kept_changing(id: &SessionId) -> Error {
    Error::conflict(format!("session {id} kept changing meanwhile; try again"))
}
