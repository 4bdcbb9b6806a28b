//! `threadkeep backup`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use indicatif::HumanBytes;

use super::context::Context;
use super::{terminal, values};
use crate::service::upkeep::caretaking::Caretaking;
use crate::service::upkeep::health::BackupParams;

#[derive(clap::Args)]
#[command(after_help = "`threadkeep import` and `threadkeep restore` read a backup.

Examples:
  threadkeep backup sessions-backup.db
  threadkeep backup - | gzip > sessions.db.gz
  gunzip < sessions.db.gz | threadkeep import -")]
pub struct Args {
    /// The file, or - for stdout
    #[arg(required_unless_present = "automatic")]
    path: Option<PathBuf>,
    /// Make one of the rotating backups beside the database now, which otherwise happens unasked
    #[arg(long, conflicts_with_all = ["path", "force"])]
    automatic: bool,
    /// Replace a file that exists
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let Some(path) = args.path else { return make_automatic(context) };
    let scratch = values::scratch_folder_if_dash(&path)?;
    let is_stdout_free = !std::io::stdout().is_terminal() && !context.wants_json;
    ensure!(scratch.is_none() || is_stdout_free, "a backup is a database, not text; name a file, or redirect it");
    let service = context.open()?;
    let path = scratch.as_ref().map_or(path, |scratch| scratch.path().join("backup.db"));
    let params = BackupParams { path: path.clone(), overwrite: Some(args.force) };
    let backup = context.with_progress("Copying", |task| service.backup(params, task))?;
    if scratch.is_some() {
        return Ok(terminal::copy_to_stdout(&path).map(|()| ExitCode::SUCCESS)?);
    }
    context.print(&backup, |out| Ok(out.line(format!("Wrote {} ({})", backup.path, HumanBytes(backup.bytes)))?))
}

fn make_automatic(context: &Context) -> anyhow::Result<ExitCode> {
    let made = Caretaking::new(&context.locations)?.back_up()?.map(|path| path.to_string_lossy().into_owned());
    context.print(&serde_json::json!({ "path": made }), |out| match &made {
        Some(path) => Ok(out.line(format!("Wrote {path}"))?),
        None => Ok(out.line("The store is empty, or another process is backing it up.")?),
    })
}
