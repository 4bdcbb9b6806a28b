//! `threadkeep setup`, and the offer of it that a first `threadkeep` makes.

use std::io;
use std::process::ExitCode;

use anyhow::bail;
use serde::Serialize;

use super::context::Context;
use super::terminal::table::{self, Column};
use super::terminal::{self, BOLD, DIM, GOOD, NOTICE, Out, PLAIN, text};
use super::{failure, import};
use crate::agents::install::{Action, FileChange, Goal, Shell};
use crate::agents::integration::{Invocation, Purpose};
use crate::service::agents::import::AgentReport;
use crate::service::agents::setup::{self, AgentSetup};

#[derive(clap::Args, Default)]
#[command(after_help = "Examples:\n  threadkeep setup\n  threadkeep setup --yes --json\n  threadkeep setup --undo")]
pub struct Args {
    /// Make the changes without asking
    #[arg(long, short)]
    yes: bool,
    /// Take the hook and the MCP server out again; the sessions stay
    #[arg(long)]
    undo: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    /// False if this is only what would be done.
    applied: bool,
    agents: &'a [AgentSetup],
    /// Null unless an import has run.
    imported: Option<&'a [AgentReport]>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let invocation = if args.undo { None } else { Some(setup::invocation(&context.locations)?) };
    let goal = invocation.as_ref().map_or(Goal::Undo, Goal::Install);
    let plan = setup::plan(goal)?;
    print_for_people(context, |out| show_plan(out, &plan, goal))?;
    let has_work = !args.undo || plan.iter().any(|agent| agent.has(changes_file));
    if has_work && !args.yes && !ask_to_go_ahead(&plan, context)? {
        terminal::remark("threadkeep", "nothing was changed");
        return Ok(ExitCode::FAILURE);
    }

    // Import first. If the store cannot be used, we then fail before any agent's settings name it.
    let imported = if args.undo { None } else { Some(import_everything(context)?) };
    let done = setup::apply(goal)?;
    let report = Report { applied: true, agents: &done, imported: imported.as_deref() };
    failure::unless_pipe_closed(context.print(&report, |out| Ok(show_outcome(out, &done, goal)?)))?;
    let left_alone = done.iter().flat_map(|agent| &agent.files).filter(|file| file.action == Action::LeaveAlone);
    let mut has_failed = imported.iter().flatten().any(|agent| !agent.failures.is_empty());
    for file in left_alone {
        terminal::remark("left alone", &format!("{}: {}", file.path, file.notes.join("; ")));
        has_failed = true;
    }
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Offers setup once. A user who has sessions already is only told of it, and gets the screen at once.
pub fn offer(context: &Context) -> anyhow::Result<()> {
    let service = context.open()?;
    // If we cannot record that we have made the offer, we skip it. Otherwise it would come at each start.
    if !service.should_offer_setup().unwrap_or(false) || service.stop_offering_setup().is_err() {
        return Ok(());
    }
    if !service.is_empty()? {
        terminal::remark("note", "`threadkeep setup` keeps your sessions current, and lets agents recall them");
        return Ok(());
    }
    drop(service);
    print_for_people(context, |out| {
        out.spans([(BOLD, "Threadkeep is not set up yet. `threadkeep setup` does this, now or later:\n")])
    })?;
    if let Err(error) = run(Args::default(), context) {
        failure::report(&error);
    }
    // The screen would hide what is left for the user to do.
    if context.open()?.hook_health()?.iter().any(|hook| hook.path.is_some()) {
        terminal::wait_for_enter("Press Enter to see your sessions.")?;
    }
    Ok(())
}

fn ask_to_go_ahead(plan: &[AgentSetup], context: &Context) -> anyhow::Result<bool> {
    if context.wants_json {
        context.print(&Report { applied: false, agents: plan, imported: None }, |_| Ok(()))?;
        bail!("nothing was changed, because --json asks no question; add --yes");
    }
    match terminal::confirm("Go ahead?")? {
        Some(answer) => Ok(answer),
        None => bail!("nothing was changed, because there is no terminal to ask on; add --yes"),
    }
}

fn import_everything(context: &Context) -> anyhow::Result<Vec<AgentReport>> {
    let service = context.open()?;
    service.check_writable()?;
    let found = import::from_all_agents(&service, context)?;
    service.stop_offering_setup()?;
    print_for_people(context, |out| import::summarise(out, &found).and_then(|()| out.line("")))?;
    for agent in &found {
        import::remark_on_troubles(agent);
    }
    Ok(found)
}

/// Prints nothing with --json. A closed stdout does not stop the setup.
fn print_for_people(context: &Context, describe: impl FnOnce(&mut Out) -> io::Result<()>) -> anyhow::Result<()> {
    if context.wants_json {
        return Ok(());
    }
    failure::unless_pipe_closed(context.print(&(), |out| Ok(describe(out)?)))
}

fn show_plan(out: &mut Out, plan: &[AgentSetup], goal: Goal<'_>) -> io::Result<()> {
    let columns = [
        Column::new("AGENT", GOOD),
        Column::new("ACTION", PLAIN),
        Column::new("FILE", PLAIN),
        Column::new(if matches!(goal, Goal::Undo) { "TAKES OUT" } else { "FOR" }, DIM).shrinkable_to(10),
    ];
    let files = || plan.iter().flat_map(|agent| agent.files.iter().map(move |file| (agent, file)));
    let row = |(agent, file): (&AgentSetup, &FileChange)| {
        let purposes: Vec<_> = file.purposes.iter().copied().map(purpose_in_words).collect();
        vec![
            agent.name.to_owned(),
            action_in_words(file.action).to_owned(),
            text::folder(&file.path),
            purposes.join(", "),
        ]
    };
    table::print(out, &columns, files().map(row).collect())?;
    for (_, file) in files() {
        for note in &file.notes {
            out.spans([(NOTICE, format!("{}: {note}", text::folder(&file.path)))])?;
        }
    }
    match goal {
        Goal::Install(invocation) => show_commands(out, plan, invocation),
        Goal::Undo => Ok(()),
    }
}

fn show_commands(out: &mut Out, plan: &[AgentSetup], invocation: &Invocation) -> io::Result<()> {
    if plan.is_empty() {
        out.line("No agent was found that can run a hook.")?;
    } else {
        out.line(format!(
            "\nAfter each turn, the hook runs\n  {}",
            Shell::OF_HOOKS.command(&invocation.of_hook("AGENT"))
        ))?;
        out.line("Agents may search and read your sessions without asking, through the MCP server")?;
        out.line(format!("  {}", Shell::OF_HOOKS.command(&invocation.of_server())))?;
    }
    out.line(format!("The sessions of all agents are imported into {}.\n", text::folder(&invocation.database)))
}

fn show_outcome(out: &mut Out, done: &[AgentSetup], goal: Goal<'_>) -> io::Result<()> {
    let count = done.iter().flat_map(|agent| &agent.files).filter(|file| changes_file(file.action)).count();
    let files = text::counted(count, "file");
    match (goal, count) {
        (_, 0) => out.line("No file was changed.")?,
        (Goal::Undo, _) => out.line(format!("Restored {files}. Your sessions are kept."))?,
        (Goal::Install(_), _) => out.line(format!(
            "Changed {files}. Restart any agent that is running; `threadkeep setup --undo` restores the files."
        ))?,
    }
    for agent in done {
        for advice in &agent.advice {
            out.spans([(NOTICE, format!("{}: {advice}", agent.name))])?;
        }
    }
    Ok(())
}

fn changes_file(action: Action) -> bool {
    matches!(action, Action::Create | Action::Edit | Action::Delete)
}

fn action_in_words(action: Action) -> &'static str {
    match action {
        Action::Create => "create",
        Action::Edit => "edit",
        Action::Delete => "delete",
        Action::None => "none",
        Action::LeaveAlone => "leave alone",
    }
}

fn purpose_in_words(purpose: Purpose) -> &'static str {
    match purpose {
        Purpose::Hook => "hook",
        Purpose::Server => "MCP server",
        Purpose::Permission => "permission",
        Purpose::OfflineStart => "a quick offline start",
    }
}
