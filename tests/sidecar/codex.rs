//! Codex's own rules: threads that span files, usage, modes, old versions, and the shared index of titles.

use crate::support::carried_texts;
use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::recorded::{cases, import};
use crate::support::claude::lines;
use crate::support::{Sidecar, assistant, each, files, fixture, handoff, pick, texts, user, with, write};

const INDEX: &str = ".codex/session_index.jsonl";

fn thread(number: u8) -> String {
    format!("00000000-0000-7000-8000-{number:012}")
}

fn record(kind: &str, payload: Value) -> Value {
    json!({"timestamp": "2026-03-01T10:00:00.000Z", "type": kind, "payload": payload})
}

fn meta(number: u8, more: Value) -> Value {
    record("session_meta", with(json!({"id": thread(number), "timestamp": "2026-03-01T10:00:00Z", "cwd": "/w"}), more))
}

fn continuing(rollout: u8, end: u64) -> Value {
    json!({"history_base": {"thread_id": thread(rollout), "end_ordinal_exclusive": end}})
}

fn say(role: &str, text: &str) -> Value {
    record("response_item", json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}))
}

fn ask(text: &str) -> Value {
    say("user", text)
}

fn total(input: u64, last: u64) -> Value {
    let info = json!({"total_token_usage": {"input_tokens": input}, "last_token_usage": {"input_tokens": last}});
    record("event_msg", json!({"type": "token_count", "info": info}))
}

/// Writes a rollout named after `ids`, a thread's and perhaps a segment's, each on a day of its own.
fn rollout(sidecar: &Sidecar, ids: &[u8], records: &[Value]) -> PathBuf {
    let first = records[0]["payload"]["history_base"]["end_ordinal_exclusive"].as_u64().unwrap_or(0);
    let numbered: Vec<_> = (first..).zip(records).map(|(n, each)| with(each.clone(), json!({"ordinal": n}))).collect();
    let (day, ids) = (ids[ids.len() - 1], ids.iter().map(|&id| thread(id)).collect::<Vec<_>>().join("_"));
    let path = format!("h/.codex/sessions/2026/03/{day:02}/rollout-2026-03-{day:02}T10-00-00-{ids}.jsonl");
    write(sidecar.home.path(&path), lines(&numbered))
}

fn case(name: &str) -> (PathBuf, Value) {
    cases().into_iter().find(|(home, _)| *home == fixture("recorded").join("codex").join(name)).unwrap()
}

fn export(sidecar: &mut Sidecar, id: &str, home: &Path) -> Value {
    sidecar.ok("session/export", json!({"sessionId": id, "format": "codex", "path": home}))
}

/// A session's own and inherited input tokens.
fn input_tokens(sidecar: &mut Sidecar, id: &str) -> Value {
    let session = sidecar.get(id);
    json!([session["usage"]["inputTokens"], session["inheritedUsage"]["inputTokens"]])
}

#[test]
fn each_recorded_request_is_counted_once_and_for_the_thread_that_made_it() {
    let totals = [
        ("legacy-compact", json!([5600, null])),
        ("revert", json!([3200, null])),
        ("fork-rename-model", json!([1600, 2400])),
        ("fork-of-fork", json!([800, 2400])),
    ];
    for (name, totals) in totals {
        let ((home, expected), mut sidecar) = (case(name), Sidecar::start());
        let id = import(&mut sidecar, &home, &expected);
        assert_eq!(input_tokens(&mut sidecar, &id), totals, "{name}");
    }
}

#[test]
fn one_file_brings_its_ancestors_subagents_and_title() {
    for name in ["fork-of-fork", "revert", "subagent"] {
        let ((home, expected), mut whole, mut single) = (case(name), Sidecar::start(), Sidecar::start());
        let id = import(&mut whole, &home, &expected);
        assert_eq!(single.import_one(home.join(expected["transcript"].as_str().unwrap())).0, id);
        assert!(single.bundle(&id) == whole.bundle(&id), "{name}");

        let (out, mut original) = (single.home.path("out"), files(&home));
        export(&mut single, &id, &out);
        original.remove(Path::new("expected.json"));
        assert!(files(&out) == original, "{name}");
    }
}

#[test]
fn reverts_extend_a_thread_and_leave_dead_branches() {
    let mut sidecar = Sidecar::start();
    let first = rollout(&sidecar, &[1], &[meta(1, json!({})), ask("a"), ask("b")]);
    let (id, _) = sidecar.import_one(&first);
    let reverts = [(2, continuing(1, 2), vec!["a", "c2", "d2"]), (3, continuing(2, 4), vec!["a", "c2", "c3", "d3"])];
    for (segment, base, window) in reverts.into_iter().chain([(4, json!({}), vec!["c4", "d4"])]) {
        let records = [meta(1, base), ask(&format!("c{segment}")), ask(&format!("d{segment}"))];
        let newest = rollout(&sidecar, &[1, segment], &records);
        assert_eq!(sidecar.import_one(&first), (id.clone(), "extended".to_owned()));
        assert_eq!(texts(&sidecar.window(&id)), window);

        let out = sidecar.home.path(&format!("out{segment}"));
        assert!(export(&mut sidecar, &id, &out)["files"][0].as_str().unwrap().ends_with(&format!("{segment}.jsonl")));
        assert!(files(&out) == files(&sidecar.home.path("h")), "{newest:?}");
    }
    assert_eq!(sidecar.get(&id)["promptCount"], 8);
}

#[test]
fn a_renamed_revert_gets_its_id_back_from_the_file_that_continues_it() {
    let mut sidecar = Sidecar::start();
    // A real id starts with the time of the revert, here some seconds after 2026-03-01T10:00:00Z.
    let made_at = |second: u64| {
        let millis = (1_772_359_200 + second) * 1000;
        format!("{:08x}-{:04x}-7000-8000-000000000000", millis >> 16, millis & 0xffff)
    };
    let after = |base: &str, end, second| {
        let base = json!({"thread_id": base, "end_ordinal_exclusive": end});
        meta(1, json!({"history_base": base, "timestamp": format!("2026-03-01T10:00:0{second}Z")}))
    };
    rollout(&sidecar, &[1], &[meta(1, json!({})), ask("a"), ask("b")]);
    let second = rollout(&sidecar, &[1, 2], &[after(&thread(1), 2, 1), ask("c"), ask("d")]);
    let third = rollout(&sidecar, &[1, 3], &[after(&made_at(1), 4, 2), ask("e")]);
    std::fs::rename(&second, second.with_file_name("renamed.jsonl")).unwrap();
    std::fs::rename(&third, third.to_str().unwrap().replace(&thread(3), &made_at(2))).unwrap();

    let (session, _) = sidecar.import_one(sidecar.home.path("h"));
    assert_eq!(texts(&sidecar.window(&session)), ["a", "c", "e"]);
    let out = sidecar.home.path("out");
    let written = export(&mut sidecar, &session, &out)["files"].to_string();
    assert!(written.contains(&format!("{}_{}.jsonl", thread(1), made_at(1))), "{written}");
}

#[test]
fn what_an_ancestor_gains_does_not_touch_its_fork() {
    let mut sidecar = Sidecar::start();
    let parent = rollout(&sidecar, &[1], &[meta(1, json!({})), ask("a")]);
    let fork =
        rollout(&sidecar, &[2], &[meta(2, with(continuing(1, 2), json!({"forked_from_id": thread(1)}))), ask("b")]);
    let ((origin, _), (id, _)) = (sidecar.import_one(&parent), sidecar.import_one(&fork));
    let before = sidecar.snapshot(&id);
    let shared = sidecar.entries(&origin)[0]["id"].take();
    assert_eq!(before["session"]["forkedFrom"], json!({"sessionId": origin, "entryId": shared}));

    let grown = std::fs::read_to_string(&parent).unwrap() + "{\"torn\n" + &lines(&[ask("later")]);
    write(&parent, &grown);
    std::fs::remove_file(&fork).unwrap();
    let home = sidecar.home.path("h");
    export(&mut sidecar, &id, &home);
    assert_eq!(std::fs::read_to_string(&parent).unwrap(), grown);
    assert_eq!(sidecar.import(&fork)["problems"], json!([]));
    assert_eq!(sidecar.snapshot(&id), before);
}

#[test]
fn a_history_that_cannot_be_put_together_is_refused() {
    let mut sidecar = Sidecar::start();
    rollout(&sidecar, &[1], &[meta(1, json!({})), ask("a")]);
    rollout(&sidecar, &[2], &[meta(2, continuing(3, 1))]);
    let faults = [
        (3, continuing(2, 1), "in a circle".to_owned()),
        (4, continuing(9, 1), format!("rollout-*{}.jsonl, which is missing", thread(9))),
        (5, continuing(1, 7), "its first 7 records, but it has fewer".to_owned()),
        (6, json!({"parent_thread_id": thread(6)}), "a subagent of itself".to_owned()),
    ];
    for (number, fields, cause) in faults {
        let path = rollout(&sidecar, &[number], &[meta(number, fields), ask("b")]);
        let error = sidecar.error("session/import", json!({"path": path}));
        assert!(error["message"].as_str().unwrap().contains(&cause), "{error}");
    }
    assert_eq!(sidecar.list(json!({})), json!([]));
}

#[cfg(unix)]
#[test]
fn an_ancestor_is_found_in_the_archive_but_not_behind_a_link() {
    let mut sidecar = Sidecar::start();
    let parent = rollout(&sidecar, &[1], &[meta(1, json!({})), ask("a")]);
    let fork = rollout(&sidecar, &[2], &[meta(2, continuing(1, 2)), ask("b")]);
    let (name, bytes) = (parent.file_name().unwrap(), std::fs::read(&parent).unwrap());
    std::fs::remove_file(&parent).unwrap();
    std::os::unix::fs::symlink(write(sidecar.home.path("outside").join(name), &bytes), &parent).unwrap();
    assert_eq!(sidecar.refusal("session/import", json!({"path": fork}))[0], "importFailed");

    let archived = write(sidecar.home.path("h/.codex/archived_sessions").join(name), &bytes);
    let ((id, _), (origin, _)) = (sidecar.import_one(&fork), sidecar.import_one(&archived));
    assert_eq!(texts(&sidecar.window(&id)), ["a", "b"]);
    let out = sidecar.home.path("out");
    let commands = json!([["codex", "unarchive", thread(1)], ["codex", "resume", thread(1), "--sandbox=read-only"]]);
    assert_eq!(export(&mut sidecar, &origin, &out)["resume"]["commands"], commands);
}

#[test]
fn a_legacy_file_is_rolled_back_compacted_and_counted_by_its_totals() {
    let mut sidecar = Sidecar::start();
    let records = [
        meta(1, json!({})),
        ask("<environment_context>x</environment_context>"),
        ask("a"),
        total(100, 100),
        total(100, 100),
        say("assistant", "reply"),
        ask("undone"),
        ask("<turn_aborted>"),
        total(250, 150),
        record("event_msg", json!({"type": "thread_rolled_back", "num_turns": 1})),
        ask("b"),
        record("compacted", json!({"message": "summary"})),
        total(30, 30),
        record("novelty", json!({})),
        ask("c"),
    ];
    let imported = sidecar.import(write(sidecar.home.path("renamed.jsonl"), lines(&records)))["sessions"][0].take();
    let id = imported["sessionId"].as_str().unwrap();
    assert_eq!(texts(&sidecar.window(id)), ["a", "b", "summary", "c"]);
    assert_eq!(input_tokens(&mut sidecar, id), json!([280, null]));
    assert_eq!(json!([sidecar.get(id)["promptCount"], imported["unknownRecords"]]), json!([4, {"novelty": 1}]));
}

#[test]
fn a_legacy_fork_inherits_the_usage_that_it_copied() {
    let mut sidecar = Sidecar::start();
    let own_turn = record("event_msg", json!({"type": "task_started", "turn_id": thread(3)}));
    let own = meta(2, json!({"forked_from_id": thread(1)}));
    let records = [own, meta(1, json!({})), ask("a"), total(100, 100), own_turn, ask("b"), total(130, 30)];
    let (id, _) = sidecar.import_one(rollout(&sidecar, &[2], &records));
    assert_eq!(input_tokens(&mut sidecar, &id), json!([30, 100]));
}

#[test]
fn the_earliest_files_have_no_envelopes() {
    let mut sidecar = Sidecar::start();
    let records = [
        json!({"id": thread(1), "timestamp": "2025-08-01T10:00:00Z", "instructions": null}),
        json!({"record_type": "state"}),
        ask("a")["payload"].take(),
        json!({"type": "function_call", "name": "shell", "call_id": "c", "arguments": "{broken"}),
        json!({"type": "function_call_output", "call_id": "c", "output": {"content": "no", "success": false}}),
    ];
    let (id, _) = sidecar.import_one(write(sidecar.home.path("old.jsonl"), lines(&records)));
    let window = sidecar.window(&id);
    assert_eq!(texts(&window), ["a", "shell", "no"]);
    assert_eq!(json!([window[1]["input"], window[2]["isError"]]), json!(["{broken", true]));
}

#[test]
fn a_replacement_history_is_the_window_even_where_it_differs_from_the_log() {
    let mut sidecar = Sidecar::start();
    let kept = [ask("short…"), ask("again"), ask("again"), ask("summary")].map(|mut line| line["payload"].take());
    let compacted = record("compacted", json!({"message": "summary", "replacement_history": kept}));
    let records = [meta(1, json!({})), ask("shortened"), ask("again"), say("assistant", "x"), ask("again"), compacted];
    let (id, _) = sidecar.import_one(rollout(&sidecar, &[1], &records));
    assert_eq!(texts(&sidecar.window(&id)), ["short…", "again", "again", "summary"]);
    assert_eq!(sidecar.get(&id)["promptCount"], 3);
}

#[test]
fn unknown_modes_are_the_strictest() {
    let modes = [
        (json!("never"), "danger-full-access", "yolo", "fullAccess"),
        (json!("on-request"), "workspace-write", "auto", "workspaceWrite"),
        (json!("untrusted"), "read-only", "interactive", "readOnly"),
        (json!({"granular": {}}), "novel", "interactive", "readOnly"),
    ];
    let mut sidecar = Sidecar::start();
    for (number, (policy, mode, approval, sandbox)) in (1..).zip(modes) {
        let context = json!({"model": "m", "approval_policy": policy, "sandbox_policy": {"type": mode}});
        let records = [meta(number, json!({})), ask("a"), record("turn_context", context)];
        let (id, _) = sidecar.import_one(rollout(&sidecar, &[number], &records));
        let config = json!({"provider": "openai", "model": "m", "approval": approval, "sandbox": sandbox});
        assert_eq!(sidecar.get(&id)["config"], config);
    }
}

#[test]
fn a_changed_config_goes_back_without_counting_usage_again() {
    let ((home, expected), mut sidecar) = (case("revert"), Sidecar::start());
    let id = import(&mut sidecar, &home, &expected);
    sidecar
        .ok("session/switch", json!({"sessionId": id, "overrides": {"provider": "openai", "approval": "interactive"}}));
    let (before, out) = (sidecar.get(&id), sidecar.home.path("out"));
    export(&mut sidecar, &id, &out);
    sidecar.import(&out);
    assert_eq!(pick(&sidecar.get(&id), &["usage", "config"]), pick(&before, &["usage", "config"]));

    let mut other = Sidecar::start();
    let copy = import(&mut other, &out, &expected);
    assert_eq!(other.get(&copy)["config"], with(before["config"].clone(), json!({"provider": "mock"})));
}

#[test]
fn a_conversion_reads_back_alike_and_only_adds_to_the_index() {
    let mut sidecar = Sidecar::start();
    let config = json!({"provider": "openai", "model": "gpt-5.5", "approval": "auto", "sandbox": "fullAccess"});
    sidecar.ok("session/create", json!({"sessionId": "s", "cwd": "/w", "title": "Mine", "config": config}));
    let summary = handoff("summary", json!({"keep": ["kept", "summary"]}));
    sidecar.append("s", &[user("kept"), assistant("gone"), summary, with(user("hint"), json!({"synthetic": true}))]);
    let (home, theirs) = (sidecar.home.path("h"), r#"{"id":"other","thread_name":"Theirs"}"#);
    write(home.join(INDEX), theirs);

    let result = export(&mut sidecar, "s", &home);
    let id = &result["nativeId"];
    let flags = ["--ask-for-approval=on-request", "--sandbox=workspace-write", "--model=gpt-5.5"];
    assert_eq!(result["resume"]["commands"], json!([["codex", "resume", id, flags[0], flags[1], flags[2]]]));
    sidecar.ok("session/export", json!({"sessionId": "s", "format": "codex", "path": home, "overwrite": true}));
    let index = std::fs::read_to_string(home.join(INDEX)).unwrap();
    let index: Value = index.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    assert_eq!([each(&index, "id"), each(&index, "thread_name")], [json!(["other", id]), json!(["Theirs", "Mine"])]);

    let mut other = Sidecar::start();
    let (copy, _) = other.import_one(&home);
    assert_eq!(carried_texts(&other.window(&copy)), ["NOTE", "kept", "summary", "hint"]);
    assert_eq!(each(&other.window(&copy), "kind"), json!(["message", "message", "anchor", "message"]));
    assert_eq!(pick(&other.get(&copy), &["title", "promptCount"]), json!({"title": "Mine", "promptCount": 1}));
    let out = other.home.path("out");
    export(&mut other, &copy, &out);
    assert!(!std::fs::read_to_string(out.join(INDEX)).unwrap().contains("Theirs"));
}

#[test]
fn a_rollout_that_is_compressed_later_is_unchanged_and_a_cut_one_is_an_error() {
    let (mut sidecar, case) = (Sidecar::start(), fixture("reported/codex-ide-title/home"));
    let (id, _) = sidecar.import_one(&case);
    let (name, plain) = crate::support::files(&case).pop_first().unwrap();
    let (path, packed) =
        (sidecar.home.path(&format!("{}.zst", name.display())), zstd::encode_all(&plain[..], 0).unwrap());
    assert_eq!(sidecar.import_one(write(&path, &packed)), (id, "unchanged".to_owned()));
    write(&path, &packed[..packed.len() - 9]);
    assert_eq!(sidecar.error("session/import", json!({"path": path}))["data"]["problems"][0]["code"], "unreadable");
}
