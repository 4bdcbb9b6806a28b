//! A window in a shape that any model API accepts. The stored log stays as it is.
//!
//! A call holds its result here, so an unanswered call or a stray result cannot be expressed.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::content::{Block, Content, Media, Part};
use super::entry::{Entry, Item, Role};
use super::id::EntryId;
use super::json::Json;
use super::time::Time;

/// The text of the result that an unanswered call is given.
pub const INTERRUPTED: &str = "The tool call was interrupted, and has no result.";
/// OpenAI's limit for call ids, which is the strictest.
const CALL_ID_CHARACTERS: usize = 40;
const TOOL_NAME_CHARACTERS: usize = 64;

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
    /// A call had no result, and was given an error that says "interrupted".
    InterruptedCall,
    /// A result had no call in the window, and was left out.
    StrayResult,
    /// A result came after other messages, and was moved up to its call.
    MovedResult,
    /// An empty block or message was left out.
    EmptyBlock,
    /// Reasoning that this provider did not sign, or would not take back, was left out.
    DroppedReasoning,
    /// Reasoning was moved to the start of its reply.
    MovedReasoning,
    /// A call's id was repeated, or it or the tool's name had characters that APIs refuse.
    RenamedCall,
    /// A call's input was no object, and became `{"input": ...}`.
    WrappedInput,
    /// The format cannot carry an image or a file there, so a note stands for it.
    ReplacedMedia,
    /// The window began with a reply, so a user message was put before it.
    AddedPrompt,
}

/// Where a block stands, which decides what it may be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    System,
    User,
    Reply,
    Result,
}

impl InputSource {
    pub fn place(self) -> Place {
        if self == Self::System { Place::System } else { Place::User }
    }
}

/// Whose reasoning a replay may hold.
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
}

impl Replay {
    pub fn of(window: impl IntoIterator<Item = Entry>, providers: Providers<'_>) -> Self {
        Self::limited(window, providers, &|_, _| true)
    }

    /// A replay for a format that cannot carry everything. Other media becomes a note, and other reasoning goes.
    pub fn limited(
        window: impl IntoIterator<Item = Entry>,
        providers: Providers<'_>,
        carries: &dyn Fn(Place, &Part) -> bool,
    ) -> Self {
        let mut builder = Builder {
            replay: Self::default(),
            providers,
            carries,
            is_replying: false,
            unanswered: HashMap::new(),
            call_ids: HashSet::new(),
        };
        window.into_iter().for_each(|entry| builder.add(entry));

        let mut interrupted: Vec<_> = builder.unanswered.into_values().flatten().collect();
        interrupted.sort();
        let repairs =
            interrupted.into_iter().map(|call| Repair { kind: RepairKind::InterruptedCall, entry_id: call.entry });
        builder.replay.repairs.extend(repairs);
        builder.replay
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct OpenCall {
    turn: usize,
    index: usize,
    entry: Option<EntryId>,
}

struct Builder<'a> {
    replay: Replay,
    providers: Providers<'a>,
    carries: &'a dyn Fn(Place, &Part) -> bool,
    /// The last turn is a reply that has had no result yet, so it can take more.
    is_replying: bool,
    /// By the id that the log gives them. Some agents use one id again and again.
    unanswered: HashMap<String, Vec<OpenCall>>,
    call_ids: HashSet<String>,
}

impl Builder<'_> {
    fn add(&mut self, entry: Entry) {
        let is_summary = entry.item.as_handoff().is_some();
        let Entry { id, at, item, .. } = entry;
        let (source, content) = match item {
            Item::Event { .. } => return,
            Item::ToolCall { call_id, name, input } => return self.call(id, at, call_id, &name, input),
            Item::ToolResult { call_id, content, is_error } => return self.result(id, &call_id, content, is_error),
            Item::Message { role: Role::Assistant, content, .. } => {
                let said = self.blocks(&id, content, Place::Reply);
                if !said.is_empty() {
                    self.reply(id, at).0.extend(said);
                }
                return;
            }
            Item::Message { role: Role::User, content, synthetic: false } => (InputSource::Prompt, content),
            Item::Message { role: Role::User, content, synthetic: true } => (InputSource::Synthetic, content),
            Item::Anchor { content, .. } if is_summary => (InputSource::Summary, content),
            Item::Message { content, .. } | Item::Anchor { content, .. } => (InputSource::System, content),
        };
        let blocks = self.blocks(&id, content, source.place());
        if !blocks.is_empty() {
            self.is_replying = false;
            self.replay.turns.push(Turn { id, at, body: TurnBody::Input { source, blocks } });
        }
    }

    fn call(&mut self, entry: Option<EntryId>, at: Option<Time>, call_id: String, given_name: &str, mut input: Json) {
        let name = plain(given_name, TOOL_NAME_CHARACTERS);
        let numbered = |number: usize| format!("{}_{number}", plain(&call_id, CALL_ID_CHARACTERS - 10));
        let mut candidates =
            std::iter::once(plain(&call_id, CALL_ID_CHARACTERS)).chain((self.call_ids.len()..).map(numbered));
        let id = candidates.find(|id| self.call_ids.insert(id.clone())).unwrap_or_default();
        if id != call_id || name != given_name {
            self.repair(RepairKind::RenamedCall, &entry);
        }
        if !input.text().starts_with('{') {
            input = Json::of(&HashMap::from([("input", input)]));
            self.repair(RepairKind::WrappedInput, &entry);
        }
        let calls = self.reply(entry.clone(), at).1;
        let index = calls.len();
        calls.push(Call { id, name, input, result: vec![Block::text(INTERRUPTED)], is_error: true });
        self.unanswered.entry(call_id).or_default().push(OpenCall { turn: self.replay.turns.len() - 1, index, entry });
    }

    fn result(&mut self, entry: Option<EntryId>, call_id: &str, content: Content, is_error: Option<bool>) {
        // It answers the first call with its id in the latest reply that has one.
        let open = self.unanswered.get_mut(call_id).and_then(|calls| {
            let turn = calls.last()?.turn;
            Some(calls.remove(calls.iter().position(|call| call.turn == turn)?))
        });
        let Some(open) = open else { return self.repair(RepairKind::StrayResult, &entry) };
        if open.turn + 1 == self.replay.turns.len() {
            self.is_replying = false;
        } else {
            self.repair(RepairKind::MovedResult, &entry);
        }
        let is_silent = matches!(&content, Content::Text(text) if text.is_empty());
        let result = if is_silent { Vec::new() } else { self.blocks(&entry, content, Place::Result) };
        if let TurnBody::Reply { calls, .. } = &mut self.replay.turns[open.turn].body {
            (calls[open.index].result, calls[open.index].is_error) = (result, is_error == Some(true));
        }
    }

    /// The reply that is under way, or a new one.
    fn reply(&mut self, id: Option<EntryId>, at: Option<Time>) -> (&mut Vec<Block>, &mut Vec<Call>) {
        if !std::mem::replace(&mut self.is_replying, true) {
            self.replay.turns.push(Turn { id, at, body: TurnBody::Reply { blocks: Vec::new(), calls: Vec::new() } });
        }
        match self.replay.turns.last_mut().map(|turn| &mut turn.body) {
            Some(TurnBody::Reply { blocks, calls }) => (blocks, calls),
            _ => unreachable!("`is_replying` is set only while the last turn is a reply"),
        }
    }

    /// The blocks that can be sent.
    fn blocks(&mut self, entry: &Option<EntryId>, content: Content, place: Place) -> Vec<Block> {
        let mut blocks = match content {
            Content::Text(text) => vec![Block::text(text)],
            Content::Blocks(blocks) => blocks,
        };
        if blocks.is_empty() {
            self.repair(RepairKind::EmptyBlock, entry);
        }
        blocks.retain_mut(|block| {
            if let Part::Image(media) | Part::File(media) = &mut block.part {
                settle_source(media);
            }
            let Some(fault) = self.fault(&block.part, place) else { return true };
            self.repair(fault, entry);
            let (RepairKind::ReplacedMedia, Part::Image(media) | Part::File(media)) = (fault, &block.part) else {
                return false;
            };
            *block = Block::text(media.note());
            true
        });
        blocks
    }

    fn fault(&self, part: &Part, place: Place) -> Option<RepairKind> {
        match part {
            Part::Text { text } => text.trim().is_empty().then_some(RepairKind::EmptyBlock),
            Part::Image(media) | Part::File(media) if media.data.is_none() && media.uri.is_none() => {
                Some(RepairKind::EmptyBlock)
            }
            Part::Image(_) | Part::File(_) => (!(self.carries)(place, part)).then_some(RepairKind::ReplacedMedia),
            Part::Thinking(thinking) => {
                let Providers { target, session } = self.providers;
                let is_own = target.is_some() && thinking.provider.as_deref().or(session) == target;
                let is_signed = thinking.signature.as_ref().is_some_and(|signature| !signature.is_empty());
                let is_sent = place == Place::Reply && is_own && is_signed && (self.carries)(place, part);
                (!is_sent).then_some(RepairKind::DroppedReasoning)
            }
        }
    }

    fn repair(&mut self, kind: RepairKind, entry: &Option<EntryId>) {
        self.replay.repairs.push(Repair { kind, entry_id: entry.clone() });
    }
}

/// Clears an empty source, which would hide the other one, and takes the bytes out of a `data:` link.
fn settle_source(media: &mut Media) {
    media.data.take_if(|data| data.is_empty());
    if let (None, Some(inline @ Media { data: Some(_), .. })) = (&media.data, media.uri.as_deref().map(Media::from_url))
    {
        *media = Media { name: media.name.take(), data: inline.data.filter(|data| !data.is_empty()), ..inline };
    }
    media.uri.take_if(|uri| uri.is_empty());
}

fn plain(text: &str, longest: usize) -> String {
    let plain: String =
        text.chars().take(longest).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
    if plain.is_empty() { "_".to_owned() } else { plain }
}
