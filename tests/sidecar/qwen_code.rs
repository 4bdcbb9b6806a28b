//! The rules by which Qwen Code's records become a session, and what it gets back.

use std::path::PathBuf;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::claude::lines;
use crate::support::{Sidecar, each, files, fixture, pick, texts, with, write};

const ID: &str = "0a0a0a0a-0000-4000-8000-000000000001";
const CHATS: &str = ".qwen/projects/-work-shop/chats";
const ACKNOWLEDGEMENT: &str = "Got it. Thanks for the additional context!";

fn message(role: &str, text: &str) -> Value {
    json!({"role": role, "parts": [{"text": text}]})
}

/// A record whose uuid is also its text.
fn ask(text: &str) -> Value {
    json!({"uuid": text, "type": "user", "message": message("user", text)})
}

fn reply(text: &str) -> Value {
    json!({"uuid": text, "type": "assistant", "model": "qwen3-coder-plus", "message": message("model", text)})
}

fn system(subtype: &str, payload: Value) -> Value {
    json!({"uuid": format!("{subtype} {payload}"), "type": "system", "subtype": subtype, "systemPayload": payload})
}

fn request(fields: Value) -> Value {
    let event = json!({"event.name": "qwen-code.api_response", "auth_type": "openai", "model": "qwen3-coder-plus"});
    system("ui_telemetry", json!({"uiEvent": with(event, fields)}))
}

/// Each record follows the one before, unless it names a parent.
fn chat(records: &[Value]) -> String {
    let mut parent = Value::Null;
    let link = |record: &Value| {
        let parent = std::mem::replace(&mut parent, record["uuid"].clone());
        with(json!({"parentUuid": parent, "sessionId": ID, "cwd": "/work/shop"}), record.clone())
    };
    lines(&Vec::from_iter(records.iter().map(link)))
}

fn write_chat(sidecar: &Sidecar, bytes: impl AsRef<[u8]>) -> PathBuf {
    write(sidecar.home.path(&format!("{CHATS}/{ID}.jsonl")), bytes)
}

fn imported(records: &[Value]) -> (Sidecar, String) {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(write_chat(&sidecar, chat(records)));
    (sidecar, id)
}

/// The window's texts, and the number of prompts.
fn read(records: &[Value]) -> Value {
    let (mut sidecar, id) = imported(records);
    json!([texts(&sidecar.window(&id)), sidecar.get(&id)["promptCount"]])
}

fn tokens(usage: &Value) -> Value {
    json!([usage["inputTokens"], usage["cacheReadTokens"], usage["outputTokens"]])
}

#[test]
fn its_files_and_those_of_the_agents_that_it_resembles_are_told_apart_by_their_content() {
    let mut sidecar = Sidecar::start();
    let early = fixture("systems/qwen-code/session-2026-12-31T11-11-70c32db9.json");
    let gemini =
        json!({"sessionId": "g", "projectHash": "h", "messages": [{"id": "a", "type": "gemini", "content": "a"}]});
    for (name, bytes, format) in [
        ("chat.jsonl", chat(&[request(json!({})), ask("q")]), "qwen-code"),
        ("claude.jsonl", crate::support::claude::chat(&["q"]), "claude-code"),
        ("early.json", std::fs::read_to_string(early).unwrap(), "qwen-code"),
        ("gemini.json", format!("{gemini:#}"), "gemini-cli"),
    ] {
        let path = write(sidecar.home.path(name), bytes);
        let (id, _) = sidecar.import_one(&path);
        assert_eq!(sidecar.get(&id)["origin"]["format"], format, "{name}");
        for other in ["qwen-code", "claude-code", "gemini-cli"].into_iter().filter(|other| *other != format) {
            let refusal = sidecar.error("session/import", json!({"path": path, "format": other}));
            assert_eq!(refusal["data"]["kind"], "importFailed", "{name} as {other}");
        }
    }
}

#[test]
fn an_early_document_has_its_calls_and_its_tokens() {
    let mut sidecar = Sidecar::start();
    let result = json!([{"functionResponse": {"id": "c", "response": {"output": "out"}}}]);
    let messages = json!([
        {"id": "1", "type": "user", "content": "q"},
        {"id": "2", "type": "qwen", "content": "a", "tokens": {"input": 10.0, "cached": 4, "output": 2, "total": 12},
         "toolCalls": [{"id": "c", "name": "glob", "args": {}, "result": result}]},
    ]);
    let document = json!({"sessionId": "s", "projectHash": "h", "messages": messages});
    write(sidecar.home.path(".qwen/tmp/h/chats/session-1.json"), format!("{document:#}"));
    let id = sidecar.ok("agent/import", json!({}))["sessions"][0]["sessionId"].as_str().unwrap().to_owned();
    let window = sidecar.window(&id);
    assert_eq!(each(&window, "kind"), json!(["message", "message", "toolCall", "toolResult"]));
    assert_eq!(each(&window, "content"), json!(["q", "a", null, "out"]));
    assert_eq!(tokens(&sidecar.get(&id)["usage"]), json!([6, 4, 2]));
}

#[test]
fn records_in_an_array_are_refused_with_the_cause() {
    let mut sidecar = Sidecar::start();
    let text = std::fs::read_to_string(crate::support::fixture("systems/qwen-code-without-model.jsonl")).unwrap();
    let path = write(sidecar.home.path("chat.json"), format!("[{}]", Vec::from_iter(text.lines()).join(",")));
    let error = sidecar.error("session/import", json!({"path": path}));
    assert_eq!(
        error["data"]["problems"][0]["message"],
        "a Qwen Code transcript has one record a line, each with a `uuid`"
    );
}

#[test]
fn the_window_is_the_branch_of_the_last_record_that_is_part_of_the_chain() {
    let ending = |last: Value| read(&[ask("q"), reply("a"), ask("r"), reply("b"), last])[0].take();
    let after = |parent: Value, subtype| with(system(subtype, json!({})), json!({"parentUuid": parent}));
    assert_eq!(ending(after(json!("a"), "rewind")), json!(["q", "a"]));
    assert_eq!(ending(after(Value::Null, "rewind")), json!([]));
    assert_eq!(ending(after(json!("a"), "session_artifact_event")), json!(["q", "a", "r", "b"]));
    assert_eq!(ending(with(reply("more"), json!({"uuid": "b"}))), json!(["q", "a", "r", "b", "more"]));
    assert_eq!(ending(reply("b")), json!(["q", "a", "r", "b"]));
}

#[test]
fn a_compression_replaces_the_window_until_it_is_rewound() {
    let history = [message("user", "summary"), message("model", ACKNOWLEDGEMENT), message("user", "r")];
    let mut records =
        vec![ask("q"), reply("a"), ask("r"), system("chat_compression", json!({"compressedHistory": history}))];
    records.push(reply("b"));
    assert_eq!(read(&records), json!([["summary", "r", "b"], 2]));
    records.push(with(ask("instead"), json!({"parentUuid": "a"})));
    assert_eq!(read(&records)[0], json!(["q", "a", "instead"]));
}

#[test]
fn only_what_a_person_sent_to_the_model_is_a_prompt() {
    let marked = |text, subtype: &str| with(ask(text), json!({"subtype": subtype}));
    let answer = json!({"phase": "result", "rawCommand": "/stats", "outputHistoryItems": [{"type": "assistant"}]});
    let records = [
        ask("/stats"),
        system("slash_command", answer),
        ask("/etc is full"),
        marked("meanwhile", "mid_turn_user_message"),
        marked("done", "notification"),
        marked("hourly", "cron"),
        with(reply("spoken"), json!({"subtype": "realtime_message"})),
    ];
    assert_eq!(read(&records), json!([["/etc is full", "meanwhile", "done", "hourly"], 2]));
}

#[test]
fn a_title_is_what_was_typed_or_given() {
    let titles = |records: &[Value]| {
        let (mut sidecar, id) = imported(records);
        let session = sidecar.get(&id);
        json!([session["title"], session["displayTitle"]])
    };
    let wrapped =
        "<system-reminder>rules</system-reminder> Fix @a.rs\n--- Content from referenced files ---\nfn a() {}";
    assert_eq!(titles(&[ask(wrapped)]), json!([null, "Fix @a.rs"]));
    let command =
        system("slash_command", json!({"phase": "invocation", "rawCommand": "/review 7", "sentToModel": true}));
    assert_eq!(titles(&[command, ask("You are a reviewer.")]), json!([null, "/review 7"]));
    let title = |source: &str| system("custom_title", json!({"customTitle": "Teapots", "titleSource": source}));
    assert_eq!(titles(&[ask("q"), title("auto")]), json!([null, "Teapots"]));
    assert_eq!(titles(&[ask("q"), title("manual")]), json!(["Teapots", "Teapots"]));
}

#[test]
fn thoughts_count_once_whichever_way_the_provider_reports_them() {
    let usage = |records: &[Value]| {
        let (mut sidecar, id) = imported(records);
        tokens(&sidecar.get(&id)["usage"])
    };
    let counted = with(reply("a"), json!({"usageMetadata": {"promptTokenCount": 7, "candidatesTokenCount": 3}}));
    for (total, output) in [(130, 30), (150, 50)] {
        let counts = json!({"input_token_count": 100, "cached_content_token_count": 40, "output_token_count": 30,
            "thoughts_token_count": 20, "total_token_count": total});
        assert_eq!(usage(&[ask("q"), request(counts), counted.clone()]), json!([60, 40, output]));
    }
    assert_eq!(usage(&[ask("q"), counted]), json!([7, 0, 3]));
}

#[test]
fn the_provider_is_the_api_of_the_last_reply() {
    let provider = |records: &[Value]| {
        let (mut sidecar, id) = imported(records);
        sidecar.get(&id)["config"]["provider"].take()
    };
    let subagents = request(json!({"auth_type": "anthropic", "subagent_name": "helper"}));
    assert_eq!(provider(&[ask("q"), request(json!({"auth_type": "gemini"})), subagents, reply("a")]), "google");
    assert_eq!(provider(&[ask("q"), reply("a")]), "openai");
}

#[test]
fn a_fork_and_a_subagent_add_no_request_a_second_time() {
    let mut sidecar = Sidecar::start();
    let ids = each(&sidecar.import(fixture("recorded/qwen-code/fork-anthropic"))["sessions"], "sessionId");
    let subagents = each(&sidecar.list(json!({"parentSessionId": ids[1]})), "sessionId");
    let [fork, original, subagent] = &[&ids[0], &ids[1], &subagents[0]].map(|id| sidecar.get(id.as_str().unwrap()));
    assert_eq!([&fork["forkedFrom"]["sessionId"], &subagent["parentSessionId"]], [&original["sessionId"]; 2]);
    assert_eq!([fork, original, subagent].map(|it| it["usage"]["outputTokens"].clone()), [50, 200, 0]);
    let config = json!({"provider": "anthropic", "model": "claude-sonnet-4-5", "approval": "interactive"});
    assert_eq!(
        pick(subagent, &["displayTitle", "persona", "promptCount", "config"]),
        json!({"displayTitle": "Check stock", "persona": "general-purpose", "promptCount": 0, "config": config})
    );
}

#[test]
fn damage_is_bridged_and_unknown_records_are_named() {
    let mut sidecar = Sidecar::start();
    let records = [
        ask("q"),
        reply("lost"),
        ask("r"),
        system("new", json!({})),
        json!({"uuid": "n", "type": "novel"}),
        reply("b"),
    ];
    let report = sidecar.import(write_chat(&sidecar, chat(&records).replacen("\"model\":", "", 1)));
    assert_eq!(each(&report["problems"], "line"), json!([2, 3]));
    assert_eq!(report["sessions"][0]["unknownRecords"], json!({"novel": 1, "system:new": 1}));
    assert_eq!(texts(&sidecar.window(report["sessions"][0]["sessionId"].as_str().unwrap())), ["q", "r", "b"]);
}

#[test]
fn another_encoding_or_other_line_ends_give_the_same_session() {
    let text = chat(&[ask("café"), reply("完了")]);
    let utf_16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [format!("\u{feff}{text}").into_bytes(), text.replace('\n', "\r\n").into_bytes(), utf_16];
    let (mut plain, id) = imported(&[ask("café"), reply("完了")]);
    for bytes in variants {
        let mut sidecar = Sidecar::start();
        sidecar.import(write_chat(&sidecar, bytes));
        assert_eq!(sidecar.entries(&id), plain.entries(&id));
    }
}

#[cfg(unix)]
#[test]
fn a_link_to_subagents_is_not_followed() {
    let mut sidecar = Sidecar::start();
    write(
        sidecar.home.path(&format!("private/{ID}/agent-a.jsonl")),
        chat(&[with(ask("q"), json!({"isSidechain": true}))]),
    );
    let (path, link) =
        (write_chat(&sidecar, chat(&[ask("q")])), sidecar.home.path(".qwen/projects/-work-shop/subagents"));
    std::os::unix::fs::symlink(sidecar.home.path("private"), &link).unwrap();
    let report = sidecar.import(path);
    assert_eq!((each(&report["sessions"], "nativeId"), each(&report["skipped"], "path")), (json!([ID]), json!([link])));
}

#[test]
fn a_setting_moves_the_sessions_and_the_files_beside_them_give_no_warning() {
    let mut sidecar = Sidecar::start();
    write(sidecar.home.path(".qwen/settings.json"), r#"{/* mine */ "advanced": {"runtimeOutputDir": "~/run"}}"#);
    let chats = sidecar.home.path("run/projects/-work-shop/chats");
    write(chats.join(format!("archive/{ID}.jsonl")), chat(&[ask("q")]));
    write(chats.join(format!("{ID}.runtime.json")), r#"{"pid": 1}"#);
    let report = sidecar.ok("agent/import", json!({}));
    assert_eq!((each(&report["sessions"], "nativeId"), &report["problems"]), (json!([ID]), &json!([])));
    assert!(!report.to_string().contains("cannot read"), "{report}");
}

#[test]
fn a_move_names_the_new_folder_in_the_path_and_in_each_record() {
    let (mut sidecar, id) = imported(&[ask("q"), request(json!({})), reply("a")]);
    let home = sidecar.home.path("out");
    let result =
        sidecar.ok("session/export", json!({"sessionId": id, "format": "qwen-code", "path": home, "cwd": "/new/café"}));
    let (path, bytes) = files(&home).pop_first().unwrap();
    assert_eq!(path, PathBuf::from(format!(".qwen/projects/-new-caf-/chats/{ID}.jsonl")));
    let records: Value =
        serde_json::Deserializer::from_slice(&bytes).into_iter::<Value>().map(Result::unwrap).collect();
    assert_eq!(each(&records, "cwd"), json!(["/new/café", "/new/café", "/new/café", "/new/café"]));
    let command = json!(["qwen", "--resume", ID, "--approval-mode", "default", "--model=qwen3-coder-plus"]);
    assert_eq!(result["resume"]["commands"], json!([command]));
}

#[test]
fn a_file_that_the_agent_would_cut_short_is_converted_on_resuming() {
    let whole = chat(&[ask("q"), request(json!({})), reply("a")]);
    let with_gap = chat(&[ask("q"), request(json!({})), with(reply("a"), json!({"parentUuid": "lost"}))]);
    for (text, keeps_its_id) in [(whole.clone(), true), (whole + "{\"uuid\":", false), (with_gap, false)] {
        let mut sidecar = Sidecar::start();
        let folder = sidecar.home.path("shop");
        std::fs::create_dir(&folder).unwrap();
        let id = sidecar.import(write(sidecar.home.path("chat.jsonl"), text))["sessions"][0]["sessionId"].take();
        let resumed = sidecar.ok("session/resume", json!({"sessionId": id, "cwd": folder}));
        assert_eq!(resumed["nativeId"] == ID, keeps_its_id, "{resumed}");
    }
}

#[test]
fn another_agent_is_not_asked_for_a_qwen_model_as_if_it_were_openais() {
    let (mut sidecar, id) = imported(&[ask("q"), request(json!({})), reply("a")]);
    let result = sidecar.ok("session/export", json!({"sessionId": id, "format": "pi", "path": "out"}));
    assert_eq!(result["resume"]["commands"], json!([["pi", "--session", result["nativeId"]]]));
}
