//! How `show` lays out a conversation, which part of it, and through which pager.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

#[cfg(unix)]
use super::pty::Pty;
#[cfg(unix)]
use super::{command, install_script};
use super::{json_of, ok, refusal};
use crate::support::{Home, assistant, config, handoff, texts, user, with};

fn home_with(entries: &[Value]) -> Home {
    let home = Home::new();
    let mut sidecar = home.sidecar();
    sidecar.ok("session/create", json!({"sessionId": "s", "config": config(), "cwd": "/work/shop"}));
    sidecar.append("s", entries);
    home
}

/// What a pipe gets after the session's facts.
fn conversation(home: &Home, flags: &[&str]) -> String {
    ok(home, &[&["show", "s"], flags].concat()).split_once("\n\n").unwrap().1.trim_end().to_owned()
}

fn saying(message: Value, content: &str) -> Value {
    with(message, json!({"content": content}))
}

fn call(id: &str, name: &str, input: Value) -> Value {
    json!({"id": format!("call-{id}"), "kind": "toolCall", "callId": id, "name": name, "input": input})
}

fn result(id: &str, content: &str) -> Value {
    json!({"id": format!("result-{id}"), "kind": "toolResult", "callId": id, "content": content})
}

fn replies(count: usize) -> Vec<Value> {
    (0..count).map(|number| assistant(&format!("reply-{number}."))).collect()
}

#[cfg(unix)] // It needs a pseudo-terminal.
#[test]
fn a_terminal_gets_markdown_rendered_and_a_pipe_gets_it_as_written() {
    let markdown = format!("## Plan\n- **{}** `end`", "word ".repeat(17).trim_end());
    let home = home_with(&[saying(assistant("a"), &markdown)]);
    assert_eq!(conversation(&home, &[]), format!("Agent\n{markdown}"));
    for (no_color, heading, code) in [("", "Plan", "end"), ("1", "## Plan", "`end`")] {
        let mut show = command(&home, &["show", "s"]);
        show.env("NO_COLOR", no_color);
        let expected = format!("\n{heading}\n\n• {}\n  word word {code}", "word ".repeat(15).trim_end());
        let screen = Pty::run(show).shows(&expected).screen();
        let row = screen.rows(0, 80).position(|row| row.starts_with('•')).unwrap() as u16;
        assert_eq!(screen.cell(row, 2).unwrap().bold(), no_color.is_empty());
    }
}

#[cfg(unix)] // It needs a pseudo-terminal.
#[test]
fn a_prompt_is_shown_as_it_was_typed() {
    let typed = "# run in C:\\me\\.config\n- old\n+ new\n\n[1]: http://a.b";
    let home = home_with(&[saying(user("u"), typed)]);
    Pty::run(command(&home, &["show", "s"])).shows(&format!("\n{typed}"));
}

#[test]
fn reasoning_is_told_from_the_reply() {
    let content = json!([{"type": "thinking", "text": "Perhaps."}, {"type": "text", "text": "Yes."}]);
    let home = home_with(&[with(assistant("a"), json!({"content": content}))]);
    assert_eq!(conversation(&home, &[]), "Agent\nYes.");
    assert_eq!(conversation(&home, &["--full"]).split_once('\n').unwrap().1, "┆ reasoning\n┆ Perhaps.\n\nYes.");
}

#[test]
fn output_is_what_a_terminal_would_have_shown() {
    let output = "\x1b[32mok\x1b(B\x1b[m\r\n10%\r50%\r100%\r\x1b[K\n\x1b]8;;http://a.b\x1b\\link\x1b]8;;\x1b\\\x07";
    let home = home_with(&[call("a", "wait", json!({"seconds": 5})), result("a", output)]);
    assert_eq!(conversation(&home, &[]), "Agent\n→ wait {\"seconds\":5}\n  │ ok\n  │ 100%\n  │ link\u{fffd}");
}

#[cfg(unix)] // It needs a pseudo-terminal.
#[test]
fn a_hit_keeps_its_match_in_view_after_wide_characters() {
    let home = home_with(&[saying(assistant("a"), &format!("{0}。zebra。{0}", "結帳".repeat(20)))]);
    Pty::run(command(&home, &["search", "zebra"])).shows("…帳結帳結帳結帳結帳。zebra");
}

#[test]
fn summaries_and_commands_lose_the_agents_words_around_them() {
    let injected = |id, text| with(saying(user(id), text), json!({"synthetic": true}));
    let claude = "This session is being continued from a previous conversation. HIDDEN\n\nSummary:\nOne\n\n\
        If you need specific details from before compaction, HIDDEN";
    let home = home_with(&[
        saying(handoff("one", json!({})), claude),
        saying(handoff("two", json!({})), "Another language model started to solve this problem. HIDDEN\nTwo"),
        injected("a", "<local-command-stdout></local-command-stdout>"),
        injected("b", "<bash-stdout></bash-stdout><bash-stderr>no such file</bash-stderr>"),
    ]);
    let expected = "\
Summary
One
┆ added by the agent (5 lines)

── the window begins here ──

Summary
Two
┆ added by the agent (1 line)

┆ no such file";
    assert_eq!(conversation(&home, &[]), expected);
    assert_eq!(conversation(&home, &["--full"]).matches("HIDDEN").count(), 3);
}

#[test]
fn parallel_calls_each_get_their_own_result() {
    let home = home_with(&[
        call("a", "Read", json!({"file_path": "/work/shop/cart.ts"})),
        call("b", "Bash", json!({"command": "make\nmake test"})),
        call("c", "TodoWrite", json!({"todos": [{"content": "Ship", "status": "completed"}]})),
        with(result("b", "no rule"), json!({"isError": true})),
        result("a", "1\n\n2\n3\n4\n5"),
    ]);
    let expected = "\
Agent
→ Read cart.ts
  │ 1
  │ 2
  │ 3
  │ … 2 more lines

→ Bash make (failed)
  make test
  │ no rule

→ TodoWrite (no result)
  [x] Ship";
    assert_eq!(conversation(&home, &[]), expected);
    let last = "… 4 earlier entries\n\nAgent\n→ Read cart.ts\n  │ 1\n  │ 2\n  │ 3\n  │ … 2 more lines";
    assert_eq!(conversation(&home, &["--tail", "1"]), last);
}

#[test]
fn every_agents_edits_are_diffs() {
    let (old, new) = ("keep\nold", "keep\nnew");
    let patch = "*** Begin Patch\n*** Update File: a.rs\n@@\n keep\n-old\n+new\n*** End Patch";
    let changes = [
        ("Edit", json!({"file_path": "a.rs", "old_string": old, "new_string": new})),
        ("MultiEdit", json!({"file_path": "a.rs", "edits": [{"old_string": old, "new_string": new}]})),
        ("replace", json!({"instruction": "Mend", "file_path": "a.rs", "old_string": old, "new_string": new})),
        ("edit", json!({"filePath": "a.rs", "oldString": old, "newString": new})),
        ("edit", json!({"path": "a.rs", "oldText": old, "newText": new})),
        ("edit", json!({"path": "a.rs", "edits": [{"oldText": old, "newText": new}]})),
        ("apply_patch", json!(patch)),
        ("apply_patch", json!({"patchText": patch})),
        ("exec", json!(format!("text(await tools.apply_patch({}))", json!(patch)))),
    ];
    let changes = changes.map(|(name, input)| (name, input, "a.rs +1 -1\n   keep\n  -old\n  +new"));
    let files = "*** Begin Patch\n*** Delete File: a\n*** Update File: b\n*** Move to: c\n*** End Patch";
    let others = [
        ("write_file", json!({"content": "one\n", "file_path": "a.rs"}), "a.rs +1\n  +one"),
        ("NotebookEdit", json!({"notebook_path": "a.ipynb", "new_source": "one"}), "a.ipynb +1\n  +one"),
        (
            "exec_command",
            json!({"cmd": format!("apply_patch <<EOF\n{files}\nEOF")}),
            "apply_patch <<EOF\n  a (deleted)\n  b (moved to c)",
        ),
    ];
    let (mut entries, mut expected) = (Vec::new(), Vec::new());
    for (index, (name, input, shown)) in changes.into_iter().chain(others).enumerate() {
        entries.extend([call(&index.to_string(), name, input), result(&index.to_string(), "")]);
        expected.push(format!("→ {name} {shown}"));
    }
    let home = home_with(&entries);
    assert_eq!(conversation(&home, &[]), format!("Agent\n{}", expected.join("\n\n")));
    ok(&home, &["export", "s", "page.md"]);
    let page = std::fs::read_to_string(home.path("page.md")).unwrap();
    assert_eq!(page.matches("*a.rs*\n\n```diff\n keep\n-old\n+new\n```").count(), 9);
}

#[test]
fn boilerplate_is_folded_unless_all_is_asked_for() {
    let injected = |id, text| with(saying(user(id), text), json!({"synthetic": true}));
    let reports = [
        "out\n\n<system-reminder>\nHIDDEN\n</system-reminder>",
        "Chunk ID: HIDDEN\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\nout\n",
        r#"{"chunk_id":"HIDDEN","exit_code":0,"output":"out\n"}"#,
        "<untrusted_context>\nOutput: out\nProcess Group PGID: HIDDEN\n</untrusted_context>",
        "<task id=\"HIDDEN\">\n<task_result>\nout\n</task_result>\n</task>",
    ];
    let mut entries = vec![
        injected("a", "<system-reminder>\nHIDDEN\n</system-reminder>"),
        injected("b", "<command-name>/model</command-name><command-message>HIDDEN</command-message>"),
        saying(user("c"), "# Context from my IDE setup\nHIDDEN\n## My request for Codex:\nMend it"),
    ];
    for (id, report) in ["1", "2", "3", "4", "5"].into_iter().zip(reports) {
        entries.extend([call(id, "run", json!("await tools.exec_command({cmd: 'ls'})")), result(id, report)]);
    }
    let home = home_with(&entries);
    let start = "┆ system-reminder (3 lines)\n┆ /model\n\nYou\nMend it\n┆ added by the agent (3 lines)\n\nAgent\n";
    assert_eq!(conversation(&home, &[]), format!("{start}{}", ["→ run ls\n  │ out"; 5].join("\n\n")));
    assert_eq!(conversation(&home, &["--full"]).matches("HIDDEN").count(), 8);
}

#[test]
fn a_part_is_the_tail_or_around_an_entry_on_any_branch() {
    let home = home_with(&replies(100));
    let part = |flags: &[&str]| {
        let shown = json_of(&home, &[&["show", "s"], flags].concat());
        json!([shown["start"], shown["abandonedFrom"], texts(&shown["entries"])])
    };
    assert_eq!(part(&["--tail", "2"]), json!([98, null, ["reply-98.", "reply-99."]]));
    assert_eq!(part(&["--around", "reply-0", "-C", "1"]), json!([0, null, ["reply-0.", "reply-1."]]));

    let mut sidecar = home.sidecar();
    sidecar.ok("session/rewind", json!({"sessionId": "s", "entryId": "reply-49."}));
    sidecar.append("s", &[user("instead")]);
    assert_eq!(part(&["--around", "reply-90", "-C", "0"]), json!([90, 50, ["reply-90."]]));
    let around = ["--around", "reply-50", "-C", "1"];
    assert_eq!(part(&around), json!([49, 50, ["reply-49.", "reply-50.", "reply-51."]]));
    let shown = conversation(&home, &around);
    let undated: Vec<_> = shown.lines().filter(|line| !line.is_empty() && !line.starts_with("Agent")).collect();
    assert_eq!(
        undated,
        [
            "… 49 earlier entries",
            "reply-49.",
            "── an abandoned branch ──",
            "▌ reply-50.",
            "reply-51.",
            "… 48 later entries"
        ]
    );
    assert_eq!(refusal(&home, &["show", "s", "--around", "x"]), "no entry's id starts with x");
    assert!(refusal(&home, &["show", "s", "--around", "reply-5"]).starts_with("several ids start with reply-5: "));
}

#[test]
fn an_entry_is_also_looked_for_in_the_subagents() {
    let home = home_with(&[user("parent")]);
    let mut sidecar = home.sidecar();
    sidecar.ok("session/create", json!({"sessionId": "child", "parentSessionId": "s"}));
    sidecar.append("child", &[user("count"), assistant("seven")]);
    assert_eq!(conversation(&home, &["--around", "sev"]), "Task\ncount\n\nAgent\n▌ seven");
    assert_eq!(json_of(&home, &["show", "s", "--around", "sev"])["session"]["sessionId"], "child");
}

#[cfg(unix)] // It needs a pseudo-terminal.
#[test]
fn only_what_does_not_fit_the_terminal_is_paged() {
    let home = home_with(&replies(5_000));
    let show = |pager: Option<&str>, flags: &[&str], last: &str| {
        let mut show = command(&home, &[&["show", "s"], flags].concat());
        show.envs(pager.map(|pager| ("PAGER", pager)));
        let mut terminal = Pty::run(show);
        assert!(terminal.shows(last).ends().success());
        terminal.screen().contents()
    };
    for missing in [None, Some(""), Some("absent"), Some("absent | absent")] {
        show(missing, &["--tail", "30"], "reply-4999.");
    }
    // It quits after one line, with more waiting than a pipe holds.
    install_script(&home, "less", "read -r title; echo \"less $* ended\"");
    assert_eq!(show(None, &[], "ended"), "less -R ended");
    assert_eq!(show(Some("less -S"), &["--around", "reply-70."], "ended"), "less -S -R +34g ended");
    assert_eq!(show(Some("X=1 less -N"), &[], "ended"), "less -N ended");
    assert!(!show(None, &["--tail", "1"], "reply-4999.").contains("less"));
}
