//! The rules by which Gemini CLI's records become a session, and where an export puts them.

use crate::support::carried_texts;
use std::path::PathBuf;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::claude::lines;
use crate::support::{Sidecar, assistant, config, each, files, fixture, pick, texts, user, with, write};

const CHAT: &str = ".gemini/tmp/shop/chats/session-2026-01-02T03-04-abcd1234.jsonl";

fn header() -> Value {
    json!({"sessionId": "abcd1234", "projectHash": "h", "startTime": "2026-01-02T03:04:05.000Z", "lastUpdated": "2026-01-02T03:04:05.000Z"})
}

/// A message whose id is also its text.
fn ask(id: &str) -> Value {
    json!({"id": id, "type": "user", "content": [{"text": id}]})
}

fn reply(id: &str) -> Value {
    json!({"id": id, "type": "gemini", "content": id, "model": "gemini-2.5-pro"})
}

fn acknowledgement() -> Value {
    json!({"id": "ack", "type": "gemini", "content": [{"text": "Got it. Thanks for the additional context!"}]})
}

fn call(id: &str) -> Value {
    json!({"id": id, "name": id, "args": {}, "result": [{"functionResponse": {"id": id, "response": {"output": "out"}}}]})
}

fn write_chat(sidecar: &Sidecar, records: &[Value]) -> PathBuf {
    write(sidecar.home.path(&format!("home/{CHAT}")), lines(&[&[header()], records].concat()))
}

/// The window's texts, and the number of prompts.
fn read(records: &[Value]) -> Value {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(write_chat(&sidecar, records));
    json!([texts(&sidecar.window(&id)), sidecar.get(&id)["promptCount"]])
}

#[test]
fn results_and_tokens_count_once() {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(fixture("recorded/gemini-cli/tools"));
    let kinds = ["message"; 5].into_iter().chain(["toolCall", "toolCall", "toolResult", "toolResult", "message"]);
    assert_eq!(each(&sidecar.window(&id), "kind"), kinds.collect::<Value>());
    let session = sidecar.get(&id);
    assert_eq!(
        pick(&session["usage"], &["inputTokens", "outputTokens", "cacheReadTokens"]),
        json!({"inputTokens": 2400, "outputTokens": 150, "cacheReadTokens": 600})
    );
    assert_eq!(session["config"], json!({"provider": "google", "model": "gemini-2.5-pro", "approval": "interactive"}));
}

#[test]
fn a_rewind_to_an_unknown_message_drops_all_and_says_so() {
    let mut sidecar = Sidecar::start();
    let records = [header(), ask("q"), reply("a"), json!({"$rewindTo": "unknown"}), ask("r")];
    let report = sidecar.import(write(sidecar.home.path(CHAT), lines(&records)));
    assert_eq!(each(&report["problems"], "line"), json!([4]));
    assert_eq!(texts(&sidecar.window(report["sessions"][0]["sessionId"].as_str().unwrap())), ["r"]);
}

#[test]
fn each_edit_changes_the_window_as_it_does_the_agents_list() {
    let edited = |edit: Value| read(&[ask("q"), reply("a"), ask("r"), reply("b"), edit]);
    assert_eq!(edited(with(reply("a"), json!({"content": "new"}))), json!([["q", "new", "r", "b"], 2]));
    assert_eq!(edited(json!({"$patch": {"id": "q", "content": "new"}})), json!([["new", "a", "r", "b"], 2]));
    assert_eq!(edited(json!({"$patch": {"updates": [{"id": "a", "content": []}]}})), json!([["q", "r", "b"], 2]));
    assert_eq!(edited(json!({"$patch": {"removeIds": ["q", "a"]}})), json!([["r", "b"], 2]));
    assert_eq!(edited(json!({"$patch": {"orderIds": ["q", "a"]}})), json!([["", "r", "b", "q", "a"], 2]));
    assert_eq!(edited(json!({"$rewindTo": "r"})), json!([["q", "a"], 2]));
    let copy = with(ask("r"), json!({"id": "copy"}));
    assert_eq!(edited(json!({"$set": {"messages": [ask("q"), copy, reply("c")]}})), json!([["q", "r", "c"], 2]));
}

#[test]
fn context_and_commands_are_neither_prompts_nor_sent() {
    let records = [ask("<session_context>"), ask("/help"), ask("/etc/hosts is wrong"), reply("a"), ask("q")];
    assert_eq!(read(&records), json!([["a", "q"], 2]));
}

#[test]
fn a_compression_is_a_handoff_at_whichever_line_the_file_was_read() {
    let records = [
        ask("q"),
        reply("a"),
        ask("r"),
        reply("b"),
        ask("<state_snapshot>"),
        acknowledgement(),
        with(ask("r"), json!({"id": "copy"})),
        json!({"$patch": {"removeIds": ["q", "a", "r", "b"]}}),
        with(ask("r"), json!({"id": "asked again"})),
    ];
    let mut sidecar = Sidecar::start();
    let imports: Vec<_> =
        (1..=records.len()).map(|n| sidecar.import_one(write_chat(&sidecar, &records[..n]))).collect();
    let id = &imports[0].0;
    assert_eq!(each(&sidecar.list(json!({})), "promptCount"), json!([3]));
    assert_eq!(texts(&sidecar.window(id)), ["<state_snapshot>", "r", "r"]);
    assert_eq!(sidecar.window(id)[0]["anchorType"], "handoff");
}

#[test]
fn a_tail_that_keeps_its_ids_stays_after_the_summary() {
    let patch = json!({"$patch": {"removeIds": ["q"], "orderIds": ["sum", "ack", "r", "b"]}});
    let mut records = vec![ask("q"), ask("r"), reply("b"), ask("sum"), acknowledgement(), patch, ask("s")];
    assert_eq!(read(&records), json!([["sum", "r", "b", "s"], 3]));
    records.push(json!({"$rewindTo": "b"}));
    assert_eq!(read(&records), json!([["sum", "r"], 3]));
}

#[test]
fn an_older_document_may_be_indented_grow_and_become_a_log() {
    let mut sidecar = Sidecar::start();
    let path = sidecar.home.path(&format!("home/{CHAT}")).with_extension("json");
    let messages = |calls: Value| [ask("q"), with(reply("a"), json!({"toolCalls": calls}))];
    let document = |calls| with(header(), json!({"messages": messages(calls)}));
    let (id, _) = sidecar.import_one(write(&path, document(json!([call("c")])).to_string()));
    let outcome = |status: &str| (id.clone(), status.to_owned());
    assert_eq!(sidecar.import_one(write(&path, format!("{:#}", document(json!([call("c")]))))), outcome("unchanged"));
    let calls = json!([call("c"), call("d")]);
    assert_eq!(sidecar.import_one(write(&path, format!("{:#}", document(calls.clone())))), outcome("extended"));

    let mut moved = sidecar.moved(&id);
    moved.append(&id, &[user("here")]);
    let exported = moved.ok("session/export", json!({"sessionId": id, "format": "gemini-cli", "path": "out"}));
    let mut other = Sidecar::start();
    other.import(exported["files"][0].as_str().unwrap());
    assert_eq!(texts(&other.window(&id)), ["q", "a", "c", "out", "d", "out", "here"]);

    let log = write_chat(&sidecar, &[&messages(calls)[..], &[ask("r")]].concat());
    assert_eq!(sidecar.import_one(sidecar.home.path("home")), outcome("extended"));
    sidecar.ok("session/export", json!({"sessionId": id, "format": "gemini-cli", "path": "out"}));
    assert_eq!(files(&sidecar.home.path("out")), [(CHAT.into(), std::fs::read(log).unwrap())].into());
}

#[test]
fn only_chats_with_a_conversation_are_read() {
    let mut sidecar = Sidecar::start();
    let chat = write_chat(&sidecar, &[ask("q"), reply("a")]);
    let twin = chat.with_file_name("session-2026-01-02T09-00-abcd1234.jsonl");
    write(&twin, lines(&[header(), ask("<session_context>")]));
    let home = sidecar.home.path("home");
    for other in ["logs.json", "checkpoint-a.json", "tool-outputs/session-2026-01-02T03-04-x.json"] {
        write(home.join(".gemini/tmp/shop").join(other), "[");
    }
    write(home.join(".gemini/projects.json"), json!({"projects": {"/work/shop": "shop"}}).to_string());
    for folder in ["", ".gemini", ".gemini/tmp", ".gemini/tmp/shop", ".gemini/tmp/shop/chats"] {
        let report = sidecar.import(home.join(folder));
        assert_eq!(report["skipped"], json!([{"path": twin, "reason": "it holds no conversation"}]), "{folder}");
    }
    let sessions = sidecar.list(json!({}));
    assert_eq!([each(&sessions, "cwd"), each(&sessions, "entryCount")], [json!(["/work/shop"]), json!([2])]);
}

#[test]
fn a_chat_file_brings_its_subagents_and_its_folder() {
    let case = fixture("recorded/gemini-cli/subagent");
    let (mut by_home, mut by_file) = (Sidecar::start(), Sidecar::start());
    let (id, _) = by_home.import_one(&case);
    by_file.import(case.join(".gemini/tmp/shop/chats/session-2026-12-25T04-17-d46770d3.jsonl"));
    assert!(by_file.bundle(&id) == by_home.bundle(&id));
    assert_eq!(each(&by_file.list(json!({"parentSessionId": id})), "promptCount"), json!([0]));
}

#[test]
fn an_export_goes_to_the_folder_that_the_agent_uses_for_the_project() {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(fixture("recorded/gemini-cli/tools"));
    let home = sidecar.home.path("home");
    write(home.join(".gemini/tmp/shop/.project_root"), "/home/dev/shop2");
    write(home.join(".gemini/projects.json"), json!({"projects": {"/a/shop": "shop-1"}}).to_string());
    let moves =
        [("/home/dev/shop", "shop-2"), ("/a/shop", "shop-1"), ("/home/dev/shop2", "shop"), ("/b/Shop!", "shop-3")];
    for (cwd, folder) in moves {
        let result =
            sidecar.ok("session/export", json!({"sessionId": id, "format": "gemini-cli", "path": home, "cwd": cwd}));
        let folder = home.join(".gemini/tmp").join(folder);
        assert_eq!(PathBuf::from(result["files"][0].as_str().unwrap()).parent().unwrap(), folder.join("chats"));
        assert_eq!(std::fs::read_to_string(folder.join(".project_root")).unwrap(), cwd);
    }
}

#[test]
fn a_conversion_has_no_date_to_expire_by_and_its_command_sets_the_approval() {
    let modes = [
        (json!({}), "default"),
        (json!({"approval": "auto"}), "auto_edit"),
        (json!({"approval": "yolo"}), "yolo"),
        (json!({"approval": "yolo", "sandbox": "readOnly"}), "default"),
    ];
    for (settings, mode) in modes {
        let mut sidecar = Sidecar::start();
        sidecar.ok("session/create", json!({"sessionId": "s", "cwd": "/w", "config": with(config(), settings)}));
        sidecar.append("s", &[with(user("q"), json!({"content": "/etc is full"})), assistant("a")]);
        let result = sidecar.ok("session/export", json!({"sessionId": "s", "format": "gemini-cli", "path": "home"}));
        let command = json!(["gemini", "--resume", result["nativeId"], "--approval-mode", mode]);
        assert_eq!(result["resume"]["commands"], json!([command]));
        let chat = result["files"][0].as_str().unwrap();
        assert!(!std::fs::read_to_string(chat).unwrap().contains("lastUpdated"));
        let mut other = Sidecar::start();
        let (copy, _) = other.import_one(chat);
        assert_eq!(carried_texts(&other.window(&copy)), ["NOTE", "\u{200b}/etc is full", "a"]);
    }
}
