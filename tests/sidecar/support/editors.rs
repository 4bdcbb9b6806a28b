//! What the tests of the editors' chats share.

use serde_json::{Value, json};

use super::{Sidecar, each, files_hold};

/// Each entry in a few words.
pub fn outline(entries: &Value) -> Vec<String> {
    let words = |block: &Value| match block["type"].as_str().unwrap() {
        "text" => block["text"].as_str().unwrap().to_owned(),
        "thinking" => format!("({})", block["text"].as_str().unwrap()),
        other => format!("[{other} {}]", block["data"].as_str().unwrap()),
    };
    let line = |entry: &Value| {
        let text = |key: &str| entry[key].as_str().map(str::to_owned);
        let blocks = || entry["content"].as_array().unwrap().iter().map(words).collect::<Vec<_>>().join(" ");
        let said = || text("content").unwrap_or_else(blocks);
        match entry["kind"].as_str().unwrap() {
            "message" => format!("{}: {}", text("role").unwrap(), said()),
            "toolCall" => format!("{} {}", text("name").unwrap(), entry["input"]),
            "toolResult" if entry["isError"] == true => format!("failed: {}", said()),
            "toolResult" => format!("result: {}", said()),
            "anchor" => format!("summary: {}", said()),
            _ => format!("event: {}", text("name").unwrap()),
        }
    };
    entries.as_array().unwrap().iter().map(line).collect()
}

impl Sidecar {
    /// Imports the agent's places without problems or warnings, and returns what became of each session.
    #[track_caller]
    pub fn import_places_of(&mut self, agent: &str) -> Value {
        let report = self.ok("agent/import", json!({"agent": agent}));
        assert_eq!(report["problems"], json!([]));
        assert!(report["warnings"].as_array().is_none_or(Vec::is_empty), "{report}");
        each(&report["sessions"], "status")
    }

    /// The session that an agent's id has become.
    #[track_caller]
    pub fn id_of_native(&mut self, native_id: &str) -> String {
        let sessions = self.list(json!({}));
        let session = sessions.as_array().unwrap().iter().find(|it| it["origin"]["nativeId"] == native_id);
        session.unwrap()["sessionId"].as_str().unwrap().to_owned()
    }

    /// The fixtures mark what must not be kept. A bundle is checked by the store that it is imported into.
    #[track_caller]
    pub fn assert_keeps_nothing_private(&mut self, id: &str) {
        let other = self.moved(id);
        for private in ["ACCOUNT_name", "DRAFT_unsent", "KEY_of_chat", "KEY_of_login", "KEY_of_other_row"] {
            assert!(!files_hold(&self.home, private) && !files_hold(&other.home, private), "{private}");
        }
    }

    /// The replies, calls and results that pi has of the session once it has been resumed there, on another machine.
    pub fn carried_outline(&mut self, id: &str) -> Vec<String> {
        let mut moved = self.moved(id);
        let resumed = moved.ok(
            "session/resume",
            json!({"sessionId": id, "agent": "pi", "accept": ["approval"], "cwd": moved.home.path("")}),
        );
        assert!(!resumed["resume"].to_string().contains("--model"), "{resumed}");
        let mut other = Sidecar::start();
        let (copy, _) = other.import_one(moved.home.path(".pi"));
        let is_step = |line: &String| !line.starts_with("user: ") && !line.starts_with("summary: ");
        outline(&other.window(&copy)).into_iter().filter(is_step).collect()
    }
}
