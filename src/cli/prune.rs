//! `threadkeep prune`.

use std::process::ExitCode;

use indicatif::HumanBytes;

use super::context::Context;
use super::terminal::table::{self, Column};
use super::terminal::{self, ACCENT, PLAIN, text};
use super::values;
use crate::model::session::Shelf;
use crate::model::time::Time;
use crate::service::upkeep::purge::PruneParams;

#[derive(clap::Args)]
#[command(after_help = "It lists what would go, and asks. The archive is never pruned.
The next push removes the same sessions from the remote, and so from your other machines.

Examples:
  threadkeep prune --before 6mo
  threadkeep prune --trash --yes")]
pub struct Args {
    /// Sessions last updated before this date, or this long ago, such as 2026-01-31 or 90d
    #[arg(long, value_name = "WHEN", value_parser = values::time, required_unless_present = "trash")]
    before: Option<Time>,
    /// Only sessions in the trash
    #[arg(long)]
    trash: bool,
    /// Only this project
    #[arg(long, value_name = "FOLDER", value_parser = values::folder)]
    cwd: Option<String>,
    /// Remove them without asking
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    let prune = |confirm| {
        let params = PruneParams {
            before: args.before.clone().unwrap_or_else(|| jiff::Timestamp::MAX.into()),
            cwd: args.cwd.clone(),
            shelves: args.trash.then(|| vec![Shelf::Trashed]),
            confirm: Some(confirm),
        };
        context.with_progress("Pruning", |task| service.prune(params, task))
    };
    if !args.yes {
        let preview = prune(false)?;
        context.print(&preview, |out| {
            let mut rows = Vec::new();
            for session in &preview.sessions {
                let title = session.display_title.clone().unwrap_or_default();
                rows.push(vec![service.short_id(&session.session_id)?, title, text::age(&session.updated_at)]);
            }
            let columns =
                [Column::new("ID", ACCENT), Column::new("TITLE", PLAIN).shrinkable_to(10), Column::number("AGE")];
            Ok(table::print(out, &columns, rows)?)
        })?;
        let count = text::counted(preview.sessions.len(), "session");
        let may_ask = !preview.sessions.is_empty() && !context.wants_json;
        if !may_ask || terminal::confirm(&format!("Remove {count} for good?"))? != Some(true) {
            terminal::remark("nothing removed", &format!("--yes would remove {count}"));
            return Ok(ExitCode::SUCCESS);
        }
    }
    let removed = prune(true)?;
    context.print(&removed, |out| {
        let count = text::counted(removed.sessions.len(), "session");
        Ok(out.line(format!("Removed {count}, and freed {}", HumanBytes(removed.freed_bytes)))?)
    })
}
