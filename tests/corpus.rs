//! Imports transcripts that cannot be part of this repository:
//!
//!     THREADKEEP_CORPUS=/a/folder THREADKEEP_EDITOR_CORPUS=/another cargo test --test corpus
//!
//! Each folder two levels below the first, such as `claude-code/2.0.28`, is imported by itself. The second holds chats
//! of VS Code and Cursor.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

#[expect(unused, reason = "the sidecar tests use the rest")]
#[path = "sidecar/support/mod.rs"]
mod support;

use support::Sidecar;
use support::questions::{self, Recall};

const AGENTS: [&str; 4] = ["claude-code", "codex", "gemini", "pi"];

fn folder_named_by(variable: &str) -> PathBuf {
    let folder = std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} must name a folder"));
    Path::new(&folder).canonicalize().unwrap()
}

fn samples() -> Vec<PathBuf> {
    let corpus = folder_named_by("THREADKEEP_CORPUS");
    AGENTS.iter().flat_map(|agent| corpus.join(agent).read_dir().unwrap()).map(|entry| entry.unwrap().path()).collect()
}

/// The ids of the calls or of the results among `entries`.
fn call_ids<'a>(entries: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    entries.as_array().unwrap().iter().filter(move |entry| entry["kind"] == kind).map(|entry| &entry["callId"])
}

#[test]
fn every_sample_imports_without_problems_and_survives_a_bundle() {
    for sample in samples() {
        let mut sidecar = Sidecar::start();
        let report = sidecar.import(&sample);
        assert_eq!((&report["problems"], &report["skipped"]), (&json!([]), &json!([])), "{sample:?}");
        for imported in report["sessions"].as_array().unwrap() {
            let id = imported["sessionId"].as_str().unwrap();
            let snapshot = sidecar.snapshot(id);
            assert!(snapshot["session"]["promptCount"].as_u64() > Some(0), "{sample:?}");
            let calls: Vec<_> = call_ids(&snapshot["entries"], "toolCall").collect();
            assert!(call_ids(&snapshot["entries"], "toolResult").all(|result| calls.contains(&result)), "{sample:?}");
            assert!(sidecar.moved(id).snapshot(id) == snapshot, "{sample:?}");
        }
    }
}

/// The composed sessions are there too, as sessions that a question must not find. `--nocapture` shows the figures.
#[test]
fn questions_find_the_samples_that_answer_them() {
    let mut sidecar = Sidecar::start();
    questions::add_composed_sessions(&mut sidecar);
    let mut ids = HashMap::new();
    for file in samples().iter().flat_map(|sample| sample.read_dir().unwrap()).map(|entry| entry.unwrap().path()) {
        let name = file.file_name().unwrap().to_str().unwrap().to_owned();
        if file.is_file() && !name.starts_with("agent-") {
            ids.insert(name, sidecar.import(&file)["sessions"][0]["sessionId"].as_str().unwrap().to_owned());
        }
    }
    for file in ["corpus.txt", "composed.txt"] {
        for half in questions::halves(file) {
            let recall = Recall::of(&mut sidecar, &half, |name| ids.get(name).map_or(name, String::as_str).to_owned());
            println!("{file}: {recall}");
            assert!(recall.in_first_five >= 0.88, "{file}: {recall}");
        }
    }
}

/// Files that the editors wrote. The figures were counted in the files themselves.
#[test]
fn public_chats_of_editors_are_read_whole() {
    let corpus = folder_named_by("THREADKEEP_EDITOR_CORPUS");
    let cases = [("vscode-chat.jsonl", "vscode-chat", 2, 2, 19_671), ("cursor-transcript.jsonl", "cursor", 1, 10, 0)];
    for (name, format, prompts, calls, input_tokens) in cases {
        let mut sidecar = Sidecar::start();
        let report = sidecar.import(corpus.join(name));
        let imported = &report["sessions"][0];
        assert_eq!(
            json!([imported["format"], imported["unknownRecords"], report["problems"]]),
            json!([format, null, []])
        );
        let id = imported["sessionId"].as_str().unwrap();
        let (session, window) = (sidecar.get(id), sidecar.window(id));
        let steps = ["toolCall", "toolResult"].map(|kind| call_ids(&window, kind).count());
        assert_eq!(
            json!([session["promptCount"], steps, session["usage"]["inputTokens"]]),
            json!([prompts, [calls, calls], input_tokens])
        );
        assert!(!support::files_hold(&sidecar.home, "accountLabel"));
    }
}
