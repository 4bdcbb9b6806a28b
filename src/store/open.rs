//! Opening the database: creating it, refusing one that is not ours to touch, and upgrading it.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::Reader;
use super::Writer;
use super::files::{copy_before_upgrade, create_private};
use super::journal_mode::{JournalMode, ROLLBACK_MARK};
use super::migrations::{MIGRATIONS, Migration};
use crate::model::error::{Details, Error, ErrorKind, Result};
use crate::model::price::UserPrices;
use crate::model::project::FolderMap;
use crate::os::paths::with_suffix;

/// "TKEP", in the file's header.
const APPLICATION_ID: i32 = 0x544B_4550;

/// SQLite's own back-off sleeps up to 100 ms, during which a busier writer takes the lock again and again.
const BUSY_POLL: Duration = Duration::from_micros(500);
const BUSY_POLLS: i32 = 60_000;
/// Enough for the other writers' usual transactions.
const BRIEF_POLLS: i32 = 300;

/// What every writing connection uses. A large import changes some for a while, and then sets these again. The size limit
/// cuts a WAL back to 64 MiB, if a large transaction or a long reader has let it grow.
pub const SETTINGS: &str = "
    PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -2000; PRAGMA wal_autocheckpoint = 1000; PRAGMA journal_size_limit = 67108864;";

/// Lets the queries that read whole sessions run on a file that cannot be upgraded, such as an old backup.
const VERSION_1_WITHOUT_CHECKSUMS: &str = "
    CREATE TEMP VIEW blobs AS SELECT *, NULL AS checksum FROM main.blobs;
    CREATE TEMP VIEW logs AS SELECT *, NULL AS checksum FROM main.logs;
    CREATE TEMP VIEW records AS SELECT *, NULL AS stand_in_checksum, NULL AS masked_hash FROM main.records;
    CREATE TEMP VIEW shares (log, base, records, checksum) AS SELECT 0, 0, 0, 0 WHERE FALSE;
    CREATE TEMP VIEW sources AS SELECT *, NULL AS checksum FROM main.sources;
    CREATE TEMP VIEW source_chunks AS SELECT *, NULL AS checksum FROM main.source_chunks;
    CREATE TEMP VIEW catalog AS SELECT *, NULL AS checksum, NULL AS attribute_sum FROM main.catalog;";

pub fn connect(path: &Path) -> Result<Connection> {
    connect_with(path, MIGRATIONS)
}

fn connect_with(path: &Path, migrations: &[Migration]) -> Result<Connection> {
    create_private(path).map_err(Error::storage)?;
    let path = &std::path::absolute(path).map_err(Error::storage)?;
    let mut db = open_to_write(path)?;
    let version = checked_schema_version(&db, migrations)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;

    let journal = JournalMode::choose(path)?;
    db.execute_batch(SETTINGS)?;
    if version == 0 {
        // Before the switch to WAL, so that it is in the file itself from the start.
        write_header(&db)?;
    }
    retry_while_busy(|| db.pragma_update(None, "journal_mode", journal.sqlite_name()))?;
    if version < migrations.len() {
        migrate(&mut db, path, migrations)?;
    }
    Ok(db)
}

pub fn connect_if_current(path: &Path) -> Result<Option<Connection>> {
    let db = open_to_write(path)?;
    if checked_schema_version(&db, MIGRATIONS)? < MIGRATIONS.len() {
        return Ok(None);
    }
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    db.execute_batch(SETTINGS)?;
    Ok(Some(db))
}

/// A connection that treats the file as empty, so that it can be locked and overwritten even if its header is lost.
pub fn connect_to_overwrite(path: &Path) -> Result<Connection> {
    let db = open_to_write(path)?;
    // To work beside other connections it has to use the WAL, as they do. It learns of that from the header, or else
    // from a WAL that is not empty. A byte at the end of one does no harm, since no frame is that short.
    if db.query_row("PRAGMA user_version", [], |_| Ok(())).is_err()
        && let Ok(mut wal) = File::options().append(true).open(with_suffix(path, "-wal"))
    {
        wal.write_all(&[0]).map_err(Error::storage)?;
    }
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_RESET_DATABASE, true)?;
    Ok(db)
}

pub fn check_writable(path: &Path) -> Result<()> {
    open_to_write(path).map(drop)
}

/// A temporary database. SQLite keeps it in memory while it is small, and then in a file without a name.
pub fn connect_temporary() -> Result<Connection> {
    let mut db = Connection::open("")?;
    prepare(&mut db)?;
    write_header(&db)?;
    migrate(&mut db, Path::new(""), MIGRATIONS)?;
    Ok(db)
}

/// For the database in use, where that cannot be written.
pub fn connect_without_writing(path: &Path) -> Result<Connection> {
    let db = connect_read_only(path)?;
    if checked_schema_version(&db, MIGRATIONS)? < MIGRATIONS.len() {
        Err(read_only().context("it needs an upgrade"))
    } else {
        Ok(db)
    }
}

pub fn read_only() -> Error {
    Error::storage("it is read-only; check that the database file and its folder are writable")
}

fn open_to_write(path: &Path) -> Result<Connection> {
    // The bundled SQLite reads any name that starts with `file:` as a URI.
    let path = std::path::absolute(path).map_err(Error::storage)?;
    let mut db =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    // SQLite falls back to reading only, and such a connection would stay so after the user's repair.
    if db.is_readonly(rusqlite::MAIN_DB)? {
        return Err(read_only());
    }
    prepare(&mut db)?;
    // Until the file is known to be ours, not even closing it may write to it.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(db)
}

fn write_header(db: &Connection) -> Result<()> {
    // `auto_vacuum` lets a purge shrink the file in small steps. It can only be set before the first write.
    retry_while_busy(|| db.pragma_update(None, "auto_vacuum", "INCREMENTAL"))?;
    retry_while_busy(|| db.pragma_update(None, "application_id", APPLICATION_ID))
}

pub fn connect_read_only(path: &Path) -> Result<Connection> {
    let mut db = open_read_only(path)?;
    prepare(&mut db)?;
    db.execute_batch("PRAGMA temp_store = MEMORY")?;
    if checked_schema_version(&db, MIGRATIONS)? == 1 {
        db.execute_batch(VERSION_1_WITHOUT_CHECKSUMS)?;
    }
    Ok(db)
}

fn prepare(db: &mut Connection) -> Result<()> {
    db.busy_handler(Some(wait_for_lock))?;
    db.set_prepared_statement_cache_capacity(128);
    // Otherwise SQLite plans some statements anew for each value that is bound to them.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    super::listing::add_functions(db)?;
    super::checksums::add_function(db)
}

/// Whether the file is a Threadkeep database. It reads the header itself, because SQLite would write beside another
/// program's database. That drops this process's locks on the file, so `path` must not be the database in use.
pub fn is_ours(path: &Path) -> bool {
    let mut header = [0; 72];
    File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
        && header.starts_with(b"SQLite format 3\0")
        && header.ends_with(&APPLICATION_ID.to_be_bytes())
}

fn open_read_only(path: &Path) -> Result<Connection> {
    let path = path.canonicalize().map_err(Error::storage)?;
    let mut uri = url::Url::from_file_path(&path).map_err(|()| Error::storage("the path is not absolute"))?;
    // Without a journal nobody has it open, and SQLite need not make files beside it, which it may not be able to.
    if !["-wal", "-journal", ROLLBACK_MARK].iter().any(|suffix| with_suffix(&path, suffix).exists()) {
        uri.set_query(Some("immutable=1"));
    }
    Ok(Connection::open_with_flags(uri.as_str(), OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)?)
}

/// Fails if a later version has changed the schema in a way that this one must not touch.
pub fn check_version(db: &Connection) -> Result<()> {
    refuse_newer(db.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))?, MIGRATIONS)
}

/// `required` is the oldest schema version that may use the database.
fn refuse_newer(required: usize, migrations: &[Migration]) -> Result<()> {
    let supported = migrations.len();
    if required <= supported {
        return Ok(());
    }
    let message = format!(
        "the database needs schema version {required}, which is newer than this Threadkeep's {supported}; \
         upgrade Threadkeep. The database was left untouched"
    );
    let versions = Details::Versions { required_version: required, supported_version: supported };
    Err(Error::new(ErrorKind::SchemaTooNew, message).with_details(versions))
}

/// The schema version of a database that is ours, or 0 for an empty one.
fn checked_schema_version(db: &Connection, migrations: &[Migration]) -> Result<usize> {
    let (application, version, tables): (i32, usize, usize) = db.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    if application != APPLICATION_ID && (application, version, tables) != (0, 0, 0) {
        return Err(Error::storage(
            "it is another program's database and was left untouched; name another with --db, \
             or if this is your store, run `threadkeep restore`",
        ));
    }
    refuse_newer(version, migrations)?;
    // Version 1 had no table `schema_version`.
    if version < 2 {
        Ok(version)
    } else {
        Ok(db.query_row("SELECT version FROM schema_version", [], |row| row.get(0))?)
    }
}

/// Call it between transactions: waiting writers poll for the lock, and need a gap in which to find it free.
pub fn let_others_write() {
    std::thread::sleep(2 * BUSY_POLL);
}

fn wait_for_lock(attempt: i32) -> bool {
    std::thread::sleep(BUSY_POLL);
    attempt < BUSY_POLLS
}

/// Whether another process holds the write lock. It asks on a second connection, which waits only briefly.
pub fn is_busy(path: &Path) -> Result<bool> {
    let mut db = open_to_write(path)?;
    db.busy_handler(Some(|attempt| attempt < BRIEF_POLLS && wait_for_lock(attempt)))?;
    match db.execute_batch("BEGIN IMMEDIATE; ROLLBACK") {
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(true),
        attempt => Ok(attempt.map(|()| false)?),
    }
}

/// The busy handler does not cover the switch to WAL, so processes that start together must retry.
fn retry_while_busy(statement: impl Fn() -> rusqlite::Result<()>) -> Result<()> {
    // An attempt may have waited in the handler too, so it is the time that counts.
    let deadline = Instant::now() + BUSY_POLL * BUSY_POLLS.cast_unsigned();
    loop {
        match statement() {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && Instant::now() < deadline => {
                std::thread::sleep(BUSY_POLL);
            }
            done => return Ok(done?),
        }
    }
}

fn migrate(db: &mut Connection, path: &Path, migrations: &[Migration]) -> Result<()> {
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have done it while we waited for the lock.
    let version = checked_schema_version(&transaction, migrations)?;
    if (1..migrations.len()).contains(&version) {
        let backup = copy_before_upgrade(path, version);
        create_private(&backup).map_err(|error| Error::storage(format!("cannot back it up first: {error}")))?;
        Connection::open(path)?.backup(rusqlite::MAIN_DB, &backup, None::<fn(_)>)?;
    }
    for (migration, version) in migrations.iter().zip(1..).skip(version) {
        transaction.execute_batch(migration.sql)?;
        let (prices, folder_map) = (UserPrices::default(), FolderMap::default());
        let reader = Reader::new(&transaction, &prices, &folder_map);
        (migration.step)(&Writer::new(reader, None))?;
        transaction.pragma_update(None, "user_version", migration.oldest_compatible)?;
        if version > 2 {
            transaction.execute("UPDATE schema_version SET version = ?", [version])?;
        }
    }
    Ok(transaction.commit()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This version's migrations, and one more.
    fn and_then(sql: &'static str, step: fn(&Writer<'_>) -> Result<()>, oldest_compatible: usize) -> Vec<Migration> {
        MIGRATIONS.iter().copied().chain([Migration { sql, step, oldest_compatible }]).collect()
    }

    #[test]
    fn an_upgrade_backs_up_first_and_is_whole_or_absent() {
        let (folder, now) = (tempfile::tempdir().unwrap(), MIGRATIONS.len());
        let path = folder.path().join("sessions.db");
        let has_notes = |path: &Path| Connection::open(path).unwrap().prepare("SELECT * FROM notes").is_ok();
        connect(&path).unwrap();
        connect_with(&path, &and_then("CREATE TABLE notes (text)", |_| Err(Error::storage("no")), now)).unwrap_err();
        assert!(!has_notes(&path));

        let adding = and_then("CREATE TABLE notes (text)", |_| Ok(()), now);
        connect_with(&path, &adding).unwrap();
        assert_eq!([has_notes(&path), has_notes(&copy_before_upgrade(&path, now))], [true, false]);
        // It only added, so this version still opens the database, and the later one does not migrate it twice.
        connect(&path).unwrap();
        connect_with(&path, &adding).unwrap();
    }

    #[test]
    fn the_bundled_sqlite_has_the_fix_for_overlapping_checkpoints() {
        assert!(rusqlite::version_number() > 3_051_002, "{}", rusqlite::version());
    }
}
