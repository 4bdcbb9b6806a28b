//! `threadkeep relocate`.

use std::process::ExitCode;

use anyhow::ensure;

use super::context::Context;
use super::terminal::{ACCENT, PLAIN, text};
use super::values;
use crate::service::sessions::relocate::RelocateParams;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  threadkeep relocate ~/shop ~/work/shop --dry-run")]
pub struct Args {
    /// The old folder. Sessions in folders below it move too
    #[arg(value_parser = values::folder)]
    from: String,
    /// The new folder
    #[arg(value_parser = values::folder)]
    to: String,
    /// Show what would move, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    let moved =
        service.relocate(RelocateParams { from: args.from.clone(), to: args.to, dry_run: Some(args.dry_run) })?;
    ensure!(!moved.sessions.is_empty(), "no session has to move from {}", args.from);
    context.print(&moved, |out| {
        for session in &moved.sessions {
            out.spans([(ACCENT, service.short_id(&session.session_id)?), (PLAIN, format!("  {}", session.cwd))])?;
        }
        let verb = if args.dry_run { "Would move" } else { "Moved" };
        Ok(out.line(format!("{verb} {}", text::counted(moved.sessions.len(), "session")))?)
    })
}
