//! A Claude Code session that version 0.1.0 misread: a tool's result is written before its call.

use serde_json::{Value, json};

use super::{Sidecar, claude, fixture, pick, texts, user, write};

/// The window by today's reader.
pub const REPAIRED: [&str; 7] =
    ["The key is xyzzyplugh.", "Noted.", "Count the teapots.", "Counting.", "Bash", "57 teapots", "There are 57."];

pub fn transcript() -> String {
    std::fs::read_to_string(fixture("misread/result-before-call.jsonl")).unwrap()
}

impl Sidecar {
    /// Takes in the session as 0.1.0 stored it, and returns its id.
    pub fn import_misread(&mut self) -> String {
        let (id, _) = self.import_one(fixture("misread/result-before-call.0.1.0.bundle"));
        assert!(!texts(&self.window(&id)).contains(&"57 teapots".to_owned()));
        id
    }

    /// Puts a transcript where Claude Code would.
    pub fn give_claude(&self, transcript: &str) {
        write(self.home.path(&format!(".claude/projects/-work-shop/{}.jsonl", claude::ID)), transcript);
    }

    /// The report on each session in the agents' folders, without its names.
    pub fn import_agents(&mut self) -> Value {
        let mut sessions = self.ok("agent/import", json!({}))["sessions"].take();
        for session in sessions.as_array_mut().unwrap() {
            let is_name = |key: &str| ["sessionId", "nativeId", "format", "subagentCount"].contains(&key);
            session.as_object_mut().unwrap().retain(|key, _| !is_name(key));
        }
        sessions
    }

    /// Does to the session all that its reader knows nothing of, but an erasure.
    pub fn work_on(&mut self, id: &str) {
        let patch = json!({"sessionId": id, "title": "Mine", "bindings": {"staffId": "st-7"}, "tags": ["tea"]});
        self.ok("session/patch", patch);
        self.ok("checkpoint/create", json!({"sessionId": id, "name": "counted"}));
        self.ok("session/switch", json!({"sessionId": id, "overrides": {"model": "mine"}}));
        self.append(id, &[user("added here")]);
    }

    /// What must be the same after the session has been read again.
    pub fn own_work(&mut self, id: &str) -> Value {
        let fields = ["title", "bindings", "tags", "config", "usage", "createdAt", "updatedAt", "promptCount"];
        let checkpoints = self.ok("checkpoint/list", json!({"sessionId": id}))["checkpoints"].take();
        json!([pick(&self.get(id), &fields), pick(&checkpoints[0], &["name", "entryId", "createdAt"])])
    }
}
