//! `store/erase`, and that nothing which was erased or purged comes back.

mod agents;
mod signed_reasoning;

use std::io::Write;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::resume::resume;
use crate::support::claude::{self, ID, in_folder, lines, record, saying};
use crate::support::{
    Sidecar, assistant, config, database, each, files, files_hold, fixture, pick, texts, user, with, write,
};

/// Its start is a word to the search index, and the rest has to be escaped in JSON.
const SECRET: &str = "zq7hunter2xk9w4mv\"\\é";
const WORD: &str = "zq7hunter2xk9w4mv";

fn erase(sidecar: &mut Sidecar, more: Value) -> Value {
    let result = sidecar.ok("store/erase", with(json!({"secret": SECRET}), more));
    assert_eq!(result["warnings"], json!([]));
    result
}

#[track_caller]
fn assert_gone(sidecar: &mut Sidecar) {
    assert_eq!(sidecar.ok("session/search", json!({"query": WORD}))["hits"], json!([]));
    assert_eq!(sidecar.ok("store/verify", json!({}))["problems"], json!([]));
    assert!(!files_hold(&sidecar.home, WORD));
}

fn says(id: &str, text: &str) -> Value {
    with(user(id), json!({"content": text}))
}

/// `value` with the secret masked in each of its strings.
fn masked(value: &Value) -> Value {
    serde_json::from_str(&value.to_string().replace(&escaped(), "[erased]")).unwrap()
}

fn escaped() -> String {
    json!(SECRET).to_string().strip_prefix('"').unwrap().strip_suffix('"').unwrap().to_owned()
}

/// A file's `text` as it is once the secret is masked there.
fn masked_file(text: &str) -> String {
    text.replace(&escaped(), &format!("[erased{}]", "_".repeat(escaped().len() - "[erased]".len())))
}

fn turn(kind: &str, uuid: &str, parent: &str, text: &str) -> Value {
    saying(record(kind, uuid, parent), json!({"content": text}))
}

fn transcript() -> Vec<Value> {
    let title = json!({"type": "ai-title", "aiTitle": format!("use {SECRET}")});
    vec![turn("user", "u1", "", &format!("my key is {SECRET}, ok?")), turn("assistant", "a1", "u1", "noted"), title]
}

/// Imports a Claude Code session that holds the secret, and whose folder exists. Returns its id and its file.
fn with_transcript(sidecar: &mut Sidecar) -> (String, PathBuf) {
    let shop = sidecar.home.path("shop").to_string_lossy().into_owned();
    std::fs::create_dir(&shop).unwrap();
    let slug = shop.replace(|each: char| !each.is_ascii_alphanumeric(), "-");
    let path = sidecar.home.path(&format!(".claude/projects/{slug}/{ID}.jsonl"));
    let file = write(path, in_folder(&lines(&transcript()), shop));
    (sidecar.import_one(&file).0, file)
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

fn add_turn(file: &Path, record: Value) {
    std::fs::File::options().append(true).open(file).unwrap().write_all(lines(&[record]).as_bytes()).unwrap();
}

#[test]
fn only_the_secret_goes_from_every_part_of_every_session() {
    let mut sidecar = Sidecar::start();
    let text = format!("a {SECRET} b");
    let described = json!({"title": text, "metadata": {"note": text}, "tags": [text], "bindings": {"key": text}});
    let config = with(config(), json!({"baseUrl": "https://example.com", "settings": {"key": text}}));
    sidecar.ok("session/create", with(described, json!({"sessionId": "s", "config": config})));
    let call = json!({"id": "call", "kind": "toolCall", "callId": "c", "name": "sh", "input": {"env": [text]}});
    let long = format!("{} {SECRET}", "long ".repeat(20_000));
    sidecar.append("s", &[says("u1", &text), call, says("left", &long)]);
    sidecar.ok("checkpoint/create", json!({"sessionId": "s", "name": text}));
    sidecar.ok("session/fork", json!({"sessionId": "s", "newSessionId": "trashed"}));
    sidecar.ok("session/delete", json!({"sessionId": "trashed"}));
    sidecar.ok("session/rewind", json!({"sessionId": "s", "entryId": "call"}));
    sidecar.append("s", &[with(assistant("live"), json!({"content": text, "partial": true}))]);
    sidecar.ok("session/create", json!({"sessionId": "sub", "parentSessionId": "s"}));
    sidecar.append("sub", &[says("u1", &text)]);
    sidecar.create("other", &[user("u1")]);
    assert_ne!(sidecar.ok("session/search", json!({"query": WORD}))["hits"], json!([]));
    let all =
        |sidecar: &mut Sidecar| json!([sidecar.snapshot("s"), sidecar.entries("trashed"), sidecar.snapshot("other")]);
    let before = all(&mut sidecar);

    let found = json!({"sessionIds": ["s", "sub", "trashed"], "agentFiles": [], "warnings": []});
    assert_eq!((erase(&mut sidecar, json!({"dryRun": true})), all(&mut sidecar)), (found.clone(), before.clone()));
    assert_eq!(erase(&mut sidecar, json!({})), found);
    assert_eq!(all(&mut sidecar), masked(&before));
    assert_gone(&mut sidecar);
    assert_eq!(erase(&mut sidecar, json!({}))["sessionIds"], json!([]));
    sidecar.assert_durable("s");
}

#[test]
fn what_is_written_later_is_masked_too_and_a_retry_is_still_known() {
    let mut sidecar = Sidecar::start();
    let entry = says("u1", &format!("a {SECRET} b"));
    sidecar.create("s", std::slice::from_ref(&entry));
    erase(&mut sidecar, json!({}));
    sidecar.append("s", &[entry, says("u2", SECRET)]);
    sidecar.ok("session/patch", json!({"sessionId": "s", "title": SECRET}));
    assert_eq!(texts(&sidecar.entries("s")), ["a [erased] b", "[erased]"]);
    assert_eq!(sidecar.get("s")["title"], "[erased]");
    assert_gone(&mut sidecar);
}

#[test]
fn a_text_that_cannot_be_masked_is_refused_without_being_quoted() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[user("u1"), assistant("a1")]);
    let before = sidecar.bundle("s");
    let cases = [
        (json!(""), "is empty"),
        (json!(" \n "), "is empty"),
        (json!("hunter2"), "at least 8 characters"),
        (json!("k".repeat(70_000)), "at most 64 KiB"),
        (json!("__________"), "is a mask"),
        (json!("assistant"), "own format"),
        (json!("parentUuid"), "own format"),
        (json!("imestamp"), "own format"),
        (json!("tool_use"), "own format"),
        (json!("a line that is long enough\n".repeat(201)), "at most 200 long lines"),
        (json!(123_456_789), "must be a string"),
    ];
    for (secret, why) in cases {
        let error = sidecar.error("store/erase", json!({"secret": secret})).to_string();
        assert!(error.contains(why), "{error}");
        assert!(secret == "" || !error.contains(secret.to_string().trim_matches('"')), "{error}");
    }
    assert_eq!((sidecar.bundle("s"), sidecar.home.query("SELECT * FROM erased_secrets")), (before, json!([])));
}

#[test]
fn an_attached_text_loses_the_secret_and_stays_base64() {
    let mut sidecar = Sidecar::start();
    let content = |token: &str| {
        let data = BASE64_STANDARD.encode(format!("TOKEN={token}\n"));
        json!([{"type": "file", "mediaType": "text/plain", "data": data}])
    };
    sidecar.create("s", &[with(user("before"), json!({"content": content(WORD)}))]);
    let result = sidecar.ok("store/erase", json!({"secret": WORD}));
    assert_eq!(result, json!({"sessionIds": ["s"], "agentFiles": [], "warnings": []}));
    sidecar.append("s", &[with(user("after"), json!({"content": content(WORD)}))]);
    let masked = content("[erased_________]");
    assert_eq!(each(&json!(sidecar.entries("s")), "content"), json!([masked, masked]));
    assert_gone(&mut sidecar);
}

#[test]
fn each_long_line_goes_where_an_agent_has_read_the_lines_apart() {
    let mut sidecar = Sidecar::start();
    let (begin, end) = ("-----BEGIN SOME KIND OF KEY-----", "-----END SOME KIND OF KEY-----");
    let key = format!("{begin}\n{WORD}{WORD}\n{WORD}AAAA\n{end}");
    let numbered = String::from_iter(key.lines().zip(1..).map(|(line, number)| format!("{number}\t{line}\r\n")));
    sidecar.create("s", &[says("whole", &key), says("numbered", &numbered)]);
    erase(&mut sidecar, json!({"secret": key}));
    let expected = format!("1\t{begin}\r\n2\t[erased]\r\n3\t[erased]\r\n4\t{end}\r\n");
    assert_eq!(texts(&sidecar.entries("s")), ["[erased]", &expected]);
    assert_gone(&mut sidecar);
}

#[test]
fn a_preview_warns_of_a_secret_in_a_folders_path() {
    let mut sidecar = Sidecar::start();
    sidecar.ok("session/create", json!({"sessionId": "s", "cwd": sidecar.home.path(WORD)}));
    assert_eq!(
        sidecar.ok("store/erase", json!({"secret": WORD, "dryRun": true}))["warnings"],
        json!(["session s has it in its folder's path; with that masked, it can be resumed only in another folder"])
    );
}

#[test]
fn a_secret_in_an_id_is_reported_as_staying() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[user(WORD)]);
    assert_eq!(
        sidecar.ok("store/erase", json!({"secret": WORD}))["warnings"],
        json!(["session s has it in an id or a file's name, which cannot change; only a purge removes that"])
    );
}

#[test]
fn damage_to_one_session_is_reported_and_keeps_the_secret_in_no_other() {
    let log = "(SELECT log FROM catalog WHERE id = 'damaged')";
    for damage in [
        format!("UPDATE logs SET checksum = checksum + 1 WHERE key = {log}"),
        format!("UPDATE records SET body_hash = zeroblob(32) WHERE log = {log} AND header ->> 'id' = 'u2'"),
        "UPDATE catalog SET attribute_sum = 0 WHERE id = 'damaged'".to_owned(),
    ] {
        let mut sidecar = Sidecar::start();
        ["damaged", "whole"].into_iter().for_each(|id| sidecar.create(id, &[says("u1", SECRET), user("u2")]));
        rusqlite::Connection::open(sidecar.home.database()).unwrap().execute(&damage, []).unwrap();
        assert_eq!(
            sidecar.ok("store/erase", json!({"secret": SECRET}))["warnings"],
            json!(["session damaged is damaged, and may still hold it; run `threadkeep restore`, and erase it again"])
        );
        assert_eq!(texts(&sidecar.entries("whole")), ["[erased]", "u2"]);
    }
}

#[test]
fn a_damaged_file_that_a_restore_has_kept_is_reported() {
    let mut sidecar = Sidecar::start();
    let copy = format!("{}.damaged-20260101T000000.000Z", sidecar.home.database().display());
    write(&copy, "");
    assert_eq!(
        sidecar.ok("store/erase", json!({"secret": WORD}))["warnings"],
        json!([format!("not searched: {copy}, which a restore has kept; delete it")])
    );
}

#[test]
fn no_import_brings_it_back() {
    let mut sidecar = Sidecar::start();
    let (id, file) = with_transcript(&mut sidecar);
    let (bundle, backup) = (write(sidecar.home.path("old.bundle"), sidecar.bundle(&id)), sidecar.home.path("old.db"));
    sidecar.ok("store/backup", json!({"path": backup}));
    let copy = write(sidecar.home.path(&format!("copy/{ID}.jsonl")), read(&file));
    erase(&mut sidecar, json!({}));
    let erased = sidecar.bundle(&id);

    for old in [&file, &copy, &bundle, &backup] {
        assert_eq!(sidecar.import_one(old), (id.clone(), "unchanged".to_owned()));
    }
    for old in [&file, &bundle, &backup] {
        sidecar.ok("session/delete", json!({"sessionId": id}));
        sidecar.ok("session/purge", json!({"sessionId": id}));
        sidecar.import_one(old);
        assert_eq!(texts(&sidecar.entries(&id)), ["my key is [erased], ok?", "noted"]);
        assert_gone(&mut sidecar);
    }
    assert_eq!(sidecar.bundle(&id), erased);

    for (uuid, parent) in [("u2", "a1"), ("u3", "u2")] {
        add_turn(&file, turn("user", uuid, parent, &format!("{uuid} {SECRET}")));
        assert_eq!(sidecar.import_one(&file), (id.clone(), "extended".to_owned()));
    }
    assert_eq!(texts(&sidecar.entries(&id)), ["my key is [erased], ok?", "noted", "u2 [erased]", "u3 [erased]"]);
    assert_eq!(sidecar.branches(&id).len(), 1);
    assert_gone(&mut sidecar);
}

#[test]
fn a_store_that_imports_a_database_learns_its_secrets() {
    let (mut old, mut new) = (Sidecar::start(), Sidecar::start());
    erase(&mut old, json!({}));
    old.create("s", &[user("u1")]);
    new.create("t", &[says("u1", SECRET)]);
    old.ok("store/backup", json!({"path": old.home.path("b.db")}));
    new.import(old.home.path("b.db"));
    assert_gone(&mut new);
}

#[test]
fn a_purge_leaves_nothing_beside_the_entries_that_a_fork_shares() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[user("u1"), says("u2", SECRET)]);
    sidecar.ok("session/fork", json!({"sessionId": "s", "atEntryId": "u1", "newSessionId": "fork"}));
    sidecar.ok("session/delete", json!({"sessionId": "s"}));
    sidecar.ok("session/purge", json!({"sessionId": "s"}));
    assert_eq!(texts(&sidecar.entries("fork")), ["u1"]);
    assert_gone(&mut sidecar);
}

#[test]
fn a_purge_leaves_nothing_of_what_describes_a_session() {
    let mut sidecar = Sidecar::start();
    (0..30).for_each(|index| sidecar.create(&format!("other{index}"), &[user("u1")]));
    let (id, _) = with_transcript(&mut sidecar);
    let config = with(config(), json!({"baseUrl": format!("https://example.com/{WORD}"), "settings": {"key": WORD}}));
    resume(&mut sidecar, &id, json!({"agent": "codex"}));
    sidecar.ok("session/patch", json!({"sessionId": id, "title": WORD, "tags": [WORD], "config": config}));
    sidecar.ok("session/switch", json!({"sessionId": id}));
    sidecar.ok("checkpoint/create", json!({"sessionId": id, "name": WORD}));
    assert_ne!(sidecar.ok("session/search", json!({"query": WORD}))["hits"], json!([]));

    sidecar.ok("session/delete", json!({"sessionId": id}));
    sidecar.ok("session/purge", json!({"sessionId": id}));
    assert_gone(&mut sidecar);
}

#[test]
fn an_erasure_that_is_cancelled_too_late_answers_that_it_has_erased() {
    for method in ["session/erase", "store/erase"] {
        let mut sidecar = Sidecar::start();
        sidecar.create("s", &[says("u1", SECRET)]);
        // So that the search which follows an erasure is still going when the cancellation comes.
        sidecar.append("s", &Vec::from_iter((0..3_000).map(|index| user(&format!("e{index}")))));
        let entry = json!({"sessionId": "s", "entryId": "u1"});
        let watcher = rusqlite::Connection::open(sidecar.home.database()).unwrap();
        let request = sidecar.send(method, if method == "store/erase" { json!({"secret": SECRET}) } else { entry });
        let sql = "SELECT 1 FROM tombstones UNION SELECT 1 FROM erased_secrets";
        crate::support::eventually(|| watcher.query_row(sql, [], |_| Ok(())));
        sidecar
            .send_line(json!({"jsonrpc": "2.0", "method": "$/cancelRequest", "params": {"id": request}}).to_string());
        assert_eq!(sidecar.receive()["result"]["sessionIds"], json!(["s"]));
    }
}
