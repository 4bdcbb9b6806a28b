//! The bundle: a session tree as one self-contained JSON Lines file. `protocol/bundle.md` specifies it.

mod read;
mod write;

use serde::{Deserialize, Serialize};

use crate::model::attribute::Attribute;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::{Json, Object};
use crate::model::source::SourceInfo;

pub use read::{SavedSession, open};
pub use write::BundleWriter;

const VERSION: u32 = 1;

/// Whether `record` is the first line of a bundle.
pub fn is_header(record: &Object<'_>) -> bool {
    record.has("threadkeepBundle")
}

pub fn is_file_name(name: &str) -> bool {
    name.ends_with(".bundle") || name.ends_with(".threadkeep.jsonl")
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
enum Line {
    ThreadkeepBundle {
        version: u32,
        #[serde(default, skip_serializing_if = "crate::model::is_false")]
        redacted: bool,
    },
    Session {
        id: SessionId,
        head: Hash,
    },
    Attribute(Attribute),
    Record {
        header: Json,
        body: Json,
        hash: Hash,
        /// The hash of the body that was erased, for which `body` stands.
        #[serde(skip_serializing_if = "Option::is_none")]
        erased: Option<Hash>,
        /// The hash that `body` had before a secret in it was masked.
        #[serde(skip_serializing_if = "Option::is_none")]
        masked: Option<Hash>,
    },
    Source(SourceInfo),
    /// The next bytes of the last source, in base64.
    Chunk(String),
    End {
        counts: Counts,
        checksum: Hash,
    },
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Counts {
    sessions: u64,
    attributes: u64,
    records: u64,
    sources: u64,
}

/// The counts and the checksum of the lines so far. A bundle's last line has to state the same.
#[derive(Default)]
struct Tally {
    counts: Counts,
    checksum: blake3::Hasher,
}

impl Tally {
    fn add(&mut self, line: &Line, text: &[u8]) {
        match line {
            Line::Session { .. } => self.counts.sessions += 1,
            Line::Attribute(_) => self.counts.attributes += 1,
            Line::Record { .. } => self.counts.records += 1,
            Line::Source(_) => self.counts.sources += 1,
            Line::ThreadkeepBundle { .. } | Line::Chunk(_) => {}
            Line::End { .. } => return,
        }
        self.checksum.update(text).update(b"\n");
    }
}
