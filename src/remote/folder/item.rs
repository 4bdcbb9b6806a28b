//! What a pack holds: versions of sessions, and the pieces that their logs and files are made of.
//!
//! An item says what it is without its bytes. None of these descriptions holds a user's text, so the index, which
//! keeps them, has nothing that an erasure would have to find.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::session::Shelf;
use crate::model::source::SourceInfo;

/// A UUIDv7, so ids sort by when their items were first pushed. An item keeps its id when it moves to another pack.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ItemId(String);

impl ItemId {
    pub fn generate() -> Self {
        Self(Uuid::now_v7().simple().to_string())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Item {
    pub id: ItemId,
    pub session: SessionId,
    /// Where its bytes lie in the pack. They are zstd frames.
    pub offset: u64,
    pub length: u64,
    pub kind: Kind,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Version(Box<Version>),
    Piece(Piece),
    Base(Base),
}

/// How far a log or a file goes: its number of records and its head, or its size and its hash.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct End(pub u64, pub Hash);

impl End {
    pub fn of_file(file: &SourceInfo) -> Self {
        Self(file.size, file.hash)
    }

    pub fn count(self) -> u64 {
        self.0
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PieceKind {
    Log,
    File,
}

/// The records or bytes that make a log or a file longer. Hashes tie pieces together, so it does not matter who
/// wrote one, or when it arrived.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Piece {
    pub of: PieceKind,
    pub from: End,
    pub to: End,
}

/// A long list of attributes and files that versions share. Each of them then says only how it differs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Base {
    pub files: Vec<End>,
}

/// A session as one push left it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    /// The id of the machine that pushed it.
    pub writer: String,
    /// The versions that it has taken in.
    pub supersedes: Vec<ItemId>,
    pub purges: u32,
    pub parent: Option<SessionId>,
    /// For a subagent: how far its parent's log went when it was first pushed.
    pub parent_log: Option<End>,
    /// The hash of its project's key.
    pub project: Option<Hash>,
    /// None if it is purged.
    pub content: Option<Content>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Content {
    /// Of its manifest.
    pub digest: Hash,
    pub log: End,
    pub base: Option<ItemId>,
    /// Those that its base does not list.
    pub files: Vec<End>,
    /// The hash of its folder and of that folder's sightings.
    pub folder: Option<Hash>,
    pub has_dropped_sources: bool,
    pub shelf: Shelf,
    /// In milliseconds since the epoch.
    pub updated_at: i64,
}

/// What has been taken out of a session for good. An item from a time with less may still hold that.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Removals {
    pub purges: u32,
    pub has_dropped_sources: bool,
}

impl Version {
    pub fn log(&self) -> End {
        self.content.as_ref().map(|content| content.log).unwrap_or_default()
    }

    pub fn digest(&self) -> Option<Hash> {
        self.content.as_ref().map(|content| content.digest)
    }

    /// Two machines that make the same of a session have nothing to settle.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.purges, self.digest()) == (other.purges, other.digest())
    }

    pub fn removals(&self) -> Removals {
        let has_dropped_sources = self.content.as_ref().is_some_and(|content| content.has_dropped_sources);
        Removals { purges: self.purges, has_dropped_sources }
    }
}

impl Item {
    pub fn version(&self) -> Option<&Version> {
        if let Kind::Version(version) = &self.kind { Some(version) } else { None }
    }

    pub fn piece(&self) -> Option<Piece> {
        if let Kind::Piece(piece) = self.kind { Some(piece) } else { None }
    }
}

pub fn hash_of_project(key: &str) -> Hash {
    Hash::of_parts(&[b"project", key.as_bytes()])
}
