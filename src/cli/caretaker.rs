//! The caretaker folds the WAL into the database and makes the automatic backups.
//!
//! It works whenever the database is idle during a command that writes, and once more when that command ends.

use std::process::Stdio;
use std::time::Duration;

use super::background;
use crate::service::connection::locations::Locations;
use crate::service::upkeep::caretaking::Caretaking;

/// The database is idle once nobody has written for this long.
const IDLE: Duration = Duration::from_secs(1);
/// Backing up this much takes a few hundredths of a second, which is not worth a process that outlives the command.
const SMALL_BYTES: u64 = 4 << 20;

/// Runs `command` with the caretaker beside it.
///
/// The caretaker's failures do not fail the command; `doctor` reports a backup that failed.
pub fn run_beside<T>(locations: &Locations, command: impl FnOnce() -> T) -> T {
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
        let is_idle = last_write == seen;
        if last_write.is_some() && is_idle && last_write != looked_after {
            look_after(locations);
            looked_after = last_write;
        }
        seen = last_write;
    }
}

fn look_after(locations: &Locations) {
    let attempt = || -> anyhow::Result<()> {
        let care = Caretaking::new(locations)?;
        if care.last_write().is_some() {
            care.settle()?;
        }
        match care.bytes_to_back_up()? {
            None => Ok(()),
            Some(..=SMALL_BYTES) => Ok(care.back_up().map(drop)?),
            Some(_) => back_up_in_background(locations),
        }
    };
    if let Err(error) = attempt() {
        tracing::debug!(%error, "looking after the database is left for later");
    }
}

/// Starts a backup in the background, if one is due. It is for a command that must not wait even for a small one.
pub fn back_up_later(locations: &Locations) {
    if Caretaking::new(locations).and_then(|care| care.bytes_to_back_up()).is_ok_and(|bytes| bytes.is_some()) {
        back_up_in_background(locations).ok();
    }
}

#[cfg_attr(not(unix), expect(unused_variables, reason = "only Unix lowers the priority"))]
fn back_up_in_background(locations: &Locations) -> anyhow::Result<()> {
    let process = background::start(&["backup", "--automatic"], locations, Stdio::null())?;
    #[cfg(unix)]
    if let Some(process) = rustix::process::Pid::from_raw(process.cast_signed()) {
        rustix::process::setpriority_process(Some(process), 19).ok();
    }
    Ok(())
}
