//! The command line and the Sessions screen.

mod backups;
mod commands;
mod erase;
mod frontend;
mod import;
#[cfg(unix)] // Windows has consoles in place of pseudo-terminals.
mod pty;
mod restore;
mod resume;
mod scan;
#[cfg(unix)] // It needs a pseudo-terminal.
mod screen;
mod setup;
mod show;
mod staying_current;
#[cfg(windows)]
mod windows;

use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{Home, claude, eventually, write};

#[derive(Debug, PartialEq)]
struct Ran {
    code: i32,
    out: String,
    err: String,
}

fn command(home: &Home, args: &[&str]) -> Command {
    let mut command = home.command();
    command.args(args).env("PATH", home.path("bin")).env("TZ", "UTC").stdin(Stdio::null()).stderr(Stdio::piped());
    command
}

fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().unwrap(), out, err }
}

fn run(home: &Home, args: &[&str]) -> Ran {
    finish(&mut command(home, args))
}

fn ok(home: &Home, args: &[&str]) -> String {
    let ran = run(home, args);
    assert_eq!(ran.code, 0, "{ran:?}");
    ran.out
}

fn json_of(home: &Home, args: &[&str]) -> Value {
    serde_json::from_str(&ok(home, &[&["--json"], args].concat())).unwrap()
}

/// The message of a command that has to fail.
fn refusal(home: &Home, args: &[&str]) -> String {
    let ran = run(home, args);
    assert_eq!((ran.code, ran.out.as_str()), (1, ""), "{ran:?}");
    ran.err.trim_end().strip_prefix("threadkeep: ").unwrap().to_owned()
}

/// Puts a program on the PATH that prints how it was started.
#[cfg(windows)]
fn install(home: &Home, program: &str) {
    write(home.path(&format!("bin/{program}.cmd")), crate::stand_in::batch_file("print_how_it_was_started"));
}

/// Puts a program on the PATH that prints how it was started.
#[cfg(unix)]
fn install(home: &Home, program: &str) {
    install_script(home, program, "echo \"${0##*/} $* in $(pwd) for $THREADKEEP_STAFF_ID\"");
}

#[cfg(windows)]
fn install_script(home: &Home, program: &str, body: &str) {
    write(home.path(&format!("bin/{program}.cmd")), format!("@echo off\r\n{body}\r\n"));
}

#[cfg(unix)]
fn install_script(home: &Home, program: &str, body: &str) {
    use std::os::unix::fs::PermissionsExt;

    let script = write(home.path("script"), format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
    std::fs::create_dir_all(home.path("bin")).unwrap();
    // A file that this process has written may still be open in a child that another test is starting.
    assert!(Command::new("cp").arg(script).arg(home.path("bin").join(program)).status().unwrap().success());
}

/// Writes a conversation where Claude Code would, for the project `shop` in `home`.
fn claude_session(home: &Home, texts: &[&str]) -> PathBuf {
    let shop = home.path("shop").to_string_lossy().into_owned();
    std::fs::create_dir_all(&shop).unwrap();
    let slug = shop.replace(|each: char| !each.is_ascii_alphanumeric(), "-");
    let path = home.path(&format!(".claude/projects/{slug}/{}.jsonl", claude::ID));
    write(path, claude::in_folder(&claude::chat(texts), shop))
}

/// Imports from the agents, and returns the id of the last used session.
fn import_all(home: &Home) -> String {
    ok(home, &["import", "--all"]);
    json_of(home, &["list"])["sessions"][0]["sessionId"].as_str().unwrap().to_owned()
}
