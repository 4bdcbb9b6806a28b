//! `threadkeep start`, through which other programs start an agent that is a batch file on Windows.
//!
//! cmd.exe reads a batch file's arguments as commands unless they are quoted in its own way, which editors do not do.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Context as _;

use super::context::Context;
use super::launch;
use crate::agents::command_for;

#[derive(clap::Args)]
pub struct Args {
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(args: &Args, context: &Context) -> anyhow::Result<ExitCode> {
    let (program, arguments) = args.command.split_first().context("name the program after `--`")?;
    launch::run_in_terminal(command_for(program).args(arguments), context)
        .with_context(|| format!("cannot start {}", program.display()))
}
