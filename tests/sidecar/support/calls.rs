//! Short ways to write a tool call with its result.

use serde_json::{Value, json};

use super::{Sidecar, config, with};

/// A call whose entry has the id `id`, and its result.
pub fn call(id: &str, tool: &str, input: Value, output: &str) -> Vec<Value> {
    vec![
        json!({"id": id, "kind": "toolCall", "callId": id, "name": tool, "input": input}),
        json!({"kind": "toolResult", "callId": id, "content": output}),
    ]
}

pub fn edit(id: &str, path: &str) -> Vec<Value> {
    call(id, "Edit", json!({"file_path": path}), "ok")
}

pub fn shell(id: &str, command: &str, output: &str) -> Vec<Value> {
    call(id, "Bash", json!({"command": command}), output)
}

pub fn failing(mut call: Vec<Value>) -> Vec<Value> {
    call[1]["isError"] = json!(true);
    call
}

pub fn timed(time: &str, entries: Vec<Value>) -> Vec<Value> {
    entries.into_iter().map(|entry| with(entry, json!({"at": time}))).collect()
}

impl Sidecar {
    pub fn create_in(&mut self, folder: &str, id: &str, entries: &[Value]) {
        self.ok("session/create", json!({"sessionId": id, "config": config(), "cwd": folder}));
        self.append(id, entries);
    }
}
