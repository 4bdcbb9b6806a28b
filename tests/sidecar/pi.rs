//! The rules by which pi's records become a session, and a session becomes pi's records.

use std::path::PathBuf;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::claude::lines;
use crate::support::{Sidecar, assistant, config, each, fixture, handoff, pick, texts, user, with, write};

const AT: &str = "2026-01-31T09:30:00.000Z";

fn header() -> Value {
    json!({"type": "session", "version": 3, "id": "s1", "timestamp": AT, "cwd": "/work/shop"})
}

fn record(kind: &str, id: &str, parent: &str, fields: Value) -> Value {
    with(json!({"type": kind, "id": id, "parentId": (!parent.is_empty()).then_some(parent), "timestamp": AT}), fields)
}

/// A prompt whose id is also its text, with `fields` set in its message.
fn message(id: &str, parent: &str, fields: Value) -> Value {
    record("message", id, parent, json!({"message": with(json!({"role": "user", "content": id}), fields)}))
}

fn ask(id: &str, parent: &str) -> Value {
    message(id, parent, json!({}))
}

fn model(id: &str, parent: &str) -> Value {
    record("model_change", id, parent, json!({"provider": "openai", "modelId": id}))
}

fn save(sidecar: &Sidecar, text: impl AsRef<[u8]>) -> PathBuf {
    write(sidecar.home.path("2026-01-31T09-30-00-000Z_s1.jsonl"), text)
}

fn import(records: &[Value]) -> (Sidecar, String) {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(save(&sidecar, lines(&[&[header()], records].concat())));
    (sidecar, id)
}

fn exported_records(sidecar: &mut Sidecar, id: &str) -> (Vec<Value>, Value) {
    let result =
        sidecar.ok("session/export", json!({"sessionId": id, "format": "pi", "path": "out", "overwrite": true}));
    let text = std::fs::read_to_string(result["files"][0].as_str().unwrap()).unwrap();
    (text.lines().map(|line| serde_json::from_str(line).unwrap()).collect(), result)
}

#[test]
fn the_last_record_or_a_leaf_line_selects_the_branch_and_its_model() {
    let tree = [model("m1", ""), ask("q", "m1"), model("m2", "q"), ask("old", "m2"), ask("new", "q")];
    let leaf = |target: Value| json!({"type": "leaf", "targetId": target});
    let cases = [
        (vec![], json!([["q", "new"], "m1"])),
        (vec![leaf(json!("old"))], json!([["q", "old"], "m2"])),
        (vec![leaf(json!(null))], json!([[], null])),
        (vec![record("label", "l", "m2", json!({}))], json!([["q"], "m2"])),
        (vec![record("branch_summary", "b", "q", json!({"summary": "tried"}))], json!([["q", "tried"], "m1"])),
        ([&[header()], &tree[..], &[ask("more", "new")]].concat(), json!([["q", "new", "more"], "m1"])),
    ];
    for (more, expected) in cases {
        let (mut sidecar, id) = import(&[&tree[..], &more].concat());
        assert_eq!(json!([texts(&sidecar.window(&id)), sidecar.get(&id)["config"]["model"]]), expected, "{more:?}");
    }
}

#[test]
fn a_compaction_keeps_from_a_record_on_its_own_branch() {
    let cases = [
        ("a", vec!["sum", "a", "b", "c"]),
        ("m", vec!["sum", "b", "c"]),
        ("aside", vec!["sum", "c"]),
        ("absent", vec!["sum", "c"]),
    ];
    for (first, expected) in cases {
        let compaction = record("compaction", "k", "b", json!({"summary": "sum", "firstKeptEntryId": first}));
        let (mut sidecar, id) =
            import(&[ask("a", ""), ask("aside", "a"), model("m", "a"), ask("b", "m"), compaction, ask("c", "k")]);
        assert_eq!(texts(&sidecar.window(&id)), expected, "{first}");
    }
}

#[test]
fn version_1_goes_by_position_and_is_the_same_session_once_migrated() {
    let head = json!({"type": "session", "id": "s1", "timestamp": AT, "cwd": "/w", "provider": "p", "modelId": "m", "thinkingLevel": "off"});
    let say = |text: &str| json!({"type": "message", "timestamp": AT, "message": {"role": "user", "content": text}});
    let compaction = json!({"type": "compaction", "timestamp": AT, "summary": "sum", "firstKeptEntryIndex": 2});
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(save(&sidecar, lines(&[head.clone(), say("a"), say("b"), compaction])));
    assert_eq!(texts(&sidecar.window(&id)), ["sum", "b"]);
    assert_eq!(sidecar.get(&id)["config"], json!({"provider": "p", "model": "m", "approval": "interactive"}));

    let mut other = sidecar.moved(&id);
    other.append(&id, &[user("here")]);
    let path = exported_records(&mut other, &id).1["files"][0].take();
    let mut third = Sidecar::start();
    third.import(path.as_str().unwrap());
    assert_eq!(texts(&third.window(&id)), ["sum", "b", "here"]);

    let compaction = record("compaction", "k", "b", json!({"summary": "sum", "firstKeptEntryId": "b"}));
    let migrated = [with(head, json!({"version": 3})), ask("a", ""), ask("b", "a"), compaction, ask("c", "k")];
    assert_eq!(sidecar.import_one(save(&sidecar, lines(&migrated))), (id.clone(), "extended".to_owned()));
    assert_eq!(texts(&sidecar.window(&id)), ["sum", "b", "c"]);
}

#[test]
fn only_what_the_agent_sends_is_in_the_window_and_only_prompts_count() {
    let shell = |command, hidden| json!({"role": "bashExecution", "command": command, "output": "out", "exitCode": 2, "excludeFromContext": hidden});
    let (mut sidecar, id) = import(&[
        ask("q", ""),
        message("cut", "q", json!({"role": "assistant", "stopReason": "aborted"})),
        message("b1", "cut", shell("ls", false)),
        message("b2", "b1", shell("env", true)),
        message("hook", "b2", json!({"role": "hookMessage"})),
        record("custom", "state", "hook", json!({"data": 1})),
        record("custom_message", "c", "state", json!({"content": "note", "customType": "x"})),
    ]);
    assert_eq!(texts(&sidecar.window(&id)), ["q", "$ ls\nout\n[exit code 2]", "hook", "note"]);
    assert_eq!(each(&sidecar.entries(&id), "excluded"), json!([null, true, null, true, null, null]));
    assert_eq!(sidecar.get(&id)["promptCount"], 1);
}

#[test]
fn reasoning_names_its_signer_and_a_cost_of_zero_is_no_price() {
    let signature = json!({"type": "reasoning", "id": "rs_1", "encrypted_content": "sealed"}).to_string();
    let content = json!([{"type": "thinking", "thinking": "hm", "thinkingSignature": signature}]);
    let usage = json!({"input": 5, "output": 1, "cost": {"total": 0}});
    let reply = json!({"role": "assistant", "provider": "openai", "model": "own", "content": content, "usage": usage});
    let (mut sidecar, id) = import(&[message("a", "", reply)]);
    assert_eq!(
        sidecar.entries(&id)[0]["content"],
        json!([{"type": "thinking", "text": "hm", "signature": "sealed", "provider": "openai", "id": "rs_1"}])
    );
    assert_eq!(
        pick(&sidecar.get(&id)["usage"], &["inputTokens", "costUsd"]),
        json!({"inputTokens": 5, "costUsd": null})
    );
}

#[test]
fn a_fork_names_its_origin_and_counts_only_its_own_usage() {
    let mut sidecar = Sidecar::start();
    let ids = each(&sidecar.import(fixture("recorded/pi/fork"))["sessions"], "sessionId");
    let [parent, fork] = [0, 1].map(|index| sidecar.get(ids[index].as_str().unwrap()));
    assert_eq!(fork["forkedFrom"], json!({"sessionId": ids[0]}));
    let tokens = [&parent["usage"], &fork["inheritedUsage"], &fork["usage"]].map(|usage| &usage["inputTokens"]);
    assert_eq!(json!(tokens), json!([3200, 2400, 800]));
    let own = json!({"inputTokens": 800, "outputTokens": 50, "cacheReadTokens": 200, "cacheWriteTokens": 0});
    let reported = sidecar.entries(ids[1].as_str().unwrap())[8]["usage"]["costUsd"].take();
    assert_eq!(fork["usage"], with(own, json!({"costUsd": reported})));
}

#[test]
fn damage_is_reported_and_bridged() {
    let [head, a, c] = [header(), ask("a", ""), ask("c", "b")].map(|record| lines(&[record]));
    let cut = "{\"type\":\"se\n";
    let cases = [
        (format!("{head}{a}{cut}{c}"), json!([3]), vec!["a", "c"]),
        (format!("{head}{a}{c}"), json!([3]), vec!["a", "c"]),
        (format!("{cut}{a}"), json!([1]), vec!["a"]),
        (format!("{a}{c}"), json!([1, 2]), vec!["a", "c"]),
    ];
    for (text, problem_lines, window) in cases {
        let mut sidecar = Sidecar::start();
        let report = sidecar.import(save(&sidecar, &text));
        assert_eq!(each(&report["problems"], "line"), problem_lines, "{text}");
        assert_eq!(report["sessions"][0]["nativeId"], "s1");
        assert_eq!(texts(&sidecar.window(report["sessions"][0]["sessionId"].as_str().unwrap())), window);
    }
}

#[test]
fn a_conversion_says_that_pi_never_asks_and_holds_a_read_only_sandbox() {
    let mut sidecar = Sidecar::start();
    let config = with(config(), json!({"sandbox": "readOnly"}));
    sidecar.ok("session/create", json!({"sessionId": "s", "cwd": "/w", "title": "T", "config": config}));
    sidecar.append("s", &[handoff("sum", json!({})), user("q"), assistant("a")]);
    let (records, result) = exported_records(&mut sidecar, "s");
    assert_eq!(
        each(&json!(records), "type"),
        json!(["session", "session_info", "model_change", "compaction", "custom_message", "message", "message"])
    );
    assert_eq!(records[6]["message"]["usage"]["cost"]["total"], 0);
    assert_eq!(
        result["losses"],
        json!([
            "approval is not kept: pi never asks before it runs a tool",
            "pi has no sandbox, so the resume command limits it to reading",
        ])
    );
    assert_eq!(
        result["resume"]["commands"],
        json!([[
            "pi",
            "--session",
            result["nativeId"],
            "--model",
            "anthropic/model-a",
            "--tools",
            "read,grep,find,ls"
        ]])
    );

    let more = ask("more", records[6]["id"].as_str().unwrap());
    let path = write(result["files"][0].as_str().unwrap(), lines(&[records, vec![more]].concat()));
    assert_eq!(sidecar.import_one(path), ("s".to_owned(), "extended".to_owned()));
    assert_eq!(texts(&sidecar.window("s")), ["sum", "q", "a", "more"]);
}

#[test]
fn an_id_that_looks_like_a_path_reaches_neither_a_file_name_nor_the_command() {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(save(&sidecar, lines(&[with(header(), json!({"id": "../x"})), ask("a", "")])));
    let path = sidecar.home.path("out/.pi/agent/sessions/--work-shop--/2026-01-31T09-30-00-000Z_---x.jsonl");
    assert_eq!(exported_records(&mut sidecar, &id).1["resume"]["commands"], json!([["pi", "--session", path]]));
}

#[test]
fn records_in_a_json_array_are_refused_and_not_taken_for_an_empty_session() {
    let mut sidecar = Sidecar::start();
    let path = save(&sidecar, format!("{:#}", json!([header(), ask("a", "")])));
    assert_eq!(
        each(&sidecar.error("session/import", json!({"path": path}))["data"]["problems"], "message"),
        json!(["it is one JSON document, but a pi session has one record a line"])
    );
}

#[test]
fn an_edit_holds_on_its_branch_only_and_the_history_keeps_what_it_replaced() {
    let mut sidecar = Sidecar::start();
    let said = |id: &str, parent: Option<&str>| json!({"type": "message", "id": id, "parentId": parent, "message": {"role": "user", "content": id}});
    let edit = |id, parent, target, replacement| json!({"type": "context_edit", "id": id, "parentId": parent, "targetId": target, "replacement": replacement});
    let mut records = vec![
        json!({"type": "session", "version": 3, "id": "s", "cwd": "/w"}),
        said("one", None),
        said("two", Some("one")),
    ];
    let steps = [
        (edit("e1", "two", "one", json!({"content": "short"})), &["short", "two"][..]),
        (edit("e2", "e1", "two", Value::Null), &["short"]),
        (said("aside", Some("two")), &["one", "two", "aside"]),
        (said("back", Some("e2")), &["short", "back"]),
    ];
    let mut id = String::new();
    for (record, window) in steps {
        records.push(record);
        id = sidecar.import_one(write(sidecar.home.path("pi.jsonl"), crate::support::claude::lines(&records))).0;
        assert_eq!(texts(&sidecar.window(&id)), window);
    }
    assert_eq!(sidecar.entries(&id)[2]["data"], json!({"replaced": "one"}));
    sidecar.assert_durable(&id);
}

#[test]
fn the_session_folder_setting_is_followed_in_both_directions() {
    let mut sidecar = Sidecar::start();
    write(sidecar.home.path(".pi/agent/settings.json"), r#"{"sessionDir": "~/chats"}"#);
    let (name, bytes) =
        crate::support::files(&fixture("reported/pi-session-dir/home/pi-sessions")).pop_first().unwrap();
    write(sidecar.home.path("chats").join(name), bytes);
    assert_eq!(sidecar.ok("agent/import", json!({}))["sessions"][0]["status"], "created");

    sidecar.create("s", &[crate::support::user("q")]);
    let resumed =
        sidecar.ok("session/resume", json!({"sessionId": "s", "agent": "pi", "cwd": sidecar.home.path("chats")}));
    assert_eq!(
        std::path::Path::new(resumed["files"][0].as_str().unwrap()).parent().unwrap(),
        sidecar.home.path("chats")
    );
}
