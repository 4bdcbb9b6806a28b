//! A change to an optional field: absent leaves it, null clears it, a value sets it.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer};

use super::json::{Json, merge_patch};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Patch<T> {
    #[default]
    Leave,
    Clear,
    Set(T),
}

impl<T> Patch<T> {
    /// The field's new value, if it is to change.
    pub fn change(self) -> Option<Option<T>> {
        match self {
            Self::Leave => None,
            Self::Clear => Some(None),
            Self::Set(value) => Some(Some(value)),
        }
    }

    pub fn is_given(&self) -> bool {
        !matches!(self, Self::Leave)
    }

    pub fn apply(self, field: &mut Option<T>) {
        if let Some(value) = self.change() {
            *field = value;
        }
    }
}

impl Patch<Json> {
    /// The same change, but with its value merged into `present` by key.
    pub fn merged_into(self, present: Option<&Json>) -> Self {
        match self {
            Self::Set(patch) => Self::Set(merge_patch(present.map(Json::node), patch.node())),
            other => other,
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Patch<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.map_or(Self::Clear, Self::Set))
    }
}

impl<T: JsonSchema> JsonSchema for Patch<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        Option::<T>::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Option::<T>::json_schema(generator)
    }
}
