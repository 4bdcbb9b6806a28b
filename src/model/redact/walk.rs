//! Masks the strings of a JSON value. Whatever holds no secret keeps its exact text, numbers included.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::scan;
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

/// The text of `node` with its credentials masked, or `None` if it has none.
pub fn mask(node: Node<'_>, key: Option<&str>, shape: Shape, found: &mut dyn FnMut(&'static str)) -> Option<String> {
    if shape == Shape::Opaque {
        None
    } else if let Some(text) = node.str() {
        let masked = match shape {
            Shape::Attachment => mask_attachment(&text, found),
            _ if is_image_url(&text) => None,
            _ => scan::mask(key, &text, found),
        };
        masked.map(|masked| quoted(&masked))
    } else if let Some(object) = node.as_object() {
        mask_object(&object, shape, found)
    } else {
        let items = node.as_array()?;
        let masked: Vec<_> = items.iter().map(|item| mask(*item, key, shape, found)).collect();
        let texts = items.iter().zip(&masked).map(|(item, masked)| masked.as_deref().unwrap_or(item.text()));
        masked.iter().any(Option::is_some).then(|| format!("[{}]", texts.collect::<Vec<_>>().join(",")))
    }
}

fn mask_object(object: &Object<'_>, shape: Shape, found: &mut dyn FnMut(&'static str)) -> Option<String> {
    let mut masked_keys = HashSet::new();
    rewrite(object, |key, value| {
        let mut masked_key = if shape == Shape::Named { None } else { scan::mask(None, key, &mut *found) };
        // Two secrets get the same mask, and an object's keys have to differ.
        if let Some(masked) = &mut masked_key {
            if masked_keys.contains(masked) {
                masked.push_str(&format!("#{}", masked_keys.len()));
            }
            masked_keys.insert(masked.clone());
        }
        (masked_key, mask(value, Some(key), shape.of_member(object, key), found))
    })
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

/// An attached file may be text, such as an env file.
fn mask_attachment(data: &str, found: &mut dyn FnMut(&'static str)) -> Option<String> {
    let Ok(bytes) = BASE64_STANDARD.decode(data) else { return scan::mask(None, data, found) };
    scan::mask(None, str::from_utf8(&bytes).ok()?, found).map(|masked| BASE64_STANDARD.encode(masked))
}

fn is_image_url(text: &str) -> bool {
    text.starts_with("data:image/") && !text.contains(char::is_whitespace)
}

fn quoted(text: &str) -> String {
    Json::of(text).to_string()
}
