//! The `threadkeep serve` process that a script talks to.

use std::io::{BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use crate::agents::AGENTS;

const REPLY_TIMEOUT: Duration = Duration::from_secs(300);

/// Dropping it kills the process, as a crash would.
pub struct Sidecar {
    process: Child,
    messages: Receiver<serde_json::Result<Value>>,
    requests: u64,
}

impl Sidecar {
    pub fn spawn(database: &Path, scratch: &Path) -> anyhow::Result<Self> {
        // A script must give the same replies whatever the user's own settings are.
        let settings = scratch.join("config.toml");
        std::fs::write(&settings, "")?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("serve").arg("--db").arg(database).arg("--config").arg(settings);
        // Nor may it write to the user's agents.
        for (variable, folder) in AGENTS.iter().filter_map(|agent| agent.layout().moved_by) {
            command.env(variable, scratch.join(folder));
        }
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot start a sidecar")?;

        let output = BufReader::new(process.stdout.take().context("the sidecar has no stdout")?);
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            serde_json::Deserializer::from_reader(output).into_iter().try_for_each(|message| sender.send(message).ok())
        });
        Ok(Self { process, messages, requests: 0 })
    }

    pub fn notify(&mut self, method: &str, params: &str) -> anyhow::Result<()> {
        self.send("", method, params)
    }

    /// The result, or else the error. Notifications that arrive meanwhile go to `notified`.
    pub fn call(
        &mut self,
        method: &str,
        params: &str,
        notified: impl Fn(&str, &Value),
    ) -> anyhow::Result<Result<Value, Value>> {
        self.requests += 1;
        self.send(&format!("\"id\":{},", self.requests), method, params)?;
        loop {
            let mut message = self.messages.recv_timeout(REPLY_TIMEOUT).context("the sidecar did not answer")??;
            match message["method"].as_str() {
                Some(method) => notified(method, &message["params"]),
                None if message.get("error").is_some() => return Ok(Err(message["error"].take())),
                None => return Ok(Ok(message["result"].take())),
            }
        }
    }

    /// Waits for the sidecar to exit. `wait` closes its stdin first, which is what ends it.
    pub fn close(mut self) -> anyhow::Result<()> {
        let status = self.process.wait()?;
        ensure!(status.success(), "the sidecar ended with {status}");
        Ok(())
    }

    fn send(&mut self, id: &str, method: &str, params: &str) -> anyhow::Result<()> {
        let message = format!("{{\"jsonrpc\":\"2.0\",{id}\"method\":{},\"params\":{params}}}\n", json!(method));
        let input = self.process.stdin.as_mut().context("the sidecar has no stdin")?;
        input.write_all(message.as_bytes()).context("the sidecar has ended")
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}
