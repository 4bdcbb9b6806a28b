//! A `threadkeep serve` process in a scratch home.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{config, plain, schema, with};

/// Only so that a hang fails instead of blocking the run.
const TIMEOUT: Duration = Duration::from_secs(120);

/// The binary under test: the one that cargo built, unless `THREADKEEP_BIN` names another.
fn binary() -> PathBuf {
    std::path::absolute(std::env::var_os("THREADKEEP_BIN").unwrap_or(env!("CARGO_BIN_EXE_threadkeep").into())).unwrap()
}

/// A scratch folder that stands in for the user's home.
#[derive(Clone)]
pub struct Home(Arc<TempDir>);

impl Home {
    /// Automatic backups are off, since they would read and write at moments that no test chooses.
    pub fn new() -> Self {
        let home = Self::with_backups();
        home.set_settings("[backups]\nenabled = false");
        home
    }

    pub fn with_backups() -> Self {
        Self(Arc::new(tempfile::tempdir().unwrap()))
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        plain(self.0.path()).join(relative).components().collect()
    }

    /// Where the binary looks for its settings.
    pub fn settings_file(&self) -> PathBuf {
        self.path(if cfg!(windows) {
            ".config/threadkeep/config/config.toml"
        } else {
            ".config/threadkeep/config.toml"
        })
    }

    pub fn database(&self) -> PathBuf {
        self.path("state/sessions.db")
    }

    /// The binary, with nothing of the real user's in its environment.
    pub fn command(&self) -> Command {
        self.command_of(&binary())
    }

    pub fn command_of(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.path("")).env("THREADKEEP_DB", self.database()).current_dir(self.path(""));
        if cfg!(windows) {
            let folders = [("USERPROFILE", ""), ("APPDATA", ".config"), ("LOCALAPPDATA", ".local/state")];
            command.envs(folders.map(|(variable, folder)| (variable, self.path(folder))));
            // Windows would put temporary files into the home, and has no sockets without `SystemRoot`.
            command.env("TMP", std::env::temp_dir()).env("SystemRoot", std::env::var_os("SystemRoot").unwrap());
        }
        command.env("THREADKEEP_LOG", "off").stdin(Stdio::piped()).stdout(Stdio::piped());
        command
    }

    /// The binary as a user to whom permissions apply, which they do not to root.
    #[cfg(unix)]
    pub fn unprivileged_command(&self) -> Command {
        use std::os::unix::process::CommandExt;
        const NOBODY: u32 = 65534;

        if !rustix::process::geteuid().is_root() {
            return self.command();
        }
        // The build folder may be closed to that user. A child process copies it, because a file that
        // any thread here has open for writing while another forks cannot be executed.
        let program = self.path("threadkeep");
        if !program.exists() {
            assert!(Command::new("cp").arg(binary()).arg(&program).status().unwrap().success());
        }
        std::os::unix::fs::chown(self.path(""), Some(NOBODY), Some(NOBODY)).unwrap();
        let mut command = self.command_of(&program);
        command.uid(NOBODY).gid(NOBODY);
        command
    }

    /// A sidecar on this home's database, initialized.
    pub fn sidecar(&self) -> Sidecar {
        self.spawn(self.command()).initialized(json!({}))
    }

    pub fn spawn(&self, mut command: Command) -> Sidecar {
        command.arg("serve");
        self.talk_to(command)
    }

    /// Starts any command that speaks JSON-RPC, a message a line.
    pub fn talk_to(&self, mut command: Command) -> Sidecar {
        let mut process = command.spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Sidecar { home: self.clone(), process, lines, requests: 0, is_checked: true }
    }

    /// The rows of a query, as a user's own SQLite would give them.
    pub fn query(&self, sql: &str) -> Value {
        use rusqlite::types::ValueRef;

        let database = rusqlite::Connection::open(self.database()).unwrap();
        let mut statement = database.prepare(sql).unwrap();
        let columns: Vec<String> = statement.column_names().map(str::to_owned).collect();
        let cell = |value: ValueRef<'_>| match value {
            ValueRef::Integer(integer) => json!(integer),
            ValueRef::Real(real) => json!(real),
            ValueRef::Text(text) => json!(str::from_utf8(text).unwrap()),
            ValueRef::Null | ValueRef::Blob(_) => Value::Null,
        };
        let rows = statement.query_map([], |row| {
            Ok(columns
                .iter()
                .enumerate()
                .map(|(at, name)| (name.clone(), cell(row.get_ref_unwrap(at))))
                .collect::<Value>())
        });
        rows.unwrap().map(Result::unwrap).collect()
    }
}

/// Dropping it is a `kill -9`.
pub struct Sidecar {
    pub home: Home,
    pub process: Child,
    lines: Receiver<String>,
    requests: u64,
    /// Whether its replies have to match this version's schema.
    pub is_checked: bool,
}

impl Sidecar {
    /// An initialized sidecar with an empty database.
    pub fn start() -> Self {
        Home::new().sidecar()
    }

    /// A sidecar that has not been initialized.
    pub fn fresh() -> Self {
        let home = Home::new();
        home.spawn(home.command())
    }

    pub fn initialized(mut self, params: Value) -> Self {
        self.ok("initialize", with(json!({"clientInfo": {"name": "test"}}), params));
        self
    }

    /// Kills it, and starts another on the same database.
    pub fn restart(self) -> Self {
        let home = self.home.clone();
        drop(self);
        home.sidecar()
    }

    /// Kills it, and returns the whole messages that it had sent and that were not yet received.
    pub fn kill(mut self) -> Vec<Value> {
        self.process.kill().unwrap();
        self.lines.iter().map_while(|line| serde_json::from_str(&line).ok()).collect()
    }

    pub fn send_line(&mut self, line: impl AsRef<[u8]>) {
        self.process.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    pub fn receive_line(&mut self) -> String {
        self.lines.recv_timeout(TIMEOUT).expect("the sidecar did not answer")
    }

    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.receive_line()).unwrap()
    }

    /// Sends a request without waiting, and returns its id. `params` may be JSON text.
    pub fn send(&mut self, method: &str, params: impl std::fmt::Display) -> u64 {
        self.requests += 1;
        self.send_line(format!(r#"{{"jsonrpc":"2.0","id":{},"method":"{method}","params":{params}}}"#, self.requests));
        self.requests
    }

    /// The result, or else the error.
    pub fn call(&mut self, method: &str, params: Value) -> Result<Value, Value> {
        let id = self.send(method, params);
        let mut reply = self.receive();
        assert_eq!(reply["id"], id, "{reply}");
        match reply.get_mut("error") {
            Some(error) if !self.is_checked => Err(error.take()),
            None if !self.is_checked => Ok(reply["result"].take()),
            Some(error) => Err(error.take()).inspect_err(|error| schema::check_error(method, error)),
            None => Ok(reply["result"].take()).inspect(|result| schema::check_result(method, result)),
        }
    }

    #[track_caller]
    pub fn ok(&mut self, method: &str, params: Value) -> Value {
        self.call(method, params).unwrap()
    }

    #[track_caller]
    pub fn error(&mut self, method: &str, params: Value) -> Value {
        self.call(method, params).unwrap_err()
    }

    /// The error's kind, and the fields that it names.
    #[track_caller]
    pub fn refusal(&mut self, method: &str, params: Value) -> Value {
        let data = self.error(method, params)["data"].take();
        let fields = data["problems"].as_array().into_iter().flatten().map(|problem| problem["field"].clone());
        std::iter::once(data["kind"].clone()).chain(fields).collect()
    }

    /// Creates a session with a valid config, and `entries` in it.
    pub fn create(&mut self, id: &str, entries: &[Value]) {
        self.ok("session/create", json!({"sessionId": id, "config": config()}));
        self.append(id, entries);
    }

    pub fn append(&mut self, id: &str, entries: &[Value]) -> Value {
        self.ok("session/append", json!({"sessionId": id, "entries": entries}))
    }

    pub fn get(&mut self, id: &str) -> Value {
        self.ok("session/get", json!({"sessionId": id}))["session"].take()
    }

    /// The items `key` of every page.
    pub fn all(&mut self, method: &str, mut params: Value, key: &str) -> Value {
        let mut items = Vec::new();
        loop {
            let mut page = self.ok(method, params.clone());
            items.append(page[key].as_array_mut().unwrap());
            if page["nextCursor"].is_null() {
                return items.into();
            }
            params["cursor"] = page["nextCursor"].take();
        }
    }

    pub fn entries(&mut self, id: &str) -> Value {
        self.all("session/entries", json!({"sessionId": id}), "entries")
    }

    /// What the last entry of each branch says, in alphabetical order.
    pub fn branches(&mut self, id: &str) -> Vec<String> {
        let branches = self.all("session/branches", json!({"sessionId": id}), "branches");
        let mut tips: Vec<String> = serde_json::from_value(super::each(&branches, "preview")).unwrap();
        tips.sort();
        tips
    }

    pub fn window(&mut self, id: &str) -> Value {
        self.all("session/window", json!({"sessionId": id}), "entries")
    }

    pub fn list(&mut self, params: Value) -> Value {
        self.all("session/list", params, "sessions")
    }

    /// All that a client can read of a session and its subagents.
    pub fn snapshot(&mut self, id: &str) -> Value {
        let mut children: Vec<String> =
            serde_json::from_value(super::each(&self.list(json!({"parentSessionId": id})), "sessionId")).unwrap();
        children.sort();
        json!({
            "session": self.get(id),
            "entries": self.entries(id),
            "window": self.window(id),
            "windowStart": self.ok("session/window", json!({"sessionId": id}))["windowStart"],
            "subagents": children.iter().map(|child| self.snapshot(child)).collect::<Value>(),
        })
    }

    #[track_caller]
    pub fn import(&mut self, path: impl AsRef<Path>) -> Value {
        self.ok("session/import", json!({"path": path.as_ref()}))
    }

    /// Imports one session without problems, and returns its id and status.
    #[track_caller]
    pub fn import_one(&mut self, path: impl AsRef<Path>) -> (String, String) {
        let report = self.import(path);
        assert_eq!((report["sessions"].as_array().unwrap().len(), &report["problems"]), (1, &json!([])), "{report}");
        let text = |key: &str| report["sessions"][0][key].as_str().unwrap().to_owned();
        (text("sessionId"), text("status"))
    }

    /// The session as a bundle.
    pub fn bundle(&mut self, id: &str) -> String {
        self.ok("session/export", json!({"sessionId": id, "inline": true}))["content"].as_str().unwrap().to_owned()
    }

    /// Another sidecar, whose empty database has been given this session as a bundle.
    pub fn moved(&mut self, id: &str) -> Sidecar {
        let mut other = Sidecar::start();
        other.ok("session/import", json!({"content": self.bundle(id)}));
        other
    }

    /// Asserts that the store verifies, and that the session is the same after a bundle and after a kill.
    #[track_caller]
    pub fn assert_durable(mut self, id: &str) -> Self {
        assert_eq!(self.ok("store/verify", json!({}))["problems"], json!([]));
        let before = self.snapshot(id);
        assert_eq!(self.moved(id).snapshot(id), before);
        let mut restarted = self.restart();
        assert_eq!(restarted.snapshot(id), before);
        restarted
    }

    /// Waits for it to end by itself.
    pub fn wait(&mut self) -> ExitStatus {
        let started = Instant::now();
        loop {
            if let Some(status) = self.process.try_wait().unwrap() {
                return status;
            }
            assert!(started.elapsed() < TIMEOUT, "the sidecar did not exit");
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}
