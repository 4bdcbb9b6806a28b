//! Opens an SQLite database that another program owns, without changing or adding a file.

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};
use url::Url;

use super::walk::DiskFile;
use crate::model::error::Result;
use crate::model::json::Json;

const MAGIC: &[u8] = b"SQLite format 3\0";
const VFS_WITHOUT_LOCKS: &str = if cfg!(windows) { "win32-none" } else { "unix-none" };

pub fn is_database(file: &DiskFile) -> Result<bool> {
    Ok(file.input().piece(0, MAGIC.len() as u64)? == MAGIC)
}

/// Calls `read` with one snapshot of the database, which includes what is still in its write-ahead log.
pub fn read<T>(file: &DiskFile, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    let input = file.input();
    let has = |suffix: &str| {
        let found = file.folder.look_up(&format!("{}{suffix}", file.name()))?;
        match found.passed_over.first() {
            Some(other) => Err(input.unreadable(format!("{}: {}", other.path, other.reason))),
            None => Ok(!found.files.is_empty()),
        }
    };
    // A plain read-only connection would create the log and its index, and write to the index.
    let (has_log, has_index) = (has("-wal")?, has("-shm")?);
    let is_shared = has_log && has_index;
    let options = match (has_log, has_index) {
        (true, true) => "readonly_shm=1".to_owned(),
        (true, false) => format!("vfs={VFS_WITHOUT_LOCKS}"),
        (false, _) => "immutable=1".to_owned(),
    };
    let path = file.folder.path().canonicalize().map_err(|error| input.unreadable(error))?.join(file.name());
    let url = Url::from_file_path(&path).map_err(|()| input.unreadable("SQLite cannot open such a path"))?;
    let modified = || path.metadata().and_then(|found| found.modified()).map_err(|error| input.unreadable(error));

    let before = modified()?;
    let connection = open(&format!("{url}?{options}"), is_shared).map_err(|error| input.unreadable(error))?;
    let value = read(&connection)?;
    // Without the index there are no locks, so its owner may have started and written meanwhile.
    if !is_shared && modified()? != before {
        return Err(input.unreadable("it changed while it was read; import it again"));
    }
    Ok(value)
}

pub fn table_names(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name";
    connection.prepare(sql)?.query_map([], |row| row.get(0))?.collect()
}

/// A cell as JSON. Null and bytes have none.
pub fn cell(value: ValueRef<'_>) -> Option<Json> {
    match value {
        ValueRef::Integer(number) => Some(Json::of(&number)),
        ValueRef::Real(number) => Some(Json::of(&number)),
        ValueRef::Text(text) => Some(Json::of(&String::from_utf8_lossy(text))),
        ValueRef::Null | ValueRef::Blob(_) => None,
    }
}

fn open(url: &str, is_shared: bool) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NOFOLLOW;
    let connection = Connection::open_with_flags(url, flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // A view could stand in for a table, and lead a query to other tables or into an endless loop.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    if !is_shared {
        // In this mode SQLite keeps the log's index in memory.
        connection.pragma_update(None, "locking_mode", "exclusive")?;
    }
    connection.execute_batch("BEGIN")?;
    Ok(connection)
}
