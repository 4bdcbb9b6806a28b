//! Records without their bodies, so that two whole logs can be compared in memory.

use std::collections::HashMap;

use super::logs::Fingerprint;
use crate::model::hash::Hash;
use crate::model::id::EntryId;
use crate::model::json::Json;
use crate::model::record::{self, Facts, Header, Op, Record, Visibility};

/// A record's header and hashes, without its body.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RecordInfo {
    pub header: Header,
    pub digest: Hash,
    pub body_hash: Hash,
    pub is_erased: bool,
    /// The hash of the body as it is now, if a secret in it is masked.
    pub masked_hash: Option<Hash>,
    /// Present if it adds an entry.
    pub visibility: Option<Visibility>,
}

impl RecordInfo {
    pub fn of(record: &Record) -> Self {
        let visibility = match (&record.header().op, record.facts()) {
            (Op::Entry { .. }, Facts::Entry(entry)) => Some(entry.visibility),
            _ => None,
        };
        let digest = record.digest();
        let body_hash = record.body_hash();
        let is_erased = record.is_erased();
        Self {
            header: record.header().clone(),
            digest,
            body_hash,
            is_erased,
            masked_hash: record.masked_hash(),
            visibility,
        }
    }

    /// Describes the record as a reader would make it now. Readers see an agent's files with erased secrets masked,
    /// which gives a masked record another digest.
    pub fn into_read_now(self) -> Self {
        let Some(body_hash) = self.masked_hash else { return self };
        Self { digest: record::digest(Json::of(&self.header).text(), body_hash), body_hash, ..self }
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint { digest: self.digest, is_conversation: self.is_conversation() }
    }

    pub fn is_conversation(&self) -> bool {
        self.header.op.is_conversation()
    }

    /// The entry that it adds.
    pub fn entry(&self) -> Option<&EntryId> {
        if let Op::Entry { id, .. } = &self.header.op { Some(id) } else { None }
    }

    /// The entry that the one which it adds follows.
    pub fn parent(&self) -> Option<&EntryId> {
        if let Op::Entry { parent, .. } = &self.header.op { parent.as_ref() } else { None }
    }

    /// The end of the active branch after it, if it moves that.
    pub fn tip(&self) -> Option<Option<&EntryId>> {
        match &self.header.op {
            Op::Entry { id, .. } => Some(Some(id)),
            Op::Rewind { to, .. } => Some(to.as_ref()),
            _ => None,
        }
    }

    /// Whether a reader could have made this record, as opposed to a caller. A reader derives its entries' ids, and
    /// gives no time to exclusions, rewinds and cost reports. A caller does neither.
    pub fn could_be_read(&self) -> bool {
        match &self.header.op {
            Op::Entry { id, .. } | Op::Revise { id, .. } => id.is_derived(),
            Op::Exclude { .. } | Op::Rewind { .. } | Op::Cost => self.header.at.is_none(),
            Op::Config | Op::Usage | Op::Total | Op::Prompts | Op::Inherit => true,
        }
    }

    pub(super) fn with_op(&self, op: Op) -> Self {
        if op == self.header.op {
            return self.clone();
        }
        let header = Header { op, at: self.header.at.clone() };
        Self { digest: record::digest(Json::of(&header).text(), self.body_hash), header, ..*self }
    }
}

pub fn conversation_length(log: &[RecordInfo]) -> u64 {
    log.iter().filter(|record| record.is_conversation()).count() as u64
}

/// The end of the active branch, if any record of `log` sets that.
pub(super) fn tip_of(log: &[RecordInfo]) -> Option<Option<&EntryId>> {
    log.iter().rev().find_map(RecordInfo::tip)
}

/// The index of the record that adds each entry.
pub(super) fn entries_of(log: &[RecordInfo]) -> HashMap<&EntryId, usize> {
    log.iter().enumerate().filter_map(|(index, record)| Some((record.entry()?, index))).collect()
}

/// The index of the record that follows the first `length` conversation records.
pub fn index_after(log: &[RecordInfo], length: u64) -> usize {
    let conversation = log.iter().enumerate().filter(|(_, record)| record.is_conversation());
    conversation.take(length as usize).last().map_or(0, |(index, _)| index + 1)
}

/// The body hash of the last config.
pub fn last_config(log: &[RecordInfo]) -> Option<Hash> {
    log.iter().rfind(|record| record.header.op == Op::Config).map(|record| record.body_hash)
}
