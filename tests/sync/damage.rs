//! A session that is damaged here is reported. It stops no other, and its damage reaches no other machine.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::Remote;
use crate::machine::moves;
use crate::support::{Home, each, user};

const ITS_LOG: &str = "(SELECT log FROM catalog WHERE id = 'bad')";

fn execute(home: &Home, sql: &str) {
    let changed = rusqlite::Connection::open(home.database()).unwrap().execute(sql, []).unwrap();
    assert!(changed > 0, "{sql}");
}

fn outcome(error: Value) -> Value {
    let report = &error["data"];
    json!([report["kind"], each(&report["problems"], "sessionId"), moves(report)])
}

#[test]
fn a_damaged_session_does_not_stop_the_push_of_the_others() {
    let remote = Remote::start();
    let its_blobs = format!("id IN (SELECT blob FROM records WHERE log = {ITS_LOG})");
    for damage in [
        format!("UPDATE blobs SET data = CAST(replace(data, 'true words', 'trve words') AS BLOB) WHERE {its_blobs}"),
        format!("UPDATE blobs SET data = x'00' WHERE {its_blobs}"),
        format!("UPDATE records SET header = '{{' WHERE log = {ITS_LOG}"),
        format!("UPDATE records SET header = replace(header, 'true', 'trve') WHERE log = {ITS_LOG}"),
        format!("DELETE FROM records WHERE log = {ITS_LOG} AND seq = 1"),
        format!("UPDATE logs SET state = '{{' WHERE key = {ITS_LOG}"),
        "UPDATE attributes SET value = '{' WHERE session_id = 'bad'".to_owned(),
    ] {
        remote.clear();
        let mut laptop = remote.machine();
        for (id, prompt) in [("a", "u1"), ("bad", "true words"), ("c", "u2")] {
            laptop.create(id, &[user(prompt)]);
        }
        execute(&laptop.home, &damage);
        let mut laptop = laptop.restart();
        let found = outcome(laptop.error("remote/push", json!({})));
        assert_eq!(found, json!(["syncFailed", ["bad"], ["pushed a created", "pushed c created"]]), "{damage}");
        assert_eq!(remote.machine().pull(), ["pulled a created", "pulled c created"], "{damage}");
    }
}

#[test]
fn a_damaged_session_does_not_stop_the_pull_of_the_others() {
    let remote = Remote::start();
    let (mut laptop, mut desktop) = (remote.machine(), remote.machine());
    ["a", "bad", "c"].iter().for_each(|id| laptop.create(id, &[user("u1")]));
    laptop.push();
    desktop.pull();
    ["a", "bad", "c"].iter().for_each(|id| laptop.say(id, "u2"));
    laptop.push();
    let expected = json!(["syncFailed", ["bad"], ["pulled a extended", "pulled c extended"]]);

    execute(&desktop.home, &format!("UPDATE logs SET state = '{{' WHERE key = {ITS_LOG}"));
    assert_eq!(outcome(desktop.error("remote/pull", json!({}))), expected);
}

#[test]
fn a_subagent_is_not_pushed_without_its_damaged_parent() {
    let remote = Remote::start();
    let mut laptop = remote.machine();
    ["a", "bad"].iter().for_each(|id| laptop.create(id, &[user("u1")]));
    laptop.ok("session/create", json!({"sessionId": "sub", "parentSessionId": "bad"}));
    execute(&laptop.home, &format!("UPDATE logs SET state = '{{' WHERE key = {ITS_LOG}"));

    let report = laptop.error("remote/push", json!({"sessionId": "sub"}));
    assert_eq!(outcome(report), json!(["syncFailed", ["bad"], []]));
    assert_eq!(outcome(laptop.error("remote/push", json!({}))), json!(["syncFailed", ["bad"], ["pushed a created"]]));
}

#[test]
fn a_restore_fills_a_gap_from_the_remote_and_keeps_what_was_not_pushed() {
    let remote = Remote::start();
    let mut laptop = remote.home("[backups]\nenabled = false").sidecar();
    laptop.create("bad", &[user("first"), user("true words")]);
    laptop.push();
    laptop.say("bad", "not pushed");
    let bundle = laptop.bundle("bad");
    execute(&laptop.home, "UPDATE blobs SET data = CAST(replace(data, 'true words', 'trve words') AS BLOB)");
    let session = laptop.home.restore(&[])["sessions"][0].take();
    assert_eq!(json!([session["status"], session["filledFrom"]]), json!(["whole", ["the remote"]]));
    assert_eq!(laptop.bundle("bad"), bundle);
    assert_eq!(laptop.sync(), ["pushed bad extended"]);
}
