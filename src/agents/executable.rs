//! Finds an agent's executable, and asks it for its version.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use crate::model::json::Json;

/// The executable `program` on the PATH. Relative folders are passed over, as they would be the project's.
pub fn find_executable(program: &str) -> Option<PathBuf> {
    let extensions: &[&str] = if cfg!(windows) { &["exe", "cmd"] } else { &[""] };
    let folders = std::env::var_os("PATH")?;
    let folders = std::env::split_paths(&folders).filter(|folder| folder.is_absolute());
    folders
        .flat_map(|folder| extensions.iter().map(move |extension| folder.join(program).with_extension(extension)))
        .find(|path| is_executable(path))
}

/// The first number of [`installed_version`].
pub fn installed_major_version(program: &'static str) -> Option<u64> {
    installed_version(program)?.split('.').next()?.parse().ok()
}

/// The version of `program` on the PATH, if it is there and tells it in time. Each is asked once.
pub fn installed_version(program: &'static str) -> Option<String> {
    static KNOWN: Mutex<BTreeMap<&str, Option<String>>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let find_out =
        || find_executable(program).and_then(|it| version_of_package(&it, program).or_else(|| ask_version(&it)));
    known.entry(program).or_insert_with(find_out).clone()
}

/// Starting an agent takes seconds. One that npm has installed has its version in a file above it.
fn version_of_package(executable: &Path, program: &str) -> Option<String> {
    executable.canonicalize().ok()?.ancestors().skip(1).take(3).find_map(|folder| {
        let package = Json::parse(&std::fs::read_to_string(folder.join("package.json")).ok()?).ok()?;
        let fields = package.node().object();
        fields.get("version").string().filter(|_| fields.get("bin").object().has(program))
    })
}

fn ask_version(executable: &Path) -> Option<String> {
    const PATIENCE: Duration = Duration::from_secs(10);
    let mut command = Command::new(executable);
    // In the user's project, it might load that project's plugins or leave files there.
    let folder = tempfile::tempdir().ok()?;
    command.arg("--version").current_dir(&folder).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().ok()?;
    let (output, (sender, answer)) = (BufReader::new(child.stdout.take()?), mpsc::channel());
    std::thread::spawn(move || sender.send(output.lines().take(5).find_map(|line| version_in(&line.ok()?))));
    let version = answer.recv_timeout(PATIENCE).ok().flatten();
    // It has mostly ended by itself.
    child.kill().ok();
    child.wait().ok();
    version
}

fn version_in(line: &str) -> Option<String> {
    let mut words = line.split_whitespace().map(|word| word.trim_start_matches('v'));
    words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.')).map(str::to_owned)
}

#[cfg(unix)]
pub fn is_executable(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

#[cfg(not(unix))]
pub fn is_executable(path: &Path) -> bool {
    path.is_file()
}
