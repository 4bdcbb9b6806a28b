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
/// Notifications miss what another machine writes to a shared disk, so everything is looked at this often too.
const WHOLE_LOOK_EVERY: Duration = Duration::from_secs(120);

pub fn interval(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse::<jiff::SignedDuration>().ok().filter(|time| time.is_positive());
    parsed.map(|time| time.unsigned_abs()).ok_or("give a time such as 500ms, 2s or 1m")
}

/// Notifications, or none if the system has none to give.
pub fn notifications() -> Option<ChangeWatcher> {
    ChangeWatcher::watch().inspect_err(falls_back).ok()
}

fn falls_back(error: &anyhow::Error) {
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
    let mut told: HashSet<_> = first.iter().flat_map(troubles).collect();
    let (mut suspected, mut last_whole_look) = (HashSet::new(), Instant::now());
    while wait(interval, &stop) {
        let mut changed = changes.as_mut().and_then(|changes| changes.take().inspect_err(falls_back).ok());
        if changed.is_none() {
            changes = None;
        }
        if !suspected.is_empty() || last_whole_look.elapsed() >= WHOLE_LOOK_EVERY {
            (changed, last_whole_look) = (None, Instant::now());
        }
        let looks: Vec<_> = match changed {
            Some(changed) => changed
                .into_iter()
                .map(|(agent, places)| service.import_places(agent, places, SearchScope::Latest, &task))
                .collect(),
            None => AGENTS.iter().map(|&agent| service.import_agent(agent, &task)).collect(),
        };
        let mut current = HashSet::new();
        for look in looks {
            match look {
                Ok(found) => {
                    current.extend(troubles(&found));
                    announce(service, &found, context)?;
                }
                Err(error) if error.kind == ErrorKind::Cancelled => {}
                // A full disk or a busy store may pass.
                Err(error) => current.extend([("could not import", error.message)]),
            }
        }
        // What is gone by the next look was only a file in mid-write.
        for trouble in current.intersection(&suspected) {
            terminal::remark(trouble.0, &trouble.1);
            told.insert(trouble.clone());
        }
        suspected = current.difference(&told).cloned().collect();
    }
    service.finish_background_sync();
    Ok(ExitCode::SUCCESS)
}

/// Returns whether to go on.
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
    for imported in
        found.report.sessions.iter().filter(|imported| imported.status != ImportStatus::Unchanged || imported.reread)
    {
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
