//! The commands that work on the store.

use std::io::Write;
use std::process::Stdio;

use pretty_assertions::assert_eq;
use serde_json::json;

#[cfg(unix)]
use super::pty::Pty;
use super::{command, finish, json_of, ok, refusal, run};
use crate::support::{Home, assistant, config, each, handoff, texts, user, with, write};

/// A home with the sessions `shop-1` and `shop-2`.
fn home() -> Home {
    let home = Home::new();
    let mut sidecar = home.sidecar();
    let plans = json!([{"planId": "p-7", "phase": "execute", "state": "running"}]);
    let more = json!({"title": "Reviewer", "cwd": "/work/shop", "persona": "critic", "bindings": {"goalId": "g-1"}});
    sidecar.ok("session/create", with(json!({"sessionId": "shop-1", "config": config(), "plans": plans}), more));
    let usage = json!({"at": "2026-03-01T10:00:00Z", "usage": {"inputTokens": 1500, "costUsd": 0.25}});
    sidecar.append(
        "shop-1",
        &[user("flaky"), with(assistant("fixed"), usage), handoff("summary", json!({})), user("next")],
    );
    sidecar.create("shop-2", &[user("other")]);
    home
}

#[test]
fn a_list_is_aligned_and_its_json_is_the_protocols() {
    let home = home();
    let table = "\
ID      TITLE     PROJECT  MODEL    PERSONA  PROMPTS   COST  AGE
shop-2  other              model-a                 1  $0.00  now
shop-1  Reviewer  shop     model-a  critic         2  $0.25  now
";
    assert_eq!(ok(&home, &["list"]), table);
    assert_eq!(json_of(&home, &["list"]), home.sidecar().ok("session/list", json!({})));
    let filtered = json_of(&home, &["list", "--plan", "p-7", "--binding", "goalId=g-1", "--since", "1d"]);
    assert_eq!(each(&filtered["sessions"], "sessionId"), json!(["shop-1"]));
}

#[cfg(unix)] // It needs a pseudo-terminal.
#[test]
fn a_terminal_gets_colour_unless_it_declines_and_a_table_that_fits() {
    let home = home();
    ok(&home, &["rename", "shop-2", &"結帳".repeat(40)]);
    for (no_color, colour) in [("", vt100::Color::Idx(6)), ("1", vt100::Color::Default)] {
        let mut list = command(&home, &["list"]);
        list.env("NO_COLOR", no_color);
        let screen = Pty::run(list).shows("$0.25  now").screen();
        assert_eq!(screen.cell(1, 0).unwrap().fgcolor(), colour);
        assert_eq!(screen.contents_between(1, 77, 1, 80), "now");
    }
}

#[cfg(unix)] // It needs a pseudo-terminal.
#[test]
fn a_narrow_list_keeps_the_project_and_the_mark_of_a_fork() {
    let home = home();
    let title = "A title that takes more room than there is";
    home.sidecar().ok("session/fork", json!({"sessionId": "shop-1", "newSessionId": "shop-3", "title": title}));
    let screen = Pty::run_with_width(command(&home, &["list"]), 40).shows("shop-1").screen();
    let table = "\
ID      TITLE                    PROJECT
shop-3  A title that tak…  fork  shop
shop-2  other
shop-1  Reviewer                 shop";
    assert_eq!(screen.contents(), table);
}

#[test]
fn show_gives_the_facts_and_then_the_conversation() {
    let shown = ok(&home(), &["show", "shop-1"]);
    let undated: Vec<_> =
        shown.lines().filter(|line| !line.starts_with("created") && !line.starts_with("updated")).collect();
    let expected = "\
Reviewer
id          shop-1
folder      /work/shop
client      test
persona     critic
provider    anthropic
model       model-a
approval    interactive
binding     goalId = g-1
plan        p-7 (phase execute, state running)
usage       2 prompts, 1.5k tokens, $0.25

You
flaky

Agent
fixed

── the window begins here ──

Summary
summary

You
next";
    assert_eq!(undated.join("\n"), expected);
}

#[test]
fn an_id_is_any_unique_start_of_one() {
    let home = home();
    assert_eq!(refusal(&home, &["show", "shop"]), "several ids start with shop: shop-1, shop-2");
    assert_eq!(refusal(&home, &["show", "sh%"]), "no session's id starts with sh%");
    home.sidecar().create("shop-10-and-more", &[]);
    assert_eq!(json_of(&home, &["show", "shop-1"])["session"]["sessionId"], "shop-1");
    assert_eq!(json_of(&home, &["show", "shop-10"])["session"]["sessionId"], "shop-10-and-more");
}

#[test]
fn no_control_character_is_printed_raw() {
    let (home, nasty) = (Home::new(), "bell\u{7} \u{1b}]0;title\u{7} \u{9b}2J \u{202e} end");
    let mut sidecar = home.sidecar();
    // Windows allows none of ASCII's control characters in a name.
    let cwd = home.path(&nasty.replace(|each: char| cfg!(windows) && each.is_ascii_control(), ""));
    let facts = json!({"title": nasty, "persona": nasty, "cwd": cwd, "bindings": {"note": nasty}});
    std::fs::create_dir(cwd).unwrap();
    sidecar.ok("session/create", with(json!({"sessionId": "s", "config": config()}), facts));
    sidecar.append("s", &[with(user("u"), json!({"content": nasty, "usage": {"inputTokens": 1, "model": nasty}}))]);
    let commands: [&[&str]; _] = [
        &["list"],
        &["show", "s"],
        &["show", "s", "--json"],
        &["search", "bell"],
        &["stats"],
        &["resume", "s", "--in", "pi", "--print"],
    ];
    for args in commands {
        let printed = ok(&home, args);
        assert!(
            printed.contains("bell") && !printed.contains(['\u{7}', '\u{1b}', '\u{9b}', '\u{202e}']),
            "{printed:?}"
        );
    }
    assert_eq!(json_of(&home, &["show", "s"])["session"]["title"], nasty);
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let home = home();
    for args in [&["list"][..], &["show", "shop-1"], &["export", "shop-1"], &["completions", "zsh"], &["man"]] {
        let (_, closed) = std::io::pipe().unwrap();
        let ran = finish(command(&home, args).stdout(closed));
        assert_eq!((ran.code, ran.err.as_str()), (0, ""), "{args:?}");
    }
}

#[test]
fn a_session_goes_through_a_pipe_and_a_store_through_a_backup() {
    let (home, other, restored) = (home(), Home::new(), Home::new());
    let bundle = ok(&home, &["export", "shop-1"]);
    let mut import = command(&other, &["import", "-"]).stdin(Stdio::piped()).spawn().unwrap();
    import.stdin.take().unwrap().write_all(bundle.as_bytes()).unwrap();
    let printed = import.wait_with_output().unwrap().stdout;
    assert_eq!(
        String::from_utf8(printed).unwrap(),
        "ID      STATUS  FORMAT  TITLE\nshop-1  added   bundle  Reviewer\n"
    );
    assert_eq!(ok(&other, &["export", "shop-1"]), bundle);

    ok(&home, &["backup", "copy.db"]);
    assert!(refusal(&home, &["backup", "copy.db"]).ends_with("exists; choose another path, or add --force"));
    ok(&restored, &["import", home.path("copy.db").to_str().unwrap()]);
    assert_eq!(ok(&restored, &["export", "shop-1"]), bundle);

    ok(&home, &["export", "shop-1", "page.md"]);
    assert_eq!(
        std::fs::read_to_string(home.path("page.md")).unwrap(),
        ok(&home, &["export", "shop-1", "--format", "markdown"])
    );
}

#[test]
fn sessions_are_forked_deleted_brought_back_and_pruned() {
    let home = home();
    let fork = ok(&home, &["fork", "shop-1", "--at", "fixed"]);
    assert_eq!(texts(&json_of(&home, &["show", fork.trim()])["entries"]), ["flaky", "fixed"]);

    let listed = |shelf: &[&str]| each(&json_of(&home, &[&["list"], shelf].concat())["sessions"], "sessionId");
    ok(&home, &["delete", fork.trim(), "shop-2"]);
    assert_eq!(
        refusal(&home, &["rename", "shop-2", "x"]),
        "session shop-2 is in the trash; `threadkeep undelete` brings it back"
    );
    ok(&home, &["undelete", "shop-2"]);
    ok(&home, &["archive", "shop-2"]);
    assert_eq!((listed(&["--archived"]), listed(&[])), (json!(["shop-2"]), json!(["shop-1"])));
    ok(&home, &["archive", "--undo", "shop-2"]);
    let ambiguous = run(&home, &["prune", "--before", "6m", "--yes"]);
    assert!(ambiguous.code == 2 && ambiguous.err.contains("write mo for months"), "{ambiguous:?}");
    assert_eq!(run(&home, &["prune", "--trash"]).err, "nothing removed: --yes would remove 1 session\n");
    assert_eq!(listed(&["--trash"]), json!([fork.trim()]));
    ok(&home, &["prune", "--trash", "--yes"]);
    ok(&home, &["prune", "--before", "1d", "--yes"]);
    assert_eq!((listed(&["--trash"]), listed(&[])), (json!([]), json!(["shop-2", "shop-1"])));
    assert_eq!(json_of(&home, &["doctor", "--repair"])["problems"], json!([]));
}

#[test]
fn a_folder_moves_and_a_binding_is_filled_in() {
    let home = home();
    assert_eq!(ok(&home, &["relocate", "/work", "/new"]), "shop-1  /new/shop\nMoved 1 session\n");
    write(home.path("staff.json"), json!([{"id": "s-1", "name": "Reviewer", "cwd": "/new/shop"}]).to_string());
    assert_eq!(ok(&home, &["backfill", "staffId", "staff.json"]), "shop-1  s-1\nFilled in 1 binding\n");
    assert_eq!(home.sidecar().get("shop-1")["bindings"], json!({"goalId": "g-1", "staffId": "s-1"}));
}

#[test]
fn search_groups_hits_by_session_and_says_how_to_read_one() {
    let home = home();
    let said = |id, text| with(user(id), json!({"content": text, "at": "2026-03-01T10:00:00Z"}));
    let mut sidecar = home.sidecar();
    sidecar.append("shop-1", &[said("0123456789-first", "a zebra\n\n   and an okapi")]);
    sidecar.append("shop-2", &[said("lone", "one zebra")]);
    sidecar.append("shop-1", &[with(said("0123456789-second", "the zebra"), json!({"role": "assistant"}))]);
    let ran = run(&home, &["search", "zebra", "--match", "all", "--recent"]);
    let expected = "\
shop-1  Reviewer  shop · 2026-03-01
  0123456789-s  assistant  the zebra
  0123456789-f  user       a zebra and an okapi

shop-2  other  2026-03-01
  lone          user       one zebra
";
    assert_eq!((&*ran.out, &*ran.err), (expected, "to read a hit: threadkeep show shop-1 --around 0123456789-s\n"));
    assert!(ok(&home, &["show", "shop-1", "--around", "0123456789-s"]).contains("▌ the zebra"));
}

#[test]
fn stats_draws_bars() {
    let home = home();
    let (stats, bar) = (ok(&home, &["stats"]), "█".repeat(24));
    let bars: Vec<_> = stats.lines().filter(|line| line.contains('█')).collect();
    assert_eq!(
        bars,
        ["2026-03-01", "model-a", "/work/shop"].map(|name| format!("{name:10}      1.5k {bar}     $0.25 {bar}"))
    );
    assert_eq!(
        stats.lines().rev().take(2).collect::<Vec<_>>(),
        ["/work/shop          $0.25", "PROJECT BY MODEL  model-a"]
    );

    home.sidecar().import(crate::support::fixture("reported/claude-hour-cache-price/home"));
    let stats = ok(&home, &["stats", "-n", "1"]);
    assert!(stats.contains("\nAGENT ") && stats.contains("\nclaude-code "), "{stats}");
    let table = ["PROJECT BY MODEL   claude-sonnet-4-5  others", "/home/dev/orchard             ~$0.61       -"];
    assert_eq!(stats.lines().skip_while(|line| !line.starts_with("PROJECT BY")).collect::<Vec<_>>(), table);
}

#[test]
fn every_command_has_examples_completions_and_a_man_page() {
    let home = Home::new();
    ok(&home, &["man", "pages"]);
    let completions = ok(&home, &["completions", "bash"]);
    let names =
        "import export list show search resume fork rename delete undelete prune relocate backfill stats doctor backup";
    for name in names.split(' ') {
        assert!(ok(&home, &[name, "--help"]).contains("\nExample"), "{name}");
        assert!(completions.contains(name) && home.path(&format!("pages/threadkeep-{name}.1")).exists(), "{name}");
    }
}

#[test]
fn without_a_command_it_serves_the_protocol_on_pipes() {
    let home = Home::new();
    let mut bare = home.command().spawn().unwrap();
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"clientInfo": {"name": "t"}}});
    writeln!(bare.stdin.take().unwrap(), "{request}").unwrap();
    let reply: serde_json::Value = serde_json::from_slice(&bare.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(reply["result"]["serverInfo"]["name"], "threadkeep");
}
