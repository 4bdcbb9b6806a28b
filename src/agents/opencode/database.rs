//! Turns each session of opencode's database into the document that `opencode export` would print.
//!
//! Only the tables `session`, `message` and `part` are read. Others hold credentials.

use std::collections::BTreeMap;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::sync::Arc;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};
use tempfile::NamedTempFile;

use super::files;
use crate::agents::kit::{DiskFile, Findings, Input};
use crate::model::error::Result;
use crate::model::json::{self, Json, Members, object};

fn recognise(database: &Connection) -> rusqlite::Result<bool> {
    let query =
        "SELECT count(*) = 3 FROM sqlite_schema WHERE type = 'table' AND name IN ('session', 'message', 'part')";
    database.query_row(query, [], |row| row.get(0))
}

/// Returns whether the database is opencode's.
pub fn gather(database: &Connection, file: &DiskFile, findings: &mut Findings) -> Result<bool> {
    let input = file.input();
    if !recognise(database).map_err(|error| input.unreadable(error))? {
        return Ok(false);
    }
    // The documents wait in one temporary file, so that they stay the same and need not fit in memory.
    let spool = Arc::new(NamedTempFile::new().map_err(|error| input.unreadable(error))?);
    let documents = write_documents(database, &spool).map_err(|error| input.unreadable(error))?;
    let mut sessions = Vec::new();
    for Document { id, parent, start, size } in documents {
        let spool = Arc::clone(&spool);
        let document = Input::new(format!("{}#{id}", input.path), size, move |offset| {
            let mut opened = spool.reopen()?;
            opened.seek(SeekFrom::Start(start + offset))?;
            Ok(Box::new(opened))
        });
        sessions.extend(findings.note_failure(files::session(&id, parent.as_deref(), document)));
    }
    findings.trees.extend(files::trees(sessions));
    Ok(true)
}

/// A session's place in the temporary file.
struct Document {
    id: String,
    parent: Option<String>,
    start: u64,
    size: u64,
}

fn write_documents(database: &Connection, spool: &NamedTempFile) -> anyhow::Result<Vec<Document>> {
    // Later versions added columns, so each is taken by name if it is there.
    let mut sessions = database.prepare("SELECT * FROM session ORDER BY time_created, id")?;
    let mut messages =
        database.prepare("SELECT id, data FROM message WHERE session_id = ?1 ORDER BY time_created, id")?;
    let mut parts = database.prepare("SELECT id, data FROM part WHERE message_id = ?1 ORDER BY id")?;

    let (mut out, mut documents) = (BufWriter::new(spool.as_file()), Vec::new());
    let mut rows = sessions.query([])?;
    while let Some(session) = rows.next()? {
        let (id, start): (String, _) = (session.get("id")?, out.stream_position()?);
        write!(out, "{{\"info\":{},\"messages\":[", Json::of(&info(session)))?;
        let (mut rows, mut separator) = (messages.query([&id])?, "");
        while let Some(message) = rows.next()? {
            let message_id: String = message.get("id")?;
            let keys = [("sessionID", &*id), ("messageID", &*message_id)];
            let parts = parts.query_map([&message_id], |part| with_keys(part, &keys))?;
            let parts = parts.collect::<rusqlite::Result<Vec<_>>>()?;
            let message = object! {"info": with_keys(message, &keys[..1])?, "parts": parts};
            write!(out, "{}\n{}", std::mem::replace(&mut separator, ","), Json::of(&message))?;
        }
        writeln!(out, "\n]}}")?;
        let size = out.stream_position()? - start;
        documents.push(Document { id, parent: session.get("parent_id").ok(), start, size });
    }
    out.flush()?;
    Ok(documents)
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
    let plain = |column: &str| match row.get_ref(column).ok()? {
        ValueRef::Integer(number) => Some(Json::of(&number)),
        ValueRef::Real(number) => Some(Json::of(&number)),
        ValueRef::Text(text) => Some(Json::of(&String::from_utf8_lossy(text))),
        ValueRef::Null | ValueRef::Blob(_) => None,
    };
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
