//! Entries: the items of a conversation.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use std::collections::BTreeMap;

use super::content::{Block, Content, Part};
use super::id::EntryId;
use super::is_false;
use super::json::{self, Fields, Json, Object};
use super::time::Time;
use super::usage::Usage;

/// The anchor type of a compaction.
pub const HANDOFF: &str = "handoff";
/// The text of a summary that is encrypted. An opaque block may follow it with the summary itself.
pub const ENCRYPTED_SUMMARY: &str = "[The earlier conversation was compacted. Only its provider can read the summary.]";

/// One item of a conversation.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Generated if absent. Give one to make a retry safe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<EntryId>,
    /// When it happened. An append fills in the current time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    /// Kept in the history, but left out of every window.
    #[serde(default, skip_serializing_if = "is_false")]
    pub excluded: bool,
    #[serde(flatten)]
    pub item: Item,
    /// It is still being streamed, and `session/revise` can replace it.
    #[serde(default, skip_serializing_if = "is_false")]
    pub partial: bool,
    /// It comes first in every later window, whatever a handoff keeps.
    #[serde(default, skip_serializing_if = "is_false")]
    pub pinned: bool,
    /// The caller's name for the turn that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<String>,
    /// The caller's name for the message that it is a part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<String>,
    /// For each provider, fields that go back to it with this entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BTreeMap<String, JsonObject>>")]
    pub provider_options: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The caller's own data, kept exactly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meta: Option<Json>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Item {
    Message {
        role: Role,
        content: Content,
        /// No person wrote it: injected context, a command's output, a subagent's task.
        #[serde(default, skip_serializing_if = "is_false")]
        synthetic: bool,
    },
    ToolCall {
        call_id: String,
        name: String,
        input: Json,
    },
    ToolResult {
        call_id: String,
        #[schemars(with = "ToolOutput")]
        content: Content,
        #[serde(skip_serializing_if = "Option::is_none")]
        is_error: Option<bool>,
    },
    /// Asks whether a tool call may run or, with a `decision`, answers that. A model never sees it.
    Approval {
        call_id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        decision: Option<Decision>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// A mark in the conversation. Type `handoff` is a compaction, and `content` its summary.
    Anchor {
        anchor_type: String,
        content: Content,
        #[serde(flatten)]
        kept: Kept,
    },
    /// Something that happened, which a model never sees.
    Event {
        name: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        data: Option<Json>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    User,
    Assistant,
    System,
    Developer,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Decision {
    Allow,
    Deny,
}

impl Decision {
    /// What an approval entry says, in words.
    pub fn describe(decision: Option<Self>, reason: Option<&str>) -> String {
        let outcome = match decision {
            None => "Approval was asked for",
            Some(Self::Allow) => "Allowed",
            Some(Self::Deny) => "Denied",
        };
        reason.map_or(format!("{outcome}."), |reason| format!("{outcome}: {reason}"))
    }
}

type JsonObject = BTreeMap<String, Json>;

/// A string, blocks, or a JSON object. Any other JSON value goes in a `json` block.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes what a tool's result may hold")]
enum ToolOutput {
    Content(Content),
    Object(JsonObject),
}

/// The earlier entries that a handoff keeps in the window.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Kept {
    From {
        /// This entry and all after it stay.
        keep_from: EntryId,
    },
    Listed {
        /// These entries stay, in this order. The anchor's own id places its summary.
        keep: Vec<EntryId>,
    },
    Nothing {},
}

impl Kept {
    pub fn ids(&self) -> &[EntryId] {
        match self {
            Self::From { keep_from } => std::slice::from_ref(keep_from),
            Self::Listed { keep } => keep,
            Self::Nothing {} => &[],
        }
    }
}

impl Item {
    pub fn message(role: Role, content: impl Into<Content>) -> Self {
        Self::Message { role, content: content.into(), synthetic: false }
    }

    /// A message that the agent or its host wrote in `role`'s name.
    pub fn synthetic(role: Role, content: impl Into<Content>) -> Self {
        Self::Message { role, content: content.into(), synthetic: true }
    }

    pub fn handoff(summary: impl Into<Content>, kept: Kept) -> Self {
        Self::Anchor { anchor_type: HANDOFF.to_owned(), content: summary.into(), kept }
    }

    /// What a compaction keeps, or `None` for any other item.
    pub fn as_handoff(&self) -> Option<&Kept> {
        match self {
            Self::Anchor { anchor_type, kept, .. } if anchor_type == HANDOFF => Some(kept),
            _ => None,
        }
    }

    /// What a person sent, or `None` for any other item.
    pub fn as_prompt(&self) -> Option<&Content> {
        match self {
            Self::Message { role: Role::User, content, synthetic: false } => Some(content),
            _ => None,
        }
    }

    pub fn content(&self) -> Option<&Content> {
        match self {
            Self::Message { content, .. } | Self::ToolResult { content, .. } | Self::Anchor { content, .. } => {
                Some(content)
            }
            Self::ToolCall { .. } | Self::Approval { .. } | Self::Event { .. } => None,
        }
    }

    /// About how many bytes it takes in memory.
    pub fn weight(&self) -> usize {
        let of_block = |block: &Block| match &block.part {
            Part::Text { text } => text.len(),
            Part::Thinking(thinking) => thinking.text.len() + thinking.signature.as_ref().map_or(0, String::len),
            Part::Image(media) | Part::File(media) => media.data.iter().chain(&media.uri).map(String::len).sum(),
            Part::Json { value } | Part::Opaque { data: value, .. } => value.text().len(),
        };
        size_of::<Entry>()
            + match (self, self.content()) {
                (Self::ToolCall { input, .. }, _) => input.text().len(),
                (_, Some(Content::Blocks(blocks))) => blocks.iter().map(of_block).sum(),
                (_, content) => content.into_iter().flat_map(Content::texts).map(str::len).sum(),
            }
    }

    /// The blocks of its content. Plain text has none.
    pub fn blocks_mut(&mut self) -> &mut [Block] {
        match self.content_mut() {
            Some(Content::Blocks(blocks)) => blocks,
            _ => &mut [],
        }
    }

    pub fn content_mut(&mut self) -> Option<&mut Content> {
        match self {
            Self::Message { content, .. } | Self::ToolResult { content, .. } | Self::Anchor { content, .. } => {
                Some(content)
            }
            Self::ToolCall { .. } | Self::Approval { .. } | Self::Event { .. } => None,
        }
    }

    /// Whether it is a handoff whose summary `provider` cannot read, as another one has encrypted it.
    pub fn is_unreadable_to(&self, provider: Option<&str>) -> bool {
        let Some(summary) = self.as_handoff().and(self.content()) else { return false };
        let is_for_provider =
            |block: &Block| matches!(&block.part, Part::Opaque { provider: named, .. } if Some(&**named) == provider);
        summary.texts().eq([ENCRYPTED_SUMMARY]) && !summary.blocks().iter().any(is_for_provider)
    }

    /// Puts `blank_content` or `blank_input` in place of all that it says. What ties it to other entries stays.
    pub fn blank(&mut self, blank_content: &str, blank_input: Json) {
        match self {
            Self::Message { content, .. } | Self::ToolResult { content, .. } | Self::Anchor { content, .. } => {
                *content = blank_content.to_owned().into();
            }
            Self::ToolCall { input, .. } => *input = blank_input,
            Self::Approval { reason, .. } => *reason = None,
            Self::Event { data, .. } => *data = None,
        }
    }

    fn decode(fields: &mut Fields<'_>) -> Result<Self, String> {
        Ok(match fields.required::<String>("kind")?.as_str() {
            "message" => Self::Message {
                role: fields.required("role")?,
                content: take_content(fields)?,
                synthetic: fields.optional("synthetic")?.unwrap_or_default(),
            },
            "toolCall" => Self::ToolCall {
                call_id: fields.required("callId")?,
                name: fields.required("name")?,
                input: fields.required("input")?,
            },
            "toolResult" => Self::ToolResult {
                call_id: fields.required("callId")?,
                content: if fields.is_object("content") {
                    Content::Object(fields.required("content")?)
                } else {
                    take_content(fields)
                        .map_err(|why| format!("{why}; JSON that is no object goes in a `json` block"))?
                },
                is_error: fields.optional("isError")?,
            },
            "approval" => Self::Approval {
                call_id: fields.required("callId")?,
                decision: fields.optional("decision")?,
                reason: fields.optional("reason")?,
            },
            "anchor" => Self::Anchor {
                anchor_type: fields.required("anchorType")?,
                content: take_content(fields)?,
                kept: match (fields.optional("keepFrom")?, fields.optional("keep")?) {
                    (Some(_), Some(_)) => return Err("give `keepFrom` or `keep`, not both".to_owned()),
                    (Some(keep_from), None) => Kept::From { keep_from },
                    (None, Some(keep)) => Kept::Listed { keep },
                    (None, None) => Kept::Nothing {},
                },
            },
            "event" => Self::Event { name: fields.required("name")?, data: fields.present("data")? },
            other => {
                let kinds = "message, toolCall, toolResult, approval, anchor or event";
                return Err(format!("unknown kind `{other}`: use {kinds}"));
            }
        })
    }
}

fn take_content(fields: &mut Fields<'_>) -> Result<Content, String> {
    match fields.string("content") {
        Some(text) => Ok(Content::Text(text)),
        None => fields.required("content"),
    }
}

impl From<Item> for Entry {
    fn from(item: Item) -> Self {
        Self {
            id: None,
            at: None,
            excluded: false,
            item,
            partial: false,
            pinned: false,
            turn_id: None,
            message_id: None,
            provider_options: None,
            usage: None,
            meta: None,
        }
    }
}

/// The members of an entry that a record keeps in its header.
const HEADER_KEYS: [&str; 3] = ["id", "at", "excluded"];

impl Entry {
    /// What a record holds of it. The id, the time and the exclusion belong in the record's header.
    pub fn into_body(self) -> Self {
        Self { id: None, at: None, excluded: false, ..self }
    }

    /// Decodes a body that came from outside, or says why it is none.
    pub fn from_body(body: &Json) -> Result<Self, String> {
        let members = body.node().object();
        if HEADER_KEYS.iter().any(|key| members.member(key).is_some()) {
            return Err("`id`, `at` and `excluded` belong in a record's header".to_owned());
        }
        Self::from_stored(body.text())
    }

    /// Decodes a record's body, without the fields that a later version has added.
    pub fn from_stored(text: &str) -> Result<Self, String> {
        let object = Object::parse(text).map_err(|error| json::without_position(&error))?;
        let mut fields = Fields::new(&object)?;
        let usage = fields.optional("usage")?.map(json::decode_known).transpose()?;
        Ok(Self { usage, ..Self::decode(&mut fields)? })
    }

    fn decode(fields: &mut Fields<'_>) -> Result<Self, String> {
        Ok(Self {
            id: fields.optional("id")?,
            at: fields.optional("at")?,
            excluded: fields.optional("excluded")?.unwrap_or_default(),
            item: Item::decode(fields)?,
            partial: fields.optional("partial")?.unwrap_or_default(),
            pinned: fields.optional("pinned")?.unwrap_or_default(),
            turn_id: fields.optional("turnId")?,
            message_id: fields.optional("messageId")?,
            provider_options: fields.optional("providerOptions")?.map(by_provider).transpose()?,
            usage: fields.optional("usage")?,
            meta: fields.present("meta")?,
        })
    }
}

fn by_provider(options: Json) -> Result<Json, String> {
    let providers = options.node().as_object();
    let is_valid = providers.is_some_and(|providers| providers.iter().all(|(_, fields)| fields.as_object().is_some()));
    if !is_valid {
        return Err("`providerOptions`: give an object for each provider".to_owned());
    }
    Ok(options)
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let object = Object::deserialize(deserializer)?;
        let mut fields = Fields::new(&object).map_err(de::Error::custom)?;
        let entry = Self::decode(&mut fields).map_err(de::Error::custom)?;
        fields.refuse_the_rest().map_err(de::Error::custom)?;
        Ok(entry)
    }
}

/// An entry in its wire form. A page is made of stored text, without decoding it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct EncodedEntry(#[schemars(with = "Entry")] Json);

impl EncodedEntry {
    pub fn of(entry: &Entry) -> Self {
        Self(Json::of(entry))
    }

    pub fn text(&self) -> &str {
        self.0.text()
    }

    pub fn decode(&self) -> Result<Entry, String> {
        Entry::from_stored(self.text())
    }
}

/// The text of an entry's wire form, which has not been checked to be JSON. Decoding does that anyway.
pub struct EntryText {
    text: String,
    /// Set if a checksum has shown that the text is what was stored. It then need not be checked to be JSON again.
    is_vouched_for: bool,
}

impl EntryText {
    /// Joins what a record's header and body say about an entry.
    pub fn new(id: &EntryId, at: Option<&str>, excluded: bool, body: &str) -> serde_json::Result<Self> {
        let id = serde_json::to_string(id)?;
        let at = at.map(serde_json::to_string).transpose()?;
        let [at_key, at, after_at] = at.as_deref().map_or(["", "", ""], |at| ["\"at\":", at, ","]);
        let excluded = if excluded { "\"excluded\":true," } else { "" };
        let members = body.strip_prefix('{').unwrap_or(body);
        let text = ["{\"id\":", &id, ",", at_key, at, after_at, excluded, members].concat();
        Ok(Self { text, is_vouched_for: false })
    }

    /// Says that its parts match their checksum.
    pub fn vouched_for(self) -> Self {
        Self { is_vouched_for: true, ..self }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn decode(&self) -> Result<Entry, String> {
        Entry::from_stored(&self.text)
    }

    pub fn into_encoded(self) -> serde_json::Result<EncodedEntry> {
        if self.is_vouched_for {
            return Ok(EncodedEntry(Json::known_valid(self.text)));
        }
        Json::from_compact(self.text).map(EncodedEntry)
    }

    pub fn at(&self) -> Option<Time> {
        Object::parse(&self.text).ok()?.get("at").time()
    }

    /// Whether it has the members of `body` and no others, but for those of the header.
    pub fn has_body(&self, body: &Json) -> bool {
        let (Ok(stored), body) = (Object::parse(&self.text), body.node().object()) else { return false };
        let mut members = stored.iter().filter(|(key, _)| !HEADER_KEYS.contains(key));
        body.iter().all(|(key, _)| stored.member(key).is_some())
            && members.all(|(key, value)| body.member(key).is_some_and(|it| it.same_value(value)))
    }
}
