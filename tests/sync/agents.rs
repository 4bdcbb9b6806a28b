//! Agents, SDKs and editors that go on with a session after a pull has changed it.

use std::collections::BTreeSet;
use std::path::Path;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::Remote;
use crate::machine::converge;
use crate::support::{Sidecar, claude, config, each, texts, with, write};

/// Adds a prompt to a Claude Code transcript, and imports that.
fn go_on(machine: &mut Sidecar, transcript: &Path, prompt: &str) -> String {
    let text = std::fs::read_to_string(transcript).unwrap();
    let last = text.lines().map(|line| line.parse::<Value>().unwrap()).rfind(|line| line["uuid"].is_string()).unwrap();
    let next = claude::record("user", prompt, last["uuid"].as_str().unwrap());
    write(transcript, text + &claude::lines(&[with(next, json!({"sessionId": last["sessionId"]}))]));
    machine.import_one(transcript).1
}

fn append(machine: &mut Sidecar, lines: &[Value]) -> String {
    let appended = machine.ok("source/append", json!({"key": claude::key(), "lines": lines}));
    appended["sessionId"].as_str().unwrap().to_owned()
}

fn read(machine: &mut Sidecar) -> Value {
    each(&machine.all("source/read", json!({"key": claude::key()}), "lines"), "uuid")
}

/// An ACP proxy in which an editor has opened the new session `s`. It ends with its input.
#[cfg(unix)]
pub fn open_in_editor(home: &crate::support::Home, cwd: &str) -> std::process::Child {
    use std::io::{BufRead, BufReader, Write};

    let agent = r#"for result in '{"protocolVersion":1}' '{"sessionId":"s"}'; do
        read -r _; echo "{\"jsonrpc\":\"2.0\",\"id\":0,\"result\":$result}"; done; read -r _"#;
    let mut proxy = home.command().args(["acp", "--", "/bin/sh", "-c", agent]).spawn().unwrap();
    let mut answers = BufReader::new(proxy.stdout.as_mut().unwrap()).lines();
    for (method, params) in [("initialize", json!({"protocolVersion": 1})), ("session/new", json!({"cwd": cwd}))] {
        let request = json!({"jsonrpc": "2.0", "id": 0, "method": method, "params": params});
        writeln!(proxy.stdin.as_ref().unwrap(), "{request}").unwrap();
        answers.next().unwrap().unwrap();
    }
    proxy
}

fn sharing_a_source(remote: &Remote) -> ([Sidecar; 2], String) {
    let (mut laptop, mut desktop) = (remote.machine(), remote.machine());
    let id = append(&mut laptop, &[claude::record("user", "u1", "")]);
    converge(remote, &mut [&mut laptop, &mut desktop]);
    ([laptop, desktop], id)
}

#[test]
fn an_exported_file_continues_its_session_or_that_one_s_fork() {
    for (diverges, expected) in
        [(false, &["u1 mine agent1 agent2"][..]), (true, &["u1 laptop", "u1 mine agent1 agent2"])]
    {
        let remote = Remote::start();
        let [mut laptop, mut desktop] = remote.sharing(&["u1"]);
        laptop.ok("session/patch", json!({"sessionId": "s", "config": with(config(), json!({"model": "model-b"}))}));
        if diverges {
            laptop.say("s", "laptop");
        }
        laptop.push();
        desktop.say("s", "mine");
        let export =
            json!({"sessionId": "s", "format": "claude-code", "path": desktop.home.path(""), "cwd": "/work/shop"});
        let file = desktop.ok("session/export", export)["files"][0].take();
        for prompt in ["agent1", "agent2"] {
            desktop.sync();
            assert_eq!(go_on(&mut desktop, Path::new(file.as_str().unwrap()), prompt), "extended");
        }
        converge(&remote, &mut [&mut laptop, &mut desktop]);
        assert_eq!(laptop.conversations(), expected);
    }
}

#[test]
fn a_subagent_goes_with_the_fork_and_grows_there() {
    for first in ["remote/push", "remote/pull"] {
        let remote = Remote::start();
        let [(mut laptop, _), (mut desktop, transcript)] = ["laptop", "desktop"].map(|reply| {
            let machine = remote.machine();
            let transcript = write(machine.home.path(&format!("p/{}.jsonl", claude::ID)), claude::chat(&["u1", reply]));
            (machine, transcript)
        });
        let (id, _) = laptop.import_one(laptop.home.path("p"));
        laptop.push();
        let subagent = transcript.with_extension("").join("subagents/agent-x.jsonl");
        write(&subagent, claude::chat(&["k1"]));
        desktop.import_one(&transcript);
        desktop.ok(first, json!({}));
        desktop.sync();
        write(&subagent, claude::chat(&["k1", "k2"]));
        let (fork, _) = desktop.import_one(&transcript);

        converge(&remote, &mut [&mut desktop, &mut laptop]);
        let [original, fork] = [id, fork].map(|id| each(&laptop.snapshot(&id)["subagents"], "entries"));
        assert_eq!(
            (original, Vec::from_iter(fork.as_array().unwrap().iter().map(texts))),
            (json!([]), vec![vec!["k1".to_owned(), "k2".to_owned()]])
        );
    }
}

#[test]
fn each_sdk_keeps_its_own_transcript_after_a_divergence() {
    let remote = Remote::start();
    let ([mut laptop, mut desktop], _) = sharing_a_source(&remote);
    append(&mut laptop, &[claude::record("user", "a1", "u1")]);
    append(&mut desktop, &[claude::record("user", "b1", "u1")]);
    converge(&remote, &mut [&mut laptop, &mut desktop]);
    append(&mut desktop, &[claude::record("user", "b2", "b1")]);
    converge(&remote, &mut [&mut laptop, &mut desktop]);
    assert_eq!([read(&mut laptop), read(&mut desktop)], [json!(["u1", "a1"]), json!(["u1", "b1", "b2"])]);
    assert_eq!(laptop.conversations(), ["u1 a1", "u1 b1 b2"]);
}

#[test]
fn lines_that_the_winning_file_lacks_stay_in_the_bundle() {
    for is_pushed_first in [true, false] {
        let remote = Remote::start();
        let ([mut laptop, mut desktop], id) = sharing_a_source(&remote);
        append(&mut laptop, &[json!({"type": "mystery"})]);
        let loser = laptop.ok("source/list", json!({"format": "claude-code", "project": "-work-shop"}));
        append(&mut desktop, &[claude::record("user", "u2", "u1")]);
        match is_pushed_first {
            true => laptop.push().clear(),
            false => desktop.push().clear(),
        }
        converge(&remote, &mut if is_pushed_first { vec![&mut desktop] } else { vec![&mut laptop, &mut desktop] });
        converge(&remote, &mut [&mut laptop, &mut desktop]);
        assert_eq!(read(&mut laptop), json!(["u1", "u2"]));
        let name = format!("\"name\":\"(replaced)/{}/", loser["sources"][0]["hash"].as_str().unwrap());
        assert_eq!(desktop.bundle(&id).matches(&name).count(), 1);
    }
}

#[test]
fn an_erasure_in_one_continuation_leaves_the_other_its_source() {
    let remote = Remote::start();
    let ([mut laptop, mut desktop], id) = sharing_a_source(&remote);
    append(&mut laptop, &[claude::record("user", "a1", "u1")]);
    append(&mut desktop, &[claude::record("user", "b1", "u1")]);
    let entry = desktop.entries(&id)[1]["id"].take();
    desktop.ok("session/erase", json!({"sessionId": id, "entryId": entry}));
    converge(&remote, &mut [&mut laptop, &mut desktop]);
    assert_eq!(
        (read(&mut laptop), laptop.conversations()),
        (json!(["u1", "a1"]), vec!["u1 [erased]".to_owned(), "u1 a1".to_owned()])
    );
}

#[test]
#[cfg(unix)]
fn a_diverged_session_is_not_swapped_under_an_open_editor() {
    let remote = Remote::start();
    let (mut laptop, mut desktop) = (remote.machine(), remote.machine());
    let mut proxy = open_in_editor(&desktop.home, "/shop");
    desktop.say("s", "desktop");
    laptop.create("s", &[crate::support::user("laptop")]);
    laptop.push();

    let problem = json!({"sessionId": "s", "code": "refused", "message": "it has diverged and is open in an editor; close it there first"});
    assert_eq!(desktop.error("remote/pull", json!({}))["data"]["problems"], json!([problem]));
    proxy.wait().unwrap();
    assert_eq!(desktop.pull(), ["pulled s forked"]);
}

/// A Gemini CLI chat with these prompts and a field that no reader knows: as a log, or as older versions' document.
fn gemini_chat(machine: &mut Sidecar, extension: &str, prompts: &[&str], note: &str) -> String {
    let header =
        json!({"sessionId": "abcd1234", "projectHash": "h", "startTime": "2026-01-02T03:04:05Z", "note": note});
    let messages = Vec::from_iter(prompts.iter().map(|id| json!({"id": id, "type": "user", "content": id})));
    let text = match extension {
        "json" => with(header, json!({"messages": messages})).to_string(),
        _ => claude::lines(&[vec![header], messages].concat()),
    };
    let path = format!(".gemini/tmp/shop/chats/session-2026-01-02T03-04-abcd1234.{extension}");
    machine.import_one(write(machine.home.path(&path), text)).0
}

#[test]
fn the_losing_version_of_a_gemini_file_stays_in_the_bundle() {
    for extension in ["jsonl", "json"] {
        for is_loser_first in [true, false] {
            let remote = Remote::start();
            let (mut loser, mut winner) = (remote.machine(), remote.machine());
            let id = gemini_chat(&mut loser, extension, &["q"], "short");
            gemini_chat(&mut winner, extension, &["q"], "the longer one");
            let hashes = |machine: &mut Sidecar| -> BTreeSet<String> {
                let lines = machine.bundle(&id);
                let lines = lines.lines().map(|line| line.parse::<Value>().unwrap());
                lines.filter_map(|line| Some(line["source"]["hash"].as_str()?.to_owned())).collect()
            };
            let both = &hashes(&mut loser) | &hashes(&mut winner);
            assert_eq!(both.len(), 2);
            if is_loser_first { &mut loser } else { &mut winner }.push();
            converge(&remote, &mut [&mut winner, &mut loser]);
            assert_eq!(hashes(&mut winner), both, "{extension}");
        }
    }
}

#[test]
fn a_document_that_only_grows_is_kept_once() {
    let remote = Remote::start();
    let (mut laptop, mut desktop) = (remote.machine(), remote.machine());
    for prompts in [&["q"][..], &["q", "r"], &["q", "r", "s"]] {
        let id = gemini_chat(&mut laptop, "json", prompts, "");
        converge(&remote, &mut [&mut laptop, &mut desktop]);
        assert!(!desktop.bundle(&id).contains("(replaced)"));
    }
}
