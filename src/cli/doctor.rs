//! `threadkeep doctor`.

use std::path::Path;
use std::process::ExitCode;

use indicatif::HumanBytes;
use serde::Serialize;

use super::context::Context;
use super::terminal::table::{self, Column};
use super::terminal::{BAD, DIM, GOOD, NOTICE, Out, PLAIN, text};
use crate::model::report::FormatWarning;
use crate::service::agents::list::AgentInfo;
use crate::service::agents::setup::{HookHealth, HookState};
use crate::service::upkeep::caretaking::BackupHealth;
use crate::service::upkeep::health::{SpaceResult, StoreProblem};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  threadkeep doctor\n  threadkeep doctor --repair")]
pub struct Args {
    /// First rebuild all that is derived from the records, such as the search index, and take in unnoticed changes to agents' files
    #[arg(long)]
    repair: bool,
}

#[derive(Serialize)]
struct Findings {
    store: SpaceResult,
    problems: Vec<StoreProblem>,
    backups: BackupHealth,
    agents: Vec<AgentInfo>,
    hooks: Vec<HookHealth>,
    warnings: Vec<FormatWarning>,
    /// Null if config.toml names none.
    remote: Option<RemoteHealth>,
}

#[derive(Serialize)]
struct RemoteHealth {
    problem: Option<String>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    if args.repair {
        context.with_progress("Rebuilding", |task| service.rebuild(task))?;
    }
    let mut problems = context.with_progress("Comparing", |task| service.unnoticed_changes(args.repair, task))?;
    problems.extend(context.with_progress("Checking", |task| service.verify(task))?.problems);
    let findings = Findings {
        problems,
        warnings: context.with_progress("Looking", |task| service.format_warnings(task))?,
        store: context.with_progress("Measuring", |task| service.space(task))?,
        backups: service.backup_health()?,
        agents: service.list_agents()?.agents.into_iter().filter(|agent| agent.can_resume || agent.installed).collect(),
        hooks: service.hook_health()?,
        remote: context
            .with_progress("Connecting", |task| Ok(service.check_remote(task)))?
            .map(|checked| RemoteHealth { problem: checked.err().map(|error| error.message) }),
    };
    context.print(&findings, |out| Ok(describe(out, &findings, args.repair)?))?;
    let is_reached = findings.remote.is_none_or(|remote| remote.problem.is_none());
    let has_broken_hook = findings.hooks.iter().any(|hook| hook.state == HookState::Broken);
    let is_healthy = findings.problems.is_empty() && is_reached && !has_broken_hook;
    Ok(if is_healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(out: &mut Out, findings: &Findings, was_repaired: bool) -> std::io::Result<()> {
    let path = |path: Option<&String>| path.map_or_else(|| "not found".to_owned(), |path| text::folder(path));
    let row = |found: &AgentInfo| {
        vec![found.agent.name().to_owned(), path(found.program.as_ref()), path(found.places.first())]
    };
    let columns = [
        Column::new("AGENT", GOOD),
        Column::new("PROGRAM", PLAIN).shrinkable_to(12),
        Column::new("SESSIONS", PLAIN).shrinkable_to(12),
    ];
    table::print(out, &columns, findings.agents.iter().map(row).collect())?;
    for warning in &findings.warnings {
        out.spans([(NOTICE, format!("warning: {}", text::format_warning(warning)))])?;
    }
    describe_hooks(out, &findings.hooks, &findings.store.path)?;

    match findings.remote.as_ref().map(|remote| remote.problem.as_deref()) {
        Some(Some(problem)) => out.spans([(BAD, problem)])?,
        Some(None) => out.spans([(GOOD, "The remote answers.")])?,
        None => {}
    }

    let store = &findings.store;
    let (sessions, size) = (text::counted(store.session_count, "session"), HumanBytes(store.total_bytes));
    out.line(format!("\n{}: {sessions} with subagents and the trash, {size}", text::folder(&store.path)))?;
    match findings.backups.files.first() {
        Some(newest) => out.line(format!("Newest backup: {}", text::folder(newest)))?,
        None if !findings.backups.enabled => out.line("Automatic backups are turned off.")?,
        None => {}
    }
    for warning in &findings.backups.warnings {
        out.spans([(NOTICE, format!("warning: {warning}"))])?;
    }
    for StoreProblem { session_id, message } in &findings.problems {
        out.spans([(BAD, session_id.as_ref().map_or_else(|| message.clone(), |id| format!("{id}: {message}")))])?;
    }
    match (findings.problems.is_empty(), was_repaired) {
        (true, _) => out.spans([(GOOD, "The store is whole.")]),
        (false, false) => {
            out.line("`threadkeep doctor --repair` rebuilds what is derived, and `threadkeep restore` mends all else.")
        }
        (false, true) => out.line("A rebuild cannot repair this; `threadkeep restore` brings back what it can."),
    }
}

fn describe_hooks(out: &mut Out, hooks: &[HookHealth], database: &str) -> std::io::Result<()> {
    if hooks.is_empty() {
        return Ok(());
    }
    let row = |hook: &HookHealth| {
        let state = match hook.state {
            HookState::Working => "works",
            HookState::NotRunYet => "installed",
            HookState::NotInstalled => "not installed",
            HookState::Blocked => "blocked",
            HookState::Broken => "broken",
        };
        let last_run = hook.runs.last_run_at.as_ref().map_or_else(|| "never".to_owned(), text::local_time);
        vec![hook.agent.name().to_owned(), state.to_owned(), last_run]
    };
    out.line("")?;
    let columns = [Column::new("AGENT", GOOD), Column::new("HOOK", PLAIN), Column::new("LAST RAN", PLAIN)];
    table::print(out, &columns, hooks.iter().map(row).collect())?;
    let real_path = |path: &str| Path::new(path).canonicalize().ok();
    for hook in hooks {
        let mut say = |style, message: &str| out.spans([(style, format!("{}: {message}", hook.agent.name()))]);
        match (&hook.problem, &hook.runs.last_failure) {
            (Some(problem), _) => say(if hook.state == HookState::Broken { BAD } else { NOTICE }, problem)?,
            (None, Some(past)) => {
                say(DIM, &format!("it last failed on {}: {}", text::local_time(&past.at), past.message))?
            }
            (None, None) => {}
        }
        if let Some(other) = hook.database.as_deref().filter(|path| real_path(path) != real_path(database)) {
            say(NOTICE, &format!("its hook writes to another database, {}", text::folder(other)))?;
        }
    }
    if hooks.iter().any(|hook| hook.state == HookState::NotInstalled) {
        out.line("`threadkeep setup` installs the hooks.")?;
    }
    Ok(())
}
