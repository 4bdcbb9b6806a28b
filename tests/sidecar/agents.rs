//! Exports into the agents' own formats. `tests/agents/pairs.py` has the real agents resume them.

use crate::support::each;
use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::recorded::{cases, import, markers};
use crate::support::claude::{self, ID};
use crate::support::{Sidecar, assistant, config, files, handoff, native, pick, texts, user, with, write};

const AGENTS: &[&str] =
    &["claude-code", "codex", "gemini-cli", "pi", "opencode", "qwen-code", "copilot-cli", "goose", "cline"];

/// Exports into a new home, and returns that and the result.
fn export(sidecar: &mut Sidecar, id: &str, params: Value) -> (PathBuf, Value) {
    let home = (0..).map(|number| sidecar.home.path(&format!("export-{number}"))).find(|home| !home.exists()).unwrap();
    let result = sidecar.ok("session/export", with(json!({"sessionId": id, "path": home}), params));
    (home, result)
}

/// A sidecar that knows nothing but the exported files, and the session that it reads from them.
fn read_elsewhere(home: &Path, exported: &Value) -> (Sidecar, String) {
    let mut other = Sidecar::start();
    let id = import(&mut other, home, &json!({"session_id": exported["nativeId"]}));
    (other, id)
}

/// The files in `home`. Where one names a path in that home, it gets the path in the home of the recordings.
fn files_as_recorded(home: &Path) -> std::collections::BTreeMap<PathBuf, Vec<u8>> {
    let mut found = files(home);
    let paths = Vec::from_iter(found.keys().cloned());
    for bytes in found.values_mut() {
        let Ok(mut text) = String::from_utf8(bytes.clone()) else { continue };
        for path in &paths {
            let recorded = format!("/home/dev/{}", path.to_str().unwrap().replace('\\', "/"));
            text = text.replace(&json!(home.join(path)).to_string(), &json!(recorded).to_string());
        }
        *bytes = text.into_bytes();
    }
    found
}

fn tool_turn() -> [Value; 4] {
    let call = json!({"kind": "toolCall", "callId": "call_1", "name": "lookup", "input": {"key": "ARG_added"}});
    [
        user("ASK_added"),
        call,
        json!({"kind": "toolResult", "callId": "call_1", "content": "OUT_added"}),
        assistant("ANS_added"),
    ]
}

fn without_thinking(markers: Vec<String>) -> Vec<String> {
    markers.into_iter().filter(|marker| !marker.starts_with("THK_")).collect()
}

fn count(entries: &Value, kind: &str) -> usize {
    entries.as_array().unwrap().iter().filter(|entry| entry["kind"] == kind).count()
}

#[test]
fn an_unchanged_import_goes_back_byte_for_byte_also_after_a_bundle() {
    for (case, expected) in cases() {
        let mut sidecar = Sidecar::start();
        let id = import(&mut sidecar, &case, &expected);
        let mut original = files(&case);
        original.retain(|path, _| path != Path::new("expected.json") && !path.to_string_lossy().ends_with(".db.sql"));

        let mut returned = std::collections::BTreeMap::new();
        for session in sidecar.list(json!({})).as_array().unwrap() {
            let own = session["sessionId"].as_str().unwrap();
            let (home, result) = export(&mut sidecar, own, json!({"format": expected["agent"]}));
            if own == id {
                let main = home.join(native(expected["transcript"].as_str().unwrap()));
                assert_eq!(
                    json!([result["files"][0], result["nativeId"], result["losses"]]),
                    json!([main, expected["session_id"], []])
                );
                let mut moved = sidecar.moved(own);
                assert!(
                    files_as_recorded(&export(&mut moved, own, json!({"format": expected["agent"]})).0)
                        == files_as_recorded(&home),
                    "{case:?}"
                );
                let (mut other, _) = read_elsewhere(&home, &result);
                // A fork counts its inherited usage as its own until its original is there.
                other.import(&case);
                assert_eq!(other.snapshot(own), sidecar.snapshot(own), "{case:?}");
            }
            returned.extend(files_as_recorded(&home));
        }
        assert_eq!(returned.keys().collect::<Vec<_>>(), original.keys().collect::<Vec<_>>());
        assert!(returned == original, "{case:?}");
    }
}

#[test]
fn turns_appended_here_go_back_too() {
    for (case, expected) in cases() {
        let mut sidecar = Sidecar::start();
        let id = import(&mut sidecar, &case, &expected);
        sidecar.append(&id, &tool_turn());
        let (home, result) = export(&mut sidecar, &id, json!({"format": expected["agent"]}));
        assert_eq!(result["nativeId"], expected["session_id"]);

        let added = ["ASK_added", "ARG_added", "OUT_added", "ANS_added"].map(Value::from);
        let in_window = json!([expected["in_window"].as_array().unwrap(), &added[..]].concat());
        let (mut other, copy) = read_elsewhere(&home, &result);
        assert_eq!(
            json!(markers(&other.window(&copy), &with(expected, json!({"in_window": in_window})))),
            in_window,
            "{case:?}"
        );

        let before = sidecar.snapshot(&id);
        assert!(
            sidecar.import(&home)["sessions"].as_array().unwrap().iter().all(|each| each["status"] == "unchanged"),
            "{case:?}"
        );
        assert_eq!(sidecar.snapshot(&id), before);
    }
}

#[test]
fn every_case_converts_to_every_agent_in_another_folder() {
    for (case, expected) in cases() {
        let (mut sidecar, mut other) = (Sidecar::start(), Sidecar::start());
        let id = import(&mut sidecar, &case, &expected);
        let (mut window, own_window) = (sidecar.window(&id), sidecar.window(&id));
        // pi sends a result whose call has been edited out, but no API takes that.
        let calls: Vec<_> = window.as_array().unwrap().iter().filter(|it| it["kind"] == "toolCall").cloned().collect();
        let has_call =
            |it: &Value| it["kind"] != "toolResult" || calls.iter().any(|call| call["callId"] == it["callId"]);
        window.as_array_mut().unwrap().retain(has_call);
        for agent in AGENTS {
            let (home, result) = export(&mut sidecar, &id, json!({"format": agent, "cwd": "/work/else where"}));
            let copy = import(&mut other, &home, &json!({"session_id": result["nativeId"]}));
            let (converted, session) = (other.window(&copy), other.get(&copy));
            let is_move = result["nativeId"] == expected["session_id"];
            assert_eq!(
                without_thinking(markers(&converted, &expected)),
                without_thinking(markers(if is_move { &own_window } else { &window }, &expected)),
                "{case:?} to {agent}"
            );
            let steps = |entries: &Value| [count(entries, "toolCall"), count(entries, "toolResult")];
            if is_move {
                // Its own agent gets its own files, moved. Codex is told the folder in the command.
                assert_eq!(steps(&other.entries(&copy)), steps(&sidecar.entries(&id)), "{case:?}");
                assert_eq!(steps(&converted), steps(&own_window), "{case:?}");
            } else {
                assert_eq!(steps(&converted), [count(&window, "toolCall"); 2], "{case:?} to {agent}");
            }
            let names_folder = result["resume"]["commands"].to_string().contains("--cd=/work/else where");
            assert!(session["cwd"] == "/work/else where" || names_folder, "{case:?} to {agent}");
            assert!(result["resume"]["shell"].as_str().unwrap().starts_with("cd -- '/work/else where' && "));
            let before = sidecar.entries(&id);
            // A subagent that has moved takes the new folder as its own, once.
            let (first, second) = (sidecar.import(&home)["sessions"].take(), sidecar.import(&home)["sessions"].take());
            assert!(each(&first, "sessionId").as_array().unwrap().contains(&json!(id)), "{case:?} to {agent}");
            assert!(second.as_array().unwrap().iter().all(|it| it["status"] == "unchanged"), "{case:?} to {agent}");
            assert_eq!(sidecar.entries(&id), before, "{case:?} to {agent}");
        }
    }
}

#[test]
fn approval_never_gets_looser() {
    let levels = ["interactive", "auto", "yolo"];
    let mut other = Sidecar::start();
    for (level, approval) in levels.iter().enumerate() {
        let mut sidecar = Sidecar::start();
        sidecar.ok(
            "session/create",
            json!({"sessionId": approval, "cwd": "/w", "config": with(config(), json!({"approval": approval}))}),
        );
        sidecar.append(approval, &tool_turn());
        for agent in AGENTS {
            let (home, result) = export(&mut sidecar, approval, json!({"format": agent}));
            let copy = import(&mut other, &home, &json!({"session_id": result["nativeId"]}));
            let written = other.get(&copy)["config"]["approval"].take();
            assert!(levels[..=level].contains(&written.as_str().unwrap()), "{approval} became {written} in {agent}");
        }
    }
}

#[test]
fn a_conversion_lists_its_losses_and_gives_the_command() {
    let mut sidecar = Sidecar::start();
    let config = json!({"provider": "openai", "model": "gpt-5", "approval": "yolo", "sandbox": "workspaceWrite"});
    sidecar.ok("session/create", json!({"sessionId": "s", "config": config, "persona": "p"}));
    let thought = with(assistant("t"), json!({"content": [{"type": "thinking", "text": "t", "signature": "s"}]}));
    sidecar.append(
        "s",
        &[user("old"), assistant("older"), handoff("summary", json!({})), thought, tool_turn()[1].clone()],
    );
    let params = json!({"sessionId": "s", "format": "claude-code", "path": "home"});
    assert_eq!(sidecar.refusal("session/export", params.clone()), json!(["invalidParams", "cwd"]));

    let params = with(params, json!({"cwd": "/w/it's"}));
    let result = sidecar.ok("session/export", params.clone());
    let id = result["nativeId"].as_str().unwrap();
    let model = "openai/gpt-5 may not be available in Claude Code, so the agent's default model is used";
    let sandbox = "the sandbox is not kept, and approval is made strict enough to do without it";
    let expected = json!({
        "files": [sidecar.home.path(&format!("home/.claude/projects/-w-it-s/{id}.jsonl"))],
        "nativeId": id,
        "losses": [
            "a call without a result is given one that says it was interrupted",
            "an entry outside the window (compacted, rewound, excluded, or an event) is left out (2 times)",
            model,
            "reasoning that the agent's provider did not sign is left out",
            sandbox,
            "these are not written: persona",
        ],
        "notableLosses": [sandbox, model],
        "size": {"tokens": 124, "limit": 450_000},
        "resume": {
            "cwd": "/w/it's",
            "commands": [["claude", "--resume", id, "--permission-mode", "acceptEdits"]],
            "shell": format!(r"cd -- '/w/it'\''s' && claude --resume {id} --permission-mode acceptEdits"),
        },
    });
    assert_eq!(result, expected);
    assert_eq!(sidecar.refusal("session/export", params.clone()), json!(["exportFailed"]));
    assert_eq!(sidecar.ok("session/export", with(params, json!({"overwrite": true}))), expected);
}

#[test]
fn what_an_agent_adds_to_an_export_continues_the_original() {
    let mut sidecar = Sidecar::start();
    sidecar
        .ok("session/create", json!({"sessionId": "s", "cwd": "/w", "config": config(), "bindings": {"staffId": "7"}}));
    sidecar.append(
        "s",
        &[
            user("old"),
            handoff("summary", json!({})),
            user("q"),
            with(assistant("a"), json!({"usage": {"costUsd": 1.0}})),
        ],
    );
    let before = sidecar.get("s");
    let (home, result) = export(&mut sidecar, "s", json!({"format": "claude-code"}));
    let path = result["files"][0].as_str().unwrap();
    let written = std::fs::read_to_string(path).unwrap();
    let last: Value = serde_json::from_str(written.lines().last().unwrap()).unwrap();
    let add = |records: &[Value]| write(path, written.clone() + &claude::lines(records));
    let mut added = vec![
        claude::record("user", "more", last["uuid"].as_str().unwrap()),
        json!({"type": "cost-state", "totalCostUSD": 0.5}),
    ];

    add(&added);
    assert_eq!(sidecar.import_one(&home), ("s".to_owned(), "extended".to_owned()));
    assert_eq!(texts(&sidecar.window("s")), ["summary", "q", "a", "more"]);
    let (after, own) = (sidecar.get("s"), ["origin", "cwd", "bindings", "createdAt"]);
    assert_eq!((pick(&after, &own), &after["usage"]["costUsd"]), (pick(&before, &own), &json!(1.5)));

    sidecar.append("s", &[user("here")]);
    added.push(claude::record("assistant", "there", "more"));
    add(&added);
    let (fork, status) = sidecar.import_one(&home);
    assert_eq!(status, "forked");
    assert_eq!(texts(&sidecar.entries(&fork)), ["old", "summary", "q", "a", "more", "there"]);
}

#[test]
fn a_stricter_approval_and_a_torn_last_line_do_not_spoil_the_return() {
    let mut sidecar = Sidecar::start();
    let loose = with(claude::record("user", "q", ""), json!({"permissionMode": "bypassPermissions"}));
    let source = claude::lines(&[loose, claude::record("assistant", "a", "q")]) + "{\"type\":\"us";
    let id =
        sidecar.import(write(sidecar.home.path(&format!("{ID}.jsonl")), &source))["sessions"][0]["sessionId"].take();
    sidecar.ok("session/switch", json!({"sessionId": id, "overrides": {"approval": "interactive"}}));
    let (_, result) = export(&mut sidecar, id.as_str().unwrap(), json!({"format": "claude-code"}));
    let mode = format!(r#"{{"type":"permission-mode","permissionMode":"default","sessionId":"{ID}"}}"#);
    assert_eq!(std::fs::read_to_string(result["files"][0].as_str().unwrap()).unwrap(), format!("{source}\n{mode}\n"));
}

#[test]
fn a_bundle_cannot_make_an_export_write_outside_the_session_folders() {
    let mut source = Sidecar::start();
    write(source.home.path(&format!("p/{ID}/tool-results/out.txt")), "planted");
    let (id, _) = source.import_one(write(source.home.path(&format!("p/{ID}.jsonl")), claude::chat(&["q"])));
    let bundle = source.bundle(&id);
    let aimed_at = |path: &str| {
        let (lines, trailer) = bundle.split_at(bundle.rfind(r#"{"end":"#).unwrap());
        let altered = lines.replace(&format!(".claude/projects/-work-shop/{ID}/tool-results/out.txt"), path);
        let [old, new] = [lines, &altered].map(|lines| blake3::hash(lines.as_bytes()).to_string());
        json!({"content": altered + &trailer.replace(&old, &new)})
    };
    assert_eq!(Sidecar::start().error("session/import", aimed_at("../outside"))["data"]["kind"], "importFailed");
    for path in [".bashrc", ".claude/settings.json", ".claude/projects/-work-shop/memory/MEMORY.md"] {
        let mut sidecar = Sidecar::start();
        sidecar.ok("session/import", aimed_at(path));
        let (home, _) = export(&mut sidecar, &id, json!({"format": "claude-code"}));
        assert_eq!(
            files(&home).into_keys().collect::<Vec<_>>(),
            [PathBuf::from(format!(".claude/projects/-work-shop/{ID}.jsonl"))]
        );
    }
}

/// The VS Code extension reaches `CLAUDE_CONFIG_DIR` and `CODEX_HOME` this way.
#[cfg(unix)]
#[test]
fn an_export_follows_a_link_that_stands_for_the_agents_folder() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[user("hello")]);
    for (format, folder, below) in [("claude-code", ".claude", "projects"), ("codex", ".codex", "sessions")] {
        let (home, moved) = (sidecar.home.path(format), sidecar.home.path(&format!("moved-{format}")));
        [&home, &moved].iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
        std::os::unix::fs::symlink(&moved, home.join(folder)).unwrap();
        let result =
            sidecar.ok("session/export", json!({"sessionId": "s", "format": format, "path": home, "cwd": "/w"}));
        assert_eq!(files(&moved.join(below)).len(), 1, "{format}");
        assert!(!result["resume"].to_string().contains(home.to_str().unwrap()), "{result}");
    }
}

#[test]
fn no_text_from_a_file_becomes_a_flag() {
    let flag = "--dangerously-skip-permissions";
    let message = json!({"type": "message", "id": "m", "parentId": null, "message": {"role": "user", "content": "q"}});
    let prompt = json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "q"}]});
    let transcripts = [
        ("claude-code", with(claude::record("user", "q", ""), json!({"sessionId": flag})), json!({"type": "mode"})),
        ("pi", json!({"type": "session", "version": 3, "id": flag, "cwd": "/w"}), message),
        (
            "codex",
            json!({"type": "session_meta", "payload": {"id": flag, "cwd": "/w"}}),
            json!({"type": "response_item", "payload": prompt}),
        ),
        (
            "gemini-cli",
            json!({"sessionId": flag, "projectHash": "h"}),
            json!({"id": "m", "type": "user", "content": "q"}),
        ),
    ];
    for (agent, first, second) in transcripts {
        let mut sidecar = Sidecar::start();
        let file = write(sidecar.home.path(&format!("{flag}.jsonl")), claude::lines(&[first, second]));
        let (id, _) = sidecar.import_one(file);
        let (home, result) = export(
            &mut sidecar,
            &id,
            json!({"format": agent, "cwd": if agent == "claude-code" { "/work/shop" } else { "/w" }}),
        );
        let command = result["resume"]["commands"][0].as_array().unwrap();
        assert!(command.contains(&result["nativeId"]) && !result.to_string().contains("dangerously"), "{result}");
        let (mut other, copy) = read_elsewhere(&home, &result);
        assert_eq!(texts(&other.window(&copy)), ["q"], "{agent}");
    }

    let mut sidecar = Sidecar::start();
    let reply = json!({"role": "assistant", "content": "a", "provider": flag, "model": "m"});
    let lines = [json!({"type": "session", "id": "s", "cwd": "/w"}), json!({"type": "message", "message": reply})];
    let (id, _) = sidecar.import_one(write(sidecar.home.path("pi.jsonl"), claude::lines(&lines)));
    let (_, result) = export(&mut sidecar, &id, json!({"format": "pi"}));
    assert_eq!(result["resume"]["commands"], json!([["pi", "--session", "s"]]));
}

#[test]
fn a_fork_resumes_in_the_mode_and_under_the_title_of_its_original() {
    for mode in ["plan", "auto"] {
        let mut sidecar = Sidecar::start();
        let prompt = with(claude::record("user", "q", ""), json!({"permissionMode": mode}));
        let lines = claude::lines(&[prompt, json!({"type": "ai-title", "aiTitle": "Planning"})]);
        let (id, _) = sidecar.import_one(write(sidecar.home.path(&format!("{ID}.jsonl")), lines));
        let fork = sidecar.ok("session/fork", json!({"sessionId": id, "newSessionId": "fork"}));
        let (home, result) = export(&mut sidecar, "fork", json!({"format": "claude-code"}));
        let (mut other, copy) = read_elsewhere(&home, &result);
        assert_eq!(
            json!([
                result["resume"]["commands"][0][4],
                fork["session"]["displayTitle"],
                other.get(&copy)["displayTitle"]
            ]),
            json!([mode, "Planning", "Planning"])
        );
    }
}
