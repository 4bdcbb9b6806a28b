//! Finds the chats in the editor's database. Cursor calls a chat a composer, and a message a bubble.
//!
//! The database is the editor's whole state, with the user's login, so each query names the keys that it reads.

use std::sync::{Arc, LazyLock};

use rusqlite::Connection;

use super::{Cursor, MAIN, rows, workspaces};
use crate::agents::kit::{self, AgentCopy, Detail, DiskFile, Findings, Input, SearchScope, Source};
use crate::model::error::Result;
use crate::model::hash::Hash;

/// Starts the path of a source that is made of rows. No such folder exists.
pub const ROWS_FOLDER: &str = "state.vscdb/";
/// How many chats count as the latest.
const LATEST: i64 = 20;

/// Returns whether the database is Cursor's. A chat's source is made only once somebody reads it.
pub fn gather(database: &Connection, file: &DiskFile, findings: &mut Findings) -> Result<bool> {
    let input = file.input();
    let unreadable = |error: rusqlite::Error| input.unreadable(error);
    if !kit::database::table_names(database).map_err(unreadable)?.iter().any(|name| name == "cursorDiskKV") {
        return Ok(false);
    }
    let global_storage = file.folder.path();
    let projects = Arc::new(LazyLock::new(move || workspaces::projects_of_chats(&global_storage)));
    let mut sessions = Vec::new();
    for id in chat_ids(database, findings.scope).map_err(unreadable)? {
        let path = format!("{}#{id}", input.path);
        let Some(composer) = findings.note_failure(rows::composer(database, &id, &path)).flatten() else { continue };
        let fields = composer.node().object();
        if rows::listed_bubbles(&fields).is_empty() {
            continue;
        }
        let parent =
            fields.get("subagentInfo").object().get("parentComposerId").string().filter(|parent| *parent != id);
        let bubbles = state_of_bubbles(database, &id).map_err(unreadable)?;
        let stamp = Hash::of_parts(&[path.as_bytes(), composer.text().as_bytes(), bubbles.as_bytes()]);

        let (file, projects, chat_id, chat_path) = (file.clone(), Arc::clone(&projects), id.clone(), path.clone());
        let make = move || {
            let project = || projects.get(&chat_id).cloned();
            kit::database::read(&file, |database| rows::source(database, &chat_id, &chat_path, project))
        };
        let source = Source::new(MAIN, &format!("{ROWS_FOLDER}{id}"), Input::lazy(path, stamp, Arc::new(make)));
        if let Some(source) = findings.note_failure(source) {
            let mut session = AgentCopy::new(&Cursor, &id, vec![source]).with_parent(parent.as_deref());
            session.search_context.detail = Some(Detail::Full);
            sessions.push(session);
        }
    }
    findings.trees.extend(kit::trees(sessions));
    Ok(true)
}

/// The one that was written last comes last.
fn chat_ids(database: &Connection, scope: SearchScope) -> rusqlite::Result<Vec<String>> {
    // Unlike `LIKE`, a range uses the index.
    let sql = "SELECT substr(key, 14) FROM cursorDiskKV WHERE key > 'composerData:' AND key < 'composerData;'
               ORDER BY rowid DESC LIMIT ?";
    let limit = if scope == SearchScope::Latest { LATEST } else { i64::MAX };
    let mut ids =
        database.prepare(sql)?.query_map([limit], |row| row.get(0))?.collect::<rusqlite::Result<Vec<String>>>()?;
    ids.reverse();
    Ok(ids)
}

/// A text that changes whenever one of the chat's bubbles does, without reading any. That works because the editor
/// replaces a changed row, which gives it a new rowid.
fn state_of_bubbles(database: &Connection, id: &str) -> rusqlite::Result<String> {
    let sql = "SELECT count(*) || ' ' || total(rowid) || ' ' || total(octet_length(value)) FROM cursorDiskKV
               WHERE key > 'bubbleId:' || ?1 || ':' AND key < 'bubbleId:' || ?1 || ';'";
    database.query_row(sql, [id], |row| row.get(0))
}
