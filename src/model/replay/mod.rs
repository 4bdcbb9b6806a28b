//! A window in a shape that any model API accepts. The stored log stays as it is.
//!
//! A call holds its result here, so a stray result cannot be expressed. A block's `extra` holds only the fields that
//! go back to the provider, and no block is of the type `json`.

mod builder;
mod provider_fields;

use schemars::JsonSchema;
use serde::Serialize;

use super::content::{Block, Part};
use super::entry::Entry;
use super::id::EntryId;
use super::json::Json;
use super::time::Time;
use builder::Builder;

pub use provider_fields::{ITEM_FIELDS, ProviderFields};

/// The text of the result that an unanswered call is given.
pub const INTERRUPTED: &str = "The tool call was interrupted, and has no result.";

#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    /// Its first entry.
    pub id: Option<EntryId>,
    pub at: Option<Time>,
    pub body: TurnBody,
}

#[derive(Debug, Clone, PartialEq)]
pub enum TurnBody {
    /// Something that the model is told. `blocks` is not empty, and holds no thinking.
    Input { source: InputSource, blocks: Vec<Block> },
    /// One reply of the model: what it said, then what it called. They are not both empty.
    Reply { blocks: Vec<Block>, calls: Vec<Call> },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InputSource {
    /// A person's message.
    Prompt,
    /// A user message that no person wrote.
    Synthetic,
    /// A handoff's summary.
    Summary,
    /// A system or developer message, or an anchor that is no handoff.
    System,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    /// Unique in the window. Like `name`, it has only ASCII letters, digits, `_` and `-`.
    pub id: String,
    pub name: String,
    /// Always an object.
    pub input: Json,
    /// It holds no thinking, and may be empty.
    pub result: Vec<Block>,
    pub is_error: bool,
    /// The result's value, if it is one piece of JSON. `result` has it as text.
    pub result_json: Option<Json>,
    /// It waits for approval in the last reply, so an API's messages have no result for it.
    pub is_open: bool,
    pub call_fields: ProviderFields,
    pub result_fields: ProviderFields,
    /// How many of its reply's blocks came before it.
    pub blocks_before: usize,
}

/// A part of a reply.
pub enum Said<'a> {
    /// Blocks with no call between them.
    Blocks(&'a [Block]),
    Call(&'a Call),
}

/// The parts of a reply in the order to send them: the calls last, unless there is reasoning. Vendors check that
/// reasoning stands where the model put it.
pub fn in_order<'a>(blocks: &'a [Block], calls: &'a [Call]) -> Vec<Said<'a>> {
    let has_reasoning = blocks.iter().any(|block| matches!(block.part, Part::Thinking(_)));
    let (mut parts, mut sent) = (Vec::new(), 0);
    for call in calls {
        let before = if has_reasoning { call.blocks_before.clamp(sent, blocks.len()) } else { blocks.len() };
        parts.extend([Said::Blocks(&blocks[sent..before]), Said::Call(call)]);
        sent = before;
    }
    parts.push(Said::Blocks(&blocks[sent..]));
    parts
}

/// A tool call that waits for approval.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingApproval {
    pub call_id: String,
    /// The `approval` entry that asked.
    pub entry_id: Option<EntryId>,
    pub name: String,
    pub input: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// A way in which a replay differs from the log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Repair {
    pub kind: RepairKind,
    pub entry_id: Option<EntryId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum RepairKind {
    /// A call had no result, or only a partial one, and was given an error that says "interrupted".
    InterruptedCall,
    /// A result had no call in the window, and was left out.
    StrayResult,
    /// A result came after other messages, and was moved up to its call.
    MovedResult,
    /// An empty block or message was left out.
    EmptyBlock,
    /// Reasoning that this provider did not sign, or would not take back, was left out.
    DroppedReasoning,
    /// Only earlier versions gave this, for reasoning that they moved to the start of its reply.
    #[expect(dead_code, reason = "clients that were written for those name it")]
    MovedReasoning,
    /// A call's id was repeated, or it or the tool's name had characters that APIs refuse.
    RenamedCall,
    /// A call's input was no object, and became `{"input": ...}`.
    WrappedInput,
    /// The format cannot carry an image or a file there, so a note stands for it.
    ReplacedMedia,
    /// The window began with a reply, so a user message was put before it.
    AddedPrompt,
    /// A call was denied and had no result, and was given an error that says so.
    DeniedCall,
    /// A call waits for approval, but the conversation has gone on, so it was given an error that says so.
    WaitingCall,
    /// An opaque block, provider options, citations or a cache mark were left out.
    DroppedProviderData,
    /// A system or developer message lies before the window. Pin it to keep it.
    DroppedSystemMessage,
    /// An entry was shortened to fit `maxTokens`.
    Shortened,
    /// The oldest turns were left out to fit `maxTokens`. The entry is the first of them.
    DroppedTurns,
    /// An image's bytes were of another type than its label said.
    RelabelledImage,
    /// An image was scaled down, or converted to a type that vendors take.
    ScaledImage,
    /// The summary is encrypted for another provider, so the history before it took its place.
    UnreadableSummary,
}

/// Where a block stands, which decides what it may be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    System,
    User,
    Reply,
    Result,
    /// A result that is an error.
    Failure,
    Summary,
}

impl InputSource {
    pub fn place(self) -> Place {
        match self {
            Self::System => Place::System,
            Self::Summary => Place::Summary,
            Self::Prompt | Self::Synthetic => Place::User,
        }
    }
}

/// What a model API takes.
#[derive(Clone, Copy)]
pub struct Api<'a> {
    pub carries: &'a dyn Fn(Place, &Part) -> bool,
    /// The provider whose API it is.
    pub vendor: Option<&'a str>,
    /// The keys of a block that it defines, such as `citations`.
    pub block_fields: &'a [&'a str],
    /// The options that belong to another API of the same vendor.
    pub foreign_fields: &'a [&'a str],
    /// How it spells its fields.
    pub is_camel_case: bool,
}

/// Whose reasoning and data a replay may hold.
#[derive(Debug, Clone, Copy)]
pub struct Providers<'a> {
    /// Who gets the replay. With `None`, all reasoning is left out.
    pub target: Option<&'a str>,
    /// Who signed the reasoning that does not say.
    pub session: Option<&'a str>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Replay {
    pub turns: Vec<Turn>,
    pub repairs: Vec<Repair>,
    pub pending_approvals: Vec<PendingApproval>,
}

impl Replay {
    /// A replay for an agent's files, in which every call has a result.
    pub fn of(window: impl IntoIterator<Item = Entry>, providers: Providers<'_>) -> Self {
        Builder::new(providers, None).build(window)
    }

    /// The same in parts, so that a window of any length can be written.
    pub fn in_parts(window: impl Iterator<Item = Entry>, providers: Providers<'_>) -> impl Iterator<Item = Self> {
        let (mut window, mut builder) = (window.peekable(), Builder::new(providers, None));
        std::iter::from_fn(move || window.peek().is_some().then(|| builder.build_part(&mut window)))
    }

    /// A replay for a model API. Media that it cannot carry becomes a note, and other such blocks go.
    pub fn for_api(window: impl IntoIterator<Item = Entry>, providers: Providers<'_>, api: Api<'_>) -> Self {
        Builder::new(providers, Some(api)).build(window)
    }
}
