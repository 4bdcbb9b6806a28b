//! `threadkeep delete` and `threadkeep undelete`.

use std::process::ExitCode;

use serde::Serialize;

use super::context::Context;
use super::terminal::text;
use crate::model::error::Result;
use crate::model::session::Session;
use crate::service::Service;
use crate::service::get::{SessionParams, SessionResult};

#[derive(clap::Args)]
pub struct Args {
    /// The sessions' ids, or unique starts of them
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
}

#[derive(Serialize)]
struct Moved {
    sessions: Vec<Session>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    move_all(&args, context, Service::delete, |id, title| {
        format!("Deleted {title}; undo with `threadkeep undelete {id}`")
    })
}

pub fn undo(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    move_all(&args, context, Service::undelete, |id, title| format!("Brought back {title} ({id})"))
}

fn move_all(
    args: &Args,
    context: &Context,
    move_one: fn(&Service, SessionParams) -> Result<SessionResult>,
    describe: fn(String, String) -> String,
) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    // One mistyped id stops all of them.
    let ids = args.ids.iter().map(|id| service.resolve(id)).collect::<Result<Vec<_>>>()?;
    let sessions = ids.into_iter().map(|session_id| Ok(move_one(&service, SessionParams { session_id })?.session));
    let moved = Moved { sessions: sessions.collect::<Result<_>>()? };
    context.print(&moved, |out| {
        for session in &moved.sessions {
            out.line(describe(service.short_id(&session.session_id)?, text::title(session)))?;
        }
        Ok(())
    })
}
