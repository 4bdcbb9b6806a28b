//! `threadkeep acp`, with each test playing both the editor and the agent.

mod recording;
mod relay;
mod restore;
mod streams;

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Home, with};

/// Only so that a hang fails instead of blocking the run.
const TIMEOUT: Duration = Duration::from_secs(60);

/// The editor's end of the proxy, or the agent's.
struct Peer {
    output: Box<dyn Write>,
    lines: Receiver<String>,
}

impl Peer {
    fn new(input: impl Read + Send + 'static, output: impl Write + 'static) -> Self {
        // Without a queue, a peer that does not receive does not read either.
        let (sender, lines) = mpsc::sync_channel(0);
        std::thread::spawn(move || {
            BufReader::new(input).lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        Self { output: Box::new(output), lines }
    }

    fn send_line(&mut self, line: &str) {
        self.output.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn send(&mut self, message: Value) {
        self.send_line(&with(json!({"jsonrpc": "2.0"}), message).to_string());
    }

    fn ask(&mut self, method: &str, params: Value) {
        self.send(json!({"id": 0, "method": method, "params": params}));
    }

    fn update(&mut self, session: &str, update: Value) {
        self.send(json!({"method": "session/update", "params": {"sessionId": session, "update": update}}));
    }

    fn line(&mut self) -> String {
        self.lines.recv_timeout(TIMEOUT).expect("the proxy sent nothing")
    }

    fn receive(&mut self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    /// Answers the next message, which must be a call of `method`, and gives its params.
    #[track_caller]
    fn answer(&mut self, method: &str, outcome: Value) -> Value {
        let mut request = self.receive();
        assert_eq!(request["method"], method, "{request}");
        self.send(with(json!({"id": request["id"]}), outcome));
        request["params"].take()
    }

    #[track_caller]
    fn serve(&mut self, method: &str, result: Value) -> Value {
        self.answer(method, json!({"result": result}))
    }

    /// The updates up to the next answer, without their message ids, and that answer.
    fn until_answer(&mut self) -> (Vec<Value>, Value) {
        let mut updates = Vec::new();
        loop {
            let mut message = self.receive();
            let Some(update) = message.pointer_mut("/params/update") else { return (updates, message) };
            update.as_object_mut().unwrap().remove("messageId");
            updates.push(update.take());
        }
    }
}

/// Dropping it is a `kill -9`.
struct Proxy {
    process: Child,
    editor: Peer,
    agent: Peer,
    /// The proxy opens its database in the background, so the folder has to outlast the call that starts it.
    _home: Home,
}

impl Proxy {
    fn start(home: &Home, flags: &[&str]) -> Self {
        let mut command = home.command();
        command.arg("acp").args(flags).arg("--");
        let (mut process, agent) = spawn_with_agent(command);
        let editor = Peer::new(process.stdout.take().unwrap(), process.stdin.take().unwrap());
        Self { process, editor, agent, _home: home.clone() }
    }

    fn with_agent(home: &Home, capabilities: Value) -> Self {
        Self::start(home, &[]).initialized("fake", capabilities)
    }

    fn initialized(mut self, name: &str, capabilities: Value) -> Self {
        let result = json!({"protocolVersion": 1, "agentInfo": {"name": name}, "agentCapabilities": capabilities});
        self.exchange("initialize", json!({"protocolVersion": 1}), result);
        self
    }

    /// Relays a request that the agent answers with `result`, and gives the result that the editor got.
    fn exchange(&mut self, method: &str, params: Value, result: Value) -> Value {
        self.editor.ask(method, params);
        self.agent.serve(method, result);
        self.editor.until_answer().1["result"].take()
    }

    fn create(&mut self, result: Value) -> Value {
        self.exchange("session/new", json!({"cwd": "/shop", "mcpServers": []}), result)
    }

    /// Gives the request as the agent got it.
    fn prompt(&mut self, session: &str, said: &str) -> Value {
        self.editor.ask("session/prompt", json!({"sessionId": session, "prompt": [text(said)]}));
        self.agent.receive()["params"].take()
    }

    /// Gives the updates that the editor got.
    fn finish(&mut self, session: &str, updates: &[Value]) -> Vec<Value> {
        updates.iter().for_each(|update| self.agent.update(session, update.clone()));
        self.agent.send(json!({"id": 0, "result": {"stopReason": "end_turn"}}));
        self.editor.until_answer().0
    }

    fn load(&mut self, session: &str) {
        self.editor.ask("session/load", json!({"sessionId": session, "cwd": "/shop", "mcpServers": []}));
    }
}

/// The agent's process only joins its input and output to two named pipes.
#[cfg(unix)]
fn spawn_with_agent(mut proxy: Command) -> (Child, Peer) {
    use std::fs::File;

    let folder = tempfile::tempdir().unwrap();
    let pipes = ["from-agent", "to-agent"].map(|name| folder.path().join(name));
    assert!(Command::new("mkfifo").args(&pipes).status().unwrap().success());
    proxy.env("PATH", std::env::var_os("PATH").unwrap()).args(["/bin/sh", "-c", r#"cat "$0" & exec cat >"$1""#]);
    let process = proxy.args(&pipes).spawn().unwrap();
    (process, Peer::new(File::open(&pipes[1]).unwrap(), File::options().write(true).open(&pipes[0]).unwrap()))
}

/// The agent is a batch file on the PATH, which joins its input and output to a socket.
#[cfg(windows)]
fn spawn_with_agent(mut proxy: Command) -> (Child, Peer) {
    let folder = proxy.get_current_dir().unwrap().join("bin");
    let script = folder.join("agent.cmd");
    if !script.exists() {
        crate::support::write(script, crate::stand_in::batch_file("join_input_and_output_to_a_socket"));
    }
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let process = proxy.env("PATH", folder).arg("agent").arg(listener.local_addr().unwrap().to_string()).spawn();
    let (process, (socket, _)) = (process.unwrap(), listener.accept().unwrap());
    (process, Peer::new(socket.try_clone().unwrap(), socket))
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

/// A home with session `s` of one turn, whose proxy has been killed.
pub fn home_with_session(settings: Value) -> Home {
    let home = Home::new();
    let mut proxy = Proxy::with_agent(&home, json!({}));
    proxy.create(with(json!({"sessionId": "s"}), settings));
    proxy.prompt("s", "Hello");
    proxy.finish("s", &[chunk("agent_message", "Hi")]);
    home
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn chunk(kind: &str, said: &str) -> Value {
    json!({"sessionUpdate": format!("{kind}_chunk"), "content": text(said)})
}

fn remark(said: &str) -> Value {
    chunk("agent_message", &format!("\n\n> **Threadkeep:** {said}\n\n"))
}

/// A session's entries, without ids, times and `meta`.
fn recorded(home: &Home, session: &str) -> Value {
    let mut entries = home.sidecar().entries(session);
    for entry in entries.as_array_mut().unwrap() {
        entry.as_object_mut().unwrap().retain(|key, _| !["id", "at", "meta"].contains(&key.as_str()));
    }
    entries
}

fn said(role: &str, content: &str) -> Value {
    json!({"kind": "message", "role": role, "content": content})
}

fn turn_ended() -> Value {
    json!({"kind": "event", "name": "turnEnded", "data": {"stopReason": "end_turn"}})
}
