//! `threadkeep acp`.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Args;

use super::context::Context;
use crate::acp::{self, Options};

#[derive(Args)]
pub struct AcpArgs {
    /// If a saved model or mode cannot be restored, open the session with the agent's own, and warn
    #[arg(long)]
    accept_defaults: bool,
    /// The agent's program and its arguments
    #[arg(last = true, required = true, value_name = "AGENT")]
    command: Vec<OsString>,
}

pub fn run(AcpArgs { accept_defaults, command }: AcpArgs, context: &Context) -> anyhow::Result<ExitCode> {
    acp::run(Options { locations: context.locations.clone(), command, accept_defaults })
}
