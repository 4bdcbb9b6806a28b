//! Importing a backup of our own. The input says which of its cells, rows and bytes are damaged first.
//!
//! Whatever the import takes from it has to leave a store that verifies.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use libfuzzer_sys::arbitrary::{self, Unstructured};
use rusqlite::Connection;
use rusqlite::types::Value;
use threadkeep::internals::task::Task;
use threadkeep::internals::{ImportParams, Service};
use threadkeep_fuzz::open_service;

const MOST_CHANGES: usize = 4;

/// The bytes of a database without sessions. Copying them is much faster than making the schema.
static EMPTY: LazyLock<Vec<u8>> = LazyLock::new(|| database_after(|_| {}));

static SOUND: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let content = Some(include_str!("../seed.bundle").to_owned());
    database_after(|service| {
        service.import(ImportParams { content, ..ImportParams::default() }, &Task::default()).unwrap();
    })
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (folder, mut input) = (tempfile::tempdir().unwrap(), Unstructured::new(bytes));
    let backup = folder.path().join("backup.db");
    std::fs::write(&backup, &*SOUND).unwrap();
    for _ in 0..MOST_CHANGES {
        if input.is_empty() || damage(&backup, &mut input).is_none() {
            break;
        }
    }

    std::fs::write(folder.path().join("sessions.db"), &*EMPTY).unwrap();
    let service = open_service(folder.path());
    service.import(ImportParams { path: Some(backup), ..ImportParams::default() }, &Task::default()).ok();
    let problems = service.verify(&Task::default()).unwrap().problems;
    assert!(problems.is_empty(), "{problems:?}");
});

fn database_after(fill: impl FnOnce(&Service)) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fill(&open_service(folder.path()));
    std::fs::read(folder.path().join("sessions.db")).unwrap()
}

/// None if the input has run out, or if SQLite refuses the change.
fn damage(path: &Path, input: &mut Unstructured<'_>) -> Option<()> {
    if input.ratio(1, 8).ok()? {
        let mut bytes = std::fs::read(path).unwrap();
        flip(&mut bytes, input).ok()?;
        return std::fs::write(path, bytes).ok();
    }
    let database = Connection::open(path).ok()?;
    let texts = |sql: &str| -> Option<Vec<String>> {
        database.prepare(sql).ok()?.query_map([], |row| row.get(0)).ok()?.collect::<Result<_, _>>().ok()
    };
    let mut tables = texts("SELECT name FROM pragma_table_list WHERE type = 'table' AND schema = 'main' ORDER BY 1")?;
    tables.retain(|table| database.query_row(&format!("SELECT 1 FROM {table}"), [], |_| Ok(())).is_ok());
    let table = input.choose(&tables).ok()?;
    let columns = texts(&format!("SELECT name FROM pragma_table_info('{table}')"))?;
    let column = input.choose(&columns).ok()?;
    let mut select = database.prepare(&format!("SELECT \"{column}\" FROM {table}")).ok()?;
    let cells: Vec<Value> = select.query_map([], |row| row.get(0)).ok()?.collect::<Result<_, _>>().ok()?;
    let old = input.choose(&cells).ok()?;
    database.execute_batch("PRAGMA foreign_keys = OFF; PRAGMA ignore_check_constraints = ON").ok()?;
    let changed = match replacement(old, &cells, input).ok()? {
        Some(new) => database
            .execute(&format!("UPDATE OR REPLACE {table} SET \"{column}\" = ? WHERE \"{column}\" IS ?"), [&new, old]),
        None => database.execute(&format!("DELETE FROM {table} WHERE \"{column}\" IS ?"), [old]),
    };
    changed.ok().map(drop)
}

/// What a cell is to hold instead of `old`. None removes its row.
fn replacement(old: &Value, column: &[Value], input: &mut Unstructured<'_>) -> arbitrary::Result<Option<Value>> {
    Ok(Some(match (input.int_in_range(0..=7)?, old) {
        (0, _) => return Ok(None),
        (1, _) => Value::Null,
        (2, _) => input.choose(column)?.clone(),
        (3, _) => Value::Integer(*input.choose(&[0, -1, i64::MAX, i64::MIN, u32::MAX.into()])?),
        (_, Value::Integer(number)) => Value::Integer(number.wrapping_add(input.arbitrary::<i8>()?.into())),
        (_, Value::Text(text)) => {
            let mut bytes = text.clone().into_bytes();
            flip(&mut bytes, input)?;
            Value::Text(String::from_utf8_lossy(&bytes).into_owned())
        }
        (_, Value::Blob(bytes)) => {
            let mut bytes = bytes.clone();
            flip(&mut bytes, input)?;
            Value::Blob(bytes)
        }
        (_, Value::Null | Value::Real(_)) => Value::Text(input.arbitrary()?),
    }))
}

fn flip(bytes: &mut [u8], input: &mut Unstructured<'_>) -> arbitrary::Result<()> {
    bytes[input.choose_index(bytes.len())?] ^= input.arbitrary::<u8>()?;
    Ok(())
}
