//! Finds the sessions in opencode's database. Each becomes a document in the shape of its version's export.
//!
//! Version 2 copies the sessions of version 1 into tables of its own, once, and leaves the old ones. Version 1 can go
//! on writing to those, so a session may be in either set of tables or in both. No table with credentials is read.

use std::collections::HashMap;
use std::sync::Arc;

use rusqlite::Connection;

use super::rows::{ListedSession, Tables};
use super::{files, v1, v2};
use crate::agents::kit::{self, DiskFile, Findings, Input, UnreadData};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;

/// A table with such a word in its name may hold conversation.
const CONVERSATION_WORDS: [&str; 7] = ["chat", "conversation", "message", "part", "session", "thread", "turn"];
/// The tables with such a name that we read, or know to hold no conversation.
const KNOWN_TABLES: [&str; 10] = [
    "message",
    "part",
    "session",
    "session_context_epoch",
    "session_inbox",
    "session_input",
    "session_message",
    "session_part",
    "session_share",
    "session_v2",
];

type MakeDocument = fn(&Connection, &str) -> anyhow::Result<Vec<u8>>;

/// Returns whether the database is opencode's. A session's document is made only once somebody reads it.
pub fn gather(database: &Connection, file: &DiskFile, findings: &mut Findings) -> Result<bool> {
    let input = file.input();
    let names = kit::database::table_names(database).map_err(|error| input.unreadable(error))?;
    let has = |name: &str| names.iter().any(|present| present == name);
    let list =
        |tables: &Tables| tables.list(database, &input.path, findings.scope).map_err(|error| input.unreadable(error));
    let has_v1 = has("session") && has("message") && has("part");
    let has_v2 = has("session_v2") && has("session_message");
    if !has_v1 && !has_v2 {
        return Ok(false);
    }
    let in_v1 = if has_v1 { list(&v1::tables::TABLES)? } else { Vec::new() };
    let in_v2 = if has_v2 { list(&v2::tables::TABLES)? } else { Vec::new() };
    let exists = |sql: &str, id: &str| database.query_row(sql, [id], |_| Ok(())).is_ok();
    let was_upgraded =
        has_v2 && exists("SELECT 1 FROM kv WHERE key = ? AND value ->> 'phase' = 'completed'", "migration.v1-v2");
    let document = |make: MakeDocument, id: &str, stamp: Hash| {
        let (file, session_id) = (file.clone(), id.to_owned());
        Input::lazy(
            format!("{}#{id}", input.path),
            stamp,
            Arc::new(move || {
                let read = |database: &Connection| make(database, &session_id).map_err(Error::import);
                kit::database::read(&file, read)
            }),
        )
    };

    let v1_stamps: HashMap<_, _> = in_v1.iter().map(|listed| (&listed.id, listed.stamp)).collect();
    let mut sessions = Vec::new();
    for ListedSession { id, parent, stamp, .. } in &in_v1 {
        let is_copied = has_v2 && exists("SELECT 1 FROM session_v2 WHERE id = ?", id);
        // Both versions count a session's events. Version 2 deletes that row with the session, but not the old ones.
        let is_deleted = was_upgraded && !exists("SELECT 1 FROM event_sequence WHERE aggregate_id = ?", id);
        if !is_copied && !is_deleted {
            sessions.push(files::session(id, parent.as_deref(), document(v1::tables::document, id, *stamp)));
        }
    }
    for ListedSession { id, parent, stamp, .. } in &in_v2 {
        let mut session = files::session(id, parent.as_deref(), document(v2::tables::document, id, *stamp));
        if has_v1 && was_upgraded && exists("SELECT 1 FROM session WHERE id = ?", id) {
            let v1_document = document(v1::tables::document, id, v1_stamps.get(id).copied().unwrap_or(*stamp));
            session = session.and_then(|session| files::with_document_before_upgrade(session, v1_document));
        }
        sessions.push(session);
    }
    let sessions = sessions.into_iter().filter_map(|session| findings.note_failure(session)).collect();
    findings.trees.extend(kit::trees(sessions));
    let is_unknown =
        |name: &str| !KNOWN_TABLES.contains(&name) && CONVERSATION_WORDS.iter().any(|word| name.contains(word));
    findings.unread.extend(UnreadData::tables(database, file, is_unknown)?);
    Ok(true)
}
