//! `threadkeep restore`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;

use super::context::Context;
use super::terminal::{self, BAD, DIM, GOOD, NOTICE, Out, PLAIN, text};
use crate::service::restore::{self, Condition, RestoreReport, RestoredSession, Wholeness};

#[derive(clap::Args)]
#[command(
    after_help = "It reads what is left of a damaged database, and fills the gaps from the automatic backups, your
agents' files and the remote. The damaged file is kept. Editors may stay open.

Examples:
  threadkeep restore
  threadkeep restore sessions-backup.db --yes"
)]
pub struct Args {
    /// One more place to take sessions from: a backup, a damaged database, a bundle or an agent's files
    file: Option<PathBuf>,
    /// Rebuild a damaged database without asking
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let locations = &context.locations;
    let condition = context.with_progress("Checking", |task| restore::examine(locations, task))?;
    if let Condition::Damaged(problem) = &condition
        && !args.yes
    {
        terminal::remark("found", problem);
        let answer = terminal::confirm("Rebuild the database? The damaged file is kept.")?;
        ensure!(answer == Some(true), "nothing was changed; --yes rebuilds the database without asking");
    }
    let file = args.file.as_deref();
    let report = context.with_progress("Restoring", |task| restore::restore(locations, &condition, file, task))?;
    context.print(&report, |out| Ok(describe(out, &report)?))
}

fn describe(out: &mut Out, report: &RestoreReport) -> std::io::Result<()> {
    let was_touched = |session: &RestoredSession| session.status != Wholeness::Whole || !session.filled_from.is_empty();
    for session in report.sessions.iter().filter(|session| was_touched(session)) {
        describe_session(out, session)?;
    }
    for warning in &report.warnings {
        out.spans([(NOTICE, format!("warning: {warning}"))])?;
    }
    let count = |status| report.sessions.iter().filter(|session| session.status == status).count();
    let [whole, partial, lost] = [Wholeness::Whole, Wholeness::Partial, Wholeness::Lost].map(count);
    let sessions = text::counted(report.sessions.len(), "session");
    out.line(format!("{sessions}: {whole} whole, {partial} partial, {lost} lost"))?;
    match &report.damaged_file {
        Some(path) => out.line(format!("The damaged file is kept as {}", text::folder(path)))?,
        None if !report.sessions.iter().any(was_touched) => out.line("Nothing was damaged or missing.")?,
        None => {}
    }
    if partial + lost > 0 {
        out.line("If you find another copy, `threadkeep restore FILE` fills in the rest.")?;
    }
    Ok(())
}

fn describe_session(out: &mut Out, session: &RestoredSession) -> std::io::Result<()> {
    let (style, status) = match session.status {
        Wholeness::Whole => (GOOD, "whole  "),
        Wholeness::Partial => (NOTICE, "partial"),
        Wholeness::Lost => (BAD, "lost   "),
    };
    let title = text::clip(session.display_title.as_deref().unwrap_or_default(), 50);
    out.spans([(style, status), (PLAIN, format!("  {}  {title}", session.session_id).trim_end())])?;
    let origins: Vec<_> = session.filled_from.iter().map(|origin| text::folder(origin)).collect();
    for (label, items) in [("filled from", &origins), ("lacks", &session.lacks)] {
        if !items.is_empty() {
            out.spans([(DIM, format!("         {label} {}", items.join(", ")))])?;
        }
    }
    Ok(())
}
