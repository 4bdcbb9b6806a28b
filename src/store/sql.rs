//! Conversions between SQLite's values and errors and ours, and shorthand for queries.

use std::fmt::Display;

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{ErrorCode, Params, Row, ToSql};
use serde::de::DeserializeOwned;

use super::{Reader, Writer};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::record::Group;
use crate::model::record::Visibility;
use crate::model::session::Shelf;
use crate::model::source::SafePath;
use crate::model::time::Time;

impl Reader<'_> {
    pub(super) fn row<T>(
        &self,
        sql: &str,
        params: impl Params,
        decode: impl FnOnce(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.db.prepare_cached(sql)?.query(params)?.next()?.map(decode).transpose()
    }

    pub(super) fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        decode: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.db.prepare_cached(sql)?.query_and_then(params, decode)?.collect()
    }

    /// The first column of the first row.
    pub(super) fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.row(sql, params, first_column)
    }

    /// The first column of every row.
    pub(super) fn values<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, first_column)
    }
}

impl Writer<'_> {
    /// Returns how many rows changed.
    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }
}

pub fn first_column<T: FromSql>(row: &Row<'_>) -> Result<T> {
    Ok(row.get(0)?)
}

/// Borrows a text column.
pub fn text<'a>(row: &'a Row<'_>, column: usize) -> Result<&'a str> {
    row.get_ref(column)?.as_str().map_err(damaged)
}

/// Decodes a column of JSON text.
pub fn json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T> {
    serde_json::from_str(text(row, column)?).map_err(damaged)
}

pub fn damaged(cause: impl Display) -> Error {
    Error::damaged(cause)
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::Error::{FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType, Utf8Error};
        if matches!(
            error,
            FromSqlConversionFailure(..) | IntegralValueOutOfRange(..) | InvalidColumnType(..) | Utf8Error(..)
        ) {
            return damaged("a value is not of its kind");
        }
        let advice = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt) => return damaged(error),
            Some(ErrorCode::NotADatabase) => {
                "name another file with --db, or if this is your store, run `threadkeep restore`"
            }
            Some(ErrorCode::DiskFull) => "free some disk space and try again",
            Some(ErrorCode::SystemIoFailure) => {
                "check the disk, its free space and your quota, and try again; after a disk fault, run `threadkeep restore`"
            }
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                "check that the database file and its folder are writable"
            }
            Some(ErrorCode::DatabaseBusy) => "another process does not release it; try again",
            _ => "nothing was changed; if the file is damaged, `threadkeep restore` brings back what it can",
        };
        Self::storage(format!("{error}; {advice}"))
    }
}

macro_rules! text_column {
    ($($name:ty),*) => {$(
        impl ToSql for $name {
            fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
                self.as_str().to_sql(slot)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                Self::try_from(String::column_result(value)?).map_err(|why| FromSqlError::Other(why.into()))
            }
        }
    )*};
}

text_column!(SessionId, EntryId, SafePath, Time);

impl ToSql for Hash {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(slot)
    }
}

impl FromSql for Hash {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        FromSql::column_result(value).map(Self)
    }
}

impl ToSql for Visibility {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        slot.assign_int(match self {
            Self::Never => 0,
            Self::Always => 1,
            Self::Handoff => 2,
        })
    }
}

impl FromSql for Visibility {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        match value.as_i64()? {
            0 => Ok(Self::Never),
            1 => Ok(Self::Always),
            2 => Ok(Self::Handoff),
            other => Err(FromSqlError::OutOfRange(other)),
        }
    }
}

impl ToSql for Group {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        slot.assign_int(*self as i64)
    }
}

impl FromSql for Shelf {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let shelves = [Self::Active, Self::Archived, Self::Trashed];
        shelves.get(usize::column_result(value)?).copied().ok_or(FromSqlError::InvalidType)
    }
}
