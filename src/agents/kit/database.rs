//! Opens an SQLite database that another program owns, without changing or adding a file.

use std::path::Path;
use std::time::{Duration, SystemTime};

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};
use url::Url;

use super::editor;
use super::walk::DiskFile;
use crate::model::error::Result;
use crate::model::json::Json;

const MAGIC: &[u8] = b"SQLite format 3\0";
const ATTEMPTS: u32 = 6;
/// Each attempt waits this much longer than the last.
const PAUSE: Duration = Duration::from_millis(30);

pub fn is_database(file: &DiskFile) -> Result<bool> {
    Ok(file.input().read_range(0, MAGIC.len() as u64)? == MAGIC)
}

/// Calls `read` with one snapshot of the database, which includes what is still in its write-ahead log.
///
/// Where SQLite cannot lock the database without writing a file, it is read without a lock. Its owner may then
/// overwrite the snapshot meanwhile. That is noticed afterwards, and `read` is called again.
pub fn read<T>(file: &DiskFile, mut read: impl FnMut(&Connection) -> Result<T>) -> Result<T> {
    let input = file.input();
    let path = file.folder.path().canonicalize().map_err(|error| input.unreadable(error))?.join(file.name());
    let url = Url::from_file_path(&path).map_err(|()| input.unreadable("SQLite cannot open such a path"))?;
    let mut read_with = |access| read(&open(&url, access).map_err(|error| input.unreadable(error))?);
    // We never lock an editor's database, because a lock could make the editor's own writes fail.
    if !editor::is_state_database(file)
        && file_with_suffix(file, "-wal")?.is_some()
        && file_with_suffix(file, "-shm")?.is_some()
    {
        return read_with(Access::Shared);
    }
    for attempt in 0..ATTEMPTS {
        std::thread::sleep(PAUSE * attempt);
        let before = FileState::of(file, &path)?;
        let outcome = match before.log_header {
            Some(_) => read_with(Access::WithoutLocks),
            None if before.is_committing => continue,
            None => read_with(Access::Immutable),
        };
        if FileState::of(file, &path)? == before {
            return outcome;
        }
    }
    Err(input.unreadable("its program kept changing it, or has stopped in the middle of a change; import it again"))
}

/// How to open the database. A plain read-only connection will not do: it creates the write-ahead log and the log's
/// index, and writes to the index.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    /// As an ordinary reader, through the index that is there. The owner can write, but cannot empty the log.
    Shared,
    /// Without locks. The connection builds its own index of the log, in memory.
    WithoutLocks,
    /// As a file that nobody changes. This is for a database without a log.
    Immutable,
}

/// What is compared before and after a read without locks. It changes whenever the owner overwrites something that the
/// snapshot needs. It does not change when the owner only adds to the log.
///
/// The offsets are those of SQLite's file format.
#[derive(PartialEq, Eq)]
struct FileState {
    modified: SystemTime,
    /// The database's header, which counts the commits that use no log.
    header: Vec<u8>,
    /// The log's header, which changes before the log is overwritten from its start.
    log_header: Option<Vec<u8>>,
    /// The index says how much of which log a checkpoint is going to copy into the database.
    checkpoints: Option<Vec<u8>>,
    /// A rollback journal is in use, so the database may hold half of a transaction.
    is_committing: bool,
}

impl FileState {
    fn of(file: &DiskFile, path: &Path) -> Result<Self> {
        let unreadable = |error| file.input().unreadable(error);
        let read_ranges = |suffix: &str, offsets_and_lengths: &[(u64, u64)]| -> Result<Option<Vec<u8>>> {
            let Some(input) = file_with_suffix(file, suffix)?.map(|found| found.input()) else { return Ok(None) };
            // The owner may have removed or emptied it since it was found.
            let mut bytes = Vec::new();
            for &(offset, length) in offsets_and_lengths {
                bytes.extend(input.read_range(offset, length).unwrap_or_default());
            }
            Ok(Some(bytes))
        };
        Ok(Self {
            modified: path.metadata().and_then(|found| found.modified()).map_err(unreadable)?,
            header: read_ranges("", &[(0, 100)])?.unwrap_or_default(),
            log_header: read_ranges("-wal", &[(0, 32)])?,
            checkpoints: read_ranges("-shm", &[(32, 8), (128, 4)])?,
            is_committing: read_ranges("-journal", &[(0, 8)])?.is_some_and(|magic| magic.iter().any(|&byte| byte != 0)),
        })
    }
}

/// Finds a file such as `<database>-wal`. It fails if that is a link, because SQLite would follow it.
fn file_with_suffix(database: &DiskFile, suffix: &str) -> Result<Option<DiskFile>> {
    let mut found = database.folder.look_up(&format!("{}{suffix}", database.name()))?;
    match found.passed_over.first() {
        Some(other) => Err(database.input().unreadable(format!("{}: {}", other.path, other.reason))),
        None => Ok(found.files.pop()),
    }
}

pub fn table_names(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name";
    connection.prepare(sql)?.query_map([], |row| row.get(0))?.collect()
}

/// A cell as JSON, or `None` for NULL and for a blob.
pub fn cell(value: ValueRef<'_>) -> Option<Json> {
    match value {
        ValueRef::Integer(number) => Some(Json::of(&number)),
        ValueRef::Real(number) => Some(Json::of(&number)),
        ValueRef::Text(text) => Some(Json::of(&String::from_utf8_lossy(text))),
        ValueRef::Null | ValueRef::Blob(_) => None,
    }
}

fn open(url: &Url, access: Access) -> rusqlite::Result<Connection> {
    let options = match access {
        Access::Shared => "readonly_shm=1",
        Access::WithoutLocks if cfg!(windows) => "vfs=win32-none",
        Access::WithoutLocks => "vfs=unix-none",
        Access::Immutable => "immutable=1",
    };
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NOFOLLOW;
    let connection = Connection::open_with_flags(format!("{url}?{options}"), flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // A view could stand in for a table, and lead a query to other tables or into an endless loop.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    if access != Access::Shared {
        // In this mode SQLite keeps the log's index in memory.
        connection.pragma_update(None, "locking_mode", "exclusive")?;
    }
    connection.execute_batch("BEGIN")?;
    Ok(connection)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADD_ONE: &str = "BEGIN; UPDATE first SET count = count + 1; UPDATE second SET count = count + 1; COMMIT;";

    /// An editor that waits for nobody, and whose two tables are only in its log.
    fn running_editor(folder: &Path) -> (Connection, DiskFile) {
        let editor = Connection::open(folder.join("state.vscdb")).unwrap();
        editor.busy_timeout(Duration::ZERO).unwrap();
        let tables = "CREATE TABLE first AS SELECT 1 AS count; CREATE TABLE second AS SELECT 1 AS count";
        editor.execute_batch(&format!("PRAGMA journal_mode = wal; {tables}")).unwrap();
        (editor, editor::file_in(folder, "state.vscdb").unwrap())
    }

    /// Reads both counts, and calls `between` in the middle.
    fn counts(file: &DiskFile, mut between: impl FnMut()) -> Result<[u8; 2]> {
        read(file, |database| {
            let count = |table| database.query_row(&format!("SELECT count FROM {table}"), [], |row| row.get(0));
            let first = count("first")?;
            between();
            Ok([first, count("second")?])
        })
    }

    fn empty_log(editor: &Connection) {
        let is_held_up: bool = editor.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)).unwrap();
        assert!(!is_held_up);
    }

    #[test]
    fn an_editor_is_never_held_up_and_no_snapshot_is_torn() {
        let cases = [
            ("", 1),
            ("PRAGMA wal_checkpoint(PASSIVE)", 2),
            ("PRAGMA wal_checkpoint(RESTART); UPDATE first SET count = count + 0", 2),
            ("PRAGMA journal_mode = delete", 2),
            ("PRAGMA locking_mode = exclusive; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)", 2),
        ];
        for starts_with_log in [true, false] {
            for (afterwards, expected) in cases {
                let folder = tempfile::tempdir().unwrap();
                let (editor, file) = running_editor(folder.path());
                if !starts_with_log {
                    empty_log(&editor);
                    // A log that has been emptied gets a new header with its first frame.
                    editor.execute_batch("CREATE TABLE other (value)").unwrap();
                }
                let mut work = Some(format!("{ADD_ONE} {afterwards}"));
                let write = || work.take().map_or((), |sql| editor.execute_batch(&sql).unwrap());
                assert_eq!(counts(&file, write).unwrap(), [expected; 2], "{afterwards}");
            }
        }
    }

    #[test]
    fn a_database_that_is_overwritten_during_every_reading_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let (editor, file) = running_editor(folder.path());
        let overwrite = || {
            editor.execute_batch(ADD_ONE).unwrap();
            empty_log(&editor);
        };
        assert!(counts(&file, overwrite).unwrap_err().to_string().contains("kept changing it"));
    }

    #[test]
    fn half_of_a_transaction_is_not_read() {
        let folder = tempfile::tempdir().unwrap();
        let (editor, file) = running_editor(folder.path());
        editor.execute_batch("PRAGMA journal_mode = delete; BEGIN; UPDATE first SET count = 2").unwrap();
        editor.cache_flush().unwrap();
        assert!(counts(&file, || ()).unwrap_err().to_string().contains("in the middle of a change"));
        editor.execute_batch("UPDATE second SET count = 2; COMMIT").unwrap();
        assert_eq!(counts(&file, || ()).unwrap(), [2, 2]);
    }
}
