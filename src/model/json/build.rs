//! Builds JSON objects that hold exact JSON, which `serde_json::json!` would round and reorder.

use std::borrow::Cow;

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{Json, Object};

/// An object's members in order. Those that are null are left out, unless they are added with `with_nullable`.
#[derive(Debug, Clone, Default)]
pub struct Members(Vec<(Cow<'static, str>, Json)>);

impl Members {
    pub fn with(mut self, key: &'static str, value: &(impl Serialize + ?Sized)) -> Self {
        self.0.extend(Some((key.into(), Json::of(value))).filter(|(_, value)| !value.is_null()));
        self
    }

    /// Adds a member even if it is null.
    pub fn with_nullable(mut self, key: &'static str, value: &(impl Serialize + ?Sized)) -> Self {
        self.0.push((key.into(), Json::of(value)));
        self
    }

    /// Adds those of `more` that it lacks.
    pub fn or<'a>(mut self, more: impl IntoIterator<Item = (&'a String, &'a Json)>) -> Self {
        for (key, value) in more {
            if self.0.iter().all(|(name, _)| name != key) {
                self.0.push((key.clone().into(), value.clone()));
            }
        }
        self
    }

    /// Adds a member, unless it has one with that key.
    pub fn or_else(self, key: &'static str, value: &(impl Serialize + ?Sized)) -> Self {
        if self.0.iter().any(|(name, _)| name == key) { self } else { self.with(key, value) }
    }

    /// The members of `value`, if that is an object.
    pub fn of(value: &Json) -> Option<Self> {
        Some(value.node().as_object()?.iter().map(|(key, value)| (key, value.to_json())).collect())
    }

    /// None if it has no members, so that it is left out in turn.
    pub fn unless_empty(self) -> Option<Self> {
        (!self.0.is_empty()).then_some(self)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(name, _)| name == key)
    }

    pub fn remove(&mut self, key: &str) {
        self.0.retain(|(name, _)| name != key);
    }

    pub fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }
}

impl<'a> FromIterator<(&'a str, Json)> for Members {
    fn from_iter<I: IntoIterator<Item = (&'a str, Json)>>(members: I) -> Self {
        Self(members.into_iter().map(|(key, value)| (key.to_owned().into(), value)).collect())
    }
}

impl Serialize for Members {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.0.len()))?;
        self.0.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.end()
    }
}

/// `object! {"type": "text", "text": text}` makes [`Members`]. Each value is any expression that serialises.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::model::json::Members::default()$(.with($key, &$value))*
    };
}
pub(crate) use object;

/// `object` with `key` set to `value`, or without it if that is null. All else stays as it is.
pub fn with_member(object: &Object<'_>, key: &str, value: &impl Serialize) -> Json {
    struct InOrder<'a>(Vec<(&'a str, Json)>);

    impl Serialize for InOrder<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
        }
    }

    let mut value = Some(Json::of(value)).filter(|value| !value.is_null());
    let mut members = Vec::new();
    for (name, node) in object.iter() {
        let member = if name == key { value.take() } else { Some(node.to_json()) };
        if let Some(member) = member {
            members.push((name, member));
        }
    }
    members.extend(value.map(|value| (key, value)));
    Json::of(&InOrder(members))
}
