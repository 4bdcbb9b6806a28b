//! `threadkeep hook`, which an agent runs at the end of each turn.
//!
//! The agent waits for it and acts on its status, so it always succeeds, and leaves slow work to another process.
//! `doctor` reports its failures.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};
use serde::Deserialize;

use super::context::Context;
use super::{background, caretaker, failure, terminal};
use crate::agents::integration::EMPTY_REPLY;
use crate::agents::{self, Agent};
use crate::model::price;
use crate::service::Service;
use crate::service::agents::following::{Followed, Urgency};
use crate::service::agents::hook::{self, HookRuns};
use crate::service::connection::initialize::InitializeParams;
use crate::service::connection::locations::Locations;

/// How long to wait for the agent's input, and then for the import.
const LIMIT: Duration = Duration::from_millis(400);

#[derive(clap::Args)]
pub struct Args {
    /// The agent that runs the hook
    agent: String,
    /// Finish what a hook had no time for, and read no input
    #[arg(long)]
    finish: bool,
    /// The session's file
    #[arg(requires = "finish")]
    transcript: Option<PathBuf>,
}

/// What the agent writes to stdin. A session that it does not save has no path.
#[derive(Deserialize)]
struct Input {
    #[serde(deserialize_with = "Option::deserialize")]
    transcript_path: Option<PathBuf>,
}

pub fn run(args: Args, context: &Context) -> ExitCode {
    let locations = &context.locations;
    match agents::named(&args.agent) {
        None => terminal::remark("threadkeep", &format!("there is no agent named {}", args.agent)),
        Some(agent) if args.finish => {
            // On Windows, the lock on our stdin ends with the process that took it.
            let _unfinished = locations.database().map(|database| hook::lock_as_unfinished(&database));
            note_run(agent, locations, import(agent, args.transcript.as_deref(), locations, Urgency::Background).err());
        }
        Some(agent) => note_run(agent, locations, import_finished_turn(agent, locations).err()),
    }
    let integration = agents::named(&args.agent).and_then(|agent| agent.integration());
    write!(io::stdout(), "{}", integration.map_or(EMPTY_REPLY, |integration| integration.empty_reply())).ok();
    ExitCode::SUCCESS
}

fn import_finished_turn(agent: &'static dyn Agent, locations: &Locations) -> Result<()> {
    // An agent that keeps its sessions in a database has no file to name.
    let transcript = if agent.layout().databases.is_empty() { read_input()?.transcript_path } else { None };
    std::thread::sleep(agent.integration().map_or(Duration::ZERO, |integration| integration.time_to_save()));
    let attempt = {
        let (transcript, locations) = (transcript.clone(), locations.clone());
        move || import(agent, transcript.as_deref(), &locations, Urgency::SomebodyWaits)
    };
    // An attempt that runs out of time dies with this process. As after a crash, its transaction is rolled back.
    let outcome = background::run_with_time_limit_unless(LIMIT, price::has_needed_price_table, attempt).transpose()?;
    if outcome.is_none_or(|outcome| outcome == Followed::StoreIsBusy) {
        let mut arguments = ["hook", agent.name(), "--finish"].map(OsStr::new).to_vec();
        let transcript = transcript.map(std::path::absolute).transpose()?;
        arguments.extend(transcript.iter().map(|path| path.as_os_str()));
        // Commands wait for this lock file. We pass it as stdin, so that the other process holds it from its start.
        let unfinished = hook::lock_as_unfinished(&locations.database()?).map_or_else(|_| Stdio::null(), Stdio::from);
        background::start(&arguments, locations, unfinished).context("cannot go on in the background")?;
    }
    Ok(())
}

/// It reads one JSON object and no further, since the agent may keep stdin open.
fn read_input() -> Result<Input> {
    let read = || Input::deserialize(&mut serde_json::Deserializer::from_reader(io::stdin().lock()));
    // The library's message may quote the input, which holds conversation.
    background::run_with_time_limit(LIMIT, read)
        .context("the agent's input did not come in time")?
        .map_err(|_| anyhow!("the agent's input is not a JSON object with a `transcript_path`"))
}

fn import(
    agent: &'static dyn Agent,
    transcript: Option<&Path>,
    locations: &Locations,
    urgency: Urgency,
) -> Result<Followed> {
    let service = Service::open(locations, InitializeParams::of_command_line())?;
    let outcome = service.import_turn(agent, transcript, urgency)?;
    if outcome == Followed::TookIn {
        caretaker::back_up_later(locations);
    }
    Ok(outcome)
}

/// Records the run for `doctor`. If that fails, it prints the failure instead.
fn note_run(agent: &dyn Agent, locations: &Locations, failure: Option<anyhow::Error>) {
    let message = failure.map(|error| failure::explain(&error));
    let is_noted =
        locations.database().is_ok_and(|database| HookRuns::save_run(&database, agent, message.clone()).is_ok());
    if !is_noted && let Some(message) = message {
        terminal::remark("threadkeep", &message);
    }
}
