//! `threadkeep import`.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;

use super::context::Context;
use super::terminal::table::{self, Column};
use super::terminal::{self, ACCENT, DIM, GOOD, Out, PLAIN, text};
use super::{backfill, failure, values, watch};
use crate::agents::{AGENTS, Format};
use crate::model::error::{Details, Error};
use crate::model::id::SessionId;
use crate::model::report::{ImportReport, ImportStatus};
use crate::service::Service;
use crate::service::agents::import::AgentReport;
use crate::service::import::ImportParams;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadkeep import --all
  threadkeep import --watch
  threadkeep import ~/old-laptop/.codex
  ssh desk threadkeep export 3f2a | threadkeep import -")]
pub struct Args {
    /// Files, folders, backups, or - for stdin
    #[arg(value_name = "PATH", required_unless_present_any = ["all", "watch"], conflicts_with_all = ["all", "watch"])]
    paths: Vec<PathBuf>,
    /// Import from the folders of every agent on this machine
    #[arg(long, short)]
    all: bool,
    /// Do the same, and then follow them until Ctrl-C
    #[arg(long, short)]
    watch: bool,
    /// How long --watch waits between two looks
    #[arg(long, value_name = "TIME", default_value = "2s", requires = "watch", value_parser = watch::interval)]
    interval: std::time::Duration,
    /// With --watch, look at every file each time instead of relying on notifications
    #[arg(long, requires = "watch")]
    poll: bool,
    /// Take only this format
    #[arg(long, value_parser = values::format(Format::can_import), conflicts_with_all = ["all", "watch"])]
    format: Option<Format>,
    /// Take only the session with this id, or this id in its agent
    #[arg(long, value_name = "ID", conflicts_with_all = ["all", "watch"])]
    only: Option<String>,
    /// Refuse a damaged session instead of bridging the damage
    #[arg(long, conflicts_with_all = ["all", "watch"])]
    strict: bool,
    /// Fill in missing bindings from the agent's own list of members, if it keeps one
    #[arg(long, conflicts_with_all = ["all", "watch"])]
    backfill: bool,
    /// Name each file that was skipped
    #[arg(long, short)]
    verbose: bool,
}

#[derive(Serialize)]
struct AllAgents {
    agents: Vec<AgentReport>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    if args.watch {
        // The first import is part of the watch, so that no signal falls between the two.
        return context.catching_signals(|stop| {
            service.sync_in_background();
            let changes = if args.poll { None } else { watch::notifications() };
            let found = import_all(&service, args.verbose, context)?;
            watch::run(&service, &found.agents, changes, args.interval, stop, context)
        })?;
    }
    let has_failed = if args.all {
        let found = import_all(&service, args.verbose, context)?;
        found.agents.iter().any(|agent| !agent.failures.is_empty())
    } else {
        import_paths(&service, &args, context)?
    };
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn import_all(service: &Service, verbose: bool, context: &Context) -> anyhow::Result<AllAgents> {
    let found = AllAgents { agents: from_all_agents(service, context)? };
    let printed = context.print(&found, |out| Ok(summarise(out, &found.agents)?));
    for agent in &found.agents {
        remark_on_troubles(agent);
        if verbose {
            remark_on_skipped(&agent.report);
        }
    }
    failure::unless_pipe_closed(printed)?;
    Ok(found)
}

pub fn from_all_agents(service: &Service, context: &Context) -> anyhow::Result<Vec<AgentReport>> {
    let each =
        AGENTS.iter().map(|&agent| context.with_progress(agent.name(), |task| service.import_agent(agent, task)));
    let mut found = each.collect::<anyhow::Result<Vec<_>>>()?;
    // Leave out the agents that we can only import from, unless the user has them. Most people have none.
    found.retain(|each| each.agent.program().is_some() || !each.places.is_empty() || !each.report.sessions.is_empty());
    Ok(found)
}

pub fn remark_on_troubles(found: &AgentReport) {
    terminal::remarks("damaged", &found.report.problems);
    terminal::remarks("could not read", &found.failures);
    terminal::remarks("warning", found.report.warnings.iter().map(text::format_warning));
}

pub fn summarise(out: &mut Out, found: &[AgentReport]) -> io::Result<()> {
    let numbers = ["FOUND", "ADDED", "UPDATED", "SKIPPED", "FAILED"].map(Column::number);
    let columns = [&[Column::new("AGENT", GOOD)], &numbers[..], &[Column::new("FROM", DIM).shrinkable_to(10)]].concat();
    let row = |found: &AgentReport| {
        let AgentReport { report, failures, places, .. } = found;
        let with = |status| report.sessions.iter().filter(|imported| imported.status == status).count();
        let added = with(ImportStatus::Created) + with(ImportStatus::Forked);
        let updated =
            report.sessions.iter().filter(|each| each.status == ImportStatus::Extended || each.reread).count();
        let counts = [report.sessions.len(), added, updated, report.skipped.len(), failures.len()];
        let place = places.first().map_or_else(|| "(no sessions folder)".to_owned(), |place| text::folder(place));
        let mut cells = vec![found.agent.name().to_owned()];
        cells.extend(counts.map(|count| count.to_string()));
        cells.push(place);
        cells
    };
    table::print(out, &columns, found.iter().map(row).collect())
}

/// Returns whether anything failed. One path's failure does not stop the others.
fn import_paths(service: &Service, args: &Args, context: &Context) -> anyhow::Result<bool> {
    let only = args.only.clone().map(SessionId::try_from).transpose().map_err(anyhow::Error::msg)?;
    let mut all = ImportReport::default();
    let mut failures = Vec::new();
    let mut problems_in_failures = Vec::new();
    for path in &args.paths {
        let scratch = values::scratch_folder_if_dash(path)?;
        let path = match &scratch {
            Some(scratch) => spool_stdin(scratch.path())?,
            None => path.clone(),
        };
        let params = ImportParams {
            path: Some(path),
            format: args.format,
            only: only.clone(),
            backfill: Some(args.backfill),
            strict: Some(args.strict),
            ..ImportParams::default()
        };
        let outcome = context.with_progress("Importing", |task| match service.import(params, task) {
            Err(error) if error.stops_all() => Err(error),
            outcome => Ok(outcome),
        })?;
        let report = outcome.unwrap_or_else(|error: Error| {
            let report =
                if let Details::Import(report) = &*error.details { report.clone() } else { Default::default() };
            // If there is only one problem, the error's message repeats it, so we print it only once.
            if let ([], [only]) = (&report.sessions[..], &report.problems[..]) {
                problems_in_failures.push(only.clone());
            }
            failures.push(failure::explain(&error.into()));
            report
        });
        all.absorb(report);
    }
    let printed = context.print(&all, |out| describe(out, service, &all));
    all.problems.retain(|problem| !problems_in_failures.contains(problem));
    terminal::remarks(if failures.is_empty() { "damaged" } else { "problem" }, &all.problems);
    if args.verbose {
        remark_on_skipped(&all);
    }
    terminal::remarks("threadkeep", &failures);
    failure::unless_pipe_closed(printed)?;
    Ok(!failures.is_empty())
}

/// Copies stdin to a file, because an import reads its input more than once.
fn spool_stdin(folder: &Path) -> io::Result<PathBuf> {
    let path = folder.join("stdin");
    io::copy(&mut io::stdin(), &mut std::fs::File::create(&path)?)?;
    Ok(path)
}

fn describe(out: &mut Out, service: &Service, report: &ImportReport) -> anyhow::Result<()> {
    let columns = [Column::new("ID", ACCENT), Column::new("STATUS", PLAIN), Column::new("FORMAT", GOOD)];
    let columns = [&columns[..], &[Column::new("TITLE", PLAIN).shrinkable_to(10)]].concat();
    let mut rows = Vec::new();
    for imported in &report.sessions {
        let title = watch::title_of(service, &imported.session_id);
        let status = text::import_status(imported);
        rows.push(vec![service.short_id(&imported.session_id)?, status, imported.format.clone(), title]);
    }
    table::print(out, &columns, rows)?;
    if !report.skipped.is_empty() {
        out.spans([(DIM, format!("Skipped {}; --verbose names them.", text::counted(report.skipped.len(), "file")))])?;
    }
    if let Some(filled_in) = &report.backfill {
        backfill::describe(out, service, filled_in, "Filled in")?;
    }
    Ok(())
}

fn remark_on_skipped(report: &ImportReport) {
    for skipped in &report.skipped {
        terminal::remark("skipped", &format!("{}: {}", skipped.path, skipped.reason));
    }
}
