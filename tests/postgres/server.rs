//! A PostgreSQL server of one test's own, on loopback.

use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::support::{Home, eventually, write};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Server {
    folder: TempDir,
    pub port: u16,
    process: Option<Child>,
}

impl Server {
    /// Its superuser `admin` needs no password.
    pub fn start() -> Self {
        let mut server = Self { folder: tempfile::tempdir().unwrap(), port: 0, process: None };
        if geteuid().is_root() {
            chown(server.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        server.run("initdb", &["-D", "data", "-U", "admin", "-A", "trust", "-E", "UTF8", "--no-sync"]);
        // Another test may take a free port before the server has bound it.
        while server.process.is_none() {
            server.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            server.try_to_start(&[]);
        }
        server
    }

    pub fn url(&self) -> String {
        self.url_of("admin")
    }

    pub fn url_of(&self, login: &str) -> String {
        format!("postgres://{login}@127.0.0.1:{}/postgres", self.port)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// What `psql` prints for `sql`: a line for each row.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.run("psql", &[&self.url(), "-qAtX", "-v", "ON_ERROR_STOP=1", "-c", sql]).trim_end().to_owned()
    }

    /// All that the database holds, as SQL.
    pub fn dump(&self) -> String {
        let dump = self.run("pg_dump", &[&self.url(), "--schema=threadkeep"]);
        // A failed transaction uses up a sequence's values, and the restriction key is random.
        let noise = ["SELECT pg_catalog.setval", "\\restrict", "\\unrestrict", "--"];
        let is_content = |line: &&str| !line.is_empty() && !noise.iter().any(|start| line.starts_with(start));
        dump.lines().filter(is_content).map(|line| format!("{line}\n")).collect()
    }

    pub fn restore(&self, dump: &str) {
        self.clear();
        let next_key = "SELECT setval('threadkeep.sessions_key_seq', max(key)) FROM threadkeep.sessions;";
        write(self.path("dump.sql"), format!("{dump}{next_key}"));
        self.run("psql", &[&self.url(), "-qX", "-v", "ON_ERROR_STOP=1", "-f", "dump.sql"]);
    }

    /// Starts it anew with these settings. `admin` stays trusted, and `rules` are for the other roles.
    pub fn restart(&mut self, settings: &[&str], rules: &str) {
        self.crash();
        std::fs::write(self.path("data/pg_hba.conf"), format!("host all admin 127.0.0.1/32 trust\n{rules}\n")).unwrap();
        eventually(|| self.try_to_start(settings).then_some(()).ok_or("the server does not start"));
    }

    /// Ends all its processes at once, with no checkpoint, so that the next start has to recover.
    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            kill_process(Pid::from_child(&process), Signal::QUIT).unwrap();
            process.wait().unwrap();
        }
    }

    /// Runs one of PostgreSQL's programs, or one on the PATH, as the server's user and in its folder.
    #[track_caller]
    pub fn run(&self, program: &str, args: &[&str]) -> String {
        let output = self.command(program).args(args).output().unwrap();
        assert!(output.status.success(), "{program} {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn try_to_start(&mut self, settings: &[&str]) -> bool {
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-h", "127.0.0.1", "-p", &self.port.to_string(), "-k", "", "-F"]);
        command.args(settings.iter().flat_map(|setting| ["-c", setting])).stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let status = || std::fs::read_to_string(self.path("data/postmaster.pid")).unwrap_or_default();
        let is_ready = eventually(|| match (process.try_wait().unwrap(), status()) {
            (Some(_), _) => Ok(false),
            (None, status) if status.starts_with(&format!("{}\n", process.id())) && status.contains("ready") => {
                Ok(true)
            }
            (None, status) => Err(status),
        });
        self.process = Some(process).filter(|_| is_ready);
        is_ready
    }

    pub fn command(&self, program: &str) -> Command {
        let bin = std::env::var_os("POSTGRES_BIN").expect("POSTGRES_BIN is not set; use tests/postgres/run");
        let own = Some(Path::new(&bin).join(program)).filter(|own| own.exists());
        let mut command = Command::new(own.unwrap_or(program.into()));
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.folder.path());
        command.current_dir(self.folder.path()).stdin(Stdio::null());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.crash();
    }
}

/// What the tests in `tests/sync` ask of any remote.
impl Server {
    pub fn home_with_access(&self) -> Home {
        Home::new()
    }

    pub fn pusher_name(&self) -> String {
        "admin".to_owned()
    }

    /// Whether any row holds the text, as it is or compressed.
    pub fn holds(&self, text: &str) -> bool {
        let sql = "SELECT encode(data, 'hex') FROM threadkeep.records UNION ALL
                   SELECT encode(data, 'hex') FROM threadkeep.chunks";
        let holds = |hex: &str| {
            let bytes =
                Vec::from_iter((0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()));
            String::from_utf8_lossy(&zstd::decode_all(&bytes[..]).unwrap_or(bytes)).contains(text)
        };
        self.sql(sql).lines().any(holds) || self.dump().contains(text)
    }

    pub fn session_ids(&self) -> Vec<String> {
        self.sql("SELECT id FROM threadkeep.sessions ORDER BY id").lines().map(str::to_owned).collect()
    }

    pub fn has_records(&self) -> bool {
        self.sql("SELECT count(*) FROM threadkeep.records") != "0"
    }

    pub fn has_files(&self) -> bool {
        self.sql("SELECT count(*) FROM threadkeep.chunks") != "0"
    }

    pub fn backup(&self) -> String {
        self.dump()
    }

    pub fn clear(&self) {
        self.sql("DROP SCHEMA IF EXISTS threadkeep CASCADE");
    }

    pub fn go_offline(&mut self) {
        self.crash();
    }

    pub fn come_back(&mut self) {
        self.restart(&[], "");
    }
}
