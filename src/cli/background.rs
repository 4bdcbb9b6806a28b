//! Keeps slow work from holding up a command: run it with a time limit, or leave it to a background process.

use std::ffi::OsStr;
use std::io;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::service::connection::locations::Locations;

/// Runs `work` on a thread. Returns `None` if it panics or is not done within `limit`; the thread is not stopped.
pub fn run_with_time_limit<T: Send + 'static>(limit: Duration, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    run_with_time_limit_unless(limit, || false, work)
}

/// The same, but it stops waiting as soon as the work `will_be_slow`.
pub fn run_with_time_limit_unless<T: Send + 'static>(
    limit: Duration,
    will_be_slow: fn() -> bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let start = Instant::now();
    let (sender, outcome) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(work())).ok()?;
    loop {
        match outcome.recv_timeout(Duration::from_millis(1)) {
            Err(RecvTimeoutError::Timeout) if start.elapsed() < limit && !will_be_slow() => {}
            outcome => return outcome.ok(),
        }
    }
}

/// Starts this binary with `arguments` on the same locations, and returns its process id.
pub fn start(arguments: &[impl AsRef<OsStr>], locations: &Locations, stdin: Stdio) -> io::Result<u32> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments);
    for (flag, path) in [("--db", &locations.database), ("--config", &locations.settings)] {
        if let Some(path) = path {
            command.arg(flag).arg(path);
        }
    }
    command.stdin(stdin).stdout(Stdio::null()).stderr(Stdio::null());
    // A Ctrl-C that is meant for the next command must not reach it.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    #[cfg(windows)]
    crate::os::windows::detach(&mut command);
    let mut child = command.spawn()?;
    let id = child.id();
    // Without a wait, the child would stay a zombie for as long as we run.
    std::thread::spawn(move || child.wait());
    Ok(id)
}
