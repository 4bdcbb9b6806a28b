//! The rules by which Claude Code's records become a session.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::claude::{ID, chat, lines, record, saying};
use crate::support::{Sidecar, each, fixture, pick, texts, with, write};

fn import(records: &[Value]) -> (Sidecar, String) {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(write(sidecar.home.path(&format!("{ID}.jsonl")), lines(records)));
    (sidecar, id)
}

fn window(records: &[Value]) -> Vec<String> {
    let (mut sidecar, id) = import(records);
    texts(&sidecar.window(&id))
}

fn user(uuid: &str, parent: &str) -> Value {
    record("user", uuid, parent)
}

fn reply(uuid: &str, parent: &str) -> Value {
    record("assistant", uuid, parent)
}

#[test]
fn a_recorded_turn_keeps_its_structure() {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(fixture("recorded/claude-code/tools"));
    let mut entries = sidecar.entries(&id).as_array().unwrap()[4..10].to_vec();
    entries.iter_mut().for_each(|entry| entry.as_object_mut().unwrap().retain(|key, _| key != "id" && key != "at"));
    let (first, second) = ("toolu_ecd2753dd7264c2e980e", "toolu_bf983268b6584eb5ab86");
    let call = |id, command| json!({"kind": "toolCall", "callId": id, "name": "Bash", "input": {"command": command, "description": "Run a check"}});
    let expected = json!([
        {
            "kind": "message", "role": "assistant",
            "content": [{"type": "thinking", "text": "THK_birch weighing it up", "signature": "bW9jaw==", "provider": "anthropic"}],
            "usage": {"inputTokens": 800, "outputTokens": 50, "cacheReadTokens": 200, "cacheWriteTokens": 0, "model": "claude-sonnet-5-6", "replyId": "msg_fcaa3c180d8b4e75b0d0"},
        },
        {"kind": "message", "role": "assistant", "content": [{"type": "text", "text": "PRE_birch let me look."}]},
        call(first, "printf 'OUT_%s ünï\\n' birch"),
        call(second, "printf 'ERR_%s\\n' birch; exit 3"),
        {"kind": "toolResult", "callId": first, "content": "OUT_birch ünï", "isError": false},
        {"kind": "toolResult", "callId": second, "content": "Exit code 3\nERR_birch", "isError": true},
    ]);
    assert_eq!(json!(entries), expected);
    assert_eq!(
        pick(&sidecar.get(&id), &["createdAt", "updatedAt", "usage", "config"]),
        json!({
            "createdAt": "2026-12-25T02:32:53.468Z", "updatedAt": "2026-12-25T02:32:54.481Z",
            "usage": {"inputTokens": 2400, "outputTokens": 150, "cacheReadTokens": 600, "cacheWriteTokens": 0, "costUsd": 0.006360000000000001},
            "config": {"provider": "anthropic", "model": "claude-sonnet-5-6", "approval": "interactive"},
        })
    );
}

#[test]
fn the_branch_is_the_one_that_the_agent_would_resume() {
    let forked = [user("q", ""), reply("a", "q"), user("old", "a"), user("new", "a")];
    let leaf = |uuid: &str, explicit: bool| json!({"type": "last-prompt", "leafUuid": uuid, "explicit": explicit});
    let cases = [
        (vec![], vec!["q", "a", "new"]),
        (vec![leaf("old", false)], vec!["q", "a", "old"]),
        (vec![leaf("a", false)], vec!["q", "a", "new"]),
        (vec![leaf("a", true)], vec!["q", "a"]),
        (vec![leaf("00000000-0000-0000-0000-000000000000", true)], vec!["q", "a", "new"]),
        (vec![record("progress", "p", "old")], vec!["q", "a", "new"]),
        (vec![with(user("side", ""), json!({"isSidechain": true}))], vec!["q", "a", "new"]),
        (vec![record("future-type", "f", "new"), reply("b", "f")], vec!["q", "a", "new", "b"]),
        (vec![saying(reply("a", "q"), json!({"content": "rewritten"}))], vec!["q", "rewritten", "new"]),
        (
            vec![reply("child", "late"), user("late", "new"), user("z", "child")],
            vec!["q", "a", "new", "late", "child", "z"],
        ),
    ];
    for (more, expected) in cases {
        assert_eq!(window(&[&forked[..], &more].concat()), expected, "{more:?}");
    }
}

#[test]
fn parallel_calls_keep_every_result_in_whatever_order_they_finish() {
    let call = |id: &str, parent| {
        saying(
            reply(id, parent),
            json!({"id": "m", "content": [{"type": "tool_use", "id": id, "name": id, "input": {}}]}),
        )
    };
    let result = |text: &str, call: &str| {
        saying(user(text, call), json!({"content": [{"type": "tool_result", "tool_use_id": call, "content": text}]}))
    };
    let records = [
        user("q", ""),
        call("c1", "q"),
        call("c2", "c1"),
        result("r2", "c2"),
        call("c3", "c2"),
        result("r3", "c3"),
        result("r1", "c1"),
        reply("done", "r3"),
    ];
    assert_eq!(window(&records), ["q", "c1", "c2", "r2", "c3", "r3", "r1", "done"]);
}

#[test]
fn a_compaction_keeps_what_its_boundary_names() {
    let cases = [
        (json!({}), vec!["summary", "next"]),
        (
            json!({"preservedMessages": {"anchorUuid": "summary", "uuids": ["q1", "a2"]}}),
            vec!["summary", "q1", "a2", "next"],
        ),
        (json!({"preservedSegment": {"headUuid": "a1", "tailUuid": "a2"}}), vec!["summary", "a1", "q2", "a2", "next"]),
        (json!({"preservedMessages": {"anchorUuid": "cut", "uuids": ["q1"]}}), vec!["q1", "summary", "next"]),
    ];
    for (metadata, expected) in cases {
        let boundary = json!({"subtype": "compact_boundary", "logicalParentUuid": "a2", "compactMetadata": metadata});
        let (mut sidecar, id) = import(&[
            user("q1", ""),
            reply("a1", "q1"),
            user("q2", "a1"),
            reply("a2", "q2"),
            with(record("system", "cut", ""), boundary),
            with(user("summary", "cut"), json!({"isCompactSummary": true})),
            user("next", "summary"),
        ]);
        assert_eq!(texts(&sidecar.window(&id)), expected);
        assert_eq!(pick(&sidecar.get(&id), &["entryCount", "promptCount"]), json!({"entryCount": 6, "promptCount": 3}));
    }
}

#[test]
fn a_prompt_typed_during_a_turn_counts_and_injected_text_does_not() {
    let queued = json!({"type": "attachment", "uuid": "u", "parentUuid": "<command-name>", "attachment": {"type": "queued_command", "prompt": "typed"}});
    let (mut sidecar, id) =
        import(&[with(user("meta", ""), json!({"isMeta": true})), user("<command-name>", "meta"), queued]);
    assert_eq!(each(&sidecar.window(&id), "synthetic"), json!([true, true, null]));
    assert_eq!(
        pick(&sidecar.get(&id), &["promptCount", "displayTitle"]),
        json!({"promptCount": 1, "displayTitle": "typed"})
    );
}

#[test]
fn a_split_reply_counts_its_final_usage_once() {
    let part = |uuid, parent, output| {
        saying(reply(uuid, parent), json!({"id": "m", "usage": {"input_tokens": 7, "output_tokens": output}}))
    };
    let (mut sidecar, id) = import(&[user("q", ""), part("a", "q", 9), part("b", "a", 9), part("c", "b", 159)]);
    assert_eq!(
        pick(&sidecar.get(&id)["usage"], &["inputTokens", "outputTokens"]),
        json!({"inputTokens": 7, "outputTokens": 159})
    );
    assert_eq!(texts(&sidecar.window(&id)), ["q", "a", "b", "c"]);
}

#[test]
fn a_fork_does_not_count_its_parents_usage_as_its_own() {
    let mut sidecar = Sidecar::start();
    sidecar.import(fixture("recorded/claude-code/fork-image"));
    let output = |session: &Value| json!([session["usage"]["outputTokens"], session["inheritedUsage"]["outputTokens"]]);
    let parent_then_fork: Value = sidecar.list(json!({})).as_array().unwrap().iter().map(output).collect();
    assert_eq!(parent_then_fork, json!([[100, null], [100, 50]]));
}

#[test]
fn an_unknown_mode_is_never_a_looser_one() {
    let modes = [
        ("bypassPermissions", "yolo"),
        ("acceptEdits", "auto"),
        ("auto", "auto"),
        ("plan", "interactive"),
        ("new", "interactive"),
    ];
    for (mode, approval) in modes {
        let (mut sidecar, id) = import(&[with(user("q", ""), json!({"permissionMode": mode})), reply("a", "q")]);
        assert_eq!(sidecar.get(&id)["config"]["approval"], approval);
        assert_eq!(sidecar.call("session/switch", json!({"sessionId": id})).is_err(), approval == "yolo");
    }
}

#[test]
fn subagents_are_found_nested_and_flat_from_a_file_a_project_or_a_home() {
    let home = crate::support::Home::new();
    let project = home.path("agents/.claude/projects/-work-shop");
    let main = write(project.join(format!("{ID}.jsonl")), chat(&["q", "a"]));
    write(project.join("agent-flat.jsonl"), chat(&["flat"]));
    write(project.join(ID).join("subagents/agent-a.jsonl"), chat(&["top"]));
    write(project.join(ID).join("subagents/workflows/w1/agent-a.jsonl"), chat(&["nested"]));
    write(project.join(ID).join("subagents/workflows/w1/agent-a.meta.json"), r#"{"agentType":"Plan","toolUseId":"t"}"#);
    write(project.join(ID).join("subagents/workflows/w1/journal.jsonl"), "{\"type\":\"started\"}\n");
    write(home.path("agents/.claude/history.jsonl"), chat(&["private"]));

    let mut bundles = Vec::new();
    for path in [main, project, home.path("agents/.claude"), home.path("agents")] {
        let mut sidecar = Sidecar::start();
        let (id, _) = sidecar.import_one(path);
        let children = sidecar.list(json!({"parentSessionId": id}));
        let describe =
            |child: &Value| json!(["displayTitle", "persona", "metadata", "promptCount"].map(|key| &child[key]));
        let mut children: Vec<_> = children.as_array().unwrap().iter().map(describe).collect();
        children.sort_by_key(Value::to_string);
        let nested = json!(["nested", "Plan", {"agentType": "Plan", "toolUseId": "t"}, 0]);
        assert_eq!(children, [json!(["flat", null, null, 0]), nested, json!(["top", null, null, 0])]);
        bundles.push(sidecar.bundle(&id));
    }
    bundles.dedup();
    assert_eq!(bundles.len(), 1);
}

#[test]
fn a_subagent_imported_alone_is_listed_until_its_session_arrives() {
    let mut sidecar = Sidecar::start();
    let (child, _) =
        sidecar.import_one(write(sidecar.home.path(&format!("p/{ID}/subagents/agent-a.jsonl")), chat(&["task"])));
    assert_eq!(each(&sidecar.list(json!({})), "sessionId"), json!([child]));
    let (parent, _) = sidecar.import_one(write(sidecar.home.path(&format!("p/{ID}.jsonl")), chat(&["q"])));
    assert_eq!(each(&sidecar.list(json!({})), "sessionId"), json!([parent]));
    assert_eq!(each(&sidecar.list(json!({"parentSessionId": parent})), "sessionId"), json!([child]));
}

#[test]
fn a_turn_that_a_late_record_cuts_off_stays_in_the_history_and_returns_with_its_branch() {
    let mut sidecar = Sidecar::start();
    let late = json!({"type": "system", "subtype": "api_error", "uuid": "late", "parentUuid": "a"});
    let mut records = vec![user("q", ""), reply("a", "q"), reply("end", "a"), late, user("next", "late")];
    let path = sidecar.home.path(&format!("{ID}.jsonl"));
    let (id, _) = sidecar.import_one(write(&path, lines(&records)));
    assert_eq!(
        [texts(&sidecar.entries(&id)), texts(&sidecar.window(&id))],
        [&["q", "a", "end", "next"][..], &["q", "a", "next"]]
    );

    records.push(user("other", "end"));
    sidecar.import_one(write(&path, lines(&records)));
    assert_eq!(texts(&sidecar.window(&id)), ["q", "a", "end", "other"]);

    // A rewind may start with bookkeeping too, and drops a prompt.
    records.extend([json!({"type": "progress", "uuid": "hook", "parentUuid": "end"}), user("instead", "hook")]);
    sidecar.import_one(write(&path, lines(&records)));
    assert_eq!(texts(&sidecar.entries(&id)), ["q", "a", "end", "instead"]);
}

#[test]
fn spilled_output_is_found_but_not_sent_and_the_todo_list_goes_back() {
    let mut sidecar = Sidecar::start();
    let spilling = |file: &str| {
        let note = format!(
            "<persisted-output>\nOutput too large. Full output saved to: /x/{ID}/tool-results/{file}\n\nPreview"
        );
        let result = json!({"content": [{"type": "tool_result", "tool_use_id": "c", "content": note}]});
        lines(&[user("q", ""), saying(user("r", "q"), result), reply("a", "r")])
    };
    let (home, project) = (sidecar.home.path("home"), ".claude/projects/-work-shop");
    write(home.join(format!("{project}/{ID}.jsonl")), spilling("own.txt"));
    write(home.join(format!("{project}/{ID}/subagents/agent-a.jsonl")), spilling("kid.txt"));
    write(home.join(format!("{project}/{ID}/tool-results/kid.txt")), "quince");
    write(home.join(format!(".claude/tasks/{ID}/1.json")), r#"{"subject": "Prune", "status": "pending"}"#);
    let (id, _) = sidecar.import_one(&home);
    // The file may come later than the line that names it.
    write(home.join(format!("{project}/{ID}/tool-results/own.txt")), "medlar");
    assert_eq!(sidecar.import_one(&home), (id.clone(), "extended".to_owned()));

    for query in ["medlar", "quince"] {
        assert_eq!(
            sidecar.all("session/search", json!({"query": query}), "hits").as_array().unwrap().len(),
            1,
            "{query}"
        );
    }
    assert!(!sidecar.window(&id).to_string().contains("medlar"));
    assert_eq!(sidecar.branches(&id).len(), 1);
    sidecar.ok("session/export", json!({"sessionId": id, "format": "claude-code", "path": "back"}));
    assert!(crate::support::files(&sidecar.home.path("back")) == crate::support::files(&home));

    sidecar.append(&id, &[crate::support::user("here")]);
    write(home.join(format!("{project}/{ID}/tool-results/own.txt")), "rewritten");
    assert_eq!(sidecar.import_one(&home), (id, "extended".to_owned()));
}

#[test]
fn a_session_that_the_agent_has_moved_goes_back_as_it_is() {
    let (mut sidecar, home) = (Sidecar::start(), fixture("reported/claude-relocated/home"));
    let (id, _) = sidecar.import_one(&home);
    sidecar.ok("session/export", json!({"sessionId": id, "format": "claude-code", "path": "back"}));
    assert!(crate::support::files(&sidecar.home.path("back")) == crate::support::files(&home));
}
