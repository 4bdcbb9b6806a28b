//! Work that nobody should wait for: a limit on its time here, and a process that outlives this one.

use std::ffi::OsStr;
use std::io;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::service::connection::locations::Locations;

/// Runs `work` on a thread, which is left to itself if it panics or is not done within `limit`.
pub fn within<T: Send + 'static>(limit: Duration, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, outcome) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(work())).ok()?;
    outcome.recv_timeout(limit).ok()
}

/// Starts this binary with `arguments` on the same locations, and returns its process id.
pub fn start(arguments: &[impl AsRef<OsStr>], locations: &Locations) -> io::Result<u32> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments);
    for (flag, path) in [("--db", &locations.database), ("--config", &locations.settings)] {
        command.args(path.iter().flat_map(|path| [flag.as_ref(), path.as_os_str()]));
    }
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // A Ctrl-C that is meant for the next command must not reach it.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child = command.spawn()?;
    let id = child.id();
    std::thread::spawn(move || child.wait());
    Ok(id)
}
