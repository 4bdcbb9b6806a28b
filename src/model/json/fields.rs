//! Strict decoding of tagged objects.
//!
//! serde's own tagged enums buffer their content as numbers and maps, which would round big integers.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Node, Object, SmallMap, without_position};

/// The members of an object, taken one at a time so that what is left over can be named.
pub struct Fields<'a>(BTreeMap<&'a str, Node<'a>>);

impl<'a> Fields<'a> {
    pub fn new(object: &'a Object<'a>) -> Result<Self, String> {
        let mut members = BTreeMap::new();
        match object.iter().find(|&(key, node)| members.insert(key, node).is_some()) {
            Some((key, _)) => Err(format!("duplicate field `{key}`")),
            None => Ok(Self(members)),
        }
    }

    pub fn is_object(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|node| node.text().starts_with('{'))
    }

    /// Takes the member `key` if it is a string. That is quicker than [`Self::required`] for a long one.
    pub fn string(&mut self, key: &str) -> Option<String> {
        let text = self.0.get(key)?.string()?;
        self.0.remove(key);
        Some(text)
    }

    pub fn required<T: Deserialize<'a>>(&mut self, key: &str) -> Result<T, String> {
        self.present(key)?.ok_or_else(|| format!("missing field `{key}`"))
    }

    /// A member for which `null` means the same as absence.
    pub fn optional<T: Deserialize<'a>>(&mut self, key: &str) -> Result<Option<T>, String> {
        self.present(key).map(Option::flatten)
    }

    /// A member for which `null` is a value like any other.
    pub fn present<T: Deserialize<'a>>(&mut self, key: &str) -> Result<Option<T>, String> {
        let decoded = self.0.remove(key).map(|node| serde_json::from_str(node.text())).transpose();
        decoded.map_err(|error| format!("`{key}`: {}", without_position(&error)))
    }

    pub fn refuse_the_rest(self) -> Result<(), String> {
        match self.0.keys().next() {
            Some(key) => Err(format!("unknown field `{key}`")),
            None => Ok(()),
        }
    }

    pub fn keep_the_rest(self) -> SmallMap {
        self.0.into_iter().map(|(key, node)| (key.to_owned(), node.to_json())).collect()
    }
}
