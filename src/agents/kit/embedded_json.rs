//! JSON that an agent keeps in a string, as most do with a call's arguments.

use crate::model::json::{self, Json, Node};
use crate::model::limits;

/// Parses the JSON inside the string `value`. If it is no string, or holds no JSON, `value` itself is returned.
pub fn embedded_json(value: Node<'_>) -> Json {
    value.string().and_then(parse_within_limits).unwrap_or_else(|| value.to_json())
}

fn parse_within_limits(text: String) -> Option<Json> {
    let mut bytes = text.into_bytes();
    // The limits are lowered to leave room for the entry, and for the reply that will carry it.
    if json::nests_deeper_than(&bytes, limits::NESTING - 8)
        || json::has_more_values_than(&bytes, limits::MESSAGE_VALUES / 2)
    {
        return None;
    }
    json::replace_lone_surrogates(&mut bytes);
    serde_json::from_slice(&bytes).ok()
}
