//! Errors in the words of the command line.

use std::io;
use std::process::ExitCode;

use super::terminal;
use crate::model::error::{Details, Error, ErrorKind};

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// The protocol's advice, and what stands for it here.
const ADVICE: [(&str, &str); 7] = [
    ("give `remote`", "give --remote"),
    ("remote/list", "`threadkeep list --remote`"),
    ("session/undelete", "`threadkeep undelete`"),
    ("session/list", "`threadkeep list`"),
    ("set `overwrite`", "add --force"),
    ("without `strict`", "without --strict"),
    ("invalid params: ", ""),
];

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

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn explain(error: &anyhow::Error) -> String {
    ADVICE.iter().fold(format!("{error:#}"), |text, (theirs, ours)| text.replace(theirs, ours))
}

/// The fields at fault, on one line.
pub fn fields(error: &Error) -> Option<String> {
    let Details::Fields { problems } = &*error.details else { return None };
    Some(problems.iter().map(|problem| format!("{} {}", problem.field, problem.message)).collect::<Vec<_>>().join("; "))
}
