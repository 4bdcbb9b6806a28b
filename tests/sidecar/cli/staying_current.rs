//! The hook that agents run after a turn, and catching up before a command.

use std::io::Write;
#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use pretty_assertions::assert_eq;
use rusqlite::Connection;
use serde_json::{Value, json};

#[cfg(unix)]
use super::pty::Pty;
use super::{Ran, claude_session, command, eventually, import_all, json_of, ok, run};
use crate::opencode;
use crate::support::{Home, claude, each, files, fixture, write};

/// Runs the hook, and keeps its stdin open until it has ended.
fn hook(home: &Home, agent: &str, input: &str) {
    let mut process = command(home, &["hook", agent]).stdin(Stdio::piped()).spawn().unwrap();
    let mut stdin = process.stdin.take().unwrap();
    stdin.write_all(input.as_bytes()).ok();
    let output = process.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..], &output.stderr[..]), (Some(0), &b"{}\n"[..], &b""[..]));
}

fn turn_in(transcript: &Path) -> String {
    format!(r#"{{"last_assistant_message": "half \ud83d", "transcript_path": {}}}"#, json!(transcript))
}

/// The number of prompts in each session, without catching up. A subagent has none.
fn prompts(home: &Home) -> Value {
    each(&home.query("SELECT prompt_count FROM sessions ORDER BY prompt_count"), "prompt_count")
}

/// A hook or a command may have left its import to the background.
#[track_caller]
fn await_prompts(home: &Home, expected: Value) {
    drop(home.sidecar());
    eventually(|| Some(prompts(home)).filter(|found| *found != expected).map_or(Ok(()), Err));
}

fn await_failure(home: &Home, words: &str) {
    eventually(|| {
        let runs = std::fs::read_to_string(home.path("state/sessions.db-hooks/claude-code.json")).unwrap();
        if runs.contains(words) { Ok(()) } else { Err(runs) }
    });
}

fn titles(home: &Home) -> Value {
    each(&json_of(home, &["list"])["sessions"], "displayTitle")
}

/// Copies a recorded home into `home`, and returns its transcripts in the order of their names.
fn copy_case(home: &Home, case: &str) -> Vec<PathBuf> {
    let copies =
        files(&fixture("recorded").join(case)).into_iter().map(|(path, bytes)| write(home.path("").join(path), bytes));
    copies
        .filter(|path| path.extension().is_some_and(|it| it == "jsonl") && !path.ends_with("session_index.jsonl"))
        .collect()
}

#[test]
fn the_hook_takes_in_the_turn_and_its_subagents_and_no_other_session() {
    let home = Home::new();
    let transcript = claude_session(&home, &["one", "1"]);
    write(transcript.with_file_name("bbbbbbbb-bbbb-4bbb-8bbb-bbbbbbbbbbbb.jsonl"), claude::chat(&["other"]));
    hook(&home, "claude-code", &turn_in(&transcript));
    await_prompts(&home, json!([1]));

    claude_session(&home, &["one", "1", "two", "2"]);
    write(transcript.with_extension("").join("subagents/agent-a.jsonl"), claude::chat(&["look"]));
    hook(&home, "claude-code", &turn_in(&transcript));
    await_prompts(&home, json!([0, 2]));
}

#[test]
fn a_turn_that_needs_the_table_of_prices_arrives_with_its_cost() {
    let home = Home::new();
    let usage = json!({"model": "claude-haiku-4-5", "usage": {"input_tokens": 100_000, "output_tokens": 0}});
    let turn = [claude::record("user", "one", ""), claude::saying(claude::record("assistant", "1", "one"), usage)];
    hook(&home, "claude-code", &turn_in(&write(claude_session(&home, &[]), claude::lines(&turn))));
    await_prompts(&home, json!([1]));
    assert_eq!(crate::support::rounded(home.query("SELECT total_cost FROM sessions")), json!([{"total_cost": 0.1}]));
}

#[test]
fn a_long_session_that_the_hook_meets_first_arrives_whole() {
    let home = Home::new();
    hook(&home, "claude-code", &turn_in(&write(claude_session(&home, &[]), claude::long_chat(2000))));
    await_prompts(&home, json!([1000]));
}

#[test]
fn the_hook_reads_the_database_of_an_agent_that_has_no_transcripts() {
    let home = Home::new();
    let _open = opencode::database(&home.path(""), &opencode::recorded());
    let whole = Home::new();
    ok(&whole, &["import", home.path("").to_str().unwrap()]);
    hook(&home, "opencode", "");
    await_prompts(&home, prompts(&whole));
}

#[test]
fn the_hook_succeeds_whatever_is_wrong_and_notes_the_cause() {
    let home = Home::new();
    let turn = turn_in(&claude_session(&home, &["hello"]));
    hook(&home, "claude-code", "");
    await_failure(&home, "the agent's input did not come in time");
    eventually(|| {
        hook(&home, "claude-code", "secret words");
        let runs = std::fs::read_to_string(home.path("state/sessions.db-hooks/claude-code.json")).unwrap();
        if runs.contains("is not a JSON object") && !runs.contains("secret") { Ok(()) } else { Err(runs) }
    });

    drop(home.sidecar());
    Connection::open(home.database()).unwrap().pragma_update(None, "user_version", 99).unwrap();
    hook(&home, "claude-code", &turn);
    await_failure(&home, "upgrade Threadkeep");

    write(home.database(), [7; 8192]);
    hook(&home, "claude-code", &turn);
    await_failure(&home, "threadkeep restore");

    home.set_settings("nonsense");
    hook(&home, "claude-code", &turn);
    await_failure(&home, "config.toml: line 1");
}

#[test]
fn a_locked_store_holds_up_neither_the_hook_nor_a_command_and_gets_the_turn_later() {
    let home = Home::new();
    let transcript = claude_session(&home, &["one", "1"]);
    import_all(&home);
    let writer = Connection::open(home.database()).unwrap();

    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    claude_session(&home, &["one", "1", "two", "2"]);
    hook(&home, "claude-code", &turn_in(&transcript));
    writer.execute_batch("ROLLBACK").unwrap();
    await_prompts(&home, json!([2]));

    // The hook's process has ended once its lock is free.
    std::fs::File::open(home.path("state/sessions.db-background")).unwrap().lock().unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    claude_session(&home, &["one", "1", "two", "2", "three"]);
    let Ran { code, out, err } = run(&home, &["list", "--json"]);
    assert_eq!((code, each(&serde_json::from_str::<Value>(&out).unwrap()["sessions"], "promptCount")), (0, json!([2])));
    assert_eq!(err, "note: the latest turns may be missing; they are being imported in the background\n");
    writer.execute_batch("ROLLBACK").unwrap();
    await_prompts(&home, json!([3]));
}

#[cfg(unix)] // It needs Unix's permissions.
#[test]
fn a_read_only_store_fails_neither_the_hook_nor_a_command() {
    let home = Home::new();
    let transcript = claude_session(&home, &["one", "1"]);
    let as_user = |args: &[&str]| {
        let input = std::fs::File::open(write(home.path("input"), turn_in(&transcript))).unwrap();
        super::finish(home.unprivileged_command().args(args).stdin(input).stderr(Stdio::piped()))
    };
    assert_eq!(as_user(&["import", "--all"]).code, 0);
    std::fs::set_permissions(home.database(), PermissionsExt::from_mode(0o400)).unwrap();
    claude_session(&home, &["one", "1", "two"]);

    assert_eq!(as_user(&["hook", "claude-code"]), Ran { code: 0, out: "{}\n".to_owned(), err: String::new() });
    await_failure(&home, "it is read-only");
    let listed = as_user(&["list"]);
    assert_eq!((listed.code, listed.out.lines().count(), listed.err.as_str()), (0, 2, ""));
}

#[test]
fn each_command_that_shows_sessions_catches_up_first() {
    let home = Home::new();
    let mut texts = vec!["first".to_owned(), "reply".to_owned()];
    let say = |texts: &[String]| claude_session(&home, &texts.iter().map(String::as_str).collect::<Vec<_>>());
    say(&texts);
    let id = import_all(&home);
    let commands: [&[&str]; 5] =
        [&["list"], &["search", "first"], &["show", &id], &["stats"], &["resume", "--last", "--print"]];
    for (args, count) in commands.into_iter().zip(2..) {
        texts.extend([format!("prompt {count}"), format!("reply {count}")]);
        say(&texts);
        json_of(&home, args);
        assert_eq!(prompts(&home), json!([count]), "{args:?}");
    }
    #[cfg(unix)] // It needs a pseudo-terminal.
    {
        texts.push("the newest".to_owned());
        say(&texts);
        assert!(Pty::run(command(&home, &[])).shows("the newest").press("\x1b").ends().success());
    }
}

#[test]
fn the_mcp_server_catches_up_as_it_starts_and_its_tools_do_not() {
    let home = Home::new();
    claude_session(&home, &["one", "1"]);
    import_all(&home);
    claude_session(&home, &["one", "1", "two", "2"]);
    let mut start = home.command();
    start.arg("mcp");
    let mut server = home.talk_to(start);
    let client = json!({"name": "test", "version": "1"});
    server.send("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}));
    server.receive();
    await_prompts(&home, json!([2]));

    claude_session(&home, &["one", "1", "two", "2", "three"]);
    server.send("tools/call", json!({"name": "list_sessions", "arguments": {}}));
    assert_eq!((&server.receive()["result"]["isError"], prompts(&home)), (&json!(false), json!([2])));
}

#[test]
fn only_a_folder_that_was_taken_in_whole_is_followed_and_a_setting_stops_that() {
    let home = Home::new();
    let transcript = claude_session(&home, &["one", "1"]);
    copy_case(&home, "pi/compact-twice");
    assert_eq!(titles(&home), json!([]));
    ok(&home, &["import", transcript.to_str().unwrap()]);
    ok(&home, &["import", ".claude", "--only", claude::ID]);
    claude_session(&home, &["one", "1", "two", "2"]);
    ok(&home, &["list"]);
    assert_eq!(prompts(&home), json!([1]));

    ok(&home, &["import", ".claude"]);
    claude_session(&home, &["one", "1", "two", "2", "three"]);
    home.set_settings("[import]\ncatch_up = false");
    ok(&home, &["list"]);
    assert_eq!(prompts(&home), json!([2]));
    home.set_settings("");
    ok(&home, &["list"]);
    assert_eq!(prompts(&home), json!([3]));
}

#[test]
fn catching_up_brings_back_nothing_that_was_removed_and_passes_over_broken_files() {
    let home = Home::new();
    let transcript = claude_session(&home, &["one", "1"]);
    let id = import_all(&home);
    write(transcript.with_file_name("bbbbbbbb-bbbb-4bbb-8bbb-bbbbbbbbbbbb.jsonl"), "nonsense\n");
    #[cfg(unix)] // It needs symbolic links.
    symlink(write(home.path("outside.jsonl"), claude::chat(&["outside"])), transcript.with_file_name("link.jsonl"))
        .unwrap();
    let removals: [&[&str]; 2] = [&["delete", &id], &["prune", "--trash", "--yes"]];
    for removal in removals {
        ok(&home, removal);
        claude_session(&home, &["one", "1"]);
        let ran = run(&home, &["list", "--json"]);
        assert_eq!((ran.code, ran.err.as_str(), titles(&home)), (0, "", json!([])));
    }
}

#[test]
fn a_mended_store_still_catches_up() {
    let home = Home::new();
    claude_session(&home, &["one", "1"]);
    import_all(&home);
    home.zero_page(home.page_of("entries"));
    ok(&home, &["restore", "--yes"]);
    claude_session(&home, &["one", "1", "two"]);
    ok(&home, &["list"]);
    assert_eq!(prompts(&home), json!([2]));
}

#[test]
fn a_subagent_that_changes_alone_is_caught_up_with_in_either_layout() {
    for name in [format!("{}/subagents/agent-a.jsonl", claude::ID), "agent-a.jsonl".to_owned()] {
        let home = Home::new();
        let subagent = claude_session(&home, &["one", "1"]).with_file_name(name);
        write(&subagent, claude::chat(&["look", "seen"]));
        // Files that have only just changed are looked at again anyway.
        std::thread::sleep(std::time::Duration::from_millis(100));
        import_all(&home);
        write(&subagent, claude::chat(&["look", "seen", "again"]));
        assert_eq!(titles(&home), json!(["one"]));
        assert_eq!(home.query("SELECT count(*) AS count FROM entries"), json!([{"count": 5}]));
    }
}

#[test]
fn catching_up_file_by_file_gives_what_a_whole_import_does() {
    for case in ["codex/fork-of-fork", "codex/revert", "codex/subagent", "gemini-cli/tools", "pi/tree-branch"] {
        let (whole, stepwise) = (Home::new(), Home::new());
        copy_case(&whole, case);
        ok(&whole, &["import", "--all"]);

        ok(&stepwise, &["import", "--all"]);
        let mut transcripts = copy_case(&stepwise, case);
        transcripts.sort_by_key(|path| path.file_stem().map(ToOwned::to_owned));
        let contents: Vec<_> = transcripts.iter().map(|path| std::fs::read(path).unwrap()).collect();
        transcripts.iter().for_each(|path| std::fs::remove_file(path).unwrap());
        for (day, (path, content)) in transcripts.iter().zip(contents).enumerate() {
            // On a later day, a Codex rollout has to find the earlier ones by their ids.
            let name = path.file_name().unwrap().to_str().unwrap();
            write(path.with_file_name(name.replace("rollout-2026-12-25", &format!("rollout-2026-12-2{day}"))), content);
            std::thread::sleep(std::time::Duration::from_millis(100));
            ok(&stepwise, &["list"]);
        }
        let facts = "SELECT id, prompt_count, total_cost FROM sessions ORDER BY id";
        assert_eq!(stepwise.query(facts), whole.query(facts), "{case}");
    }
}
