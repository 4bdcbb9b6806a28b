//! A stand-in for goose, which writes to a database what the agent would.

use rusqlite::{Connection, params};
use serde_json::{Value, json};

use super::{Home, database, fixture, with};

/// 2026-01-31, 09:00 UTC.
pub const MORNING: i64 = 1_769_850_000;
pub const FIRST: &str = "20260131_1";

/// A message whose id follows from its text.
pub fn message(role: &str, text: &str, created: i64) -> Value {
    let metadata = json!({"userVisible": true, "agentVisible": true});
    let (id, content) = (format!("msg_{:->36}", text.replace('_', "-")), json!([{"type": "text", "text": text}]));
    json!({"id": id, "role": role, "created": created, "content": content, "metadata": metadata})
}

/// A prompt and its reply, which has used ten tokens of output.
pub fn turn(prompt: &str, created: i64) -> Vec<Value> {
    let mut reply = message("assistant", &format!("re {prompt}"), created);
    reply["metadata"]["usage"] = json!({"inputTokens": 100, "outputTokens": 10});
    vec![message("user", prompt, created), reply]
}

pub fn flagged(message: Value, flags: Value) -> Value {
    let metadata = with(message["metadata"].clone(), flags);
    with(message, json!({"metadata": metadata}))
}

pub fn sessions_folder() -> &'static str {
    if cfg!(windows) { "AppData/Roaming/Block/goose/data/sessions" } else { ".local/share/goose/sessions" }
}

pub struct Goose {
    pub database: Connection,
    folder: String,
}

impl Goose {
    /// An empty database with today's schema.
    pub fn install(home: &Home) -> Self {
        let path = home.path(&format!("{}/sessions.db", sessions_folder()));
        let database = database(path, fixture("recorded/goose/tools-model/sessions.db.sql"));
        let clear = "DELETE FROM usage_ledger; DELETE FROM messages; DELETE FROM sessions; PRAGMA journal_mode = WAL";
        database.execute_batch(clear).unwrap();
        std::fs::create_dir_all(home.path("shop")).unwrap();
        Self { database, folder: home.path("shop").to_str().unwrap().to_owned() }
    }

    pub fn start(&self, id: &str, created: i64, messages: &[Value]) {
        let sql = "INSERT INTO sessions (id, working_dir, created_at, updated_at, goose_mode, provider_name, model_config_json)
                   VALUES (?1, ?2, datetime(?3, 'unixepoch'), datetime(?3, 'unixepoch'), 'approve', 'anthropic', ?4)";
        let model = json!({"model_name": "claude-of-today"}).to_string();
        self.database.execute(sql, params![id, self.folder, created, model]).unwrap();
        self.add(id, messages);
    }

    pub fn add(&self, id: &str, messages: &[Value]) {
        let sql = "INSERT INTO messages (session_id, message_id, role, created_timestamp, content_json, metadata_json)
                   VALUES (?1, ?2 ->> 'id', ?2 ->> 'role', ?2 ->> 'created', ?2 -> 'content', ?2 -> 'metadata')";
        for message in messages {
            self.database.execute(sql, params![id, message.to_string()]).unwrap();
        }
        self.set(id, "updated_at = datetime(updated_at, '+1 second')");
    }

    /// `columns` is what follows `SET`.
    pub fn set(&self, id: &str, columns: &str) {
        self.database.execute(&format!("UPDATE sessions SET {columns} WHERE id = ?"), [id]).unwrap();
    }

    pub fn delete(&self, id: &str) {
        self.database.execute("DELETE FROM messages WHERE session_id = ?", [id]).unwrap();
        self.database.execute("DELETE FROM sessions WHERE id = ?", [id]).unwrap();
    }

    /// What `goose session import` does with the file of a resume. Returns the document.
    pub fn import(&self, resumed: &Value, id: &str, now: i64) -> Value {
        let export: Value =
            serde_json::from_slice(&std::fs::read(resumed["files"][0].as_str().unwrap()).unwrap()).unwrap();
        self.start(id, now, export["conversation"].as_array().unwrap());
        let sql = "UPDATE sessions SET name = ?2 ->> 'name', user_set_name = ?2 ->> 'user_set_name',
                   extension_data = ?2 -> 'extension_data' WHERE id = ?1";
        self.database.execute(sql, params![id, export.to_string()]).unwrap();
        export
    }
}
