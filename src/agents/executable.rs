//! Finds an agent's executable, starts it, and asks it for its version.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use crate::model::json::Json;

/// The extensions of scripts that cmd.exe runs. npm installs each command as one.
const BATCH_EXTENSIONS: [&str; 2] = ["bat", "cmd"];

/// Finds `program` on the PATH. Relative folders on the PATH are skipped, because they would lead into the user's
/// project.
pub fn find_executable(program: impl AsRef<Path>) -> Option<PathBuf> {
    let program = program.as_ref();
    if program.components().count() > 1 {
        return if program.is_absolute() { executable_at(program) } else { None };
    }
    let folders = std::env::var_os("PATH")?;
    let mut folders = std::env::split_paths(&folders).filter(|folder| folder.is_absolute());
    folders.find_map(|folder| executable_at(&folder.join(program)))
}

/// A command that starts `program`. We look it up first, because [`Command`] would not find a batch file on Windows.
pub fn command_for(program: impl AsRef<Path>) -> Command {
    Command::new(find_executable(&program).as_deref().unwrap_or(program.as_ref()))
}

pub fn is_batch_file(program: &str) -> bool {
    cfg!(windows) && find_executable(program).is_some_and(|path| has_extension(&path, &BATCH_EXTENSIONS))
}

/// On Windows a program's extension may be left out, and a file without one is a script for Git Bash.
fn executable_at(path: &Path) -> Option<PathBuf> {
    let extensions = [&["exe"][..], &BATCH_EXTENSIONS].concat();
    if !cfg!(windows) || has_extension(path, &extensions) {
        return is_executable(path).then(|| path.to_owned());
    }
    extensions.iter().map(|extension| path.with_added_extension(extension)).find(|path| is_executable(path))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|actual| extensions.iter().any(|extension| actual.eq_ignore_ascii_case(extension)))
}

/// The first number of [`installed_version`].
pub fn installed_major_version(program: &'static str) -> Option<u64> {
    installed_version(program)?.split('.').next()?.parse().ok()
}

/// The version of `program` on the PATH, if it is installed and answers in time. The answer is cached.
pub fn installed_version(program: &'static str) -> Option<String> {
    static KNOWN: Mutex<BTreeMap<&str, Option<String>>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let find_version = || {
        let executable = find_executable(program)?;
        version_of_package(&executable, program).or_else(|| ask_version(&executable))
    };
    known.entry(program).or_insert_with(find_version).clone()
}

/// Reads the version from the `package.json` of an agent that npm has installed. That is much faster than starting it.
fn version_of_package(executable: &Path, program: &str) -> Option<String> {
    executable.canonicalize().ok()?.ancestors().skip(1).take(3).find_map(|folder| {
        let package = Json::parse(&std::fs::read_to_string(folder.join("package.json")).ok()?).ok()?;
        let fields = package.node().object();
        let provides_program = fields.get("bin").object().has(program);
        if provides_program { fields.get("version").string() } else { None }
    })
}

fn ask_version(executable: &Path) -> Option<String> {
    const TIME_LIMIT: Duration = Duration::from_secs(10);
    let mut command = Command::new(executable);
    // In the user's project, it might load that project's plugins or leave files there.
    let folder = tempfile::tempdir().ok()?;
    command.arg("--version").current_dir(&folder).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().ok()?;
    let output = BufReader::new(child.stdout.take()?);
    let (sender, answer) = mpsc::channel();
    std::thread::spawn(move || sender.send(output.lines().take(5).find_map(|line| version_in(&line.ok()?))));
    let version = answer.recv_timeout(TIME_LIMIT).ok().flatten();
    // Usually it has exited by now.
    child.kill().ok();
    child.wait().ok();
    version
}

fn version_in(line: &str) -> Option<String> {
    let mut words = line.split_whitespace().map(|word| word.trim_start_matches('v'));
    words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.')).map(str::to_owned)
}

#[cfg(unix)]
fn is_executable(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

#[cfg(not(unix))]
fn is_executable(path: &Path) -> bool {
    path.is_file()
}
