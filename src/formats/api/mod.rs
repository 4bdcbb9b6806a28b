//! A window as the messages of a model API, one module an API.

mod a2a;
mod anthropic_messages;
mod gemini_contents;
mod openai_chat;
mod openai_responses;

use crate::model::image::ImageLimits;
use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::content::{Block, Part};
use crate::model::entry::{EncodedEntry, Entry};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::{Json, Members};
use crate::model::replay::{Api, Call, Place, Providers, Repair, RepairKind, Replay, TurnBody};
use a2a::Version;

/// The user message that is put before a reply which begins the window.
const OPENING: &str = "The conversation continues from an earlier point.";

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

/// What is rendered. A2A's ids are derived from it, so that all pages agree.
pub struct Source<'a> {
    pub session_id: &'a SessionId,
    pub head: Hash,
}

/// What no page may split, such as a reply with the results of its calls.
pub enum Piece {
    /// For a window without a format.
    Entry(EncodedEntry),
    System(Json),
    Messages(Vec<Json>),
    /// A2A messages, and the same as parts of a transcript.
    Handover {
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
            Self::Handover { history, transcript } => 2 * bytes(history) + bytes(transcript),
            Self::Repair(repair) => Json::of(repair).text().len(),
        }
    }

    fn messages(messages: impl IntoIterator<Item = Members>) -> Self {
        Self::Messages(encoded(messages))
    }
}

impl Rendering {
    /// One page, and without a `format` its entries.
    pub fn of(format: Option<ApiFormat>, source: &Source<'_>, pieces: Vec<Piece>) -> (Option<Vec<EncodedEntry>>, Self) {
        let (mut entries, mut system, mut messages) = (Vec::new(), Vec::new(), Vec::new());
        let (mut parts, mut repairs) = (Vec::new(), Vec::new());
        for piece in pieces {
            match piece {
                Piece::Entry(entry) => entries.push(entry),
                Piece::System(block) => system.push(block),
                Piece::Messages(more) => messages.extend(more),
                Piece::Handover { history, transcript } => {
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

    /// A2A hands files on to an agent, so nothing is demanded of those.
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
        let (carries, is_camel_case) = (&|place, part: &Part| self.carries(place, part), self == Self::GeminiContents);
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

    fn carries(self, place: Place, part: &Part) -> bool {
        if let Part::Image(media) | Part::File(media) = part
            && media.data.as_ref().is_some_and(|data| BASE64_STANDARD.decode(data).is_err())
        {
            return false;
        }
        match self {
            Self::AnthropicMessages => anthropic_messages::carries(place, part),
            Self::OpenaiResponses => openai_responses::carries(place, part),
            Self::OpenaiChat => openai_chat::carries(place, part),
            Self::GeminiContents => gemini_contents::carries(place, part),
            Self::A2a10 | Self::A2a03 => !matches!(part, Part::Thinking(_) | Part::Opaque { .. }),
        }
    }
}

/// Leaves out reasoning that nothing follows in its reply, which both vendors refuse, and replies left empty by that.
fn drop_unfinished_reasoning(replay: &mut Replay) {
    replay.turns.retain_mut(|turn| match &mut turn.body {
        TurnBody::Reply { blocks, calls } => {
            let followed = calls.last().map_or(0, |call| call.blocks_before);
            while blocks.len() > followed && blocks.pop_if(|block| is_reasoning(block)).is_some() {
                replay.repairs.push(Repair { kind: RepairKind::DroppedReasoning, entry_id: turn.id.clone() });
            }
            !blocks.is_empty() || !calls.is_empty()
        }
        _ => true,
    });
}

/// The calls that get a result. One that waits for approval in the last reply gets it from the caller.
fn answered(calls: &[Call]) -> impl Iterator<Item = &Call> {
    calls.iter().filter(|call| !call.is_open)
}

fn is_reasoning(block: &Block) -> bool {
    matches!(block.part, Part::Thinking(_))
}

fn encoded(objects: impl IntoIterator<Item = Members>) -> Vec<Json> {
    objects.into_iter().map(|object| Json::of(&object)).collect()
}

/// The size of `items` in an array.
fn bytes(items: &[Json]) -> usize {
    items.iter().map(|item| item.text().len() + 1).sum()
}
