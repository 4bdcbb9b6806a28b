//! Input at and past the limits, with the sidecar's memory capped at 512 MiB.

#![cfg(target_os = "linux")]

use std::io::Write;
use std::path::Path;

use pretty_assertions::assert_eq;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Value, json};

use crate::support::{Sidecar, claude, texts, user, write};

const MIB: usize = 1 << 20;
const TOO_MANY_VALUES: &str = "the message holds more than 1,000,000 JSON values; send fewer entries at a time";
const TOO_LONG: &str = "the message is larger than 64 MiB; send fewer entries at a time";

/// A sidecar with one session. The cap is on writable memory, since malloc reserves address space that it never uses.
fn capped() -> Sidecar {
    let mut sidecar = Sidecar::start();
    let cap = Some(512 * MIB as u64);
    prlimit(Some(Pid::from_child(&sidecar.process)), Resource::Data, Rlimit { current: cap, maximum: cap }).unwrap();
    sidecar.create("s", &[user("before")]);
    sidecar
}

#[track_caller]
fn assert_unharmed(sidecar: &mut Sidecar) {
    assert_eq!(texts(&sidecar.entries("s")), ["before"]);
    assert_eq!(sidecar.list(json!({})).as_array().unwrap().len(), 1);
}

fn send_bytes(sidecar: &mut Sidecar, bytes: impl AsRef<[u8]>) {
    sidecar.process.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
}

/// The id, kind and message of the next reply.
fn next_error(sidecar: &mut Sidecar) -> Value {
    let reply = sidecar.receive();
    json!([reply["id"], reply["error"]["data"]["kind"], reply["error"]["message"]])
}

/// The kind of the error, and its message after the file's name.
fn import_error(sidecar: &mut Sidecar, path: &Path) -> Value {
    let error = sidecar.error("session/import", json!({"path": path}));
    json!([error["data"]["kind"], error["message"].as_str().unwrap().strip_prefix(path.to_str().unwrap())])
}

/// `item` over and over, with commas between.
fn list(item: &str, count: usize) -> String {
    format!("{item},").repeat(count - 1) + item
}

fn tiny_keys() -> String {
    format!("{{{}}}", list(r#""":0"#, 12 * MIB))
}

fn tiny_items() -> String {
    format!("[{}]", list("0", 30 * MIB))
}

/// A transcript whose second record has this JSON text as its content.
fn transcript(content: &str) -> String {
    claude::chat(&["one", "two"]).replace(r#""content":"two""#, &format!(r#""content":{content}"#))
}

#[test]
fn an_endless_line_is_refused_before_it_ends() {
    let mut sidecar = capped();
    send_bytes(&mut sidecar, r#"{"jsonrpc":"2.0","id":"endless","params":""#);
    let chunk = "x".repeat(MIB);
    (0..65).for_each(|_| send_bytes(&mut sidecar, &chunk));
    assert_eq!(next_error(&mut sidecar), json!(["endless", "tooLarge", TOO_LONG]));
    (0..600).for_each(|_| send_bytes(&mut sidecar, &chunk));
    sidecar.send_line("");
    assert_unharmed(&mut sidecar);
}

#[test]
fn a_huge_content_length_is_refused_before_its_body_comes() {
    let mut sidecar = capped();
    send_bytes(&mut sidecar, format!("Content-Length: {}\r\n\r\n", 600 * MIB));
    assert_eq!(next_error(&mut sidecar), json!([null, "tooLarge", TOO_LONG]));
    let chunk = "x".repeat(MIB);
    (0..600).for_each(|_| send_bytes(&mut sidecar, &chunk));
    assert_unharmed(&mut sidecar);

    send_bytes(&mut sidecar, format!("Content-Length: {}0\r\n\r\n", u64::MAX));
    assert_eq!(next_error(&mut sidecar), json!([null, "parseError", "the frame has no valid Content-Length header"]));
    assert_unharmed(&mut sidecar);
}

#[test]
fn deep_nesting_and_huge_batches_are_refused() {
    let mut sidecar = capped();
    let id = sidecar.send("session/patch", format!(r#"{{"sessionId":"s","metadata":{}"#, "[".repeat(60 * MIB)));
    assert_eq!(next_error(&mut sidecar), json!([id, "tooLarge", "the message nests more than 128 deep"]));

    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "session/create"}).to_string();
    sidecar.send_line(format!("[{}]", list(&call, 10_001)));
    assert_eq!(next_error(&mut sidecar), json!([null, "tooLarge", "a batch holds at most 10,000 calls"]));
    sidecar.send_line(tiny_items());
    assert_eq!(next_error(&mut sidecar), json!([null, "tooLarge", TOO_MANY_VALUES]));
    assert_unharmed(&mut sidecar);
}

#[test]
fn params_of_countless_tiny_values_are_refused() {
    let mut sidecar = capped();
    let calls = [
        ("session/append", format!(r#"{{"sessionId":"s","entries":[{}]}}"#, tiny_keys())),
        ("session/patch", format!(r#"{{"sessionId":"s","tags":[{}]}}"#, list(r#""a""#, 15 * MIB))),
    ];
    for (method, params) in calls {
        let id = sidecar.send(method, params);
        assert_eq!(next_error(&mut sidecar), json!([id, "tooLarge", TOO_MANY_VALUES]));
    }
    assert_unharmed(&mut sidecar);
}

#[test]
fn countless_bindings_are_refused() {
    let mut sidecar = capped();
    let bindings: Vec<_> = (0..999_000).map(|name| format!(r#""{name}":"{name:50}""#)).collect();
    let id = sidecar.send("session/patch", format!(r#"{{"sessionId":"s","bindings":{{{}}}}}"#, bindings.join(",")));
    let message = "invalid params: bindings: a session has at most 1,000 bindings";
    assert_eq!(next_error(&mut sidecar), json!([id, "invalidParams", message]));
    assert_unharmed(&mut sidecar);
}

#[test]
fn the_costliest_entry_within_the_limits_is_stored() {
    let mut sidecar = capped();
    // A block with a key of its own costs the most memory for each value.
    let blocks = list(&format!(r#"{{"type":"file","own":"{}"}}"#, "x".repeat(160)), 333_000);
    let entry = format!(r#"{{"id":"wide","kind":"message","role":"user","content":[{blocks}]}}"#);
    for _first_try_and_retry in 0..2 {
        sidecar.send("session/append", format!(r#"{{"sessionId":"s","entries":[{entry}]}}"#));
        assert_eq!(sidecar.receive()["result"]["entryIds"], json!(["wide"]));
    }
    assert_eq!(sidecar.get("s")["entryCount"], 2);
}

#[test]
fn imported_lines_past_a_limit_are_refused() {
    let mut sidecar = capped();
    let too_many = ":2: the line holds more than 1,000,000 JSON values";
    for content in [tiny_keys, tiny_items] {
        let path = write(sidecar.home.path("wide.jsonl"), transcript(&content()));
        assert_eq!(import_error(&mut sidecar, &path), json!(["tooLarge", too_many]));
    }
    // Each whole record in a damaged line is salvaged.
    let path = write(sidecar.home.path("glued.jsonl"), claude::chat(&["one"]) + &"{}".repeat(30 * MIB));
    assert_eq!(import_error(&mut sidecar, &path), json!(["tooLarge", too_many]));

    let path = write(sidecar.home.path("endless.jsonl"), claude::chat(&["one"]));
    std::fs::File::options().append(true).open(&path).unwrap().set_len(1 << 30).unwrap();
    assert_eq!(import_error(&mut sidecar, &path), json!(["tooLarge", ":2: the line is longer than 64 MiB"]));
    assert_unharmed(&mut sidecar);
}

#[test]
fn imported_documents_past_a_limit_are_refused() {
    let mut sidecar = capped();
    let path = write(sidecar.home.path("export.json"), format!("{{\n\"messages\":\n{}}}", tiny_items()));
    let too_many = ": the JSON document holds more than 4,000,000 values";
    assert_eq!(import_error(&mut sidecar, &path), json!(["tooLarge", too_many]));

    std::fs::File::options().append(true).open(&path).unwrap().set_len(1 << 30).unwrap();
    assert_eq!(import_error(&mut sidecar, &path), json!(["tooLarge", ": the JSON document is larger than 128 MiB"]));
    assert_unharmed(&mut sidecar);
}

#[test]
fn what_no_bundle_could_carry_is_not_imported() {
    let mut sidecar = capped();
    let rest = format!(r#""session_id":"a","messages":[],"metadata":[{}]"#, list("0", 1_000_000));
    let path = write(sidecar.home.path("export.json"), format!("{{\n\"schema_version\":1,{rest}}}"));
    let too_many = ": metadata holds more than 1,000,000 JSON values";
    assert_eq!(import_error(&mut sidecar, &path), json!(["tooLarge", too_many]));
    assert_unharmed(&mut sidecar);
}

#[test]
fn a_bundle_that_claims_absurd_sizes_is_refused() {
    let mut sidecar = capped();
    let (bundle, zeros) = (sidecar.bundle("s"), "0".repeat(64));
    let (lines, trailer) = bundle.trim_end().rsplit_once('\n').unwrap();
    let source = json!({"source": {"name": "a", "path": "a", "size": u64::MAX, "hash": zeros}});
    let endings = [
        (format!("{source}\n{trailer}"), "the source a does not match its hash"),
        (trailer.replace(r#""records":2"#, &format!(r#""records":{}"#, u64::MAX)), "it does not match its trailer"),
    ];
    for (ending, why) in endings {
        let path = write(sidecar.home.path("absurd.bundle"), format!("{lines}\n{ending}"));
        let last = lines.lines().count() + ending.lines().count();
        let message = format!(":{last}: the bundle is cut short or altered ({why}); export it again");
        assert_eq!(import_error(&mut sidecar, &path), json!(["importFailed", message]));
    }
    assert_unharmed(&mut sidecar);
}
