//! The proxy as a pipe, and as the agent's parent.

use std::process::Stdio;

use pretty_assertions::assert_eq;

use super::*;

#[test]
fn what_is_unknown_passes_byte_for_byte_in_both_directions() {
    let mut proxy = Proxy::with_agent(&Home::new(), json!({}));
    proxy.create(json!({"sessionId": "s"}));
    for line in [
        r#"{ "jsonrpc":"2.0", "id":0, "method":"_x/y", "params":{"sessionId":"s","n":18446744073709551617.0} }"#,
        r#"{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"new","t":"\ud83d"}}}"#,
        r#"{"jsonrpc":"2.0","id":0,"result":null,"extra":1}"#,
        "[1, 2]",
        "not JSON",
    ] {
        proxy.editor.send_line(line);
        proxy.agent.send_line(line);
        assert_eq!([proxy.agent.line(), proxy.editor.line()], [line, line]);
    }
}

#[test]
fn capabilities_are_added_only_to_protocol_1() {
    let offer = |version| json!({"protocolVersion": version, "agentCapabilities": {"x": 1}});
    let answer = |version| Proxy::start(&Home::new(), &[]).exchange("initialize", json!({}), offer(version));
    let all = json!({"x": 1, "loadSession": true, "sessionCapabilities": {"list": {}, "resume": {}, "delete": {}}});
    assert_eq!([answer(1), answer(2)], [json!({"protocolVersion": 1, "agentCapabilities": all}), offer(2)]);
}

#[test]
fn an_agent_that_does_not_read_is_still_heard() {
    let mut proxy = Proxy::with_agent(&Home::new(), json!({}));
    (0..8).for_each(|_| proxy.editor.send(json!({"method": "_fill", "params": "x".repeat(1 << 20)})));
    proxy.agent.send_line("heard");
    assert_eq!(proxy.editor.line(), "heard");
}

#[test]
fn a_prompt_is_relayed_while_the_editor_does_not_read() {
    let mut proxy = Proxy::with_agent(&Home::new(), json!({}));
    proxy.create(json!({"sessionId": "s"}));
    (0..2).for_each(|_| proxy.agent.update("s", chunk("agent_message", &"x".repeat(1 << 20))));
    assert_eq!(proxy.prompt("s", "Stop"), json!({"sessionId": "s", "prompt": [text("Stop")]}));
}

/// A proxy for a shell script that has printed its first line.
#[cfg(unix)]
fn running(home: &Home, script: &str) -> Child {
    let mut command = home.command();
    command.env("PATH", std::env::var_os("PATH").unwrap()).args(["acp", "--", "/bin/sh", "-c", script]);
    let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
    process.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    process
}

/// Stderr ends only when every process that has inherited it is gone.
#[cfg(unix)]
fn ending(mut process: Child) -> (Option<i32>, String) {
    let stderr = Peer::new(process.stderr.take().unwrap(), std::io::sink());
    let last = std::iter::from_fn(|| match stderr.lines.recv_timeout(TIMEOUT) {
        Err(mpsc::RecvTimeoutError::Timeout) => panic!("a process is left"),
        line => line.ok(),
    });
    let last = last.last().unwrap_or_default();
    (process.wait().unwrap().code(), last)
}

#[cfg(unix)] // It needs signals.
#[test]
fn stderr_signals_and_the_exit_status_pass_through() {
    use rustix::process::{Pid, Signal, kill_process};

    let home = Home::new();
    assert_eq!(ending(running(&home, "echo; echo oops >&2; exit 7")), (Some(7), "oops".into()));
    let process = running(&home, "trap 'echo caught >&2; exit 3' TERM; sleep 300 & echo; wait");
    kill_process(Pid::from_child(&process), Signal::TERM).unwrap();
    assert_eq!(ending(process), (Some(3), "caught".into()));
}

#[cfg(unix)] // `cli::windows` has the same test for Windows.
#[test]
fn no_child_outlives_the_editor_or_the_proxy() {
    let (home, stubborn) = (Home::new(), "trap '' TERM; sleep 300 & echo; wait");
    let (mut left, mut killed) = (running(&home, stubborn), running(&home, stubborn));
    drop(left.stdin.take());
    killed.kill().unwrap();
    assert_eq!([ending(left), ending(killed)], [(Some(137), String::new()), (None, String::new())]);
}

#[test]
fn an_agent_that_cannot_run_is_named() {
    let output = Home::new().command().args(["acp", "--", "./absent"]).stderr(Stdio::piped()).output().unwrap();
    let expected = format!("threadkeep: cannot run ./absent: {}\n", std::io::Error::from_raw_os_error(2));
    assert_eq!((output.status.code(), String::from_utf8(output.stderr).unwrap()), (Some(1), expected));
}
