//! Turns a session's rows into the document that `opencode export` would print.

use rusqlite::{Connection, Row};

use crate::agents::kit;
use crate::agents::opencode::rows::{Tables, data_of, document_of};
use crate::model::json::{Json, Members, object};

pub const TABLES: Tables =
    Tables { sessions: "session", messages: "message", message_order: "time_created DESC, id DESC" };

pub fn document(database: &Connection, id: &str) -> anyhow::Result<Vec<u8>> {
    // Later versions added columns, so each is taken by name if it is there.
    let info = database.query_row("SELECT * FROM session WHERE id = ?", [id], |session| Ok(info(session)))?;
    let mut messages =
        database.prepare("SELECT id, data FROM message WHERE session_id = ?1 ORDER BY time_created, id")?;
    let mut parts = database.prepare("SELECT id, data FROM part WHERE message_id = ?1 ORDER BY id")?;
    let messages = messages.query_map([id], |message| {
        let message_id: String = message.get("id")?;
        let keys = [("sessionID", id), ("messageID", &*message_id)];
        let parts = parts.query_map([&message_id], |part| data_of(part, &keys))?;
        let parts = parts.collect::<rusqlite::Result<Vec<_>>>()?;
        Ok(Json::of(&object! {"info": data_of(message, &keys[..1])?, "parts": parts}))
    })?;
    document_of(&info, messages)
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
