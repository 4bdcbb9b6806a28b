//! Framing, JSON-RPC's rules, the lifecycle, and the order of calls.

use std::io::{Read, Write};
use std::process::Stdio;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Home, Sidecar, claude, each, texts, user, write};

const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"clientInfo":{"name":"é"}}}"#;
const ACTIVE: &str = r#"{"jsonrpc":"2.0","id":2,"method":"session/active"}"#;
const NOT_ACTIVE: &str = r#"{"jsonrpc":"2.0","id":2,"result":{"sessionId":null,"config":null}}"#;

fn framed(body: &str) -> String {
    format!("Content-Length: {}\r\n\r\n{body}", body.len())
}

/// All that a sidecar writes to stdout for this input, with its most talkative logging on.
fn output_for(input: &str) -> String {
    let home = Home::new();
    let mut command = home.command();
    let mut process =
        command.args(["serve", "--stdio"]).env("THREADKEEP_LOG", "trace").stderr(Stdio::piped()).spawn().unwrap();
    process.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = process.wait_with_output().unwrap();
    assert!(output.status.success());
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(log.contains("initialize") && !log.contains('é'), "the log names methods, and no params: {log}");
    String::from_utf8(output.stdout).unwrap()
}

fn unframe(mut output: &str) -> Vec<Value> {
    let mut messages = Vec::new();
    while !output.is_empty() {
        let (length, rest) = output.strip_prefix("Content-Length: ").unwrap().split_once("\r\n\r\n").unwrap();
        let (body, rest) = rest.split_at(length.parse().unwrap());
        messages.push(serde_json::from_str(body).unwrap());
        output = rest;
    }
    messages
}

fn id_and_code(reply: &Value) -> Value {
    json!([reply["id"], reply["error"]["code"]])
}

#[test]
fn replies_use_the_framing_of_the_first_message() {
    let typed = format!("content-type: application/json\r\ncontent-length:{}\r\n\r\n{ACTIVE}", ACTIVE.len());
    let output = output_for(&(framed(INITIALIZE) + &typed + ACTIVE + "\n"));
    assert_eq!(each(&unframe(&output).into(), "id"), json!([1, 2, 2]));

    let output = output_for(&format!("\u{feff}{INITIALIZE}\r\n\r\n{}{ACTIVE}", framed(ACTIVE)));
    assert_eq!(output.lines().skip(1).collect::<Vec<_>>(), [NOT_ACTIVE, NOT_ACTIVE]);
}

#[test]
fn a_bad_frame_is_refused_and_the_next_is_served() {
    for bad in ["Content-Length: many\r\n\r\n{}", "Content-Length: 1\r\n\r\n{}", "Content-Type: x\r\n\r\n"] {
        let replies = unframe(&output_for(&(framed(INITIALIZE) + bad + &framed(ACTIVE))));
        assert_eq!(id_and_code(&replies[1]), json!([null, -32700]), "{bad}");
        assert_eq!(replies.last().unwrap(), &serde_json::from_str::<Value>(NOT_ACTIVE).unwrap());
    }
    let replies = unframe(&output_for(&(framed(INITIALIZE) + "Content-Length: 99999999999999\r\n\r\n")));
    assert_eq!(replies[1]["error"]["data"], json!({"kind": "tooLarge"}));
}

#[test]
fn every_legal_id_comes_back_as_it_was_spelled() {
    let mut sidecar = Sidecar::start();
    for id in ["0", "-1", "1.0", "1.5", "1e400", "18446744073709551617", r#""""#, r#""a\"id\":null""#, "null"] {
        sidecar.send_line(ACTIVE.replace(":2,", &format!(":{id},")));
        assert_eq!(sidecar.receive_line(), NOT_ACTIVE.replace(":2,", &format!(":{id},")));
    }
}

#[test]
fn bad_messages_get_the_standard_errors() {
    let nested = format!(r#"{{"jsonrpc":"2.0","id":7,"method":"x","params":{}{}}}"#, "[".repeat(128), "]".repeat(128));
    let oversized = format!(r#"{{"jsonrpc":"2.0","id":8,"method":"x","params":["{}"]}}"#, "a".repeat(64 << 20));
    let cases: [(&[u8], Value); 14] = [
        (b"{nope", json!([null, -32700])),
        (b"\"\xff\"", json!([null, -32700])),
        (b"42", json!([null, -32600])),
        (b"[]", json!([null, -32600])),
        (br#"{"id":1,"method":"session/active"}"#, json!([1, -32600])),
        (br#"{"jsonrpc":"2.0","id":{},"method":"session/active"}"#, json!([null, -32600])),
        (br#"{"jsonrpc":"2.0","id":true,"method":"session/active"}"#, json!([null, -32600])),
        (br#"{"jsonrpc":"2.0","method":1}"#, json!([null, -32600])),
        (br#"{"jsonrpc":"2.0","id":3,"method":"session/active","params":"x"}"#, json!([3, -32600])),
        (br#"{"jsonrpc":"2.0","id":4,"method":"session/nope"}"#, json!([4, -32601])),
        (br#"{"jsonrpc":"2.0","id":5,"method":"session/get","params":["a"]}"#, json!([5, -32602])),
        (br#"{"jsonrpc":"2.0","id":6,"method":"session/get"}"#, json!([6, -32602])),
        (nested.as_bytes(), json!([7, 1008])),
        (oversized.as_bytes(), json!([8, 1008])),
    ];
    let mut sidecar = Sidecar::start();
    for (message, expected) in cases {
        sidecar.send_line(message);
        sidecar.send_line(ACTIVE);
        assert_eq!(id_and_code(&sidecar.receive()), expected);
        assert_eq!(sidecar.receive_line(), NOT_ACTIVE);
    }
}

#[test]
fn a_batch_gets_one_reply_and_a_notification_none() {
    let mut sidecar = Sidecar::start();
    let create = json!({"jsonrpc": "2.0", "method": "session/create", "params": {"sessionId": "s"}});
    let unknown = json!({"jsonrpc": "2.0", "method": "$/unknown"});
    sidecar.send_line(json!([create, unknown]).to_string());
    sidecar.send_line(create.to_string());

    let export =
        json!({"jsonrpc": "2.0", "id": "a", "method": "session/export", "params": {"sessionId": "s", "inline": true}});
    let get = json!({"jsonrpc": "2.0", "id": "b", "method": "session/get", "params": {"sessionId": "s"}});
    sidecar.send_line(json!([export, unknown, ["2.0", 1, "session/active", {}], get]).to_string());
    let replies: Value = sidecar.receive().as_array().unwrap().iter().map(id_and_code).collect();
    assert_eq!(replies, json!([["a", null], [null, -32600], ["b", null]]));
}

#[test]
fn the_lifecycle_is_that_of_lsp() {
    let mut sidecar = Sidecar::fresh();
    assert_eq!(sidecar.error("session/list", json!({}))["code"], -32002);
    let mut sidecar = sidecar.initialized(json!({}));
    sidecar.send_line(r#"{"jsonrpc":"2.0","method":"initialized","params":{}}"#);
    assert_eq!(sidecar.error("initialize", json!({"clientInfo": {"name": "again"}}))["code"], -32600);
    assert_eq!(sidecar.ok("shutdown", Value::Null), Value::Null);
    assert_eq!(sidecar.error("session/list", json!({}))["code"], -32600);

    for (mut sidecar, status) in [(sidecar, 0), (Sidecar::start(), 1)] {
        sidecar.send_line(r#"{"jsonrpc":"2.0","method":"exit"}"#);
        assert_eq!(sidecar.wait().code(), Some(status));
    }
}

#[test]
fn line_separators_are_escaped_and_a_lone_surrogate_is_replaced() {
    let mut sidecar = Sidecar::start();
    sidecar.send("session/create", "{\"title\":\"a\u{2028}b\\ud83d\",\"metadata\":{\"\u{2029}\":\"\\udc00\"}}");
    let line = sidecar.receive_line();
    assert!(!line.contains(['\u{2028}', '\u{2029}']), "{line}");
    let session = &serde_json::from_str::<Value>(&line).unwrap()["result"]["session"];
    assert_eq!(json!([session["title"], session["metadata"]]), json!(["a\u{2028}b\u{fffd}", {"\u{2029}": "\u{fffd}"}]));
}

#[test]
fn pipelined_calls_take_effect_in_order_and_all_are_served_before_eof_ends_it() {
    let mut sidecar = Sidecar::start();
    let names: Vec<_> = (0..500).map(|index| format!("e{index}")).collect();
    sidecar.send("session/create", json!({"sessionId": "s"}));
    for name in &names {
        sidecar.send("session/append", json!({"sessionId": "s", "entries": [user(name)]}));
        // A refusal in a shared commit must take nothing else with it.
        sidecar
            .send("session/append", json!({"sessionId": "s", "entries": [user("x"), crate::support::assistant(name)]}));
    }
    sidecar.send("session/export", json!({"sessionId": "s", "path": "s.bundle"}));
    let last = sidecar.send("session/import", json!({"path": "s.bundle"}));
    drop(sidecar.process.stdin.take());

    let replies: Vec<_> = (2..=last).map(|_| sidecar.receive()).collect();
    let expected = (2..=last).map(|id| json!([id, (id % 2 == 0 && (4..last).contains(&id)).then_some(1005)]));
    assert_eq!(replies.iter().map(id_and_code).collect::<Value>(), expected.collect::<Value>());
    assert!(sidecar.wait().success());
    assert_eq!(texts(&sidecar.restart().entries("s")), names);
}

/// Holds the write lock, so that an import is sure to be running for as long as a test needs.
fn hold_write_lock(home: &Home) -> rusqlite::Connection {
    let lock = rusqlite::Connection::open(home.database()).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    lock
}

#[test]
fn reads_pass_a_long_import_and_a_write_to_its_session_waits() {
    let path = format!("{}.jsonl", claude::ID);
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(write(sidecar.home.path(&path), claude::long_chat(1)));
    write(sidecar.home.path(&path), claude::long_chat(1000));

    let lock = hold_write_lock(&sidecar.home);
    let import = sidecar.send("session/import", json!({"path": path}));
    assert_eq!(sidecar.get(&id)["entryCount"], 1);
    let append = sidecar.send("session/append", json!({"sessionId": id, "entries": [user("after")]}));
    drop(lock);
    assert_eq!(
        [sidecar.receive(), sidecar.receive()].map(|reply| id_and_code(&reply)),
        [json!([import, null]), json!([append, null])]
    );
    assert_eq!(texts(&sidecar.entries(&id)).iter().position(|text| text == "after"), Some(1000));
}

#[test]
fn a_long_call_reports_progress() {
    let mut sidecar = Sidecar::start();
    let path = write(sidecar.home.path("long.jsonl"), claude::long_chat(200));
    sidecar.send("session/import", json!({"path": path, "workDoneToken": "t"}));
    let is_progress = |message: &Value| message["method"] == "$/progress" && message["params"]["token"] == "t";
    let values: Vec<_> = std::iter::repeat_with(|| sidecar.receive())
        .take_while(is_progress)
        .map(|m| m["params"]["value"].clone())
        .collect();

    let [begin, reports @ .., end] = &values[..] else { panic!("{values:?}") };
    assert_eq!(begin, &json!({"kind": "begin", "title": "session/import", "cancellable": true, "percentage": 0}));
    assert_eq!(end, &json!({"kind": "end"}));
    let percentages: Vec<_> = reports.iter().map(|report| report["percentage"].as_u64().unwrap()).collect();
    assert!(percentages.len() > 10 && percentages.is_sorted() && percentages.ends_with(&[100]), "{percentages:?}");
}

#[test]
fn a_cancelled_import_leaves_nothing() {
    let mut sidecar = Sidecar::start();
    let path = write(sidecar.home.path("long.jsonl"), claude::long_chat(3000));
    let lock = hold_write_lock(&sidecar.home);
    let import = sidecar.send("session/import", json!({"path": path}));
    sidecar.ok("session/active", json!({}));
    sidecar.send_line(json!({"jsonrpc": "2.0", "method": "$/cancelRequest", "params": {"id": import}}).to_string());
    sidecar.send_line(ACTIVE);
    let mut replies = vec![sidecar.receive()];
    drop(lock);
    replies.push(sidecar.receive());

    assert!(replies.iter().any(|reply| id_and_code(reply) == json!([import, -32800])), "{replies:?}");
    assert_eq!(sidecar.list(json!({})), json!([]));
    assert_eq!(sidecar.home.query("SELECT count(*) AS n FROM blobs"), json!([{"n": 0}]));
}

#[test]
fn a_broken_pipe_ends_it() {
    let home = Home::new();
    let mut process = home.command().arg("serve").spawn().unwrap();
    let mut input = process.stdin.take().unwrap();
    writeln!(input, "{INITIALIZE}").unwrap();
    process.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    // Another test's child may hold the pipe for a moment between its fork and its exec.
    while writeln!(input, "{ACTIVE}").is_ok() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert!(process.wait().unwrap().success());
}

#[cfg(unix)]
#[test]
fn sigterm_ends_it_and_keeps_what_was_acknowledged() {
    use rustix::process::{Pid, Signal, kill_process};

    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[user("kept")]);
    kill_process(Pid::from_child(&sidecar.process), Signal::TERM).unwrap();
    assert!(sidecar.wait().success());
    assert_eq!(texts(&sidecar.restart().entries("s")), ["kept"]);
}

#[test]
fn an_oversized_frame_is_refused_at_its_header_and_again_once_its_id_arrives() {
    let mut sidecar = Sidecar::start();
    sidecar.send_line("Content-Length: 99999999\r\n\r");
    assert_eq!(id_and_code(&sidecar.receive()), json!([null, 1008]));
    sidecar.send_line(r#"{"jsonrpc":"2.0","id":7,"method":"session/append","params":{"#);
    assert_eq!(id_and_code(&sidecar.receive()), json!([7, 1008]));
}
