//! `store/erase`, and that nothing which was erased or purged comes back.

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

#[cfg(unix)]
#[test]
fn all_that_the_agents_keep_of_conversations_is_masked_or_named() {
    let mut sidecar = Sidecar::start();
    let searched = [
        ".claude/debug/s.txt",
        ".claude/file-history/s/a@v1",
        ".claude/plans/a.md",
        ".claude/projects/shop/s/tool-results/get_secret.json",
        ".claude/shell-snapshots/a.sh",
        ".claude/tasks/s/1.json",
        ".claude/todos/s.json",
        ".codex/memories/a.md",
        ".codex/shell_snapshots/a.sh",
        ".gemini/tmp/shop/checkpoint-oauth.json",
    ];
    let left = [".claude/.credentials.json", ".codex/auth.json", "elsewhere/s.jsonl"];
    let path = |name: &str| sidecar.home.path(name);
    let (searched, left) = (searched.map(|it| write(path(it), WORD)), left.map(|it| write(path(it), WORD)));
    let link = path(".claude/projects/linked");
    std::os::unix::fs::symlink(path("elsewhere"), &link).unwrap();
    std::os::unix::fs::symlink(&searched[0], path(".claude/debug/latest")).unwrap();

    let result = sidecar.ok("store/erase", json!({"secret": WORD, "maskAgentFiles": true}));
    let warning = format!("not searched: {}: cannot be read: a symbolic link is not followed", link.display());
    assert_eq!(result["warnings"], json!([warning]));
    assert_eq!(searched.map(read), ["[erased_________]"; 10]);
    assert_eq!(left.map(read), [WORD; 3]);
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

fn thinks(text: &str, signature: &str) -> Value {
    json!([{"type": "thinking", "thinking": text, "signature": signature}, {"type": "text", "text": "noted"}])
}

#[test]
fn no_api_gets_reasoning_whose_signature_an_erasure_has_broken() {
    // Only the newer model binds its reasoning to all that came before.
    for (model, thought, expected) in [
        ("claude-opus-4-5", "hm", [true, true]),
        ("claude-opus-4-5", SECRET, [false, true]),
        ("claude-opus-5-5", "hm", [false, false]),
    ] {
        let mut sidecar = Sidecar::start();
        let config = with(config(), json!({"provider": "anthropic", "model": model}));
        sidecar.ok("session/create", json!({"sessionId": "s", "config": config}));
        let reply = |id, text| {
            let thinking =
                json!({"type": "thinking", "text": text, "signature": format!("SIGNED-{id}"), "provider": "anthropic"});
            with(assistant(id), json!({"content": [thinking, {"type": "text", "text": "noted"}]}))
        };
        sidecar.append("s", &[says("u1", SECRET), reply("a1", thought), user("u2"), reply("a2", "so")]);
        let sent = |sidecar: &mut Sidecar| {
            let window = sidecar.ok("session/window", json!({"sessionId": "s", "format": "anthropic-messages"}));
            ["SIGNED-a1", "SIGNED-a2"].map(|signature| window.to_string().contains(signature))
        };
        assert_eq!(sent(&mut sidecar), [true, true]);
        erase(&mut sidecar, json!({}));
        assert_eq!(sent(&mut sidecar), expected, "{model} {thought}");
    }
}

#[test]
fn no_agent_gets_reasoning_whose_signature_holds_the_secret() {
    let mut sidecar = Sidecar::start();
    let (id, file) = with_transcript(&mut sidecar);
    add_turn(&file, turn("user", "u2", "a1", "think"));
    add_turn(&file, saying(record("assistant", "a2", "u2"), json!({"content": thinks(SECRET, "SIGNED")})));
    erase(&mut sidecar, json!({"maskAgentFiles": true}));

    let resumed = resume(&mut sidecar, &id, json!({}));
    let written = read(resumed["files"][0].as_str().unwrap());
    assert_eq!(["my key is [erased], ok?", "SIGNED", WORD].map(|text| written.contains(text)), [true, false, false]);
    let again = resume(&mut sidecar, &id, json!({}));
    assert_eq!(pick(&again, &["nativeId", "files"]), json!({"nativeId": resumed["nativeId"], "files": []}));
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
fn the_agent_gets_its_own_file_back_without_those_bytes_alone() {
    let mut sidecar = Sidecar::start();
    let (id, file) = with_transcript(&mut sidecar);
    let original = read(&file);
    let still_there = json!([{"agent": "claude-code", "path": file, "isMasked": false}]);
    assert_eq!((erase(&mut sidecar, json!({}))["agentFiles"].take(), read(&file)), (still_there, original.clone()));

    std::fs::remove_file(&file).unwrap();
    assert_eq!(
        pick(&resume(&mut sidecar, &id, json!({})), &["nativeId", "files"]),
        json!({"nativeId": ID, "files": [file]})
    );
    assert_eq!(read(&file), masked_file(&original));
    add_turn(&file, turn("user", "u2", "a1", "more"));
    assert_eq!(sidecar.import_one(&file), (id.clone(), "extended".to_owned()));
    assert_eq!(texts(&sidecar.entries(&id)), ["my key is [erased], ok?", "noted", "more"]);
    assert_eq!(sidecar.branches(&id).len(), 1);
}

#[test]
fn no_agent_is_resumed_on_a_file_that_holds_what_was_erased() {
    for (agent, method) in ["claude-code", "codex", "pi", "gemini-cli"]
        .into_iter()
        .flat_map(|agent| [(agent, "store/erase"), (agent, "session/erase")])
    {
        let mut sidecar = Sidecar::start();
        let (id, _) = with_transcript(&mut sidecar);
        let before = resume(&mut sidecar, &id, json!({"agent": agent}));
        let entry = json!({"sessionId": id, "entryId": sidecar.entries(&id)[0]["id"]});
        sidecar.ok(method, if method == "store/erase" { json!({"secret": SECRET}) } else { entry });

        let after = resume(&mut sidecar, &id, json!({"agent": agent}));
        assert_ne!(after["nativeId"], before["nativeId"], "{agent} {method}");
        let written = read(after["files"][0].as_str().unwrap());
        assert!(written.contains("noted") && !written.contains(WORD), "{written}");
        let again = resume(&mut sidecar, &id, json!({"agent": agent}));
        assert_eq!(pick(&again, &["nativeId", "files"]), json!({"nativeId": after["nativeId"], "files": []}));
        assert_eq!(each(&sidecar.list(json!({})), "sessionId"), json!([id]));
        assert_gone(&mut sidecar);
    }
}

#[test]
fn the_agents_files_lose_only_the_secret_and_go_on_as_before() {
    let mut sidecar = Sidecar::start();
    let (id, file) = with_transcript(&mut sidecar);
    let line = lines(&[json!({"display": SECRET})]);
    let history = write(sidecar.home.path(".claude/history.jsonl"), &line);
    let settings = write(sidecar.home.path(".claude/settings.json"), &line);
    let old = sidecar.home.path(".codex/sessions/old.jsonl.zst");
    write(&old, zstd::encode_all(line.repeat(9).as_bytes(), 0).unwrap());
    let (original, modified) = (read(&file), file.metadata().unwrap().modified().unwrap());
    let mut running_agent = std::fs::File::options().append(true).open(&file).unwrap();

    let found = erase(&mut sidecar, json!({"maskAgentFiles": true}))["agentFiles"].take();
    assert_eq!(
        [each(&found, "path"), each(&found, "isMasked")],
        [json!([file, history, old]), json!([true, true, true])]
    );
    assert_eq!(
        [read(&file), read(history), read(settings)],
        [masked_file(&original), masked_file(&line), line.clone()]
    );
    assert_eq!(zstd::decode_all(&std::fs::read(&old).unwrap()[..]).unwrap(), masked_file(&line).repeat(9).as_bytes());
    assert_eq!(file.metadata().unwrap().modified().unwrap(), modified);

    running_agent.write_all(lines(&[turn("user", "u2", "a1", "more")]).as_bytes()).unwrap();
    assert_eq!(
        pick(&resume(&mut sidecar, &id, json!({})), &["nativeId", "files"]),
        json!({"nativeId": ID, "files": []})
    );
    assert_eq!(texts(&sidecar.entries(&id)), ["my key is [erased], ok?", "noted", "more"]);
}

#[test]
fn an_agents_database_is_masked_while_it_is_open() {
    let mut sidecar = Sidecar::start();
    let folder = sidecar.home.path(".local/share/opencode");
    let schema =
        "PRAGMA journal_mode = WAL; CREATE TABLE \"a part\" (id INTEGER PRIMARY KEY, data TEXT, edits DEFAULT 0);
        CREATE TRIGGER counts AFTER UPDATE OF data ON \"a part\" BEGIN UPDATE \"a part\" SET edits = edits + 1; END;";
    let agent = database(folder.join("opencode.db"), write(sidecar.home.path("schema.sql"), schema));
    let data = json!({"text": format!("{} {SECRET} b", "long ".repeat(2_000))}).to_string();
    agent.execute("INSERT INTO \"a part\" (data) VALUES (?1), ('other'), (?1)", [&data]).unwrap();
    agent.execute_batch("DELETE FROM \"a part\" WHERE id = 3").unwrap();

    let found = erase(&mut sidecar, json!({"maskAgentFiles": true}))["agentFiles"].take();
    assert_eq!(found, json!([{"agent": "opencode", "path": folder.join("opencode.db"), "isMasked": true}]));
    let mut rows = agent.prepare("SELECT * FROM \"a part\"").unwrap();
    let rows: Vec<(i64, String, i64)> = rows.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect();
    assert_eq!(rows, [(1, masked_file(&data), 0), (2, "other".to_owned(), 0)]);
    assert!(files(&folder).values().all(|bytes| memchr::memmem::find(bytes, WORD.as_bytes()).is_none()));
}

/// Words of the recordings stand in for secrets, so that each reader meets masks where real agents put text.
#[test]
fn each_agents_recordings_read_the_same_whenever_the_secret_is_masked() {
    // One is in prompts, and one in all replies.
    const MARKERS: [&str; 2] = ["ASK_daisy", "voilà, 完了"];
    let (mut early, mut late) = (Sidecar::start(), Sidecar::start());
    let import = |sidecar: &mut Sidecar| {
        let cases = files(&fixture("recorded")).into_keys().filter(|path| path.ends_with("expected.json"));
        let reports = cases.map(|case| sidecar.import(fixture("recorded").join(case.parent().unwrap())));
        Vec::from_iter(reports.flat_map(|report| report["sessions"].as_array().unwrap().clone()))
    };
    let imported = import(&mut late);
    for marker in MARKERS {
        early.ok("store/erase", json!({"secret": marker}));
        assert!(late.ok("store/erase", json!({"secret": marker}))["sessionIds"].as_array().unwrap().len() > 3);
    }
    import(&mut early);
    rusqlite::Connection::open(late.home.database()).unwrap().execute("DELETE FROM seen_copies", []).unwrap();
    assert_eq!(import(&mut late).into_iter().find(|again| again["status"] != "unchanged"), None);
    for id in imported.iter().map(|session| session["sessionId"].as_str().unwrap()) {
        assert_eq!(late.entries(id), early.entries(id));
    }
    assert_eq!(MARKERS.map(|marker| [&late, &early].map(|it| files_hold(&it.home, marker))), [[false; 2]; 2]);
}

#[test]
fn an_sdk_goes_on_in_its_own_lines() {
    let (mut sidecar, key) = (Sidecar::start(), json!({"key": claude::key()}));
    let append = |sidecar: &mut Sidecar, lines: Vec<Value>| {
        sidecar.ok("source/append", with(key.clone(), json!({"lines": lines, "uniqueBy": "uuid"})))["appended"].take()
    };
    append(&mut sidecar, transcript());
    erase(&mut sidecar, json!({}));
    let more = turn("user", "u2", "a1", SECRET);
    assert_eq!(append(&mut sidecar, vec![transcript().remove(0), more.clone()]), 1);

    let window = sidecar.ok("source/window", key);
    let expected = masked_file(&lines(&[transcript(), vec![more]].concat()));
    assert_eq!((lines(window["lines"].as_array().unwrap()), &window["isKept"]), (expected, &json!(true)));
    assert_eq!(
        texts(&sidecar.entries(window["sessionId"].as_str().unwrap())),
        ["my key is [erased], ok?", "noted", "[erased]"]
    );
    assert_gone(&mut sidecar);
}

#[test]
fn an_sdk_goes_on_in_new_lines_after_each_erased_entry() {
    let (mut sidecar, key) = (Sidecar::start(), json!({"key": claude::key()}));
    let id = sidecar.ok("source/append", with(key.clone(), json!({"lines": transcript()})))["sessionId"].take();
    let id = id.as_str().unwrap();
    for (index, erased_text) in [(0, WORD), (2, "turn 0 0")] {
        let entry = sidecar.entries(id)[index]["id"].take();
        sidecar.ok("session/erase", json!({"sessionId": id, "entryId": entry}));
        for step in 0..2 {
            let window = sidecar.ok("source/window", key.clone());
            assert!(window["isKept"] == (step > 0) && !window.to_string().contains(erased_text), "{window}");
            let mut lines = window["lines"].as_array().unwrap().clone();
            let last = lines.iter().rev().find_map(|line| line["uuid"].as_str()).unwrap();
            let next = with(
                record("user", &format!("turn {index} {step}"), last),
                json!({"sessionId": window["key"]["nativeId"]}),
            );
            lines.retain(|_| window["isKept"] == false);
            lines.push(next);
            sidecar.ok("source/append", json!({"key": window["key"], "lines": lines}));
        }
    }
    assert_eq!(texts(&sidecar.entries(id)), ["[erased]", "noted", "[erased]", "turn 0 1", "turn 2 0", "turn 2 1"]);
    assert_gone(&mut sidecar);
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
