//! JSON that is kept exactly: big integers, key order and number spellings survive.

mod build;
mod fields;
mod merge_patch;
mod object;
mod small_map;
mod text;

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

pub(crate) use build::object;
pub use build::{Members, with_member};
pub use fields::Fields;
pub use merge_patch::merge_patch;
pub use object::{Node, Object};
pub use small_map::SmallMap;
pub use text::{has_more_values_than, nests_deeper_than, nests_too_deep, replace_lone_surrogates};

/// Any JSON value, as its text without white space between tokens.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

impl Json {
    /// The JSON form of one of our own types.
    pub fn of<T: Serialize + ?Sized>(value: &T) -> Self {
        Self::known_valid(serde_json::to_string(value).expect("our types have string keys and cannot fail"))
    }

    /// As [`Self::of`], for a value that takes about `bytes`. Its text is then not moved again and again as it grows.
    pub fn of_about<T: Serialize + ?Sized>(bytes: usize, value: &T) -> Self {
        let mut text = Vec::with_capacity(bytes);
        serde_json::to_writer(&mut text, value).expect("our types have string keys and cannot fail");
        Self::known_valid(String::from_utf8(text).expect("JSON is UTF-8"))
    }

    /// Takes compact text that serde_json has written or checked, just now or before it was stored under a checksum.
    /// A second check would take as long as the first.
    #[expect(unsafe_code, reason = "serde_json has no other way to skip its check, and still makes it in debug builds")]
    pub(super) fn known_valid(text: String) -> Self {
        // SAFETY: the text is one JSON value with no white space around it.
        Self(unsafe { RawValue::from_string_unchecked(text) })
    }

    pub fn null() -> Self {
        Self(RawValue::NULL.to_owned())
    }

    pub fn parse(text: &str) -> serde_json::Result<Self> {
        Node::parse(text).map(Node::to_json)
    }

    /// Takes text that was a `Json` when it was stored, so is known to be free of white space.
    pub fn from_compact(text: String) -> serde_json::Result<Self> {
        let value = Node::parse(&text)?;
        Ok(if value.text().len() == text.len() { Self::known_valid(text) } else { value.to_json() })
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    pub fn into_text(self) -> String {
        Box::<str>::from(self.0).into_string()
    }

    pub fn node(&self) -> Node<'_> {
        Node::from(&*self.0)
    }

    /// The same value, however the last program to write it chose to escape its strings.
    pub fn unescaped(self) -> Self {
        Self::from_compact(text::unescape(self.text())).unwrap_or(self)
    }

    pub fn is_null(&self) -> bool {
        self.text() == "null"
    }

    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, String> {
        serde_json::from_str(self.text()).map_err(|error| without_position(&error))
    }
}

/// Decodes a stored object without the members that a later version has added. They stay in its stored text.
pub fn decode_known<T: DeserializeOwned + JsonSchema>(stored: Node<'_>) -> Result<T, String> {
    serde_json::from_str(stored.text()).or_else(|error| {
        let object = stored.as_object().ok_or_else(|| without_position(&error))?;
        let schema = schemars::schema_for!(T);
        object.keeping(|key| schema.get("properties").is_some_and(|known| known.get(key).is_some())).decode()
    })
}

/// [`decode_known`] for an optional field.
pub fn known_or_null<'de, D: Deserializer<'de>, T: DeserializeOwned + JsonSchema>(
    field: D,
) -> Result<Option<T>, D::Error> {
    let stored = Option::<Json>::deserialize(field)?;
    stored.map(|stored| decode_known(stored.node()).map_err(serde::de::Error::custom)).transpose()
}

/// A decoder's message without its "at line 1 column 7", which means nothing for a nested value.
pub fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    message.strip_suffix(&position).unwrap_or(&message).to_owned()
}

impl From<Box<RawValue>> for Json {
    fn from(raw: Box<RawValue>) -> Self {
        match text::minify(raw.get()) {
            Cow::Borrowed(_) => Self(raw),
            Cow::Owned(compact) => Self::known_valid(compact),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(Self::from)
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Json {}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl JsonSchema for Json {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Json".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        Schema::default()
    }
}
