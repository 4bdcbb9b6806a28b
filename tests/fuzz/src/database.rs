//! An input as the SQL that makes a database. Nearly every change to a database's own bytes ends within SQLite.

use std::path::Path;

use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;

const MOST_STEPS: i32 = 100_000;
const MOST_VALUE_BYTES: i32 = 1 << 20;

/// Runs those statements of `sql` that are valid. They can reach no other file, and cannot run for long.
pub fn execute(path: &Path, sql: &str) {
    let mut database = Connection::open(path).unwrap();
    database.execute_batch("PRAGMA journal_mode = OFF; PRAGMA foreign_keys = OFF; BEGIN").unwrap();
    database.set_limit(Limit::SQLITE_LIMIT_LENGTH, MOST_VALUE_BYTES).unwrap();
    database.progress_handler(MOST_STEPS, Some(|| true)).unwrap();
    database.authorizer(Some(only_tables_and_rows)).unwrap();
    for statement in sql.split(";\n") {
        database.execute_batch(statement).ok();
    }
    database.authorizer(None::<fn(AuthContext<'_>) -> Authorization>).unwrap();
    // A statement that failed may have ended the transaction.
    database.execute_batch("COMMIT").ok();
}

fn only_tables_and_rows(context: AuthContext<'_>) -> Authorization {
    match context.action {
        AuthAction::Attach { .. }
        | AuthAction::Pragma { .. }
        | AuthAction::Transaction { .. }
        | AuthAction::Unknown { .. } => Authorization::Deny,
        _ => Authorization::Allow,
    }
}
