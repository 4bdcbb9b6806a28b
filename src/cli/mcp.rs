//! `threadkeep mcp`.

use std::process::ExitCode;

use anyhow::Context as _;

use super::catch_up;
use super::context::Context;
use crate::mcp;

pub fn run(context: &Context) -> anyhow::Result<ExitCode> {
    let project = std::env::current_dir().context("cannot tell which folder this is")?.to_string_lossy().into_owned();
    catch_up::before_mcp_server(context);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(mcp::serve(context.locations.clone(), project));
    // A thread may still wait for stdin, or work on a call whose client has gone.
    runtime.shutdown_background();
    served.map(|()| ExitCode::SUCCESS)
}
