//! Finds the sessions in goose's database. Each becomes a document that `goose session import` takes.
//!
//! goose has added columns and tables over time, so each is taken by name if it is there.

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, Row};
use serde_json::value::RawValue;

use super::identity::{self, Identity, MARK};
use super::{EXPORT_ENDING, EXPORTS, document, usage};
use crate::agents::kit::{self, DiskFile, Findings, Input, SearchScope, UnreadData};
use crate::model::error::Error;
use crate::model::hash::Hash;
use crate::model::json::{Json, Members, Node, with_member};
use crate::model::limits;

/// `thread_messages` only repeats what `messages` has.
const KNOWN_TABLES: [&str; 3] = ["messages", "sessions", "thread_messages"];
const ORDER_OF_MESSAGES: &str = "ORDER BY created_timestamp, id";
/// The metadata that goose assumes for a message which is older than that column.
const USUAL_METADATA: &str = r#"{"userVisible":true,"agentVisible":true}"#;

/// Returns whether the database is goose's. A session's document is made only once somebody reads it.
pub fn gather(database: &Connection, file: &DiskFile, findings: &mut Findings) -> anyhow::Result<bool> {
    let columns = "SELECT 1 FROM pragma_table_info('sessions') s, pragma_table_info('messages') m
                   WHERE s.name = 'working_dir' AND m.name = 'content_json'";
    if !database.prepare(columns)?.exists([])? {
        return Ok(false);
    }
    let first_message = format!(
        "SELECT * FROM messages WHERE id = (SELECT id FROM messages WHERE session_id = ? {ORDER_OF_MESSAGES} LIMIT 1)"
    );
    let mut first_message = database.prepare(&first_message)?;
    // This changes with any message, because goose replaces a changed row, and never reuses a row's id.
    let mut state = database.prepare("SELECT count(*) || ' ' || max(id) FROM messages WHERE session_id = ?")?;

    let mut sessions = Vec::new();
    for header in headers(database, findings.scope)? {
        let id = header.node().object().tag("id").into_owned();
        // goose makes a session each time that it starts, and keeps those in which nothing was said.
        let Some(first) = first_message.query_row([&id], |row| Ok(message_of(row))).optional()? else { continue };
        let first = Json::parse(&first).unwrap_or_else(|_| Json::null());
        let identity = Identity::new(&id, &header.node().object(), &first.node().object());

        let path = format!("{}#{id}", file.input().path);
        let state: Option<String> = state.query_row([&id], |row| row.get(0))?;
        let stamp = Hash::of(Json::of(&(&path, &header, &identity.id, state)).text().as_bytes());
        let file = file.clone();
        let make = move || kit::database::read(&file, |database| export(database, &id, &header).map_err(Error::import));
        sessions.push((identity, Input::lazy(path, stamp, Arc::new(make))));
    }
    let copies = sessions.iter().filter_map(|(identity, input)| {
        let parent = identity.parent_among(sessions.iter().map(|(other, _)| other));
        findings.note_failure(identity.copy(&path_of(identity), input.clone(), parent))
    });
    let copies = copies.collect();
    findings.trees.extend(kit::trees(copies));
    let is_unknown = |name: &str| {
        !KNOWN_TABLES.contains(&name) && ["conversation", "message"].iter().any(|word| name.contains(word))
    };
    findings.unread.extend(UnreadData::tables(database, file, is_unknown)?);
    Ok(true)
}

/// A session's id may be any text, and other sessions may have it too.
fn path_of(identity: &Identity) -> String {
    let plain: String = identity
        .native_id
        .chars()
        .filter(|character| character.is_ascii_alphanumeric() || *character == '_')
        .take(40)
        .collect();
    format!("{EXPORTS}/{plain}-{}{EXPORT_ENDING}", identity::short(identity.id.as_str()))
}

/// The rows of `sessions`, oldest first. If several have the same [`MARK`], only the first keeps it, because the others
/// are its forks or later imports of it.
fn headers(database: &Connection, scope: SearchScope) -> rusqlite::Result<Vec<Json>> {
    let all = || database.prepare("SELECT * FROM sessions ORDER BY rowid");
    // The sessions that were changed last, each with its whole family, and all that may have a mark.
    let latest = format!(
        "WITH RECURSIVE family (id) AS (
            SELECT * FROM (SELECT id FROM sessions ORDER BY updated_at DESC LIMIT 20)
            UNION SELECT parent_session_id FROM sessions JOIN family USING (id)
            UNION SELECT s.id FROM sessions s JOIN family ON parent_session_id = family.id)
         SELECT * FROM sessions WHERE id IN family OR instr(extension_data, '{MARK}') ORDER BY rowid"
    );
    let mut sessions = match scope {
        // An old schema has no parents.
        SearchScope::Latest => database.prepare(&latest).or_else(|_| all())?,
        SearchScope::All => all()?,
    };
    let mut marks = HashSet::new();
    let headers = sessions.query_map([], |row| {
        let header = header_of(row);
        let fields = header.node().object();
        if identity::mark_in(&fields).is_none_or(|mark| marks.insert(mark)) {
            return Ok(header.clone());
        }
        let unmarked = fields.get("extension_data").object().keeping(|key| key != MARK);
        Ok(with_member(&fields, "extension_data", &unmarked))
    })?;
    headers.collect()
}

/// A row of `sessions`, spelled as in an export.
fn header_of(row: &Row<'_>) -> Json {
    let text = |column: &str| row.get::<_, String>(column).ok();
    let name = text("name").filter(|name| !name.is_empty()).or_else(|| text("description")).unwrap_or_default();
    let mut members = vec![("name", Json::of(&name)), ("message_count", Json::of(&0))];
    for (column, cell) in cells(row) {
        let embedded = || kit::embedded_json(cell.node());
        members.push(match column {
            "name" | "description" => continue,
            "user_set_name" => (column, Json::of(&(cell.text() != "0"))),
            "extension_data" => (column, extension_data(embedded().node())),
            "recipe_json" => ("recipe", without_api_keys(embedded().node())),
            // SQLite's own times name no zone, and goose's import needs one.
            _ if column.ends_with("_at") => (column, Json::of(&cell.node().time().map(|at| at.normalized()))),
            _ => column.strip_suffix("_json").map_or((column, cell.clone()), |key| (key, embedded())),
        });
    }
    Json::of(&Members::from_iter(members))
}

/// Those that are not null, with the names of their columns.
fn cells<'r>(row: &'r Row<'_>) -> Vec<(&'r str, Json)> {
    let columns = row.as_ref().column_names().enumerate();
    columns.filter_map(|(index, name)| Some((name, kit::database::cell(row.get_ref(index).ok()?)?))).collect()
}

fn extension_data(data: Node<'_>) -> Json {
    let states = data.object();
    Json::of(&states.iter().map(|(key, state)| (key, without_api_keys(state))).collect::<Members>())
}

/// `holder` without the variables and the HTTP headers of the `extensions` that it lists, as those hold API keys.
fn without_api_keys(holder: Node<'_>) -> Json {
    let fields = holder.object();
    let Some(extensions) = fields.get("extensions").as_array() else { return holder.to_json() };
    let harmless = |extension: Node<'_>| extension.object().keeping(|key| !["envs", "headers"].contains(&key));
    with_member(&fields, "extensions", &extensions.into_iter().map(harmless).collect::<Vec<_>>())
}

fn export(database: &Connection, id: &str, header: &Json) -> anyhow::Result<Vec<u8>> {
    let header = with_member(&header.node().object(), usage::LEDGER, &ledger(database, id)?);
    let mut out = document::opening(&header).into_bytes();
    let mut messages = database.prepare(&format!("SELECT * FROM messages WHERE session_id = ? {ORDER_OF_MESSAGES}"))?;
    let (mut rows, mut separator) = (messages.query([id])?, "");
    // The reader refuses a larger document, so the rest of one need not be held in memory.
    while out.len() as u64 <= limits::DOCUMENT_BYTES
        && let Some(row) = rows.next()?
    {
        write!(out, "{separator}\n{}", message_of(row))?;
        separator = ",";
    }
    out.extend(document::CLOSING.as_bytes());
    Ok(out)
}

/// The session's requests. No export by goose has them.
fn ledger(database: &Connection, id: &str) -> rusqlite::Result<Option<Vec<Members>>> {
    if !kit::database::table_names(database)?.iter().any(|name| name == usage::LEDGER) {
        return Ok(None);
    }
    let mut requests = database.prepare("SELECT * FROM usage_ledger WHERE session_id = ? ORDER BY id")?;
    let requests = requests.query_map([id], |row| Ok(Members::from_iter(cells(row))))?;
    requests.collect::<rusqlite::Result<_>>().map(Some)
}

/// A row of `messages` as JSON. A damaged cell is kept as a string, which the reader reports.
fn message_of(row: &Row<'_>) -> String {
    let plain = |column: &str| row.get_ref(column).ok().and_then(kit::database::cell).unwrap_or_else(Json::null);
    let nested = |column: &str| {
        let text = String::from_utf8_lossy(row.get_ref(column).ok()?.as_bytes().ok()?);
        let is_whole = serde_json::from_str::<&RawValue>(&text).is_ok();
        Some(if is_whole { text } else { Json::of(&text).to_string().into() })
    };
    format!(
        r#"{{"id":{},"role":{},"created":{},"content":{},"metadata":{}}}"#,
        plain("message_id"),
        plain("role"),
        plain("created_timestamp"),
        nested("content_json").unwrap_or("null".into()),
        nested("metadata_json").unwrap_or(USUAL_METADATA.into()),
    )
}
