//! The command line. This file lists the subcommands, and each of them has a file of its own.
//!
//! Doc comments on `Command` and on each `Args` are the text of `--help`.

mod acp;
mod backfill;
mod background;
mod backup;
mod caretaker;
mod catch_up;
mod context;
mod doctor;
mod erase;
mod export;
mod failure;
mod fork;
mod hook;
mod import;
mod key;
mod launch;
mod list;
mod manual;
mod mcp;
mod prune;
mod relocate;
mod rename;
mod restore;
mod resume;
mod scan;
mod screen;
mod script;
mod search;
mod serve;
mod setup;
mod shelve;
mod show;
mod start;
mod stats;
mod sync;
mod terminal;
mod values;
mod watch;
mod which;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::service::Service;
use context::{Context, GlobalArgs};

/// Keeps the sessions of AI coding agents, and resumes any of them in any agent.
///
/// Without a command it opens the Sessions screen on a terminal, and speaks JSON-RPC on pipes.
#[derive(Parser)]
#[command(name = "threadkeep", version, max_term_width = 100)]
#[command(after_help = "Examples:
  threadkeep setup                   Take in the sessions of all your agents, and stay current
  threadkeep                         Pick one, and go on with it
  threadkeep resume 3f2a --in codex  Any unique start of an id will do")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    global: GlobalArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Import everything, and give each agent the hook and the MCP server
    Setup(setup::Args),
    /// Take in sessions from your agents, or from files
    Import(import::Args),
    /// Write a session as a bundle, a page or an agent's files
    Export(export::Args),
    /// List sessions, last used first
    #[command(visible_alias = "ls")]
    List(list::Args),
    /// Show a session's config, bindings, plans and conversation
    Show(show::Args),
    /// Search the text of all conversations
    Search(search::Args),
    /// List likely secrets by session, without printing them
    Scan(scan::Args),
    /// Go on with a session, in its own agent or another
    Resume(resume::Args),
    /// Let the user choose a session on the Sessions screen, and print its id
    #[command(after_help = "Example:\n  id=$(threadkeep pick) && my-frontend --resume \"$id\"")]
    Pick,
    /// Copy a session, whole or up to an entry
    Fork(fork::Args),
    /// Give a session a title
    Rename(rename::Args),
    /// Keep sessions out of lists, and safe from `prune`
    #[command(after_help = "Examples:\n  threadkeep archive 3f2a\n  threadkeep list --archived")]
    Archive(shelve::ArchiveArgs),
    /// Move sessions to the trash
    #[command(visible_alias = "rm", after_help = "Example:\n  threadkeep delete 3f2a 91c0")]
    Delete(shelve::Args),
    /// Bring sessions back from the trash
    #[command(after_help = "Examples:\n  threadkeep list --trash\n  threadkeep undelete 3f2a")]
    Undelete(shelve::Args),
    /// Remove old sessions, or the trash, for good
    Prune(prune::Args),
    /// Mask a secret in every session, for good
    Erase(erase::Args),
    /// Say that a project's folder has moved
    Relocate(relocate::Args),
    /// Give sessions a binding that they lack, from a registry
    Backfill(backfill::Args),
    /// Send sessions to a remote: a folder, or a PostgreSQL database
    #[command(
        after_help = "Examples:\n  threadkeep push --remote postgres://me@db.example.com/sessions\n  threadkeep push 3f2a"
    )]
    Push(sync::Args),
    /// Fetch sessions from the remote
    #[command(after_help = "Examples:\n  threadkeep list --remote\n  threadkeep pull 3f2a")]
    Pull(sync::Args),
    /// Pull, and then push
    #[command(after_help = "Examples:\n  threadkeep sync --remote ~/Sync/threadkeep\n  threadkeep sync --cwd .")]
    Sync(sync::Args),
    /// Make the key that encrypts a folder which you sync through
    #[command(
        after_help = "Example:\n  threadkeep key\n  scp ~/.config/threadkeep/sync.key desktop:.config/threadkeep/"
    )]
    Key,
    /// Draw tokens and cost by day, model and project
    Stats(stats::Args),
    /// Check the store, and look for the agents
    Doctor(doctor::Args),
    /// Copy the whole store to a file, also while it is in use
    Backup(backup::Args),
    /// Bring back all that can be of a damaged or deleted store
    Restore(restore::Args),
    /// Speak JSON-RPC on stdin and stdout
    #[command(after_help = "Example:\n  threadkeep serve --db sessions.db")]
    Serve {
        /// Accepted because LSP clients add it; stdio is the only transport
        #[arg(long)]
        stdio: bool,
    },
    /// Let an agent search and read this project's sessions, as an MCP server on stdin and stdout
    #[command(after_help = "Example:\n  claude mcp add threadkeep -- threadkeep mcp")]
    Mcp,
    /// Run an ACP agent for an editor, and keep its sessions
    #[command(after_help = "Example:\n  threadkeep acp -- opencode acp")]
    Acp(acp::AcpArgs),
    /// Play a file of requests against a scratch sidecar, and check the replies
    #[command(after_help = "Example:\n  threadkeep script protocol/examples/tour.rpc")]
    Script(script::ScriptArgs),
    /// Print completions for a shell
    Completions(manual::CompletionArgs),
    /// Print the man page, or write one for each command
    Man(manual::ManArgs),
    /// Take in the turn that an agent has just ended; `setup` has the agents run it
    #[command(hide = true)]
    Hook(hook::Args),
    /// Finish catching up with the agents; other commands start it in the background
    #[command(hide = true)]
    CatchUp,
    /// Run a program with exactly these arguments; on Windows, `session/resume` starts a batch file this way
    #[command(hide = true)]
    Start(start::Args),
}

/// Runs the command that this process's arguments name, and returns its exit status.
pub fn run() -> ExitCode {
    crate::os::allocator::tune();
    let cli = Cli::parse();
    log_to_stderr(cli.command.as_ref());
    let context = &Context::from(cli.global);
    let may_write = cli.command.as_ref().is_none_or(Command::may_write);
    if cli.command.as_ref().is_some_and(Command::catches_up) {
        catch_up::before_command(context);
    }
    let run = || dispatch(cli.command, context).unwrap_or_else(|error| failure::report(&error));
    if may_write { caretaker::run_beside(&context.locations, run) } else { run() }
}

impl Command {
    /// Whether the command first imports the agents' latest turns.
    fn catches_up(&self) -> bool {
        match self {
            Self::List(_) | Self::Search(_) | Self::Show(_) | Self::Stats(_) | Self::Pick => true,
            // Resuming a named session imports its copies itself, and says what they had gained.
            Self::Resume(args) => args.which.is_last(),
            _ => false,
        }
    }

    /// Whether the command may change sessions, so that the caretaker should run.
    /// The hook writes too, but has no time for it.
    fn may_write(&self) -> bool {
        use Command::{
            Backup, Completions, Doctor, Export, Hook, Key, List, Man, Mcp, Scan, Script, Search, Show, Start, Stats,
        };
        !matches!(
            self,
            List(_)
                | Show(_)
                | Search(_)
                | Export(_)
                | Scan(_)
                | Stats(_)
                | Doctor(_)
                | Backup(_)
                | Script(_)
                | Completions(_)
                | Man(_)
                | Mcp
                | Key
                | Hook(_)
                | Start(_)
        )
    }
}

fn dispatch(command: Option<Command>, context: &Context) -> anyhow::Result<ExitCode> {
    match command {
        None if io::stdin().is_terminal() && io::stdout().is_terminal() => {
            setup::offer(context)?;
            catch_up::before_command(context);
            screen::run(context)
        }
        None | Some(Command::Serve { .. }) => serve::run(context.locations.clone()),
        Some(Command::Setup(args)) => setup::run(args, context),
        Some(Command::Import(args)) => import::run(args, context),
        Some(Command::Export(args)) => export::run(args, context),
        Some(Command::List(args)) => list::run(args, context),
        Some(Command::Show(args)) => show::run(args, context),
        Some(Command::Search(args)) => search::run(args, context),
        Some(Command::Scan(args)) => scan::run(args, context),
        Some(Command::Resume(args)) => resume::run(args, context),
        Some(Command::Pick) => screen::pick(context),
        Some(Command::Fork(args)) => fork::run(args, context),
        Some(Command::Rename(args)) => rename::run(args, context),
        Some(Command::Archive(args)) => shelve::archive(args, context),
        Some(Command::Delete(args)) => shelve::delete(args, context),
        Some(Command::Undelete(args)) => shelve::undelete(args, context),
        Some(Command::Prune(args)) => prune::run(args, context),
        Some(Command::Erase(args)) => erase::run(args, context),
        Some(Command::Relocate(args)) => relocate::run(args, context),
        Some(Command::Backfill(args)) => backfill::run(args, context),
        Some(Command::Push(args)) => sync::run(args, context, "Pushing", Service::push),
        Some(Command::Pull(args)) => sync::run(args, context, "Pulling", Service::pull),
        Some(Command::Sync(args)) => sync::run(args, context, "Syncing", Service::sync),
        Some(Command::Key) => key::run(context),
        Some(Command::Stats(args)) => stats::run(args, context),
        Some(Command::Doctor(args)) => doctor::run(args, context),
        Some(Command::Backup(args)) => backup::run(args, context),
        Some(Command::Restore(args)) => restore::run(args, context),
        Some(Command::Acp(args)) => acp::run(args, context),
        Some(Command::Mcp) => mcp::run(context),
        Some(Command::Script(args)) => script::run(&args),
        Some(Command::Completions(args)) => manual::completions(args),
        Some(Command::Man(args)) => manual::man(args),
        Some(Command::Hook(args)) => Ok(hook::run(args, context)),
        Some(Command::CatchUp) => catch_up::run(context),
        Some(Command::Start(args)) => start::run(&args, context),
    }
}

fn log_to_stderr(command: Option<&Command>) {
    let level = std::env::var("THREADKEEP_LOG").ok().and_then(|level| level.parse().ok());
    let logger = tracing_subscriber::fmt().with_writer(std::io::stderr).log_internal_errors(false);
    // A server's log is read later, so it needs times and modules. A person who runs a command needs only the words.
    let is_detailed = level.is_some() || matches!(command, None | Some(Command::Serve { .. } | Command::Acp(_)));
    let level = level.unwrap_or(LevelFilter::WARN);
    let targets =
        Targets::new().with_default(level).with_target(crate::mcp::SDK_LOG_TARGET, level.min(LevelFilter::ERROR));
    if is_detailed {
        logger.with_max_level(level).finish().with(targets).init();
    } else {
        logger.with_max_level(level).without_time().with_target(false).finish().with(targets).init();
    }
    // Log only where a panic happened, since its message may quote a conversation.
    std::panic::set_hook(Box::new(|panic| tracing::error!(at = panic.location().map(ToString::to_string), "panic")));
}
