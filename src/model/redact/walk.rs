//! Masks the strings of a JSON value. Whatever holds no secret keeps its exact text, numbers included.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::findings::Found;
use super::patterns::UserPatterns;
use super::scan;
use super::secret::Secret;
use crate::model::hash::Hash;
use crate::model::json::{Json, Node, Object};

/// What a value is, which decides the parts of it that must stay as they are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// An id, a signature or an image.
    Opaque,
    /// A string, or blocks.
    Content,
    /// A file's bytes in base64.
    Attachment,
    /// An object whose keys have to remain valid names.
    Named,
    /// An agent's own data, in which it may keep signatures under names of its own.
    Meta,
    Free,
}

impl Shape {
    pub fn of_entry_field(field: &str) -> Self {
        match field {
            "id" | "at" | "kind" | "role" | "callId" | "keep" | "keepFrom" | "turnId" | "messageId" => Self::Opaque,
            "content" => Self::Content,
            "meta" | "data" | "providerOptions" => Self::Meta,
            _ => Self::Free,
        }
    }

    fn of_member(self, object: &Object<'_>, key: &str) -> Self {
        let is_signed =
            || key.to_ascii_lowercase().ends_with("signature") || key.to_ascii_lowercase().contains("encrypted");
        match (self, key) {
            (Self::Content, "data") if object.tag("type") == "image" => Self::Opaque,
            (Self::Content, "data") if object.tag("type") == "file" => Self::Attachment,
            (Self::Content, "id") | (Self::Named, "entryId") => Self::Opaque,
            (Self::Content | Self::Meta, _) if is_signed() && object.get(key).text().starts_with('"') => Self::Opaque,
            (Self::Content | Self::Meta, _) => Self::Meta,
            _ => Self::Free,
        }
    }
}

/// Masks values, and keeps a list of what it has masked.
pub struct Masker<'a> {
    patterns: &'a UserPatterns,
    pub found: Vec<Found>,
}

impl<'a> Masker<'a> {
    pub fn new(patterns: &'a UserPatterns) -> Self {
        Self { patterns, found: Vec::new() }
    }

    /// The text of `node` with its credentials masked, or `None` if it has none. `key` is the value's name.
    pub fn value(&mut self, node: Node<'_>, key: Option<&str>, shape: Shape) -> Option<String> {
        if shape == Shape::Opaque {
            None
        } else if let Some(text) = node.str() {
            let masked = match shape {
                Shape::Attachment => self.attachment(&text),
                _ if is_image_url(&text) => None,
                _ => self.text(key, &text),
            };
            masked.map(|masked| quoted(&masked))
        } else if let Some(object) = node.as_object() {
            self.object(&object, key, shape)
        } else {
            self.array(&node.as_array()?, key, shape)
        }
    }

    pub fn text(&mut self, key: Option<&str>, text: &str) -> Option<String> {
        let secrets = scan::find(self.patterns, key, text);
        let masked = scan::mask(text, &secrets);
        let found = |Secret { span, rule }| Found { rule, digest: Hash::of_parts(&[text[span].as_bytes()]) };
        self.found.extend(secrets.into_iter().map(found));
        masked
    }

    fn array(&mut self, items: &[Node<'_>], key: Option<&str>, shape: Shape) -> Option<String> {
        let mut masked = Vec::new();
        for (index, item) in items.iter().enumerate() {
            // Among a command's arguments, a flag names the next one.
            let flag = match items[..index].last() {
                Some(before) if before.text().starts_with("\"--") && !item.text().starts_with("\"-") => before.str(),
                _ => None,
            };
            masked.push(self.value(*item, flag.as_deref().filter(|flag| !flag.contains('=')).or(key), shape));
        }
        let texts = items.iter().zip(&masked).map(|(item, masked)| masked.as_deref().unwrap_or(item.text()));
        masked.iter().any(Option::is_some).then(|| format!("[{}]", texts.collect::<Vec<_>>().join(",")))
    }

    fn object(&mut self, object: &Object<'_>, object_key: Option<&str>, shape: Shape) -> Option<String> {
        let mut masked_keys = HashSet::new();
        rewrite(object, |key, value| {
            let mut masked_key = if shape == Shape::Named { None } else { self.text(None, key) };
            // Two secrets get the same mask, and an object's keys have to differ.
            if let Some(masked) = &mut masked_key {
                if masked_keys.contains(masked) {
                    masked.push_str(&format!("#{}", masked_keys.len()));
                }
                masked_keys.insert(masked.clone());
            }
            // A value's name may be in the member beside it, or be that of its object.
            let is_unnamed = matches!(key, "value" | "Value" | "ParameterValue" | "default");
            let beside = is_unnamed.then(|| object.first_of(&["name", "Name", "key", "Key", "ParameterKey"]).str());
            let name = beside.as_ref().and_then(|beside| beside.as_deref().or(object_key)).unwrap_or(key);
            (masked_key, self.value(value, Some(name), shape.of_member(object, key)))
        })
    }

    /// An attached file may be text, such as an env file.
    fn attachment(&mut self, data: &str) -> Option<String> {
        let Ok(bytes) = BASE64_STANDARD.decode(data) else { return self.text(None, data) };
        self.text(None, str::from_utf8(&bytes).ok()?).map(|masked| BASE64_STANDARD.encode(masked))
    }
}

/// `object` with the keys and value texts that `change` replaces, or `None` if it replaces nothing.
pub fn rewrite(
    object: &Object<'_>,
    mut change: impl FnMut(&str, Node<'_>) -> (Option<String>, Option<String>),
) -> Option<String> {
    let changes: Vec<_> = object.iter().map(|(key, value)| change(key, value)).collect();
    let members = object.iter().zip(&changes).map(|((key, value), (new_key, new_value))| {
        format!("{}:{}", quoted(new_key.as_deref().unwrap_or(key)), new_value.as_deref().unwrap_or(value.text()))
    });
    let is_changed = changes.iter().any(|change| *change != (None, None));
    is_changed.then(|| format!("{{{}}}", members.collect::<Vec<_>>().join(",")))
}

fn is_image_url(text: &str) -> bool {
    text.starts_with("data:image/") && !text.contains(char::is_whitespace)
}

fn quoted(text: &str) -> String {
    Json::of(text).to_string()
}
