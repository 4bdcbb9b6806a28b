//! This machine's index of the folder: which packs are there, and what each session's items amount to.
//!
//! It spares a sync from opening packs that it has seen. It lies beside the database and holds no text. If it is
//! lost or damaged, it is made again from the folder.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::types::Type;
use rusqlite::{Connection, Params, Row, params};
use serde::de::DeserializeOwned;

use super::files::PackId;
use super::history::{History, Need, PlacedItem};
use super::item::{Item, ItemId};
use super::pack::Pack;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::os::paths::with_suffix;

const TABLES: &str = include_str!("index.sql");
/// It is part of the file's name, so that versions of Threadkeep with other tables each have their own.
pub const LAYOUT: &str = "1";
const POLL: Duration = Duration::from_millis(10);
/// A sync whose last commit is older than these compares everything.
const COMMITS_KEPT: i64 = 10_000;

pub struct Index {
    db: Connection,
    is_damaged: Cell<bool>,
    /// It comes after `db`, so that it is let go after that is closed.
    file: Option<IndexFile>,
}

/// The lock keeps this machine's processes from using one folder at once. Other machines never see it.
struct IndexFile {
    path: PathBuf,
    is_to_go: bool,
    _lock: File,
}

/// Why packs come and go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    LocalWrite,
    Elsewhere,
}

impl Index {
    /// Where no file can be written, the index is made in memory.
    pub fn open(path: &Path, check_cancelled: &dyn Fn() -> Result<()>) -> Result<Self> {
        let Some(lock) = lock(&with_suffix(path, "-lock"), check_cancelled)? else {
            let db = Connection::open_in_memory().and_then(prepared).map_err(failure)?;
            return Ok(Self { db, is_damaged: Cell::new(false), file: None });
        };
        let open = || {
            private_file(path).ok();
            Connection::open(path).and_then(prepared)
        };
        let start_anew = |_| {
            remove(path);
            open()
        };
        let db = open().or_else(start_anew).map_err(failure)?;
        let file = IndexFile { path: path.to_owned(), is_to_go: false, _lock: lock };
        Ok(Self { db, is_damaged: Cell::new(false), file: Some(file) })
    }

    pub fn packs(&self) -> Result<Vec<Pack>> {
        self.rows("SELECT pack FROM packs", [], |row| json(row, 0))
    }

    pub fn history(&self, session: &SessionId) -> Result<History> {
        Ok(History::of(self.items_with_needs(session)?.into_iter().map(|(placed, _)| placed).collect()))
    }

    pub fn sessions_in(&self, pack: &PackId) -> Result<Vec<SessionId>> {
        self.ids("SELECT DISTINCT session FROM items WHERE pack = ?", [&pack.0])
    }

    /// Stores the pack's description. Its items stay as they are.
    pub fn describe_pack(&self, pack: &Pack) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO packs VALUES (?, ?)", [&pack.id.0, Json::of(pack).text()])
    }

    /// Takes packs in and out, and judges their sessions anew, all in one commit.
    pub fn change(&self, added: &[(Pack, Vec<Item>)], removed: &[PackId], cause: Cause) -> Result<()> {
        let transaction = self.checked(self.db.unchecked_transaction())?;
        let mut sessions = BTreeSet::new();
        for pack in removed {
            sessions.extend(self.ids("DELETE FROM items WHERE pack = ? RETURNING session", [&pack.0])?);
            self.execute("DELETE FROM packs WHERE id = ?", [&pack.0])?;
        }
        for (pack, items) in added {
            self.describe_pack(pack)?;
            for item in items {
                let (session, text) = (item.session.as_str(), Json::of(item));
                let values = params![session, pack.id.0, item.offset, item.length, pack.cover.generation, text.text()];
                self.execute("INSERT INTO items VALUES (?, ?, ?, ?, ?, 0, ?)", values)?;
                sessions.insert(item.session.clone());
            }
        }
        self.execute("INSERT INTO commits DEFAULT VALUES", [])?;
        let commit = self.db.last_insert_rowid();
        self.execute("DELETE FROM commits WHERE version < ?", [commit - COMMITS_KEPT])?;
        for session in &sessions {
            self.judge(session, commit, cause)?;
        }
        self.checked(transaction.commit())
    }

    /// Works out the session's winner and each item's [`Need`] again, and stores them.
    fn judge(&self, session: &SessionId, commit: i64, cause: Cause) -> Result<()> {
        let (items, needs_before): (Vec<_>, Vec<_>) = self.items_with_needs(session)?.into_iter().unzip();
        let place = |placed: &PlacedItem| (placed.pack.clone(), placed.item.offset);
        let before = std::collections::HashMap::<_, _>::from_iter(items.iter().map(place).zip(needs_before));
        let history = History::of(items);
        for (placed, need) in history.needs() {
            if let Some(&(row, _)) = before.get(&place(placed)).filter(|(_, before)| *before != need as u8) {
                self.execute("UPDATE items SET need = ? WHERE rowid = ?", params![need as u8, row])?;
            }
        }

        let current = Json::of(&Vec::<&ItemId>::from_iter(history.current().map(|each| each.id())));
        let winner = history.winner();
        let version = winner.map(|winner| winner.version);
        let content = version.and_then(|version| version.content.as_ref());
        self.execute(
            "INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) ON CONFLICT DO UPDATE SET
                 changed = iif(current = ?2, changed, ?3), disturbed = iif(current = ?2, disturbed, max(disturbed, ?4)),
                 current = ?2, has_rivals = ?5, is_waiting = ?6, winner = ?7, parent = ?8, project = ?9, folder = ?10,
                 shelf = ?11, updated_at = ?12",
            params![
                session.as_str(),
                current.text(),
                commit,
                if cause == Cause::Elsewhere { commit } else { 0 },
                history.concurrent_versions().next().is_some(),
                history.waiting().next().is_some(),
                version.map(|version| Json::of(version).to_string()),
                version.and_then(|version| version.parent.as_ref()).map(SessionId::as_str),
                version.and_then(|version| version.project).map(String::from),
                content.and_then(|content| content.folder).map(String::from),
                content.map(|content| content.shelf as u8),
                content.map(|content| content.updated_at),
            ],
        )
    }

    /// Each comes with its row, and with the [`Need`] that is noted there.
    fn items_with_needs(&self, session: &SessionId) -> Result<Vec<(PlacedItem, (i64, u8))>> {
        let sql = "SELECT pack, generation, item, rowid, need FROM items WHERE session = ?";
        self.rows(sql, [session.as_str()], |row| {
            let placed = PlacedItem { pack: PackId(row.get(0)?), generation: row.get(1)?, item: json(row, 2)? };
            Ok((placed, (row.get(3)?, row.get(4)?)))
        })
    }

    /// For each pack with items that nothing needs: their bytes, and whether any must go.
    pub fn waste(&self) -> Result<Vec<(PackId, u64, bool)>> {
        let sql = "SELECT pack, sum(length), max(need) = ? FROM items WHERE need >= 3 GROUP BY pack";
        self.rows(sql, [Need::MustGo as u8], |row| Ok((PackId(row.get(0)?), row.get(1)?, row.get(2)?)))
    }

    pub fn ids(&self, sql: &str, params: impl Params) -> Result<Vec<SessionId>> {
        self.rows(sql, params, |row| session_id(row, 0))
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        decode: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.checked(self.db.prepare_cached(sql).and_then(|mut query| query.query_map(params, decode)?.collect()))
    }

    pub fn value<T: rusqlite::types::FromSql>(&self, sql: &str, params: impl Params) -> Result<T> {
        self.checked(self.db.prepare_cached(sql).and_then(|mut query| query.query_row(params, |row| row.get(0))))
    }

    pub fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
        self.checked(self.db.prepare_cached(sql).and_then(|mut statement| statement.execute(params))).map(drop)
    }

    fn checked<T>(&self, outcome: rusqlite::Result<T>) -> Result<T> {
        outcome.inspect_err(|_| self.is_damaged.set(true)).map_err(failure)
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        if let Some(file) = &mut self.file {
            file.is_to_go = self.is_damaged.get();
        }
    }
}

impl Drop for IndexFile {
    fn drop(&mut self) {
        if self.is_to_go {
            remove(&self.path);
        }
    }
}

pub fn json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}

pub fn session_id(row: &Row<'_>, column: usize) -> rusqlite::Result<SessionId> {
    SessionId::try_from(row.get::<_, String>(column)?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}

/// A power cut may undo its last commits, which the next look at the folder makes up for.
fn prepared(db: Connection) -> rusqlite::Result<Connection> {
    db.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
    if db.query_row("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))? {
        db.execute_batch(&format!("BEGIN; {TABLES}; COMMIT"))?;
    }
    db.set_prepared_statement_cache_capacity(32);
    Ok(db)
}

/// None if the file cannot be made.
fn lock(path: &Path, check_cancelled: &dyn Fn() -> Result<()>) -> Result<Option<File>> {
    let Ok(file) = private_file(path) else { return Ok(None) };
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        check_cancelled()?;
        std::thread::sleep(POLL);
    }
    Ok(Some(file))
}

fn private_file(path: &Path) -> std::io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}

fn remove(path: &Path) {
    for suffix in ["", "-wal"] {
        fs::remove_file(with_suffix(path, suffix)).ok();
    }
}

fn failure(error: rusqlite::Error) -> Error {
    let message = format!("this machine's index of the folder failed ({error}); the next try makes it anew");
    Error::new(ErrorKind::Remote, message)
}
