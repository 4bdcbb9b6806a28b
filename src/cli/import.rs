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
    unless_pipe_closed(printed).map(|()| found)
}

pub fn from_all_agents(service: &Service, context: &Context) -> anyhow::Result<Vec<AgentReport>> {
    let each = AGENTS.iter().map(|&agent| context.working(agent.name(), |task| service.import_agent(agent, task)));
    let mut found = each.collect::<anyhow::Result<Vec<_>>>()?;
    // Most people have none of the agents that are only read.
    found.retain(|it| it.agent.program().is_some() || !it.places.is_empty() || !it.report.sessions.is_empty());
    Ok(found)
}

pub fn remark_on_troubles(found: &AgentReport) {
    remark_on_problems(&found.report, "damaged");
    found.failures.iter().for_each(|failure| terminal::remark("could not read", &failure.to_string()));
    found.report.warnings.iter().for_each(|warning| terminal::remark("warning", &text::format_warning(warning)));
}

pub fn summarise(out: &mut Out, found: &[AgentReport]) -> io::Result<()> {
    let numbers = ["FOUND", "ADDED", "UPDATED", "SKIPPED", "FAILED"].map(Column::number);
    let columns = [&[Column::new("AGENT", GOOD)], &numbers[..], &[Column::new("FROM", DIM).down_to(10)]].concat();
    let row = |found: &AgentReport| {
        let AgentReport { report, failures, places, .. } = found;
        let with = |status| report.sessions.iter().filter(|imported| imported.status == status).count();
        let added = with(ImportStatus::Created) + with(ImportStatus::Forked);
        let updated = report.sessions.iter().filter(|it| it.status == ImportStatus::Extended || it.reread).count();
        let counts = [report.sessions.len(), added, updated, report.skipped.len(), failures.len()];
        let place = places.first().map_or_else(|| "(no sessions folder)".to_owned(), |place| text::folder(place));
        [found.agent.name().to_owned()]
            .into_iter()
            .chain(counts.map(|count| count.to_string()))
            .chain([place])
            .collect()
    };
    table::print(out, &columns, found.iter().map(row).collect())
}

/// Returns whether anything failed. One path's failure does not stop the others.
fn import_paths(service: &Service, args: &Args, context: &Context) -> anyhow::Result<bool> {
    let only = args.only.clone().map(SessionId::try_from).transpose().map_err(anyhow::Error::msg)?;
    let (mut all, mut failures, mut told) = (ImportReport::default(), Vec::new(), Vec::new());
    for path in &args.paths {
        let scratch = values::is_dash(path).then(tempfile::tempdir).transpose()?;
        let params = ImportParams {
            path: Some(scratch.as_ref().map_or_else(|| Ok(path.clone()), |scratch| spool_stdin(scratch.path()))?),
            format: args.format,
            only: only.clone(),
            backfill: Some(args.backfill),
            strict: Some(args.strict),
            ..ImportParams::default()
        };
        let outcome = context.working("Importing", |task| match service.import(params, task) {
            Err(error) if error.stops_all() => Err(error),
            outcome => Ok(outcome),
        })?;
        let report = outcome.unwrap_or_else(|error: Error| {
            let report =
                if let Details::Import(report) = &*error.details { report.clone() } else { Default::default() };
            // The error of a lone failure says all that its problem does.
            if let ([], [only]) = (&report.sessions[..], &report.problems[..]) {
                told.push(only.clone());
            }
            failures.push(failure::explain(&error.into()));
            report
        });
        all.absorb(report);
    }
    let printed = context.print(&all, |out| describe(out, service, &all));
    all.problems.retain(|problem| !told.contains(problem));
    remark_on_problems(&all, if failures.is_empty() { "damaged" } else { "problem" });
    if args.verbose {
        remark_on_skipped(&all);
    }
    failures.iter().for_each(|failure| terminal::remark("threadkeep", failure));
    unless_pipe_closed(printed).map(|()| !failures.is_empty())
}

/// An import reads its input more than once.
fn spool_stdin(folder: &Path) -> io::Result<PathBuf> {
    let path = folder.join("stdin");
    io::copy(&mut io::stdin(), &mut std::fs::File::create(&path)?).map(|_| path)
}

fn describe(out: &mut Out, service: &Service, report: &ImportReport) -> anyhow::Result<()> {
    let columns = [Column::new("ID", ACCENT), Column::new("STATUS", PLAIN), Column::new("FORMAT", GOOD)];
    let columns = [&columns[..], &[Column::new("TITLE", PLAIN).down_to(10)]].concat();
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
    report.backfill.iter().try_for_each(|healed| backfill::describe(out, service, healed, false))
}

fn remark_on_problems(report: &ImportReport, label: &str) {
    report.problems.iter().for_each(|problem| terminal::remark(label, &problem.to_string()));
}

fn remark_on_skipped(report: &ImportReport) {
    for skipped in &report.skipped {
        terminal::remark("skipped", &format!("{}: {}", skipped.path, skipped.reason));
    }
}

/// A reader that has left must not turn a failed import into a success.
pub fn unless_pipe_closed(printed: anyhow::Result<ExitCode>) -> anyhow::Result<()> {
    printed.map(drop).or_else(|error| if failure::is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}
