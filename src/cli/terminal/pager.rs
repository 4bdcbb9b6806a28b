//! Prints long text through the user's pager.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::Out;
use super::line::Line;

/// A `$PAGER` with one of these is a line for the shell.
const SHELL_SYNTAX: [char; 10] = ['|', '&', ';', '<', '>', '(', '$', '`', '=', '~'];
/// How a shell says that it could not start a program.
const NOT_STARTED: [i32; 2] = [126, 127];

/// Prints what `lines` makes, through a pager if it is too long for the terminal. `less` opens at the line with the
/// index `start`. Once a pager runs, `release_signals` has to remove the command's own signal handlers.
pub fn print<Lines: Iterator<Item = Line>>(
    out: &mut Out,
    lines: impl Fn() -> Lines,
    start: usize,
    release_signals: impl FnOnce(),
) -> io::Result<()> {
    // The shell's prompt takes one more line.
    let is_too_long = out.height.is_some_and(|height| lines().take(height).count() == height);
    if is_too_long
        && let Some(pager) = command(start)
        && page(pager, out, lines(), release_signals)?
    {
        return Ok(());
    }
    lines().try_for_each(|line| out.spans(line.spans()))
}

/// `None` if the user wants no pager.
fn command(start: usize) -> Option<Command> {
    let pager = std::env::var("PAGER").unwrap_or_else(|_| "less".to_owned());
    let words = if cfg!(unix) && pager.contains(SHELL_SYNTAX) {
        vec!["/bin/sh".to_owned(), "-c".to_owned(), pager]
    } else if cfg!(windows) {
        // A backslash there belongs to a path.
        shell_words::split(&pager.replace('\\', "/")).ok()?
    } else {
        shell_words::split(&pager).ok()?
    };
    let (program, arguments) = words.split_first()?;
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::piped());
    // With `R`, less passes colours on.
    if Path::new(program).file_stem().is_some_and(|name| name == "less") {
        command.arg("-R");
        if start > 0 {
            command.arg(format!("+{}g", start + 1));
        }
    } else if std::env::var_os("LESS").is_none() {
        command.env("LESS", "R");
    }
    Some(command)
}

/// Returns whether the pager could be started.
fn page(
    mut pager: Command,
    out: &Out,
    mut lines: impl Iterator<Item = Line>,
    release_signals: impl FnOnce(),
) -> io::Result<bool> {
    let Ok(mut child) = pager.spawn() else { return Ok(false) };
    // Ignore Ctrl-C, which is meant for the pager. If it ended us, the shell and the pager would both read the keys.
    release_signals();
    flag::register(SIGINT, Arc::default())?;
    flag::register_conditional_default(SIGTERM, Arc::new(true.into()))?;
    if let Some(input) = child.stdin.take() {
        let mut input = out.redirected(input);
        // Writing fails once the reader has quit, which they may do at any time.
        let _ = lines.try_for_each(|line| input.spans(line.spans())).and_then(|()| input.flush());
    }
    Ok(!child.wait()?.code().is_some_and(|code| NOT_STARTED.contains(&code)))
}
