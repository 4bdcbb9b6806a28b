//! A table of the scratch store that salvaged rows go into, and the shape that they must have.

use rusqlite::params_from_iter;
use rusqlite::types::Value;

use super::node::RawRow;
use crate::model::error::Result;
use crate::store::{Reader, Writer};

pub struct Table {
    pub name: &'static str,
    has_rowids: bool,
    columns: Vec<Column>,
}

struct Column {
    name: String,
    kind: String,
    is_required: bool,
    /// A row from before a migration added the column ends without it.
    may_be_absent: bool,
    /// SQLite stores a null in its place.
    is_rowid: bool,
}

impl Table {
    pub fn load(reader: &Reader<'_>, name: &'static str) -> Result<Self> {
        let has_rowids = reader.value("SELECT NOT wr FROM pragma_table_list(?)", [name])?.unwrap_or(true);
        let sql =
            "SELECT name, type, `notnull`, NOT `notnull` OR dflt_value IS NOT NULL, pk AND type = 'INTEGER' AND ?2
                   FROM pragma_table_info(?1)";
        let columns = reader.rows(sql, (name, has_rowids), |row| {
            let (name, kind, is_required, may_be_absent, is_rowid) = row.try_into()?;
            Ok(Column { name, kind, is_required, may_be_absent, is_rowid })
        })?;
        Ok(Self { name, has_rowids, columns })
    }

    pub fn fits(&self, row: &RawRow) -> bool {
        let fits = |(column, value): (&Column, &Value)| match value {
            _ if column.is_rowid => *value == Value::Null,
            Value::Null => !column.is_required,
            Value::Integer(_) => column.kind == "INTEGER",
            Value::Real(_) => column.kind == "REAL",
            Value::Text(_) => column.kind == "TEXT",
            Value::Blob(_) => column.kind == "BLOB",
        };
        // SQLite stores a whole number of a REAL column as an integer.
        let is_whole_real =
            |(column, value): (&Column, &Value)| column.kind == "REAL" && matches!(value, Value::Integer(_));
        let absent = self.columns.get(row.values.len()..);
        row.rowid.is_some() == self.has_rowids
            && absent.is_some_and(|absent| absent.iter().all(|column| column.may_be_absent))
            && self.columns.iter().zip(&row.values).all(|pair| fits(pair) || is_whole_real(pair))
    }

    /// Adds a row that fits, unless its key is taken.
    pub fn insert(&self, writer: &Writer<'_>, row: &RawRow) -> Result<()> {
        let columns = &self.columns[..row.values.len()];
        let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
        let places = vec!["?"; names.len()].join(", ");
        let sql = format!("INSERT OR IGNORE INTO {} ({}) VALUES ({places})", self.name, names.join(", "));
        let rowid = Value::from(row.rowid);
        let values =
            columns.iter().zip(&row.values).map(|(column, value)| if column.is_rowid { &rowid } else { value });
        writer.execute(&sql, params_from_iter(values)).map(drop)
    }
}
