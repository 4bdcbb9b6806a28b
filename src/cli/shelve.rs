//! `threadkeep archive`, `delete` and `undelete`.

use std::process::ExitCode;

use serde::Serialize;

use super::context::Context;
use super::terminal::text;
use crate::model::error::Result;
use crate::model::session::Session;
use crate::service::Service;
use crate::service::sessions::get::{SessionParams, SessionResult};
use crate::service::sessions::shelve::ArchiveParams;

#[derive(clap::Args)]
pub struct Args {
    /// The sessions' ids, or unique starts of them
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
}

#[derive(clap::Args)]
pub struct ArchiveArgs {
    #[command(flatten)]
    sessions: Args,
    /// Take them out of the archive
    #[arg(long)]
    undo: bool,
}

#[derive(Serialize)]
struct Moved {
    sessions: Vec<Session>,
}

pub fn archive(ArchiveArgs { sessions, undo }: ArchiveArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let archive = |service: &Service, SessionParams { session_id }| {
        service.archive(ArchiveParams { session_id, archived: Some(!undo) })
    };
    move_all(&sessions, context, archive, |id, title| {
        if undo {
            format!("Brought back {title} ({id})")
        } else {
            format!("Archived {title}; undo with `threadkeep archive --undo {id}`")
        }
    })
}

pub fn delete(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    move_all(&args, context, Service::delete, |id, title| {
        format!("Deleted {title}; undo with `threadkeep undelete {id}`")
    })
}

pub fn undelete(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    move_all(&args, context, Service::undelete, |id, title| format!("Brought back {title} ({id})"))
}

fn move_all(
    args: &Args,
    context: &Context,
    move_one: impl Fn(&Service, SessionParams) -> Result<SessionResult>,
    describe: impl Fn(String, String) -> String,
) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    // Resolve all ids first, so that a mistyped one changes nothing.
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
