//! `agent/list`, `agent/import` and `session/resume`, and the links that they make.

use std::path::Path;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::claude::{self, chat, lines, record};
use crate::support::{Sidecar, each, files, pick, texts, user, with, write};

/// A sidecar with one Claude Code session, whose folder exists.
pub fn with_session() -> (Sidecar, String) {
    let mut sidecar = Sidecar::start();
    let shop = sidecar.home.path("shop").to_string_lossy().into_owned();
    std::fs::create_dir(&shop).unwrap();
    let slug = shop.replace(|each: char| !each.is_ascii_alphanumeric(), "-");
    let path = sidecar.home.path(&format!(".claude/projects/{slug}/{}.jsonl", claude::ID));
    let (id, _) =
        sidecar.import_one(write(path, chat(&["a", "b"]).replace("\"/work/shop\"", &json!(shop).to_string())));
    (sidecar, id)
}

pub fn resume(sidecar: &mut Sidecar, id: &str, more: Value) -> Value {
    sidecar.ok("session/resume", with(json!({"sessionId": id}), more))
}

/// Adds a prompt to the pi file that a resume wrote.
fn type_into_pi(resumed: &Value, said: &str) {
    let path = Path::new(resumed["files"][0].as_str().unwrap());
    let text = std::fs::read_to_string(path).unwrap();
    let last: Value = serde_json::from_str(text.lines().last().unwrap()).unwrap();
    let message = json!({"role": "user", "content": said});
    write(path, text + &lines(&[json!({"type": "message", "id": said, "parentId": last["id"], "message": message})]));
}

#[test]
fn the_list_has_every_agent_and_what_it_can_do() {
    let (mut sidecar, _) = with_session();
    let agents = sidecar.ok("agent/list", json!({}))["agents"].take();
    let names = [
        "claude-code",
        "codex",
        "pi",
        "gemini-cli",
        "opencode",
        "qwen-code",
        "copilot-cli",
        "goose",
        "cline",
        "vscode-chat",
        "cursor",
        "agentkit",
        "bobbit",
        "cleveragents",
        "sessions-table",
        "atif",
    ];
    assert_eq!(each(&agents, "agent"), json!(names));
    assert_eq!(
        each(&agents, "canResume"),
        json!([true, true, true, true, true, true, true, true, true, false, false, false, false, false, false, false])
    );
    let places = [sidecar.home.path(".claude/projects")];
    let claude = json!({"agent": "claude-code", "name": "Claude Code", "installed": false, "canResume": true});
    assert_eq!(agents[0], with(claude, json!({"program": null, "places": places})));
    assert_eq!(sidecar.refusal("agent/import", json!({"agent": "html"})), json!(["invalidParams", "agent"]));
}

#[test]
fn overrides_that_are_not_saved_reach_the_agent_alone() {
    let (mut sidecar, id) = with_session();
    let before = sidecar.get(&id);
    let resumed = resume(&mut sidecar, &id, json!({"overrides": {"model": "other"}, "save": false}));
    assert_eq!(resumed["resume"]["commands"][0].as_array().unwrap().last().unwrap(), "--model=other");
    assert_eq!(sidecar.get(&id), before);
}

#[test]
fn a_dry_run_answers_as_the_resume_does_and_changes_nothing() {
    let (mut sidecar, id) = with_session();
    let first = sidecar.entries(&id)[0]["id"].take();
    let params = json!({"agent": "pi", "overrides": {"model": "other"}});
    let before = sidecar.every_session();
    let dry = resume(&mut sidecar, &id, with(params.clone(), json!({"dryRun": true})));
    resume(&mut sidecar, &id, with(params.clone(), json!({"dryRun": true, "atEntryId": first})));
    assert_eq!((sidecar.every_session(), sidecar.home.path(".pi").exists()), (before, false));

    assert_eq!(resume(&mut sidecar, &id, params), dry);
    assert_eq!(sidecar.get(&id)["config"]["model"], "other");
}

#[test]
fn a_dry_run_that_meets_new_turns_asks_for_an_import() {
    let (mut sidecar, id) = with_session();
    let resumed = resume(&mut sidecar, &id, json!({"agent": "pi"}));
    type_into_pi(&resumed, "more");
    let params = json!({"sessionId": id, "agent": "pi", "dryRun": true});
    assert_eq!(sidecar.refusal("session/resume", params.clone()), json!(["conflict"]));
    sidecar.import_agents();
    assert_eq!(sidecar.ok("session/resume", params)["nativeId"], resumed["nativeId"]);
}

#[test]
fn a_resume_at_an_entry_gives_the_agent_a_fork() {
    let (mut sidecar, id) = with_session();
    let (before, first) = (sidecar.snapshot(&id), sidecar.entries(&id)[0]["id"].take());
    let resumed = resume(&mut sidecar, &id, json!({"atEntryId": first, "agent": "pi", "overrides": {"model": "m"}}));
    type_into_pi(&resumed, "instead");
    sidecar.import_agents();
    assert_eq!(texts(&sidecar.window(resumed["sessionId"].as_str().unwrap())), ["a", "instead"]);
    assert_eq!(sidecar.snapshot(&id), before);
}

#[test]
fn a_resume_that_cannot_write_the_agents_file_changes_nothing() {
    let (mut sidecar, id) = with_session();
    write(sidecar.home.path(".codex"), "a file, where a folder should be");
    let (before, first) = (sidecar.every_session(), sidecar.entries(&id)[0]["id"].take());
    for more in [json!({}), json!({"atEntryId": first})] {
        let params = json!({"sessionId": id, "agent": "codex", "overrides": {"approval": "yolo", "model": "m"}});
        assert_eq!(sidecar.refusal("session/resume", with(params, more)), json!(["exportFailed"]));
        assert_eq!(sidecar.every_session(), before);
    }
}

#[test]
fn consent_can_be_tied_to_the_head_that_was_shown() {
    let (mut sidecar, id) = with_session();
    let params = json!({"sessionId": id, "expectedHead": sidecar.get(&id)["head"]});
    sidecar.ok("session/resume", params.clone());
    sidecar.append(&id, &[user("meanwhile")]);
    assert_eq!(sidecar.refusal("session/resume", params), json!(["conflict"]));
}

#[test]
fn each_problem_has_a_code() {
    let (mut sidecar, id) = with_session();
    sidecar.create("own", &[]);
    let cases = [
        (json!({"sessionId": "own"}), "agent", "missing"),
        (json!({"sessionId": "own", "agent": "pi"}), "cwd", "folderMissing"),
        (json!({"sessionId": id, "overrides": {"provider": "nobody"}}), "provider", "unknownProvider"),
    ];
    for (params, field, code) in cases {
        let problems = sidecar.error("session/resume", params)["data"]["problems"].take();
        assert_eq!((each(&problems, "field"), each(&problems, "code")), (json!([field]), json!([code])));
    }
}

#[test]
fn a_stale_copy_that_is_typed_into_becomes_a_whole_fork() {
    let (mut sidecar, id) = with_session();
    sidecar.ok("session/patch", json!({"sessionId": id, "bindings": {"staffId": "st-7"}}));
    let in_pi = resume(&mut sidecar, &id, json!({"agent": "pi"}));
    type_into_pi(&in_pi, "in pi");
    let back = resume(&mut sidecar, &id, json!({"agent": "claude-code"}));
    let path = back["files"][0].as_str().unwrap();
    let mut onward = record("user", "back home", "");
    onward.as_object_mut().unwrap().remove("parentUuid");
    write(path, std::fs::read_to_string(path).unwrap() + &lines(&[onward]));
    sidecar.import_agents();
    assert_eq!(texts(&sidecar.window(&id)), ["a", "b", "in pi", "back home"]);

    type_into_pi(&in_pi, "stale");
    let (fork, status) = sidecar.import_one(sidecar.home.path(".pi"));
    assert_eq!((&*status, json!(texts(&sidecar.window(&fork)))), ("forked", json!(["a", "b", "in pi", "stale"])));
    let fields = ["cwd", "createdAt", "bindings", "origin"];
    assert_eq!(pick(&sidecar.get(&fork), &fields), pick(&sidecar.get(&id), &fields));
    assert_eq!(sidecar.import_one(sidecar.home.path(".pi")), (fork, "unchanged".to_owned()));
}

#[test]
fn a_session_with_turns_from_an_sdk_and_a_caller_knows_its_own_export() {
    let mut sidecar = Sidecar::start();
    let add = |sidecar: &mut Sidecar, line| sidecar.ok("source/append", json!({"key": claude::key(), "lines": [line]}));
    let id = add(&mut sidecar, record("user", "a", ""))["sessionId"].take();
    let id = id.as_str().unwrap();
    sidecar.append(id, &[user("aside")]);
    add(&mut sidecar, record("assistant", "b", "a"));
    let (before, out) = (sidecar.every_session(), sidecar.home.path("out"));
    sidecar.ok("session/export", json!({"sessionId": id, "format": "claude-code", "path": out}));
    assert_eq!(files(&out).len(), 1);
    assert_eq!(sidecar.import_one(out), (id.to_owned(), "unchanged".to_owned()));
    assert_eq!(sidecar.every_session(), before);
}

#[test]
fn a_removed_session_comes_back_once_its_agent_goes_on_with_it() {
    let mut sidecar = Sidecar::start();
    sidecar.give_claude(&chat(&["a"]));
    let (id, _) = sidecar.import_one(sidecar.home.path(".claude"));
    let (session, bundle) = (json!({"sessionId": id}), sidecar.bundle(&id));
    sidecar.ok("session/delete", session.clone());
    assert_eq!(sidecar.import_agents(), json!([{"status": "unchanged", "shelf": "trashed"}]));
    assert_eq!(sidecar.ok("session/import", json!({"content": bundle}))["sessions"][0]["shelf"], "trashed");

    let restored = json!([{"status": "extended", "restored": true}]);
    sidecar.give_claude(&chat(&["a", "b"]));
    assert_eq!(sidecar.import_agents(), restored);

    sidecar.ok("session/delete", session.clone());
    sidecar.ok("session/purge", session);
    assert_eq!(sidecar.import_agents(), json!([]));
    sidecar.give_claude(&chat(&["a", "b", "c"]));
    assert_eq!(sidecar.import_agents(), restored);
    assert_eq!(texts(&sidecar.window(&id)), ["a", "b", "c"]);

    purge(&mut sidecar, &id);
    sidecar.give_claude(&chat(&["a"]));
    assert_eq!(sidecar.import_agents(), json!([]));
    sidecar.give_claude(&chat(&["a", "other"]));
    assert_eq!(sidecar.import_agents(), restored);
}

fn purge(sidecar: &mut Sidecar, id: &str) {
    sidecar.ok("session/delete", json!({"sessionId": id}));
    sidecar.ok("session/purge", json!({"sessionId": id}));
}

#[test]
fn lines_that_say_nothing_do_not_undo_a_purge() {
    let (mut sidecar, id) = with_session();
    let in_pi = resume(&mut sidecar, &id, json!({"agent": "pi"}));
    purge(&mut sidecar, &id);
    for folder in [".claude/projects", ".pi"].map(|folder| sidecar.home.path(folder)) {
        for (path, bytes) in files(&folder) {
            write(folder.join(path), [bytes, b"{\"type\":\"progress\"}\n".to_vec()].concat());
        }
    }
    assert_eq!(sidecar.import_agents(), json!([]));
    type_into_pi(&in_pi, "more");
    assert_eq!(
        sidecar.import_agents(),
        json!([{"status": "extended", "restored": true, "unknownRecords": {"progress": 1}}])
    );
}

#[test]
fn a_copy_that_holds_an_erased_entry_does_not_undo_a_purge() {
    let (mut sidecar, id) = with_session();
    let in_pi = resume(&mut sidecar, &id, json!({"agent": "pi"}));
    type_into_pi(&in_pi, "before");
    sidecar.import_agents();
    let secret = sidecar.entries(&id)[0]["id"].take();
    sidecar.ok("session/erase", json!({"sessionId": id, "entryId": secret}));
    purge(&mut sidecar, &id);
    assert_eq!(sidecar.import_agents(), json!([]));
    type_into_pi(&in_pi, "after");
    assert_eq!(sidecar.import_agents(), json!([]));
}

#[test]
fn a_resume_does_not_bring_back_a_purged_fork() {
    let (mut sidecar, id) = with_session();
    sidecar.append(&id, &[user("mine")]);
    let folder = sidecar.home.path(".claude");
    let (path, bytes) = files(&folder).pop_first().unwrap();
    let (fork, _) =
        sidecar.import_one(write(folder.join(path), [bytes, lines(&[record("user", "theirs", "b")]).into()].concat()));
    purge(&mut sidecar, &fork);
    resume(&mut sidecar, &id, json!({}));
    assert_eq!(each(&sidecar.list(json!({})), "sessionId"), json!([id]));
}

#[test]
fn a_session_whose_files_name_no_model_gets_the_agents_default() {
    let cases = [
        "systems/qwen-code-without-model.jsonl",
        "systems/vscode-chat/globalStorage",
        "systems/cursor/projects/work-tea-shop/agent-transcripts/aaaaaaaa-0000-4000-8000-000000000004.txt",
    ];
    for case in cases {
        let mut sidecar = Sidecar::start();
        let (id, _) = sidecar.import_one(crate::support::fixture(case));
        let (config, cwd) = (sidecar.get(&id)["config"].take(), sidecar.home.path(""));
        assert_eq!(config["model"], json!(null), "{case}");
        for agent in ["claude-code", "codex", "pi", "gemini-cli", "opencode", "qwen-code", "copilot-cli"] {
            let resumed = sidecar.ok("session/resume", json!({"sessionId": id, "agent": agent, "cwd": cwd}));
            assert!(!resumed["resume"].to_string().contains("--model"), "{resumed}");
            assert_eq!(sidecar.get(&id)["config"], config);
        }
        let named = json!({"sessionId": id, "agent": "codex", "cwd": cwd, "overrides": {"provider": "openai"}});
        assert_eq!(sidecar.refusal("session/resume", named), json!(["invalidConfig", "model"]));
    }
}
