//! `threadkeep fork`.

use std::process::ExitCode;

use super::context::Context;
use crate::service::sessions::fork::ForkParams;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadkeep fork 3f2a --title 'Try SQLite instead'
  threadkeep resume $(threadkeep fork 3f2a)")]
pub struct Args {
    /// The session's id, or a unique start of it
    id: String,
    /// The fork's last entry, by a unique start of its id; `show --full` gives the ids
    #[arg(long, value_name = "ENTRY_ID")]
    at: Option<String>,
    /// The fork's title
    #[arg(long)]
    title: Option<String>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    let session_id = service.resolve(&args.id)?;
    let at_entry_id = args.at.map(|prefix| service.resolve_entry(&session_id, &prefix)).transpose()?;
    let params = ForkParams { session_id, at_entry_id, new_session_id: None, title: args.title };
    let forked = context.with_progress("Forking", |task| service.fork(params, task))?;
    context.print(&forked, |out| Ok(out.line(forked.session.session_id.as_str())?))
}
