//! opencode's own rules, and its database.

use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::support::{Sidecar, config, each, files, fixture, pick, texts, user, with, write};

const DATABASE: &str = ".local/share/opencode/opencode.db";
const PARENT: &str = "ses_d54f06cdfffen4COB4oP5Y8rCG";

fn exports() -> PathBuf {
    fixture("recorded/opencode/tools-subagent-model/export")
}

fn load(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text, "time": {"start": 5, "end": 5}})
}

fn tool(name: &str, state: Value) -> Value {
    json!({"type": "tool", "tool": name, "callID": name, "state": with(json!({"input": {}}), state)})
}

fn asked(id: &str, parts: Value) -> Value {
    let model = json!({"providerID": "anthropic", "modelID": "model-a"});
    json!({"info": {"id": id, "role": "user", "time": {"created": 5}, "model": model}, "parts": parts})
}

fn replied(id: &str, info: Value, parts: Value) -> Value {
    let own = json!({"id": id, "role": "assistant", "time": {"created": 5, "completed": 6}, "modelID": "model-a"});
    json!({"info": with(own, info), "parts": parts})
}

/// Imports a session that has `info` and `messages`, and returns its id and status.
fn import(sidecar: &mut Sidecar, info: Value, messages: &[Value]) -> (String, String) {
    let info = with(json!({"id": "ses_a", "directory": "/w", "time": {"created": 5}}), info);
    sidecar.import_one(write(sidecar.home.path("a.json"), json!({"info": info, "messages": messages}).to_string()))
}

/// A database that is still open, so that all its rows are in the write-ahead log.
pub fn database(home: &Path, documents: &[Value]) -> Connection {
    let database = Connection::open(write(home.join(DATABASE), "")).unwrap();
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = OFF").unwrap();
    database.execute_batch(&std::fs::read_to_string(fixture("opencode/schema.sql")).unwrap()).unwrap();
    database.execute_batch("CREATE TABLE credential (value); INSERT INTO credential VALUES ('SECRET')").unwrap();
    documents.iter().for_each(|document| insert(&database, document));
    database
}

/// Adds what is missing, as `opencode import` does.
pub fn insert(database: &Connection, document: &Value) {
    let statements = [
        "INSERT OR IGNORE INTO session (id, project_id, parent_id, slug, directory, title, version, permission, agent,
            model, time_created, time_updated)
         SELECT i ->> 'id', 'global', i ->> 'parentID', i ->> 'slug', i ->> 'directory', i ->> 'title', i ->> 'version',
            i -> 'permission', i ->> 'agent', i -> 'model', i ->> '$.time.created', 0 FROM (SELECT ?1 -> 'info' AS i)",
        "INSERT OR IGNORE INTO message
         SELECT i ->> 'id', i ->> 'sessionID', i ->> '$.time.created', 0, json_remove(i, '$.id', '$.sessionID')
         FROM (SELECT value -> 'info' AS i FROM json_each(?1, '$.messages'))",
        "INSERT OR IGNORE INTO part
         SELECT p ->> 'id', p ->> 'messageID', p ->> 'sessionID', 0, 0, json_remove(p, '$.id', '$.sessionID', '$.messageID')
         FROM (SELECT b.value AS p FROM json_each(?1, '$.messages') AS a, json_each(a.value, '$.parts') AS b)",
    ];
    for statement in statements {
        database.execute(statement, params![document.to_string()]).unwrap();
    }
}

pub fn recorded() -> Vec<Value> {
    exports().read_dir().unwrap().map(|entry| load(entry.unwrap().path())).collect()
}

#[test]
fn the_database_gives_what_its_exports_give_and_is_left_as_it_is() {
    let mut reference = Sidecar::start();
    let (id, _) = reference.import_one(write_sorted_copies(&reference.home.path("copies")));
    let expected = reference.snapshot(&id);
    assert_eq!(expected["subagents"][0]["session"]["promptCount"], 0);

    let (running, crashed) = (reference.home.path("running"), reference.home.path("crashed"));
    let open = database(&running, &recorded());
    write(running.join(DATABASE).with_file_name("account.json"), "not to be opened");
    for name in [DATABASE.to_owned(), format!("{DATABASE}-wal")] {
        write(crashed.join(&name), std::fs::read(running.join(&name)).unwrap());
    }
    let check = |home: &Path, below: &str| {
        let (before, mut sidecar) = (files(home), Sidecar::start());
        assert_eq!(sidecar.import(home.join(below))["skipped"], json!([]));
        assert_eq!(sidecar.snapshot(&id), expected, "{home:?} {below}");
        assert!(files(home) == before, "{home:?} {below}");

        let out = sidecar.home.path("out");
        sidecar.ok("session/export", json!({"sessionId": id, "format": "opencode", "path": out}));
        let name = format!("{PARENT}.json");
        assert_eq!(load(out.join("export").join(&name))["messages"], load(exports().join(name))["messages"]);
        assert!(files(&out).into_values().all(|bytes| !String::from_utf8(bytes).unwrap().contains("SECRET")));
    };
    ["", ".local", ".local/share/opencode", DATABASE].iter().for_each(|below| check(&running, below));
    check(&crashed, "");
    drop(open);
    check(&running, "");
}

/// Copies the recorded exports with their keys sorted, as `insert` has them, and returns the parent's file.
fn write_sorted_copies(folder: &Path) -> PathBuf {
    for document in recorded() {
        write(folder.join(format!("{}.json", document["info"]["id"].as_str().unwrap())), document.to_string());
    }
    folder.join(format!("{PARENT}.json"))
}

#[test]
fn a_damaged_row_is_reported_and_a_foreign_database_refused() {
    let mut sidecar = Sidecar::start();
    let home = sidecar.home.path("h");
    let open = database(&home, &[load(fixture("recorded/opencode/minimal-handbuilt/export/ses_min1.json"))]);
    open.execute_batch("UPDATE message SET data = '{\"ro' WHERE id = 'msg_0002'").unwrap();
    let report = sidecar.import(&home);
    assert_eq!(each(&report["problems"], "message"), json!(["message 2 is damaged: it has no role"]));
    assert_eq!(texts(&sidecar.window(report["sessions"][0]["sessionId"].as_str().unwrap())), ["ASK_min", "ANS_min"]);

    open.execute_batch("DROP TABLE part").unwrap();
    let error = sidecar.error("session/import", json!({"path": home.join(DATABASE)}));
    let problems = each(&error["data"]["problems"], "message");
    assert_eq!(problems, json!(["it is an SQLite database, but its tables are not recognised"]));
}

#[cfg(unix)]
#[test]
fn a_linked_database_is_not_followed() {
    let mut sidecar = Sidecar::start();
    let (real, home) = (sidecar.home.path("real"), sidecar.home.path("h"));
    drop(database(&real, &recorded()));
    std::fs::create_dir_all(home.join(DATABASE).parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(real.join(DATABASE), home.join(DATABASE)).unwrap();
    let error = sidecar.error("session/import", json!({"path": home}));
    let skipped = json!([{"path": home.join(DATABASE), "reason": "a symbolic link is not followed"}]);
    assert_eq!(error["data"]["skipped"], skipped);
}

#[test]
fn a_turn_in_the_database_continues_a_conversion() {
    let mut sidecar = Sidecar::start();
    sidecar.ok("session/create", json!({"sessionId": "s", "cwd": "/w", "config": config()}));
    sidecar.append("s", &[with(user("q"), json!({"at": "2020-01-01T00:00:00Z"}))]);
    let home = sidecar.home.path("h");
    let result = sidecar.ok("session/export", json!({"sessionId": "s", "format": "opencode", "path": home}));
    let (file, id) = (&result["files"][0], &result["nativeId"]);
    let commands = json!([["opencode", "import", file], ["opencode", "--session", id, "--model=anthropic/model-a"]]);
    assert_eq!(result["resume"]["commands"], commands);

    let mut document = load(file.as_str().unwrap());
    assert_eq!(each(&document["info"]["permission"], "action"), Value::from(vec!["ask"; 6]));
    let time = &document["info"]["time"]["updated"];
    let info = json!({"sessionID": id, "time": {"created": time, "completed": time}});
    let part = with(text("a"), json!({"id": "prt_2", "sessionID": id, "messageID": "msg_2"}));
    document["messages"].as_array_mut().unwrap().push(replied("msg_2", info, json!([part])));
    let _open = database(&home, &[document]);
    assert_eq!(each(&sidecar.import(&home)["sessions"], "status"), json!(["extended", "unchanged"]));
    assert_eq!(texts(&sidecar.window("s")), ["q", "a"]);
}

#[test]
fn a_reply_imported_while_it_runs_is_extended() {
    let (mut growing, mut whole) = (Sidecar::start(), Sidecar::start());
    let running = json!({"time": {"created": 5}});
    let state = |status| tool("bash", json!({"status": status, "output": "out"}));
    let stages = [
        (running.clone(), json!([{"type": "text", "text": "le", "time": {"start": 5}}]), &["q"][..]),
        (running.clone(), json!([text("let me"), state("pending")]), &["q"]),
        (running.clone(), json!([text("let me"), state("running")]), &["q", "let me", "bash"]),
        (running, json!([text("let me"), state("completed")]), &["q", "let me", "bash"]),
        (
            json!({"cost": 1, "finish": "tool-calls"}),
            json!([text("let me"), state("completed")]),
            &["q", "let me", "bash", "out", "queued"],
        ),
    ];
    let (mut id, mut messages) = (String::new(), Vec::new());
    for (info, parts, window) in stages {
        messages = vec![asked("1", json!([text("q")])), replied("2", info, parts), asked("3", json!([text("queued")]))];
        id = import(&mut growing, json!({}), &messages).0;
        assert_eq!(texts(&growing.window(&id)), window);
    }
    import(&mut whole, json!({}), &messages);
    assert_eq!(growing.snapshot(&id), whole.snapshot(&id));
}

#[test]
fn the_window_holds_what_opencode_sends() {
    let mut sidecar = Sidecar::start();
    let image = json!({"type": "file", "mime": "image/png", "url": "data:image/png;base64,AAAA"});
    let parts = json!([
        text("q"),
        with(text("added"), json!({"synthetic": true})),
        with(text("ignored"), json!({"ignored": true})),
        {"type": "file", "mime": "text/plain", "url": "file:///w/a.txt"},
        image,
    ]);
    let failed = tool("failed", json!({"status": "error", "error": "no such file"}));
    let messages = [
        asked("1", parts),
        replied("2", json!({"error": {"name": "APIError"}}), json!([text("lost")])),
        replied("3", json!({"time": {"created": 5}}), json!([tool("crashed", json!({"status": "running"}))])),
        replied("4", json!({"error": {"name": "MessageAbortedError"}}), json!([text("stopped"), failed])),
        asked("5", json!([text("reverted")])),
    ];
    let info = json!({"title": "New session - 2026-01-01T00:00:00.000Z", "revert": {"messageID": "5"}});
    let (id, _) = import(&mut sidecar, info, &messages);
    let window = sidecar.window(&id);
    assert_eq!(texts(&window), ["q", "added", "crashed", "stopped", "failed", "no such file"]);
    assert_eq!(window[0]["content"][1], json!({"type": "image", "mimeType": "image/png", "data": "AAAA"}));
    assert_eq!(window[5]["isError"], true);
    assert_eq!(pick(&sidecar.get(&id), &["title", "promptCount"]), json!({"title": null, "promptCount": 2}));

    sidecar.append(&id, &[user("next")]);
    let result = sidecar.ok("session/export", json!({"sessionId": id, "format": "opencode", "path": "out"}));
    let mut other = Sidecar::start();
    other.import(result["files"][0].as_str().unwrap());
    assert_eq!(texts(&other.window(&id)), texts(&sidecar.window(&id)));
}

#[test]
fn a_revert_may_name_a_part_of_a_running_reply() {
    let mut sidecar = Sidecar::start();
    let parts = json!([text("unfinished"), {"id": "last", "type": "step-finish"}]);
    let messages = [asked("1", json!([text("q")])), replied("2", json!({"time": {"created": 5}}), parts)];
    let (id, _) = import(&mut sidecar, json!({"revert": {"messageID": "2", "partID": "last"}}), &messages);
    assert_eq!(texts(&sidecar.window(&id)), ["q"]);
}

#[test]
fn an_undone_revert_brings_its_turns_back() {
    let mut sidecar = Sidecar::start();
    let messages = [asked("1", json!([text("a")])), asked("2", json!([text("b")]))];
    let (id, _) = import(&mut sidecar, json!({"revert": {"messageID": "2"}}), &messages);
    import(&mut sidecar, json!({"time": {"created": 5, "updated": 9}}), &messages);
    assert_eq!(texts(&sidecar.window(&id)), ["a", "b"]);
}

#[test]
fn usage_counts_once_and_not_for_what_a_fork_copied() {
    let mut sidecar = Sidecar::start();
    let used =
        json!({"cost": 0.25, "tokens": {"input": 8, "output": 2, "reasoning": 1, "cache": {"read": 4, "write": 5}}});
    let parts = json!([text("a"), with(used.clone(), json!({"type": "step-finish"}))]);
    let copied = with(used.clone(), json!({"time": {"created": 1, "completed": 2}}));
    let messages = [replied("1", copied, parts.clone()), replied("2", used.clone(), parts)];
    let (id, _) = import(&mut sidecar, used, &messages);
    let expected =
        json!({"inputTokens": 8, "outputTokens": 3, "cacheReadTokens": 4, "cacheWriteTokens": 5, "costUsd": 0.25});
    let keys: Vec<_> = expected.as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(pick(&sidecar.get(&id)["usage"], &keys), expected);
}

#[test]
fn only_rules_that_allow_everything_loosen_approval() {
    let cases: [(&[[&str; 3]], &str); _] = [
        (&[], "interactive"),
        (&[["*", "*", "allow"]], "yolo"),
        (&[["*", "*", "allow"], ["question", "*", "deny"]], "yolo"),
        (&[["*", "*", "allow"], ["bash", "rm *", "ask"]], "auto"),
        (&[["edit", "*", "allow"]], "auto"),
        (&[["edit", "*.md", "allow"]], "interactive"),
        (&[["*", "*", "allow"], ["*", "*", "unheard-of"]], "interactive"),
    ];
    for (rules, approval) in cases {
        let mut sidecar = Sidecar::start();
        let rule =
            |[name, pattern, action]: &[&str; 3]| json!({"permission": name, "pattern": pattern, "action": action});
        let info = json!({"permission": rules.iter().map(rule).collect::<Value>()});
        let (id, _) = import(&mut sidecar, info, &[asked("1", json!([text("q")]))]);
        assert_eq!(sidecar.get(&id)["config"]["approval"], approval, "{rules:?}");
    }
}

#[test]
fn an_undo_goes_on_in_the_same_session() {
    let mut sidecar = Sidecar::start();
    let said = |id: &str| asked(id, json!([text(id)]));
    let (id, _) = import(&mut sidecar, json!({}), &[said("a"), said("b")]);
    // opencode first marks the turn, and deletes it once another prompt comes.
    let steps = [
        (json!({"revert": {"messageID": "b"}}), vec![said("a"), said("b")], vec!["a"]),
        (json!({}), vec![said("a"), said("c")], vec!["a", "c"]),
        (json!({}), vec![said("a")], vec!["a"]),
    ];
    for (updated, (info, messages, window)) in (6..).zip(steps) {
        let info = with(info, json!({"time": {"created": 5, "updated": updated}}));
        assert_eq!(import(&mut sidecar, info, &messages), (id.clone(), "extended".to_owned()));
        assert_eq!(texts(&sidecar.window(&id)), window);
    }
    assert_eq!(sidecar.branches(&id), ["a", "b", "c"]);
    sidecar.assert_durable(&id);
}

#[test]
fn only_the_sessions_that_changed_in_the_database_are_read() {
    let mut sidecar = Sidecar::start();
    let document = |session: &str, said: &[&str]| {
        let message = |id: &&str| {
            let part = with(text(id), json!({"id": id, "messageID": id, "sessionID": session}));
            let mut message = asked(id, json!([part]));
            message["info"]["sessionID"] = json!(session);
            message
        };
        let info = json!({"id": session, "slug": "s", "directory": "/w", "title": session, "version": "1", "time": {"created": 5}});
        json!({"info": info, "messages": Vec::from_iter(said.iter().map(message))})
    };
    let open = database(&sidecar.home.path(""), &[document("ses_a", &["a1"]), document("ses_b", &["b1"])]);
    sidecar.import_agents();

    // opencode itself never changes a finished session without a trace, so this shows whether it is read.
    open.execute_batch("UPDATE part SET data = json_set(data, '$.text', 'unseen') WHERE id = 'b1'").unwrap();
    insert(&open, &document("ses_a", &["a1", "a2"]));
    assert_eq!(sidecar.import_agents(), json!([{"status": "extended"}, {"status": "unchanged"}]));
}
