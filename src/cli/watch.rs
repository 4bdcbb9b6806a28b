//! `threadkeep import --watch`, after its first import.

use std::collections::HashSet;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use super::context::Context;
use super::terminal::{self, ACCENT, DIM, GOOD, PLAIN, text};
use crate::agents::kit::SearchScope;
use crate::agents::{AGENTS, ChangeWatcher};
use crate::model::error::ErrorKind;
use crate::model::id::SessionId;
use crate::model::report::ImportStatus;
use crate::model::time::Time;
use crate::service::Service;
use crate::service::agents::import::AgentReport;
use crate::service::sessions::get::SessionParams;
use crate::service::task::{Cancellation, Task};

const SIGNAL_POLL: Duration = Duration::from_millis(100);
/// Notifications miss what another machine writes to a shared disk, so we also scan all files this often.
const FULL_SCAN_INTERVAL: Duration = Duration::from_secs(120);

pub fn interval(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse::<jiff::SignedDuration>().ok().filter(|time| time.is_positive());
    parsed.map(|time| time.unsigned_abs()).ok_or("give a time such as 500ms, 2s or 1m")
}

/// Starts to watch the agents' folders. Returns `None` if the system cannot notify us of changes.
pub fn notifications() -> Option<ChangeWatcher> {
    ChangeWatcher::watch().inspect_err(remark_on_fallback).ok()
}

fn remark_on_fallback(error: &anyhow::Error) {
    terminal::remark("note", &format!("file notifications fail ({error}), so all files are looked at each time"));
}

pub fn run(
    service: &Service,
    first: &[AgentReport],
    mut changes: Option<ChangeWatcher>,
    interval: Duration,
    stop: Cancellation,
    context: &Context,
) -> anyhow::Result<ExitCode> {
    terminal::remark("watching", "Ctrl-C stops");
    let task = Task::new(stop.clone(), |_| {});
    let mut reported: HashSet<_> = first.iter().flat_map(troubles).collect();
    // Troubles that the last scan saw for the first time.
    let mut suspected = HashSet::new();
    let mut last_full_scan = Instant::now();
    while wait(interval, &stop) {
        let mut changed = changes.as_mut().and_then(|changes| changes.take().inspect_err(remark_on_fallback).ok());
        if changed.is_none() {
            changes = None;
        }
        if !suspected.is_empty() || last_full_scan.elapsed() >= FULL_SCAN_INTERVAL {
            changed = None;
            last_full_scan = Instant::now();
        }
        let scans: Vec<_> = match changed {
            Some(changed) => changed
                .into_iter()
                .map(|(agent, places)| service.import_places(agent, places, SearchScope::Latest, &task))
                .collect(),
            None => AGENTS.iter().map(|&agent| service.import_agent(agent, &task)).collect(),
        };
        let mut current = HashSet::new();
        for scan in scans {
            match scan {
                Ok(found) => {
                    current.extend(troubles(&found));
                    announce(service, &found, context)?;
                }
                Err(error) if error.kind == ErrorKind::Cancelled => {}
                // A full disk or a busy store may pass.
                Err(error) => current.extend([("could not import", error.message)]),
            }
        }
        // Report a trouble only when a second scan sees it too. The first may have read a file in mid-write.
        for trouble in current.intersection(&suspected) {
            terminal::remark(trouble.0, &trouble.1);
            reported.insert(trouble.clone());
        }
        suspected = current.difference(&reported).cloned().collect();
    }
    service.finish_background_sync();
    Ok(ExitCode::SUCCESS)
}

/// Sleeps for `interval`. Returns false if the user has stopped the watch.
fn wait(interval: Duration, stop: &Cancellation) -> bool {
    let start = Instant::now();
    while stop.check().is_ok() && start.elapsed() < interval {
        std::thread::sleep(SIGNAL_POLL.min(interval));
    }
    stop.check().is_ok()
}

fn troubles(found: &AgentReport) -> impl Iterator<Item = (&'static str, String)> {
    let damage = found.report.problems.iter().map(|problem| ("damaged", problem.to_string()));
    let warnings = found.report.warnings.iter().map(|warning| ("warning", text::format_warning(warning)));
    damage.chain(warnings).chain(found.failures.iter().map(|failure| ("could not read", failure.to_string())))
}

fn announce(service: &Service, found: &AgentReport, context: &Context) -> anyhow::Result<()> {
    for imported in &found.report.sessions {
        if imported.status == ImportStatus::Unchanged && !imported.reread {
            continue;
        }
        context.print(imported, |out| {
            Ok(out.spans([
                (DIM, text::local_time(&Time::now())),
                (ACCENT, format!("  {}", service.short_id(&imported.session_id)?)),
                (PLAIN, format!("  {:7}", text::import_status(imported))),
                (GOOD, format!("  {:11}", imported.format)),
                (PLAIN, format!("  {}", title_of(service, &imported.session_id))),
            ])?)
        })?;
    }
    Ok(())
}

/// It is empty if the session has been purged meanwhile.
pub fn title_of(service: &Service, id: &SessionId) -> String {
    service.get(SessionParams { session_id: id.clone() }).map(|found| text::title(&found.session)).unwrap_or_default()
}
