//! A session that is damaged here is reported. It stops no other, and its damage reaches no other machine.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::Remote;
use crate::machine::moves;
use crate::support::{Home, claude, each, user, write};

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
fn damage_to_compressed_bytes_is_found_although_they_travel_as_they_are() {
    let remote = Remote::start();
    let flipped =
        "CAST(substr(data, 1, 99) || iif(substr(data, 100, 1) = x'00', x'01', x'00') || substr(data, 101) AS BLOB)";
    for damage in [
        format!("UPDATE blobs SET data = {flipped} WHERE compressed AND id IN (SELECT blob FROM records)"),
        format!("UPDATE blobs SET data = {flipped} WHERE id IN (SELECT blob FROM source_chunks)"),
        format!("UPDATE blobs SET data = {flipped} WHERE id IN (SELECT part FROM blob_parts)"),
        "UPDATE blob_parts SET offset = offset + 1".to_owned(),
        "DELETE FROM blob_parts".to_owned(),
        "UPDATE records SET offset = offset + 1 WHERE seq = 2".to_owned(),
        "UPDATE source_chunks SET blob = (SELECT min(blob) FROM records)".to_owned(),
    ] {
        remote.clear();
        let mut laptop = remote.machine();
        let texts = [2_000, 30_000, 2_000].map(|length| String::from_iter((0..length / 5).map(|n| format!("{n:04} "))));
        let transcript = claude::chat(&["u1", "a1", "u2"]);
        let transcript = ["u1", "a1", "u2"].iter().zip(texts).fold(transcript, |transcript, (short, long)| {
            transcript
                .replace(&format!(r#""content":"{short}""#), &format!(r#""content":"{long}""#))
                .replace(&format!(r#""text":"{short}""#), &format!(r#""text":"{long}""#))
        });
        let (id, _) = laptop.import_one(write(laptop.home.path(&format!("{}.jsonl", claude::ID)), transcript));
        execute(&laptop.home, &damage);
        let found = outcome(laptop.restart().error("remote/push", json!({})));
        assert_eq!(found, json!(["syncFailed", [id], []]), "{damage}");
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
