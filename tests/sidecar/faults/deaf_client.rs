//! A client that stops reading holds up nobody but itself.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout};

use pretty_assertions::assert_eq;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::journal::start_with;
use super::{hello, sized, transcript, words};
use crate::support::{Home, eventually, texts, user, with};

/// A sidecar whose output is read only on demand.
struct Unheard {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl Unheard {
    fn subscribed(home: &Home) -> Self {
        let mut process = home.command().arg("serve").spawn().unwrap();
        let mut this = Self { output: BufReader::new(process.stdout.take().unwrap()), process };
        for (method, params) in [("initialize", hello()), ("session/subscribe", json!({}))] {
            this.send(method, params);
            this.receive();
        }
        this
    }

    fn send(&mut self, method: &str, params: Value) {
        let request = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        writeln!(self.process.stdin.as_mut().unwrap(), "{request}").unwrap();
    }

    fn receive(&mut self) -> Value {
        serde_json::from_str(&(&mut self.output).lines().next().unwrap().unwrap()).unwrap()
    }

    /// Asks for pages of the session `big`, and returns once the first is stuck in the pipe.
    fn clog(&mut self, pages: usize) {
        (0..pages).for_each(|_| self.send("session/entries", json!({"sessionId": "big"})));
        while !self.output.fill_buf().unwrap().starts_with(b"{\"jsonrpc\":\"2.0\",\"id\":\"session/entries\"") {
            self.receive();
        }
    }

    /// Waits until it has done all that it can without being heard, which is when all its threads sleep.
    fn wait_until_stuck(&self) {
        let is_asleep = || {
            let threads = std::fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap().flatten();
            let mut states = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("status")).ok());
            states.all(|status| status.contains("State:\tS"))
        };
        // One look may miss work that is handed from a thread to another.
        let mut looks = 0;
        eventually(|| {
            looks = if is_asleep() { looks + 1 } else { 0 };
            if looks == 3 { Ok(()) } else { Err("it is still at work") }
        });
    }

    fn peak_megabytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap() >> 10
    }
}

impl Drop for Unheard {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

fn big_entry() -> Value {
    with(user("big"), json!({"content": words(1 << 20)}))
}

#[test]
fn its_sidecar_stays_small_lets_others_write_and_ends_on_sigterm() {
    let home = Home::new();
    let mut other = home.sidecar();
    other.create("big", &[big_entry()]);
    let mut unheard = Unheard::subscribed(&home);
    unheard.send("session/append", json!({"sessionId": "big", "entries": [user("kept")]}));
    unheard.clog(2_000);

    (0..sized(30, 2_000)).for_each(|n| other.create(&format!("s{n}"), &[user("u")]));
    unheard.wait_until_stuck();
    let peak = unheard.peak_megabytes();
    println!("with 2,000 MiB of replies unread, the sidecar's peak was {peak} MiB");
    assert!(peak < 64);

    kill_process(Pid::from_child(&unheard.process), Signal::TERM).unwrap();
    assert!(unheard.process.wait().unwrap().success());
    assert_eq!(texts(&other.entries("big"))[1..], ["kept"]);
    other.assert_verifies();
}

#[test]
fn progress_that_it_does_not_read_holds_no_lock_and_it_misses_nothing() {
    // With this journal even a read that is stuck would stop every writer.
    let home = Home::new();
    let mut other = start_with(&home, "rollback").initialized(json!({}));
    other.create("big", &[big_entry()]);
    let (id, _) = other.import_one(transcript(&home, 1));
    let (mut unheard, bundle) = (Unheard::subscribed(&home), home.path("s.bundle"));

    // Reports with such a token fill the pipe in the middle of the export's transaction.
    unheard.send("session/export", json!({"sessionId": id, "path": bundle, "workDoneToken": words(20_000)}));
    assert_eq!(unheard.receive()["params"]["value"]["kind"], "begin");
    unheard.wait_until_stuck();
    other.create("new", &[]);

    let (mut is_exported, mut is_told) = (false, false);
    while !(is_exported && is_told) {
        let message = unheard.receive();
        assert_eq!(message.get("error"), None);
        is_exported |= message["result"]["files"] == json!([bundle]);
        is_told |= message["params"]["changes"][0]["sessionId"] == "new";
    }
}
