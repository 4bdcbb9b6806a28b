//! A newer reader repairs a stored session in place.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::support::claude::{self, lines, record};
use crate::support::misread::{REPAIRED, transcript};
use crate::support::{Sidecar, each, fixture, pick, texts, user, write};

fn repaired_and(more: &[&'static str]) -> Vec<&'static str> {
    [&REPAIRED, more].concat()
}

#[test]
fn the_session_becomes_what_a_first_import_would_make() {
    let (mut upgraded, mut fresh) = (Sidecar::start(), Sidecar::start());
    let id = upgraded.import_misread();
    [&upgraded, &fresh].iter().for_each(|sidecar| sidecar.give_claude(&transcript()));
    assert_eq!(upgraded.import_agents(), json!([{"status": "unchanged", "reread": true}]));
    assert_eq!(upgraded.import_agents(), json!([{"status": "unchanged"}]));
    fresh.import_agents();
    assert_eq!(texts(&upgraded.window(&id)), REPAIRED);
    assert_eq!(upgraded.bundle(&id), fresh.bundle(&id));
}

#[test]
fn all_that_was_done_here_stays_even_if_the_agent_has_deleted_its_file() {
    let mut sidecar = Sidecar::start();
    let id = sidecar.import_misread();
    sidecar.work_on(&id);
    let fork = sidecar.ok("session/fork", json!({"sessionId": id}))["session"]["sessionId"].take();
    let fork = fork.as_str().unwrap();
    let before = (sidecar.own_work(&id), sidecar.snapshot(fork), sidecar.ok("usage/totals", json!({})));

    assert_eq!(sidecar.import_agents(), json!([{"status": "unchanged", "reread": true}]));
    assert_eq!(texts(&sidecar.window(&id)), repaired_and(&["added here"]));
    assert_eq!((sidecar.own_work(&id), sidecar.snapshot(fork), sidecar.ok("usage/totals", json!({}))), before);
    assert_eq!(each(&sidecar.list(json!({})), "sessionId"), json!([fork, id]));

    sidecar.ok("checkpoint/restore", json!({"sessionId": id, "name": "counted"}));
    assert_eq!(texts(&sidecar.window(&id)), REPAIRED);
    sidecar.assert_durable(&id);
}

#[test]
fn an_erased_entry_stays_erased_though_the_agents_file_is_read() {
    let mut sidecar = Sidecar::start();
    let id = sidecar.import_misread();
    sidecar.work_on(&id);
    let secret = sidecar.entries(&id)[0]["id"].take();
    sidecar.ok("session/erase", json!({"sessionId": id, "entryId": secret}));
    let before = sidecar.own_work(&id);

    sidecar.give_claude(&transcript());
    assert_eq!(sidecar.import_agents(), json!([{"status": "unchanged", "reread": true}]));
    assert_eq!(texts(&sidecar.window(&id))[1..], repaired_and(&["added here"])[1..]);
    assert_eq!(sidecar.own_work(&id), before);
    assert!(!crate::support::files_hold(&sidecar.home, "xyzzyplugh"));
    sidecar.assert_durable(&id);
}

#[test]
fn a_file_that_has_grown_meanwhile_is_read_again_and_then_on() {
    let more = [record("user", "thanks", "a3")];
    let through_sdk =
        |sidecar: &mut Sidecar| drop(sidecar.ok("source/append", json!({"key": claude::key(), "lines": more})));
    let through_file = |sidecar: &mut Sidecar| {
        sidecar.give_claude(&(transcript() + &lines(&more)));
        assert_eq!(sidecar.import_agents(), json!([{"status": "extended", "reread": true}]));
    };
    for go_on in [&through_sdk as &dyn Fn(&mut Sidecar), &through_file] {
        let mut sidecar = Sidecar::start();
        let id = sidecar.import_misread();
        go_on(&mut sidecar);
        assert_eq!(texts(&sidecar.window(&id)), repaired_and(&["thanks"]));
        assert_eq!(each(&sidecar.list(json!({})), "sessionId"), json!([id]));
    }
}

#[test]
fn a_result_that_is_imported_before_its_call_is_written_follows_it_later() {
    let mut sidecar = Sidecar::start();
    let mut written = String::new();
    for line in transcript().split_inclusive('\n') {
        written += line;
        sidecar.give_claude(&written);
        sidecar.import_agents();
    }
    let sessions = sidecar.list(json!({}));
    assert_eq!(each(&sessions, "promptCount"), json!([2]));
    assert_eq!(texts(&sidecar.window(sessions[0]["sessionId"].as_str().unwrap())), REPAIRED);

    let mut at_once = Sidecar::start();
    at_once.give_claude(&transcript());
    let (id, _) = at_once.import_one(at_once.home.path(".claude"));
    assert_eq!(sidecar.bundle(&id), at_once.bundle(&id));
}

#[test]
fn a_result_whose_call_never_comes_is_reported_and_holds_up_no_later_turn() {
    let mut sidecar = Sidecar::start();
    let (path, start) = (sidecar.home.path("a.jsonl"), String::from_iter(transcript().split_inclusive('\n').take(4)));
    let report = sidecar.import(write(&path, &start));
    assert_eq!(pick(&report["problems"][0], &["line", "code"]), json!({"line": 4, "code": "unfinished"}));

    let report = sidecar.import(write(&path, start + &lines(&[record("user", "again", "u2")])));
    assert_eq!(each(&report["problems"], "code"), json!(["damaged"]));
    assert_eq!(sidecar.branches(report["sessions"][0]["sessionId"].as_str().unwrap()), ["57 teapots", "again"]);
}

#[test]
fn bundles_of_both_readings_meet_in_the_newer() {
    let (mut newer, mut older) = (Sidecar::start(), Sidecar::start());
    let id = newer.import_misread();
    newer.import_agents();
    let repaired = newer.bundle(&id);
    assert_eq!(newer.import_one(fixture("misread/result-before-call.0.1.0.bundle")).1, "unchanged");
    assert_eq!(newer.bundle(&id), repaired);

    older.import_misread();
    older.work_on(&id);
    let (own_work, worked_on) = (older.own_work(&id), older.bundle(&id));
    for (sidecar, bundle) in [(&mut newer, worked_on), (&mut older, repaired)] {
        assert_eq!(sidecar.ok("session/import", json!({"content": bundle}))["sessions"][0]["status"], "extended");
        assert_eq!(texts(&sidecar.window(&id)), repaired_and(&["added here"]));
        assert_eq!(sidecar.own_work(&id), own_work);
    }
}

#[test]
fn turns_on_both_sides_still_fork() {
    let (mut newer, mut older) = (Sidecar::start(), Sidecar::start());
    let id = newer.import_misread();
    newer.import_agents();
    newer.append(&id, &[user("ours")]);
    older.import_misread();
    older.append(&id, &[user("theirs")]);

    let report = newer.ok("session/import", json!({"content": older.bundle(&id)}));
    assert_eq!(report["sessions"][0]["status"], "forked");
    newer.import_agents();
    let fork = report["sessions"][0]["sessionId"].as_str().unwrap();
    assert_eq!([&*id, fork].map(|id| texts(&newer.window(id))), [repaired_and(&["ours"]), repaired_and(&["theirs"])]);
    assert_eq!(newer.ok("usage/totals", json!({}))["total"]["inputTokens"], 300);
}

#[test]
fn a_resume_reads_again_first_and_replaces_a_conversion_of_the_older_reading() {
    let mut sidecar = Sidecar::start();
    let (id, home) = (sidecar.import_misread(), sidecar.home.path(""));
    let has_result = |made: serde_json::Value| {
        std::fs::read_to_string(made["files"][0].as_str().unwrap()).unwrap().contains("57 teapots")
    };
    assert!(!has_result(
        sidecar.ok("session/export", json!({"sessionId": id, "format": "pi", "path": home, "cwd": home}))
    ));
    assert!(has_result(sidecar.ok("session/resume", json!({"sessionId": id, "agent": "pi", "cwd": home}))));
}
