//! Carrying a session between agents: what the next model is told, and what is found on coming back.
//!
//! `tests/agents/carry.py` does the same with the real agents.

use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::claude::{self, lines, record, saying};
use crate::support::{Sidecar, carried_texts, each, native, pick, texts, with, write};

/// A session that began in Claude Code, in a folder that exists.
struct Trip {
    sidecar: Sidecar,
    id: String,
    original: PathBuf,
}

impl Trip {
    /// Each record is a kind and its content, and follows the one before it.
    fn start(model: &str, records: &[(&str, Value)]) -> Self {
        let mut sidecar = Sidecar::start();
        let shop = sidecar.home.path("shop");
        std::fs::create_dir(&shop).unwrap();
        let compose = |(index, (kind, content)): (usize, &(&str, Value))| {
            let parent = index.checked_sub(1).map(|before| before.to_string()).unwrap_or_default();
            let record = saying(record(kind, &index.to_string(), &parent), json!({"content": content, "model": model}));
            with(record, json!({"cwd": shop}))
        };
        let slug = shop.to_str().unwrap().replace(|each: char| !each.is_ascii_alphanumeric(), "-");
        let original = sidecar.home.path(&format!(".claude/projects/{slug}/{}.jsonl", claude::ID));
        let (id, _) =
            sidecar.import_one(write(&original, lines(&records.iter().enumerate().map(compose).collect::<Vec<_>>())));
        Self { sidecar, id, original }
    }

    fn plain() -> Self {
        Self::start("claude-sonnet-5-6", &[("user", json!("q")), ("assistant", json!("a"))])
    }

    fn resume(&mut self, agent: &str, more: Value) -> Value {
        self.sidecar.ok("session/resume", with(json!({"sessionId": self.id, "agent": agent}), more))
    }
}

fn main_file(resumed: &Value) -> PathBuf {
    resumed["files"][0].as_str().unwrap().into()
}

/// The arguments after the session's id.
fn flags(resumed: &Value) -> Value {
    resumed["resume"]["commands"][0].as_array().unwrap()[3..].into()
}

fn add_lines(path: &Path, records: &[Value]) {
    write(path, std::fs::read_to_string(path).unwrap() + &lines(records));
}

fn records_in(path: &Path) -> Vec<Value> {
    std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn type_into_codex(path: &Path, said: &str) {
    let settings = json!({"model": "house-gpt", "model_provider_id": "my-gateway", "approval_policy": "on-request"});
    let message = json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": said}]});
    add_lines(
        path,
        &[
            json!({"type": "event_msg", "payload": {"type": "thread_settings_applied", "thread_settings": settings}}),
            json!({"type": "response_item", "payload": message}),
        ],
    );
}

fn type_into_claude_code(path: &Path, said: &str) {
    let last = records_in(path).into_iter().rfind(|record| record["uuid"].is_string()).unwrap();
    add_lines(path, &[record("user", said, last["uuid"].as_str().unwrap())]);
}

/// The window of a file as a store that knows nothing of it reads it.
fn window_of(path: &Path) -> Value {
    let mut other = Sidecar::start();
    let (copy, _) = other.import_one(path);
    other.window(&copy)
}

fn fixture(name: &str) -> PathBuf {
    crate::support::fixture("carry").join(name)
}

#[test]
fn every_agents_tools_tell_of_changed_files_and_open_todos() {
    let patch = "*** Begin Patch\n*** Update File: a.rs\n@@\n-x\n+y\n*** End Patch";
    let (file, todo) =
        ("Files that were changed, the latest first:\n- a.rs", "Todos that are open after the last turn:\n- Test it");
    let list = |key: &str| json!([{key: "Fix it", "status": "completed"}, {key: "Test it", "status": "pending"}]);
    for (tool, input, expected) in [
        ("apply_patch", json!(patch), file),
        ("update_plan", json!({"plan": list("step")}), todo),
        ("replace", json!({"file_path": "a.rs"}), file),
        ("write_todos", json!({"todos": list("description")}), todo),
        ("edit", json!({"filePath": "a.rs"}), file),
        ("write", json!({"path": "a.rs"}), file),
        ("patch", json!({"patchText": patch}), file),
        ("todowrite", json!({"todos": list("content")}), todo),
    ] {
        let call = json!([{"type": "tool_use", "id": "c", "name": tool, "input": input}]);
        let result = json!([{"type": "tool_result", "tool_use_id": "c", "content": "ok"}]);
        let mut trip =
            Trip::start("claude-sonnet-5-6", &[("user", json!("Go")), ("assistant", call), ("user", result)]);
        let note = texts(&window_of(&main_file(&trip.resume("codex", json!({}))))).remove(0);
        assert_eq!(note.split_once("so search it.\n").map(|(_, work)| work), Some(expected), "{tool}");
    }
}

#[test]
fn the_next_model_gets_the_todos_the_files_and_the_rules_and_no_command_marks() {
    let steps = [
        ("TaskCreate", json!({"subject": "Fix the cart"}), "Task #4 created", false),
        ("TaskCreate", json!({"subject": "Add a test"}), "Task #5 created", false),
        ("TaskCreate", json!({"subject": "Write docs"}), "Task #6 created", false),
        ("TaskUpdate", json!({"taskId": "4", "status": "completed"}), "ok", false),
        ("TaskUpdate", json!({"taskId": "5", "status": "in_progress"}), "ok", false),
        ("Edit", json!({"file_path": "cart.rs"}), "ok", false),
        ("Write", json!({"file_path": "refused.rs"}), "no", true),
        ("exec", json!({"code": "apply_patch('*** Begin Patch\\n*** Add File: src\\\\new.rs\\n+x')"}), "ok", false),
    ];
    let mut records = vec![
        ("user", json!("<local-command-caveat>Caveat</local-command-caveat>")),
        ("user", json!("<command-name>/model</command-name>")),
        ("user", json!("<local-command-stdout>Set</local-command-stdout>")),
        (
            "user",
            json!(
                "<command-message>fix</command-message><command-name>/fix</command-name><command-args>it</command-args>"
            ),
        ),
    ];
    for (id, (name, input, output, is_error)) in steps.into_iter().enumerate() {
        let id = format!("c{id}");
        records.push(("assistant", json!([{"type": "tool_use", "id": id, "name": name, "input": input}])));
        records.push((
            "user",
            json!([{"type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error}]),
        ));
    }
    let mut trip = Trip::start("claude-sonnet-5-6", &records);
    write(trip.sidecar.home.path("shop/CLAUDE.md"), "Be brief.");
    let resumed = trip.resume("codex", json!({}));

    let note = format!(
        "[Note from Threadkeep, which has carried this session here]
The earlier work was done in Claude Code, whose tools you may not have. Go on with your own.
`threadkeep show {} --full` prints the whole history. It can be long, so search it.
The project's rules are in CLAUDE.md. Read that file first.
Todos that are open after the last turn:
- Add a test (started)
- Write docs
Files that were changed, the latest first:
- src\\new.rs
- cart.rs",
        trip.id
    );
    assert_eq!(texts(&window_of(&main_file(&resumed)))[..3], [&note, "/fix it", "TaskCreate"]);
    let told = [
        "the project's rules are in CLAUDE.md, and Codex reads AGENTS.md; copy or link the file",
        "the open todos (2) are in a note for the model, and not in Codex's own list",
        "anthropic/claude-sonnet-5-6 may not be available in Codex, so the agent's default model is used",
    ];
    assert_eq!(resumed["notableLosses"], json!(told));
}

#[test]
fn each_agent_keeps_one_copy_and_its_own_model_and_mode() {
    let mut trip = Trip::plain();
    let (mut in_codex, mut said) = (Vec::new(), vec!["q".to_owned(), "a".to_owned()]);
    for lap in 0..3 {
        let there = trip.resume("codex", json!({}));
        let own = json!(["--ask-for-approval=on-request", "--sandbox=read-only", "--model=house-gpt"]);
        assert_eq!(flags(&there), if lap == 0 { json!(["--sandbox=read-only"]) } else { own });
        said.extend([format!("codex {lap}"), format!("claude {lap}")]);
        type_into_codex(&main_file(&there), &format!("codex {lap}"));
        in_codex.push(main_file(&there));
        assert_eq!(trip.sidecar.ok("session/resume", json!({"sessionId": trip.id}))["agent"], "codex");

        let back = trip.resume("claude-code", json!({}));
        assert_eq!(flags(&back), json!(["--permission-mode", "default", "--model=claude-sonnet-5-6"]));
        assert_eq!(main_file(&back), trip.original);
        type_into_claude_code(&trip.original, &format!("claude {lap}"));
    }
    trip.sidecar.import_agents();
    assert_eq!(each(&trip.sidecar.list(json!({})), "sessionId"), json!([trip.id]));
    assert_eq!(texts(&trip.sidecar.window(&trip.id)), said);
    assert_eq!(in_codex, vec![in_codex[0].clone(); 3]);
    let codex_has = ["NOTE", "q", "a", "codex 0", "NOTE", "claude 0", "codex 1", "NOTE", "claude 1", "codex 2"];
    assert_eq!(carried_texts(&window_of(&in_codex[0])), codex_has);

    // A third agent gets the strictest mode so far, and a model that is named for it is taken as its own.
    let third = trip.resume("gemini-cli", json!({"overrides": {"model": "gemini-4-neon"}}));
    assert_eq!(flags(&third), json!(["--approval-mode", "default", "--model=gemini-4-neon"]));
}

#[test]
fn a_record_that_has_one_id_in_all_of_an_agents_sessions_cuts_off_no_turns() {
    let mut trip = Trip::plain();
    // Another limit each time makes for a new copy.
    for (lap, limit) in [("one", 0), ("two", 90_000)] {
        let path = main_file(&trip.resume("gemini-cli", json!({"maxTokens": limit})));
        let user = |id, text: &str| json!({"id": id, "type": "user", "content": [{"text": text}]});
        add_lines(&path, &[user("same", "<session_context>Today</session_context>"), user(lap, lap)]);
        trip.sidecar.import_agents();
        std::fs::remove_file(path).unwrap();
    }
    assert_eq!(texts(&trip.sidecar.window(&trip.id)), ["q", "a", "one", "two"]);
}

#[test]
fn codex_is_given_the_provider_and_the_context_of_its_own_settings() {
    let mut trip = Trip::plain();
    let settings = "model_provider = \"corp\"\nmodel = \"gpt-5.5\"\nmodel_context_window = 100000";
    write(trip.sidecar.home.path(".codex/config.toml"), settings);
    let resumed = trip.resume("codex", json!({}));
    let records = records_in(&main_file(&resumed));
    let named = [&records[0]["payload"]["model_provider"], &records[1]["payload"]["model"], &resumed["size"]["limit"]];
    assert_eq!(json!(named), json!(["corp", "gpt-5.5", 42_750]));
}

#[test]
fn a_retired_model_is_asked_for_only_if_the_user_names_it() {
    let mut trip = Trip::start("claude-sonnet-4-5-20250929", &[("user", json!("q")), ("assistant", json!("a"))]);
    let own = trip.resume("claude-code", json!({}));
    let told = "claude-sonnet-4-5-20250929 is retired, so the agent's default model is used";
    assert_eq!((flags(&own), &own["notableLosses"]), (json!(["--permission-mode", "default"]), &json!([told])));
    for agent in ["pi", "opencode"] {
        let resumed = trip.resume(agent, json!({}));
        let written = std::fs::read_to_string(main_file(&resumed)).unwrap() + &resumed["resume"].to_string();
        assert!(!written.contains("sonnet"), "{written}");
    }
    let named = trip.resume("claude-code", json!({"overrides": {"model": "claude-sonnet-4-5"}}));
    assert_eq!(flags(&named)[2], "--model=claude-sonnet-4-5");
}

#[test]
fn reasoning_that_is_bound_to_its_history_stays_behind() {
    for (model, is_sent) in [("claude-opus-4-5", true), ("claude-opus-5-5", false)] {
        let reply =
            json!([{"type": "thinking", "thinking": "hm", "signature": "SIGNED"}, {"type": "text", "text": "a"}]);
        let mut trip = Trip::start(model, &[("user", json!("q")), ("assistant", reply)]);
        let in_pi = std::fs::read_to_string(main_file(&trip.resume("pi", json!({})))).unwrap();
        let window = trip.sidecar.ok("session/window", json!({"sessionId": trip.id, "format": "anthropic-messages"}));
        assert_eq!([in_pi, window.to_string()].map(|sent| sent.contains("SIGNED")), [is_sent; 2], "{model}");
    }
}

#[test]
fn a_move_takes_the_history_and_the_side_files_along() {
    let mut trip = Trip::plain();
    let sidecars = trip.original.with_extension("");
    write(sidecars.join("tool-results/out.txt"), "output");
    write(
        sidecars.join("subagents/agent-1.jsonl"),
        lines(&[with(record("user", "task", ""), json!({"isSidechain": true}))]),
    );
    let elsewhere = trip.sidecar.home.path("elsewhere");
    std::fs::create_dir(&elsewhere).unwrap();

    let moved = trip.resume("claude-code", json!({"cwd": elsewhere}));
    let path = main_file(&moved);
    assert!(path.parent().unwrap().to_str().unwrap().ends_with("-elsewhere"));
    assert!(std::fs::read(&path).unwrap().starts_with(&std::fs::read(&trip.original).unwrap()));
    let others =
        ["subagents/agent-1.jsonl", "tool-results/out.txt"].map(|name| path.with_extension("").join(native(name)));
    assert_eq!(
        pick(&moved, &["nativeId", "files"]),
        json!({"nativeId": claude::ID, "files": [path, others[0], others[1]]})
    );

    type_into_claude_code(&path, "there");
    assert_eq!(trip.resume("claude-code", json!({"cwd": elsewhere}))["files"], json!([]));
    assert_eq!(main_file(&trip.resume("claude-code", json!({}))), trip.original);
    type_into_claude_code(&trip.original, "here");
    assert_eq!(main_file(&trip.resume("claude-code", json!({"cwd": elsewhere}))), path);
    type_into_claude_code(&path, "again");
    trip.sidecar.import_agents();
    assert_eq!(each(&trip.sidecar.list(json!({})), "sessionId"), json!([trip.id]));
    assert_eq!(texts(&trip.sidecar.window(&trip.id)), ["q", "a", "there", "here", "again"]);
}

#[test]
fn an_encrypted_summary_goes_to_its_provider_and_the_history_to_any_other() {
    let mut sidecar = Sidecar::start();
    let item = |role, text| json!({"type": "message", "role": role, "content": [{"type": if role == "user" { "input_text" } else { "output_text" }, "text": text}]});
    let encrypted = json!({"type": "compaction", "encrypted_content": "c2VjcmV0"});
    let records = [
        ("session_meta", json!({"id": claude::ID, "cwd": "/w"})),
        ("response_item", item("user", "q")),
        ("response_item", item("assistant", "a")),
        ("compacted", json!({"message": "", "replacement_history": [item("user", "q"), encrypted]})),
        ("response_item", item("user", "next")),
    ];
    let records = records.map(|(kind, payload)| json!({"type": kind, "payload": payload}));
    let (id, _) = sidecar.import_one(write(sidecar.home.path("thread.jsonl"), lines(&records)));
    let mut window =
        |format| sidecar.ok("session/window", json!({"sessionId": id, "format": format}))["messages"].take();
    assert_eq!(window("openai-responses"), json!([item("user", "q"), encrypted, item("user", "next")]));
    assert_eq!(texts(&window("anthropic-messages")), ["q", "a", "next"]);

    let fork = sidecar.ok("session/fork", json!({"sessionId": id}))["session"]["sessionId"].take();
    let mut export =
        |agent| main_file(&sidecar.ok("session/export", json!({"sessionId": fork, "format": agent, "path": agent})));
    assert_eq!(carried_texts(&window_of(&export("pi"))), ["NOTE", "q", "a", "next"]);
    let compacted = records_in(&export("codex")).into_iter().find(|record| record["type"] == "compacted").unwrap();
    assert_eq!(compacted["payload"]["replacement_history"][1], encrypted);
}

#[test]
fn openai_gets_its_items_back_with_their_ids_phases_and_kinds() {
    let (mut sidecar, path) = (Sidecar::start(), fixture("reasoning-ids.codex.jsonl"));
    let (id, _) = sidecar.import_one(&path);
    let marks = |items: Vec<Value>| {
        let mut marks: Vec<_> =
            items.iter().map(|item| pick(item, &["type", "id", "phase", "namespace", "name", "input"])).collect();
        marks.retain(|item| item["type"] != "message" || item["id"].is_string());
        marks
    };
    let items_in = |path: &Path| {
        let items = records_in(path).into_iter().filter(|record| record["type"] == "response_item");
        marks(items.map(|mut record| record["payload"].take()).collect())
    };
    let window = sidecar.ok("session/window", json!({"sessionId": id, "format": "openai-responses"}));
    assert_eq!(marks(window["messages"].as_array().unwrap().clone()), items_in(&path));

    let fork = sidecar.ok("session/fork", json!({"sessionId": id}))["session"]["sessionId"].take();
    let mut export =
        |agent| main_file(&sidecar.ok("session/export", json!({"sessionId": fork, "format": agent, "path": agent})));
    assert_eq!(items_in(&export("codex")), items_in(&path));
    assert!(texts(&window_of(&export("pi"))).contains(&"mcp__github__list_issues".to_owned()));
}

#[test]
fn a_thread_that_codex_would_lock_is_converted() {
    for (has_run, is_own_file) in [(false, true), (true, false)] {
        let mut sidecar = Sidecar::start();
        let (id, _) = sidecar.import_one(fixture("reasoning-ids.codex.jsonl"));
        if has_run {
            write(sidecar.home.path(".codex/state_5.sqlite"), "");
        }
        let resumed = sidecar.ok("session/resume", json!({"sessionId": id, "cwd": sidecar.home.path("")}));
        assert_eq!(resumed["nativeId"] == sidecar.get(&id)["origin"]["nativeId"], is_own_file);
        assert_eq!(records_in(&main_file(&resumed))[0]["payload"]["model_provider"].is_null(), is_own_file);
    }
}

#[test]
fn a_fork_and_a_bundle_remember_the_first_agents_model_and_mode() {
    let own = json!(["--permission-mode", "default", "--model=claude-sonnet-5-6"]);
    let mut trip = Trip::plain();
    let original = trip.id.clone();
    type_into_codex(&main_file(&trip.resume("codex", json!({}))), "in codex");
    trip.sidecar.import_agents();
    let mut elsewhere = trip.sidecar.moved(&original);
    assert_eq!(flags(&elsewhere.ok("session/resume", json!({"sessionId": original, "agent": "claude-code"}))), own);

    let at = json!({"atEntryId": trip.sidecar.entries(&original)[1]["id"]});
    assert_eq!(
        trip.sidecar.ok("session/resume", with(json!({"sessionId": original}), at.clone()))["agent"],
        "claude-code"
    );
    let fork = trip.resume("codex", at);
    trip.id = fork["sessionId"].as_str().unwrap().to_owned();
    type_into_codex(&main_file(&fork), "in the fork");
    assert_eq!(flags(&trip.resume("claude-code", json!({}))), own);
}

#[test]
fn a_detour_does_not_lift_a_sandbox() {
    let mut trip = Trip::plain();
    let in_gemini = main_file(&trip.resume("gemini-cli", json!({"overrides": {"sandbox": "readOnly"}})));
    add_lines(&in_gemini, &[json!({"id": "g", "type": "gemini", "content": "g", "model": "gemini-4-neon"})]);
    assert_eq!(
        flags(&trip.resume("pi", json!({}))),
        json!(["--model", "google/gemini-4-neon", "--tools", "read,grep,find,ls"])
    );
}

#[test]
fn a_smaller_model_gets_a_smaller_copy_and_the_user_hears_of_that_again() {
    let mut trip =
        Trip::start("claude-opus-5-6", &[("user", json!("q")), ("assistant", json!("word ".repeat(200_000)))]);
    assert_eq!(trip.resume("claude-code", json!({}))["files"], json!([]));
    let smaller = trip.resume("claude-code", json!({"overrides": {"model": "claude-haiku-4-5"}}));
    assert_eq!(smaller["size"]["limit"], 160_000);
    let again = trip.resume("claude-code", json!({}));
    let told = "the agent's copy was fitted into 160000 tokens; another `maxTokens` makes a new one";
    assert_eq!((&again["nativeId"], &again["notableLosses"]), (&smaller["nativeId"], &json!([told])));
}
