//! What only Windows has: batch files, and several spellings of a path.

use std::io::Read;
use std::net::TcpListener;
use std::time::Duration;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use super::{claude_session, command, finish, import_all, install, json_of, ok};
use crate::stand_in;
use crate::support::{Home, write};

#[test]
fn an_editor_starts_a_batch_file_through_threadkeep_and_text_stays_text() {
    let home = Home::new();
    claude_session(&home, &["hello", "hi"]);
    let (id, model) = (import_all(&home), "claude-a&echo,b|c>d^(e)!OS!");
    install(&home, "claude");
    // npm puts a script for Git Bash beside the batch file.
    write(home.path("bin/claude"), "#!/bin/sh");
    let mut serve = home.command();
    serve.env("PATH", home.path("bin"));
    let mut sidecar = home.spawn(serve).initialized(json!({}));
    let agents = sidecar.ok("agent/list", json!({}))["agents"].take();
    let installed = agents.as_array().unwrap().iter().filter(|agent| agent["installed"] == true);
    assert_eq!(installed.map(|agent| agent["agent"].clone()).collect::<Value>(), json!(["claude-code"]));

    let ready = sidecar.ok("session/resume", json!({"sessionId": id, "overrides": {"model": model}}));
    let words: Vec<String> = serde_json::from_value(ready["resume"]["commands"][0].clone()).unwrap();
    assert_eq!(words[1..4], ["start", "--", "claude"]);
    assert_eq!(words.last(), Some(&format!("--model={model}")));
    let mut editor = home.command_of(words[0].as_ref());
    let started = finish(editor.args(&words[1..]).env("PATH", home.path("bin")));
    assert_eq!(started.out, format!("{} in {} for \n", words[3..].join(" "), home.path("").display()));
}

#[test]
fn a_batch_file_gets_quotes_as_they_are_and_no_line_break() {
    let home = Home::new();
    install(&home, "chat");
    for text in [r#"a" & echo b & ""#, r"a b\"] {
        let expected = format!("chat {text} in {} for \n", home.path("").display());
        assert_eq!(ok(&home, &["start", "--", "chat", text]), expected);
    }
    let refused = super::refusal(&home, &["start", "--", "chat", "a\necho b"]);
    assert_eq!(refused, "cannot start chat: batch file arguments are invalid");
}

#[test]
fn a_batch_file_gets_percent_signs_as_they_are() {
    let home = Home::new();
    install(&home, "chat");
    assert_eq!(
        ok(&home, &["start", "--", "chat", "%PATH%"]),
        format!("chat %PATH% in {} for \n", home.path("").display())
    );
}

#[test]
fn a_session_goes_to_the_same_place_however_its_folder_is_spelled() {
    let home = Home::new();
    let transcript = claude_session(&home, &["hello", "hi"]);
    let (id, shop) = (import_all(&home), home.path("shop").display().to_string());
    for cwd in [format!(r"\\?\{shop}"), format!("{}/", shop.replace('\\', "/"))] {
        let ready = json_of(&home, &["resume", &id, "--cwd", &cwd]);
        assert_eq!([&ready["resume"]["cwd"], &ready["files"]], [&json!(shop), &json!([])]);
    }
    std::fs::remove_file(&transcript).unwrap();
    assert_eq!(json_of(&home, &["resume", &id])["files"], json!([transcript]));
}

#[test]
fn no_child_of_a_batch_file_outlives_the_editor_or_the_proxy() {
    let home = Home::new();
    write(home.path("bin/agent.cmd"), stand_in::batch_file("stay_until_the_socket_closes"));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let start = || {
        let mut proxy = command(&home, &["acp", "--", "agent", &listener.local_addr().unwrap().to_string()]);
        (proxy.stdin(std::process::Stdio::piped()).spawn().unwrap(), listener.accept().unwrap().0)
    };
    let [mut left, mut killed] = [start(), start()];
    drop(left.0.stdin.take());
    killed.0.kill().unwrap();
    for (mut proxy, mut child) in [left, killed] {
        proxy.wait().unwrap();
        child.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let end = child.read(&mut [0]).map_err(|error| error.kind());
        assert!(matches!(end, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)), "{end:?}");
    }
}
