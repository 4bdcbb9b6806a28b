//! Making the schema, refusing one that is newer, and the locks that all clients agree on.

use super::columns::Columns;
use super::connection::Connection;
use crate::model::error::Result;

const TABLES: &str = include_str!("migrations/001_initial.sql");

/// Version 2 has the tables of version 1. A remote gets it only when a newer reading first replaces a log there,
/// because a client of version 1 would take that for a divergence, and fork. It also gets it with the first masked
/// secret, which such a client would push again.
pub const REPLACED_LOGS: u64 = 2;

/// Advisory locks, which end with their transaction. Their first key is "TKEP".
pub mod lock {
    /// A push takes this to commit, so that no commit falls within an erasure or an upgrade.
    pub const BESIDE_OTHERS: &str = "SELECT pg_advisory_xact_lock_shared(1414219088, 1)";
    pub const ALONE: &str = "SELECT pg_advisory_xact_lock(1414219088, 1)";
    /// Held from taking a version until the commit.
    pub const COMMIT: &str = "SELECT pg_advisory_xact_lock(1414219088, 2)";
}

/// Each statement must see what was committed while it waited for a lock. Compiling a statement takes longer than any
/// of ours runs.
///
/// A client that has fallen asleep must not keep its locks. No timeout interrupts a `COPY` that waits for its client,
/// so the server probes the connection, and gives it up after 30 seconds. Others wait for a lock a little longer than
/// that, unless the role has a timeout of its own.
pub const BEGIN_WRITING: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL jit = off;
     SET LOCAL idle_in_transaction_session_timeout = '2min';
     SET LOCAL tcp_keepalives_idle = 10; SET LOCAL tcp_keepalives_interval = 5; SET LOCAL tcp_keepalives_count = 4;
     SELECT set_config('tcp_user_timeout', '30s', true) WHERE current_setting('tcp_user_timeout', true) IS NOT NULL;
     SELECT set_config('lock_timeout', '45s', true) WHERE current_setting('lock_timeout') = '0'";

pub fn exists(connection: &Connection) -> Result<bool> {
    Ok(version(connection)? > 0)
}

pub fn create(connection: &Connection) -> Result<()> {
    connection.transaction(&format!("{BEGIN_WRITING}; {}", lock::ALONE), || {
        // Another client may have done it while we waited for the lock.
        if !exists(connection)? {
            // An administrator may have made the schema for a role that could not, even with IF NOT EXISTS.
            if connection.row("SELECT 1 FROM pg_namespace WHERE nspname = 'threadkeep'", &[], |_| Ok(()))?.is_none() {
                connection.run("CREATE SCHEMA threadkeep")?;
            }
            connection.run("CREATE TABLE threadkeep.version AS SELECT 1::bigint AS version")?;
            connection.run(TABLES)?;
        }
        connection.run("COMMIT")
    })
}

/// Fails if `version` is newer than this program's.
pub fn check(connection: &Connection, version: u64) -> Result<u64> {
    if version > REPLACED_LOGS {
        return Err(connection.failure(format_args!(
            "its schema has version {version}, and this Threadkeep knows {REPLACED_LOGS}; upgrade it"
        )));
    }
    Ok(version)
}

/// It is 0 where there is no schema.
fn version(connection: &Connection) -> Result<u64> {
    let exists = "SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
                  WHERE n.nspname = 'threadkeep' AND c.relname = 'version'";
    if connection.row(exists, &[], |_| Ok(()))?.is_none() {
        return Ok(0);
    }
    let version = connection.row("SELECT version FROM threadkeep.version", &[], |row| row.count("version"))?;
    check(connection, version.unwrap_or(0))
}
