//! Sessions that readers have got wrong, here or in other tools.
//!
//! A case is a `home` and a `case.json`, whose `want` says what must come of importing it. In a list of texts, one that
//! starts with `!` must be absent.

use std::path::Path;
use std::process::Output;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Home, Sidecar, database, files, fixture, rounded, write};

#[test]
fn each_case_is_read_rightly() {
    let cases: Vec<_> = fixture("reported").read_dir().unwrap().map(|case| case.unwrap().path()).collect();
    assert_eq!(cases.len(), 28);
    cases.iter().for_each(|case| check(case, |bytes| bytes));
}

#[test]
fn each_case_is_read_the_same_from_utf_16_with_other_line_ends() {
    let convert = |bytes: Vec<u8>| {
        let Ok(text) = String::from_utf8(bytes.clone()) else { return bytes };
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    fixture("reported").read_dir().unwrap().for_each(|case| check(&case.unwrap().path(), convert));
}

fn check(case: &Path, convert: fn(Vec<u8>) -> Vec<u8>) {
    let spec: Value = serde_json::from_slice(&std::fs::read(case.join("case.json")).unwrap()).unwrap();
    let home = Home::new();
    for (path, bytes) in files(&case.join("home")) {
        match path.to_str().unwrap().strip_suffix(".sql") {
            Some(name) => drop(database(home.path(name), case.join("home").join(&path))),
            None => drop(write(home.path(path.to_str().unwrap()), convert(bytes))),
        }
    }
    let fill = |text: &Value| text.as_str().unwrap().replace("{home}", home.path("").to_str().unwrap());
    let mut import = home.command();
    import.arg("import").args(spec.get("import").unwrap_or(&json!(["--all"])).as_array().unwrap().iter().map(fill));
    import.envs(spec["env"].as_object().into_iter().flatten().map(|(name, value)| (name, fill(value))));
    let imported = import.output().unwrap();
    assert_eq!(String::from_utf8_lossy(&imported.stderr), "", "{case:?}");

    let mut sidecar = home.sidecar();
    for (name, wanted) in spec["want"].as_object().unwrap() {
        match found(name, wanted, &mut sidecar, &imported) {
            Value::String(text) if wanted.is_array() => {
                for piece in wanted.as_array().unwrap().iter().filter_map(Value::as_str) {
                    let is_right = piece.strip_prefix('!').map_or(text.contains(piece), |piece| !text.contains(piece));
                    assert!(is_right, "{case:?}: {name}: {piece}: {text}");
                }
            }
            value => assert_eq!(value, *wanted, "{case:?}: {name}"),
        }
    }
    assert_eq!(sidecar.ok("store/verify", json!({}))["problems"], json!([]), "{case:?}");
}

fn found(name: &str, wanted: &Value, sidecar: &mut Sidecar, imported: &Output) -> Value {
    let sessions = sidecar.list(json!({}));
    let (session, id) = (&sessions[0], sessions[0]["sessionId"].as_str().unwrap());
    let text = |bytes: &[u8]| json!(String::from_utf8_lossy(bytes));
    match name {
        "exit" => json!(imported.status.code()),
        "output" => text(&imported.stdout),
        "sessions" => json!(sessions.as_array().unwrap().len()),
        "prompts" => session["promptCount"].clone(),
        "title" => session["displayTitle"].clone(),
        "cwd" => session["cwd"].clone(),
        "cost" => rounded(session["usage"]["costUsd"].clone()),
        "totals" => {
            let total = sidecar.ok("usage/totals", json!({}))["total"].take();
            json!(["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"].map(|count| &total[count]))
        }
        "window" => {
            json!(
                sidecar.ok("session/window", json!({"sessionId": id, "format": "anthropic-messages"}))["messages"]
                    .to_string()
            )
        }
        "history" => json!(sidecar.entries(id).to_string()),
        "show" => text(&sidecar.home.command().args(["show", "--full", id]).output().unwrap().stdout),
        "search" => {
            let has_hits = |query: &&Value| sidecar.ok("session/search", json!({"query": query}))["hits"] != json!([]);
            wanted.as_array().unwrap().iter().filter(has_hits).cloned().collect()
        }
        "after_purge" => {
            sidecar.ok("session/delete", json!({"sessionId": id}));
            sidecar.ok("session/purge", json!({"all": true}));
            text(&files(sidecar.home.database().parent().unwrap()).into_values().flatten().collect::<Vec<_>>())
        }
        other => panic!("{other} is not a known check"),
    }
}
