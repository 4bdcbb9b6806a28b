//! Records: the units of the conversation log.
//!
//! A record is a small header, which says where it belongs, and a body, which says what it holds. The
//! chain covers the body only through its hash, so a body can be erased and the chain stays whole.

use super::accounts::CostReport;
use serde::{Deserialize, Serialize};

use super::config::Config;
use super::entry::{Entry, Item, Role};
use super::erasure::{self, Tombstones};
use super::hash::Hash;
use super::id::EntryId;
use super::is_false;
use super::json::{self, Json};
use super::masking::Secrets;
use super::time::Time;
use super::usage::Usage;

/// Takes a session's records in order.
pub type Sink<'a> = &'a mut dyn FnMut(Record) -> super::error::Result<()>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    #[serde(flatten)]
    pub op: Op,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Op {
    /// Adds an entry after `parent`, and makes it the end of the active branch.
    Entry {
        id: EntryId,
        parent: Option<EntryId>,
        #[serde(default, skip_serializing_if = "is_false")]
        excluded: bool,
    },
    /// Replaces an entry's body.
    Revise {
        id: EntryId,
        /// The entry was partial, so its usage counts now. Otherwise that was counted when it was added.
        #[serde(default, skip_serializing_if = "is_false")]
        finishes: bool,
        /// A later line of the agent's file has shown that a person did, or did not, send the entry.
        #[serde(skip_serializing_if = "Option::is_none")]
        is_prompt_after_all: Option<bool>,
    },
    /// Takes an entry out of every window, or puts it back.
    Exclude { id: EntryId, excluded: bool },
    /// Makes `to` the end of the active branch. A `window_start` stands until the next handoff.
    Rewind {
        to: Option<EntryId>,
        #[serde(skip_serializing_if = "Option::is_none")]
        window_start: Option<u64>,
    },
    /// Replaces the whole config.
    Config,
    /// Adds usage that belongs to no entry.
    Usage,
    /// The total cost so far, as an agent reported it.
    Cost,
    /// The usage so far, from a source that keeps only a running total. What exceeds the count is added.
    Total,
    /// How many prompts there have been, from a source that counts them but does not hold them.
    Prompts,
    /// Everything before it was copied from another session, which paid for it.
    Inherit,
}

impl Op {
    /// The entry whose body the record holds, if it holds one.
    pub fn entry_id(&self) -> Option<&EntryId> {
        if let Self::Entry { id, .. } | Self::Revise { id, .. } = self { Some(id) } else { None }
    }

    /// Whether the record changes what was said, rather than settings or accounts.
    pub fn is_conversation(&self) -> bool {
        matches!(self, Self::Entry { .. } | Self::Revise { .. } | Self::Exclude { .. } | Self::Rewind { .. })
    }
}

/// What the log's state and the store's indexes need to know of a body. It is worked out once, when the record is made.
#[derive(Debug, Clone, PartialEq)]
pub enum Facts {
    Entry(EntryFacts),
    Config(Option<Config>),
    Usage(Usage),
    Cost(CostReport),
    Total(Usage),
    Prompts(u32),
    None,
}

#[derive(Debug, Clone, PartialEq)]
pub struct EntryFacts {
    pub visibility: Visibility,
    pub group: Option<Group>,
    pub is_prompt: bool,
    pub is_partial: bool,
    /// The start of what a person or the model said.
    pub excerpt: Option<String>,
    pub usage: Option<Usage>,
}

/// Whether a model sees an entry.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Visibility {
    #[default]
    Always,
    /// A handoff is seen only while it is the latest.
    Handoff,
    Never,
}

/// The entries that a window has to find, wherever on the branch they are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Group {
    Pinned = 1,
    /// System and developer messages that are not pinned.
    Instruction = 2,
    Approval = 3,
}

impl Group {
    pub fn of(entry: &Entry) -> Option<Self> {
        match entry.item {
            Item::Approval { .. } => Some(Self::Approval),
            _ if entry.pinned => Some(Self::Pinned),
            Item::Message { role: Role::System | Role::Developer, .. } => Some(Self::Instruction),
            _ => None,
        }
    }
}

/// A header and a body that agree with each other.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    header: Header,
    /// What is hashed and stored. It may have fields that a later version added.
    header_text: Json,
    body: Json,
    body_hash: Hash,
    state: BodyState,
    facts: Facts,
}

/// What an erasure has left of a body. Its record keeps the hash of the body that it first had, and so its digest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BodyState {
    Whole,
    /// A secret in it is masked, which has given it this hash.
    Masked(Hash),
    /// It is a stand-in.
    Erased,
}

/// An entry as a record holds it. Making this is most of the work for a record, and needs nothing of the log.
pub struct EntryBody {
    json: Json,
    hash: Hash,
    facts: EntryFacts,
}

impl EntryBody {
    /// It borrows `entry` mutably only to leave out what belongs in the header, and then puts that back.
    pub fn of(entry: &mut Entry) -> Self {
        let for_header = (entry.id.take(), entry.at.take(), std::mem::take(&mut entry.excluded));
        // An eighth more is room for the usual escapes.
        let json = Json::of_about(entry.item.weight() / 8 * 9, entry);
        (entry.id, entry.at, entry.excluded) = for_header;
        Self { hash: Hash::of(json.text().as_bytes()), json, facts: EntryFacts::of(entry) }
    }
}

impl Record {
    /// Adds `entry` under `id`. Its time and exclusion move to the header.
    pub fn entry(id: EntryId, parent: Option<EntryId>, entry: Entry) -> Self {
        Self::with_entry(Op::Entry { id, parent, excluded: entry.excluded }, entry)
    }

    pub fn revise(id: EntryId, entry: Entry) -> Self {
        Self::with_entry(Op::Revise { id, finishes: false, is_prompt_after_all: None }, entry)
    }

    /// Gives a partial entry its last state.
    pub fn finish(id: EntryId, entry: Entry) -> Self {
        Self::with_entry(Op::Revise { id, finishes: true, is_prompt_after_all: None }, entry)
    }

    /// Makes a prompt of a synthetic message, or the reverse, as `entry` is.
    pub fn reclassify(id: EntryId, entry: Entry) -> Self {
        let is_prompt_after_all = Some(entry.item.as_prompt().is_some());
        Self::with_entry(Op::Revise { id, finishes: false, is_prompt_after_all }, entry)
    }

    pub fn exclude(id: EntryId, excluded: bool, at: Option<Time>) -> Self {
        Self::new(Op::Exclude { id, excluded }, at, Json::null(), Facts::None)
    }

    pub fn rewind(to: Option<EntryId>, window_start: Option<u64>, at: Option<Time>) -> Self {
        Self::new(Op::Rewind { to, window_start }, at, Json::null(), Facts::None)
    }

    pub fn config(config: Option<Config>, at: Option<Time>) -> Self {
        Self::new(Op::Config, at, Json::of(&config), Facts::Config(config))
    }

    pub fn usage(usage: Usage, at: Option<Time>) -> Self {
        Self::new(Op::Usage, at, Json::of(&usage), Facts::Usage(usage))
    }

    pub fn cost(total: CostReport, at: Option<Time>) -> Self {
        Self::new(Op::Cost, at, Json::of(&total), Facts::Cost(total))
    }

    pub fn total(usage: Usage, at: Option<Time>) -> Self {
        Self::new(Op::Total, at, Json::of(&usage), Facts::Total(usage))
    }

    pub fn prompts(count: u32, at: Option<Time>) -> Self {
        Self::new(Op::Prompts, at, Json::of(&count), Facts::Prompts(count))
    }

    pub fn inherit() -> Self {
        Self::new(Op::Inherit, None, Json::null(), Facts::None)
    }

    /// Checks that `body` fits `header`. The body's bytes stay as they are.
    pub fn decode(header: Header, body: Json) -> Result<Self, String> {
        let facts = match header.op {
            Op::Entry { .. } | Op::Revise { .. } => Facts::Entry(EntryFacts::of(&Entry::from_body(&body)?)),
            Op::Config if body.is_null() => Facts::Config(None),
            Op::Config => Facts::Config(Some(json::decode_known(body.node())?)),
            Op::Usage => Facts::Usage(json::decode_known(body.node())?),
            Op::Cost => Facts::Cost(body.decode()?),
            Op::Total => Facts::Total(json::decode_known(body.node())?),
            Op::Prompts => Facts::Prompts(body.decode()?),
            Op::Exclude { .. } | Op::Rewind { .. } | Op::Inherit => body.decode().map(|()| Facts::None)?,
        };
        Ok(Self::new(header.op, header.at, body, facts))
    }

    /// Checks a record that was stored or sent. `erased` is the hash of a lost body, for which `body` stands in.
    pub fn from_stored(header: Json, body: Json, erased: Option<Hash>) -> Result<Self, String> {
        let record = Self { header_text: header.clone(), ..Self::decode(header.decode()?, body)? };
        let Some(body_hash) = erased else { return Ok(record) };
        let made = record.erased();
        // No hash covers a stand-in, so we accept only the exact one that we would make. Otherwise it could carry any
        // text.
        if made.is_erased() && made.body == record.body {
            Ok(Self { body_hash, ..made })
        } else {
            Err("an erased record holds more than a stand-in".to_owned())
        }
    }

    /// Marks a stored or received record as masked. `original` is the hash that its body had before the mask.
    pub fn masked_from(self, original: Hash) -> Result<Self, String> {
        match self.state {
            BodyState::Whole => Ok(Self { state: BodyState::Masked(self.body_hash), body_hash: original, ..self }),
            _ => Err("an erased record cannot be a masked one too".to_owned()),
        }
    }

    /// Returns the record with `secrets` masked, and with the same digest. It is `None` if there is nothing to mask, or
    /// if a mask would make the body unreadable.
    pub fn masked(&self, secrets: &Secrets) -> Option<Self> {
        let masked = Self::decode(self.header.clone(), secrets.masked_json(&self.body)?).ok()?;
        let state = if self.is_erased() { BodyState::Erased } else { BodyState::Masked(masked.body_hash) };
        Some(Self { header_text: self.header_text.clone(), body_hash: self.body_hash, state, ..masked })
    }

    pub fn without(self, secrets: &Secrets) -> Self {
        self.masked(secrets).unwrap_or(self)
    }

    /// The same record, with the same digest, but with a stand-in for its entry.
    pub fn erased(&self) -> Self {
        let Some(entry) = self.decode_entry() else { return self.clone() };
        let Self { body, facts, .. } = Self::with_entry(self.header.op.clone(), erasure::stand_in(entry));
        Self {
            header: self.header.clone(),
            header_text: self.header_text.clone(),
            body,
            facts,
            state: BodyState::Erased,
            ..*self
        }
    }

    /// The entry that its body holds, without what the header says of it.
    pub fn decode_entry(&self) -> Option<Entry> {
        self.entry_id()?;
        Entry::from_stored(self.body.text()).ok()
    }

    /// The same body in another place. `op` must be of the same kind.
    pub fn with_op(&self, op: Op) -> Self {
        let header = Header { op, at: self.header.at.clone() };
        if header == self.header {
            self.clone()
        } else {
            Self { header_text: Json::of(&header), header, ..self.clone() }
        }
    }

    /// The same body under a header that was stored.
    pub fn with_header_text(self, header: &str) -> Result<Self, String> {
        if self.header_text.text() == header {
            return Ok(self);
        }
        let header_text = Json::from_compact(header.to_owned()).map_err(|error| error.to_string())?;
        let Self { header, facts, .. } = Self::decode(header_text.decode()?, self.body.clone())?;
        Ok(Self { header, header_text, facts, ..self })
    }

    /// The record with its entry changed by `edit`. An erased one stays as it is.
    pub fn edited(self, edit: impl FnOnce(&mut Entry)) -> Self {
        if self.is_erased() {
            return self;
        }
        let Some(mut entry) = self.decode_entry() else { return self };
        edit(&mut entry);
        Self::with_entry(self.header.op, Entry { at: self.header.at, ..entry })
    }

    pub fn state(&self) -> BodyState {
        self.state
    }

    pub fn is_erased(&self) -> bool {
        self.state == BodyState::Erased
    }

    /// The hash of the body as it is now, if a secret in it is masked.
    pub fn masked_hash(&self) -> Option<Hash> {
        if let BodyState::Masked(hash) = self.state { Some(hash) } else { None }
    }

    /// Whether `tombstones` say that its body is to be erased, whether or not that has happened here.
    pub fn is_among(&self, tombstones: &Tombstones) -> bool {
        self.entry_id().is_some_and(|id| tombstones.cover(id, self.body_hash))
    }

    /// The entry whose body it holds, if it holds one.
    pub fn entry_id(&self) -> Option<&EntryId> {
        self.header.op.entry_id()
    }

    fn with_entry(op: Op, mut entry: Entry) -> Self {
        Self::with_body(Header { op, at: entry.at.take() }, EntryBody::of(&mut entry))
    }

    /// `header` has to be one that takes an entry.
    pub fn with_body(header: Header, EntryBody { json, hash, facts }: EntryBody) -> Self {
        Self::whole(header, json, hash, Facts::Entry(facts))
    }

    fn new(op: Op, at: Option<Time>, body: Json, facts: Facts) -> Self {
        let body_hash = Hash::of(body.text().as_bytes());
        Self::whole(Header { op, at }, body, body_hash, facts)
    }

    fn whole(header: Header, body: Json, body_hash: Hash, facts: Facts) -> Self {
        Self { header_text: Json::of(&header), header, body, body_hash, state: BodyState::Whole, facts }
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn header_text(&self) -> &Json {
        &self.header_text
    }

    pub fn body(&self) -> &Json {
        &self.body
    }

    pub fn body_hash(&self) -> Hash {
        self.body_hash
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Identifies the record apart from its place in a log.
    pub fn digest(&self) -> Hash {
        digest(self.header_text.text(), self.body_hash)
    }
}

/// The digest of the record with this header, as JSON text, and this body.
pub fn digest(header: &str, body_hash: Hash) -> Hash {
    Hash::of_parts(&[header.as_bytes(), &body_hash.0])
}

/// The head of a log after a record with `digest` is added. An empty log's head is all zeros.
pub fn chain(head: Hash, digest: Hash) -> Hash {
    Hash::of_parts(&[&head.0, &digest.0])
}

impl Visibility {
    pub fn of(item: &Item) -> Self {
        match item {
            Item::Approval { .. } | Item::Event { .. } => Self::Never,
            _ if item.as_handoff().is_some() => Self::Handoff,
            _ => Self::Always,
        }
    }
}

impl EntryFacts {
    fn of(entry: &Entry) -> Self {
        let visibility = Visibility::of(&entry.item);
        let excerpt = match &entry.item {
            Item::Message { content, synthetic: false, .. } => content.excerpt(),
            _ => None,
        };
        let (group, is_prompt) = (Group::of(entry), entry.item.as_prompt().is_some());
        Self { visibility, group, is_prompt, is_partial: entry.partial, excerpt, usage: entry.usage.clone() }
    }
}
