//! What a message, a tool result or a summary says.

use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::escapes::without_escapes;
use super::is_false;
use super::json::{Fields, Json, Object, SmallMap};

/// Plain text, or typed blocks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Content {
    Text(String),
    Blocks(Vec<Block>),
    /// A tool's result that is a JSON object. It stands for one `json` block, as a string does for one `text` block.
    #[schemars(skip)]
    Object(Json),
}

/// One piece of content. Keys that its type does not define are kept.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Block {
    #[serde(flatten)]
    pub part: Part,
    #[serde(flatten)]
    #[schemars(skip)]
    pub extra: SmallMap,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Part {
    Text {
        text: String,
    },
    Thinking(Thinking),
    Image(Media),
    File(Media),
    /// Any JSON value, kept exactly. A model that takes only text gets it as text.
    Json {
        value: Json,
    },
    /// What only `provider` understands, as its API spells it. Any other provider is not sent it.
    Opaque {
        provider: String,
        data: Json,
    },
}

/// A model's reasoning.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Thinking {
    pub text: String,
    /// Opaque data that only `provider` can check: a signature, or encrypted reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    /// Who issued `signature`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// The provider's id for this reasoning, where it needs that back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The provider withheld the text, and `signature` holds it encrypted.
    #[serde(default, skip_serializing_if = "is_false")]
    pub redacted: bool,
}

/// An image or a file, by value or by reference.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Media {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
    /// The bytes, in base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uri: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl Content {
    /// The content as blocks; plain text is one.
    pub fn blocks(&self) -> Cow<'_, [Block]> {
        match self {
            Self::Text(text) => vec![Block::text(text.clone())].into(),
            Self::Blocks(blocks) => blocks.into(),
            Self::Object(value) => vec![Part::Json { value: value.clone() }.into()].into(),
        }
    }

    /// Each piece of plain text or JSON, without reasoning.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let (text, blocks) = match self {
            Self::Text(text) => (Some(text.as_str()), &[][..]),
            Self::Object(value) => (Some(value.text()), &[][..]),
            Self::Blocks(blocks) => (None, &blocks[..]),
        };
        text.into_iter().chain(blocks.iter().filter_map(|block| match &block.part {
            Part::Text { text } => Some(text.as_str()),
            Part::Json { value } => Some(value.text()),
            _ => None,
        }))
    }

    /// All plain text, a line apart.
    pub fn text(&self) -> String {
        self.texts().collect::<Vec<_>>().join("\n")
    }

    /// The start of the text on one line. Editors put tagged context first, so untagged text is preferred.
    pub fn excerpt(&self) -> Option<String> {
        let written = || self.texts().map(str::trim_start).filter(|text| !text.is_empty());
        written().find(|text| !text.starts_with('<')).or_else(|| written().next()).map(excerpt)
    }
}

/// Ends an [`excerpt`] that is not the whole text.
pub const CUT_MARK: char = '…';

/// Up to 80 characters of `text` on one line.
pub fn excerpt(text: &str) -> String {
    let text = without_escapes(text);
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut characters = words.flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let start: String = characters.by_ref().take(80).collect();
    if characters.next().is_some() { format!("{}{CUT_MARK}", start.trim_end()) } else { start }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<Part> for Block {
    fn from(part: Part) -> Self {
        Self { part, extra: SmallMap::default() }
    }
}

impl Block {
    pub fn text(text: impl Into<String>) -> Self {
        Part::Text { text: text.into() }.into()
    }

    fn decode(object: &Object<'_>) -> Result<Self, String> {
        let mut fields = Fields::new(object)?;
        let part = match fields.required::<String>("type")?.as_str() {
            "text" => Part::Text { text: fields.required("text")? },
            "thinking" => Part::Thinking(Thinking {
                // Anthropic's own spelling is accepted too.
                text: fields.required("thinking").or_else(|_| fields.required("text"))?,
                signature: fields.optional("signature")?,
                provider: fields.optional("provider")?,
                id: fields.optional("id")?,
                redacted: fields.optional("redacted")?.unwrap_or_default(),
            }),
            "image" => Part::Image(Media::decode(&mut fields)?),
            "file" => Part::File(Media::decode(&mut fields)?),
            "json" => Part::Json { value: fields.required("value")? },
            "opaque" => Part::Opaque { provider: fields.required("provider")?, data: fields.required("data")? },
            other => {
                return Err(format!("unknown block type `{other}`: use text, thinking, image, file, json or opaque"));
            }
        };
        Ok(Self { part, extra: fields.keep_the_rest() })
    }
}

impl Part {
    /// The block as plain text, or a note that stands for it.
    pub fn to_text(&self) -> String {
        match self {
            Self::Text { text } | Self::Thinking(Thinking { text, .. }) => text.clone(),
            Self::Image(media) | Self::File(media) => media.note(),
            Self::Json { value } => value.to_string(),
            Self::Opaque { provider, .. } => format!("[data for {provider}]"),
        }
    }
}

impl Media {
    /// Whether it has bytes or a link.
    pub fn has_source(&self) -> bool {
        self.data.iter().chain(&self.uri).any(|source| !source.is_empty())
    }

    /// Clears an empty source, which would hide the other one, and takes the bytes out of a `data:` link.
    pub fn settle_source(&mut self) {
        self.data.take_if(|data| data.is_empty());
        if let (None, Some(inline @ Self { data: Some(_), .. })) = (&self.data, self.uri.as_deref().map(Self::from_url))
        {
            *self = Self { name: self.name.take(), data: inline.data.filter(|data| !data.is_empty()), ..inline };
        }
        self.uri.take_if(|uri| uri.is_empty());
    }

    /// Text to stand in its place where it cannot be carried.
    pub fn note(&self) -> String {
        let link = self.uri.as_ref().filter(|uri| !uri.starts_with("data:"));
        format!(
            "[attachment: {}]",
            link.or(self.name.as_ref()).or(self.mime_type.as_ref()).map_or("unnamed", |name| name)
        )
    }

    /// Reads a link, or a `data:` URL with base64.
    pub fn from_url(url: &str) -> Self {
        match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
            Some((mime, data)) => {
                Self { mime_type: Some(mime.to_owned()), data: Some(data.to_owned()), ..Self::default() }
            }
            None => Self { uri: Some(url.to_owned()), ..Self::default() },
        }
    }

    /// Its bytes as a `data:` URL, or else its link.
    pub fn to_url(&self) -> Option<String> {
        let mime = self.mime_type.as_deref().unwrap_or("application/octet-stream");
        self.data.as_ref().map(|data| format!("data:{mime};base64,{data}")).or_else(|| self.uri.clone())
    }

    fn decode(fields: &mut Fields<'_>) -> Result<Self, String> {
        Ok(Self {
            mime_type: fields.optional("mimeType")?,
            data: fields.optional("data")?,
            uri: fields.optional("uri")?,
            name: fields.optional("name")?,
        })
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextOrBlocks;

        impl<'de> Visitor<'de> for TextOrBlocks {
            type Value = Content;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or an array of blocks")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Content, E> {
                Ok(Content::Text(text.to_owned()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Content, A::Error> {
                let mut blocks = Vec::new();
                while let Some(object) = items.next_element()? {
                    blocks.push(Block::decode(&object).map_err(de::Error::custom)?);
                }
                Ok(Content::Blocks(blocks))
            }
        }

        deserializer.deserialize_any(TextOrBlocks)
    }
}
