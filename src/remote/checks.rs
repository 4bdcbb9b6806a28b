//! Checking what is read from a remote. Whoever can push can write anything there, so nothing is trusted.

use std::fmt::Display;

use serde::de::DeserializeOwned;

use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::json;
use crate::model::limits;
use crate::model::record::{BodyState, Record};

pub fn damaged(cause: impl Display) -> Error {
    Error::sync(format!("the remote's copy is damaged or altered ({cause})"))
}

pub fn checked_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    if json::nests_deeper_than(text.as_bytes(), limits::STORED_NESTING)
        || json::has_more_values_than(text.as_bytes(), limits::MESSAGE_VALUES)
    {
        return Err(damaged("a value is too large"));
    }
    serde_json::from_str(text).map_err(|error| damaged(json::without_position(&error)))
}

/// `original_hash` is what the chain has for a body that is no longer whole. The caller checks the chain.
pub fn checked_record(header: &str, body: &[u8], state: BodyState, original_hash: Hash) -> Result<Record> {
    let header = checked_json(header)?;
    let body = checked_json(str::from_utf8(body).map_err(damaged)?)?;
    let erased = (state == BodyState::Erased).then_some(original_hash);
    let record = Record::from_stored(header, body, erased).map_err(damaged)?;
    match state {
        BodyState::Masked(hash) if record.body_hash() != hash => {
            Err(damaged("a masked record does not match its hash"))
        }
        BodyState::Masked(_) => record.masked_from(original_hash).map_err(damaged),
        BodyState::Whole | BodyState::Erased => Ok(record),
    }
}
