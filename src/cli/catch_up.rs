//! Imports the agents' latest turns before a command that shows sessions. A failure here never fails that command.

use std::process::{ExitCode, Stdio};
use std::time::Duration;

use super::context::Context;
use super::{background, caretaker, failure, terminal};
use crate::service::agents::following::{Followed, Urgency};
use crate::service::task::{Cancellation, Task};

/// What takes longer than this is finished in the background.
const LIMIT: Duration = Duration::from_secs(2);
/// An agent waits for its MCP server to start, and opening the store may mean a long upgrade.
const LIMIT_FOR_SERVER: Duration = Duration::from_secs(3);

/// The MCP server catches up once, before it serves, so that no call of a tool changes a session.
pub fn before_mcp_server(context: &Context) {
    if context.locations.database().is_ok_and(|database| database.exists()) {
        let context = Context::at(context.locations.clone());
        background::run_with_time_limit(LIMIT_FOR_SERVER, move || before_command(&context));
    }
}

pub fn before_command(context: &Context) {
    // The command itself says why the store cannot be opened.
    let Ok(service) = context.open() else { return };
    service.wait_for_hooks();
    let stop = Cancellation::default();
    let task = Task::new(stop.clone(), |_| {});
    let catch_up = move || (service.catch_up_with_agents(Urgency::SomebodyWaits, &task), service);
    let followed = background::run_with_time_limit(LIMIT, catch_up).map(|(followed, service)| {
        context.keep_open(service);
        followed
    });
    match followed {
        Some(Ok(Followed::NothingNew)) => {}
        Some(Ok(Followed::TookIn)) => caretaker::back_up_later(&context.locations),
        Some(Ok(Followed::StoreIsBusy)) | None => {
            stop.cancel();
            background::start(&["catch-up"], &context.locations, Stdio::null()).ok();
            terminal::remark("note", "the latest turns may be missing; they are being imported in the background");
        }
        Some(Err(error)) => {
            terminal::remark("note", &format!("the latest turns may be missing: {}", failure::explain(&error.into())));
        }
    }
}

/// `threadkeep catch-up`, which [`before_command`] starts.
pub fn run(context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    if let Some(_background_lock) = service.try_to_start_background_import()? {
        service.catch_up_with_agents(Urgency::Background, &Task::default())?;
    }
    Ok(ExitCode::SUCCESS)
}
