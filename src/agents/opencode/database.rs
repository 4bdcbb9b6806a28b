//! Turns each session of opencode's database into the document that `opencode export` would print.
//!
//! Only the tables `session`, `message` and `part` are read. Others hold credentials.

use std::collections::BTreeMap;
use std::io::Write;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};

use super::files;
use crate::agents::kit::{self, Depth, DiskFile, Findings, Input};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::json::{self, Json, Members, object};
use crate::model::limits;

/// The sessions that were changed last or have one of the last messages, each with its whole family.
const LATEST: &str = "WITH RECURSIVE family (id) AS (
        SELECT * FROM (SELECT id FROM session ORDER BY time_updated DESC LIMIT 10)
        UNION SELECT * FROM (SELECT session_id FROM message ORDER BY rowid DESC LIMIT 100)
        UNION SELECT parent_id FROM session JOIN family USING (id)
        UNION SELECT session.id FROM session JOIN family ON parent_id = family.id)
    SELECT id FROM family";

fn recognise(database: &Connection) -> rusqlite::Result<bool> {
    let query =
        "SELECT count(*) = 3 FROM sqlite_schema WHERE type = 'table' AND name IN ('session', 'message', 'part')";
    database.query_row(query, [], |row| row.get(0))
}

/// Returns whether the database is opencode's. A session's document is made only once somebody reads it.
pub fn gather(database: &Connection, file: &DiskFile, findings: &mut Findings) -> Result<bool> {
    let input = file.input();
    if !recognise(database).map_err(|error| input.unreadable(error))? {
        return Ok(false);
    }
    let mut sessions = Vec::new();
    for Listed { id, parent, stamp, .. } in
        list_sessions(database, &input.path, findings.depth).map_err(|error| input.unreadable(error))?
    {
        let (file, own_id) = (file.clone(), id.clone());
        let make = move || {
            let read = |database: &Connection| document(database, &own_id).map_err(Error::import);
            kit::database::read(&file, read).map_err(|error| error.message)
        };
        let document = Input::lazy(format!("{}#{id}", input.path), stamp, make);
        sessions.extend(findings.note_failure(files::session(&id, parent.as_deref(), document)));
    }
    findings.trees.extend(files::trees(sessions));
    Ok(true)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Listed {
    created: Option<i64>,
    id: String,
    parent: Option<String>,
    stamp: Hash,
}

/// The oldest first. A session's stamp is made of its row and the id of its last message. Only a running reply changes
/// without those, and the reader says when there is one.
fn list_sessions(database: &Connection, path: &str, depth: Depth) -> rusqlite::Result<Vec<Listed>> {
    let all = "SELECT *, (SELECT id FROM message WHERE session_id = s.id ORDER BY time_created DESC, id DESC LIMIT 1)
        FROM session s";
    let mut sessions = match depth {
        // An old schema has no parents.
        Depth::Latest => {
            database.prepare(&format!("{all} WHERE id IN ({LATEST})")).or_else(|_| database.prepare(all))?
        }
        Depth::All => database.prepare(all)?,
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

fn document(database: &Connection, id: &str) -> anyhow::Result<Vec<u8>> {
    // Later versions added columns, so each is taken by name if it is there.
    let info = database.query_row("SELECT * FROM session WHERE id = ?", [id], |session| Ok(info(session)))?;
    let mut messages =
        database.prepare("SELECT id, data FROM message WHERE session_id = ?1 ORDER BY time_created, id")?;
    let mut parts = database.prepare("SELECT id, data FROM part WHERE message_id = ?1 ORDER BY id")?;
    let mut out = format!("{{\"info\":{},\"messages\":[", Json::of(&info)).into_bytes();
    let (mut rows, mut separator) = (messages.query([id])?, "");
    // The reader refuses a larger document, so the rest of one need not be held in memory.
    while let Some(message) = rows.next()?
        && out.len() as u64 <= limits::DOCUMENT_BYTES
    {
        let message_id: String = message.get("id")?;
        let keys = [("sessionID", id), ("messageID", &*message_id)];
        let parts = parts.query_map([&message_id], |part| with_keys(part, &keys))?;
        let parts = parts.collect::<rusqlite::Result<Vec<_>>>()?;
        let message = object! {"info": with_keys(message, &keys[..1])?, "parts": parts};
        write!(out, "{}\n{}", std::mem::replace(&mut separator, ","), Json::of(&message))?;
    }
    out.extend(b"\n]}\n");
    Ok(out)
}

/// A row's `data` with its id and `keys`. Damaged data is kept as a string, which the reader reports.
fn with_keys(row: &Row<'_>, keys: &[(&str, &str)]) -> rusqlite::Result<Json> {
    let mut bytes = row.get_ref("data")?.as_bytes().unwrap_or_default().to_vec();
    json::replace_lone_surrogates(&mut bytes);
    let text = String::from_utf8_lossy(&bytes);
    let Ok(mut members) = serde_json::from_str::<BTreeMap<String, Json>>(&text) else { return Ok(Json::of(&text)) };
    let id: String = row.get("id")?;
    members.extend(keys.iter().chain(&[("id", &*id)]).map(|(key, value)| ((*key).to_owned(), Json::of(value))));
    Ok(Json::of(&members))
}

fn info(row: &Row<'_>) -> Members {
    let plain = |column: &str| kit::database::cell(row.get_ref(column).ok()?);
    let nested = |column: &str| Json::parse(&row.get::<_, String>(column).ok()?).ok();
    let summary = plain("summary_files").map(|files| {
        object! {"additions": plain("summary_additions"), "deletions": plain("summary_deletions")}
            .and(object! {"files": files, "diffs": nested("summary_diffs")})
    });
    let tokens = plain("tokens_input").map(|input| {
        let cache = object! {"read": plain("tokens_cache_read"), "write": plain("tokens_cache_write")};
        object! {"input": input, "output": plain("tokens_output"), "reasoning": plain("tokens_reasoning"), "cache": cache}
    });
    let time = object! {
        "created": plain("time_created"),
        "updated": plain("time_updated"),
        "compacting": plain("time_compacting"),
        "archived": plain("time_archived"),
    };
    object! {
        "id": plain("id"),
        "slug": plain("slug"),
        "projectID": plain("project_id"),
        "workspaceID": plain("workspace_id"),
        "directory": plain("directory"),
        "path": plain("path"),
        "parentID": plain("parent_id"),
        "title": plain("title"),
        "agent": plain("agent"),
        "model": nested("model"),
        "version": plain("version"),
        "summary": summary,
        "cost": plain("cost"),
        "tokens": tokens,
        "share": plain("share_url").map(|url| object! {"url": url}),
        "metadata": nested("metadata"),
        "revert": nested("revert"),
        "permission": nested("permission"),
        "time": time,
    }
}
