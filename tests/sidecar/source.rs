//! `source/*`: the store under an agent's SDK.

use crate::support::carried_texts;
use serde_json::{Value, json};

use crate::support::claude::{ID, chat, lines, record};
use crate::support::{Home, Sidecar, each, files, texts, user, with, write};

const PROJECT: &str = "-work-shop";
const AGENT: &str = "subagents/agent-1";

fn key() -> Value {
    json!({"format": "claude-code", "project": PROJECT, "nativeId": ID})
}

fn agent() -> Value {
    with(key(), json!({"subpath": AGENT}))
}

fn turns() -> [Value; 3] {
    [record("user", "teapot", ""), record("assistant", "kettle", "teapot"), record("user", "saucer", "kettle")]
}

/// Returns the session's id.
fn add(sidecar: &mut Sidecar, key: Value, lines: &[Value]) -> String {
    sidecar.ok("source/append", json!({"key": key, "lines": lines}))["sessionId"].as_str().unwrap().to_owned()
}

fn read(sidecar: &mut Sidecar, key: Value) -> Value {
    sidecar.all("source/read", json!({"key": key, "limit": 2}), "lines")
}

fn list(sidecar: &mut Sidecar, more: Value) -> Value {
    sidecar.all("source/list", with(json!({"format": "claude-code", "project": PROJECT, "limit": 1}), more), "sources")
}

fn refused(sidecar: &mut Sidecar, method: &str, params: Value) -> Value {
    sidecar.call(method, params).unwrap_err()["data"]["kind"].take()
}

/// The text of each file that an export for Claude Code writes, the subagents' first.
fn exported(sidecar: &mut Sidecar, id: &str, to: &Home) -> Vec<String> {
    sidecar.ok("session/export", json!({"sessionId": id, "format": "claude-code", "path": to.path("out")}));
    files(&to.path("out")).into_values().map(|bytes| String::from_utf8(bytes).unwrap()).collect()
}

#[test]
fn appended_lines_make_the_session_that_their_files_would() {
    let (mut sidecar, out) = (Sidecar::start(), Home::new());
    let task = [record("user", "errand", "")];
    let child = add(&mut sidecar, agent(), &task);
    assert_eq!(list(&mut sidecar, json!({})), json!([]));
    let id = turns().map(|turn| add(&mut sidecar, key(), &[turn]))[0].clone();

    let mut sidecar = sidecar.assert_durable(&id);
    assert_eq!(each(&sidecar.list(json!({})), "sessionId"), json!([id]));
    assert_eq!(each(&sidecar.ok("session/search", json!({"query": "errand"}))["hits"], "sessionId"), json!([child]));
    assert_eq!(each(&list(&mut sidecar, json!({"nativeId": ID})), "subpath"), json!([AGENT]));
    assert_eq!(exported(&mut sidecar, &id, &out), [lines(&task), lines(&turns())]);

    let mut importer = Sidecar::start();
    importer.import(out.path("out"));
    assert_eq!(importer.snapshot(&id), sidecar.snapshot(&id));
    assert_eq!(sidecar.import_one(out.path("out")), (id.clone(), "unchanged".to_owned()));
    let mut moved = sidecar.moved(&id);
    assert_eq!(moved.bundle(&id), sidecar.bundle(&id));
    assert_eq!((read(&mut moved, key()), read(&mut moved, agent())), (json!(turns()), json!(task)));

    sidecar.ok("session/export", json!({"sessionId": id, "format": "codex", "path": out.path("codex")}));
    let (converted, _) = importer.import_one(out.path("codex"));
    assert_eq!(carried_texts(&importer.window(&converted)), ["NOTE", "teapot", "kettle", "saucer"]);
}

#[test]
fn unknown_lines_keep_their_exact_text() {
    let mut sidecar = Sidecar::start();
    let line = r#"{"z":123456789012345678901234567890,"type":"x","a":[1.50,"\u00e9"]}"#;
    sidecar.send("source/append", format!(r#"{{"key":{},"lines":[{line},{line}]}}"#, key()));
    let id = sidecar.receive()["result"]["sessionId"].as_str().unwrap().to_owned();
    let mut moved = sidecar.moved(&id);
    moved.send("source/read", json!({"key": key()}));
    assert!(moved.receive_line().contains(&format!(r#""lines":[{line},{line}]"#)));
}

#[test]
fn a_subagents_metadata_line_describes_it() {
    let mut sidecar = Sidecar::start();
    add(&mut sidecar, agent(), &[record("user", "errand", "")]);
    let id =
        add(&mut sidecar, agent(), &[json!({"type": "agent_metadata", "agentType": "scout", "description": "Look"})]);
    let session = sidecar.get(&id);
    assert_eq!(
        json!([session["persona"], session["displayTitle"], session["metadata"]]),
        json!(["scout", "Look", {"agentType": "scout", "description": "Look"}])
    );
}

#[test]
fn projects_do_not_share_a_native_id() {
    let mut sidecar = Sidecar::start();
    let elsewhere = |key| with(key, json!({"project": "-work-shop2"}));
    let keys = [agent(), elsewhere(key()), elsewhere(agent()), key()];
    for (n, key) in keys.iter().enumerate() {
        add(&mut sidecar, key.clone(), &[json!({"n": n})]);
    }
    add(&mut sidecar, with(key(), json!({"nativeId": "b"})), &[json!({})]);
    assert_eq!(each(&list(&mut sidecar, json!({})), "nativeId"), json!([ID, "b"]));
    let all = |sidecar: &mut Sidecar| json!(keys.clone().map(|key| each(&read(sidecar, key), "n")));
    assert_eq!(all(&mut sidecar), json!([[0], [1], [2], [3]]));
    sidecar.ok("source/delete", json!({"key": key()}));
    assert_eq!(all(&mut sidecar), json!([[], [1], [2], []]));
    sidecar.ok("source/delete", json!({"key": elsewhere(agent())}));
    assert_eq!(all(&mut sidecar), json!([[], [1], [], []]));
}

#[test]
fn repeats_add_nothing() {
    let mut sidecar = Sidecar::start();
    let ([first, second, _], mark) = (turns(), json!({"type": "x"}));
    let batch = json!({"key": key(), "lines": [first, mark], "batchId": "b"});
    assert_eq!([(); 2].map(|()| sidecar.ok("source/append", batch.clone())["appended"].take()), [2, 0]);
    assert_eq!(refused(&mut sidecar, "source/append", with(batch.clone(), json!({"lines": [second]}))), "conflict");
    sidecar.ok("source/append", json!({"key": key(), "lines": [first, mark, second], "uniqueBy": "uuid"}));
    assert_eq!(read(&mut sidecar, key()), json!([first, mark, mark, second]));

    sidecar.ok("source/delete", json!({"key": key()}));
    assert_eq!(sidecar.ok("source/append", batch)["appended"], 2);
}

#[test]
fn concurrent_writers_lose_and_double_nothing() {
    let home = Home::new();
    let mut writers = [home.sidecar(), home.sidecar()];
    let chain: Vec<_> = (1..=30).map(|n| record("user", &n.to_string(), &(n - 1).to_string())).collect();
    for (n, line) in chain.iter().enumerate() {
        for writer in &mut writers {
            writer.send("source/append", json!({"key": key(), "lines": [line], "batchId": n.to_string()}));
        }
    }
    let replies: Vec<_> = (0..2 * chain.len()).map(|n| writers[n % 2].receive()["result"].take()).collect();
    assert_eq!(replies.iter().map(|reply| reply["appended"].as_u64().unwrap()).sum::<u64>(), 30);
    assert_eq!(read(&mut writers[0], key()), json!(chain));
    assert_eq!(
        json!(texts(&writers[1].entries(replies[0]["sessionId"].as_str().unwrap()))),
        each(&json!(chain), "uuid")
    );
}

#[test]
fn an_imported_file_goes_on_after_its_torn_line_and_past_a_callers_entry() {
    let (mut sidecar, home) = (Sidecar::start(), Home::new());
    let torn = chat(&["teapot", "kettle"]) + "{\"type\":";
    let report = sidecar.import(write(home.path(&format!(".claude/projects/{PROJECT}/{ID}.jsonl")), &torn));
    let id = report["sessions"][0]["sessionId"].as_str().unwrap();
    sidecar.append(id, &[user("aside")]);

    assert_eq!(add(&mut sidecar, key(), &turns()[2..]), id);
    assert_eq!(read(&mut sidecar, key()), json!(turns()));
    assert_eq!(texts(&sidecar.window(id)), ["teapot", "kettle", "saucer"]);
    assert_eq!(exported(&mut sidecar, id, &home), [format!("{torn}\n{}", lines(&turns()[2..]))]);
    sidecar.assert_durable(id);
}

#[test]
fn new_lines_bring_a_session_back_from_the_trash_but_not_from_an_erasure() {
    let mut sidecar = Sidecar::start();
    let id = add(&mut sidecar, key(), &turns());
    let (session, append) = (json!({"sessionId": id}), |key| json!({"key": key, "lines": turns()}));
    sidecar.ok("session/delete", session.clone());
    assert_eq!((read(&mut sidecar, key()), list(&mut sidecar, json!({}))), (json!([]), json!([])));
    sidecar.ok("session/undelete", session.clone());
    assert_eq!(read(&mut sidecar, key()), json!(turns()));
    for key in [key(), agent()] {
        sidecar.ok("session/delete", session.clone());
        add(&mut sidecar, key, &[record("assistant", "spoon", "saucer")]);
        assert_eq!(each(&sidecar.list(json!({})), "sessionId"), json!([id]));
    }

    let entry = sidecar.entries(&id)[0]["id"].take();
    sidecar.ok("session/erase", with(session, json!({"entryId": entry})));
    assert_eq!(refused(&mut sidecar, "source/read", json!({"key": key()})), "conflict");
    assert_eq!(refused(&mut sidecar, "source/append", append(key())), "conflict");
    sidecar.ok("source/delete", json!({"key": key()}));
    assert_eq!(refused(&mut sidecar, "source/append", append(key())), "conflict");
    assert_eq!(sidecar.list(json!({})), json!([]));
}

#[test]
fn bad_keys_lines_and_cursors_are_refused() {
    let mut sidecar = Sidecar::start();
    let cases = [("format", "opencode"), ("project", "a/b"), ("nativeId", ".."), ("subpath", ""), ("subpath", "../a")];
    for (field, value) in cases {
        let error = sidecar.call("source/append", json!({"key": with(key(), json!({field: value})), "lines": [{}]}));
        assert_eq!(each(&error.unwrap_err()["data"]["problems"], "field"), json!([format!("key.{field}")]));
    }
    assert_eq!(refused(&mut sidecar, "source/append", json!({"key": key(), "lines": [{}, 7]})), "invalidParams");
    add(&mut sidecar, key(), &[]);
    assert_eq!(sidecar.list(json!({})), json!([]));

    add(&mut sidecar, key(), &turns());
    let cursor = sidecar.ok("source/read", json!({"key": key(), "limit": 1}))["nextCursor"].take();
    sidecar.ok("source/delete", json!({"key": key()}));
    add(&mut sidecar, key(), &turns()[1..]);
    assert_eq!(refused(&mut sidecar, "source/read", json!({"key": key(), "cursor": cursor})), "conflict");
}

#[test]
fn every_agent_that_writes_lines_gets_the_session_that_its_file_would_give() {
    let mut agents = std::collections::BTreeSet::new();
    for (home, expected) in crate::recorded::cases() {
        let (agent, path) = (expected["agent"].as_str().unwrap(), home.join(expected["transcript"].as_str().unwrap()));
        let transcripts = files(&home).into_keys().filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
        if ["opencode", "copilot-cli", "goose", "cline"].contains(&agent)
            || transcripts.filter(|path| path.components().count() > 2).count() > 1
        {
            continue;
        }
        let (mut appender, mut importer) = (Sidecar::start(), Sidecar::start());
        let id = crate::recorded::import(&mut importer, &home, &expected);
        let key = json!({"format": agent, "project": "shop", "nativeId": expected["session_id"]});
        let text = std::fs::read_to_string(path).unwrap();
        for line in text.lines() {
            appender.send("source/append", format!(r#"{{"key":{key},"lines":[{line}]}}"#));
            assert_eq!(appender.receive()["result"], json!({"sessionId": id, "appended": 1}), "{home:?}");
        }
        assert_eq!(appender.entries(&id), importer.entries(&id), "{home:?}");
        assert_eq!(read(&mut appender, key).as_array().unwrap().len(), text.lines().count());
        assert_eq!(appender.import_one(&home).0, id, "{home:?}");
        agents.insert(agent.to_owned());
    }
    assert_eq!(Vec::from_iter(agents), ["claude-code", "codex", "gemini-cli", "pi", "qwen-code"]);
}

#[test]
fn a_file_that_went_another_way_forks_and_the_lines_stay() {
    let mut sidecar = Sidecar::start();
    let id = add(&mut sidecar, key(), &turns());
    sidecar.give_claude(&chat(&["teapot", "kettle", "cup"]));
    assert_eq!(sidecar.import_agents(), json!([{"status": "forked"}]));
    assert_eq!(sidecar.import_agents(), json!([{"status": "unchanged"}]));
    assert_eq!(read(&mut sidecar, key()), json!(turns()));
    assert_eq!(texts(&sidecar.window(&id)), ["teapot", "kettle", "saucer"]);
}
