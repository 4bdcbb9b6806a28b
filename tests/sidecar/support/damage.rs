//! Damage to a database's file, and `threadkeep restore`.

use std::io::{Seek, SeekFrom, Write};

use serde_json::{Value, json};

use super::{Home, Sidecar, write};

pub const PAGE: usize = 4096;

impl Home {
    pub fn set_settings(&self, settings: &str) {
        write(self.settings_file(), settings);
    }

    pub fn zero_page(&self, number: usize) {
        let mut file = std::fs::File::options().write(true).open(self.database()).unwrap();
        file.seek(SeekFrom::Start(((number - 1) * PAGE) as u64)).unwrap();
        file.write_all(&[0; PAGE]).unwrap();
    }

    /// The middle one of the pages that hold rows of `table`.
    pub fn page_of(&self, table: &str) -> usize {
        let pages = self.query(&format!("SELECT pageno FROM dbstat WHERE name = '{table}' AND pagetype = 'leaf'"));
        pages[pages.as_array().unwrap().len() / 2]["pageno"].as_u64().unwrap() as usize
    }

    /// Changes the first place in the file that says `from`.
    pub fn garble(&self, from: &str, to: &str) {
        let mut bytes = std::fs::read(self.database()).unwrap();
        let at = memchr::memmem::find(&bytes, from.as_bytes()).unwrap();
        bytes[at..at + from.len()].copy_from_slice(to.as_bytes());
        write(self.database(), bytes);
    }

    #[track_caller]
    pub fn restore(&self, more: &[&str]) -> Value {
        let mut command = self.command();
        let ran = command
            .args(["restore", "--yes", "--json"])
            .args(more)
            .stderr(std::process::Stdio::piped())
            .output()
            .unwrap();
        assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
        serde_json::from_slice(&ran.stdout).unwrap()
    }
}

impl Sidecar {
    /// Ends it as an editor would, after which the database is one file.
    pub fn close(mut self) -> Home {
        drop(self.process.stdin.take());
        assert!(self.wait().success());
        self.home.clone()
    }

    #[track_caller]
    pub fn assert_verifies(&mut self) {
        assert_eq!(self.ok("store/verify", json!({}))["problems"], json!([]));
    }
}
