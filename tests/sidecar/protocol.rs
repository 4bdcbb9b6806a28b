//! What `protocol/` publishes, and the `script` command that plays its examples.

use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::support::{Home, Sidecar, files, schema, write};

fn published(name: &str) -> PathBuf {
    crate::support::repository().join("protocol").join(name)
}

/// Whether it passed, and what it wrote to stdout and to stderr.
fn play(home: &Home, script: &Path) -> (bool, String, String) {
    let output = home.command().arg("script").arg(script).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn the_openrpc_document_is_current() {
    let served = format!("{:#}\n", Sidecar::fresh().ok("rpc.discover", json!({})));
    if std::env::var_os("UPDATE_PROTOCOL").is_some() {
        write(published("openrpc.json"), &served);
    }
    let committed = std::fs::read_to_string(published("openrpc.json")).unwrap();
    assert_eq!(committed, served, "stale; run `UPDATE_PROTOCOL=1 cargo test openrpc`");
}

#[test]
fn the_examples_play_and_show_every_method() {
    let (home, examples) = (Home::new(), files(&published("examples")));
    let mut shown = String::new();
    for name in examples.keys().filter(|name| name.extension().is_some_and(|extension| extension == "rpc")) {
        let (passed, exchange, errors) = play(&home, &published("examples").join(name));
        assert!(passed, "{exchange}\n{errors}");
        shown += &exchange;
    }
    assert!(!home.database().exists(), "a script must stay away from the user's database");

    let document = &*crate::support::schema::DOCUMENT;
    let methods = document["methods"].as_array().unwrap().iter().map(|method| method["name"].as_str().unwrap());
    let is_shown = |method: &&str| ["-->", "notify"].iter().any(|arrow| shown.contains(&format!("{arrow} {method} ")));
    assert_eq!(methods.filter(|method| !is_shown(method)).collect::<Vec<_>>(), [] as [&str; 0]);
}

#[test]
fn every_method_has_an_example_that_fits_its_schemas() {
    for method in schema::DOCUMENT["methods"].as_array().unwrap() {
        let (name, example) = (method["name"].as_str().unwrap(), &method["examples"][0]);
        let given = example["params"].as_array().unwrap();
        given.iter().for_each(|param| schema::check_param(name, param["name"].as_str().unwrap(), &param["value"]));
        let required = method["params"].as_array().unwrap().iter().filter(|param| param["required"] == true);
        for param in required {
            assert!(given.iter().any(|each| each["name"] == param["name"]), "{name} lacks {}", param["name"]);
        }
        schema::check_result(name, &example["result"]["value"]);
    }
}

#[test]
fn a_script_fails_with_its_line_and_a_diff() {
    let start = r#"--> initialize {"clientInfo": {"name": "t"}}
--> session/create {"sessionId": "s", "tags": ["a", "b"]}
<-- {"session": {"sessionId": "$id", "...": "..."}}
"#;
    let get = |pattern: &str| format!("--> session/get {{\"sessionId\": \"$id\"}}\n<-- {pattern}");
    let cases = [
        (
            get(r#"{"session": {"tags": ["a", "c"], "...": "..."}}"#),
            ":5: the reply is not as expected",
            "-      \"c\"\n+      \"b\"\n",
        ),
        (get(r#"{"session": {"tags": ["*"], "...": "..."}}"#), ":5: the reply", "+      \"b\"\n"),
        (
            get(r#"{"session": {"tags": ["$id", "..."], "...": "..."}}"#),
            ":5: the reply",
            "-      \"s\"\n+      \"a\"\n",
        ),
        (get(r#"{"session": {"absent": "*", "...": "..."}}"#), ":5: the reply", "\"absent\""),
        (get("{}"), ":5: the reply", "+  \"session\": {"),
        (get("error \"*\""), ":5: the reply", "-<-- error"),
        ("restart\n--> session/list".to_owned(), ":5: the reply", "notInitialized"),
        (r#"--> session/get {"sessionId": "$other"}"#.to_owned(), ":4: ", "$other has not been captured"),
        (get("{oops"), ":5: ", "invalid JSON"),
        ("<-- {}".to_owned(), ":4: ", "must directly follow"),
    ];
    for (rest, place, detail) in cases {
        let home = Home::new();
        let (passed, _, errors) = play(&home, &write(home.path("t.rpc"), format!("{start}{rest}")));
        assert!(!passed && errors.contains(place) && errors.contains(detail), "{rest}\n{errors}");
    }
}

#[test]
fn the_tour_of_each_release_still_passes() {
    for release in crate::support::released::Release::all() {
        let (home, tour) = (
            Home::new(),
            release.text("tour.rpc").replace("${here}", &published("examples").to_str().unwrap().replace('\\', "/")),
        );
        let (passed, exchange, errors) = play(&home, &write(home.path("tour.rpc"), tour));
        assert!(passed, "{exchange}\n{errors}");
    }
}
