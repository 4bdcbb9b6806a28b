//! Turns a session's rows into the document that `opencode session export` would print.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rusqlite::{Connection, Row};

use crate::agents::kit;
use crate::agents::opencode::rows::{Tables, data_of, document_of};
use crate::model::json::{Json, Members, Node, Object, object, with_member};

pub const TABLES: Tables = Tables { sessions: "session_v2", messages: "session_message", message_order: "seq DESC" };

/// How a file's `uri` starts if its bytes are in the table `blob`.
const IN_BLOB: &str = "media:";

pub fn document(database: &Connection, id: &str) -> anyhow::Result<Vec<u8>> {
    let info = database.query_row("SELECT * FROM session_v2 WHERE id = ?", [id], |session| Ok(info(session)))?;
    let mut messages =
        database.prepare("SELECT id, type, data FROM session_message WHERE session_id = ? ORDER BY seq")?;
    // Early versions lack this table. Where it has rows, they are a reply's content.
    let mut parts = database.prepare("SELECT data FROM session_part WHERE message_id = ? ORDER BY ordinal").ok();
    let messages = messages.query_map([id], |row| {
        let mut message = data_of(row, &[("type", &row.get::<_, String>("type")?)])?;
        if let Some(parts) = &mut parts {
            let content = parts.query_map([row.get::<_, String>("id")?], |part| data_of(part, &[]))?;
            let content = content.collect::<rusqlite::Result<Vec<_>>>()?;
            if !content.is_empty() {
                message = with_member(&message.node().object(), "content", &content);
            }
        }
        let has_blobs = message.text().contains(&format!("\"{IN_BLOB}"));
        Ok(if has_blobs { with_blobs(database, message.node()) } else { message })
    })?;
    document_of(&info, messages)
}

/// `node` with the bytes of each file in place of the reference to them.
fn with_blobs(database: &Connection, node: Node<'_>) -> Json {
    if let Some(items) = node.as_array() {
        return Json::of(&items.into_iter().map(|item| with_blobs(database, item)).collect::<Vec<_>>());
    }
    let Some(object) = node.as_object() else { return node.to_json() };
    let holders = ["files", "content", "state"].into_iter().filter(|key| object.has(key));
    inlined(database, &object).unwrap_or_else(|| {
        holders.fold(node.to_json(), |json, key| {
            with_member(&json.node().object(), key, &with_blobs(database, object.get(key)))
        })
    })
}

fn inlined(database: &Connection, file: &Object<'_>) -> Option<Json> {
    let hash = file.tag("uri").strip_prefix(IN_BLOB)?.to_owned();
    let bytes: Vec<u8> = database.query_row("SELECT data FROM blob WHERE hash = ?", [hash], |row| row.get(0)).ok()?;
    let data = BASE64_STANDARD.encode(bytes);
    Some(if file.tag("type") == "file" {
        with_member(file, "uri", &format!("data:{};base64,{data}", file.tag("mime")))
    } else {
        with_member(&file.keeping(|key| key != "uri").node().object(), "data", &data)
    })
}

fn info(row: &Row<'_>) -> Members {
    let plain = |column: &str| kit::database::cell(row.get_ref(column).ok()?);
    let nested = |column: &str| Json::parse(&row.get::<_, String>(column).ok()?).ok();
    let cache = object! {"read": plain("tokens_cache_read"), "write": plain("tokens_cache_write")};
    let tokens = object! {
        "input": plain("tokens_input"),
        "output": plain("tokens_output"),
        "reasoning": plain("tokens_reasoning"),
        "cache": cache,
    };
    let time = object! {"created": plain("time_created"), "updated": plain("time_updated"), "archived": plain("time_archived")};
    object! {
        "id": plain("id"),
        "parentID": plain("parent_id"),
        "fork": plain("fork_session_id").map(|id| object! {"sessionID": id, "boundary": nested("fork_boundary")}),
        "projectID": plain("project_id"),
        "agent": plain("agent"),
        "model": nested("model"),
        "cost": plain("cost"),
        "tokens": tokens,
        "time": time,
        "title": plain("title"),
        "subpath": plain("path").filter(|path| path.text() != "\"\""),
        "metadata": nested("metadata"),
        "permissions": nested("permission"),
        "revert": nested("revert"),
        "location": object! {"directory": plain("directory")},
        "version": plain("version"),
    }
}
