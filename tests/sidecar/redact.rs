//! `redact` on every kind of export.

use base64::prelude::{BASE64_STANDARD, Engine};
use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, claude, config, each, fixture, pick, user, with, write};

const MASK: &str = "[REDACTED:github-token]";

/// Built at run time, so that no secret scanner finds it here.
fn token() -> String {
    format!("ghp_{}", "Q7z3".repeat(9))
}

fn export(sidecar: &mut Sidecar, id: &str, params: Value) -> Value {
    sidecar.ok("session/export", with(json!({"sessionId": id, "redact": true}), params))
}

/// Imports the session's redacted bundle beside it, and returns the copy's id and status.
fn import_redacted(sidecar: &mut Sidecar, id: &str) -> (String, String) {
    let path = sidecar.home.path("redacted.bundle");
    export(sidecar, id, json!({"path": path, "overwrite": true}));
    sidecar.import_one(path)
}

fn entries(secret: &str, password: &str) -> Vec<Value> {
    let file = json!({"type": "file", "name": ".env", "data": BASE64_STANDARD.encode(format!("GH={secret}"))});
    let entries = [
        json!({"id": "u", "kind": "message", "role": "user", "content": [{"type": "text", "text": secret}, file]}),
        json!({"id": "c", "kind": "toolCall", "callId": "1", "name": "login", "input": {"id": secret, "password": password}}),
        json!({"id": "r", "kind": "toolResult", "callId": "1", "content": format!("{secret} {secret}"), "meta": {secret: 1}}),
        json!({"id": "e", "kind": "event", "name": "hook", "data": [secret]}),
        json!({"id": "h", "kind": "anchor", "anchorType": "handoff", "content": secret, "keepFrom": "u"}),
    ];
    entries.map(|entry| with(entry, json!({"at": "2026-01-01T00:00:00Z"}))).into()
}

fn fields(secret: &str) -> Value {
    let config = with(config(), json!({"settings": {"header": secret}}));
    json!({"title": secret, "bindings": {"gh": secret}, "metadata": {"a": [secret]}, "config": config, "cwd": "/work"})
}

fn leaky() -> Sidecar {
    let mut sidecar = Sidecar::start();
    sidecar.ok("session/create", with(fields(&token()), json!({"sessionId": "s"})));
    sidecar.append("s", &entries(&token(), "hunter2"));
    sidecar
}

#[test]
fn a_bundle_is_masked_everywhere_and_reports_where() {
    let mut sidecar = leaky();
    let (before, result) = (sidecar.bundle("s"), export(&mut sidecar, "s", json!({"inline": true})));
    let field = |field: &str| json!({"rule": "github-token", "count": 1, "sessionId": "s", "field": field});
    let entry = |id: &str, name: &str| with(field(name), json!({"entryId": id}));
    let expected = json!([
        field("bindings"),
        field("metadata"),
        field("title"),
        field("config"),
        with(entry("u", "content"), json!({"count": 2})),
        entry("c", "input"),
        with(entry("c", "input"), json!({"rule": "password"})),
        with(entry("r", "content"), json!({"count": 2})),
        entry("r", "meta"),
        entry("e", "data"),
        entry("h", "content"),
    ]);
    assert_eq!(result["redactions"], expected);
    let bundle = result["content"].as_str().unwrap();
    assert_eq!(bundle.lines().next(), Some(r#"{"threadkeepBundle":{"version":1,"redacted":true}}"#));

    let (copy, _) = import_redacted(&mut sidecar, "s");
    let mut sidecar = sidecar.restart();
    assert_eq!(sidecar.entries(&copy), json!(entries(MASK, "[REDACTED:password]")));
    let shown = pick(&sidecar.get(&copy), &["title", "bindings", "metadata", "config", "cwd", "redacted"]);
    assert_eq!(shown, with(fields(MASK), json!({"redacted": true})));
    assert_eq!((sidecar.bundle(&copy), sidecar.bundle("s")), (bundle.to_owned(), before));
}

#[test]
fn no_format_holds_a_secret_and_each_says_that_it_is_redacted() {
    let mut sidecar = leaky();
    // The title that is made from this prompt ends inside the token.
    sidecar.create("cut", &[with(user("u"), json!({"content": format!("{}{}", "word ".repeat(13), token())}))]);
    sidecar.ok("session/patch", json!({"sessionId": "cut", "cwd": "/work"}));
    let marks = [
        ("bundle", r#""redacted":true"#),
        ("markdown", "Redacted: "),
        ("html", "Redacted: "),
        ("claude-code", "[redacted] "),
        ("codex", "[redacted] "),
        ("gemini-cli", "[redacted] "),
        ("opencode", "[redacted] "),
        ("pi", "[redacted] "),
    ];
    for (format, mark) in marks {
        for id in ["s", "cut"] {
            let path = sidecar.home.path(&format!("{format}-{id}"));
            let result = export(&mut sidecar, id, json!({"format": format, "path": path}));
            let read = |file: &Value| std::fs::read_to_string(file.as_str().unwrap()).unwrap();
            let all =
                result["files"].as_array().unwrap().iter().map(read).chain([result.to_string()]).collect::<String>();
            assert_eq!(
                ["Q7z3", "hunter2", MASK, mark].map(|text| all.contains(text)),
                [false, false, true, true],
                "{all}"
            );
        }
    }
}

#[test]
fn ids_signatures_images_and_numbers_stay_as_they_are() {
    let (mut sidecar, token) = (Sidecar::start(), token());
    let blocks = json!([
        {"type": "thinking", "text": "", "signature": token, "id": token, "redacted": true},
        {"type": "image", "data": token},
        {"type": "text", "text": "hi", "thoughtSignature": token},
    ]);
    let intact = [
        json!({"id": token, "kind": "message", "role": "assistant", "content": blocks}),
        json!({"kind": "toolCall", "callId": token, "name": "x", "input": {}, "meta": {"encrypted_content": token}}),
    ];
    sidecar.create("s", &intact);
    let exact = |secret: &str| format!(r#"{{"z":18446744073709551617,"a":[1.10,"{secret}","\u00e9"]}}"#);
    let event = format!(r#"{{"kind":"event","name":"n","data":{}}}"#, exact(&token));
    sidecar.send("session/append", format!(r#"{{"sessionId":"s","entries":[{event}]}}"#));
    sidecar.receive();

    let result = export(&mut sidecar, "s", json!({"inline": true}));
    assert_eq!(each(&result["redactions"], "field"), json!(["data"]));
    assert!(result["content"].as_str().unwrap().contains(&exact(MASK)), "{result}");
    let (copy, _) = import_redacted(&mut sidecar, "s");
    assert_eq!(sidecar.entries(&copy).as_array().unwrap()[..2], sidecar.entries("s").as_array().unwrap()[..2]);
}

#[test]
fn a_redacted_tree_stands_beside_its_original_without_sources() {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(fixture("recorded/claude-code/subagent-bigoutput"));
    let (copy, status) = import_redacted(&mut sidecar, &id);
    assert_eq!((&*status, copy == id, sidecar.bundle(&copy).contains(r#"{"source":"#)), ("created", false, false));
    let subagents = sidecar.list(json!({"parentSessionId": copy}));
    assert_eq!(each(&subagents, "redacted"), json!([true]));

    sidecar.append(&id, &[user("more")]);
    let before = sidecar.bundle(&id);
    assert_eq!(import_redacted(&mut sidecar, &id), (copy, "extended".to_owned()));
    let original = sidecar.list(json!({"parentSessionId": id}))[0]["sessionId"].take();
    assert_eq!(import_redacted(&mut sidecar, original.as_str().unwrap()).1, "unchanged");
    assert_eq!(sidecar.bundle(&id), before);
}

#[test]
fn a_checkpoint_is_masked_in_its_key_and_its_value() {
    let mut sidecar = Sidecar::start();
    sidecar.ok(
        "session/create",
        json!({"sessionId": "s", "config": with(config(), json!({"settings": {"a": [token()]}}))}),
    );
    sidecar.append("s", &[user("u")]);
    let created = sidecar.ok("checkpoint/create", json!({"sessionId": "s", "name": token()}))["checkpoint"].take();
    let (copy, _) = import_redacted(&mut sidecar, "s");
    let listed = sidecar.ok("checkpoint/list", json!({"sessionId": copy}));
    assert_eq!(listed["checkpoints"].to_string(), format!("[{created}]").replace(&token(), MASK));
    assert!(!sidecar.bundle(&copy).contains(&token()));
}

#[test]
fn an_agent_gets_a_conversion_that_never_continues_the_original() {
    let mut sidecar = Sidecar::start();
    let reply = json!([
        {"type": "thinking", "thinking": token(), "signature": "stale"},
        {"type": "thinking", "thinking": "Fine.", "signature": "valid"},
        {"type": "text", "text": token()},
    ]);
    let records = [
        claude::record("user", "u", ""),
        claude::saying(claude::record("assistant", "a", "u"), json!({"content": reply, "model": "claude-opus-4-5"})),
    ];
    let (id, _) = sidecar.import_one(write(sidecar.home.path("own.jsonl"), claude::lines(&records)));
    let (before, home) = (sidecar.bundle(&id), sidecar.home.path("agent"));

    let result = export(&mut sidecar, &id, json!({"format": "claude-code", "path": home}));
    let file = std::fs::read_to_string(result["files"][0].as_str().unwrap()).unwrap();
    assert_eq!(["Q7z3", claude::ID, "stale", "valid"].map(|text| file.contains(text)), [false, false, false, true]);
    assert_eq!(result["losses"], json!(["reasoning that held a credential is left out"]));
    let (copy, status) = sidecar.import_one(home);
    assert_eq!((copy == id, &*status, sidecar.bundle(&id)), (false, "created", before));
}

#[test]
fn a_value_is_named_by_the_member_or_the_flag_beside_it() {
    let input = |key: &str, password: &str| {
        let env = json!([{"name": "API_TOKEN", "value": key}, {"name": "REGION", "value": "eu-west-1"}]);
        json!({"env": env, "args": ["--password", password, "--user", "hunter"], "dbPassword": {"value": password}})
    };
    let call = |input| json!({"id": "c", "kind": "toolCall", "callId": "1", "name": "deploy", "input": input});
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[call(input(&"Q7z3".repeat(8), "hunter2"))]);
    let (copy, _) = import_redacted(&mut sidecar, "s");
    assert_eq!(sidecar.entries(&copy)[0]["input"], input("[REDACTED:env-secret]", "[REDACTED:password]"));
}

#[test]
fn an_export_that_is_not_redacted_counts_the_secrets_that_it_holds() {
    let mut sidecar = leaky();
    sidecar.create("clean", &[user("u")]);
    sidecar.ok("session/patch", json!({"sessionId": "clean", "cwd": "/work"}));
    for format in [
        "bundle",
        "markdown",
        "html",
        "claude-code",
        "codex",
        "gemini-cli",
        "opencode",
        "pi",
        "qwen-code",
        "copilot-cli",
        "goose",
        "cline",
    ] {
        let results = [("s", false), ("s", true), ("clean", false)].map(|(id, redact)| {
            let path = sidecar.home.path(&format!("{format}-{id}-{redact}"));
            export(&mut sidecar, id, json!({"format": format, "path": path, "redact": redact}))["likelySecrets"].take()
        });
        let both = json!([{"rule": "github-token", "count": 1}, {"rule": "password", "count": 1}]);
        assert_eq!(results, [both, Value::Null, Value::Null], "{format}");
    }
}

#[test]
fn the_warning_is_about_what_the_format_holds() {
    let mut sidecar = Sidecar::start();
    let unread = with(claude::record("user", "u", ""), json!({"unknownField": token()}));
    let (id, _) = sidecar.import_one(write(sidecar.home.path("own.jsonl"), claude::lines(&[unread])));
    let warns = ["bundle", "claude-code", "markdown", "codex"].map(|format| {
        let params = json!({"format": format, "path": sidecar.home.path(format), "redact": false});
        export(&mut sidecar, &id, params).get("likelySecrets").is_some()
    });
    assert_eq!(warns, [true, true, false, false]);
}
