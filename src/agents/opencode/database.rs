//! Finds the sessions in opencode's database. Each becomes a document in the shape of its version's export.
//!
//! Version 2 copies the sessions of version 1 into tables of its own, once, and leaves the old ones. Version 1 can go on
//! writing to those, so a session may be in either set of tables or in both. No table with credentials is read.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::sync::Arc;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};

use super::{files, v1, v2};
use crate::agents::kit::{self, DiskFile, Findings, Input, SearchScope, UnreadData};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::json::{self, Json, Members};
use crate::model::limits;

/// A table with such a word in its name may hold conversation.
const TELLING_WORDS: [&str; 7] = ["chat", "conversation", "message", "part", "session", "thread", "turn"];
/// Those of them that are read, or that are known to hold none.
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

/// One version's tables.
pub struct Tables {
    pub sessions: &'static str,
    pub messages: &'static str,
    /// Puts a session's last message first.
    pub message_order: &'static str,
}

type MakeDocument = fn(&Connection, &str) -> anyhow::Result<Vec<u8>>;

/// Returns whether the database is opencode's. A session's document is made only once somebody reads it.
pub fn gather(database: &Connection, file: &DiskFile, findings: &mut Findings) -> Result<bool> {
    let input = file.input();
    let names = kit::database::table_names(database).map_err(|error| input.unreadable(error))?;
    let has = |name: &str| names.iter().any(|own| own == name);
    let list = |tables: &Tables, is_there: bool| match is_there {
        true => tables.list(database, &input.path, findings.depth).map_err(|error| input.unreadable(error)),
        false => Ok(Vec::new()),
    };
    let (has_v1, has_v2) =
        (["session", "message", "part"].into_iter().all(has), has("session_v2") && has("session_message"));
    if !has_v1 && !has_v2 {
        return Ok(false);
    }
    let (old, new) = (list(&v1::tables::TABLES, has_v1)?, list(&v2::tables::TABLES, has_v2)?);
    let exists = |sql: &str, id: &str| database.query_row(sql, [id], |_| Ok(())).is_ok();
    let was_upgraded =
        has_v2 && exists("SELECT 1 FROM kv WHERE key = ? AND value ->> 'phase' = 'completed'", "migration.v1-v2");
    let document = |make: MakeDocument, id: &str, stamp: Hash| {
        let (file, own_id) = (file.clone(), id.to_owned());
        Input::lazy(
            format!("{}#{id}", input.path),
            stamp,
            Arc::new(move || {
                let read = |database: &Connection| make(database, &own_id).map_err(Error::import);
                kit::database::read(&file, read)
            }),
        )
    };

    let old_stamps: HashMap<_, _> = old.iter().map(|listed| (&listed.id, listed.stamp)).collect();
    let mut sessions = Vec::new();
    for Listed { id, parent, stamp, .. } in &old {
        let is_copied = has_v2 && exists("SELECT 1 FROM session_v2 WHERE id = ?", id);
        // Both versions count a session's events. Version 2 deletes that row with the session, but not the old ones.
        let is_deleted = was_upgraded && !exists("SELECT 1 FROM event_sequence WHERE aggregate_id = ?", id);
        if !is_copied && !is_deleted {
            sessions.push(files::session(id, parent.as_deref(), document(v1::tables::document, id, *stamp)));
        }
    }
    for Listed { id, parent, stamp, .. } in &new {
        let mut session = files::session(id, parent.as_deref(), document(v2::tables::document, id, *stamp));
        if has_v1 && was_upgraded && exists("SELECT 1 FROM session WHERE id = ?", id) {
            let old = document(v1::tables::document, id, old_stamps.get(id).copied().unwrap_or(*stamp));
            session = session.and_then(|session| files::with_document_before_upgrade(session, old));
        }
        sessions.push(session);
    }
    let sessions = sessions.into_iter().filter_map(|session| findings.note_failure(session)).collect();
    findings.trees.extend(kit::trees(sessions));
    let is_unknown = |name: &str| !KNOWN_TABLES.contains(&name) && TELLING_WORDS.iter().any(|word| name.contains(word));
    findings.unread.extend(UnreadData::tables(database, file, is_unknown)?);
    Ok(true)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Listed {
    created: Option<i64>,
    id: String,
    parent: Option<String>,
    stamp: Hash,
}

impl Tables {
    /// The oldest first. A session's stamp is made of its row and the id of its last message. Only a running reply
    /// changes without those, and the reader says when there is one.
    fn list(&self, database: &Connection, path: &str, depth: SearchScope) -> rusqlite::Result<Vec<Listed>> {
        let Self { sessions, messages, message_order } = self;
        let all = format!(
            "SELECT *, (SELECT id FROM {messages} WHERE session_id = s.id ORDER BY {message_order} LIMIT 1) FROM {sessions} s"
        );
        // The sessions that were changed last or have one of the last messages, each with its whole family.
        let latest = format!(
            "WITH RECURSIVE family (id) AS (
                SELECT * FROM (SELECT id FROM {sessions} ORDER BY time_updated DESC LIMIT 10)
                UNION SELECT * FROM (SELECT session_id FROM {messages} ORDER BY rowid DESC LIMIT 100)
                UNION SELECT parent_id FROM {sessions} JOIN family USING (id)
                UNION SELECT s.id FROM {sessions} s JOIN family ON parent_id = family.id)
             SELECT id FROM family"
        );
        let mut sessions = match depth {
            // An old schema has no parents.
            SearchScope::Latest => {
                database.prepare(&format!("{all} WHERE id IN ({latest})")).or_else(|_| database.prepare(&all))?
            }
            SearchScope::All => database.prepare(&all)?,
        };
        let [id, parent, created] = ["id", "parent_id", "time_created"].map(|name| sessions.column_index(name).ok());
        let (columns, mut bytes) = (sessions.column_count(), Vec::new());
        let listed = sessions.query_map([], |row| {
            path.as_bytes().clone_into(&mut bytes);
            for column in 0..columns {
                match row.get_ref(column)? {
                    ValueRef::Text(text) | ValueRef::Blob(text) => bytes.extend(text),
                    ValueRef::Integer(number) => bytes.extend(number.to_le_bytes()),
                    ValueRef::Real(number) => bytes.extend(number.to_le_bytes()),
                    ValueRef::Null => {}
                }
                bytes.push(0);
            }
            let (created, parent) = (created.and_then(|at| row.get(at).ok()), parent.and_then(|at| row.get(at).ok()));
            Ok(Listed { created, id: row.get(id.unwrap_or_default())?, parent, stamp: Hash::of(&bytes) })
        });
        let mut listed = listed?.collect::<rusqlite::Result<Vec<_>>>()?;
        listed.sort();
        Ok(listed)
    }
}

/// A document with one message on each line.
pub fn document_of(info: &Members, messages: impl Iterator<Item = rusqlite::Result<Json>>) -> anyhow::Result<Vec<u8>> {
    let mut out = format!("{{\"info\":{},\"messages\":[", Json::of(info)).into_bytes();
    for (index, message) in messages.enumerate() {
        write!(out, "{}\n{}", if index == 0 { "" } else { "," }, message?)?;
        // The reader refuses a larger document, so the rest of one need not be held in memory.
        if out.len() as u64 > limits::DOCUMENT_BYTES {
            break;
        }
    }
    out.extend(b"\n]}\n");
    Ok(out)
}

/// A row's `data` with `keys`, and with its id if it has one. Damaged data is kept as a string, which the reader reports.
pub fn data_of(row: &Row<'_>, keys: &[(&str, &str)]) -> rusqlite::Result<Json> {
    let mut bytes = row.get_ref("data")?.as_bytes().unwrap_or_default().to_vec();
    json::replace_lone_surrogates(&mut bytes);
    let text = String::from_utf8_lossy(&bytes);
    let Ok(mut members) = serde_json::from_str::<BTreeMap<String, Json>>(&text) else { return Ok(Json::of(&text)) };
    members.extend(keys.iter().map(|(key, value)| ((*key).to_owned(), Json::of(value))));
    members.extend(row.get::<_, String>("id").ok().map(|id| ("id".to_owned(), Json::of(&id))));
    Ok(Json::of(&members))
}
