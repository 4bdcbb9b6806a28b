//! Conversions between PostgreSQL's values and ours.

use std::borrow::Cow;
use std::cell::RefCell;

use serde::de::DeserializeOwned;
use tokio_postgres::Row;
use tokio_postgres::types::FromSql;
use zstd::bulk::{Compressor, Decompressor};

use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::limits;
use crate::model::masking::SecretHash;
use crate::model::record::{BodyState, Record};
use crate::remote::checks::{checked_json, checked_record, damaged};

const ZSTD_LEVEL: i32 = 1;
const COMPRESSED_FROM_BYTES: usize = 512;

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::new(ZSTD_LEVEL).unwrap_or_default());
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub trait Columns {
    fn value<'a, T: FromSql<'a>>(&'a self, column: &str) -> Result<T>;

    fn count(&self, column: &str) -> Result<u64> {
        self.value::<i64>(column)?.try_into().map_err(damaged)
    }

    fn id<T: TryFrom<String, Error = String>>(&self, column: &str) -> Result<T> {
        self.value::<String>(column)?.try_into().map_err(damaged)
    }

    fn hash(&self, column: &str) -> Result<Hash> {
        self.optional_hash(column)?.ok_or_else(|| damaged("a hash is missing"))
    }

    fn optional_hash(&self, column: &str) -> Result<Option<Hash>> {
        self.value::<Option<&[u8]>>(column)?.map(|bytes| bytes.try_into().map(Hash).map_err(damaged)).transpose()
    }

    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        checked_json(self.value(column)?)
    }

    fn jsons<T: DeserializeOwned>(&self, column: &str) -> Result<Vec<T>> {
        self.value::<Vec<&str>>(column)?.into_iter().map(checked_json).collect()
    }

    /// Decodes the columns `size` and `data`, which [`pack`] made.
    fn unpacked(&self) -> Result<Vec<u8>> {
        let size = self.value::<i32>("size")? as usize;
        let data = self.value::<&[u8]>("data")?;
        if size > limits::MESSAGE_BYTES || data.len() > size {
            return Err(damaged("a value is too large"));
        }
        // Data that did not get smaller was stored uncompressed.
        if data.len() == size {
            return Ok(data.to_vec());
        }
        DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(data, size)).map_err(damaged)
    }

    /// Decodes the column `body_hash`, which [`pack_secret`] made.
    fn secret(&self) -> Result<SecretHash> {
        let decode = |bytes: &[u8]| {
            let (hash, rest) = bytes.split_first_chunk()?;
            let (length, hint) = rest.split_first_chunk()?;
            let length = u32::from_be_bytes(*length);
            let hint = u32::from_be_bytes(hint.try_into().ok()?);
            SecretHash::from_parts(length as usize, hint as usize, Hash(*hash))
        };
        decode(self.value("body_hash")?).ok_or_else(|| damaged("an erased secret"))
    }

    /// From a row of `records`.
    fn record(&self) -> Result<Record> {
        let data = self.unpacked()?;
        let data = str::from_utf8(&data).map_err(damaged)?;
        let (body, state) = match data.rsplit_once('\n') {
            _ if !self.value::<bool>("is_erased")? => (data, BodyState::Whole),
            Some((body, hash)) => (body, BodyState::Masked(hash.to_owned().try_into().map_err(damaged)?)),
            None => (data, BodyState::Erased),
        };
        checked_record(self.value("header")?, body.as_bytes(), state, self.hash("body_hash")?)
    }
}

impl Columns for Row {
    fn value<'a, T: FromSql<'a>>(&'a self, column: &str) -> Result<T> {
        self.try_get(column).map_err(damaged)
    }
}

/// The columns `is_erased`, `size` and `data` of `records`.
///
/// A masked body counts as erased, and has its present hash on a second line. With a column for that, the first erasure
/// would need the right to change the schema.
pub fn pack_body(body: &[u8], state: BodyState) -> (bool, i32, Cow<'_, [u8]>) {
    let BodyState::Masked(hash) = state else {
        let (size, data) = pack(body);
        return (state == BodyState::Erased, size, data);
    };
    let lines = [body, format!("\n{hash}").as_bytes()].concat();
    let (size, data) = pack(&lines);
    (true, size, data.into_owned().into())
}

/// The column `body_hash` of a row of `erasures` whose `entry` is empty, which no entry's id is.
///
/// Roles that were granted the tables of the first version could neither make nor read a table of its own.
pub fn pack_secret(secret: SecretHash) -> Vec<u8> {
    let (length, hint, hash) = secret.parts();
    [&hash.0[..], &(length as u32).to_be_bytes(), &(hint as u32).to_be_bytes()].concat()
}

/// The columns `size` and `data`.
pub fn pack(bytes: &[u8]) -> (i32, Cow<'_, [u8]>) {
    let size = bytes.len() as i32;
    if bytes.len() >= COMPRESSED_FROM_BYTES
        && let Ok(compressed) = COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(bytes))
        && compressed.len() < bytes.len()
    {
        return (size, Cow::Owned(compressed));
    }
    (size, Cow::Borrowed(bytes))
}

pub fn texts(ids: &[SessionId]) -> Vec<&str> {
    ids.iter().map(SessionId::as_str).collect()
}

/// For a derived column, since PostgreSQL's text cannot hold U+0000.
pub fn without_nul(text: Option<&str>) -> Option<String> {
    text.map(|text| text.replace('\0', "\u{FFFD}"))
}
