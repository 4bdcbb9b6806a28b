//! Finds and masks an erased secret in an agent's SQLite database. It writes through SQLite, so the agent may be
//! running.

use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use super::in_bytes;
use crate::agents::kit::{DiskFile, database};
use crate::model::error::{Error, Result};
use crate::model::masking::Secrets;

const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

pub fn holds(file: &DiskFile, secrets: &Secrets) -> Result<bool> {
    // A long value lies on several pages, so the file's bytes alone may not show it.
    let in_rows = |connection: &Connection| rows_hold(connection, secrets).map_err(|why| file.input().unreadable(why));
    Ok(bytes_hold(file, secrets)? || database::read(file, in_rows)?)
}

pub fn mask(file: &DiskFile, secrets: &Secrets) -> Result<()> {
    let path = file.folder.path().canonicalize().map_err(Error::export)?.join(file.name());
    let change = |work: &dyn Fn(&mut Connection) -> rusqlite::Result<()>| {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NOFOLLOW;
        let mut connection = Connection::open_with_flags(&path, flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        work(&mut connection)?;
        connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
    };
    let failed = |error| Error::export(format!("{error}; stop the agent, and try again"));
    change(&|connection| mask_rows(connection, secrets)).map_err(failed)?;
    // Rows that the agent has replaced or deleted stay in unused parts of the file.
    if bytes_hold(file, secrets)? {
        change(&|connection| connection.execute_batch("VACUUM")).map_err(failed)?;
    }
    Ok(())
}

/// Searches the raw bytes of the database and its logs. No connection may be open meanwhile, because closing a file
/// releases all of this process's locks on it.
fn bytes_hold(file: &DiskFile, secrets: &Secrets) -> Result<bool> {
    for suffix in ["", "-wal", "-journal"] {
        for part in file.folder.look_up(&format!("{}{suffix}", file.name()))?.files {
            if in_bytes::are_in(&part.input(), secrets)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn rows_hold(connection: &Connection, secrets: &Secrets) -> rusqlite::Result<bool> {
    add_masking_function(connection, secrets)?;
    for (table, column) in columns(connection)? {
        if connection.prepare(&format!("SELECT 1 FROM {table} WHERE masked({column}) IS NOT NULL"))?.exists([])? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn mask_rows(connection: &mut Connection, secrets: &Secrets) -> rusqlite::Result<()> {
    add_masking_function(connection, secrets)?;
    // A trigger or a foreign key could change other rows or columns.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, false)?;
    connection.pragma_update(None, "secure_delete", true)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for (table, column) in columns(&transaction)? {
        let sql = format!("UPDATE OR ABORT {table} SET {column} = masked({column}) WHERE masked({column}) IS NOT NULL");
        transaction.execute(&sql, [])?;
    }
    transaction.commit()
}

/// Defines the SQL function `masked(value)`. It returns the value with its secrets masked, or NULL if it has none.
fn add_masking_function(connection: &Connection, secrets: &Secrets) -> rusqlite::Result<()> {
    let (secrets, flags) = (secrets.clone(), FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DIRECTONLY);
    connection.create_scalar_function("masked", 1, flags, move |call| {
        let masked = |bytes: &[u8]| {
            let mut bytes = bytes.to_vec();
            (!secrets.mask(&mut bytes).is_empty()).then_some(bytes)
        };
        Ok(match call.get_raw(0) {
            ValueRef::Text(text) => masked(text).and_then(|text| String::from_utf8(text).ok()).map(Value::Text),
            ValueRef::Blob(bytes) => masked(bytes).map(Value::Blob),
            ValueRef::Null | ValueRef::Integer(_) | ValueRef::Real(_) => None,
        })
    })
}

/// Each plain column of each plain table, with both names quoted for SQL.
fn columns(connection: &Connection) -> rusqlite::Result<Vec<(String, String)>> {
    let sql = r#"SELECT format('"%w"', t.name), format('"%w"', c.name)
                 FROM pragma_table_list t, pragma_table_xinfo(t.name) c
                 WHERE t.schema = 'main' AND t.type = 'table' AND t.name NOT GLOB 'sqlite_*' AND NOT c.hidden"#;
    connection.prepare(sql)?.query_map([], |row| row.try_into())?.collect()
}
