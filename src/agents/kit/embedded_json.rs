//! JSON that an agent keeps in a string, as most do with a call's arguments.

use crate::model::json::{self, Json, Node};
use crate::model::limits;

/// What the string `value` holds. Any other value stays as it is, and so does a string that holds no JSON.
pub fn embedded_json(value: Node<'_>) -> Json {
    let parse = |mut text: Vec<u8>| {
        json::replace_lone_surrogates(&mut text);
        serde_json::from_slice(&text).ok()
    };
    // The entry and the reply around it must fit within the limits too.
    let fits = |text: &String| {
        !json::nests_deeper_than(text.as_bytes(), limits::NESTING - 8)
            && !json::has_more_values_than(text.as_bytes(), limits::MESSAGE_VALUES / 2)
    };
    value.string().filter(fits).map(String::into_bytes).and_then(parse).unwrap_or_else(|| value.to_json())
}
