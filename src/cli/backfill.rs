//! `threadkeep backfill`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context as _;

use super::context::Context;
use super::terminal::{ACCENT, NOTICE, Out, PLAIN, text};
use super::values;
use crate::model::report::BackfillReport;
use crate::service::Service;
use crate::service::sessions::backfill::BackfillParams;

#[derive(clap::Args)]
#[command(
    after_help = r#"A session gets a member's id if its title is that member's name, and its folder that member's.

Example:
  echo '[{"id": "s-1", "name": "Reviewer", "cwd": "/work/shop"}]' | threadkeep backfill staffId -"#
)]
pub struct Args {
    /// The binding's name, such as staffId
    binding: String,
    /// A JSON array of members, each with id, name, and worktree or cwd; or - for stdin
    registry: PathBuf,
    /// Show what would be filled in, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let (path, name) = (&args.registry, args.registry.display());
    let json =
        if values::is_dash(path) { std::io::read_to_string(std::io::stdin()) } else { std::fs::read_to_string(path) };
    let json = json.with_context(|| format!("cannot read {name}"))?;
    let registry = serde_json::from_str(&json).with_context(|| format!("{name} is not a registry"))?;
    let service = context.open()?;
    let report = service.backfill(BackfillParams { binding: args.binding, registry, dry_run: Some(args.dry_run) })?;
    let verb = if args.dry_run { "Would fill in" } else { "Filled in" };
    context.print(&report, |out| describe(out, &service, &report, verb))
}

pub fn describe(out: &mut Out, service: &Service, report: &BackfillReport, verb: &str) -> anyhow::Result<()> {
    for repaired in &report.repaired {
        out.spans([(ACCENT, service.short_id(&repaired.session_id)?), (PLAIN, format!("  {}", repaired.value))])?;
    }
    for ambiguous in &report.ambiguous {
        let note = format!("  left alone, as it could be {}", ambiguous.candidates.join(" or "));
        out.spans([(ACCENT, service.short_id(&ambiguous.session_id)?), (NOTICE, note)])?;
    }
    Ok(out.line(format!("{verb} {}", text::counted(report.repaired.len(), "binding")))?)
}
