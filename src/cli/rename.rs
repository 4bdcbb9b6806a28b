//! `threadkeep rename`.

use std::process::ExitCode;

use super::context::Context;
use super::terminal::text;
use crate::model::id::SessionId;
use crate::model::patch::Patch;
use crate::service::sessions::patch::{PatchParams, SessionPatch};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  threadkeep rename 3f2a 'Fix the flaky checkout test'")]
pub struct Args {
    /// The session's id, or a unique start of it
    id: String,
    /// The new title. An empty one brings back the automatic title
    title: String,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    let renamed = service.patch(rename_params(service.resolve(&args.id)?, args.title))?;
    context.print(&renamed, |out| Ok(out.line(format!("Renamed to {}", text::title(&renamed.session)))?))
}

pub fn rename_params(session_id: SessionId, title: String) -> PatchParams {
    let title = if title.trim().is_empty() { Patch::Clear } else { Patch::Set(title) };
    PatchParams::new(session_id, SessionPatch { title, ..SessionPatch::default() })
}
