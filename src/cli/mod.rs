//! The command line.

mod script;
mod serve;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::service::locations::Locations;

/// Keeps the sessions of AI coding agents.
#[derive(Parser)]
#[command(name = "threadkeep", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Speak JSON-RPC on stdin and stdout
    Serve {
        /// Accepted because LSP clients add it; stdio is the only transport
        #[arg(long)]
        stdio: bool,
        #[command(flatten)]
        store: StoreArgs,
    },
    /// Play a file of requests against a scratch sidecar, and check the replies
    Script(script::ScriptArgs),
}

#[derive(Args)]
struct StoreArgs {
    /// The database [default: sessions.db in the platform's state folder]
    #[arg(long, env = "THREADKEEP_DB", value_name = "PATH")]
    db: Option<PathBuf>,
    /// The settings [default: config.toml in the platform's config folder]
    #[arg(long, env = "THREADKEEP_CONFIG", value_name = "PATH")]
    config: Option<PathBuf>,
}

impl From<StoreArgs> for Locations {
    fn from(args: StoreArgs) -> Self {
        Self { database: args.db, settings: args.config }
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    log_to_stderr();
    let outcome = match cli.command {
        Command::Serve { store, .. } => serve::run(store.into()),
        Command::Script(args) => script::run(&args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("threadkeep: {error:#}");
        ExitCode::FAILURE
    })
}

fn log_to_stderr() {
    let level = std::env::var("THREADKEEP_LOG").ok().and_then(|level| level.parse().ok());
    let logger = tracing_subscriber::fmt().with_writer(std::io::stderr).log_internal_errors(false);
    logger.with_max_level(level.unwrap_or(LevelFilter::WARN)).init();
    // A panic's message can quote the text that was being handled.
    std::panic::set_hook(Box::new(|panic| tracing::error!(at = panic.location().map(ToString::to_string), "panic")));
}
