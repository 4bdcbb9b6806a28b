//! Asks git about a commit. Without git, a repository or the commit, there is no answer, and that is no error.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::model::file_path::{self, SoughtFile};

/// Each file costs a query, and a commit of more is not a session's own writing anyway.
const MOST_FILES: usize = 300;

pub struct Commit {
    folder: PathBuf,
    hash: String,
    /// Both times are in milliseconds since the epoch.
    pub authored_at: i64,
    pub committed_at: i64,
    /// From the top of the repository.
    pub files: Vec<String>,
    /// The top folder of each of the repository's worktrees.
    worktrees: Vec<String>,
}

impl Commit {
    /// `hash` has only hex digits, so git cannot take it for an option.
    pub fn find(folder: &Path, hash: &str) -> Option<Self> {
        let commit = format!("{hash}^{{commit}}");
        let shown = git(folder, &["diff-tree", "--root", "-r", "-z", "--name-only", "--format=%H %at %ct", &commit])?;
        let (header, files) = shown.split_once(['\0', '\n'])?;
        let [hash, authored_at, committed_at] = header.split(' ').collect::<Vec<_>>().try_into().ok()?;

        let top = git(folder, &["rev-parse", "--show-toplevel"]).unwrap_or_default();
        let others = git(folder, &["worktree", "list", "--porcelain"]).unwrap_or_default();
        let worktrees = top.lines().chain(others.lines().filter_map(|line| line.strip_prefix("worktree ")));
        Some(Self {
            folder: folder.to_owned(),
            hash: hash.to_owned(),
            authored_at: millis(authored_at)?,
            committed_at: millis(committed_at)?,
            files: names(files).take(MOST_FILES).map(str::to_owned).collect(),
            worktrees: worktrees.map(str::to_owned).collect(),
        })
    }

    pub fn in_any_worktree(&self, path: &str) -> SoughtFile {
        SoughtFile::any_of(self.worktrees.iter().map(|top| file_path::join(top, path)))
    }

    /// For each file that a commit before this one has changed since `start`, the time of the last such commit.
    pub fn earlier_commits_since(&self, start: i64) -> HashMap<String, i64> {
        let (since, parents) = (format!("--since=@{} +0000", start / 1_000), format!("{}^@", self.hash));
        let options = ["-z", "--name-only", "--no-relative", "--no-show-signature", "--format=/%at"];
        let log = git(&self.folder, &[&["log", &since, &parents], &options[..], &["--"]].concat()).unwrap_or_default();
        let (mut times, mut time) = (HashMap::new(), 0);
        for name in names(&log) {
            // No path in a repository starts with a slash.
            match name.strip_prefix('/').and_then(millis) {
                Some(next) => time = next,
                None => {
                    times.entry(name.to_owned()).or_insert(time);
                }
            }
        }
        times
    }
}

fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new("git");
    // A partial clone would otherwise ask its server for a hash that it does not know.
    command.args(arguments).current_dir(folder).env("GIT_NO_LAZY_FETCH", "1").stdin(Stdio::null());
    let output = command.output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

fn names(output: &str) -> impl Iterator<Item = &str> {
    output.split('\0').map(|name| name.trim_start_matches('\n')).filter(|name| !name.is_empty())
}

fn millis(seconds: &str) -> Option<i64> {
    seconds.parse::<u32>().ok().map(|seconds| i64::from(seconds) * 1_000)
}
