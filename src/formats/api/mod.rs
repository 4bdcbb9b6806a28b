//! Renders a session's window as the messages of a request to a model API. Each API has a module, with two functions:
//! `accepts` says which content the API takes where, and `render` turns the turns into [`Piece`]s.

mod a2a;
mod anthropic_messages;
mod gemini_contents;
mod openai_chat;
mod openai_responses;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::content::{Block, Part};
use crate::model::entry::{EncodedEntry, Entry};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::image::ImageLimits;
use crate::model::json::{Json, Members};
use crate::model::replay::{Api, Call, Place, Providers, Repair, RepairKind, Replay, TurnBody};
use a2a::Version;

/// Some APIs want a user message first. This one is added if the window starts with a reply.
const OPENING_PROMPT: &str = "The conversation continues from an earlier point.";

/// An API that a window can be sent to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ApiFormat {
    AnthropicMessages,
    OpenaiResponses,
    OpenaiChat,
    GeminiContents,
    #[serde(rename = "a2a-1.0")]
    A2a10,
    #[serde(rename = "a2a-0.3")]
    A2a03,
}

/// One page of a window in an API's shape. The pages' arrays, joined, are the whole.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Rendering {
    /// With `anthropic-messages`: the request's `system` blocks. With `gemini-contents`: the parts of `systemInstruction`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<Vec<Json>>,
    /// With a `format`: the request's `messages`, its `input` for `openai-responses`, its `contents` for
    /// `gemini-contents`, or A2A Messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messages: Option<Vec<Json>>,
    /// With an A2A format: a Task whose `history` is `messages`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<Json>,
    /// With an A2A format: a request whose message holds a transcript. Add the next prompt to its parts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Json>,
    /// With a `format` or `maxTokens`: how the window differs from the stored log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repairs: Option<Vec<Repair>>,
}

/// The session that is rendered, and its state. A2A's ids are derived from these, so that all pages have the same.
pub struct Source<'a> {
    pub session_id: &'a SessionId,
    pub head: Hash,
}

/// A part of a rendered window that has to stay on one page, such as a reply with the results of its calls.
pub enum Piece {
    /// An entry as it is stored, for a caller that has asked for no API's format.
    Entry(EncodedEntry),
    System(Json),
    Messages(Vec<Json>),
    /// A2A messages, and the same as parts of a transcript.
    A2a {
        history: Vec<Json>,
        transcript: Vec<Json>,
    },
    Repair(Repair),
}

impl Piece {
    /// How much it adds to a page.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Entry(entry) => entry.text().len(),
            Self::System(block) => block.text().len(),
            Self::Messages(messages) => bytes(messages),
            Self::A2a { history, transcript } => 2 * bytes(history) + bytes(transcript),
            Self::Repair(repair) => Json::of(repair).text().len(),
        }
    }

    fn messages(messages: impl IntoIterator<Item = Members>) -> Self {
        Self::Messages(encoded(messages))
    }
}

impl Rendering {
    /// Puts the pieces of one page together. Without a `format`, the page's entries are returned too.
    pub fn of(format: Option<ApiFormat>, source: &Source<'_>, pieces: Vec<Piece>) -> (Option<Vec<EncodedEntry>>, Self) {
        let (mut entries, mut system, mut messages) = (Vec::new(), Vec::new(), Vec::new());
        let (mut parts, mut repairs) = (Vec::new(), Vec::new());
        for piece in pieces {
            match piece {
                Piece::Entry(entry) => entries.push(entry),
                Piece::System(block) => system.push(block),
                Piece::Messages(more) => messages.extend(more),
                Piece::A2a { history, transcript } => {
                    messages.extend(history);
                    parts.extend(transcript);
                }
                Piece::Repair(repair) => repairs.push(repair),
            }
        }
        let a2a = match format {
            Some(ApiFormat::A2a10) => Some(Version::V1_0),
            Some(ApiFormat::A2a03) => Some(Version::V0_3),
            _ => None,
        };
        let rendering = Self {
            system: matches!(format, Some(ApiFormat::AnthropicMessages | ApiFormat::GeminiContents)).then_some(system),
            task: a2a.map(|version| version.task(source, &messages)),
            request: a2a.map(|version| version.request(source, &parts)),
            messages: format.map(|_| messages),
            repairs: Some(repairs),
        };
        (format.is_none().then_some(entries), rendering)
    }
}

impl ApiFormat {
    /// The provider whose API it is.
    pub fn vendor(self) -> Option<&'static str> {
        match self {
            Self::AnthropicMessages => Some("anthropic"),
            Self::OpenaiResponses | Self::OpenaiChat => Some("openai"),
            Self::GeminiContents => Some("google"),
            Self::A2a10 | Self::A2a03 => None,
        }
    }

    /// The limits that the API sets for images. A2A only passes files on to an agent, so it has none.
    pub fn image_limits(self) -> Option<ImageLimits> {
        self.vendor().map(|_| if self == Self::AnthropicMessages { ImageLimits::ANTHROPIC } else { ImageLimits::NONE })
    }

    pub fn replay(self, window: impl IntoIterator<Item = Entry>, providers: Providers<'_>) -> Replay {
        let block_fields: &[&str] = match self {
            Self::AnthropicMessages => &["cache_control", "citations"],
            Self::OpenaiResponses => &openai_responses::PART_FIELDS,
            Self::GeminiContents => &["thoughtSignature"],
            Self::OpenaiChat | Self::A2a10 | Self::A2a03 => &[],
        };
        let foreign_fields: &[&str] =
            if self == Self::OpenaiChat { &["id", "namespace", "phase", "status", "type"] } else { &[] };
        let carries = &|place, part: &Part| self.accepts(place, part);
        let is_camel_case = self == Self::GeminiContents;
        Replay::for_api(
            window,
            providers,
            Api { carries, vendor: self.vendor(), block_fields, foreign_fields, is_camel_case },
        )
    }

    /// All of `replay`, and then its repairs.
    pub fn pieces(self, source: &Source<'_>, mut replay: Replay) -> Vec<Piece> {
        let mut pieces = match self {
            Self::GeminiContents => gemini_contents::render(&mut replay),
            Self::AnthropicMessages => anthropic_messages::render(&mut replay),
            Self::OpenaiResponses => openai_responses::render(&mut replay),
            Self::OpenaiChat => openai_chat::render(&replay.turns),
            Self::A2a10 => Version::V1_0.render(source, &replay.turns),
            Self::A2a03 => Version::V0_3.render(source, &replay.turns),
        };
        pieces.extend(replay.repairs.into_iter().map(Piece::Repair));
        pieces
    }

    fn accepts(self, place: Place, part: &Part) -> bool {
        if let Part::Image(media) | Part::File(media) = part
            && media.data.as_ref().is_some_and(|data| BASE64_STANDARD.decode(data).is_err())
        {
            return false;
        }
        match self {
            Self::AnthropicMessages => anthropic_messages::accepts(place, part),
            Self::OpenaiResponses => openai_responses::accepts(place, part),
            Self::OpenaiChat => openai_chat::accepts(place, part),
            Self::GeminiContents => gemini_contents::accepts(place, part),
            Self::A2a10 | Self::A2a03 => !matches!(part, Part::Thinking(_) | Part::Opaque { .. }),
        }
    }
}

/// Removes reasoning at the end of a reply, which Anthropic and OpenAI refuse. A reply that is then empty goes too.
fn drop_unfinished_reasoning(replay: &mut Replay) {
    replay.turns.retain_mut(|turn| match &mut turn.body {
        TurnBody::Reply { blocks, calls } => {
            let blocks_before_last_call = calls.last().map_or(0, |call| call.blocks_before);
            while blocks.len() > blocks_before_last_call && blocks.pop_if(|block| is_reasoning(block)).is_some() {
                replay.repairs.push(Repair { kind: RepairKind::DroppedReasoning, entry_id: turn.id.clone() });
            }
            !blocks.is_empty() || !calls.is_empty()
        }
        _ => true,
    });
}

/// Leaves out a call that is waiting for approval. The caller adds its result.
fn calls_with_results(calls: &[Call]) -> impl Iterator<Item = &Call> {
    calls.iter().filter(|call| !call.is_open)
}

fn is_reasoning(block: &Block) -> bool {
    matches!(block.part, Part::Thinking(_))
}

fn encoded(objects: impl IntoIterator<Item = Members>) -> Vec<Json> {
    objects.into_iter().map(|object| Json::of(&object)).collect()
}

/// How many bytes `items` take in a JSON array.
fn bytes(items: &[Json]) -> usize {
    items.iter().map(|item| item.text().len() + 1).sum()
}
