//! Passes a child's exit status on as our own.

use std::process::{ExitCode, ExitStatus};

/// Converts a child's exit status as a shell does: a death by signal becomes 128 plus the signal's number.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code();
    #[cfg(unix)]
    let code = code.or(std::os::unix::process::ExitStatusExt::signal(&status).map(|signal| 128 + signal));
    code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}
