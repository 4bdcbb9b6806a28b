//! `threadkeep serve`.

use std::process::ExitCode;

use crate::rpc::{self, Ending};
use crate::service::connection::locations::Locations;

pub fn run(locations: Locations) -> anyhow::Result<ExitCode> {
    widen_output_pipe();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ending = runtime.block_on(async {
        // Listen before the first request is read, so that no signal finds the default handler.
        let signal = stop_signal()?;
        anyhow::Ok(rpc::serve(locations, std::io::stdin(), std::io::stdout(), signal).await)
    })?;
    // A thread may be stuck writing to a client that no longer reads.
    runtime.shutdown_background();
    Ok(if ending == Ending::Orderly { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Enlarges the stdout pipe, so that a large reply fits at once and the client is not woken for each 64 KiB of it.
fn widen_output_pipe() {
    // It fails if the output is no pipe, or if the user has too many wide ones. Either does no harm.
    #[cfg(target_os = "linux")]
    rustix::pipe::fcntl_setpipe_size(std::io::stdout(), 1 << 20).ok();
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    // With a handler for SIGXFSZ, a write beyond `ulimit -f` fails like one to a full disk, and does not kill us.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
