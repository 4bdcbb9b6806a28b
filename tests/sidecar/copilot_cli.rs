//! The rules by which GitHub Copilot CLI's events become a session, and what an export writes for it.

use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::claude::lines;
use crate::support::{PNG, Sidecar, carried_texts, each, files, fixture, pick, texts, user, with, write};

const ID: &str = "11111111-1111-4111-8111-111111111111";
const AT: &str = "2026-01-02T03:04:05.000Z";

fn event(kind: &str, id: &str, data: Value) -> Value {
    json!({"type": kind, "data": data, "id": id, "timestamp": AT})
}

fn start() -> Value {
    let data = json!({"sessionId": ID, "version": 1, "startTime": AT, "selectedModel": "gpt-5.4"});
    event("session.start", "start", with(data, json!({"context": {"cwd": "/work/shop"}})))
}

/// A prompt whose id is also its text.
fn ask(id: &str) -> Value {
    event("user.message", id, json!({"content": id}))
}

fn reply(id: &str) -> Value {
    event("assistant.message", id, json!({"content": id}))
}

fn of_subagent(agent: &str, event: Value) -> Value {
    with(event, json!({"agentId": agent}))
}

fn in_home(sidecar: &Sidecar, below: &str) -> PathBuf {
    sidecar.home.path(&format!(".copilot/{below}"))
}

fn write_log(sidecar: &Sidecar, events: &[Value]) -> PathBuf {
    write(in_home(sidecar, &format!("session-state/{ID}/events.jsonl")), lines(&[&[start()], events].concat()))
}

fn imported(events: &[Value]) -> (Sidecar, String) {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(write_log(&sidecar, events));
    (sidecar, id)
}

/// The window's texts, and the number of prompts.
fn read(events: &[Value]) -> Value {
    let (mut sidecar, id) = imported(events);
    json!([texts(&sidecar.window(&id)), sidecar.get(&id)["promptCount"]])
}

fn recorded(name: &str) -> PathBuf {
    fixture(&format!("recorded/copilot-cli/{name}"))
}

fn tokens(usage: &Value) -> Value {
    json!([usage["inputTokens"], usage["outputTokens"], usage["cacheReadTokens"]])
}

fn children(sidecar: &mut Sidecar, id: &str) -> Vec<String> {
    serde_json::from_value(each(&sidecar.list(json!({"parentSessionId": id})), "sessionId")).unwrap()
}

fn document() -> Value {
    let call = json!({"id": "c", "type": "function", "function": {"name": "bash", "arguments": r#"{"command":"ls"}"#}});
    let messages = json!([
        {"role": "user", "content": "q\n\n<current_datetime>now</current_datetime>\n\n<reminder>\nImages.\n</reminder>"},
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "out"},
        {"role": "assistant", "content": "a"},
    ]);
    json!({"sessionId": ID, "startTime": AT, "chatMessages": messages, "timeline": [], "selectedModel": "gpt-5"})
}

fn resume(sidecar: &mut Sidecar, id: &str, more: Value) -> Value {
    std::fs::create_dir_all(sidecar.home.path("shop")).unwrap();
    let params = json!({"agent": "copilot-cli", "cwd": sidecar.home.path("shop"), "accept": ["approval"]});
    crate::resume::resume(sidecar, id, with(params, more))
}

fn events_in(path: impl AsRef<Path>) -> Vec<Value> {
    std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_prompt_is_what_was_typed_and_what_was_added_follows_it() {
    let prompt = |id: &str, typed: &str, sent: &str| {
        let sent = format!("<current_datetime>now</current_datetime>\n\n{sent}\n\n<reminder>\nTables.\n</reminder>");
        event("user.message", id, json!({"content": typed, "transformedContent": sent}))
    };
    let selection = json!({"type": "selection", "filePath": "/a.rs", "text": "fn a"});
    let events = [
        prompt("1", "plain", "plain"),
        prompt("2", "hooked", "hooked\n\ncontext"),
        prompt("3", "/tea", "Brew tea."),
        event("user.message", "4", json!({"content": "see", "attachments": [selection]})),
        event("user.message", "5", json!({"content": "skill", "source": "skill-tea"})),
        event("system.notification", "6", json!({"content": "done"})),
    ];
    let window =
        ["plain", "hooked", "context", "/tea", "Brew tea.", "see", "[attachment: /a.rs]\nfn a", "skill", "done"];
    assert_eq!(read(&events), json!([window, 4]));
}

#[test]
fn a_skill_that_is_delivered_again_has_the_text_of_its_first_use() {
    let again = json!({"source": "skill-tea", "prefix": "<", "suffix": ">"});
    let first = event("skill.invoked", "1", json!({"name": "tea", "content": "Brew."}));
    assert_eq!(
        read(&[ask("q"), first, event("skill.context_delivered_ref", "2", again)]),
        json!([["q", "<Brew.>"], 1])
    );
}

#[test]
fn a_summary_follows_the_prompts_and_precedes_what_was_said_while_it_was_made() {
    let began = |id: &str| event("session.compaction_start", id, json!({}));
    let ended = |id: &str, success: bool| {
        event("session.compaction_complete", id, json!({"success": success, "summaryContent": id}))
    };
    let mut events = vec![ask("q1"), reply("a1"), began("b1"), ended("failed", false)];
    assert_eq!(read(&events), json!([["q1", "a1"], 1]));
    events.extend([ask("q2"), began("b2"), reply("a2"), ask("q3"), ended("summary", true), reply("a3")]);
    assert_eq!(read(&events), json!([["q1", "q2", "summary", "a2", "q3", "a3"], 3]));
    events.extend([event("session.context_cleared", "c", json!({"initialMessage": "anew"})), ask("q4")]);
    assert_eq!(read(&events), json!([["anew", "q4"], 4]));
}

#[test]
fn results_follow_in_the_order_of_their_calls() {
    let requests = ["c1", "c2", "c3"].map(|id| json!({"toolCallId": id, "name": id, "arguments": {}}));
    let result = |id: &str| {
        let data = json!({"toolCallId": id, "success": true, "result": {"content": id.to_uppercase()}});
        event("tool.execution_complete", id, data)
    };
    let mut events = vec![event("assistant.message", "a", json!({"toolRequests": requests})), result("c3")];
    let mut sidecar = Sidecar::start();
    let report = sidecar.import(write_log(&sidecar, &events));
    assert_eq!(each(&report["problems"], "code"), json!(["unfinished"]));

    events.extend([result("c1"), event("abort", "x", json!({}))]);
    let (id, _) = sidecar.import_one(write_log(&sidecar, &events));
    assert_eq!(texts(&sidecar.window(&id)), ["c1", "c2", "c3", "C1", "C3"]);
}

#[test]
fn images_reasoning_failures_and_config_are_those_of_the_recording() {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(recorded("image-provider"));
    let window = sidecar.window(&id);
    let image = pick(&window[0]["content"][1], &["type", "mimeType", "name"]);
    assert_eq!(image, json!({"type": "image", "mimeType": "image/png", "name": "dot.png"}));
    let thinking = json!({"type": "thinking", "text": "THK_amber weighing it up", "signature": "bW9jaw=="});
    assert_eq!(window[1]["content"][0], with(thinking, json!({"provider": "anthropic"})));
    let results: Value = window.as_array().unwrap().iter().filter(|it| it["kind"] == "toolResult").cloned().collect();
    assert_eq!(each(&results, "isError"), json!([null, true, true]));
    assert_eq!(
        sidecar.get(&id)["config"],
        json!({"provider": "openai", "model": "gpt-5.4", "approval": "interactive"})
    );

    let allowed = event("session.permissions_changed", "p", json!({"mode": "allow-all"}));
    let (mut sidecar, id) = imported(&[allowed, ask("q")]);
    assert_eq!(
        sidecar.get(&id)["config"],
        json!({"provider": "github-copilot", "model": "gpt-5.4", "approval": "yolo"})
    );
}

#[test]
fn a_subagent_is_a_session_with_its_own_turns_and_tokens() {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(recorded("subagent-compact"));
    let child = children(&mut sidecar, &id).remove(0);
    let session = sidecar.get(&child);
    assert_eq!(
        pick(&session, &["displayTitle", "persona", "cwd", "promptCount"]),
        json!({"displayTitle": "Check stock", "persona": "general-purpose", "cwd": "/home/dev/shop", "promptCount": 0})
    );
    assert_eq!(
        each(&sidecar.window(&child), "kind"),
        json!(["message", "message", "toolCall", "toolResult", "message"])
    );
    assert_eq!(
        [tokens(&sidecar.get(&id)["usage"]), tokens(&session["usage"])],
        [json!([5600, 350, 1400]), json!([1600, 100, 400])]
    );
}

#[test]
fn subagents_that_take_turns_nest_and_grow_stay_apart() {
    let started = |agent: &str, data: Value| of_subagent(agent, event("subagent.started", agent, data));
    let mut events = vec![
        ask("q"),
        started("outer", json!({"toolCallId": "c1"})),
        of_subagent("outer", reply("o1")),
        started("inner", json!({"toolCallId": "c2", "parentId": "outer"})),
        of_subagent("inner", reply("i1")),
        started("idle", json!({"toolCallId": "c3"})),
        reply("a"),
    ];
    let (mut sidecar, id) = imported(&events);
    // Older versions name only the call.
    events.push(event("assistant.message", "o2", json!({"content": "o2", "parentToolCallId": "c1"})));
    sidecar.import(write_log(&sidecar, &events));
    let [outer] = children(&mut sidecar, &id).try_into().unwrap();
    let [inner] = children(&mut sidecar, &outer).try_into().unwrap();
    assert_eq!(
        json!([id, outer, inner].map(|id| texts(&sidecar.window(&id)))),
        json!([["q", "a"], ["o1", "o2"], ["i1"]])
    );
}

#[test]
fn totals_on_exit_count_once_whether_or_not_they_start_again() {
    let answer = |id: &str| event("assistant.message", id, json!({"content": id, "outputTokens": 5}));
    let exit = |id: &str, requests: u64| {
        let usage =
            json!({"inputTokens": 100 * requests, "outputTokens": 5 * requests, "cacheReadTokens": 20 * requests});
        event("session.shutdown", id, json!({"modelMetrics": {"m": {"requests": {"count": requests}, "usage": usage}}}))
    };
    for second_total in [2, 3] {
        let resumed = event("session.resume", "r", json!({}));
        let (mut sidecar, id) =
            imported(&[answer("a"), exit("x", 1), resumed, answer("b"), answer("c"), exit("y", second_total)]);
        assert_eq!(tokens(&sidecar.get(&id)["usage"]), json!([240, 15, 60]), "{second_total}");
    }
}

#[test]
fn a_fork_names_its_original_and_inherits_its_usage() {
    let mut sidecar = Sidecar::start();
    let report = sidecar.import(recorded("rewind-fork"));
    let [fork, original] = [0, 1].map(|index| sidecar.get(report["sessions"][index]["sessionId"].as_str().unwrap()));
    assert_eq!(json!([fork["forkedFrom"]["sessionId"], original["forkedFrom"]]), json!([original["sessionId"], null]));
    assert_eq!(tokens(&fork["usage"]), json!([800, 50, 200]));
    assert_eq!(tokens(&fork["inheritedUsage"]), tokens(&original["usage"]));
}

#[test]
fn turns_that_a_rewind_erases_stay_as_a_branch() {
    let (mut sidecar, id) = imported(&[ask("q1"), reply("a1"), ask("q2"), reply("a2")]);
    let log = write_log(&sidecar, &[ask("q1"), reply("a1"), ask("q3")]);
    assert_eq!(sidecar.import_one(log), (id.clone(), "extended".to_owned()));
    assert_eq!(texts(&sidecar.window(&id)), ["q1", "a1", "q3"]);
    assert!(sidecar.bundle(&id).contains(r#""a2""#));
}

#[test]
fn a_session_stays_one_through_all_three_layouts() {
    let mut sidecar = Sidecar::start();
    let folder = in_home(&sidecar, "");
    write(
        in_home(&sidecar, &format!("history-session-state/session_{ID}_1767323045000.json")),
        format!("{:#}", document()),
    );
    let (id, _) = sidecar.import_one(&folder);
    assert_eq!(texts(&sidecar.window(&id)), ["q", "bash", "out", "a"]);
    assert_eq!(sidecar.window(&id)[1]["input"], json!({"command": "ls"}));

    let mut events = vec![event("session.import_legacy", "l", json!({"legacySession": document()})), ask("flat")];
    write(in_home(&sidecar, &format!("session-state/{ID}.jsonl")), lines(&[&[start()], &events[..]].concat()));
    assert_eq!(sidecar.import_one(&folder), (id.clone(), "extended".to_owned()));
    events.push(ask("folder"));
    write_log(&sidecar, &events);
    assert_eq!(sidecar.import_one(&folder), (id.clone(), "extended".to_owned()));
    assert_eq!(texts(&sidecar.window(&id)), ["q", "bash", "out", "a", "flat", "folder"]);
    // The agent would refuse that file.
    assert_ne!(resume(&mut sidecar, &id, json!({}))["nativeId"], ID);
}

#[test]
fn a_flat_file_is_resumed_from_a_folder() {
    let mut sidecar = Sidecar::start();
    std::fs::create_dir_all(sidecar.home.path("shop")).unwrap();
    let here = event("session.context_changed", "c", json!({"cwd": sidecar.home.path("shop")}));
    let flat = write(in_home(&sidecar, &format!("session-state/{ID}.jsonl")), lines(&[start(), here, ask("q")]));
    let (id, _) = sidecar.import_one(&flat);
    assert_eq!(resume(&mut sidecar, &id, json!({}))["nativeId"], ID);
    assert_eq!(events_in(flat.with_extension("").join("events.jsonl")), events_in(flat));
}

#[test]
fn damage_is_reported_and_a_repeated_or_unknown_event_changes_nothing() {
    let mut sidecar = Sidecar::start();
    let log =
        write_log(&sidecar, &[ask("q"), ask("q"), event("session.new", "n", json!({})), of_subagent("s", reply("s"))]);
    write(&log, std::fs::read_to_string(&log).unwrap() + "{\"agentId\":\"s\",torn\n" + &lines(&[reply("a")]));
    let report = sidecar.import(log);
    assert_eq!(each(&report["problems"], "line"), json!([6]));
    assert_eq!(report["sessions"][0]["unknownRecords"], json!({"session.new": 1}));
    assert_eq!(texts(&sidecar.window(report["sessions"][0]["sessionId"].as_str().unwrap())), ["q", "a"]);
}

#[test]
fn another_encoding_and_other_line_ends_give_the_same_sessions() {
    let heads = |folder: &Path| {
        let mut sidecar = Sidecar::start();
        sidecar.import(folder);
        let ids = each(&sidecar.home.query("SELECT id FROM sessions ORDER BY id"), "id");
        let head = |id: &Value| pick(&sidecar.get(id.as_str().unwrap()), &["sessionId", "head", "displayTitle"]);
        ids.as_array().unwrap().iter().map(head).collect::<Value>()
    };
    for case in ["subagent-compact", "image-provider"].map(recorded) {
        let copy = tempfile::tempdir().unwrap();
        for (path, bytes) in files(&case) {
            let text = format!("\u{feff}{}", String::from_utf8(bytes).unwrap().replace('\n', "\r\n"));
            write(copy.path().join(path), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        }
        assert_eq!(heads(copy.path()), heads(&case));
    }
}

#[test]
fn only_its_own_sessions_are_taken_from_the_agents_folder() {
    let mut sidecar = Sidecar::start();
    let log = write_log(&sidecar, &[ask("q")]);
    write(log.with_file_name("files/notes.jsonl"), lines(&[ask("made by the model")]));
    write(in_home(&sidecar, "session-state/empty/events.jsonl"), lines(&[start()]));
    let of_editor = event("session.start", "s", json!({"sessionId": "chat", "vscodeVersion": "1.110.0"}));
    write(in_home(&sidecar, "session-state/chat.jsonl"), lines(&[of_editor, ask("q")]));
    let report = sidecar.ok("agent/import", json!({}));
    assert_eq!(json!([each(&report["sessions"], "nativeId"), report["problems"]]), json!([[ID], []]));
}

#[test]
fn a_conversion_has_the_title_the_image_and_the_mode() {
    let mut sidecar = Sidecar::start();
    let image = json!({"type": "image", "mimeType": "image/png", "data": PNG});
    sidecar.create("s", &[with(user("q"), json!({"content": [{"type": "text", "text": "q"}, image]}))]);
    sidecar.ok("session/patch", json!({"sessionId": "s", "title": "Tea: \"hot\""}));
    let overrides = json!({"provider": "github-copilot", "model": "gpt-5.4", "approval": "yolo"});
    let resumed = resume(&mut sidecar, "s", json!({"overrides": overrides}));
    let flag = format!("--resume={}", resumed["nativeId"].as_str().unwrap());
    assert_eq!(resumed["resume"]["commands"], json!([["copilot", flag, "--model=gpt-5.4", "--allow-all"]]));

    let mut other = Sidecar::start();
    let (id, _) = other.import_one(in_home(&sidecar, ""));
    let window = other.window(&id);
    assert_eq!(carried_texts(&window), ["NOTE", "q"]);
    assert_eq!(json!([window[1]["content"][1], other.get(&id)["title"]]), json!([image, "Tea: \"hot\""]));
}

#[test]
fn a_stricter_mode_and_a_move_are_added_to_its_own_file() {
    let allowed = event("session.permissions_changed", "p", json!({"allowAllPermissions": true}));
    let (mut original, id) = imported(&[allowed, ask("q"), reply("a")]);
    let mut sidecar = original.moved(&id);
    let resumed = resume(&mut sidecar, &id, json!({"overrides": {"approval": "interactive"}}));
    let command = json!(["copilot", format!("--resume={ID}"), "--model=gpt-5.4", "-C", sidecar.home.path("shop")]);
    assert_eq!(resumed["resume"]["commands"], json!([command]));
    let added = json!(events_in(resumed["files"][0].as_str().unwrap())[4..7]);
    let off = json!({"allowAllPermissions": false, "allowAllPermissionMode": "off"});
    assert_eq!(each(&added, "data"), json!([{"cwd": sidecar.home.path("shop")}, {"newModel": "gpt-5.4"}, off]));
}

#[test]
fn no_other_agent_is_asked_for_a_model_in_githubs_spelling() {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(recorded("tools-model"));
    let exported = sidecar.ok("session/export", json!({"sessionId": id, "format": "pi", "path": "there"}));
    assert_eq!(exported["resume"]["commands"], json!([["pi", "--session", exported["nativeId"]]]));
}
