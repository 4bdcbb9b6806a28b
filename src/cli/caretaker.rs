//! Looks after the database while a command that writes runs, and when it ends.

use std::process::{Command, Stdio};
use std::time::Duration;

use crate::service::connection::locations::Locations;
use crate::service::upkeep::caretaking::Caretaking;

/// The database is idle once nobody has written for this long.
const IDLE: Duration = Duration::from_secs(1);
/// Backing up this much takes a few hundredths of a second, which is not worth a process that outlives the command.
const SMALL_BYTES: u64 = 4 << 20;

/// Runs `command`. The caretaker's failures do not fail the command; `doctor` reports a backup that failed.
pub fn around<T>(locations: &Locations, command: impl FnOnce() -> T) -> T {
    let for_thread = locations.clone();
    // The thread ends with the process. All that it does may be cut short.
    std::thread::spawn(move || look_after_when_idle(&for_thread));
    let outcome = command();
    look_after(locations);
    outcome
}

fn look_after_when_idle(locations: &Locations) {
    let mut seen = None;
    let mut looked_after = None;
    loop {
        std::thread::sleep(IDLE);
        let last_write = Caretaking::new(locations).ok().and_then(|care| care.last_write());
        if last_write.is_some() && last_write == seen && last_write != looked_after {
            look_after(locations);
            looked_after = last_write;
        }
        seen = last_write;
    }
}

fn look_after(locations: &Locations) {
    let attempt = || -> anyhow::Result<()> {
        let care = Caretaking::new(locations)?;
        care.last_write().map_or(Ok(()), |_| care.settle())?;
        match care.bytes_to_back_up()? {
            None => Ok(()),
            Some(..=SMALL_BYTES) => Ok(care.back_up().map(drop)?),
            Some(_) => back_up_in_background(&care, locations),
        }
    };
    if let Err(error) = attempt() {
        tracing::debug!(%error, "looking after the database is left for later");
    }
}

fn back_up_in_background(care: &Caretaking, locations: &Locations) -> anyhow::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["backup", "--automatic", "--db"]).arg(&care.database);
    command.args(locations.settings.iter().flat_map(|settings| ["--config".as_ref(), settings.as_os_str()]));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // A Ctrl-C that is meant for the next command must not reach it.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child = command.spawn()?;
    #[cfg(unix)]
    rustix::process::setpriority_process(Some(rustix::process::Pid::from_child(&child)), 19).ok();
    std::thread::spawn(move || child.wait());
    Ok(())
}
