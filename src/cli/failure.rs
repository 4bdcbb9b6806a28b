//! Words an error for the command line, where advice names commands and flags instead of methods and params.

use std::io;
use std::process::ExitCode;

use super::terminal;
use crate::model::error::{Advice, Error, ErrorKind};

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

pub fn report(error: &anyhow::Error) -> ExitCode {
    if is_closed_pipe(error) {
        return ExitCode::SUCCESS;
    }
    if error.downcast_ref::<Error>().is_some_and(|error| error.kind == ErrorKind::Cancelled) {
        terminal::remark("threadkeep", "interrupted; what was finished is kept");
        return INTERRUPTED.into();
    }
    terminal::remark("threadkeep", &explain(error));
    ExitCode::FAILURE
}

/// Ignores a closed stdout. [`report`] takes that for a success, which would hide a failure of the command's own.
pub fn unless_pipe_closed(printed: anyhow::Result<ExitCode>) -> anyhow::Result<()> {
    match printed {
        Err(error) if !is_closed_pipe(&error) => Err(error),
        _ => Ok(()),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn explain(error: &anyhow::Error) -> String {
    let causes =
        error.chain().map(|cause| cause.downcast_ref().map_or_else(|| cause.to_string(), explain_for_command_line));
    causes.collect::<Vec<_>>().join(": ")
}

fn explain_for_command_line(error: &Error) -> String {
    let cause = match error.field_problems() {
        [only] if only.field == "maxTokens" => format!("--max-tokens: {}", only.message),
        [only] if error.kind == ErrorKind::InvalidParams => format!("{}: {}", only.field, only.message),
        _ => error.message.clone(),
    };
    let cause = cause.replace("`maxTokens`", "--max-tokens");
    let advice = match error.advice {
        None => return cause,
        Some(Advice::ListSessions) => "`threadkeep list` gives the ids",
        Some(Advice::ListRemote) => "see `threadkeep list --remote`",
        Some(Advice::NameRemote) => "give --remote, or set one in config.toml",
        Some(Advice::Undelete) => "`threadkeep undelete` brings it back",
        Some(Advice::Overwrite) => "choose another path, or add --force",
        Some(Advice::BridgeDamage) => "import it without --strict to bridge the damage",
    };
    format!("{cause}; {advice}")
}
