//! What each release wrote, as kept in `tests/fixtures/released/<version>`. Those files never change.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Home, Sidecar, fixture, write};

pub struct Release(pub PathBuf);

impl Release {
    pub fn all() -> Vec<Self> {
        let all = Vec::from_iter(fixture("released").read_dir().unwrap().map(|entry| Self(entry.unwrap().path())));
        assert!(!all.is_empty());
        all
    }

    /// Where this version's files go, if `RELEASE` asks for them to be written.
    pub fn being_written() -> Option<Self> {
        std::env::var_os("RELEASE").map(|_| Self(fixture("released").join(env!("CARGO_PKG_VERSION"))))
    }

    pub fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.join(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).unwrap()
    }

    /// A home with a copy of its database.
    pub fn home(&self) -> Home {
        let home = Home::new();
        write(home.database(), std::fs::read(self.0.join("sessions.db")).unwrap());
        home
    }
}

impl Sidecar {
    /// All that travels with the sessions, by id.
    pub fn every_session(&mut self) -> Value {
        let listed = self.list(json!({"shelves": ["active", "archived", "trashed"]}));
        let read = |session: &Value| {
            let (id, params) = (session["sessionId"].as_str().unwrap(), json!({"sessionId": session["sessionId"]}));
            let checkpoints = self.ok("checkpoint/list", params.clone());
            let history = json!({"branches": self.all("session/branches", params, "branches")});
            (id.to_owned(), super::with(self.snapshot(id), super::with(history, checkpoints)))
        };
        listed.as_array().unwrap().iter().map(read).collect()
    }
}
