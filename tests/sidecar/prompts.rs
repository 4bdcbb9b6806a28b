//! Titles and counts come from what the person typed.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::claude::{self, lines};
use crate::support::{Sidecar, each, with, write};

/// The title and the number of prompts. They have to be the same if the file is imported line by line.
fn read(name: &str, records: &[Value]) -> (String, u64) {
    let (mut whole, mut growing) = (Sidecar::start(), Sidecar::start());
    let (id, _) = whole.import_one(write(whole.home.path(name), lines(records)));
    for length in 1..=records.len() {
        growing.call("session/import", json!({"path": write(growing.home.path(name), lines(&records[..length]))})).ok();
    }
    assert_eq!(growing.snapshot(&id), whole.snapshot(&id));
    let session = whole.assert_durable(&id).get(&id);
    (session["displayTitle"].as_str().unwrap_or_default().to_owned(), session["promptCount"].as_u64().unwrap())
}

/// Each turn is a reply if it is `ANSWER`, and otherwise a user's message.
fn in_claude_code(turns: &[&str]) -> (String, u64) {
    let record = |(index, text): (usize, &&str)| {
        let parent = index.checked_sub(1).map(|before| before.to_string()).unwrap_or_default();
        let record = claude::record(if *text == "ANSWER" { "assistant" } else { "user" }, &index.to_string(), &parent);
        with(claude::saying(record, json!({"content": text})), json!({"isMeta": *text == "EXPANSION"}))
    };
    read("chat.jsonl", &turns.iter().enumerate().map(record).collect::<Vec<_>>())
}

#[test]
fn claude_code_wraps_commands_context_and_teammates() {
    let command = "<command-name>/review</command-name>\n<command-message>review</command-message>\n<command-args></command-args>";
    let cases: [(&[&str], &str, u64); 6] = [
        (&[command, "EXPANSION", "ANSWER"], "/review", 1),
        (&[command, "<local-command-stdout>ok</local-command-stdout>", "Fix it", "ANSWER"], "Fix it", 1),
        (&["<ide_opened_file>a.rs</ide_opened_file>\n<ide_selection>x</ide_selection>Fix it", "ANSWER"], "Fix it", 1),
        (
            &["Fix it\n<system-reminder>Be brief.</system-reminder>", "ANSWER", "<teammate-message id=\"a\">hi"],
            "Fix it",
            1,
        ),
        (&["\u{1b}[1;31merror\u{1b}[0m: why?", "ANSWER"], "error: why?", 1),
        (&["<div>What is this?</div>", "ANSWER"], "<div>What is this?</div>", 1),
    ];
    for (turns, title, prompts) in cases {
        assert_eq!(in_claude_code(turns), (title.to_owned(), prompts), "{turns:?}");
    }
}

/// `event TEXT` is the event for a prompt, `ANSWER` a reply with its event, `THOUGHT` one without, and all else a user's message.
fn in_codex(turns: &[&str]) -> (String, u64) {
    let line =
        |kind: &str, payload: Value| json!({"timestamp": "2026-03-01T10:00:00.000Z", "type": kind, "payload": payload});
    let message = |role, text| {
        line("response_item", json!({"type": "message", "role": role, "content": [{"type": "text", "text": text}]}))
    };
    let mut records = vec![line("session_meta", json!({"id": claude::ID, "cwd": "/w"}))];
    for &turn in turns {
        match turn.strip_prefix("event ") {
            Some(text) => records.push(line("event_msg", json!({"type": "user_message", "message": text}))),
            None if turn == "ANSWER" => {
                records.extend([message("assistant", turn), line("event_msg", json!({"type": "agent_message"}))])
            }
            None if turn == "THOUGHT" => records.push(message("assistant", turn)),
            None => records.push(message("user", turn)),
        }
    }
    read("thread.jsonl", &records)
}

#[test]
fn in_codex_a_prompt_has_an_event() {
    let files = "# Files mentioned by the user:\n\n## a.rs: /w/a.rs\n\n## My request for Codex:\nFix it";
    let cases: [(&[&str], &str, u64); 12] = [
        (&["A hint in plain words.", "event Fix it", "Fix it", "ANSWER"], "Fix it", 1),
        (&["event go", "<goal_context>keep going</goal_context>", "go", "ANSWER"], "go", 1),
        (&["Fix it", "event Fix it", "ANSWER", "Go on.", "THOUGHT", "Stop", "event Stop", "ANSWER"], "Fix it", 2),
        (&["# A new heading\n\n## My request for Codex:\nFix it", "event Fix it", "ANSWER"], "Fix it", 1),
        (&["# Selected text\n## My request for Codex:\nOld\n## My request for Codex:\nFix it", "ANSWER"], "Fix it", 1),
        (&["<next_years_hint>x</next_years_hint>", "Fix it", "event Fix it", "ANSWER"], "Fix it", 1),
        (&["A hint in plain words.", "Fix it", "event Fix it", "ANSWER"], "Fix it", 1),
        (&["Fix it", "event Fix it", "ANSWER", "Go on with the goal.", "ANSWER"], "Fix it", 1),
        (&["<task>Fix it</task>", "event <task>Fix it</task>", "ANSWER"], "<task>Fix it</task>", 1),
        (&["event Fix it", "Fix it", "ANSWER", "event <b>Now</b>", "<b>Now</b>", "ANSWER"], "Fix it", 2),
        (&[files, "event Fix it", "ANSWER"], "Fix it", 1),
        // A file without any such event says nothing either way.
        (&["Fix it", "ANSWER", "Again", "ANSWER"], "Fix it", 2),
    ];
    for (turns, title, prompts) in cases {
        assert_eq!(in_codex(turns), (title.to_owned(), prompts), "{turns:?}");
    }
}

#[test]
fn pi_wraps_skills_and_files() {
    let skill = "<skill name=\"review\" location=\"/s\">\nSteps.\n</skill>";
    for (text, title) in [
        (skill, "/skill:review"),
        ("<file name=\"/a\"><file>1</file>2</file>\nCompare", "Compare"),
        ("<file name=\"/a\">\n1\n</file>\n<file name=\"/b\"></file>\nCompare", "Compare"),
    ] {
        let header = json!({"type": "session", "version": 3, "id": "s", "cwd": "/w"});
        let prompt =
            json!({"type": "message", "id": "q", "parentId": null, "message": {"role": "user", "content": text}});
        assert_eq!(read("pi.jsonl", &[header, prompt]), (title.to_owned(), 1));
    }
}

#[test]
fn gemini_cli_puts_hooks_before_a_prompt_and_files_after_it() {
    let cases = [
        json!([{"text": "<hook_context>On main.</hook_context>\n\nFix it"}]),
        json!([{"text": "Fix it"}, {"text": "\n--- Content from referenced files ---"}, {"text": "fn main() {}"}]),
    ];
    for content in cases {
        let records = [
            json!({"sessionId": "s", "projectHash": "p", "startTime": "2026-03-01T10:00:00.000Z"}),
            json!({"id": "c", "type": "user", "content": [{"text": "<hook_context>Alone.</hook_context>"}]}),
            json!({"id": "q", "type": "user", "content": content}),
            json!({"id": "a", "type": "gemini", "content": "Done."}),
        ];
        assert_eq!(read("session-1.jsonl", &records), ("Fix it".to_owned(), 1));
        let mut sidecar = Sidecar::start();
        let (id, _) = sidecar.import_one(write(sidecar.home.path("session-1.jsonl"), lines(&records)));
        assert_eq!(each(&sidecar.window(&id), "role"), json!(["user", "assistant"]));
    }
}

#[test]
fn an_agents_title_loses_its_colours() {
    let title = json!({"type": "ai-title", "aiTitle": "\u{1b}[31mRed\u{1b}[0m alert"});
    assert_eq!(read("chat.jsonl", &[claude::record("user", "q", ""), title]), ("Red alert".to_owned(), 1));
}
