//! Reads rows of opencode's database, in the ways that its two versions share.

use std::collections::BTreeMap;
use std::io::Write;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};

use crate::agents::kit::SearchScope;
use crate::model::hash::Hash;
use crate::model::json::{self, Json, Members};
use crate::model::limits;

/// One version's tables.
pub struct Tables {
    pub sessions: &'static str,
    pub messages: &'static str,
    /// Puts a session's last message first.
    pub message_order: &'static str,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ListedSession {
    created: Option<i64>,
    pub id: String,
    pub parent: Option<String>,
    pub stamp: Hash,
}

impl Tables {
    /// Lists the sessions, oldest first. A session's stamp is a hash of its row and its last message's id. Only a reply
    /// that is being written can change without changing that, and the reader reports such a reply.
    pub fn list(&self, database: &Connection, path: &str, scope: SearchScope) -> rusqlite::Result<Vec<ListedSession>> {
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
        let mut sessions = match scope {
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
            Ok(ListedSession { created, id: row.get(id.unwrap_or_default())?, parent, stamp: Hash::of(&bytes) })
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

/// A row's `data` as JSON, with `keys` and the row's id added. Damaged data becomes a string, which the reader reports.
pub fn data_of(row: &Row<'_>, keys: &[(&str, &str)]) -> rusqlite::Result<Json> {
    let mut bytes = row.get_ref("data")?.as_bytes().unwrap_or_default().to_vec();
    json::replace_lone_surrogates(&mut bytes);
    let text = String::from_utf8_lossy(&bytes);
    let Ok(mut members) = serde_json::from_str::<BTreeMap<String, Json>>(&text) else { return Ok(Json::of(&text)) };
    members.extend(keys.iter().map(|(key, value)| ((*key).to_owned(), Json::of(value))));
    members.extend(row.get::<_, String>("id").ok().map(|id| ("id".to_owned(), Json::of(&id))));
    Ok(Json::of(&members))
}
