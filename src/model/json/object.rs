//! A forgiving, borrowed view of JSON that somebody else wrote.
//!
//! A value of an unexpected type reads as absent, and only the levels that are asked for are parsed.

use std::borrow::Cow;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::Json;
use super::text::{children, minify, string_value};
use crate::model::time::Time;

/// One JSON value, as text that is known to be valid. A missing one is `null`.
#[derive(Debug, Clone, Copy)]
pub struct Node<'a>(&'a str);

/// One JSON object, with its members in order.
#[derive(Debug, Clone, Default)]
pub struct Object<'a>(Vec<(Cow<'a, str>, Node<'a>)>);

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Node<'a> {
    const NULL: Self = Self("null");

    /// Checks `text` in one pass, where deserializing a `Node` takes two.
    pub(super) fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text).map(|IgnoredAny| Self(text.trim_ascii()))
    }

    /// The value's JSON text.
    pub fn text(self) -> &'a str {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.text() == "null"
    }

    pub fn is_true(self) -> bool {
        self.text() == "true"
    }

    pub fn bool(self) -> Option<bool> {
        self.text().parse().ok()
    }

    pub fn u64(self) -> Option<u64> {
        self.text().parse().ok()
    }

    pub fn f64(self) -> Option<f64> {
        self.text().parse().ok().filter(|number: &f64| number.is_finite())
    }

    pub fn str(self) -> Option<Cow<'a, str>> {
        string_value(self.0)
    }

    pub fn string(self) -> Option<String> {
        self.str().map(Cow::into_owned)
    }

    /// A string as it is, nothing for null, and any other value as JSON.
    pub fn to_plain_text(self) -> String {
        self.string().or_else(|| Some(self.json()?.to_string())).unwrap_or_default()
    }

    /// An ISO 8601 string, or a number of milliseconds since the epoch.
    pub fn time(self) -> Option<Time> {
        match self.str() {
            Some(text) => Time::parse(&text),
            None => Time::from_millis(self.f64()? as i64),
        }
    }

    pub fn as_object(self) -> Option<Object<'a>> {
        // Growing the list would cost as much as filling it, so room is set aside by a guess.
        const BYTES_PER_MEMBER: usize = 16;
        const MOST_RESERVED_MEMBERS: usize = 16;
        let usual_members = (self.0.len() / BYTES_PER_MEMBER).min(MOST_RESERVED_MEMBERS);
        let (mut children, mut members) = (self.children_if('{')?, Vec::with_capacity(usual_members));
        while let Some((key, value)) = children.next().zip(children.next()) {
            members.push((key.str()?, value));
        }
        Some(Object(members))
    }

    pub fn as_array(self) -> Option<Vec<Node<'a>>> {
        self.children_if('[').map(Iterator::collect)
    }

    /// The members of an object; none for any other value.
    pub fn object(self) -> Object<'a> {
        self.as_object().unwrap_or_default()
    }

    /// The items of an array; none for any other value.
    pub fn array(self) -> Vec<Node<'a>> {
        self.as_array().unwrap_or_default()
    }

    /// The same, one at a time.
    pub fn items(self) -> impl Iterator<Item = Node<'a>> {
        self.children_if('[').into_iter().flatten()
    }

    pub fn to_json(self) -> Json {
        Json::known_valid(minify(self.0).into_owned())
    }

    /// The value, unless it is null or missing.
    pub fn json(self) -> Option<Json> {
        (!self.is_null()).then(|| self.to_json())
    }

    /// Equality up to key order and the spelling of strings. Numbers compare as text.
    pub fn same_value(self, other: Node<'_>) -> bool {
        if self.text() == other.text() {
            true
        } else if let (Some(a), Some(b)) = (self.as_object(), other.as_object()) {
            let (a, b) = (a.sorted(), b.sorted());
            a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| a.0 == b.0 && a.1.same_value(b.1))
        } else if let (Some(a), Some(b)) = (self.as_array(), other.as_array()) {
            a.len() == b.len() && a.into_iter().zip(b).all(|(a, b)| a.same_value(b))
        } else {
            self.str().is_some_and(|text| Some(text) == other.str())
        }
    }

    fn children_if(self, bracket: char) -> Option<impl Iterator<Item = Node<'a>>> {
        self.0.starts_with(bracket).then(|| children(self.0).map(Node))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Node<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(Self::from)
    }
}

impl<'a> From<&'a RawValue> for Node<'a> {
    fn from(raw: &'a RawValue) -> Self {
        Self(raw.get())
    }
}

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        // Deserializing checks the text twice, so it is used only to learn what is wrong with it.
        Node::parse(text).ok().and_then(Node::as_object).map_or_else(|| serde_json::from_str(text), Ok)
    }

    /// The member `key`, or `None` if there is no such key. Of repeated keys the last counts.
    pub fn member(&self, key: &str) -> Option<Node<'a>> {
        self.0.iter().rev().find(|(name, _)| name == key).map(|&(_, node)| node)
    }

    /// The member `key`, or `null`.
    pub fn get(&self, key: &str) -> Node<'a> {
        self.member(key).unwrap_or(Node::NULL)
    }

    /// The first of `keys` that is there and not null, or `null`.
    pub fn first_of(&self, keys: &[&str]) -> Node<'a> {
        keys.iter().map(|key| self.get(key)).find(|node| !node.is_null()).unwrap_or(Node::NULL)
    }

    /// Whether `key` is there and not null.
    pub fn has(&self, key: &str) -> bool {
        !self.get(key).is_null()
    }

    /// The string at `key`, or an empty one. Handy for matching on a tag.
    pub fn tag(&self, key: &str) -> Cow<'a, str> {
        self.get(key).str().unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Node<'a>)> {
        self.0.iter().map(|(key, node)| (&**key, *node))
    }

    /// The object with only those members whose keys are `wanted`.
    pub fn keeping(&self, wanted: impl Fn(&str) -> bool) -> Json {
        let members = self.iter().filter(|(key, _)| wanted(key));
        let members: Vec<_> = members.map(|(key, value)| format!("{}:{}", Json::of(key), value.text())).collect();
        Node(&format!("{{{}}}", members.join(","))).to_json()
    }

    fn sorted(mut self) -> Vec<(Cow<'a, str>, Node<'a>)> {
        self.0.sort_by(|a, b| a.0.cmp(&b.0));
        self.0
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Members;

        impl<'de> Visitor<'de> for Members {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::new();
                while let Some((Text(key), node)) = map.next_entry()? {
                    members.push((key, node));
                }
                Ok(Object(members))
            }
        }

        deserializer.deserialize_map(Members)
    }
}
